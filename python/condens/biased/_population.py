"""What every fit gives: a population with a mass at each observed point."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from condens._input.arrays import as_floats
from condens._report.axes import axes_or_new, literal
from condens._report.summary import Estimate, Summary, Table, estimate_table
from condens._saving.saved import Saved
from condens._types import Floats
from condens.biased._blocks import row_blocks
from condens.biased._inputs import as_columns, in_order, read_per_point
from condens.biased._weighting import StoredWeighting, Weighting, products

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Column: TypeAlias = int | str | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Population(Saved):
    """A population estimated from biased samples.

    Attributes
    ----------
    points : ndarray of shape (N,) or (N, p)
        The observations, in the order given, one sample after another.
    masses : ndarray of shape (N,)
        The population's share at each point. They sum to 1.
    names : list of str
        The names of the points' columns.
    effective_size : float
        1 / Σ mass²: the size of a fair sample that would be about as precise.
    """

    points: Floats
    names: list[str]
    _title: str
    _weighting: Weighting
    _inverse_information: Floats

    @property
    def masses(self) -> Floats:
        """The population's share at each of `points`, read-only."""
        masses = self._weighting.masses.view()
        masses.flags.writeable = False
        return masses

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size, 1 / Σ mass²."""
        return float(1 / (self.masses @ self.masses))

    def mean(self, fn: Callable[[Floats], ArrayLike] | ArrayLike | None = None) -> Estimate:
        """The population's mean, with a standard error that allows for all that was estimated.

        Parameters
        ----------
        fn : callable or array_like, optional
            What to average: a function from `points` to shape (N,) or (N, m), or those values.
            By default the points themselves. An indicator gives a probability.

        Returns
        -------
        Estimate
            With `value`, `se` and `conf_int()`; arrays if there are several columns.
        """
        return self._mean(self.points if fn is None else read_per_point(fn, "fn", self.points)[0])

    def _mean(self, values: Floats) -> Estimate:
        columns = as_columns(values)
        # Measured from one of its own values, a constant column has exactly no error.
        origin = columns[self.masses.argmax()]
        residuals = columns - origin
        excess = self.masses @ residuals
        residuals -= excess
        residuals *= self.masses[:, None]
        unit = np.maximum(residuals.max(axis=0), -residuals.min(axis=0))
        residuals /= np.where(unit == 0, 1, unit)
        gradient = np.zeros((len(self._inverse_information), columns.shape[1]))
        for rows in row_blocks(len(columns), len(gradient) + 1):
            gradient += products(*self._weighting.factors(rows)) @ residuals[rows]
        through_parameters = (gradient * (self._inverse_information @ gradient)).sum(axis=0)
        se = unit * np.sqrt(np.einsum("ij,ij->j", residuals, residuals) + through_parameters)
        value = origin + excess
        return Estimate(value.item(), se.item()) if values.ndim == 1 else Estimate(value, se)

    def cdf(self, x: ArrayLike, column: Column = None) -> Floats:
        """The population's share at or below `x`.

        Parameters
        ----------
        x : array_like
            Of any shape for one column. For p columns the shape is (..., p), and the result is
            the share that is at or below `x` in every column.
        column : int or str, optional
            Take this column alone.
        """
        columns = self._columns(column)
        at, shape = self._queries(x, columns)
        if len(columns) == 1:
            values, cumulative = self._steps(columns[0])
            shares = cumulative[np.searchsorted(values, at[:, 0], side="right")]
        else:
            shares = np.array([self.masses @ (self.points <= row).all(axis=1) for row in at])
        return np.minimum(shares, 1).reshape(shape)[()]

    def quantile(self, level: ArrayLike, column: Column = None) -> Floats:
        """The smallest point at which the cdf reaches `level`. Also called `ppf`.

        Parameters
        ----------
        level : array_like
            Between 0 and 1.
        column : int or str, optional
            Take this column alone. Otherwise several columns lie along the result's last axis.
        """
        levels = as_floats(level, "level")
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"level must lie between 0 and 1; got {level!r}.")
        # A level that a step meets exactly must not be missed through rounding.
        reached = levels * (1 - 1e-12)
        quantiles = [
            values[np.where(levels == 1, -1, np.searchsorted(cumulative[1:], reached))]
            for values, cumulative in map(self._steps, self._columns(column))
        ]
        return quantiles[0] if len(quantiles) == 1 else np.stack(quantiles, axis=-1)

    ppf = quantile

    def density(
        self, x: ArrayLike, column: Column = None, bandwidth: ArrayLike | None = None
    ) -> Floats:
        """The masses smoothed with a Gaussian kernel.

        Parameters
        ----------
        x : array_like
            Of any shape for one column, and of shape (..., p) for the joint density of p.
        column : int or str, optional
            Take this column alone.
        bandwidth : float or array_like of shape (p,), optional
            The kernel's standard deviation. By default Silverman's rule, with the population's
            spread and the effective size.
        """
        from condens._smooth import kernel_density

        columns = self._columns(column)
        at, shape = self._queries(x, columns)
        bandwidths = self._bandwidths(columns, bandwidth)
        points = as_columns(self.points)[:, columns]
        densities, finite = np.zeros(len(at)), np.isfinite(at).all(axis=1)
        densities[finite] = kernel_density(points, self.masses, bandwidths, at[finite])
        return densities.reshape(shape)[()]

    def plot(self, ax: Axes | None = None, column: Column = None, kind: str = "density") -> Axes:
        """Draw the population over the points as they were sampled, and return the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; a new figure by default.
        column : int or str, optional
            By default the first column that is not constant.
        kind : {"density", "cdf"}
            What to draw.
        """
        if kind not in ("density", "cdf"):
            raise ValueError(f"kind must be 'density' or 'cdf'; got {kind!r}.")
        table = as_columns(self.points)
        varies = np.ptp(table, axis=0) > 0
        index = int(varies.argmax()) if column is None else self._columns(column)[0]
        values, cumulative = self._steps(index)
        ends = np.append(np.quantile(values, [0.001, 0.999]), self.quantile([0.001, 0.999], index))
        margin = 0.05 * (np.ptp(ends) or 1)
        grid = np.linspace(ends.min() - margin, ends.max() + margin, 400)
        if kind == "density":
            curve = self.density(grid, index)
            ax = axes_or_new(ax)
            bins = min(int(2 * len(values) ** (1 / 3)) + 1, 60)
            counts, edges = np.histogram(values, bins, range=(ends.min(), ends.max()))
            heights = counts / (len(values) * np.diff(edges))
            ax.stairs(heights, edges, fill=True, color="0.82", label="as sampled")
            ax.plot(grid, curve, label="population")
        else:
            ax = axes_or_new(ax)
            below = np.searchsorted(values, grid, side="right")
            ax.step(grid, below / len(values), where="post", color="0.6", label="as sampled")
            ax.step(grid, cumulative[below], where="post", label="population")
        ax.set(xlabel=literal(self.names[index]), ylabel=kind)
        ax.legend(frameon=False)
        return ax

    def summary(self, level: float = 0.95) -> Summary:
        """The fit as text, with intervals of coverage `level`."""
        means = estimate_table("Population mean", self.names, self._mean(self.points), level, False)
        return Summary(self._title, self._facts(), [*self._tables(level), means], self._cautions())

    def __repr__(self) -> str:
        return f"<{self._title}: {len(self.points)} points; see .summary()>"

    def _save(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        weighting = self._weighting
        if not isinstance(weighting, StoredWeighting):
            weighting = StoredWeighting(weighting.masses, *weighting.factors(slice(None)))
        return state | {"_weighting": tuple(weighting)}

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _weighting=StoredWeighting(*state["_weighting"]))

    def _facts(self) -> dict[str, Any]:
        return {
            "No. observations": len(self.points),
            "Effective size": f"{self.effective_size:.1f}",
            "Largest mass": self.masses.max(),
        }

    def _tables(self, level: float) -> list[Table]:
        return []

    def _cautions(self) -> list[str]:
        if self.effective_size >= min(len(self.points) / 5, 50):
            return []
        return [
            f"A few points hold most of the mass: the effective size is {self.effective_size:.1f} "
            f"of {len(self.points)}. Standard errors of the population's means may be too small."
        ]

    def _columns(self, column: Column) -> list[int]:
        count = len(self.names)
        if column is None:
            return list(range(count))
        if column in self.names:
            return [self.names.index(str(column))]
        if isinstance(column, int | np.integer) and -count <= column < count:
            return [int(column) % count]
        raise ValueError(f"column must be one of {self.names} or its position; got {column!r}.")

    def _queries(self, x: Any, columns: list[int]) -> tuple[Floats, tuple[int, ...]]:
        """`x` with shape (m, p), and the shape of the answer."""
        at = as_floats(x, "x")
        if np.isnan(at).any():
            raise ValueError("x must not hold NaN.")
        if len(columns) == 1:
            as_rows = self.points.shape[1:] == at.shape[1:] == (1,)
            return at.reshape(-1, 1), at.shape[:1] if as_rows else at.shape
        if at.shape[-1:] != (len(columns),):
            raise ValueError(
                f"x must have shape (..., {len(columns)}), for the columns {self.names}; got shape "
                f"{at.shape}. Pass column= to look at one column."
            )
        return in_order(at, x, self.names).reshape(-1, len(columns)), at.shape[:-1]

    @cached_property
    def _sorted(self) -> dict[int, tuple[Floats, Floats]]:
        return {}

    def _steps(self, column: int) -> tuple[Floats, Floats]:
        """A column's N sorted values, and the N + 1 heights of its cdf."""
        if column not in self._sorted:
            values = as_columns(self.points)[:, column]
            order = values.argsort()
            cumulative = np.append(0.0, self.masses[order].cumsum())
            self._sorted[column] = values[order], cumulative / cumulative[-1]
        return self._sorted[column]

    def _bandwidths(self, columns: list[int], given: ArrayLike | None) -> Floats:
        count = len(columns)
        if given is None:
            spreads = np.array([self._spread(column) for column in columns])
            return spreads * (4 / ((count + 2) * self.effective_size)) ** (1 / (count + 4))
        values = as_floats(given, "bandwidth").ravel()
        if values.size not in (1, count) or not ((values > 0) & (values < np.inf)).all():
            raise ValueError(
                f"bandwidth must be a positive number, or one for each of {count} columns; "
                f"got {given!r}."
            )
        return values * np.ones(count)

    def _spread(self, column: int) -> float:
        values = as_columns(self.points)[:, column]
        lower, median, upper = self.quantile([0.25, 0.5, 0.75], column)
        deviations = values - median
        deviations -= self.masses @ deviations
        unit = np.abs(deviations).max() or 1.0
        sd = float(unit * np.sqrt(self.masses @ (deviations / unit) ** 2))
        if sd == 0:
            raise ValueError(
                f"Column {self.names[column]!r} is constant in the population, so it has no "
                "density. Choose another with column=, or give a bandwidth."
            )
        return min(sd, (upper - lower) / 1.349) or sd

"""What every fit gives: a population with a mass at each observed point."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from condens._input.arrays import as_floats, read_argument
from condens._input.scalars import check_choice, check_level
from condens._input.tables import ValueType
from condens._report.summary import Estimate, Summary, Table, estimate_table
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.biased._conditional import ConditionalFit
from condens.biased._estimates import weighted_mean
from condens.biased._inputs import PointFunction, as_columns, in_order, read_per_point
from condens.biased._sampling import Sampling, WeightedSampling

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from condens.biased._smoothing import Kernels

Column: TypeAlias = int | str | None

# A level that a step meets exactly must not be missed through rounding.
ROUNDING = 1e-12
MAX_GUESSES = 8


class Steps(NamedTuple):
    """A column's n sorted values, and the n + 1 heights of its cdf."""

    values: Floats
    heights: Floats

    @classmethod
    def of(cls, values: Floats, masses: Floats) -> Steps:
        order = values.argsort()
        heights = np.append(0.0, masses[order].cumsum())
        return cls(values[order], heights / heights[-1])

    def cdf(self, at: Floats) -> Floats:
        return np.where(at == -np.inf, 0, self.heights[self.values.searchsorted(at, "right")])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Population(Saved):
    """A population estimated from biased samples.

    Attributes
    ----------
    points : ndarray of shape (N,) or (N, p)
        The observations, in the order given, one sample after another. Times are in seconds.
    names : list of str
        The names of the points' columns.

    Examples
    --------
    >>> from condens import biased
    >>> fit = biased.length_biased([1, 2, 4])
    >>> print(fit.cdf(2).round(4), fit.quantile(0.5), round(fit.mean().value, 4))
    0.8571 1.0 1.7143
    """

    points: Floats
    names: list[str]
    _time_types: list[ValueType | None]
    _title: str
    _sampling: Sampling

    @property
    def masses(self) -> Floats:
        """The population's share at each of `points`, of shape (N,) and read-only."""
        masses = self._sampling.masses.view()
        masses.flags.writeable = False
        return masses

    @cached_property
    def effective_size(self) -> float:
        """Kish's (Σ mass)² / Σ mass²: how many fair, independent points would be as precise."""
        return float(self.masses.sum() ** 2 / (self.masses @ self.masses or 1))

    def mean(self, fn: PointFunction | ArrayLike | None = None) -> Estimate:
        """The population's mean, with a standard error that allows for all that was estimated.

        Parameters
        ----------
        fn : callable or array_like, optional
            What to average: a function from `points` to shape (N,) or (N, m), or those values.
            By default the points themselves. Booleans, or zeros and ones, give a share.

        Returns
        -------
        WeightedEstimate
            With `value`, `se` and `conf_int()`; arrays if there are several columns.
        """
        if fn is None:
            return self._mean(self.points)
        return self._mean(read_per_point(fn, "fn", self.points, self.names)[0])

    def cdf(self, x: ArrayLike, column: Column = None) -> Floats:
        """The population's share at or below `x`. For its limits, use ``mean(lambda p: p <= x)``.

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
            shares = self._steps(columns[0]).cdf(at[:, 0])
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
        levels = _read_shares(level, "level")
        quantiles = [self._quantiles(levels, index) for index in self._columns(column)]
        return quantiles[0] if len(quantiles) == 1 else np.stack(quantiles, axis=-1)

    ppf = quantile

    def quantile_interval(self, q: ArrayLike, level: float = 0.95, column: Column = None) -> Floats:
        """Confidence limits for `quantile(q)`, along a last axis of length 2.

        They hold every x at which the limits for the cdf hold `q` (Brookmeyer and Crowley, 1982).
        A limit that the points cannot set is the end of the population's range, which is 0 for a
        column that is never negative, and may be infinite.

        Parameters
        ----------
        q : array_like
            The quantiles' levels, between 0 and 1.
        level : float
            The coverage.
        column : int or str, optional
            Take this column alone. Otherwise several columns lie along the last axis but one.
        """
        shares = _read_shares(q, "q")
        limits = [
            np.reshape(
                [self._quantile_limits(share, level, index) for share in shares.flat],
                (*shares.shape, 2),
            )
            for index in self._columns(column)
        ]
        return limits[0] if len(limits) == 1 else np.stack(limits, axis=-2)

    def density(
        self,
        x: ArrayLike,
        column: Any = None,
        bandwidth: ArrayLike | None = None,
        *,
        bounds: Any = None,
        period: Any = None,
    ) -> Floats:
        """The masses smoothed with a Gaussian kernel.

        Parameters
        ----------
        x : array_like
            Of any shape for one column, and of shape (..., p) for the joint density of p.
        column : int or str, optional
            Take this column alone. Floats in this place are the `bandwidth`, and so is a positive
            integer if the fit has only one column.
        bandwidth : float or array_like of shape (p,), optional
            The kernel's standard deviation. By default it is cross-validated, once for each fit.
        bounds : (lower, upper), optional
            The kernels are reflected at these, of which either may be None. By default a column
            that is never negative is bounded by 0, and a truncated one by its limits, unless you
            give the bandwidth. One pair holds for all columns, and a dict for those that it names.
        period : float, optional
            That of an angle or a time of day. A dict gives it for some of several columns.
        """
        if bandwidth is None and not self._is_column(column):
            column, bandwidth = None, column
        at, shape = self._queries(x, self._columns(column))
        return self._kernels(column, bandwidth, bounds, period).density(at).reshape(shape)[()]

    def density_interval(
        self,
        x: ArrayLike,
        level: float = 0.95,
        *,
        column: Column = None,
        bandwidth: ArrayLike | None = None,
        bounds: Any = None,
        period: Any = None,
    ) -> Floats:
        """Pointwise limits for the density, along a last axis of length 2.

        They allow for the error of the masses and for chains. By default they allow for the
        kernels' bias too. With a `bandwidth` they are limits for the density as that bandwidth
        smooths it.

        Parameters
        ----------
        level : float
            The coverage.
        x, column, bandwidth, bounds, period
            As in `density`.
        """
        check_level(level)
        at, shape = self._queries(x, self._columns(column))
        kernels = self._kernels(column, bandwidth, bounds, period)
        limits = kernels.unbiased_limits if bandwidth is None else kernels.limits
        return limits(at, level).reshape(*shape, 2)

    def conditional(self, response: int | str, **options: Any) -> ConditionalFit:
        """The population's density of one column, given the others.

        Parameters
        ----------
        response : int or str
            That column's position or name.
        **options
            For `ConditionalKDE`, such as `bandwidth` or `y_bounds`.

        Returns
        -------
        ConditionalFit
            With `predict_dist(X)`, `predict(X)` and `confidence_interval(X, y)`.
        """
        if len(self.names) == 1:
            raise ValueError(
                f"A conditional density needs two columns or more, but the fit has only "
                f"{self.names[0]!r}. Give each sample as a frame or an array of shape (n, p)."
            )
        position = self._position_of_column(response, "response")
        return ConditionalFit(self._weighted, self.names, position, options)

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
        from condens.biased._plot import draw

        check_choice("kind", kind, ("density", "cdf"))
        table = as_columns(self.points)
        varies = np.ptp(table, axis=0) > 0
        index = int(varies.argmax()) if column is None else self._columns(column)[0]
        population = self.density if kind == "density" else self.cdf
        return draw(
            ax,
            kind,
            name=self.names[index],
            sample=table[:, index],
            population=lambda grid: population(grid, column=index),
            bulk=Population._quantiles(self, np.array([0.001, 0.999]), index),
            known=self._known_range(),
        )

    def summary(self, level: float = 0.95) -> Summary:
        """The fit as text, with intervals of coverage `level`."""
        tables = [*self._tables(level), self._population_table(level)]
        return Summary(self._title, self._facts(), tables, self._notes())

    def __repr__(self) -> str:
        return f"<{self._title}: {len(self.points)} points; see .summary()>"

    def _save(self) -> State:
        return {
            "points": self.points,
            "names": self.names,
            "time_types": self._time_types,
            "title": self._title,
            "sampling": self._weighted.state(),
        }

    def _restore(self, state: State) -> None:
        vars(self).update(
            points=state["points"],
            names=state["names"],
            _time_types=state["time_types"],
            _title=state["title"],
            _sampling=WeightedSampling.from_state(state["sampling"], state["points"]),
        )

    @property
    def _weighted(self) -> WeightedSampling:
        """The sampling of any fit but a truncated one."""
        assert isinstance(self._sampling, WeightedSampling)
        return self._sampling

    def _mean(self, values: Floats, origin: Floats | None = None) -> Estimate:
        columns = as_columns(values)
        if origin is None:
            origin = columns[self.masses.argmax()]
        is_binary = ((columns == 0) | (columns == 1)).all(axis=0) & np.isin(origin, (0, 1))
        # A column of the points that is always 1 is a constant, and no share.
        if values is self.points:
            is_binary &= np.ptp(columns, axis=0) > 0
        return weighted_mean(self._sampling, values, origin, is_share=is_binary)

    def _share_up_to(self, value: float, column: int) -> Estimate:
        return self._mean((as_columns(self.points)[:, column] <= value).astype(float))

    def _quantiles(self, levels: Floats, column: int) -> Floats:
        values, heights = self._steps(column)
        return values[np.where(levels == 1, -1, heights[1:].searchsorted(levels * (1 - ROUNDING)))]

    def _quantile_limits(self, share: float, level: float, column: int) -> tuple[float, float]:
        steps = self._steps(column)
        lowest, highest = self._support(column)
        candidates = np.unique(np.append(steps.values, [-np.inf, np.inf]))
        heights = steps.cdf(candidates)

        @cache
        def cdf_limits(position: int) -> Floats:
            return self._share_up_to(candidates[position], column).conf_int(level)

        def first_to_reach(side: int, low: int, high: int) -> int:
            """Where this limit of the cdf first reaches the share, or else `high`.

            Each trial costs a pass over the points. A limit is the cdf plus a margin that changes
            slowly, so one trial's margin all but places the next. Bisection ends a slow search.
            """
            trial = middle
            for count in itertools.count(1):
                if low >= high:
                    break
                trial = (
                    min(max(trial, low), high - 1) if count <= MAX_GUESSES else (low + high) // 2
                )
                limit = cdf_limits(trial)[side]
                low, high = (low, trial) if limit >= share else (trial + 1, high)
                trial = int(heights.searchsorted(share - (limit - heights[trial])))
            return low

        # Searching outwards from the estimate keeps it between its limits.
        middle = int(candidates.searchsorted(Population._quantiles(self, np.array(share), column)))
        first = first_to_reach(side=1, low=0, high=middle)
        last = first_to_reach(side=0, low=middle, high=len(candidates) - 1)
        return max(candidates[first], lowest), min(candidates[last], highest)

    def _support(self, column: int) -> tuple[float, float]:
        """The range outside which the population has no mass."""
        is_date = self._time_types[column] in ("naive time", "zoned time")  # They have no zero.
        is_signed = is_date or as_columns(self.points)[:, column].min() < 0
        return -np.inf if is_signed else 0.0, np.inf

    def _known_range(self) -> tuple[float, float]:
        """Where the population is identified."""
        return -np.inf, np.inf

    def _require_known(self, at: Floats) -> None:
        """Refuse points outside the known range."""

    def _facts(self) -> dict[str, Any]:
        return {
            "No. observations": len(self.points),
            "Effective size": f"{self.effective_size:.1f}",
            "Largest mass": self.masses.max(),
        }

    def _tables(self, level: float) -> list[Table]:
        return []

    def _population_table(self, level: float) -> Table:
        means = self._mean(self.points)
        return estimate_table("Population mean", self.names, means, level, tests=False)

    def _notes(self) -> list[str]:
        times = self._sampling.autocorrelation_times
        if times.max() == 1:
            return self._cautions()
        chains = (
            f"The standard errors allow for autocorrelation in {np.count_nonzero(times > 1)} of "
            f"{len(times)} samples, where up to {times.max():.3g} rows are worth one independent "
            "row. If the order of the rows means nothing, pass independent=True."
        )
        return [chains, *self._cautions()]

    def _cautions(self) -> list[str]:
        """The notes that are also given as warnings."""
        if self.effective_size >= min(len(self.points) / 5, 50):
            return []
        return [
            f"A few points hold most of the mass: the effective size is {self.effective_size:.1f} "
            f"of {len(self.points)}. Standard errors of the population's means may be too small."
        ]

    def _is_column(self, given: Any) -> bool:
        if isinstance(given, int | np.integer):
            return len(self.names) > 1 or bool(given <= 0)
        return given is None or isinstance(given, str)

    def _columns(self, column: Column) -> list[int]:
        if column is None:
            return list(range(len(self.names)))
        return [self._position_of_column(column, "column")]

    def _position_of_column(self, column: int | str, argument: str) -> int:
        count = len(self.names)
        if isinstance(column, str) and column in self.names:
            return self.names.index(column)
        if isinstance(column, int | np.integer) and -count <= column < count:
            return int(column) % count
        raise ValueError(f"{argument} must be one of {self.names} or its position; got {column!r}.")

    def _kernels(self, column: Column, bandwidth: Any, bounds: Any, period: Any) -> Kernels:
        from condens.biased._smoothing import Kernels, cut_to, read_bandwidths, read_domains

        columns = self._columns(column)
        is_default = bandwidth is None and bounds is None and period is None
        if is_default and tuple(columns) in self._cache:
            return self._cache[tuple(columns)]
        points = as_columns(self.points)[:, columns]
        names = [self.names[index] for index in columns]
        if bandwidth is not None:
            # A given bandwidth means the formula, so no bound is inferred.
            domains = read_domains(bounds, period, points, names, [(-np.inf, np.inf)] * len(names))
            bandwidths = read_bandwidths(bandwidth, len(names))
            return Kernels(self._sampling, points, domains, bandwidths)
        domains = read_domains(bounds, period, points, names, list(map(self._support, columns)))
        domains = tuple(cut_to(domain, *self._known_range()) for domain in domains)
        key = (*columns, *domains)
        if key not in self._cache:
            kernels = Kernels.cross_validated(self._sampling, points, domains, names)
            self._cache[key] = kernels.without_leak()
        if is_default:
            self._cache[tuple(columns)] = self._cache[key]
        return self._cache[key]

    def _queries(self, x: Any, columns: list[int]) -> tuple[Floats, tuple[int, ...]]:
        """`x` with shape (m, p), and the shape of the answer."""
        time_type = self._time_types[columns[0]] if len(columns) == 1 else None
        at = read_argument(x, "x", time_type) if time_type else as_floats(x, "x")
        if np.isnan(at).any():
            raise ValueError("x must not hold NaN.")
        self._require_known(at)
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
    def _cache(self) -> dict[Hashable, Any]:
        """The steps of each column, and the default kernels for each set of columns and domains."""
        return {}

    def _steps(self, column: int) -> Steps:
        if column not in self._cache:
            self._cache[column] = self._make_steps(column)
        return self._cache[column]

    def _make_steps(self, column: int) -> Steps:
        return Steps.of(as_columns(self.points)[:, column], self.masses)


def _read_shares(given: ArrayLike, argument: str) -> Floats:
    shares = as_floats(given, argument)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"{argument} must lie between 0 and 1; got {given!r}.")
    return shares

"""What a fit returns: a distribution of investors, or only its moments."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import NotIdentifiedError
from condens._input.arrays import as_floats, read_finite
from condens._input.scalars import check_level
from condens._report.axes import axes_or_new
from condens._report.summary import Summary, Table, limit_headings
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.demix._basis import Triangles, make_basis
from condens.demix._criteria import Profile, Solution
from condens.demix._families import Family
from condens.demix._inputs import Function, Range
from condens.demix._problems import CurveProblem, SampleProblem
from condens.demix._utility import MarketUtility

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW_DF = 4
SHOWN_MOMENTS = 4
MAX_MOMENTS = 20
BAND_POINTS = 21

Row: TypeAlias = tuple[float | Floats, ...]  # An estimate and the ends of its interval.


@dataclass(eq=False, repr=False)
class Fit(Saved):
    """What `Mixture` and `Moments` have in common.

    Attributes
    ----------
    method : str
        The estimator.
    n : int
        The number of observations, or of points on the curve.
    df : float
        The effective degrees of freedom: how many numbers about the investors the data supplied.
    penalty : float
        The weight of the roughness penalty; of an average, that of its leading fit.
    log_likelihood, max_log_likelihood : float
        That of the estimate, and the unpenalised maximum. Both are relative to q for a sample,
        and minus half the whitened sum of squares for a curve.
    utility : MarketUtility
        The fitted market's utility U, with its `inverse` ψ.
    notes : list of str
        What limits this fit.
    """

    method: str
    n: int
    log_likelihood: float
    utility: MarketUtility
    notes: list[str]
    _solution: Solution
    _profile: Profile

    def __post_init__(self) -> None:
        self._basis = self._profile.basis
        self._masses = self._solution.masses
        self.df = self._solution.df
        self.penalty = self._solution.penalty
        self.max_log_likelihood = max(self.log_likelihood, -self._profile.best.deviance / 2)

    @property
    def family(self) -> Family:
        """The family of investors."""
        return self._basis.family

    @property
    def support(self) -> Range:
        """The range that ξ was assumed to lie in."""
        return self._basis.support

    def weight(self, x: ArrayLike) -> Floats:
        """The fitted weight w(x) = 1/U'(x). It is NaN outside `utility.support`."""
        return self.utility.weight(x)

    def interval(self, fn: Function | None = None, level: float = 0.95) -> tuple[float, float]:
        """The likelihood interval for the investors' mean of fn(ξ).

        It spans every distribution that the data do not reject, however rough, so it depends on
        neither the penalty nor the estimator. It does assume the family and the support. Atoms
        may lie between the points of the grid; a switching family is held to its triangles.

        Parameters
        ----------
        fn : callable, optional
            A function of an array of ξ. The default gives the mean of ξ, and
            ``lambda xi: xi <= 1`` a share of the investors.
        level : float
            The coverage, which is approximate on a simplex.

        Returns
        -------
        lower, upper : float
        """
        check_level(level)
        return self._fine.interval(self._fine.basis.means(fn), level)

    def band(self, xi: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """Pointwise likelihood intervals for the distribution function: `(lower, upper)`."""
        check_level(level)
        at = read_finite(xi, "xi")
        cdfs, positions = np.unique(self._fine.basis.cdfs(at.ravel()), axis=0, return_inverse=True)
        ends = np.reshape([self._fine.interval(cdf, level) for cdf in cdfs], (-1, 2))
        lower, upper = ends[positions.ravel()].T
        return lower.reshape(at.shape)[()], upper.reshape(at.shape)[()]

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Draw the distribution function with its pointwise band, and return the axes."""
        check_level(level)
        ax = axes_or_new(ax)
        # Half of the points follow the estimate, in case it fills little of the support.
        quantiles = np.interp(
            np.linspace(0, 1, BAND_POINTS), self._masses.cumsum(), self._basis.grid
        )
        xi = np.union1d(np.linspace(*self.support, BAND_POINTS), quantiles)
        label = f"{100 * level:g}% pointwise band"
        ax.fill_between(xi, *self.band(xi, level), color="C0", alpha=0.2, lw=0, label=label)
        self._draw_estimate(ax)
        ax.set(xlabel="ξ", ylabel="share of investors, F(ξ)", ylim=(-0.03, 1.03))
        ax.legend(frameon=False, loc="lower right")
        return ax

    @cached_property
    def _fine(self) -> Profile:
        # Ever narrower triangles let the weight jump at each observation, and so fit noise.
        return self._profile if isinstance(self._basis, Triangles) else self._profile.refined()

    def _draw_estimate(self, ax: Axes) -> None:
        """Add the estimate to the picture, where there is one."""

    def _summary(self, rows: dict[str, Row], notes: list[str], level: float) -> Summary:
        facts = {
            "Family": type(self.family).__name__,
            "Method": self.method,
            "Observations": f"{self.n:,}",
            "Support": "{:.4g} to {:.4g}".format(*self.support),
            "Effective df": f"{self.df:.2f}",
            "Penalty": f"{self.penalty:g}",
            "Log-likelihood": f"{self.log_likelihood:.2f}",
            "Its maximum": f"{self.max_log_likelihood:.2f}",
        }
        headings = ["estimate", *limit_headings(level)]
        columns = dict(zip(headings, zip(*rows.values(), strict=True), strict=True))
        notes = [*self.notes, *notes, "The likelihood intervals assume the family and the support."]
        return Summary("Distribution of investors", facts, [Table("", list(rows), columns)], notes)

    def _save(self) -> State:
        return {
            "method": self.method,
            "n": self.n,
            "log_likelihood": self.log_likelihood,
            "utility": self.utility,
            "notes": self.notes,
            "family": self.family,
            "support": self.support,
            "grid_size": self._basis.size,
            "data": self._profile.problem._asdict(),
            "solution": self._solution._asdict(),
            "unpenalised_masses": self._profile.best.masses,
        }

    def _restore(self, state: State) -> None:
        basis = make_basis(state["family"], state["support"], state["grid_size"])
        data = state["data"]
        problem = CurveProblem(**data) if "psi" in data else SampleProblem(**data)
        criterion, constraints = problem.pose(basis)
        best = criterion.at(state["unpenalised_masses"])
        Fit.__init__(
            self,
            method=state["method"],
            n=state["n"],
            log_likelihood=state["log_likelihood"],
            utility=state["utility"],
            notes=state["notes"],
            _solution=Solution(**state["solution"]),
            _profile=Profile(problem, basis, criterion, constraints, best),
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.family!r} by {self.method}, df {self.df:.2f}>"


class Mixture(Fit):
    """An estimated distribution of investors, from `fit_sample` or `fit_curve`.

    It has no density, on purpose: data seldom determine one. `band` and `interval` say what they
    do determine. See `Fit` for the attributes that describe the fit.
    """

    @property
    def grid(self) -> Floats:
        """The atoms, or for a switching family the centres of the triangular densities."""
        return self._basis.grid.copy()

    @property
    def masses(self) -> Floats:
        """The share of investors at each point of the grid."""
        return self._masses.copy()

    def cdf(self, xi: ArrayLike) -> Floats:
        """The share of investors at or below each ξ."""
        return np.clip(self._basis.cdf(self._masses, as_floats(xi, "xi")), 0, 1)

    def mean(self, fn: Function | None = None) -> float:
        """The investors' mean of fn(ξ), or of ξ. `interval` gives its uncertainty."""
        return float(self._basis.means(fn) @ self._masses)

    def summary(self, level: float = 0.95) -> Summary:
        """The fit, with intervals for the mean of ξ and for three values of its cdf."""
        rows: dict[str, Row] = {"mean of ξ": (self.mean(), *self.interval(level=level))}
        for xi in np.linspace(*self.support, 5)[1:-1]:
            rows[f"share with ξ ≤ {xi:.4g}"] = (self.cdf(xi), *self.band(xi, level))
        notes = []
        if self.penalty == 0:
            notes.append("Without a penalty the masses are rough. Do not read them as a density.")
        elif self.df < FEW_DF:
            notes.append(
                f"The data supply about {self.df:.1f} numbers. Beyond those, the shape of the "
                "distribution comes from the penalty and the grid."
            )
        return self._summary(rows, notes, level)

    def _draw_estimate(self, ax: Axes) -> None:
        xi = np.linspace(*self.support, 1001)
        ax.plot(xi, self.cdf(xi), color="C0", label=f"estimate, df {self.df:.1f}")


class Moments(Fit):
    """The fit of a family that identifies only some moments, such as `Power` with integer α.

    `interval`, `band` and `plot` bound everything else. `grid`, `masses` and `cdf` raise
    `NotIdentifiedError`. See `Fit` for the attributes that describe the fit.
    """

    @cached_property
    def moments(self) -> Floats:
        """The estimates of Eξ, Eξ², ..., as far as they are identified, and 20 at the most."""
        return np.array([self._basis.means(power) @ self._masses for power in self._powers])

    def mean(self) -> float:
        """The investors' mean of ξ."""
        return float(self._basis.means(None) @ self._masses)

    def summary(self, level: float = 0.95) -> Summary:
        """The fit, with intervals for the first moments."""
        rows: dict[str, Row] = {
            f"mean of ξ^{k + 1}": (self.moments[k], *self.interval(power, level))
            for k, power in enumerate(self._powers[:SHOWN_MOMENTS])
        }
        return self._summary(rows, [self._limit], level)

    @property
    def grid(self) -> NoReturn:
        """Not identified: raises `NotIdentifiedError`."""
        raise NotIdentifiedError(self._limit)

    @property
    def masses(self) -> NoReturn:
        """Not identified: raises `NotIdentifiedError`."""
        raise NotIdentifiedError(self._limit)

    def cdf(self, xi: ArrayLike) -> NoReturn:
        """Not identified: raises `NotIdentifiedError`."""
        raise NotIdentifiedError(self._limit)

    @property
    def _powers(self) -> list[Function]:
        return [
            np.polynomial.Polynomial.basis(k) for k in range(1, min(self._count, MAX_MOMENTS) + 1)
        ]

    @property
    def _count(self) -> int:
        return self.family.identified_moments or 0

    @property
    def _limit(self) -> str:
        known = "the mean" if self._count == 1 else f"the first {self._count} moments"
        return (
            f"{self.family!r} identifies only {known} of ξ, not its distribution. "
            "Use .moments, and .interval(fn) or .band(xi) for bounds on anything else."
        )

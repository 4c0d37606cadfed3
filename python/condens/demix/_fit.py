"""The two fits: to a biased sample, and to an estimate of the market's inverse utility."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import ConvergenceWarning, warn
from condens._input.arrays import read_finite, read_range, read_vector
from condens._input.scalars import check_choice, read_count, read_number
from condens._input.scipy_laws import Law
from condens._types import Floats, Seed
from condens.demix import _diagnostics as diagnostics
from condens.demix._basis import Atoms, Triangles, make_basis
from condens.demix._closed_form import closed_form
from condens.demix._criteria import PENALTIES, Profile, Squares, fit_penalised
from condens.demix._families import Family
from condens.demix._increments import Increments
from condens.demix._inputs import Range, check_outcomes, read_curve, require_variation
from condens.demix._problems import CurveProblem, SampleProblem
from condens.demix._results import Mixture, Moments
from condens.demix._sample import bin_sample
from condens.demix._simplex import System, degrees_of_freedom
from condens.demix._utility import MarketUtility, continuous_law, read_anchor

METHODS = ("mle", "least_squares", "closed_form", "iteration")
GRID_SIZES = (30, 120, 480)
MAX_RESTARTS = 1000
MAX_CURVE_POINTS = 50_000
MAX_SHORTFALL = 10  # A shortfall in log-likelihood that chance does not explain.
NOISE_FLOOR = 1e-7  # Of ψ's size: an exact curve is still met only as well as the solver allows.
UTILITY_NODES = 513


def fit_sample(
    x: ArrayLike,
    q: Any,
    family: Family,
    support: Range,
    x_range: Range | None = None,
    method: str = "mle",
    anchor: tuple[float, float, float] | None = None,
    *,
    grid_size: int | None = None,
    penalty: float | None = None,
    restarts: int = 0,
    rng: Seed = 0,
) -> Mixture | Moments:
    """Estimate the distribution of investors from a sample of p ∝ q w, where w = 1/U'.

    Parameters
    ----------
    x : array_like
        Independent draws from p.
    q : distribution
        The natural (risk-neutral) law: a continuous SciPy distribution, or a density from
        `condens.finance`.
    family : Family
        The investors' inverse utilities.
    support : (float, float)
        The range that ξ is known to lie in.
    x_range : (float, float), optional
        The finite range over which outcomes could be observed; q is truncated to it. The default
        is the sample's own range.
    method : {"mle", "least_squares", "closed_form", "iteration"}
        The penalised likelihood; penalised least squares on the increments of ψ; a switching
        family's formula for F; or the slides' iteration, which can diverge.
    anchor : (x, utility, slope), optional
        The market's U and U' at one outcome, if they are known. It is needed by a switching
        family when no data lie below every switch, and by least squares when `x_range` holds no
        outcome at which all investors agree.
    grid_size : int, optional
        The number of masses, at most 500. The default is 30, or 120 or 480 if the investors
        fill so little of the support that a finer grid fits clearly better.
    penalty : float, optional
        The weight of the roughness penalty, for "mle" and "least_squares". By default the
        fits at 10, 1, ..., 1e-7 (and lower, while that helps) are averaged with Akaike's weights.
    restarts : int
        Further searches from random masses, since the likelihood is not concave.
    rng : int or Generator
        The seed of the restarts.

    Returns
    -------
    Mixture or Moments
        `Moments` if the family identifies only moments.

    Raises
    ------
    NotIdentifiedError
        If a needed anchor is missing, or no switch can fall within the data.
    NoEstimateError
        If the support is so much wider than the investors that the search fails.

    Warns
    -----
    UserWarning
        If no mixture of the family fits, as when the kernel has a hump.
    ConvergenceWarning
        If the search, or the slides' iteration, does not settle.

    Examples
    --------
    Investors who all have ξ = 1 give the weight 1 + x.

    >>> from scipy import stats
    >>> from condens import demix
    >>> rng = np.random.default_rng(0)
    >>> x = rng.gamma(rng.integers(1, 3, 50_000))  # p = (1 + x) exp(-x)/2
    >>> mix = fit_sample(x, stats.expon(), demix.Exponential(), support=(0, 2))
    >>> lower, upper = mix.interval()
    >>> 0.8 < lower < 1 < upper < 1.2
    True
    """
    sizes = GRID_SIZES if grid_size is None else [grid_size]
    basis = make_basis(family, support, sizes[0])
    _check_method(method, basis, penalty)
    penalties = _penalties(penalty)
    restarts = read_count("restarts", restarts, 0, MAX_RESTARTS)
    anchor = None if anchor is None else read_anchor(anchor)
    law = continuous_law(q, "q")
    ordered = np.sort(read_vector(x, "x", at_least=2))
    x_range = _observable_range(ordered, law, x_range)
    if isinstance(basis, Triangles):
        levels = basis.utilities(ordered[[0, -1]])
        diagnostics.require_switch(basis, levels.min(), levels.max())
        if anchor is None:
            diagnostics.require_anchor(basis, ordered[0])

    sample = bin_sample(ordered, law, x_range)
    problem = SampleProblem(*sample, None if anchor is None else tuple(anchor))
    # Every method reports the likelihood's maximum, which the penalised path finds most surely.
    for size in sizes:
        basis = make_basis(family, support, size)
        likelihood, constraints = problem.pose(basis)
        random_masses = np.random.default_rng(rng).dirichlet(np.full(size, 0.3), restarts)
        starts = [likelihood.at(masses) for masses in random_masses]
        solution, roughest = fit_penalised(likelihood, basis, constraints, penalties, starts)
        best = likelihood.search(constraints, [roughest, *starts])
        diagnostics.require_maximum(likelihood, constraints, best, basis.grid)
        profile = Profile(problem, basis, likelihood, constraints, best)
        if size == sizes[-1] or not diagnostics.too_coarse(profile, solution.masses):
            break

    if method == "least_squares":
        increments = Increments(ordered, law, x_range, basis, anchor)
        solution, _ = fit_penalised(increments, basis, constraints, penalties)
    elif method == "closed_form":
        solution = closed_form(sample, cast(Triangles, basis), anchor)
    elif method == "iteration":
        solution = likelihood.iterate(law, constraints)

    utility = basis.market(solution.masses, sample.nodes, likelihood.table)
    log_likelihood = -likelihood.deviance(solution.masses) / 2
    notes = diagnostics.unseen_stretch(basis, *utility(ordered[[0, -1]]))
    if misfit := diagnostics.sample_misfit(likelihood, best.masses):
        notes.insert(0, warn(misfit, UserWarning))
    shortfall = max(0.0, -best.deviance / 2 - log_likelihood)
    if not solution.converged or (method == "iteration" and shortfall > MAX_SHORTFALL):
        stalled = f"method={method!r} found no maximum, and is {shortfall:.3g} below the best seen."
        notes.insert(0, warn(stalled, ConvergenceWarning))
    result = Mixture if family.identified_moments is None else Moments
    return result(
        method=method,
        n=len(ordered),
        log_likelihood=log_likelihood,
        utility=utility,
        notes=notes,
        _solution=solution,
        _profile=profile,
    )


def fit_curve(
    u: ArrayLike,
    psi: ArrayLike,
    family: Family,
    support: Range,
    *,
    sigma: ArrayLike | None = None,
    grid_size: int = 30,
    penalty: float | None = None,
) -> Mixture | Moments:
    """Estimate the distribution of investors from noisy values of the market's inverse utility.

    The fit is penalised least squares on the simplex. If ψ was estimated from a sample, its
    errors accumulate along the curve: use `fit_sample`, or give their covariance.

    Parameters
    ----------
    u, psi : array_like
        Levels of utility, on the family's own scale, and the estimates of ψ(u): 5 to 50,000.
    family : Family
        The investors' inverse utilities.
    support : (float, float)
        The range that ξ is known to lie in.
    sigma : float or array_like, optional
        The errors' standard deviation, one for each point, or their covariance matrix. By default
        they are independent, with one deviation that is estimated from the residuals.
    grid_size : int
        The number of masses, at most 500.
    penalty : float, optional
        The weight of the roughness penalty. By default several are averaged, as in `fit_sample`.

    Returns
    -------
    Mixture or Moments
        `Moments` if the family identifies only moments.

    Raises
    ------
    NotIdentifiedError
        If no switch can fall within the curve.

    Warns
    -----
    UserWarning
        If no mixture of the family fits, as when the kernel has a hump.

    Examples
    --------
    >>> from condens import demix
    >>> u, family = np.linspace(0.1, 1.5, 50), demix.Power(3)
    >>> psi = family.inverse_utility(u[:, None], [0.1, 0.5]) @ [0.25, 0.75]
    >>> fit_curve(u, psi, family, support=(0, 1)).moments.round(4)
    array([0.4 , 0.19])
    """
    basis = make_basis(family, support, grid_size)
    penalties = _penalties(penalty)
    u, psi = read_curve(u, 5, MAX_CURVE_POINTS, psi=psi)
    require_variation(u, "u")
    if (u - u.mean()) @ (psi - psi[0]) <= 0:
        raise ValueError("psi must increase with u, but on the whole it does not.")
    table = basis.tabulate(u)
    if isinstance(basis, Triangles):
        diagnostics.require_switch(basis, u.min(), u.max())
    diagnostics.require_differences(table)

    if sigma is None:
        noise, residual_df = _estimated_noise(table.values, psi)
    else:
        noise, residual_df = read_finite(sigma, "sigma").copy(), np.inf
    # Intervals are worked out later, when the caller's arrays may have changed.
    problem = CurveProblem(u.copy(), psi.copy(), noise, residual_df)
    squares, free = problem.pose(basis)
    solution, _ = fit_penalised(squares, basis, free, penalties)
    profile = Profile(problem, basis, squares, free, squares.minimise(free))

    utility = _curve_utility(basis, solution.masses, u, psi)
    log_likelihood = -squares.system.squares(solution.masses) / 2
    notes = diagnostics.unseen_stretch(basis, u.min(), u.max())
    known_deviance = None if sigma is None else profile.best.deviance
    if misfit := diagnostics.curve_misfit(table, psi, profile.best.masses, known_deviance):
        notes.insert(0, warn(misfit, UserWarning))
    result = Mixture if family.identified_moments is None else Moments
    return result(
        method="least_squares",
        n=len(u),
        log_likelihood=log_likelihood,
        utility=utility,
        notes=notes,
        _solution=solution,
        _profile=profile,
    )


def _check_method(method: str, basis: Atoms, penalty: float | None) -> None:
    check_choice("method", method, METHODS)
    if method == "closed_form" and not isinstance(basis, Triangles):
        raise ValueError(f"Only a switching family has a closed form; got {basis.family!r}.")
    if method in ("closed_form", "iteration") and penalty is not None:
        raise ValueError(f"method={method!r} takes no penalty.")


def _penalties(penalty: float | None) -> Sequence[float]:
    if penalty is None:
        return PENALTIES
    if read_number("penalty", penalty) < 0:
        raise ValueError(f"penalty must not be negative; got {penalty!r}.")
    return [float(penalty)]


def _observable_range(ordered: Floats, q: Law, x_range: Range | None) -> Range:
    """`x_range` within q's support, once both are known to hold the data."""
    least, greatest = float(ordered[0]), float(ordered[-1])
    check_outcomes(ordered[[0, -1]], "x")
    require_variation(ordered, "x")
    x_range = (least, greatest) if x_range is None else read_range(x_range, "x_range")
    for name, (lower, upper) in [("x_range", x_range), ("q's support", q.support)]:
        if least < lower or greatest > upper:
            raise ValueError(
                f"x runs from {least:.10g} to {greatest:.10g}, "
                f"beyond {name}, ({lower:.10g}, {upper:.10g})."
            )
    return max(x_range[0], q.support[0]), min(x_range[1], q.support[1])


def _estimated_noise(values: Floats, psi: Floats) -> tuple[Floats, float]:
    """The deviation of the unpenalised residuals, and their degrees of freedom."""
    free = System.empty(values.shape[1])
    best = Squares(System(values, psi)).minimise(free)
    spare = max(len(psi) - degrees_of_freedom(best.system, free, best.masses), 1)
    return np.maximum(np.sqrt(best.deviance / spare), NOISE_FLOOR * np.abs(psi).max()), spare


def _curve_utility(basis: Atoms, masses: Floats, u: Floats, psi: Floats) -> MarketUtility:
    """The fitted utility, continued along its tangents to reach every observed outcome."""
    table = basis.tabulate(np.linspace(u.min(), u.max(), UTILITY_NODES))
    x = table.values @ masses
    slopes = 1 / (table.slopes @ masses)
    below, above = np.maximum([x[0] - psi.min(), psi.max() - x[-1]], 1e-6 * np.ptp(x))
    return MarketUtility(
        np.r_[x[0] - below, x, x[-1] + above],
        np.r_[u.min() - below * slopes[0], table.u, u.max() + above * slopes[-1]],
        np.pad(slopes, 1, "edge"),
    )

"""The bait model of Härdle and Ritov (2007): who is caught depends on what was offered.

With Λ the cumulant function of the baits and t = f·z, the profile likelihood Σ u t - Λ(t) is that
of a canonical GLM, and is concave. An animal's mass is proportional to exp(-Λ(t)).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import NotIdentifiedError
from condens._input.arrays import read_matrix, read_rows
from condens._types import Floats
from condens.biased._basis import Basis, check_parameter_count, triangular_factor
from condens.biased._blocks import row_blocks, sample_blocks
from condens.biased._designs import Design, read_design
from condens.biased._errors import SeparationError
from condens.biased._fits import ParametricFit
from condens.biased._inputs import as_columns, declared_times, default_names
from condens.biased._newton import SINGULAR, Quadratic, invert, maximise_concave
from condens.biased._normalizers import exponentiate
from condens.biased._sampling import WeightedSampling


def bait_model(
    u: ArrayLike,
    Z: Any,
    design: Any,
    *,
    intercept: bool = False,
    cumulants: Callable[[Floats], tuple[ArrayLike, ArrayLike, ArrayLike]] | None = None,
    independent: bool = False,
) -> ParametricFit:
    """Estimate a preference for baits, and the population from which the catch came.

    A catch (u, z) has density proportional to exp(u f·z) g(u) h(z), where g is the known law of
    the baits on offer. The preference f and the population h are estimated.

    Parameters
    ----------
    u : array_like of shape (n,)
        The bait that each animal took.
    Z : array_like or data frame of shape (n,) or (n, p)
        The animals' traits, matched to `u` by position. A frame's names reach the summary.
    design : SciPy distribution
        g, frozen or of the new interface: normal, or any law with bounded support, continuous or
        discrete.
    intercept : bool
        Add a first parameter, "const", for a preference that all animals share.
    cumulants : callable, optional
        For any other design: `cumulants(t)` gives Λ(t) = log E exp(tU) and its first two
        derivatives, and NaN or infinity where Λ does not exist.
    independent : bool
        Take the catches as independent. By default, if their order shows autocorrelation, the
        standard errors are widened.

    Returns
    -------
    ParametricFit
        Its `params` are f, and its `points` are the rows of `Z`.

    Raises
    ------
    SupportError
        If the design cannot produce some `u`.
    CollinearityError
        If the columns of `Z` are linearly dependent.
    SeparationError
        If `Z` tells exactly who took the highest or the lowest bait, so that f is infinite.

    Examples
    --------
    >>> from scipy import stats
    >>> u = [0.1, 0.4, 0.5, 0.7, 0.9]
    >>> bait_model(u, [-2, -1, 0, 1, 2], stats.uniform(0, 1), intercept=True).params.round(4)
    array([0.4453, 3.4284])
    """
    baits, _ = read_matrix(u, "u")
    points, names, time_types = read_rows(Z, "Z")
    size = len(points)
    if baits.shape not in ((size,), (size, 1)):
        raise ValueError(
            f"u must have one value for each of the {size} rows of Z; got shape {baits.shape}."
        )
    names = names or default_names("z", points)
    check_parameter_count(len(names) + intercept)
    times = declared_times(independent, 1)
    offer, baits = read_design(design, baits.ravel(), cumulants)
    variance = offer.cumulants(np.zeros(1))[2].item()
    if not 0 < variance < np.inf:
        raise NotIdentifiedError(
            f"A preference is not identified unless the baits vary, but the design's variance is "
            f"{variance:g}."
        )
    points = points.copy(order="F")
    points.flags.writeable = False
    basis = Basis(as_columns(points), names, intercept)

    floor = SINGULAR if _may_be_separated(baits, basis, offer) else -np.inf
    baits -= offer.centre
    scale = np.full(basis.width, np.sqrt(size * variance))
    evaluate = partial(_likelihood, baits, basis, offer, scale)
    best = maximise_concave(evaluate, np.zeros(basis.width), size, give_up_below=floor)
    if best.least_information < floor:
        raise SeparationError(
            f"No estimate exists: the catches are separated. Some combination of {names} is "
            "positive only at the highest bait and negative only at the lowest, so the likelihood "
            "rises as the preference goes to infinity."
        )
    best.warn_if_stalled()

    inverse_information = invert(best.at.information)
    to_coefficients = basis.to_coefficients()
    baits += offer.centre
    return ParametricFit(
        points=points,
        names=names,
        _time_types=time_types,
        params=to_coefficients @ best.at.params,
        param_names=["const", *names] if intercept else names,
        loglik=float(best.at.loglik),
        _title=f"Bait model ({offer.kind} design)",
        _sampling=WeightedSampling(
            points=points,
            samples=[slice(0, size)],
            weighting=_weigh(basis, offer, best.at.params, size),
            inverse_information=inverse_information,
            statistics=baits[None],
            known_times=times,
        ),
        _independent_cov=to_coefficients @ inverse_information @ to_coefficients.T,
        _to_params=to_coefficients,
    )


def _may_be_separated(baits: Floats, basis: Basis, design: Design) -> bool:
    """The maximum is finite if the rows with baits inside the design's range have full rank."""
    inside = (baits > design.support[0]) & (baits < design.support[1])
    if inside.all():
        return False
    blocks = (basis(rows)[:, inside[rows]] for rows in row_blocks(len(baits), basis.width))
    # The basis is orthonormal over all the rows, so this is the share that lies inside.
    singular_values = np.linalg.svd(triangular_factor(blocks, basis.width), compute_uv=False)
    return bool(singular_values[-1] ** 2 < SINGULAR * len(baits))


def _likelihood(
    baits: Floats, basis: Basis, design: Design, scale: Floats, params: Floats, thin: bool = False
) -> Quadratic:
    loglik = 0.0
    score = np.zeros(basis.width)
    information = np.zeros((basis.width, basis.width))
    for _, rows, weight in sample_blocks([slice(0, len(baits))], basis.width, thin):
        z = basis(rows)
        t = params @ z
        log_mgf, mean, variance = design.cumulants(t)
        # A step may leave the domain of Λ, which the search learns from a sum that is not finite.
        with np.errstate(invalid="ignore", over="ignore"):
            loglik += weight * (baits[rows] * t - log_mgf).sum()
            score += weight * (z @ (baits[rows] - mean))
            information += weight * ((z * variance) @ z.T)
    return Quadratic(params, loglik, score, information, scale)


@dataclass(frozen=True)
class _Catch:
    masses: Floats
    expected_baits: Floats
    basis: Basis

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        return self.expected_baits[None, rows], self.basis(rows)


def _weigh(basis: Basis, design: Design, params: Floats, size: int) -> _Catch:
    """An animal is caught in proportion to exp Λ(f·z), so its mass is the inverse of that."""
    masses, expected_baits = np.empty(size), np.empty(size)
    for rows in row_blocks(size, basis.width):
        t = params @ basis(rows)
        log_mgf, mean, _ = design.cumulants(t)
        masses[rows] = -log_mgf - design.centre * t
        expected_baits[rows] = mean + design.centre
    exponentiate(masses)
    return _Catch(masses, expected_baits, basis)

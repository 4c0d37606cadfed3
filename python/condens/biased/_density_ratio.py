"""The density-ratio model: each sample is an exponential tilt of the baseline (Qin, 1998).

The profile likelihood is that of a multinomial logit of the sample's label on T(x), and is concave.
A point's mass is proportional to its fitted chance of belonging to the baseline.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from condens._errors import NotIdentifiedError
from condens._types import Floats, Integers
from condens.biased._basis import Basis, check_parameter_count
from condens.biased._blocks import Gram, row_blocks, sample_blocks
from condens.biased._errors import SeparationError
from condens.biased._fits import SelectionFit
from condens.biased._inputs import (
    Pool,
    as_columns,
    declared_times,
    default_names,
    pool_samples,
    read_per_point,
)
from condens.biased._newton import SINGULAR, Quadratic, invert, maximise_concave
from condens.biased._normalizers import exponentiate, overlap_spectrum, to_shares
from condens.biased._sampling import WeightedSampling, products


def density_ratio(
    samples: Any, features: Any = None, baseline: Any = None, *, independent: bool = False
) -> SelectionFit:
    """Fit samples whose densities are exp(θ_k · T(x)) / W_k times that of the baseline.

    The baseline is a fair draw from the population, and the others sharpen its estimate.
    The slopes θ are those of a logistic regression of the sample's label on T(x).

    Parameters
    ----------
    samples : list or dict of array_like or data frames
        K ≥ 2 samples, each of shape (n_k,) or (n_k, p).
    features : callable or array_like, optional
        T: a function from the N pooled points to shape (N,) or (N, m), or those values. A frame's
        names reach the summary. By default T(x) = x. Include no constant.
    baseline : optional
        The fair sample, such as the controls: its key in a dict, or its position in a list. By
        default the first.
    independent : bool
        Take every sample's rows as independent. By default a sample whose order shows
        autocorrelation, as a Markov chain's does, gets wider standard errors.

    Returns
    -------
    SelectionFit
        Its `params` are the m slopes of each other sample in turn, in the order given.

    Raises
    ------
    SeparationError
        If a plane in the features separates the samples, so that θ is infinite.
    CollinearityError
        If a combination of the features is constant.
    NotIdentifiedError
        If there is only one sample.

    Examples
    --------
    The odds of a 1 are three times as high in the second sample, so the slope is log 3.

    >>> density_ratio([[0, 0, 1, 1], [0, 1, 1, 1]]).params.round(4)
    array([1.0986])
    >>> groups = {"cases": [0, 1, 1, 1], "controls": [0, 0, 1, 1]}
    >>> density_ratio(groups, baseline="controls").params.round(4)
    array([1.0986])
    """
    given = pool_samples(samples)
    order = _baseline_first(given.labels, baseline)
    pool = given.select(order)
    times = declared_times(independent, len(order))
    others = len(pool.sizes) - 1
    if not others:
        raise NotIdentifiedError("The slopes are not identified from one sample; give at least 2.")
    if features is None:
        columns, names = pool.points, pool.names
    else:
        columns, given_names = read_per_point(features, "features", pool.points, pool.names)
        columns = columns.copy(order="F")
        names = given_names or default_names("T", columns)
    check_parameter_count(others * (len(names) + 1))
    basis = Basis(as_columns(columns), names, intercept=True)

    log_odds = np.log(pool.sizes[1:] / pool.sizes[0])
    start = np.zeros((others, basis.width))
    start[:, 0] = log_odds
    evaluate = partial(_likelihood, basis, pool)
    best = maximise_concave(evaluate, start.ravel(), len(columns), give_up_below=SINGULAR)
    if best.least_information < SINGULAR:
        raise SeparationError(
            "No estimate exists: the samples are separated. A threshold on some combination of "
            f"{names} splits them, ties aside, so the best slopes are infinite. If not, one "
            "extreme value makes all the others look tied: remove it, or transform the feature."
        )
    best.warn_if_stalled()

    inverse_information = invert(best.at.information)
    to_coefficients = np.kron(np.eye(others), basis.to_coefficients())
    coefficients = to_coefficients @ best.at.params
    cov = to_coefficients @ inverse_information @ to_coefficients.T
    is_slope = np.arange(len(coefficients)) % basis.width > 0
    offsets, slopes = np.ix_(~is_slope, ~is_slope), np.ix_(is_slope, is_slope)
    if others > 1:
        names = [f"{label}: {name}" for label in pool.labels[1:] for name in names]
    log_normalizers = np.zeros(len(order))
    log_normalizers[order[1:]] = log_odds - coefficients[~is_slope]
    return SelectionFit(
        points=pool.points,
        names=pool.names,
        _time_types=pool.time_types,
        labels=given.labels,
        baseline=pool.labels[0],
        sizes=given.sizes,
        log_normalizers=log_normalizers,
        overlap=float(overlap_spectrum(best.at.information[offsets], pool.sizes)[0]),
        params=coefficients[is_slope],
        param_names=names,
        loglik=float(best.at.loglik),
        _title="Density-ratio model",
        _sampling=WeightedSampling(
            points=pool.points,
            samples=pool.rows,
            weighting=_Tilts(basis, _with_baseline(best.at.params, basis), len(columns)),
            inverse_information=inverse_information,
            known_times=times,
        ),
        _independent_cov=cov[slopes],
        _to_params=to_coefficients[is_slope],
        _order=order,
        _to_offsets=to_coefficients[~is_slope],
        _offset_cov=cov[offsets],
    )


def _baseline_first(labels: list[Any], baseline: Any) -> Integers:
    """The samples' positions."""
    positions = np.arange(len(labels))
    if baseline is None:
        return positions
    if baseline not in labels:
        raise ValueError(f"baseline must be one of the samples, {labels}; got {baseline!r}.")
    first = labels.index(baseline)
    return np.append(first, np.delete(positions, first))


def _with_baseline(params: Floats, basis: Basis) -> Floats:
    return np.append(np.zeros(basis.width), params).reshape(-1, basis.width)


def _likelihood(basis: Basis, pool: Pool, params: Floats, thin: bool = False) -> Quadratic:
    coefficients = _with_baseline(params, basis)
    count, width = coefficients.shape
    loglik = 0.0
    score = np.zeros((count, width))
    within = np.zeros((len(params), width))
    between = Gram(len(params))
    for sample, rows, weight in sample_blocks(pool.rows, len(params), thin):
        z = basis(rows)
        shares = coefficients @ z
        own = shares[sample].copy()
        loglik += weight * (own - to_shares(shares)).sum()
        gradients = products(shares[1:], z)
        within += weight * (gradients @ z.T)
        between.add(gradients, weight)
        shares[sample] -= 1
        score -= weight * (shares @ z.T)
    information = -between.total()
    for start in range(0, len(params), width):
        own_slopes = slice(start, start + width)
        information[own_slopes, own_slopes] += within[own_slopes]
    scale = np.full(len(params), np.sqrt(len(pool.points)))
    return Quadratic(params, loglik, score[1:].ravel(), information, scale)


@dataclass(frozen=True)
class _Tilts:
    """A weighting computed on demand, because it takes more memory than the data."""

    basis: Basis
    coefficients: Floats
    size: int

    @cached_property
    def masses(self) -> Floats:
        masses = np.empty(self.size)
        for rows in row_blocks(self.size, self.coefficients.size):
            masses[rows] = -to_shares(self.coefficients @ self.basis(rows))
        exponentiate(masses)
        return masses

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        z = self.basis(rows)
        shares = self.coefficients @ z
        to_shares(shares)
        return shares[1:], z

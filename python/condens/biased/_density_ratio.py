"""The density-ratio model: each sample is an exponential tilt of the first."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from condens._errors import NotIdentifiedError
from condens._types import Floats
from condens.biased._basis import Basis, check_parameter_count
from condens.biased._blocks import Gram, row_blocks, sample_blocks
from condens.biased._errors import SeparationError
from condens.biased._fits import SelectionFit
from condens.biased._inputs import Pool, as_columns, default_names, pool_samples, read_per_point
from condens.biased._newton import SINGULAR, Quadratic, invert, maximise_concave
from condens.biased._normalizers import exponentiate, overlap_spectrum, to_shares
from condens.biased._weighting import products


def density_ratio(samples: Any, features: Any = None) -> SelectionFit:
    """Fit samples whose densities are exp(θ_k · T(x)) / W_k times that of the first.

    The first sample is a fair draw from the population, and the others sharpen its estimate.
    The slopes θ are those of a logistic regression of the sample's label on T(x).

    Parameters
    ----------
    samples : list or dict of array_like or data frames
        K ≥ 2 samples, each of shape (n_k,) or (n_k, p).
    features : callable or array_like, optional
        T: a function from the N pooled points to shape (N,) or (N, m), or those values. A frame's
        names reach the summary. By default T(x) = x. Include no constant.

    Returns
    -------
    SelectionFit
        Its `params` are the m slopes of the second sample, then those of the third, and so on.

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
    """
    pool = pool_samples(samples)
    others = len(pool.sizes) - 1
    if not others:
        raise NotIdentifiedError("The slopes are not identified from one sample; give at least 2.")
    if features is None:
        columns, names = pool.points, pool.names
    else:
        columns, given_names = read_per_point(features, "features", pool.points)
        columns, names = columns.copy(order="F"), given_names or default_names("T", columns)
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
    return SelectionFit(
        points=pool.points,
        names=pool.names,
        labels=pool.labels,
        sizes=pool.sizes,
        log_normalizers=np.append(0.0, log_odds - coefficients[~is_slope]),
        overlap=float(overlap_spectrum(best.at.information[offsets], pool.sizes)[0]),
        params=coefficients[is_slope],
        param_names=names,
        cov=cov[slopes],
        loglik=float(best.at.loglik),
        _title="Density-ratio model",
        _weighting=_Tilts(basis, _with_baseline(best.at.params, basis), len(columns)),
        _inverse_information=inverse_information,
        _offset_cov=cov[offsets],
    )


def _with_baseline(params: Floats, basis: Basis) -> Floats:
    return np.append(np.zeros(basis.width), params).reshape(-1, basis.width)


def _likelihood(basis: Basis, pool: Pool, params: Floats, thin: bool = False) -> Quadratic:
    coefficients = _with_baseline(params, basis)
    count, width = coefficients.shape
    loglik, score = 0.0, np.zeros((count, width))
    within, between = np.zeros((len(params), width)), Gram(len(params))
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

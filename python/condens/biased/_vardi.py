"""Samples with known weights: Vardi's (1985) estimator, which chemists know as MBAR.

The mass at x is proportional to 1 / Σ n_k w_k(x) / W_k, where W_k = Σ mass × w_k over all points.
A weight with no sample drops out of the first sum, and the second still gives its W_k.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import warn
from condens._input.arrays import as_floats
from condens._types import Floats
from condens.biased import _normalizers
from condens.biased._errors import OverlapError, PrecisionWarning, SupportError
from condens.biased._fits import VardiFit
from condens.biased._inputs import Pool, by_sample, call, declared_times, pool_samples
from condens.biased._newton import invert
from condens.biased._sampling import StoredWeighting, WeightedSampling


def vardi(
    samples: Any, weights: Any = None, *, log_weights: Any = None, independent: bool = False
) -> VardiFit:
    """Estimate a population from samples that were drawn with known, unequal chances.

    Sample k is drawn from w_k(x) dG(x) / W_k. The estimate is the nonparametric maximum of the
    likelihood for G, on the region where some weight is positive.

    Parameters
    ----------
    samples : list or dict of array_like or data frames
        K samples, each of shape (n_k,) or (n_k, p). An empty one stands for a state with no
        sample, whose normaliser and means are estimated from the others.
    weights : list or dict of callables, or array_like of shape (N, K)
        Each sample's weight, up to a constant factor: a function from the N pooled points to N
        values, or a column of those values. A number stands for a constant function.
    log_weights : like `weights`
        The weights' logarithms, in their place. A zero weight is -inf.
    independent : bool
        Take every sample's rows as independent. By default a sample whose order shows
        autocorrelation, as a Markov chain's does, gets wider standard errors.

    Returns
    -------
    VardiFit

    Raises
    ------
    OverlapError
        If the samples fall into groups that cannot be weighed against each other.
    SupportError
        If a sample has zero weight at one of its own points.

    Warns
    -----
    PrecisionWarning
        If the samples barely overlap, or a few points hold most of the mass.

    Examples
    --------
    >>> fit = vardi([[1, 2], [2, 4]], weights=[1, lambda x: x])
    >>> fit.masses.round(4)
    array([0.3333, 0.25  , 0.25  , 0.1667])
    >>> round(fit.mean().value, 4), round(fit.mean().se, 4)
    (2.0, 0.4851)
    """
    if (weights is None) == (log_weights is None):
        raise ValueError("Give either weights or log_weights, and not both.")
    pool = pool_samples(samples, allow_empty=True)
    if weights is None:
        table = _tabulate(log_weights, "log_weights", pool)
        _check_range(table, -np.inf, "log_weights must be finite or -inf", pool)
    else:
        table = _tabulate(weights, "weights", pool)
        rule = "weights must be finite and not negative (log_weights can hold any size)"
        _check_range(table, 0, rule, pool)
        with np.errstate(divide="ignore"):
            np.log(table, out=table)
    return _fit(table, pool, "Vardi's estimator", independent)


def length_biased(x: ArrayLike, *, independent: bool = False) -> VardiFit:
    """Estimate a population from one sample drawn with chances in proportion to size.

    The masses are proportional to 1/x, and the mean is the sample's harmonic mean. Its standard
    error holds if 1/X has a finite mean in the population (Cox, 1969).

    Parameters
    ----------
    x : array_like of shape (n,)
        Positive sizes. Durations become seconds, in which the results are given.
    independent : bool
        Take every sample's rows as independent. By default a sample whose order shows
        autocorrelation, as a Markov chain's does, gets wider standard errors.

    Returns
    -------
    VardiFit

    Raises
    ------
    SupportError
        If a size is not positive.

    Warns
    -----
    PrecisionWarning
        If a few small points hold most of the mass.

    Examples
    --------
    >>> length_biased([1, 2, 4]).masses * 7
    array([4., 2., 1.])
    """
    pool = pool_samples({"x": [x] if np.isscalar(x) else x})
    if len(pool.names) > 1:
        raise ValueError(
            f"x must be one column of sizes, but has {len(pool.names)}. To carry other columns "
            "along, use vardi([points], weights=[lambda points: points[:, size_column]])."
        )
    if pool.time_types[0] not in (None, "duration"):
        raise ValueError("x must hold sizes or durations, but holds times. Subtract their starts.")
    sizes = pool.points.ravel()
    if sizes.min() <= 0:
        raise SupportError(
            f"No estimate exists: x must be positive, but has {sizes.min():g} in row "
            f"{sizes.argmin()}. Length bias gives such a point zero weight, and cannot draw it."
        )
    return _fit(np.log(sizes)[None], pool, "Length-biased sample", independent)


def _fit(log_weights: Floats, everything: Pool, title: str, independent: bool) -> VardiFit:
    """The fit, which takes over the memory of `log_weights`."""
    sampled = np.flatnonzero(everything.sizes)
    unsampled = np.flatnonzero(everything.sizes == 0)
    pool = everything.select(sampled)
    times = declared_times(independent, len(sampled))
    unsampled_masses = log_weights[unsampled]
    if len(unsampled):
        log_weights = log_weights[sampled]
    _normalizers.check_estimate_exists(log_weights, pool)
    units = _normalizers.centre(log_weights, pool.rows)
    best = _normalizers.solve_offsets(log_weights, pool)
    spectrum = _normalizers.overlap_spectrum(best.at.information, pool.sizes)
    overlap = float(spectrum.min(initial=1))
    if overlap < 1e-14 * spectrum.max(initial=1e-20):
        raise OverlapError(
            "No estimate can be computed: the samples do not overlap. Their weights link them "
            "only by amounts that are lost in rounding. Add a sample that lies between them."
        )
    best.warn_if_stalled()

    masses = log_weights[0]  # The first sample's shares are 1 less the others'.
    log_normalizers = np.empty(len(everything.sizes))
    log_normalizers[sampled] = units + _normalizers.share_out(
        log_weights, best.at.params, pool.sizes, masses
    )
    for position, row in zip(unsampled, unsampled_masses, strict=True):
        if row.max() == -np.inf:
            raise SupportError(
                f"No estimate exists: state {everything.labels[position]!r} has no sample, and "
                "zero weight at every point of the others."
            )
        row += masses
        log_normalizers[position] = _normalizers.exponentiate(row)
    log_normalizers -= _normalizers.exponentiate(masses)

    inverse_information = invert(best.at.information)
    fit = VardiFit(
        points=pool.points,
        names=pool.names,
        _time_types=pool.time_types,
        labels=everything.labels,
        baseline=everything.labels[0],
        sizes=everything.sizes,
        log_normalizers=log_normalizers,
        overlap=overlap,
        _title=title,
        _sampling=WeightedSampling(
            points=pool.points,
            samples=pool.rows,
            weighting=StoredWeighting(masses, log_weights[1:]),
            inverse_information=inverse_information,
            known_times=times,
        ),
        _order=sampled,
        _to_offsets=np.eye(len(sampled) - 1),
        _offset_cov=inverse_information,
        _unsampled_masses=unsampled_masses,
    )
    for caution in fit._cautions():
        warn(caution, PrecisionWarning)
    return fit


def _tabulate(given: Any, what: str, pool: Pool) -> Floats:
    """Every sample's weight at every point, in a new array of shape (K, N)."""
    count, size = len(pool.sizes), len(pool.points)
    if isinstance(given, Mapping):
        if set(given) != set(pool.labels):
            raise ValueError(f"{what} has the keys {list(given)}, but samples has {pool.labels}.")
        given = [given[label] for label in pool.labels]
    elif callable(given):
        return by_sample(call(given, what, pool.points, pool.names), what, pool)
    elif not (isinstance(given, list | tuple) and _is_per_sample(given, count, size)):
        return by_sample(given, what, pool)

    if len(given) != count:
        raise ValueError(f"{what} has {len(given)} entries, but there are {count} samples.")
    table = np.empty((count, size))
    for row, label, entry in zip(table, pool.labels, given, strict=True):
        name = f"{what}[{label!r}]"
        values = as_floats(
            call(entry, name, pool.points, pool.names) if callable(entry) else entry, name
        )
        if values.shape not in ((), (size,), (size, 1)):
            raise ValueError(
                f"{name} must give one value for each of the {size} pooled points; "
                f"got shape {values.shape}."
            )
        row[:] = values.ravel()
    return table


def _is_per_sample(entries: list[Any] | tuple[Any, ...], count: int, size: int) -> bool:
    """Whether the entries are the samples' weights, as opposed to the rows of a table."""
    if len(entries) == count and (count < size or any(map(np.isscalar, entries))):
        return True
    return any(map(callable, entries))


def _check_range(table: Floats, lowest: float, rule: str, pool: Pool) -> None:
    if not (table.min() >= lowest and table.max() < np.inf):
        sample, row = np.argwhere(~((table >= lowest) & (table < np.inf)))[0]
        raise ValueError(
            f"{rule}, but sample {pool.labels[sample]!r} has {table[sample, row]} "
            f"at the point {pool.points[row]} (pooled row {row})."
        )

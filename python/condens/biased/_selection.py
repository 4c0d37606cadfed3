"""Weights with unknown parameters: the model of Gilbert, Lele and Vardi (1999).

With G profiled out, the likelihood is that of each point's own sample in a multinomial logit:
Σ log P_i,own, where P_ik is proportional to n_k w_k(x_i; θ) exp(a_k). The offsets a are solved for
at every θ, so each step starts from Vardi's estimate for its weights.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import NotIdentifiedError
from condens._input.arrays import as_floats, read_finite
from condens._types import Booleans, Floats
from condens.biased import _normalizers
from condens.biased._blocks import sample_blocks
from condens.biased._errors import SeparationError
from condens.biased._fits import SelectionFit
from condens.biased._inputs import Pool, by_sample, call, declared_times, pool_samples
from condens.biased._newton import SINGULAR, Quadratic, invert, maximise
from condens.biased._sampling import StoredWeighting, WeightedSampling

WeightFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]

# A central difference is most accurate when it moves the log weights by about this much.
BEST_CHANGE = 1e-5
JAC_TOLERANCE = 0.02  # Above the noise in differences of single-precision log weights.


def selection_model(
    samples: Any,
    log_weights: WeightFunction,
    start: ArrayLike | Mapping[str, float],
    jac: WeightFunction | None = None,
    *,
    independent: bool = False,
) -> SelectionFit:
    """Estimate a population together with the unknown parameters of its samples' weights.

    Sample k is drawn from w_k(x; θ) dG(x) / W_k(θ). The likelihood, with G profiled out, is
    maximised by Fisher scoring from `start`. It may have other local maxima.

    Parameters
    ----------
    samples : list or dict of array_like or data frames
        K ≥ 2 samples, each of shape (n_k,) or (n_k, p).
    log_weights : callable
        `log_weights(x, theta)` gives shape (N, K) for the N pooled points. A zero weight is -inf,
        and where it is zero must not depend on θ. NaN marks a θ that is not allowed.
    start : array_like of shape (q,), or dict
        The first guess at θ. A dict's keys name the parameters; `theta` is an array either way.
    jac : callable, optional
        `jac(x, theta)` gives the derivatives of the log weights, of shape (N, K, q). By default
        they are found by central differences, against which `jac` is checked at the estimate.
    independent : bool
        Take every sample's rows as independent. By default a sample whose order shows
        autocorrelation, as a Markov chain's does, gets wider standard errors.

    Returns
    -------
    SelectionFit

    Raises
    ------
    NotIdentifiedError
        If there is one sample, or θ acts only through a factor that the normalisers or the
        population can absorb.
    SeparationError
        If the likelihood keeps rising as θ runs off.
    OverlapError, SupportError
        As in `vardi`, with the weights at `start`.

    Examples
    --------
    >>> def log_weights(x, theta):
    ...     return np.column_stack([0 * x, theta[0] * np.log(x)])
    >>> selection_model([[1, 1, 2, 2], [1, 2, 2, 2, 2]], log_weights, start=[0]).params.round(4)
    array([2.])
    """
    pool = pool_samples(samples)
    if len(pool.sizes) == 1:
        raise NotIdentifiedError(
            "θ is not identified from one sample: any weight fits it, with a population to match."
        )
    if not callable(log_weights) or not (jac is None or callable(jac)):
        raise ValueError("log_weights, and jac if given, must each be one function of (x, theta).")
    theta, param_names = _read_start(start)
    times = declared_times(independent, len(pool.sizes))
    profile = _Profile(pool, log_weights, jac)
    best = maximise(profile, profile.begin(theta), len(pool.points))
    at = best.at
    assert isinstance(at, _Profiled)
    # A search that stalls on a plateau has lost the information that it had along the way.
    if at.is_degenerate() if best.converged else best.least_information < SINGULAR:
        failure = "θ is not identified or the samples are separated"
        if profile.begin(theta).least_information() < SINGULAR:
            raise NotIdentifiedError(
                f"{failure}: the likelihood is flat in some direction from start={theta}. θ cannot "
                "be learnt through a factor that is common to all the weights, constant in x, or "
                "a step in θ. If it is none of these, centre x or try another start."
            )
        raise SeparationError(
            f"No estimate exists: {failure}. The likelihood kept rising as θ ran off from {theta} "
            f"to {at.params}. If the start was far out, try another."
        )
    if jac is not None:
        profile.check_jac(at.params, param_names)
    best.warn_if_stalled()

    count = len(theta)
    inverse_information = invert(at.joint_information)
    identity = np.eye(len(inverse_information))
    return SelectionFit(
        points=pool.points,
        names=pool.names,
        _time_types=pool.time_types,
        labels=pool.labels,
        baseline=pool.labels[0],
        sizes=pool.sizes,
        log_normalizers=at.log_normalizers,
        overlap=float(
            _normalizers.overlap_spectrum(at.joint_information[count:, count:], pool.sizes)[0]
        ),
        params=at.params,
        param_names=param_names,
        loglik=float(at.loglik),
        _title="Selection model",
        _sampling=WeightedSampling(
            points=pool.points,
            samples=pool.rows,
            weighting=at.weighting,
            inverse_information=inverse_information,
            statistics=at.own_jacobian,
            known_times=times,
        ),
        _independent_cov=inverse_information[:count, :count],
        _to_params=identity[:count],
        _order=np.arange(len(pool.sizes)),
        _to_offsets=identity[count:],
        _offset_cov=inverse_information[count:, count:],
    )


def _read_start(start: Any) -> tuple[Floats, list[str]]:
    named = dict(start) if hasattr(start, "keys") else {}
    theta = np.array(read_finite(list(named.values()) or start, "start"), ndmin=1)
    if theta.ndim != 1 or not theta.size:
        raise ValueError(f"start must have one number for each parameter; got shape {theta.shape}.")
    return theta, list(map(str, named)) or [f"theta{j}" for j in range(len(theta))]


@dataclass(frozen=True)
class _Profiled(Quadratic):
    """The likelihood of θ, and the population that goes with that θ."""

    joint_information: Floats  # For θ, then the offsets.
    weighting: StoredWeighting
    own_jacobian: Floats  # Of each point's log weight in its own sample.
    log_normalizers: Floats
    steepest: Floats  # Each parameter's largest effect on a log weight.

    def is_degenerate(self) -> bool:
        """Whether a point where the score vanishes lies on a flat ridge or an asymptote."""
        if self.least_information() < SINGULAR:
            return True
        # Along an asymptote the gains die away, but the steps stay long.
        step = np.abs(invert(self.information) @ self.score)
        return bool(((step * self.steepest > 0.1) & (step > 1e-3 * np.abs(self.params))).any())


class _Profile:
    """The likelihood of θ alone. Solving for the offsets at each θ straightens its ridges."""

    def __init__(self, pool: Pool, log_weights: WeightFunction, jac: WeightFunction | None) -> None:
        self.pool = pool
        self.log_weights = log_weights
        self.jac = jac

    def begin(self, theta: Floats) -> _Profiled:
        table = self._table(theta)
        if table.max() < np.inf:
            _normalizers.check_estimate_exists(table, self.pool)
            if (first := self._profile(theta, table)) and first.is_finite():
                return first
        raise ValueError(
            f"log_weights or its derivative is NaN or infinite at start={theta}. Start inside the "
            "range that θ may take. Only a zero weight, -inf, is allowed."
        )

    def __call__(self, theta: Floats) -> _Profiled | None:
        table = self._table(theta)
        own = (table[sample, rows].min() for sample, rows in enumerate(self.pool.rows))
        allowed = table.max() < 1e100 and min(own) > -1e100
        return self._profile(theta, table) if allowed else None

    def check_jac(self, theta: Floats, names: list[str]) -> None:
        """A wrong derivative can still lead to a fit, but with wrong standard errors."""
        zero_weight = self._table(theta) == -np.inf
        for index, given in enumerate(self._jacobian(theta, zero_weight)):
            numerical = self._difference(theta, index, zero_weight)
            if np.abs(given - numerical).sum() > JAC_TOLERANCE * np.abs(given).sum():
                raise ValueError(
                    f"jac is not the derivative of log_weights in {names[index]!r} at θ={theta}. "
                    "Correct it, or leave it out to use central differences."
                )

    def _table(self, theta: Floats) -> Floats:
        values = call(
            self.log_weights, "log_weights", self.pool.points, self.pool.names, theta.copy()
        )
        return by_sample(values, "log_weights", self.pool)

    def _profile(self, theta: Floats, table: Floats) -> _Profiled | None:
        jacobian = self._jacobian(theta, zero_weight=table == -np.inf)
        steepest = np.abs(jacobian).max(axis=(1, 2))
        if not steepest.max() < 1e100:
            return None
        units = _normalizers.centre(table, self.pool.rows)
        offsets = _normalizers.solve_offsets(table, self.pool).at
        masses = np.empty(table.shape[1])
        log_normalizers = _normalizers.share_out(table, offsets.params, self.pool.sizes, masses)
        log_normalizers -= _normalizers.exponentiate(masses)

        count = len(theta)
        gradients = np.vstack([np.einsum("jkn,kn->jn", jacobian, table), table[1:]])
        score = np.zeros(count)
        information = np.zeros((count, count))
        own_jacobian = np.empty((count, len(masses)))
        cross = np.zeros((count, len(table)))
        for sample, rows, _ in sample_blocks(self.pool.rows, count * len(table)):
            own_jacobian[:, rows] = jacobian[:, sample, rows]
            deviations = jacobian[:, :, rows] - gradients[:count, None, rows]
            weighted = deviations * table[:, rows]
            score += deviations[:, sample].sum(axis=1)
            information += weighted.reshape(count, -1) @ deviations.reshape(count, -1).T
            cross += weighted.sum(axis=2)
        cross = cross[:, 1:]
        second_moments = np.diag(information) + (gradients[:count] ** 2).sum(axis=1)
        absorbed = cross @ invert(offsets.information)
        return _Profiled(
            params=theta,
            loglik=offsets.loglik,
            score=score - absorbed @ offsets.score,
            information=information - absorbed @ cross.T,
            scale=np.sqrt(np.maximum(second_moments, 1e-200)),
            joint_information=np.block([[information, cross], [cross.T, offsets.information]]),
            weighting=StoredWeighting(masses, gradients),
            own_jacobian=own_jacobian,
            log_normalizers=units + log_normalizers,
            steepest=steepest,
        )

    def _jacobian(self, theta: Floats, zero_weight: Booleans) -> Floats:
        """The derivatives of the log weights, of shape (q, K, N); zero where the weight is."""
        if self.jac is None:
            return np.array([self._difference(theta, j, zero_weight) for j in range(len(theta))])
        values = as_floats(
            call(self.jac, "jac", self.pool.points, self.pool.names, theta.copy()), "jac"
        )
        shape = (*zero_weight.T.shape, len(theta))
        if values.shape != shape:
            raise ValueError(
                f"jac must give an array of shape {shape}, for the points, the samples and the "
                f"parameters; got shape {values.shape}."
            )
        jacobian = values.T.copy()
        jacobian[:, zero_weight] = 0
        return jacobian

    def _difference(self, theta: Floats, index: int, zero_weight: Booleans) -> Floats:
        """A central difference, whose step shrinks until it suits the parameter's unit.

        `scipy.differentiate.jacobian` keeps a search's state for each of the N K log weights, and
        one call of it takes longer than this whole fit.
        """
        step = BEST_CHANGE * max(abs(theta[index]), 1)
        smallest = 1e3 * np.spacing(abs(theta[index]))
        for _ in range(20):
            above, below = theta.copy(), theta.copy()
            above[index] += step
            below[index] -= step
            with np.errstate(all="ignore"):
                change = self._table(above)
                change -= self._table(below)
                change[zero_weight] = 0
                # A change that is the same at every point only moves a normaliser.
                size = np.mean([np.abs(row - row.mean()).mean() for row in change])
            if size < 20 * BEST_CHANGE or step <= smallest:
                break
            step = max(step * (BEST_CHANGE / size if np.isfinite(size) else 0.01), smallest)
        return change / (above[index] - below[index])

"""What a fit adds to its population: the samples' normalisers, and the weight's parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import warn
from condens._report.summary import Estimate, Table, estimate_table
from condens._types import Floats, Integers, State
from condens.biased._chains import Inflation
from condens.biased._errors import PrecisionWarning
from condens.biased._estimates import WeightedEstimate
from condens.biased._inputs import PointFunction
from condens.biased._population import Population
from condens.biased._sampling import StoredWeighting

# With fewer effective points than this, a state's standard error is itself a guess.
MIN_EFFECTIVE_SIZE = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(Population):
    """A `Population` estimated from K samples.

    Attributes
    ----------
    labels : list
        The samples' keys, or their positions if they came in a list.
    baseline
        The label that ratios are taken against by default.
    sizes : ndarray of shape (K,)
        The number of points in each sample.
    log_normalizers : ndarray of shape (K,)
        log W_k, where W_k is the population's mean of sample k's weight.
    overlap : float
        From 0, for samples that share nothing, to 1, for samples that are alike.
    """

    labels: list[Any]
    baseline: Any
    sizes: Integers
    log_normalizers: Floats
    overlap: float
    # The positions in `labels` of the samples, in the order of the likelihood's parameters.
    _order: Integers
    # The offsets of all but the first of those samples, as combinations of the parameters.
    _to_offsets: Floats
    _offset_cov: Floats

    def log_ratio(self, sample: Any, baseline: Any = None) -> WeightedEstimate:
        """log(W_sample / W_baseline), with its standard error.

        In MBAR's terms this is the reduced free energy of `baseline` less that of `sample`.

        Parameters
        ----------
        sample, baseline
            Two of `labels`. The default is the fit's own `baseline`.
        """
        contrast = np.zeros(len(self.labels))
        contrast[self._position(sample)] += 1
        contrast[self._position(self.baseline if baseline is None else baseline)] -= 1
        variance, df = self._log_ratio_error(contrast)
        return WeightedEstimate(float(contrast @ self.log_normalizers), variance**0.5, df)

    def _log_ratio_error(self, contrast: Floats) -> tuple[float, float]:
        """The variance of `contrast @ log_normalizers`, and its degrees of freedom."""
        contrast = contrast[self._order]
        variance = contrast[1:] @ self._offset_cov @ contrast[1:]
        # The likelihood treats the samples' sizes as random, though the design fixed them.
        variance -= contrast**2 @ (1 / self.sizes[self._order])
        factor, df = self._weighted.parameter_inflation(contrast[None, 1:] @ self._to_offsets)
        return max(float(variance), 0) * factor.item(), df.item()

    def _position(self, label: Any) -> int:
        if label not in self.labels:
            raise ValueError(f"The samples are {self.labels}; got {label!r}.")
        return self.labels.index(label)

    def _facts(self) -> dict[str, Any]:
        facts = super()._facts() | {"No. samples": len(self._order), "Overlap": self.overlap}
        return facts | {"Baseline": str(self.baseline)} if len(self.labels) > 1 else facts

    def _tables(self, level: float) -> list[Table]:
        others = [label for label in self.labels if label != self.baseline]
        if not others:
            return []
        ratios = np.array(
            [(ratio.value, ratio.se, ratio.df) for ratio in map(self.log_ratio, others)]
        )
        rows = [f"log(W[{label}] / W[{self.baseline}])" for label in others]
        return [
            estimate_table("Normalizers", rows, WeightedEstimate(*ratios.T), level, tests=False)
        ]

    def _cautions(self) -> list[str]:
        if self.overlap * self.sizes[self._order].min() > 1 - 1e-9:
            return super()._cautions()
        weak = (
            f"The samples barely overlap: the overlap of {self.overlap:.2g} is worth less than one "
            "point of the smallest, so their shares of the population are poorly known."
        )
        return [weak, *super()._cautions()]

    def _save(self) -> State:
        return super()._save() | {
            "labels": self.labels,
            "baseline": self.baseline,
            "sizes": self.sizes,
            "log_normalizers": self.log_normalizers,
            "overlap": self.overlap,
            "order": self._order,
            "to_offsets": self._to_offsets,
            "offset_cov": self._offset_cov,
        }

    def _restore(self, state: State) -> None:
        super()._restore(state)
        vars(self).update(
            labels=state["labels"],
            baseline=state["baseline"],
            sizes=state["sizes"],
            log_normalizers=state["log_normalizers"],
            overlap=state["overlap"],
            _order=state["order"],
            _to_offsets=state["to_offsets"],
            _offset_cov=state["offset_cov"],
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VardiFit(PooledFit):
    """A `PooledFit` with known weights, some of which may have had no sample.

    Each weight defines a state, w_k dG / W_k, in the words of MBAR (Shirts and Chodera, 2008).
    """

    _unsampled_masses: Floats  # A row for each state with no sample, in the order of `labels`.

    def state(self, label: Any) -> Population:
        """The population as one weight sees it, estimated from all the samples.

        Parameters
        ----------
        label
            One of `labels`, with or without a sample of its own.

        Returns
        -------
        Population
            Its means are MBAR's expectations in that state.
        """
        sampling = self._weighted
        loadings, _ = sampling.weighting.factors(slice(None))
        weighting = StoredWeighting(self._state_masses(self._position(label)), loadings)
        return Population(
            points=self.points,
            names=self.names,
            _time_types=self._time_types,
            _title=f"State {label}",
            _sampling=replace(
                sampling, weighting=weighting, known_times=sampling.autocorrelation_times
            ),
        )

    def _state_masses(self, position: int) -> Floats:
        if not self.sizes[position]:
            return self._unsampled_masses[np.count_nonzero(self.sizes[:position] == 0)]
        others, _ = self._weighted.weighting.factors(slice(None))
        sample = self._order.tolist().index(position)
        shares = others[sample - 1] if sample else (1 - others.sum(axis=0)).clip(0)
        return shares / shares.sum()

    def _log_ratio_error(self, contrast: Floats) -> tuple[float, float]:
        if not contrast[self.sizes == 0].any():
            return super()._log_ratio_error(contrast)
        # W is the population's mean of w, so the residuals of log W are the state's masses.
        above, below = int(contrast.argmax()), int(contrast.argmin())
        residuals = self._state_masses(above) - self._state_masses(below)
        variance, _, chains = self._sampling.error(residuals[:, None])
        return variance.item(), np.inf if chains is None else chains.df.item()

    def _cautions(self) -> list[str]:
        if not len(self._unsampled_masses):
            return super()._cautions()
        labels = [label for label, size in zip(self.labels, self.sizes, strict=True) if not size]
        sizes = 1 / np.square(self._unsampled_masses).sum(axis=1)
        fewest = min(len(self.points) / 5, MIN_EFFECTIVE_SIZE)
        remote = [label for label, size in zip(labels, sizes, strict=True) if size < fewest]
        if not remote:
            return super()._cautions()
        caution = (
            f"The states {remote} have no sample and rest on under {fewest:.3g} effective points "
            "of the others, so their estimates may be far out. Sample closer to them."
        )
        return [caution, *super()._cautions()]

    def _save(self) -> State:
        return super()._save() | {"unsampled_masses": self._unsampled_masses}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        vars(self).update(_unsampled_masses=state["unsampled_masses"])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricFit(Population):
    """A `Population` whose selection weight had unknown parameters.

    Attributes
    ----------
    params : ndarray of shape (q,)
        The estimates.
    param_names : list of str
        What each parameter is.
    loglik : float
        The log-likelihood with the population profiled out, up to a constant.
    """

    params: Floats
    param_names: list[str]
    loglik: float
    _independent_cov: Floats
    _to_params: Floats  # `params` as combinations of the likelihood's parameters.

    @property
    def cov(self) -> Floats:
        """The covariance of `params`. Chains widen each variance, and leave the correlations."""
        widening = np.sqrt(self._inflation.factor)
        return self._independent_cov * np.outer(widening, widening)

    @property
    def se(self) -> Floats:
        """The standard errors of `params`."""
        return np.sqrt(np.diag(self.cov))

    @property
    def pvalues(self) -> Floats:
        """Two-sided Wald p-values for each of `params` being zero."""
        return np.asarray(self._estimate.pvalue)

    def conf_int(self, level: float = 0.95) -> Floats:
        """Wald intervals for `params` with coverage `level`, of shape (q, 2)."""
        return self._estimate.conf_int(level)

    def mean(self, fn: PointFunction | ArrayLike | None = None) -> Estimate:
        # The parameters can be well known when the population is not, so the fit does not warn.
        for caution in self._cautions():
            warn(caution, PrecisionWarning)
        return super().mean(fn)

    @cached_property
    def _inflation(self) -> Inflation:
        return self._weighted.parameter_inflation(self._to_params)

    @property
    def _estimate(self) -> Estimate:
        return WeightedEstimate(self.params, self.se, self._inflation.df)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"Log-likelihood": self.loglik}

    def _tables(self, level: float) -> list[Table]:
        return [
            estimate_table("", self.param_names, self._estimate, level),
            *super()._tables(level),
        ]

    def _save(self) -> State:
        return super()._save() | {
            "params": self.params,
            "param_names": self.param_names,
            "loglik": self.loglik,
            "independent_cov": self._independent_cov,
            "to_params": self._to_params,
        }

    def _restore(self, state: State) -> None:
        super()._restore(state)
        vars(self).update(
            params=state["params"],
            param_names=state["param_names"],
            loglik=state["loglik"],
            _independent_cov=state["independent_cov"],
            _to_params=state["to_params"],
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SelectionFit(ParametricFit, PooledFit):
    """A fit to several samples with unknown parameters: a `ParametricFit` and a `PooledFit`."""

"""What a fit adds to its population: the samples' normalisers, and the weight's parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import warn
from condens._report.summary import Estimate, Table, estimate_table
from condens._types import Floats, Integers
from condens.biased._errors import PrecisionWarning
from condens.biased._population import Population


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(Population):
    """A `Population` estimated from K samples.

    Attributes
    ----------
    labels : list
        The samples' keys, or their positions if they came in a list.
    sizes : ndarray of shape (K,)
        The number of points in each sample.
    log_normalizers : ndarray of shape (K,)
        log W_k, where W_k is the population's mean of sample k's weight.
    overlap : float
        From 0, for samples that share nothing, to 1, for samples that are alike.
    """

    labels: list[Any]
    sizes: Integers
    log_normalizers: Floats
    overlap: float
    _offset_cov: Floats  # The inverse information for the offsets of samples 1 to K - 1.

    def log_ratio(self, sample: Any, baseline: Any = None) -> Estimate:
        """log(W_sample / W_baseline), with its standard error.

        Parameters
        ----------
        sample, baseline
            Two of `labels`. The baseline is the first sample by default.
        """
        above, below = self._position(sample), 0 if baseline is None else self._position(baseline)
        contrast = np.zeros(len(self.sizes))
        contrast[above] += 1
        contrast[below] -= 1
        # The likelihood treats the samples' sizes as random, though the design fixed them.
        variance = contrast[1:] @ self._offset_cov @ contrast[1:] - contrast**2 @ (1 / self.sizes)
        return Estimate(float(contrast @ self.log_normalizers), max(float(variance), 0) ** 0.5)

    def _position(self, label: Any) -> int:
        if label not in self.labels:
            raise ValueError(f"The samples are {self.labels}; got {label!r}.")
        return self.labels.index(label)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"No. samples": len(self.sizes), "Overlap": self.overlap}

    def _tables(self, level: float) -> list[Table]:
        first, *others = self.labels
        if not others:
            return []
        values, errors = np.array([(r.value, r.se) for r in map(self.log_ratio, others)]).T
        rows = [f"log(W[{label}] / W[{first}])" for label in others]
        return [estimate_table("Normalizers", rows, Estimate(values, errors), level, tests=False)]

    def _cautions(self) -> list[str]:
        if self.overlap * self.sizes.min() > 1 - 1e-9:
            return super()._cautions()
        weak = (
            f"The samples barely overlap: the overlap of {self.overlap:.2g} is worth less than one "
            "point of the smallest, so their shares of the population are poorly known."
        )
        return [weak, *super()._cautions()]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricFit(Population):
    """A `Population` whose selection weight had unknown parameters.

    Attributes
    ----------
    params, se, pvalues : ndarray of shape (q,)
        The estimates, their standard errors, and two-sided p-values for a true value of zero.
    param_names : list of str
        What each parameter is.
    cov : ndarray of shape (q, q)
        The estimates' covariance.
    loglik : float
        The log-likelihood with the population profiled out, up to a constant.
    """

    params: Floats
    param_names: list[str]
    cov: Floats
    loglik: float

    @property
    def se(self) -> Floats:
        """The standard errors of `params`."""
        return np.sqrt(np.diag(self.cov))

    @property
    def pvalues(self) -> Floats:
        """Two-sided Wald p-values for each of `params` being zero."""
        return np.asarray(Estimate(self.params, self.se).pvalue)

    def conf_int(self, level: float = 0.95) -> Floats:
        """Wald intervals for `params` with coverage `level`, of shape (q, 2)."""
        return Estimate(self.params, self.se).conf_int(level)

    def mean(self, fn: Callable[[Floats], ArrayLike] | ArrayLike | None = None) -> Estimate:
        # The parameters can be well known when the population is not, so the fit does not warn.
        for caution in self._cautions():
            warn(caution, PrecisionWarning)
        return super().mean(fn)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"Log-likelihood": self.loglik}

    def _tables(self, level: float) -> list[Table]:
        table = estimate_table("", self.param_names, Estimate(self.params, self.se), level)
        return [table, *super()._tables(level)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SelectionFit(ParametricFit, PooledFit):
    """A fit to several samples with unknown parameters: a `ParametricFit` and a `PooledFit`."""

"""The masses of a fit, and how sampling error passes through them to an estimate.

A mean μ = Σ π_i φ_i has the residuals r_i = π_i (φ_i - μ). The masses depend on the estimated
parameters, whose information is I, through M_i = -∂ log π_i. With c = Σ r_i M_i,

    Var μ = Σ r_i² + cᵀ I⁻¹ c,    and row i's influence on μ is r_i - cᵀ I⁻¹ (its score)

(Gill, Vardi and Wellner, 1988). Chains multiply that variance by a factor found from the influence.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from condens._types import Floats, State
from condens.biased._blocks import row_blocks, sample_blocks
from condens.biased._chains import Inflation, autocorrelation_times, inflation
from condens.biased._inputs import as_columns


class Error(NamedTuple):
    """The sampling error of m means."""

    variance: Floats
    influence: Floats
    """Of shape (N, m). Each column sums to about its mean's error."""
    inflation: Inflation | None = None
    """What chains have multiplied `variance` by."""


class Sampling(Protocol):
    """How the points were drawn, as far as estimates and their errors need to know."""

    @property
    def masses(self) -> Floats: ...

    @property
    def autocorrelation_times(self) -> Floats: ...

    def error(self, residuals: Floats) -> Error:
        """The error of the means that have these residuals, which it may overwrite."""


class Weighting(Protocol):
    @property
    def masses(self) -> Floats: ...

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        """The loadings and the features whose `products` are M. Apart they take far less memory.

        The loadings are the expected values of the fit's statistics, then of the indicators of all
        the samples but the first.
        """


class StoredWeighting(NamedTuple):
    masses: Floats
    loadings: Floats
    features: Floats | None = None  # None stands for a row of ones.

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        features = np.ones((1, 1)) if self.features is None else self.features[:, rows]
        return self.loadings[:, rows], features


def products(loadings: Floats, features: Floats) -> Floats:
    """Each row of `loadings` times each row of `features`."""
    return (loadings[:, None] * features).reshape(-1, loadings.shape[1])


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedSampling:
    """Samples that were each drawn with a weight, whose Q parameters were fitted by likelihood."""

    points: Floats
    samples: list[slice]
    """Where each sample lies among the points, in the order of the parameters."""
    weighting: Weighting
    inverse_information: Floats
    statistics: Floats | None = None
    """Of shape (q, N): the observed values of what the first q loadings expect."""
    known_times: Floats | None = None
    """The samples' autocorrelation times, unless they are still to be found."""

    @property
    def masses(self) -> Floats:
        return self.weighting.masses

    @cached_property
    def autocorrelation_times(self) -> Floats:
        if self.known_times is not None:
            return self.known_times
        # The weights can have a memory that the points, as the user gave them, do not show.
        columns = [*as_columns(self.points).T, self.masses]
        columns += [] if self.statistics is None else list(self.statistics)
        return autocorrelation_times(columns, self.samples)

    def error(self, residuals: Floats) -> Error:
        gradient = np.zeros((len(self.inverse_information), residuals.shape[1]))
        for rows in row_blocks(len(residuals), len(gradient) + 1):
            gradient += self.mass_gradients(rows) @ residuals[rows]
        through_parameters = self.inverse_information @ gradient
        variance = np.einsum("ij,ij->j", residuals, residuals)
        variance += (gradient * through_parameters).sum(axis=0)

        for rows, scores in self._scores():
            residuals[rows] -= scores.T @ through_parameters
        if self.autocorrelation_times.max() == 1:
            return Error(variance, residuals)
        chains = inflation(residuals, self.samples, self.autocorrelation_times)
        return Error(variance * chains.factor, residuals, chains)

    def parameter_inflation(self, contrasts: Floats) -> Inflation:
        """That of the m combinations `contrasts @ parameters`; `contrasts` has shape (m, Q)."""
        count = len(contrasts)
        if not count or self.autocorrelation_times.max() == 1:
            return Inflation(np.ones(count), np.full(count, np.inf))
        directions = contrasts @ self.inverse_information
        directions /= np.abs(directions).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        influence = np.empty((count, len(self.points)))
        for rows, scores in self._scores():
            influence[:, rows] = directions @ scores
        return inflation(influence.T, self.samples, self.autocorrelation_times)

    def mass_gradients(self, rows: slice) -> Floats:
        """M, of shape (Q, rows)."""
        return products(*self.weighting.factors(rows))

    def state(self) -> State:
        weighting = self.weighting
        if not isinstance(weighting, StoredWeighting):
            weighting = StoredWeighting(weighting.masses, *weighting.factors(slice(None)))
        return {
            "samples": [(rows.start, rows.stop) for rows in self.samples],
            "masses": weighting.masses,
            "loadings": weighting.loadings,
            "features": weighting.features,
            "inverse_information": self.inverse_information,
            "statistics": self.statistics,
            "autocorrelation_times": self.autocorrelation_times,
        }

    @classmethod
    def from_state(cls, state: State, points: Floats) -> WeightedSampling:
        return cls(
            points=points,
            samples=[slice(start, stop) for start, stop in state["samples"]],
            weighting=StoredWeighting(state["masses"], state["loadings"], state["features"]),
            inverse_information=state["inverse_information"],
            statistics=state["statistics"],
            known_times=state["autocorrelation_times"],
        )

    def _scores(self) -> Iterator[tuple[slice, Floats]]:
        """Blocks of rows with their scores, of shape (Q, rows): observed less expected."""
        for sample, rows, _ in sample_blocks(self.samples, len(self.inverse_information) + 1):
            loadings, features = self.weighting.factors(rows)
            surprises = -loadings
            if self.statistics is not None:
                surprises[: len(self.statistics)] += self.statistics[:, rows]
            if sample > 0:
                surprises[sample - len(self.samples)] += 1
            yield rows, products(surprises, features)

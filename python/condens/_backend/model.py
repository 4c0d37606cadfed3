"""The kernel estimator at given bandwidths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from condens import _core
from condens._types import ALL_CORES, Booleans, Floats, Integers, Threads

KERNELS = (
    "gaussian",
    "epanechnikov",
    "uniform",
    "triangular",
    "biweight",
    "triweight",
    "tricube",
    "cosine",
)


class DiscreteKernel(NamedTuple):
    """A discrete column's kernel: exp(-penalty - decay × distance) where two values differ."""

    penalty: float
    decay: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that the core needs besides the rows. `dataclasses.replace` gives a variant."""

    y_bandwidth: float
    bandwidths: Sequence[float] = ()
    """One for each continuous predictor."""
    discrete: Sequence[tuple[float, float]] = ()
    """A `DiscreteKernel` for each discrete predictor."""
    method: str = "nw"
    """One of "nw", "local_linear", "rnw" and "unguarded"."""
    untilted: int = 0
    """The method leaves out this many continuous predictors, at the end."""
    kernel: str = "gaussian"
    y_bounds: tuple[float, float] = (-math.inf, math.inf)
    tolerance: float = 0.0

    def state(self) -> dict[str, Any]:
        """Plain values, which the core reads and `Settings(**state)` takes."""
        return vars(self) | {"discrete": [tuple(kernel) for kernel in self.discrete]}


class Rows(NamedTuple):
    columns: list[Floats]
    """The continuous predictors, the discrete ones, then y."""
    sample_weight: Floats | None


class SparseWeights(NamedTuple):
    """The three arrays of a CSR matrix with a row for each point."""

    weights: Floats
    rows: NDArray[np.int32]
    offsets: Integers


class WeightDiagnostics(NamedTuple):
    tilt: Floats
    """Shape (points, continuous predictors)."""
    effective_size: Floats
    guarded: Booleans
    log_marginal: Floats
    """The log of the weighted mean over the rows of the kernel in x, scaled to peak at 1."""


class Model:
    """A model that keeps a copy of its rows.

    `columns` has the continuous predictors, the discrete ones, then y.
    """

    def __init__(
        self,
        columns: Sequence[Floats],
        settings: Settings,
        *,
        sample_weight: Floats | None = None,
        threads: Threads = ALL_CORES,
    ) -> None:
        self.core = _core.Model(columns, sample_weight, settings.state(), threads)
        self.settings = settings

    def rows(self) -> Rows:
        """A copy of the rows, in the order that they were given."""
        return Rows(*self.core.rows())

    def weights(self, points: Floats, threads: Threads) -> SparseWeights:
        return SparseWeights(*self.core.weights(points, threads))

    def diagnostics(self, points: Floats, threads: Threads) -> WeightDiagnostics:
        tilts, sizes, guarded, log_marginals = self.core.diagnostics(points, threads)
        shape = len(points), len(self.settings.bandwidths)
        return WeightDiagnostics(tilts.reshape(shape), sizes, guarded, log_marginals)

    def log_marginals(self, points: Floats, threads: Threads) -> Floats:
        """The `log_marginal` of `diagnostics` alone, and sooner, within about the tolerance."""
        return self.core.log_marginals(points, threads)

    def state(self) -> dict[str, Any]:
        """Plain values, from which `restore` rebuilds the model."""
        return self.rows()._asdict() | {"settings": self.settings.state()}

    @classmethod
    def restore(cls, state: dict[str, Any], threads: Threads = ALL_CORES) -> Self:
        settings = Settings(**state["settings"])
        return cls(
            state["columns"], settings, sample_weight=state["sample_weight"], threads=threads
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.state(),)

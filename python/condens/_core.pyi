from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from condens._types import Booleans, Floats, Integers, Threads

__all__ = [
    "BinnedModel",
    "Estimator",
    "Family",
    "Forest",
    "LeaveOut",
    "Model",
    "NearestRows",
    "Plan",
    "RadialBasis",
    "Smoother",
    "instruction_set",
    "instruction_sets",
    "plain_densities",
    "reduce",
    "thread_count",
    "unwarp",
    "warp",
]

_Ragged: TypeAlias = tuple[Floats, Integers]

def thread_count(n_jobs: int | None) -> int: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...

@disjoint_base
class Estimator: ...

@final
class Model(Estimator):
    def __new__(
        cls,
        columns: Sequence[Floats],
        sample_weight: Floats | None,
        settings: dict[str, Any],
        threads: Threads,
    ) -> Self: ...
    def rows(self) -> tuple[list[Floats], Floats | None]: ...
    def weights(
        self, points: Floats, threads: Threads
    ) -> tuple[Floats, NDArray[np.int32], Integers]: ...
    def log_marginals(self, points: Floats, threads: Threads) -> Floats: ...
    def diagnostics(
        self, points: Floats, threads: Threads
    ) -> tuple[Floats, Floats, Booleans, Floats]: ...

def plain_densities(
    rows: Floats,
    sample_weight: Floats | None,
    kernel: str,
    bandwidth: float,
    tolerance: float,
    y: Floats,
    threads: Threads,
) -> Floats: ...

@final
class LeaveOut:
    def __new__(
        cls,
        columns: Sequence[Floats],
        sample_weight: Floats | None,
        keys: Sequence[Floats],
        smoothing: object,
        threads: Threads,
    ) -> Self: ...

@final
class Smoother:
    def __new__(
        cls,
        rows: LeaveOut,
        statistic: object,
        smoothing: object,
        reweighted: bool,
        widening: tuple[float, float] | None,
        negligible: float,
    ) -> Self: ...
    def predict(self, at: Floats, exponentiate: bool, threads: Threads) -> Floats: ...
    def evaluate(
        self,
        at: tuple[Floats, Sequence[Floats]] | None,
        hidden: Sequence[tuple[int, float]],
        differentiate: bool,
        threads: Threads,
    ) -> tuple[Floats, Floats, Floats]: ...

@final
class Family:
    @staticmethod
    def fitted(estimator: Estimator, points: Floats) -> Family: ...
    @staticmethod
    def widened(model: Estimator, points: Floats, widening: tuple[float, float]) -> Family: ...
    @staticmethod
    def normal() -> Family: ...
    @staticmethod
    def point_mass(value: Floats) -> Family: ...
    @staticmethod
    def mixture(families: Sequence[Family], shares: Sequence[Floats]) -> Family: ...
    def pooled(self, offsets: Sequence[int]) -> Family: ...
    def transformed(
        self, *, location: Floats, scale: Floats, warp: object, lower: Floats, upper: Floats
    ) -> Family: ...
    def cells(self, limits: tuple[float, float]) -> Family: ...
    def evaluate(
        self, function: str, arguments: Floats, results: Floats, threads: Threads
    ) -> None: ...
    def moments(self, rows: int, threads: Threads) -> tuple[Floats, Floats]: ...
    def entropies(self, rows: int, threads: Threads) -> Floats: ...
    def highest_modes(self, rows: int, threads: Threads) -> Floats: ...
    def modes(self, rows: int, threads: Threads) -> _Ragged: ...
    def regions(self, rows: int, level: float, threads: Threads) -> _Ragged: ...
    def measures(
        self, rows: int, fractions: Sequence[float], threads: Threads
    ) -> tuple[_Ragged, _Ragged]: ...

def unwarp(warp: object, warped: Floats) -> Floats: ...
def warp(warp: object, values: Floats) -> tuple[Floats, Floats]: ...

@final
class BinnedModel(Estimator):
    def __new__(
        cls,
        settings: dict[str, Any],
        layout: Mapping[str, Any],
        moments: Floats,
        columns: Sequence[Floats],
        sample_weight: Floats | None,
        threads: Threads,
    ) -> Self: ...

@final
class NearestRows:
    def __new__(cls, columns: Sequence[Floats], kernel: object, threads: Threads) -> Self: ...
    def distances(self, points: Floats, threads: Threads) -> Floats: ...
    def spacings(self, hidden: Sequence[tuple[Floats, float]], threads: Threads) -> Floats: ...

@final
class Plan:
    def __new__(
        cls,
        pilot: Sequence[Floats],
        stride: float,
        levels: Sequence[Sequence[float]],
        settings: dict[str, Any],
        threads: Threads,
    ) -> Self: ...
    def layout(self) -> Any: ...
    def covered(self) -> float: ...
    def refine(self, model: BinnedModel, threads: Threads) -> bool: ...

def reduce(
    columns: Sequence[Sequence[Floats]],
    sample_weight: Sequence[Floats] | None,
    layout: Mapping[str, Any],
) -> tuple[Floats, list[Floats], Floats | None]: ...

@final
class Forest:
    def __new__(cls, trees: Any) -> Self: ...
    def predict(self, points: NDArray[np.float32], threads: Threads) -> Floats: ...

@final
class RadialBasis:
    def __new__(cls, centres: Floats, coefficients: Floats) -> Self: ...
    def predict(self, points: Floats, threads: Threads) -> Floats: ...

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from condens._estimators.adaptive.scales import Warp
from condens._types import Booleans, Floats, Integers

Threads: TypeAlias = tuple[int | None, Callable[[float], None] | None]
Smoothing: TypeAlias = tuple[Sequence[float], Sequence[tuple[float, float]]]
Ragged: TypeAlias = tuple[Floats, Integers]

class Specification(TypedDict):
    method: str
    kernel: str
    bandwidths: Sequence[float]
    discrete: Sequence[tuple[float, float]]
    y_bandwidth: float
    y_bounds: tuple[float, float]
    tolerance: float

def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...

class Estimator:
    def evaluate(
        self, function: str, points: Floats, values: Floats, results: Floats, threads: Threads
    ) -> None: ...
    def moments(self, points: Floats, threads: Threads) -> tuple[Floats, Floats]: ...
    def regions(self, points: Floats, level: float, threads: Threads) -> Ragged: ...
    def modes(self, points: Floats, threads: Threads) -> Ragged: ...
    def panels(self, points: Floats, shares: Sequence[float], threads: Threads) -> Ragged: ...

class Model(Estimator):
    def __new__(
        cls,
        columns: Sequence[Floats],
        masses: Floats | None,
        specification: Specification,
        threads: Threads = ...,
    ) -> Self: ...
    def __getnewargs__(self) -> tuple[list[Floats], Floats | None, Specification]: ...
    def weights(
        self, points: Floats, threads: Threads
    ) -> tuple[Floats, NDArray[np.int32], Integers]: ...
    def diagnostics(
        self, points: Floats, threads: Threads
    ) -> tuple[Floats, Floats, Booleans, Floats]: ...

class CrossValidation:
    def __new__(
        cls,
        columns: Sequence[Floats],
        masses: Floats | None,
        times: Floats,
        rough: Smoothing,
        threads: Threads,
    ) -> Self: ...
    def score(
        self,
        smoothing: Smoothing,
        response: tuple[float, tuple[float, float]],
        floors: Floats | None,
        hidden: tuple[float, float],
        threads: Threads,
    ) -> Floats: ...

class Smoother:
    def __new__(
        cls,
        columns: Sequence[Floats],
        masses: Floats,
        times: Floats,
        rough: Smoothing,
        threads: Threads,
    ) -> Self: ...
    def evaluate(
        self,
        statistic: tuple[str, float, float],
        smoothing: Smoothing,
        widening: tuple[float, float],
        queries: tuple[Floats, float],
        gradient: bool,
        threads: Threads,
    ) -> Floats: ...

Part: TypeAlias = tuple[Model, list[int], tuple[float, float], Warp, tuple[float, float]]

def stack(predictors: int, parts: Sequence[Part]) -> Estimator: ...
def warp(warp: Warp, values: Floats) -> tuple[Floats, Floats]: ...

class Layout(TypedDict):
    cell_ends: list[tuple[float, float]]
    cell_levels: list[list[float]]
    cell_slots: list[tuple[int, int]]
    slot_origin: float
    slot_width: float
    slot_centres: list[int]

class BinnedModel(Estimator):
    def __new__(cls, summary: dict[str, Any], threads: Threads = ...) -> Self: ...
    def __getnewargs__(self) -> tuple[dict[str, Any]]: ...

class Plan:
    def __new__(
        cls,
        pilot: Sequence[Floats],
        stride: float,
        levels: Sequence[Sequence[float]],
        specification: Specification,
        threads: Threads,
    ) -> Self: ...
    def layout(self) -> Layout: ...
    def covered(self) -> float: ...
    def refine(self, model: BinnedModel, threads: Threads) -> bool: ...

def reduce(
    columns: Sequence[Sequence[Floats]],
    masses: Sequence[Floats] | None,
    continuous: int,
    layout: Layout,
) -> tuple[Floats, list[Floats], Floats | None]: ...

class Joint:
    def __new__(
        cls,
        columns: Sequence[Floats],
        predictors: Smoothing,
        responses: tuple[Smoothing, float],
        cdfs: Sequence[float | tuple[Sequence[float], float, float]],
        reweighted: bool,
        threads: Threads,
    ) -> Self: ...
    def evaluate(self, cumulative: bool, points: Floats, threads: Threads) -> Floats: ...

class JointCriteria:
    def __new__(cls, rows: CrossValidation) -> Self: ...
    def log_density(
        self, smoothing: Smoothing, responses: Smoothing | None, precision: float, threads: Threads
    ) -> tuple[Floats, Floats]: ...
    def density(self, smoothing: Smoothing, precision: float, threads: Threads) -> Floats: ...
    def overlap(self, envelope: Smoothing, ordered: Sequence[int], threads: Threads) -> Floats: ...
    def lattice_squares(
        self, smoothing: Smoothing, bandwidth: float, threads: Threads
    ) -> Floats: ...
    def pairwise_squares(
        self,
        smoothing: Smoothing,
        responses: tuple[Sequence[Floats], NDArray[np.uintp]],
        kernel: tuple[Smoothing, float],
        envelope: tuple[Smoothing, float],
        ordered: Sequence[int],
        threads: Threads,
    ) -> Floats: ...

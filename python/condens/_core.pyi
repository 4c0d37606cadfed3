from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from condens._estimators.adaptive.warp import Warp
from condens._types import Booleans, Floats, Integers, Threads

Ragged: TypeAlias = tuple[Floats, Integers, Threads]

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
        settings: dict[str, Any],
        threads: Threads,
    ) -> Self: ...
    def rows(self) -> tuple[list[Floats], Floats | None]: ...
    def weights(
        self, points: Floats, threads: Threads
    ) -> tuple[Floats, NDArray[np.int32], Integers]: ...
    def diagnostics(
        self, points: Floats, threads: Threads
    ) -> tuple[Floats, Floats, Booleans, Floats]: ...

class LeaveOut:
    def __new__(
        cls,
        columns: Sequence[Floats],
        sample_weight: Floats | None,
        keys: Sequence[Floats],
        smoothing: tuple[Sequence[float], Sequence[tuple[float, float]]],
        threads: Threads,
    ) -> Self: ...
    def evaluate(
        self,
        statistic: object,
        weighting: object,
        at: tuple[Floats, Sequence[Floats]] | None,
        hidden: Sequence[tuple[int, float]],
        differentiate: bool,
        threads: Threads,
    ) -> tuple[Floats, Floats, Floats]: ...

Part: TypeAlias = tuple[Model, list[int], tuple[float, float], Warp, tuple[float, float]]

def stack(predictors: int, parts: Sequence[Part]) -> Estimator: ...
def warp(warp: Warp, values: Floats) -> tuple[Floats, Floats]: ...

class BinnedModel(Estimator):
    def __new__(
        cls,
        settings: dict[str, Any],
        layout: dict[str, Any],
        moments: Floats,
        loose_columns: Sequence[Floats],
        loose_masses: Floats | None,
        threads: Threads,
    ) -> Self: ...

class Plan:
    def __new__(
        cls,
        pilot: Sequence[Floats],
        stride: float,
        levels: Sequence[Sequence[float]],
        settings: dict[str, Any],
        threads: Threads,
    ) -> Self: ...
    def layout(self) -> dict[str, Any]: ...
    def covered(self) -> float: ...
    def refine(self, model: BinnedModel, threads: Threads) -> bool: ...

def reduce(
    columns: Sequence[Sequence[Floats]],
    masses: Sequence[Floats] | None,
    continuous: int,
    layout: dict[str, Any],
) -> tuple[Floats, list[Floats], Floats | None]: ...

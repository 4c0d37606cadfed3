"""Increasing changes of scale."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Self

from condens import _core
from condens._types import Floats


@dataclass(frozen=True)
class Asinh:
    """t = (g(u) - shift)/stretch with u = (y - origin)/unit.

    g is asinh over the interval `bend`, and follows its tangents beyond.
    """

    origin: float = 0.0
    unit: float = 1.0
    bend: tuple[float, float] = (0.0, 0.0)
    shift: float = 0.0
    stretch: float = 1.0

    def __call__(self, values: Floats) -> Floats:
        return _core.warp(self, values)[0]

    def slope(self, values: Floats) -> Floats:
        return _core.warp(self, values)[1]

    def inverse(self, warped: Floats) -> Floats:
        return _core.unwarp(self, warped)

    def save(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

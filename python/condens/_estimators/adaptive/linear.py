"""A fixed linear combination of columns, such as an average of several regressions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from condens._types import Floats, Integers, State


@dataclass(frozen=True)
class Linear:
    kind: ClassVar[str] = "linear"

    columns: Integers
    coefficients: Floats
    intercept: float = 0.0

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        # Unlike a matrix product, this rounds each row in the same way in any batch.
        return self.intercept + np.sum(points[:, self.columns] * self.coefficients, axis=1)

    def save(self) -> State:
        return {
            "columns": self.columns,
            "coefficients": self.coefficients,
            "intercept": self.intercept,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)

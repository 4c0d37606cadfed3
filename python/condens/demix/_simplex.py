"""Least squares on the simplex: the one solver behind every estimator."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from condens._types import Floats


class System(NamedTuple):
    """The sum of squares |rows @ masses - target|²."""

    rows: Floats
    target: Floats

    @classmethod
    def empty(cls, size: int) -> System:
        return cls(np.empty((0, size)), np.empty(0))

    def plus(self, other: System) -> System:
        return System(
            np.concatenate([self.rows, other.rows]), np.concatenate([self.target, other.target])
        )

    def residuals(self, masses: Floats) -> Floats:
        return self.rows @ masses - self.target

    def squares(self, masses: Floats) -> float:
        residuals = self.residuals(masses)
        return float(residuals @ residuals)

    def reduced(self) -> System:
        """The same sum of squares on the simplex, in no more rows than there are masses."""
        rows = np.asarray(np.linalg.qr(self.rows - self.target[:, None], mode="r"))
        return System(rows, np.zeros(len(rows)))

    def solve(self) -> Floats:
        """The masses, non-negative and summing to 1, with the least sum of squares.

        On the simplex the residual is M @ masses, with M = rows - target. Over z ≥ 0,
        |M z|² + (Σz - 1)² is least on the ray through those masses, so one NNLS is exact.
        """
        misfits = self.rows - self.target[:, None]
        lengths = np.sqrt(np.einsum("ij,ij->j", misfits, misfits))
        if lengths.min() == 0:
            return np.eye(len(lengths))[lengths.argmin()]
        # Columns differ by dozens of orders of magnitude in the exponential family.
        scales = lengths.min() / lengths
        matrix = np.vstack([misfits / lengths, scales])
        target = np.zeros(len(matrix))
        target[-1] = 1
        ray = scales * nnls(matrix, target, maxiter=100 * len(lengths))[0]
        return ray / ray.sum()


def degrees_of_freedom(data: System, penalty: System, masses: Floats) -> float:
    """The trace of the hat matrix over the positive masses, with their sum fixed."""
    rows = data.plus(penalty).rows
    largest = masses.argmax()
    free = masses > 0
    free[largest] = False
    basis, _ = np.linalg.qr(rows[:, free] - rows[:, [largest]])
    return float(np.sum(basis[: len(data.rows)] ** 2))

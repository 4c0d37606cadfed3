"""Orthonormal combinations of a regression's columns, so that units and origins do not matter."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from condens._input.values import MIN_RANGE
from condens._types import Floats
from condens.biased._blocks import row_blocks
from condens.biased._errors import CollinearityError

# The smallest singular value of columns of length 1; single precision leaves less than this.
COLLINEAR = 1e-7
MAX_PARAMETERS = 2000
MAX_STORED = 1 << 19  # A larger basis is computed afresh in each pass, to save memory.


def check_parameter_count(count: int) -> None:
    if count > MAX_PARAMETERS:
        raise ValueError(f"The model has {count} parameters; the limit is {MAX_PARAMETERS}.")


class Basis:
    """Uncorrelated combinations of `columns` with mean square 1, led by a constant on request."""

    def __init__(self, columns: Floats, names: list[str], intercept: bool) -> None:
        self._columns = columns
        self._centre = columns.mean(axis=0) if intercept else None
        self.width = columns.shape[1] + intercept
        blocks = row_blocks(len(columns), self.width)
        factor = triangular_factor(map(self._centred, blocks), self.width)
        if dependent := _dependent_columns(factor):
            involved = [repr(names[j - intercept]) for j in dependent if j >= intercept]
            raise CollinearityError(
                f"The columns are collinear, so their coefficients are not identified: some "
                f"combination of {', '.join(involved)} is {'constant' if intercept else 'zero'} "
                f"over all {len(columns)} rows, to 7 digits. Drop or rescale one of them."
            )
        if (sizes := np.abs(np.diag(factor))).min() < MIN_RANGE * 1e10:
            raise ValueError(
                f"Column {names[sizes.argmin() - intercept]!r} varies too little for the variance "
                "of its coefficient to be finite. Rescale it."
            )
        factor *= np.sign(np.diag(factor))[:, None]
        self._mixing = np.linalg.inv(factor).T * np.sqrt(len(columns))
        small = len(columns) * self.width <= MAX_STORED
        self._stored = self._mixing @ self._centred(slice(None)) if small else None

    def __call__(self, rows: slice) -> Floats:
        """The combinations at `rows`, of shape (width, rows)."""
        if self._stored is not None:
            return self._stored[:, rows]
        return self._mixing @ self._centred(rows)

    def to_coefficients(self) -> Floats:
        """The matrix that turns coefficients of the basis into those of [1,] columns."""
        matrix = self._mixing.T.copy()
        if self._centre is not None:
            matrix[0] -= self._centre @ matrix[1:]
        return matrix

    def _centred(self, rows: slice) -> Floats:
        block = self._columns[rows].T
        if self._centre is None:
            return block
        centred = np.empty((self.width, block.shape[1]))
        centred[0] = 1
        np.subtract(block, self._centre[:, None], out=centred[1:])
        return centred


def triangular_factor(blocks: Iterable[Floats], width: int) -> Floats:
    """The square R of a QR decomposition, from transposed blocks of the rows."""
    factor: Floats = np.zeros((width, width))
    for block in blocks:
        factor = np.asarray(np.linalg.qr(np.hstack([block, factor.T]).T, mode="r"))
    return factor


def _dependent_columns(factor: Floats) -> list[int]:
    """The columns that take part in a linear dependence."""
    lengths = np.hypot.reduce(factor, axis=0)
    _, values, vectors = np.linalg.svd(factor / np.where(lengths == 0, 1, lengths))
    involvement = np.linalg.norm(vectors[values < COLLINEAR], axis=0)
    return np.flatnonzero(involvement > 1e-4).tolist()

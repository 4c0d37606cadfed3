"""How well one smooth surface predicts each group of rows from the other groups.

Voids between the rows do not prove that they are subjects: a few doses, or a column that is a curve
in another, leave voids too. But a subject has an effect of its own, which no other group predicts.

The surface is Gaussian kernel ridge regression. With A = (K + λI)⁻¹, its errors on a group g that
is left out are (A_gg)⁻¹ (A y)_g, so that one inverse serves all groups.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from condens._runtime.blas import serial_blas
from condens._types import Floats, Integers

# The time grows as the cube of the rows, so no more than these are used.
MAX_ROWS = 600
# The kernel's widths to try, in median distances between rows, and λ.
WIDTHS, RIDGE = (0.125, 0.25, 0.5, 1.0), 1e-3
# A surface explains the groups if its error is under this many times that of a fit that sees them.
# Real panels give 2 or more.
MAX_ERROR_RATIO = 1.5


def explains_groups(points: Floats, y: Floats, groups: Integers, residuals: Floats) -> bool:
    """Whether it predicts hidden groups about as well as the fit that left these `residuals`."""
    rows = np.lexsort(points.T)[:: 1 + (len(y) - 1) // MAX_ROWS]
    points, y, groups = points[rows], y[rows], groups[rows]
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    squares = cdist(points, points, "sqeuclidean")
    squares /= np.median(squares) or 1.0
    limit = MAX_ERROR_RATIO * np.median(abs(residuals[rows]))
    kernels = (np.exp(-0.5 * squares / width**2) for width in WIDTHS)
    with serial_blas():
        return any(_median_error(kernel, y - y.mean(), members) < limit for kernel in kernels)


def _median_error(kernel: Floats, y: Floats, members: list[Integers]) -> float:
    inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(y)))
    coefficients = inverse @ y
    errors = [np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows]) for rows in members]
    return float(np.median(abs(np.concatenate(errors))))

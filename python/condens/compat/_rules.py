"""The normal reference rule, and the ranges of discrete bandwidths."""

from __future__ import annotations

import math

from condens._bandwidth.rules import reference_factor
from condens._errors import warn
from condens._types import Floats
from condens.compat._inputs import Column


def normal_reference(data: Floats, columns: list[Column]) -> Floats:
    """1.06 σ n^(-1/(4 + q)) for each of the q columns, discrete ones included."""
    widths = data.std(axis=0) * reference_factor(len(data), len(columns))
    for column in columns:
        if not column.extent:
            if column.is_response and column.kind == "c":
                raise ValueError(f"{column.label} is constant, so it has no density")
            widths[column.position] = 0.0
    return widths


def within_range(column: Column, width: float) -> float:
    """A rule's bandwidth, brought into the range of the column's kernel."""
    if column.kind == "u":
        return min(width, 1 - 1 / len(column.levels))
    if column.kind == "c" or width < 1:
        return width
    if not column.is_response:
        return 1.0
    # At 1 the kernel is zero everywhere. This λ gives it the standard deviation `width`.
    return min(2 * width**2 / (2 * width**2 + 1 + math.sqrt(8 * width**2 + 1)), 1 - 1e-12)


def clip_and_warn(widths: Floats, columns: list[Column]) -> Floats:
    clipped = widths.copy()
    for column, width in zip(columns, widths.tolist(), strict=True):
        clipped[column.position] = inside = within_range(column, width)
        if inside != width:
            warn(
                f"normal_reference gives the discrete {column.label} a bandwidth of {width:.4g}, "
                f"outside its kernel's range, so it is clipped to {inside:.4g}; "
                "bw='cv_ml' suits discrete columns better",
            )
    return clipped

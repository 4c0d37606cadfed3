"""The density of one column on a grid."""

from __future__ import annotations

from condens import _core
from condens._types import Floats, Threads


def plain_densities(
    rows: Floats,
    at: Floats,
    *,
    sample_weight: Floats | None,
    kernel: str,
    bandwidth: float,
    tolerance: float,
    threads: Threads,
) -> Floats:
    """At ascending, finite values. No other thread may write to the arrays meanwhile."""
    return _core.plain_densities(rows, sample_weight, kernel, bandwidth, tolerance, at, threads)

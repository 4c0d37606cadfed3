"""Distances to the nearest row."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from condens import _core
from condens._backend.statistics import Smoothing
from condens._types import ALL_CORES, Floats, Integers, Threads


class NearestRows:
    """An exact search among rows, under the distance √(-2 ln k) of the product kernel k.

    Where the discrete columns match, that is the Euclidean distance in bandwidths. `columns` has
    the continuous ones and then the discrete ones, and at least one in all.
    """

    def __init__(
        self, columns: Sequence[Floats], smoothing: Smoothing, *, threads: Threads = ALL_CORES
    ) -> None:
        self._core = _core.NearestRows(columns, smoothing, threads)

    def distances(self, points: Floats, *, threads: Threads = ALL_CORES) -> Floats:
        """From each row of `points` to the nearest row. NaN leaves a column out."""
        return self._core.distances(np.ascontiguousarray(points, dtype=float), threads)

    def spacings(
        self,
        *,
        groups: Integers | None = None,
        times: Floats | None = None,
        gap: float = 0,
        threads: Threads = ALL_CORES,
    ) -> Floats:
        """From each row to the nearest that is no copy of it, or infinity if there is none.

        A row does not see those of its group, nor those whose time is within `gap` of its own.
        """
        hidden = [
            (np.ascontiguousarray(keys, dtype=float), radius)
            for keys, radius in [(groups, 0.0), (times, gap)]
            if keys is not None
        ]
        return self._core.spacings(hidden, threads)

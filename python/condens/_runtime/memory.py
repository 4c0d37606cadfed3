"""A quick refusal of results that cannot fit, whose size is known only once they are made."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from condens._types import Floats

# One row in this many is tried first, or fewer, up to this many in all.
STRIDE, MOST_TRIED = 64, 256
# While a result is gathered, each number is held this often, and each row costs this many bytes.
COPIES, ROW_BYTES = 2.5, 200


def require_room(what: str, compute: Callable[[Floats], tuple[Any, ...]], points: Floats) -> None:
    """Raise MemoryError if the arrays of `compute(points)` would not fit, judging by a few rows.

    The system grants small requests until it has to kill the process, but it refuses a large one.
    """
    tried = points[STRIDE // 2 :: max(STRIDE, len(points) // MOST_TRIED)].copy()
    if not len(tried):
        return
    size: float = ROW_BYTES * len(points)
    for few in np.array_split(tried, len(tried) // 8 + 1):
        size += COPIES * sum(array.nbytes for array in compute(few)) * len(points) / len(tried)
        try:
            np.empty(int(size), np.uint8)
        except MemoryError:
            raise MemoryError(
                f"{what} at {len(points):,} rows needs {size / 1e9:.3g} GB or more, which does not "
                "fit in memory; ask for fewer rows of X at a time"
            ) from None

"""A quick refusal of results that cannot fit in memory.

A system that overcommits grants a huge array, and kills the process once that is filled. So the
size is compared with the memory that is available, before any work.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

# Smaller results are not worth the cost of asking the system.
MIN_CHECKED_BYTES = 1 << 26
# One row in this many is tried first, up to this many in all, and this many at a time.
STRIDE, MAX_TRIED, TRIED_AT_ONCE = 64, 256, 8
# While a result is gathered, each number is held this often, and each row costs this many bytes.
COPIES, ROW_BYTES = 2.5, 200


def require_bytes(what: str, rows: int, size: float) -> None:
    """Raise MemoryError unless `size` bytes are available, for the result `what` at `rows` rows."""
    if size >= MIN_CHECKED_BYTES and size > (available := _available_bytes()):
        raise MemoryError(
            f"{what} at {rows:,} rows needs {size / 1e9:.3g} GB or more, which does not fit in "
            f"memory ({available / 1e9:.3g} GB is available); ask for fewer rows of X at a time"
        )


def require_room(
    what: str, compute: Callable[[NDArray[Any]], tuple[Any, ...]], points: NDArray[Any]
) -> None:
    """The same for the arrays of `compute(points)`, whose size is judged from a few rows."""
    tried = points[STRIDE // 2 :: max(STRIDE, len(points) // MAX_TRIED)].copy()
    size: float = ROW_BYTES * len(points)
    for start in range(0, len(tried), TRIED_AT_ONCE):
        arrays = compute(tried[start : start + TRIED_AT_ONCE])
        size += COPIES * sum(array.nbytes for array in arrays) * len(points) / len(tried)
        require_bytes(what, len(points), size)


def _available_bytes() -> int:
    """What the machine has free, or what a cap on this process's address space leaves."""
    import psutil

    available, process = psutil.virtual_memory().available, psutil.Process()
    if sys.platform == "linux" and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(available, cap - process.memory_info().vms)
    return available

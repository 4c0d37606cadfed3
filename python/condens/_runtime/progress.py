"""A progress bar for long work, shown on a terminal or in a notebook only."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

    from condens._types import Threads

DELAY_SECONDS = 2.0


def progress_bar(
    description: str, total: float | None = None, delay: float = DELAY_SECONDS
) -> tqdm:
    """A bar, to use as a context manager, that stays hidden for the first `delay` seconds."""
    from tqdm import tqdm

    # A service may have put a logger in place of stderr, or nothing at all.
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    watched = is_terminal or "ipykernel" in sys.modules
    return tqdm(desc=description, total=total, delay=delay, leave=False, disable=not watched)


class Progress:
    """A context for one call to the core, which yields its `threads` argument.

    The bar is made only once it is due, so that a short call pays nothing for it.
    """

    def __init__(self, description: str, n_jobs: int | None) -> None:
        self._description, self._n_jobs = description, n_jobs
        self._start = time.monotonic()
        self._bar: tqdm | None = None

    def __enter__(self) -> Threads:
        return self._n_jobs, self._report

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _report(self, share: float) -> None:
        if self._bar is None and time.monotonic() - self._start > DELAY_SECONDS:
            self._bar = progress_bar(self._description, total=100, delay=0)
        if self._bar is not None:
            self._bar.update(round(100 * share) - self._bar.n)

"""A progress bar for long work, shown on a terminal or in a notebook only."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY_SECONDS = 2.0


def progress_bar(
    description: str, total: float | None = None, delay: float = DELAY_SECONDS
) -> tqdm:
    """A bar, to use as a context manager, that stays hidden for the first `delay` seconds."""
    from tqdm import tqdm

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(desc=description, total=total, delay=delay, leave=False, disable=not watched)

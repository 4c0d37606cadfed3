"""The uniform numbers whose quantiles are random draws."""

from __future__ import annotations

from typing import Any

import numpy as np

from condens._types import Floats, Seed

# The level 0 would give an end of the support, which may be infinite.
MIN_LEVEL = 2.0**-54


def random_source(source: Seed | np.random.RandomState) -> Any:
    """Something with a `random(size)`. By default it is NumPy's global state, as in SciPy."""
    if source is None:
        return np.random
    if source is np.random or isinstance(source, np.random.RandomState):
        return source
    return np.random.default_rng(source)


def uniform_levels(
    rows: tuple[int, ...], size: int | tuple[int, ...] | None, source: Seed | np.random.RandomState
) -> Floats:
    """Levels of shape `size`, which must broadcast with laws of shape `rows`."""
    levels = np.asarray(random_source(source).random(rows if size is None else size))
    if rows not in ((), (1,), levels.shape[-1:]):
        raise ValueError(f"size must end in the number of rows, as (k, {rows[0]}), not {size}")
    return np.maximum(levels, MIN_LEVEL)

"""Options that are one number, one word or one range."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from typing import Any

import numpy as np

from condens._types import Floats

MAX_THREADS = 1024


def check_choice(argument: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, Hashable) and value in choices):
        raise ValueError(
            f"{argument} must be one of {', '.join(map(repr, choices))}, not {value!r}"
        )


def read_choice(argument: str, value: Any, choices: Collection[str]) -> str:
    """One of the lower-case `choices`, typed in any case."""
    word = value.lower() if isinstance(value, str) and value.lower() in choices else value
    check_choice(argument, word, choices)
    return word


def read_number(
    argument: str, value: Any, lowest: float = -math.inf, highest: float = math.inf
) -> float:
    """A finite number, which may come in an array or a series of one value."""
    if (array := np.asarray(value)).size == 1:
        value = array.item()
    if isinstance(value, Real) and math.isfinite(value) and lowest <= float(value) <= highest:
        return float(value)
    ends = {"from": lowest, "to": highest}
    limits = "".join(f" {word} {end:g}" for word, end in ends.items() if math.isfinite(end))
    raise ValueError(f"{argument} must be one finite number{limits}, not {value!r}")


def read_count(argument: str, value: Any, lowest: int, highest: int) -> int:
    if not (isinstance(value, Integral) and lowest <= int(value) <= highest):
        raise ValueError(
            f"{argument} must be an integer from {lowest} to {highest:,}, not {value!r}"
        )
    return int(value)


def read_bounds(argument: str, bounds: Any) -> tuple[float, float]:
    """Limits of which either, or the pair, may be None for no limit."""
    try:
        lower, upper = (None, None) if bounds is None else bounds
        lower = -math.inf if lower is None else float(lower)
        upper = math.inf if upper is None else float(upper)
    except (TypeError, ValueError):
        lower = upper = math.nan
    if not lower < upper:
        raise ValueError(f"{argument} must be (lower, upper) with lower < upper, not {bounds!r}")
    return lower, upper


def check_level(level: Any) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be one number between 0 and 1, such as 0.95, not {level!r}")


def read_levels(argument: str, levels: Any) -> Floats:
    """One probability, or a sequence of them."""
    array = np.asarray(levels)
    if array.dtype.kind in "iuf" and array.ndim <= 1 and ((array >= 0) & (array <= 1)).all():
        return array.astype(float)
    raise ValueError(f"{argument} must be a number from 0 to 1, or a list of them, not {levels!r}")


def check_gap(gap: Any) -> None:
    if not (gap == "auto" if isinstance(gap, str) else isinstance(gap, Integral) and int(gap) >= 0):
        raise ValueError(f"gap must be a whole number from 0, or 'auto', not {gap!r}")


def check_tol(tol: Any) -> None:
    if not (isinstance(tol, Real) and 0 <= float(tol) < 1):
        raise ValueError(f"tol must be at least 0 and under 1, not {tol!r}")


def check_jobs(n_jobs: Any) -> int | None:
    if n_jobs is None:
        return None
    if not (isinstance(n_jobs, Integral) and 0 < abs(int(n_jobs)) <= MAX_THREADS):
        raise ValueError(
            f"n_jobs must be None, -1 for all cores, or from 1 to {MAX_THREADS}, not {n_jobs!r}"
        )
    return int(n_jobs)

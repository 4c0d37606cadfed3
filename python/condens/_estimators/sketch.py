"""A few of the training rows, from which pictures take their ranges and typical values."""

from __future__ import annotations

from functools import cache
from typing import TypedDict

import numpy as np

from condens._input.training import Training
from condens._response.rounding import GOLDEN_RATIO
from condens._types import Floats, Integers

MAX_ROWS = 1000


class Sketch(TypedDict):
    predictors: list[Floats]
    """In the order of `schema.used`."""
    y: Floats
    masses: Floats | None
    y_bounds: tuple[float, float]


def evenly_spread(size: int, count: int) -> Integers:
    """At most `count` of `size` rows, in order."""
    return np.arange(size) if size <= count else (_places(count) * size).astype(np.intp)


@cache
def _places(count: int) -> Floats:
    # Multiples of the golden ratio spread evenly, and fall in step with no period of the rows.
    return np.sort(np.arange(count) * GOLDEN_RATIO % 1)


def sketch_of(training: Training) -> Sketch:
    rows = evenly_spread(len(training.y), MAX_ROWS)
    return {
        "predictors": [values[rows] for values in training.predictors],
        "y": training.y[rows],
        "masses": None if training.sample_weight is None else training.sample_weight[rows],
        "y_bounds": training.y_bounds,
    }

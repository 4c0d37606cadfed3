"""A few of the training rows, from which pictures take their ranges and typical values."""

from __future__ import annotations

from typing import TypedDict

import numpy as np

from condens._input.training import Training
from condens._types import Floats

MOST_ROWS = 1000
# Multiples of the golden ratio spread evenly, and fall in step with no period of the rows.
_PLACES = np.sort(np.arange(MOST_ROWS) * (1 + 5**0.5) / 2 % 1)


class Sketch(TypedDict):
    predictors: list[Floats]
    """In the order of `schema.used`."""
    y: Floats
    masses: Floats | None
    y_bounds: tuple[float, float]


def sketch_of(training: Training) -> Sketch:
    n = len(training.y)
    rows = slice(None) if n <= MOST_ROWS else (_PLACES * n).astype(np.intp)
    return {
        "predictors": [values[rows].copy() for values in training.predictors],
        "y": training.y[rows].copy(),
        "masses": None if training.sample_weight is None else training.sample_weight[rows].copy(),
        "y_bounds": training.y_bounds,
    }

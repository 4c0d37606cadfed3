"""Whether y is discrete, and the step between its values: 1 for a count, ½ for half stars."""

from __future__ import annotations

import math

import numpy as np

from condens._bandwidth.rules import weighted_quantiles
from condens._distributions.step import MAX_SINGLE_COUNT, ONE, Step
from condens._input.precision import as_single
from condens._input.training import Training
from condens._types import Booleans, Floats, Integers

# Whole numbers are discrete if each has this many rows on average, and 99% lie within this span.
MIN_ROWS_PER_VALUE, MAX_SPAN = 3, 200
# Other multiples of a step are discrete if, as ratings do, they lie from 0 to this many steps.
MAX_STEPS = 20
# Beyond this size, doubles are too coarse to tell whole numbers from the rest.
MAX_WHOLE = 1e14
MAX_DENOMINATOR = 20
# Fewer rows than this, zeros aside, may be multiples of a step by chance.
MIN_ROWS_FOR_STEP = 10
# The first rows settle it for nearly every continuous y.
FIRST_ROWS = 100


def is_whole(y: Floats) -> bool:
    return _is_in_fractions(y[:FIRST_ROWS], 1) and _is_in_fractions(y, 1)


def find_step(training: Training) -> Step | None:
    """The longest step of which every y is a multiple, if there is one."""
    y = training.y
    denominators = np.arange(1, MAX_DENOMINATOR + 1)
    likely = denominators[_are_fractions(y[:FIRST_ROWS, None], denominators).all(axis=0)]
    denominator = next((own for own in likely.tolist() if _is_in_fractions(y, own)), None)
    if denominator is None:
        return None
    if frequencies(training)[y != 0].sum() < MIN_ROWS_FOR_STEP:
        return ONE if denominator == 1 else None
    scaled = np.round(y * denominator)
    numerators = np.unique(scaled).astype(np.int64)
    numerator = math.gcd(*numerators.tolist())
    # Values such as 0.5, 1.5 and 2.5 are multiples of a half, but do not move in halves.
    if denominator > 1 and numerator not in np.diff(numerators):
        return None
    is_single = bool((scaled / denominator != y).any())
    return Step(numerator, denominator, is_single)


def looks_discrete(training: Training, step: Step) -> bool:
    y = training.y
    if training.y_type == "boolean":
        return True
    if frequencies(training).sum() < MIN_ROWS_PER_VALUE * len(np.unique(y)) - 1e-6:
        return False
    if y.min() >= 0 and step.counts(y.max()) <= MAX_STEPS:
        return True
    starts = np.linspace(0, 0.01, 11)
    ends = weighted_quantiles(y, [starts, starts + 0.99], training.sample_weight)
    return step.denominator == 1 and bool((ends[1] - ends[0]).min() <= MAX_SPAN)


def frequencies(training: Training) -> Floats:
    """How many rows each stands for: its weight if those are counts, and else its share."""
    weights = training.sample_weight
    if weights is None:
        return np.ones(len(training.y))
    counts = weights / weights.min()
    if np.allclose(counts, np.round(counts), rtol=0, atol=1e-6) and counts.max() < 1e9:
        return counts
    return weights / weights.mean()


def _is_in_fractions(y: Floats, denominator: int) -> bool:
    return bool(_are_fractions(y, denominator).all() and np.abs(y).max() * denominator <= MAX_WHOLE)


def _are_fractions(y: Floats, denominators: Integers | int) -> Booleans:
    numerators = np.round(y * denominators)
    fractions = numerators / denominators
    return (y == fractions) | ((y == as_single(fractions)) & (abs(numerators) < MAX_SINGLE_COUNT))

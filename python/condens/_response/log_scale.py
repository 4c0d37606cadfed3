"""Whether kernels should smooth the logarithm of a positive y.

Kernels of one width cannot suit amounts that span orders of magnitude, and they put mass below
zero. Kernels on ln y have a width in proportion to y (Wand, Marron and Ruppert, 1991). The choice
is made by the leave-one-out likelihood of y under each, on a small sample.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from condens._bandwidth.cross_validation import trial
from condens._bandwidth.rules import mean, reference_factor, standard_deviation
from condens._bandwidth.sample import SearchSample
from condens._input.training import Training
from condens._types import Floats

Y_SCALES = ("auto", "linear", "log")
# The share of the linear fit below zero that calls for the logarithm.
MAX_LEAK = 0.01
# Reflection may raise the mean by this share. Past it the logarithm, which keeps means, wins.
MAX_RISE = 0.05
# Differences in log likelihood, for each row: one that counts as clear, and one that is a tie.
CLEAR_GAIN, TIE = 0.03, 0.01
# With less skewness, and a rule of thumb that leaks less, the logarithm is not tried.
MIN_SKEWNESS, MIN_LEAK = 0.5, 0.002
PROBE_ROWS, TRIAL_ROWS = 50_000, 1000


def logarithms(training: Training) -> Training:
    """The rows with ln y for y."""
    lower, upper = (math.log(bound) if bound > 0 else -math.inf for bound in training.y_bounds)
    return replace(training, y=np.log(training.y), y_bounds=(lower, upper))


def nears_zero(training: Training) -> bool:
    """Whether kernels of the usual width would put much of a positive y below zero."""
    probe = _probe(training)
    factor = reference_factor(training.full_size, len(training.schema.continuous) + 1)
    return _leak(probe, factor * standard_deviation(probe.y, probe.sample_weight)) > MIN_LEAK


def prefers_log(training: Training, *, must_gain: bool, n_jobs: int | None) -> bool:
    """For a positive y. Unless it `must_gain`, the logarithm also wins a tie with a leaky fit."""
    probe = _probe(training)
    if skewness(probe.y, probe.sample_weight) < MIN_SKEWNESS and not nears_zero(training):
        return False
    sample = replace(SearchSample.draw(probe, TRIAL_ROWS), growth=1.0)
    few = sample.training
    logged = logarithms(few)
    if not np.ptp(logged.y):
        return False
    log = trial(replace(sample, training=logged), n_jobs)
    lower, upper = few.y_bounds
    reflected = few.within((max(lower, 0.0), upper))
    linear = trial(replace(sample, training=reflected), n_jobs, like=log)
    gain = linear.loss - (log.loss + mean(logged.y, few.sample_weight))
    narrowing = (few.full_size / training.full_size) ** (1 / 6)
    bandwidth = narrowing * linear.y_bandwidth
    if not must_gain and _rise_by_reflection(probe, bandwidth) > MAX_RISE:
        return True
    leaks = _leak(probe, bandwidth) > MAX_LEAK
    return bool(gain > (-TIE if leaks and not must_gain else CLEAR_GAIN))


def narrowed_for_mean(training: Training, bandwidth: float) -> float:
    """For linear kernels that are reflected at zero, which raises the mean if they are wide."""
    probe = _probe(training)
    while _rise_by_reflection(probe, bandwidth) > MAX_RISE:
        bandwidth *= 0.9
    return bandwidth


def _probe(training: Training) -> Training:
    stride = len(training.y) // PROBE_ROWS
    return training.take(slice(None, None, stride)) if stride > 1 else training


def _leak(training: Training, bandwidth: float) -> float:
    if not bandwidth:
        return 0.0
    return mean(ndtr(-training.y / bandwidth), training.sample_weight)


def _rise_by_reflection(training: Training, bandwidth: float) -> float:
    """The share by which reflecting the kernels at zero would raise the mean."""
    z = np.minimum(training.y / bandwidth, 40)
    rises = 2 * bandwidth * (np.exp(-0.5 * z * z) / math.sqrt(math.tau) - z * ndtr(-z))
    weights = training.sample_weight
    return mean(rises, weights) / mean(training.y, weights)


def skewness(y: Floats, sample_weight: Floats | None = None) -> float:
    deviation = standard_deviation(y, sample_weight) or 1.0
    scores = (y - mean(y, sample_weight)) / deviation
    return mean(scores * scores * scores, sample_weight)

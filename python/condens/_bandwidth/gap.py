"""How many neighbours in time a row depends on."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

from condens._backend.model import Model
from condens._bandwidth.cross_validation import cross_validate
from condens._distributions.distribution import distribution_at
from condens._input.training import Training
from condens._types import Floats

FIRST_GAP = 20
# Autocorrelations come from this many rows at the end of a longer series.
MOST_ROWS = 20_000


def choose_gap(training: Training, gap: int | str, n_jobs: int | None) -> int:
    """The gap that was asked for, or the one that "auto" finds."""
    gap = dependence_gap(training, n_jobs) if isinstance(gap, str) else int(gap)
    if training.given < 2 * gap + 2:
        raise ValueError(
            f"gap={gap} needs at least {2 * gap + 2} rows, but there are {training.given}"
        )
    return gap


def dependence_gap(training: Training, n_jobs: int | None) -> int:
    """The gap that the residuals of a cautious first fit call for."""
    cautious = min(FIRST_GAP, (len(training.y) - 1) // 4)
    bandwidths, _ = cross_validate(training, "cv_ml", cautious, n_jobs)
    columns = [*training.predictors, training.y]
    settings = bandwidths.settings(training, "nw", "gaussian", 1e-3)
    model = Model(columns, settings, sample_weight=training.sample_weight, threads=(n_jobs, None))
    recent = np.column_stack([column[-MOST_ROWS:] for column in columns])
    means = distribution_at(model, recent[:, :-1], n_jobs).mean()
    return first_quiet_lag(recent[:, -1] - means)


def first_quiet_lag(residuals: Floats) -> int:
    """The first lag whose rank autocorrelation is under 2/√n, up to a quarter of the series."""
    n = len(residuals)
    ranks = rankdata(residuals) - (n + 1) / 2
    covariances = np.fft.irfft(np.abs(np.fft.rfft(ranks, 2 * n)) ** 2)[: (n - 1) // 4 + 1]
    quiet = np.flatnonzero(covariances <= 2 / np.sqrt(n) * covariances[0])
    return int(quiet[0]) if quiet.size else len(covariances) - 1

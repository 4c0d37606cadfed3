"""Whether predicted quantiles hold the shares of outcomes that they claim."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import kstwo

from condens._estimators.portrait import Portrait
from condens._input.training import effective_size, read_response, read_weights
from condens._report.axes import axes_or_new
from condens._types import Floats
from condens.plot._response import response_scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVELS = np.linspace(0, 1, 501)
# An outcome with no mass spans this range of levels, which is too narrow to see.
MIN_SPAN = 1e-5


def calibration(
    model: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of outcomes at or below each predicted quantile, against the quantile's level.

    On rows that the fit did not see, a calibrated model's curve stays within the shaded band about
    the diagonal 95% of the time. An S that is steep in the middle means predictions that are too
    wide. Without `X` and `y` it uses up to 1,000 training rows, which flatter the model.
    To compare models on the same rows, draw each on the same `ax` with a `label`.

    An outcome at a point mass or a whole number spans a range of levels, and counts evenly over it
    (Czado, Gneiting and Held, 2009, "Predictive model assessment for count data").
    """
    portrait = Portrait(model)
    if (X is None) != (y is None):
        raise ValueError("pass both X and y, or neither")
    rows = "training rows" if X is None else "rows"
    if X is None:
        X, y, sample_weight = portrait.rows(), portrait.y, portrait.sample_weight
    dist = portrait.distribution(X)
    if not len(dist):
        raise ValueError("X has no rows to check")
    outcomes = read_response(y, len(dist), portrait.y_type).values
    weights = read_weights(sample_weight, len(dist))
    under, through = dist.cdf([np.nextafter(outcomes, -np.inf), outcomes]).clip(0, 1)
    shares = _shares(under, through, np.ones(len(dist)) if weights is None else weights)
    ax = axes_or_new(ax)
    if not ax.has_data():
        margin = kstwo.isf(0.05, round(effective_size(weights, len(dist))))
        band = (LEVELS - margin).clip(0, 1), (LEVELS + margin).clip(0, 1)
        ax.fill_between(LEVELS, *band, color="0.9", lw=0, label="95% band if calibrated")
        ax.plot([0, 1], [0, 1], color="0.55", lw=0.8)
    ax.plot(LEVELS, shares, lw=1.6, label=label or f"{len(dist):,} {rows}")
    ax.set(
        xlabel=f"level of the predicted quantile of {response_scale(portrait).name}",
        ylabel="share of outcomes at or below it",
        xlim=(0, 1),
        ylim=(0, 1),
    )
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return ax


def _shares(under: Floats, through: Floats, weights: Floats) -> Floats:
    """The weighted mean of the cdfs, at `LEVELS`, of uniform laws from `under` to `through`."""

    def total_up_to_each_level(ends: Floats, amounts: Floats) -> Floats:
        return np.bincount(LEVELS.searchsorted(ends), amounts, len(LEVELS)).cumsum()

    # A cdf is a ramp that starts at `under`, less one that starts at `through`.
    slopes = weights / np.maximum(through - under, MIN_SPAN)
    starts = through - np.maximum(through - under, MIN_SPAN)
    rising = LEVELS * total_up_to_each_level(starts, slopes)
    rising -= total_up_to_each_level(starts, slopes * starts)
    ended = LEVELS * total_up_to_each_level(through, slopes)
    ended -= total_up_to_each_level(through, slopes * through)
    return (rising - ended) / weights.sum()

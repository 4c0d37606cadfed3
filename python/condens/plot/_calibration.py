"""Whether predicted quantiles hold the shares of outcomes that they claim."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import kstwo

from condens._estimators.base import ConditionalDensity
from condens._input.training import effective_size, read_response, read_weights
from condens._report.axes import axes_or_new
from condens.plot._sweep import check_fitted, response_name, sketched_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVELS = np.linspace(0, 1, 501)


def calibration(
    model: ConditionalDensity,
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
    """
    check_fitted(model)
    if (X is None) != (y is None):
        raise ValueError("pass both X and y, or neither")
    rows = "training rows" if X is None else "rows"
    if X is None:
        X, y, sample_weight = (
            sketched_rows(model),
            model._fit.description.sketch["y"],
            model._fit.description.sketch["masses"],
        )
    dist = model.predict_dist(X)
    if not len(dist):
        raise ValueError("X has no rows to check")
    reached = dist.cdf(read_response(y, len(dist))[0]).clip(0, 1)
    masses = read_weights(sample_weight, len(dist))
    shares = np.bincount(LEVELS.searchsorted(reached), masses, len(LEVELS)).cumsum()
    ax = axes_or_new(ax)
    if not ax.has_data():
        margin = kstwo.isf(0.05, round(effective_size(masses, len(dist))))
        band = (LEVELS - margin).clip(0, 1), (LEVELS + margin).clip(0, 1)
        ax.fill_between(LEVELS, *band, color="0.9", lw=0, label="95% band if calibrated")
        ax.plot([0, 1], [0, 1], color="0.55", lw=0.8)
    ax.plot(LEVELS, shares / shares[-1], lw=1.6, label=label or f"{len(dist):,} {rows}")
    ax.set(
        xlabel=f"level of the predicted quantile of {response_name(model)}",
        ylabel="share of outcomes at or below it",
        xlim=(0, 1),
        ylim=(0, 1),
    )
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return ax

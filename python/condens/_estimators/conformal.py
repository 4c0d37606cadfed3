"""Split conformal intervals on a model's own cdf.

A row's score is the smaller of its two tails, min(P(Y ≤ y), P(Y ≥ y)). Among n + 1 exchangeable
rows, the last falls under the k-th smallest score t of the others with a chance of at most
k/(n + 1). The y whose score is t or more lie between the quantiles at t and 1 - t.

Chernozhukov, Wüthrich and Zhu (2021), "Distributional conformal prediction".
"""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from condens._input.precision import ARITHMETIC_ERROR
from condens._input.scalars import check_level
from condens._input.training import read_response
from condens._saving.saved import Saved
from condens._types import Floats, State

# A tail and its inverse agree only within `tol`. The threshold is lowered by this share, so that
# rounding cannot leave out a whole point mass whose score ties with it.
SLACK = 1e-3
# A smaller tail may underflow, or be lost beside a point mass, so it is solved for in logarithms.
MIN_LOG_TAIL = -30.0


class Conformal(Saved, BaseEstimator):
    """Prediction intervals with a finite-sample guarantee, from any fitted model.

    If the calibration rows and a new row are exchangeable, as independent draws from one
    population are, the interval holds the new y with a chance of at least `level`, however wrong
    the model is. The chance is an average over x. The ends are quantiles of the model, so the
    widths follow x. The method is Chernozhukov, Wüthrich and Zhu's (2021).

    Parameters
    ----------
    model : fitted estimator
        Anything with a `predict_dist`, or a pipeline or a search that ends in one.

    Attributes
    ----------
    model_ : estimator
        The model as it was at calibration. Refitting `model` does not change it.
    log_tails_ : ndarray of shape (n,)
        For each calibration row, the log probability of its smaller tail, in ascending order.

    Examples
    --------
    >>> from condens import ConditionalKDE
    >>> from condens.datasets import load_geyser
    >>> waiting, duration = load_geyser()
    >>> model = ConditionalKDE().fit(waiting[:200], duration[:200])
    >>> conformal = Conformal(model).fit(waiting[200:], duration[200:])
    >>> lower, upper = conformal.predict_interval([55, 80], level=0.9)
    >>> (upper - lower).round()
    array([1., 3.])
    """

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any) -> Self:
        """Calibrate on rows that the model has not seen.

        Parameters
        ----------
        X : table of shape (n, columns)
        y : array of shape (n,)
        """
        model = deepcopy(self.model)
        dist = _predict_dist(model, X)
        rows = np.size(dist.cdf(np.inf))
        if not rows:
            raise ValueError("X has no rows to calibrate on")
        outcomes = read_response(y, rows)[0]
        # The upper tail includes a point mass at the outcome, as the lower one does.
        tails = [dist.logcdf(outcomes), dist.logsf(np.nextafter(outcomes, -np.inf))]
        # A mass that matches the outcome only as a float32 must not count, since an end there
        # would miss it. Tails that start beyond the reach of `replace_alias` leave it out.
        margin = 4 * ARITHMETIC_ERROR * abs(outcomes)
        tails += [dist.logcdf(outcomes + margin), dist.logsf(outcomes - margin)]
        log_tails = np.sort(np.min(tails, axis=0))
        self.model_, self.log_tails_ = model, log_tails
        return self

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The interval for y at each row of `X`, with both of its ends included.

        Parameters
        ----------
        X : table of shape (m, columns)
        level : float
            The least chance that it holds y. It needs level/(1 - level) calibration rows: 9 for
            0.9, and 99 for 0.99. Fewer are an error.

        Returns
        -------
        lower, upper : ndarray of shape (m,)
            They are infinite if the model called too many calibration rows impossible.
        """
        log_tail = self._threshold(level) + math.log1p(-SLACK)
        dist = _predict_dist(self.model_, X)
        if log_tail >= MIN_LOG_TAIL:
            # Point masses can put both tails over one half, where the quantiles would cross.
            tail = min(math.exp(log_tail), 0.5)
            lower = dist.ppf(tail)
            return lower, np.maximum(lower, dist.isf(tail))
        start = dist.median()
        if log_tail == -math.inf:
            return np.full_like(start, -np.inf), np.full_like(start, np.inf)
        lower = _solve(dist.logcdf, log_tail, start, side=-1)
        upper = _solve(dist.logsf, log_tail, start, side=1)
        return lower, upper

    def _threshold(self, level: float) -> float:
        if not hasattr(self, "log_tails_"):
            raise NotFittedError("this Conformal is not calibrated yet: call fit first")
        check_level(level)
        rows = len(self.log_tails_)
        # Rounding keeps 40 × (1 - 0.9) from falling short of 4.
        rank = min(math.floor(round((rows + 1) * (1 - level), 6)), rows)
        if rank < 1:
            needed = math.ceil(round(level / (1 - level), 6))
            raise ValueError(
                f"too few calibration rows: level={level} needs at least {needed:,}, and fit got "
                f"{rows:,}, which allow a level of up to {rows / (rows + 1):.4g}"
            )
        return float(self.log_tails_[rank - 1])

    def _save(self) -> State:
        if not hasattr(self, "log_tails_"):
            return {"model": self.model}
        return {"model": self.model_, "log_tails": self.log_tails_}

    def _restore(self, state: State) -> None:
        self.model = state["model"]
        if "log_tails" in state:
            self.model_ = deepcopy(self.model)
            self.log_tails_ = state["log_tails"]

    def __sklearn_clone__(self) -> Self:
        # The usual clone would discard the model's fit.
        return type(self)(self.model)


def _predict_dist(model: Any, X: Any) -> Any:
    if isinstance(model, Pipeline):
        return _predict_dist(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "best_estimator_"):
        return _predict_dist(model.best_estimator_, X)
    if not hasattr(model, "predict_dist"):
        raise ValueError(
            "model must be fitted and have a predict_dist, as ConditionalKDE and "
            f"AdaptiveConditionalKDE do, but is a {type(model).__name__}"
        )
    return model.predict_dist(X)


def _solve(log_tail: Callable[[Floats], Floats], target: float, start: Floats, side: int) -> Floats:
    """For each row, by bisection, the y on this `side` of `start` where a log tail is `target`."""
    step = np.maximum(np.spacing(np.abs(start)), 1e-150)
    while (short := (log_tail(start + side * step) >= target) & (step < 1e290)).any():
        step[short] *= 2.0**16
    inner, outer = start, start + side * step
    for _ in range(60):
        middle = (inner + outer) / 2
        inside = log_tail(middle) >= target
        inner = np.where(inside, middle, inner)
        outer = np.where(inside, outer, middle)
    return outer

"""The style of exercise that the quotes show, and what to do where they do not show the rate.

The style is the one that fits put-call parity, and the simpler one unless another is clearly
better. Early exercise of puts bends the line of parity one way. Calls that will be exercised for a
cash dividend bend it the other way, which dates the dividend.
"""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

import numpy as np

from condens._errors import NotIdentifiedError, warn
from condens._types import Booleans, Floats
from condens.finance._options.parity import (
    ASSUMED_RATE,
    CLEAR_GAIN,
    RATE_RANGE,
    Pairs,
    ParityFit,
    fit_parity,
    rough_forward,
)
from condens.finance._options.terms import Terms, Underlying
from condens.finance._units import DAYS_PER_YEAR

LOWEST_REAL_RATE = -0.01  # No currency's has been lower.
MAX_RATE_ERROR = 0.02
MAX_DAYS_FOR_ASSUMED_RATE = 31  # An error of 3 points in the rate then moves prices by 0.25%.
POOR_FIT = 3.5  # The deviance of misses of 0.3 half-spreads. Only then are dividends' dates sought.
MIN_PAYOUT = 0.001
SEARCH_COST = 15  # In the deviance of all pairs: among many dates, one fits noise by chance.
QUARTER = 0.25


def find_terms(pairs: Pairs, known: Terms, style_known: Booleans) -> Terms:
    """Complete `known`, whose rates may be NaN. Every expiry has `MIN_PAIRS` or more."""
    each_expiry = [pairs.take(pairs.expiry == j) for j in range(len(known.maturity))]
    _refuse_swapped_sides(each_expiry)
    start = replace(known, forward=np.array([rough_forward(each) for each in each_expiry]))
    free = replace(start, rate=np.full(len(known.rate), np.nan))
    fit = _best_style(pairs, start, style_known)
    if np.isnan(known.rate).any():
        if fit.rate_error > MAX_RATE_ERROR or fit.terms.rate.max() <= RATE_RANGE[0]:
            return _with_assumed_rate(pairs, start, style_known, fit)
        return fit.terms

    if np.median(known.rate) >= 0.08:
        _refuse_percentage(float(np.median(known.rate)), _best_style(pairs, free, style_known))
    # European quotes at a lower rate than the one given must not pass for American ones.
    inferred = (fit.terms.american != known.american).any()
    if inferred and fit_parity(pairs, free).deviance < fit.deviance - CLEAR_GAIN:
        fit = fit_parity(pairs, start)
    return fit.terms


def _best_style(pairs: Pairs, start: Terms, style_known: Booleans) -> ParityFit:
    """The best fit. Options are European, and on a stock, unless the quotes clearly disagree."""
    american = start.american | ~style_known
    candidates = [] if (american == start.american).all() and american.any() else [start]
    if american.any():
        candidates += [
            replace(start, american=american, underlying=kind) for kind in get_args(Underlying)
        ]
    best = fit_parity(pairs, candidates[0])
    for terms in candidates[1:]:
        # American quotes that are too rough to show the bend still show an impossible rate.
        impossible = best.terms.rate.min() < LOWEST_REAL_RATE
        if impossible:
            best = min(best, fit_parity(pairs, terms), key=lambda fit: fit.deviance)
        elif best.has_room_to_gain and (fit := fit_parity(pairs, terms)).beats(best):
            best = fit
    may_pay = best.terms.payout.max() > MIN_PAYOUT or best.terms.rate.min() < LOWEST_REAL_RATE
    if american.any() and may_pay and best.deviance > POOR_FIT and best.is_bent:
        periods = [QUARTER, 1.0] if start.maturity[-1] > QUARTER else [QUARTER]
        stock = replace(start, american=american)
        fits = [_with_cash_dividends(pairs, stock, period) for period in periods]
        fit = min(fits, key=lambda fit: fit.deviance)
        if fit.beats(best, SEARCH_COST):
            best = fit
    return best


def _with_cash_dividends(pairs: Pairs, start: Terms, period: float) -> ParityFit:
    """The fit of a stock that pays every `period` years, at the next ex-date that fits best."""

    def dated(first: float) -> Terms:
        return replace(start, dividend_dates=(first, period))

    def best_of(dates: Floats) -> float:
        return min(dates, key=lambda first: fit_parity(pairs, dated(first), max_steps=3).deviance)

    horizon = min(period, start.maturity[-1])
    step = max(7 / DAYS_PER_YEAR, horizon / 13)
    rough = best_of(np.arange(0.6 * step, horizon, step))
    return fit_parity(pairs, dated(best_of(rough + step * np.linspace(-0.5, 0.5, 9))))


def _with_assumed_rate(
    pairs: Pairs, start: Terms, style_known: Booleans, failed: ParityFit
) -> Terms:
    """Where parity gives no rate: an ordinary one if it hardly matters, and else a refusal."""
    finding = (
        f"fixes it only to within {failed.rate_error:.0%}"
        if failed.rate_error > MAX_RATE_ERROR
        else f"puts it below {RATE_RANGE[0]:.0%}"
    )
    problem = f"The quotes do not tell the interest rate: put-call parity {finding}"
    if start.maturity[-1] * DAYS_PER_YEAR > MAX_DAYS_FOR_ASSUMED_RATE + 1e-9:
        raise NotIdentifiedError(f"{problem}. Pass rate=, and exercise= if you know the style.")
    warn(
        f"{problem}. It matters little within a month, and {ASSUMED_RATE:.0%} is used. Pass rate=."
    )
    assumed = replace(start, rate=np.nan_to_num(start.rate, nan=ASSUMED_RATE))
    return _best_style(pairs, assumed, style_known).terms


def _refuse_swapped_sides(each_expiry: list[Pairs]) -> None:
    slopes = [np.diff(each.call - each.put) / np.diff(each.strike) for each in each_expiry]
    if 0.5 < np.median(np.concatenate(slopes)) < 1.2:
        raise ValueError("Calls gain on puts as the strike rises: are they swapped?")


def _refuse_percentage(rate: float, free: ParityFit) -> None:
    """A rate of 0.2 may mean 0.2%, and parity can tell."""
    implied = float(np.median(free.terms.rate))
    if implied + 2 * free.rate_error < rate / 4:
        raise ValueError(
            f"The rate, {rate:g}, looks like a percentage: put-call parity implies {implied:.4f}. "
            "Give a fraction, or no rate."
        )

"""The rates, the forwards and the style of exercise that make calls and puts agree.

European prices obey put-call parity,

    call - put = exp(-rate * maturity) * (forward - strike).

Early exercise bends this line, and a straight fit would read the bend as an interest rate. So each
American price is first reduced to the European one with the same volatility, and the style is the
one that fits (Carr and Wu, 2010, de-Americanise in the same way). Calls that will be exercised for
a cash dividend bend it the other way, which dates the dividend. The fit is by Gauss-Newton steps on
Tukey's biweight, with each pair weighted by its spreads. The rates follow a random walk in the
maturity, so the curve is flat where the quotes say little.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy import ndimage

from condens._errors import NotIdentifiedError, warn
from condens._types import Booleans, Floats, Integers
from condens.finance._options.american import Carry, american_total_vol, exercise_premium
from condens.finance._options.black import price_ceiling
from condens.finance._units import DAYS_PER_YEAR

Underlying: TypeAlias = Literal["stock", "future", "yield"]
"""A stock or fund is worth its discounted forward, as if its dividends were set aside. A future
costs nothing to hold. A currency or a broad index pays a steady yield."""

MIN_PAIRS = 3
MAX_PAIRS = 32  # For each expiry. Neighbouring strikes share their errors, so more add little.
WINDOW = 1.5  # In standard deviations of the log return.
TUKEY = 4.685
MIN_SCALE = 0.25  # In half-spreads. No pair within about a half-spread of parity is an outlier.
RATE_RANGE = (-0.02, 1.0)
LOWEST_REAL_RATE = -0.01  # No currency's has been lower.
EUROPEAN_RATE_DRIFT = 0.01  # A year's step of the curve.
AMERICAN_RATE_DRIFT = 0.002  # Less, or the curve would absorb the errors in the dividends.
MAX_RATE_ERROR = 0.02
ASSUMED_RATE = 0.03
MAX_DAYS_FOR_ASSUMED_RATE = 31  # An error of 3 points in the rate then moves prices by 0.25%.
CLEAR_GAIN = 0.75  # In the deviance, for each pair: the misses must shrink by about a third.
CHANCE_GAIN = 5.0  # In twice the log-likelihood of normal misses, whose scale is not known.
POOR_FIT = 3.5  # The deviance of misses of 0.3 half-spreads. Only then are dividends' dates sought.
MIN_PAYOUT = 0.001
SEARCH_COST = 15  # In the deviance of all pairs: among many dates, one fits noise by chance.
QUARTER = 0.25


class Pairs(NamedTuple):
    """Calls and puts with the same strike. `error` is the half-spread of their difference."""

    expiry: Integers
    strike: Floats
    call: Floats
    put: Floats
    error: Floats

    def take(self, rows: Integers | Booleans) -> Pairs:
        return Pairs(*(column[rows] for column in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Terms:
    """What turns prices into volatilities. The arrays have one value for each expiry."""

    spot: float
    maturity: Floats
    rate: Floats
    forward: Floats
    american: Booleans
    underlying: Underlying = "stock"
    dividend_dates: tuple[float, float] | None = None
    """For a stock: the years to its next ex-dividend date, and between one and the next."""

    @property
    def discount(self) -> Floats:
        return np.exp(-self.rate * self.maturity)

    @property
    def payout(self) -> Floats:
        """The dividends until expiry that the forward implies, as a yield times the maturity."""
        return self.rate * self.maturity - np.log(self.forward / self.spot)

    def carry(self, expiry: Integers) -> Carry:
        """The yields of the expiry of each option. With none, early exercise is worth nothing."""
        interest = self.rate * self.maturity
        if self.dividend_dates is not None:
            return self._cash_carry(expiry, *self.dividend_dates)
        match self.underlying:
            case "stock":
                dividends = np.zeros_like(interest)
            case "future":
                dividends = interest
            case "yield":
                dividends = self.payout
        return Carry((interest * self.american)[expiry], (dividends * self.american)[expiry])

    def _cash_carry(self, expiry: Integers, first: float, period: float) -> Carry:
        """The carry of a stock whose equal dividends make up what its forward lacks."""
        interest = self.rate * self.maturity
        count = np.maximum(np.ceil((self.maturity - first) / period), 0)
        dividend = np.expm1(self.payout.clip(0) / np.maximum(count, 1)) * (count > 0)
        later = np.maximum(count - 1, 0)
        # No put is exercised while the next dividend exceeds the interest until then.
        waiting = np.clip(self.rate * first, 0, dividend)
        waiting += later * np.clip(self.rate * period, 0, dividend)
        return Carry(
            interest=interest[expiry],
            dividends=np.zeros(len(expiry)),
            last_dividend=(dividend * self.american)[expiry],
            ex_date=((first + later * period) / self.maturity)[expiry],
            put_interest=((interest - waiting) * self.american)[expiry],
        )


class _Fit(NamedTuple):
    terms: Terms
    misses: Floats
    rate_error: float

    @property
    def deviance(self) -> float:
        """The mean of ln(1 + (miss / a small constant)²), which outliers move little."""
        return float(np.log1p((5 * self.misses / MIN_SCALE) ** 2).mean())

    def beats(self, simpler: _Fit, search_cost: float = 0.0) -> bool:
        """Whether the misses are clearly smaller, by more than chance allows in so few pairs."""
        count = len(self.misses)
        if self.deviance >= simpler.deviance - CLEAR_GAIN - search_cost / count:
            return False
        limit = simpler.outlier_limit
        before, after = (np.sum(fit.misses.clip(-limit, limit) ** 2) for fit in (simpler, self))
        spare = count - len(self.terms.maturity)
        return bool(after < before * np.exp(-CHANCE_GAIN / spare))

    @property
    def is_bent(self) -> bool:
        """Whether neighbouring strikes miss the same way, which noise alone does not make them."""
        misses = self.misses.clip(-self.outlier_limit, self.outlier_limit)
        return bool(misses[1:] @ misses[:-1] > misses @ misses / np.sqrt(len(misses)))

    @property
    def outlier_limit(self) -> float:
        return TUKEY * max(1.48 * float(np.median(np.abs(self.misses))), MIN_SCALE)


def near_the_money(pairs: Pairs) -> Integers:
    """The rows of one expiry's pairs, in order of strike, that parity is fitted to."""
    distance = np.abs(np.log(pairs.strike / _rough_forward(pairs)))
    nearest = np.argsort(distance)[: 2 * MIN_PAIRS + 1]
    # At the money, a straddle costs 0.8 standard deviations.
    deviation = np.median(((pairs.call + pairs.put) / pairs.strike)[nearest[:MIN_PAIRS]]) / 0.8
    rows = np.flatnonzero(distance <= max(WINDOW * deviation, distance[nearest[-1]]))
    return rows[:: -(-len(rows) // MAX_PAIRS)]


def _rough_forward(pairs: Pairs) -> float:
    """The median of parity's forwards without interest, over the cheaper half of the straddles."""
    straddle = pairs.call + pairs.put
    cheap = np.argsort(straddle)[: max(len(straddle) // 2, 2 * MIN_PAIRS + 1)]
    forward = np.median((pairs.strike + pairs.call - pairs.put)[cheap])
    return float(np.clip(forward, pairs.strike[0] / 2, 2 * pairs.strike[-1]))


def fit_parity(pairs: Pairs, known: Terms, style_known: Booleans) -> Terms:
    """Complete `known`, whose rates may be NaN. Every expiry has `MIN_PAIRS` or more."""
    each_expiry = [pairs.take(pairs.expiry == j) for j in range(len(known.maturity))]
    _refuse_swapped_sides(each_expiry)
    start = replace(known, forward=np.array([_rough_forward(each) for each in each_expiry]))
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
    if inferred and _fit(pairs, free).deviance < fit.deviance - CLEAR_GAIN:
        fit = _fit(pairs, start)
    return fit.terms


def _best_style(pairs: Pairs, start: Terms, style_known: Booleans) -> _Fit:
    """The best fit. Options are European, and on a stock, unless the quotes clearly disagree."""
    american = start.american | ~style_known
    candidates = [] if (american == start.american).all() and american.any() else [start]
    if american.any():
        candidates += [
            replace(start, american=american, underlying=kind) for kind in get_args(Underlying)
        ]
    best = _fit(pairs, candidates[0])
    for terms in candidates[1:]:
        # American quotes that are too rough to show the bend still show an impossible rate.
        impossible = best.terms.rate.min() < LOWEST_REAL_RATE
        if impossible:
            best = min(best, _fit(pairs, terms), key=lambda fit: fit.deviance)
        elif best.deviance > CLEAR_GAIN and (fit := _fit(pairs, terms)).beats(best):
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


def _with_cash_dividends(pairs: Pairs, start: Terms, period: float) -> _Fit:
    """The fit of a stock that pays every `period` years, at the next ex-date that fits best."""

    def dated(first: float) -> Terms:
        return replace(start, dividend_dates=(first, period))

    def best_of(dates: Floats) -> float:
        return min(dates, key=lambda first: _fit(pairs, dated(first), max_steps=3).deviance)

    horizon = min(period, start.maturity[-1])
    step = max(7 / DAYS_PER_YEAR, horizon / 13)
    rough = best_of(np.arange(0.6 * step, horizon, step))
    return _fit(pairs, dated(best_of(rough + step * np.linspace(-0.5, 0.5, 9))))


def _fit(pairs: Pairs, start: Terms, max_steps: int = 15) -> _Fit:
    """The forwards, and the rates that `start` leaves NaN, in the style that it names."""
    count = len(start.maturity)
    free = np.isnan(start.rate)
    terms = replace(start, rate=np.where(free, ASSUMED_RATE, start.rate))
    american = bool(start.american.any())
    tolerance = 1e-5 if american else 1e-6  # The premium is no more accurate than that.
    drift = AMERICAN_RATE_DRIFT if american else EUROPEAN_RATE_DRIFT
    differences = np.diff(np.eye(count), axis=0) / (drift * np.diff(start.maturity)[:, None] ** 0.5)
    roughness = differences.T @ differences

    def total(values: Floats) -> Floats:
        return np.bincount(pairs.expiry, values, count).astype(float)

    for _ in range(max_steps):
        misses = _misses(pairs, terms)
        by_forward = (
            _misses(pairs, replace(terms, forward=terms.forward * 1.0001)) - misses
        ) / 1e-4
        by_rate = (_misses(pairs, replace(terms, rate=terms.rate + 1e-4)) - misses) / 1e-4
        scale = 1.48 * ndimage.median(np.abs(misses), pairs.expiry, np.arange(count))
        standardised = misses / (TUKEY * np.maximum(scale, MIN_SCALE))[pairs.expiry]
        weight = np.maximum(1 - standardised**2, 0) ** 2 / np.maximum(scale, 1)[pairs.expiry] ** 2

        # Each forward appears in one expiry only, so it is solved for and drops out.
        forward_information = total(weight * by_forward**2)
        coupling = total(weight * by_forward * by_rate) / forward_information
        by_rate_alone = by_rate - coupling[pairs.expiry] * by_forward
        information = total(weight * by_rate_alone**2) + 1e-6
        descent = -total(weight * by_rate_alone * misses) - roughness @ terms.rate
        curvature = (np.diag(information) + roughness)[np.ix_(free, free)]
        rate = terms.rate.copy()
        step = np.linalg.solve(curvature, descent[free]).clip(-0.1, 0.1)
        rate[free] = np.clip(rate[free] + step, *RATE_RANGE)
        rate_step = rate - terms.rate
        growth = -total(weight * by_forward * misses) / forward_information - coupling * rate_step
        terms = replace(terms, rate=rate, forward=terms.forward * np.exp(growth.clip(-0.1, 0.1)))
        if max(np.abs(growth).max(), np.abs(rate_step * terms.maturity).max()) < tolerance:
            break

    # Mids are usually far nearer to parity than their spreads, which the residuals show.
    noise = np.clip(scale, MIN_SCALE / 5, 1) if len(misses) > 2 * MIN_PAIRS else 1.0
    rate_error = float(np.sum(information / noise**2) ** -0.5)
    return _Fit(terms, _misses(pairs, terms), rate_error)


def _misses(pairs: Pairs, terms: Terms) -> Floats:
    """How far each pair's European prices are from parity, in half-spreads."""
    forward = terms.forward[pairs.expiry]
    unit = terms.discount[pairs.expiry] * forward
    k = np.log(pairs.strike / forward)
    miss = (pairs.call - pairs.put) / unit + np.expm1(k)
    if terms.american.any():
        # Both options have the volatility of the one that is out of the money.
        side = np.where(k < 0, -1.0, 1.0)
        price = np.minimum(np.where(k < 0, pairs.put, pairs.call) / unit, 0.9 * price_ceiling(k))
        carry = terms.carry(pairs.expiry)
        total_vol = american_total_vol(side, k, price, carry)
        miss -= side * exercise_premium(side, k, total_vol, carry)
        miss += side * exercise_premium(-side, k, total_vol, carry)
    return miss * unit / pairs.error


def _with_assumed_rate(pairs: Pairs, start: Terms, style_known: Booleans, failed: _Fit) -> Terms:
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


def _refuse_percentage(rate: float, free: _Fit) -> None:
    """A rate of 0.2 may mean 0.2%, and parity can tell."""
    implied = float(np.median(free.terms.rate))
    if implied + 2 * free.rate_error < rate / 4:
        raise ValueError(
            f"The rate, {rate:g}, looks like a percentage: put-call parity implies {implied:.4f}. "
            "Give a fraction, or no rate."
        )

"""The rates and the forwards that make calls and puts agree.

European prices obey put-call parity,

    call - put = exp(-rate * maturity) * (forward - strike).

Early exercise bends this line, and a straight fit would read the bend as an interest rate. So each
American price is first reduced to the European one with the same volatility (Carr and Wu, 2010,
de-Americanise in the same way). The fit is by Gauss-Newton steps on Tukey's biweight, with each
pair weighted by its spreads. The rates follow a random walk in the maturity, so the curve is flat
where the quotes say little.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from condens._types import Booleans, Floats, Integers
from condens.finance._options.american import american_total_vol, exercise_premium
from condens.finance._options.black import price_ceiling
from condens.finance._options.terms import Terms

MIN_PAIRS = 3
MAX_PAIRS = 32  # For each expiry. Neighbouring strikes share their errors, so more add little.
FEW_PAIRS = 20
WINDOW = 1.5  # In standard deviations of the log return.
MAX_SPREAD_RATIO = 10
TUKEY = 4.685
MIN_SCALE = 0.25  # In half-spreads. No pair within about a half-spread of parity is an outlier.
RATE_RANGE = (-0.02, 1.0)
EUROPEAN_RATE_DRIFT = 0.01  # A year's step of the curve.
AMERICAN_RATE_DRIFT = 0.002  # Less, or the curve would absorb the errors in the dividends.
ASSUMED_RATE = 0.03
CLEAR_GAIN = 0.75  # In the deviance, for each pair: the misses must shrink by about a third.
CHANCE_GAIN = 5.0  # In twice the log-likelihood of normal misses, whose scale is not known.


class Pairs(NamedTuple):
    """Calls and puts with the same strike. `error` is the half-spread of their difference."""

    expiry: Integers
    strike: Floats
    call: Floats
    put: Floats
    error: Floats

    def take(self, rows: Integers | Booleans) -> Pairs:
        return Pairs(*(column[rows] for column in self))  # type: ignore[arg-type]


class ParityFit(NamedTuple):
    terms: Terms
    misses: Floats
    rate_error: float

    @property
    def deviance(self) -> float:
        """The mean of ln(1 + (miss / a small constant)²), which outliers move little."""
        return float(np.log1p((5 * self.misses / MIN_SCALE) ** 2).mean())

    def beats(self, simpler: ParityFit, search_cost: float = 0.0) -> bool:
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
    def has_room_to_gain(self) -> bool:
        """Whether another style is worth fitting. Among few pairs, noise can hide a bend."""
        return self.deviance > CLEAR_GAIN and (len(self.misses) < FEW_PAIRS or self.is_bent)

    @property
    def outlier_limit(self) -> float:
        return TUKEY * max(1.48 * float(np.median(np.abs(self.misses))), MIN_SCALE)


def near_the_money(pairs: Pairs) -> Integers:
    """The rows of one expiry's pairs, in order of strike, that parity is fitted to."""
    distance = np.abs(np.log(pairs.strike / rough_forward(pairs)))
    nearest = np.argsort(distance)[: 2 * MIN_PAIRS + 1]
    # At the money, a straddle costs 0.8 standard deviations.
    deviation = np.median(((pairs.call + pairs.put) / pairs.strike)[nearest[:MIN_PAIRS]]) / 0.8
    rows = np.flatnonzero(distance <= max(WINDOW * deviation, distance[nearest[-1]]))
    # Very wide quotes fit any forward, so a majority of them would make outliers of the others.
    by_spread = rows[np.argsort(pairs.error[rows])]
    is_tight = pairs.error[rows] <= MAX_SPREAD_RATIO * pairs.error[by_spread[MIN_PAIRS - 1]]
    rows = np.sort(by_spread[: 2 * np.count_nonzero(is_tight) - 1])
    return rows[:: -(-len(rows) // MAX_PAIRS)]


def rough_forward(pairs: Pairs) -> float:
    """The median of parity's forwards without interest, over the cheaper half of the straddles."""
    straddle = pairs.call + pairs.put
    cheap = np.argsort(straddle)[: max(len(straddle) // 2, 2 * MIN_PAIRS + 1)]
    forward = np.median((pairs.strike + pairs.call - pairs.put)[cheap])
    return float(np.clip(forward, pairs.strike[0] / 2, 2 * pairs.strike[-1]))


def fit_parity(pairs: Pairs, start: Terms, max_steps: int = 15) -> ParityFit:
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
    return ParityFit(terms, _misses(pairs, terms), rate_error)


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

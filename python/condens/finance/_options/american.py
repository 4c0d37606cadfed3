"""What the right to exercise early adds to an option's price.

An American put is exercised once the underlying S falls to a boundary B. Above it,

    premium = A (S / B)^λ / (1 - b ln²(S / B) - c ln(S / B)),

where A makes the price meet the payoff at B, and B makes their slopes meet. That is the quadratic
approximation of Barone-Adesi and Whaley (1987), with the terms b and c of Ju and Zhong (1999). A
call is a put with the strike and the underlying, and the two yields, exchanged (McDonald and
Schroder, 1998). Prices are in units of the discounted forward, as in `black`.

A call on a stock is exercised only just before a cash dividend. That trades the put with the same
strike for a gain G, the dividend less the interest still to be earned on the strike, so

    premium = E max(G - put, 0)

on the last ex-dividend date (Roll, 1977; Geske, 1979; Whaley, 1981).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from condens._types import Floats
from condens.finance._options.black import (
    ROOT_TWO_PI,
    black_price,
    black_vega,
    implied_total_vol,
)

MIN_INTEREST = 1e-6  # The premium is less than the interest on the strike, so this is negligible.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


class Carry(NamedTuple):
    """What cash and the underlying earn until expiry: each one's yield times the maturity."""

    interest: Floats
    dividends: Floats
    last_dividend: Floats | float = 0.0
    """The last cash dividend before expiry, over the forward. It is no part of `dividends`."""
    ex_date: Floats | float = 0.0
    """When the stock goes ex that dividend, as a share of the maturity."""
    put_interest: Floats | None = None
    """The interest that exercising a put can earn, if waiting for dividends makes it less."""


def exercise_premium(side: Floats, k: Floats, total_vol: Floats, carry: Carry) -> Floats:
    """The American price less the European one. `side` is 1 for a call and -1 for a put."""
    is_call = side > 0
    interest = carry.interest if carry.put_interest is None else carry.put_interest
    earned = np.where(is_call, carry.dividends, interest)
    forgone = np.where(is_call, interest, carry.dividends)
    early = earned > MIN_INTEREST
    premium = np.zeros(len(k))
    if early.any():
        log_spot = -side * (carry.dividends - interest - k)
        put = _UnitPut(total_vol[early], earned[early], forgone[early])
        premium[early] = put.premium(np.exp(log_spot[early]))
    premium *= np.exp(np.where(is_call, carry.dividends, interest + k))

    gain = carry.last_dividend - np.exp(k) * np.expm1(carry.interest * (1 - carry.ex_date))
    if (early := is_call & (carry.last_dividend > 0) & (gain > MIN_INTEREST)).any():
        ex_date = np.broadcast_to(carry.ex_date, k.shape)[early]
        premium[early] += _dividend_premium(k[early], total_vol[early], gain[early], ex_date)
    return premium


def _dividend_premium(k: Floats, total_vol: Floats, gain: Floats, ex_date: Floats) -> Floats:
    """E max(gain - put, 0), for the put's price on the ex-dividend date."""
    strike = np.exp(k)
    correlation = np.sqrt(ex_date)
    before = total_vol * correlation
    after = total_vol * np.sqrt(1 - ex_date)
    # The put is convex in the underlying, so Newton's method climbs to where it equals the gain.
    boundary = np.maximum(strike - gain, 1e-9)
    for _ in range(30):
        d1 = np.log(boundary / strike) / after + after / 2
        step = (strike * ndtr(after - d1) - gain) / ndtr(-d1) - boundary
        boundary = boundary + step
        if (np.abs(step) < 1e-3 * total_vol * boundary).all():
            break
    above = -np.log(boundary) / before - before / 2
    below = k / total_vol + total_vol / 2
    put = strike * _both_below(above, below, -correlation)
    put -= _both_below(above + before, below - total_vol, -correlation)
    return np.maximum(gain * ndtr(above) - put, 0)


def _both_below(a: Floats, b: Floats, correlation: Floats) -> Floats:
    """The bivariate normal cdf, by Sheppard's integral over the angle. SciPy's takes one law."""
    end = np.arcsin(correlation)
    angle = end * (_NODES[:, None] + 1) / 2
    heights = np.exp((a * b * np.sin(angle) - (a**2 + b**2) / 2) / np.cos(angle) ** 2)
    return ndtr(a) * ndtr(b) + end * (_WEIGHTS @ heights) / (4 * np.pi)


def american_total_vol(side: Floats, k: Floats, time_value: Floats, carry: Carry) -> Floats:
    """The total volatility at which an American option is worth `time_value` over parity.

    It starts from the European one, which is too high, and takes Newton steps with the European
    vega. The premium's own vega is small beside it for an option that is not deep in the money.
    """
    total_vol = implied_total_vol(k, time_value)
    for _ in range(20):
        premium = exercise_premium(side, k, total_vol, carry)
        excess = black_price(k, total_vol) + premium - time_value
        vega = black_vega(k, total_vol) * (1 + premium / time_value)
        step = np.clip(excess / np.maximum(vega, 1e-300), -total_vol / 2, total_vol / 2)
        total_vol = total_vol - step
        if (np.abs(step) < 1e-5 * total_vol).all():
            break
    return total_vol


class _UnitPut:
    """Puts with a strike of 1, and time in units of their maturity."""

    def __init__(self, total_vol: Floats, interest: Floats, dividends: Floats) -> None:
        self.total_vol = total_vol
        self.interest = interest
        self.dividends = dividends
        self.alpha = 2 * interest / total_vol**2
        self.h = -np.expm1(-interest)
        drift = 2 * (interest - dividends) / total_vol**2 - 1
        self.root = np.sqrt(drift**2 + 4 * self.alpha / self.h)
        self.exponent = -(drift + self.root) / 2

    def premium(self, spot: Floats) -> Floats:
        boundary = self._boundary()
        at_boundary = np.maximum(1 - boundary - self._european(boundary), 1e-300)
        distance = np.maximum(np.log(spot / boundary), 0)
        b, c = self._corrections(boundary, at_boundary)
        # The correction is a series in the distance, and must not reach its pole far out.
        correction = np.maximum(1 - b * distance**2 - c * distance, 0.5)
        held = at_boundary * np.exp(self.exponent * distance) / correction
        return np.where(spot > boundary, held, 1 - spot - self._european(spot))

    def _d1(self, spot: Floats) -> Floats:
        return (np.log(spot) + self.interest - self.dividends) / self.total_vol + self.total_vol / 2

    def _european(self, spot: Floats) -> Floats:
        d1 = self._d1(spot)
        cash = np.exp(-self.interest) * ndtr(self.total_vol - d1)
        return cash - spot * np.exp(-self.dividends) * ndtr(-d1)

    def _boundary(self) -> Floats:
        """Newton's method on the condition that the slopes meet, from the boundary at expiry."""
        boundary = self.interest / np.maximum(self.interest, self.dividends)
        kept = np.exp(-self.dividends)
        for _ in range(50):
            d1 = self._d1(boundary)
            unhedged = 1 - kept * ndtr(-d1)
            gamma = kept * np.exp(-(d1**2) / 2) / (ROOT_TWO_PI * self.total_vol)
            gap = 1 - boundary - self._european(boundary) + unhedged * boundary / self.exponent
            slope = (unhedged + gamma) / self.exponent - unhedged
            step = np.clip(gap / np.minimum(slope, -1e-12), -boundary / 2, boundary / 2)
            boundary = boundary - step
            if (np.abs(step) < 1e-4 * self.total_vol).all():
                break
        return boundary

    def _corrections(self, boundary: Floats, at_boundary: Floats) -> tuple[Floats, Floats]:
        """Ju and Zhong's b and c, from the derivatives in h = 1 - the discount factor."""
        d1 = self._d1(boundary)
        forward = boundary * np.exp(self.interest - self.dividends)
        european_by_h = (
            forward * np.exp(-(d1**2) / 2) / (ROOT_TWO_PI * self.alpha * self.total_vol)
            + forward * self.dividends / self.interest * ndtr(-d1)
            - ndtr(self.total_vol - d1)
        )
        exponent_by_h = self.alpha / (self.h**2 * self.root)
        factor = (1 - self.h) * self.alpha / self.root
        b = -factor * exponent_by_h / 2
        c = factor * (european_by_h / at_boundary + 1 / self.h - exponent_by_h / self.root)
        return b, c

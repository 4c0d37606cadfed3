"""From one day's quotes to forwards and implied volatilities, counting what is dropped."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from condens._errors import NoEstimateError, warn
from condens._types import Booleans, Floats
from condens.finance._black import black_price, implied_spread, price_ceiling
from condens.finance._checks import DAYS_PER_YEAR
from condens.finance._quotes import Quotes
from condens.finance._table import pd

FEWEST_DAYS = 7
PARITY_WINDOW = 0.1
FEWEST_PAIRS = 3
CHEAPEST_QUOTE = 1e-4
CHEAPEST_VOL_QUOTE = 1e-7
LEAST_TIME_VALUE = 0.1
PLAUSIBLE_VOLS = (0.005, 4.0)

Columns = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Expiry:
    """The kept quotes of one expiry, in order of strike.

    Attributes
    ----------
    days : int or float
    forward, discount : float
    forward_from : {"parity", "given", "carry"}
    strike, implied_vol : ndarray
    """

    days: float
    forward: float
    discount: float
    forward_from: str
    strike: Floats = field(repr=False)
    implied_vol: Floats = field(repr=False)

    @property
    def maturity(self) -> float:
        """The time to expiry, in years."""
        return self.days / DAYS_PER_YEAR

    @property
    def log_strike(self) -> Floats:
        """ln(strike / forward)."""
        return np.log(self.strike / self.forward)

    @property
    def spread(self) -> Floats:
        """The implied volatilities times the root of the maturity."""
        return self.implied_vol * np.sqrt(self.maturity)

    @property
    def atm_vol(self) -> float:
        """The implied volatility at the forward."""
        return float(np.interp(0, self.log_strike, self.implied_vol))


class Cleaner:
    """Turns quotes into `expiries`, and counts in `dropped` each quote's first fault."""

    def __init__(self, quotes: Quotes, dividend_yield: float | None) -> None:
        self.spot, self.dividend_yield = quotes.spot, dividend_yield
        self.dropped: Counter[str] = Counter()
        rows = self._usable(quotes.rows).sort_values(["strike", "side"], kind="stable")
        table = {name: rows[name].to_numpy(dtype=float) for name in rows if name != "root"}
        expiries = (
            self._expiry({name: column[table["days"] == days] for name, column in table.items()})
            for days in np.unique(table["days"])
        )
        self.expiries = tuple(expiry for expiry in expiries if expiry is not None)
        if not self.expiries:
            advice = " Pass rate=." if self.dropped["no rate, and too few pairs for parity"] else ""
            raise NoEstimateError(f"No quote is usable: {dict(+self.dropped)}.{advice}")
        typical = np.median([expiry.atm_vol for expiry in self.expiries])
        if not PLAUSIBLE_VOLS[0] < typical < PLAUSIBLE_VOLS[1]:
            advice = (
                "Prices must be in index points, as the strikes are, and not per contract."
                if "price" in rows
                else "A % sign, in a cell or the column's name, divides by 100."
            )
            raise ValueError(f"The quotes give a volatility of {typical:.2%}. {advice}")
        first = self.expiries[0]
        if abs(np.log(first.forward / self.spot)) > 0.02 + 0.2 * first.maturity:
            warn(
                f"The forward at {first.days} days is {first.forward:g}, far from the spot of "
                f"{self.spot:g}. Is the spot of the same moment as the quotes?"
            )
        assumed = [expiry.days for expiry in self.expiries if expiry.forward_from == "carry"]
        if assumed and dividend_yield is None:
            warn(
                f"Put-call parity gives no forward at {assumed} days, so the index is taken to "
                "pay no dividends. Pass dividend_yield= (0 for the DAX) or forward=."
            )

    def _count(self, faults: dict[str, Booleans]) -> Booleans:
        """Which quotes have none of the faults."""
        kept = np.array(True)
        for reason, faulty in faults.items():
            self.dropped[reason] += int(np.count_nonzero(kept & faulty))
            kept = kept & ~faulty
        return kept

    def _usable(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows without a fault that shows before the forward is known."""
        surface = "implied_vol" in rows
        values = [name for name in ("bid", "ask", "price", "implied_vol") if name in rows]
        needed = ["days", "strike", *values, *([] if surface else ["side"])]
        fewest_days = 1 if surface else FEWEST_DAYS
        faults = {
            "missing value": ~np.isfinite(rows[needed].to_numpy(dtype=float)).all(axis=1),
            "strike not positive": rows["strike"] <= 0,
            "duplicate": rows.duplicated(),
            f"{values[0].replace('_', ' ')} not positive": rows[values[0]] <= 0,
        }
        if "bid" in rows:
            faults["ask below bid"] = rows["ask"] < rows["bid"]
            rows = rows.assign(price=(rows["bid"] + rows["ask"]) / 2)
        faults[f"expires before day {fewest_days}"] = rows["days"] < fewest_days
        rows = rows[self._count({reason: np.asarray(bad) for reason, bad in faults.items()})]
        if rows["root"].nunique() > 1:
            # Roots that share a day, as SPX and SPXW do, settle hours apart.
            busiest = rows.groupby("days")["root"].transform(lambda roots: roots.mode().iloc[0])
            rows = rows[self._count({"second root": (rows["root"] != busiest).to_numpy()})]
        return rows

    def _expiry(self, quotes: Columns) -> Expiry | None:
        days, strike = float(quotes["days"][0]), quotes["strike"]
        days = int(days) if days.is_integer() else days
        terms = self._forward(quotes, days)
        if terms is None:
            self.dropped["no rate, and too few pairs for parity"] += len(strike)
            return None
        forward, discount, source = terms
        k, root_maturity = np.log(strike / forward), np.sqrt(days / DAYS_PER_YEAR)
        in_the_money = quotes["side"] == np.where(k < 0, 1, -1)
        if "implied_vol" in quotes:
            vol = quotes["implied_vol"]
            price = black_price(k, vol * root_maturity)
            kept = self._count(
                {
                    "in the money": in_the_money & np.isin(strike, strike[~in_the_money]),
                    "price too small": price < CHEAPEST_VOL_QUOTE,
                    "price above its bound": price > 0.999 * price_ceiling(k),
                }
            )
            vol = vol[kept]
        else:
            full_price = quotes["price"] / (discount * forward)
            price = full_price - in_the_money * np.abs(np.expm1(k))
            kept = self._count(
                {
                    "in the money": in_the_money & (source == "parity"),
                    "too little time value": price < LEAST_TIME_VALUE * full_price,
                    "price too small": price < CHEAPEST_QUOTE,
                    "price above its bound": price >= price_ceiling(k),
                    "spread wider than the mid": quotes.get("ask", 0) - quotes.get("bid", 0)
                    > quotes["price"],
                }
            )
            vol = implied_spread(k[kept], price[kept]) / root_maturity
        return Expiry(days, forward, discount, source, strike[kept], vol) if kept.any() else None

    def _forward(self, quotes: Columns, days: float) -> tuple[float, float, str] | None:
        """The forward, the discount factor and the forward's source, if they can be had."""
        maturity = days / DAYS_PER_YEAR
        rate, given = _median(quotes["rate"]), _median(quotes["forward"])
        discount = float(np.exp(-rate * maturity))
        strike, gap = self._pairs(quotes)
        if len(strike) >= FEWEST_PAIRS:
            # The median slope between distant strikes shrugs off a stale quote.
            half = len(strike) // 2
            slope = np.median((gap[half:] - gap[:-half]) / (strike[half:] - strike[:-half]))
            _check_parity(-slope, rate, days)
            if np.isnan(rate) and abs(slope + 1) < 0.05 + 0.3 * maturity and slope < 0:
                discount = -float(slope)
            if not np.isnan(discount):
                return float(np.median(strike + gap / discount)), discount, "parity"
        if not np.isnan(given) and "implied_vol" in quotes:
            return given, float(np.nan_to_num(discount, nan=1.0)), "given"
        if np.isnan(rate):
            return None
        if not np.isnan(given):
            return given, discount, "given"
        carry = rate - (self.dividend_yield or 0)
        return float(self.spot * np.exp(carry * maturity)), discount, "carry"

    def _pairs(self, quotes: Columns) -> tuple[Floats, Floats]:
        """The strikes near the spot that have both sides, and call minus put at each."""
        if "price" not in quotes:
            return np.empty(0), np.empty(0)
        near = np.abs(np.log(quotes["strike"] / self.spot)) <= PARITY_WINDOW
        strike, which = np.unique(quotes["strike"][near], return_inverse=True)
        cell = 2 * which + (quotes["side"][near] > 0)
        counts = np.bincount(cell, minlength=2 * len(strike)).reshape(-1, 2)
        totals = np.bincount(cell, quotes["price"][near], 2 * len(strike)).reshape(-1, 2)
        paired = counts.all(axis=1)
        put, call = (totals[paired] / counts[paired]).T
        return strike[paired], call - put


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan


def _check_parity(discount: float, rate: float, days: float) -> None:
    """Refuse the mistakes of labels and units that parity's own discount factor reveals."""
    if -1.2 < discount < -0.5:
        raise ValueError(
            f"At {days} days calls gain on puts as the strike rises: are they swapped?"
        )
    if days < 30 or rate < 0.08 or discount <= 0:
        return
    implied = -np.log(discount) * DAYS_PER_YEAR / days
    if abs(implied - rate / 100) < rate / 4:
        raise ValueError(
            f"The rate, {rate:g}, looks like a percentage: at {days} days put-call parity implies "
            f"{implied:.4f}. Give a fraction, or no rate."
        )

"""From one day's quotes to smiles, with the first fault of each quote that is dropped."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._errors import NoEstimateError, warn
from condens._types import Booleans, Floats, Integers
from condens.finance._options.american import american_total_vol, exercise_premium
from condens.finance._options.arbitrage import breaks_arbitrage
from condens.finance._options.black import black_price, black_vega, price_ceiling
from condens.finance._options.expiry import Expiry, smile_noise
from condens.finance._options.parity import MIN_PAIRS, Pairs, near_the_money
from condens.finance._options.style import find_terms
from condens.finance._options.terms import Terms
from condens.finance._reading.cells import pd
from condens.finance._reading.quotes import Quotes
from condens.finance._units import DAYS_PER_YEAR

MIN_DAYS = 7
MIN_TIME_VALUE = 0.1  # As a share of the price.
MAX_ARBITRAGE_SHARE = 0.25
PLAUSIBLE_VOLS = (0.005, 4.0)
NO_RATE = "no rate, and too few pairs for parity"

# These are shares of the forward.
MIN_PRICE = 1e-4
MIN_SURFACE_PRICE = 1e-7
MIN_HALF_SPREAD = 2e-5
PRICE_ERROR = 1e-4  # It stands for the half-spread of a price that has no bid and ask.
FORWARD_ERROR = 5e-3

# And these are volatilities, by which a quote may contradict its neighbours.
SLACK_BEYOND_SPREAD = 0.001
SLACK_WITHOUT_SPREAD = (0.01, 0.04)  # Four times the smile's noise, within these limits.
MAX_IGNORED_PREMIUM = 0.005


class Cleaner:
    """Turns quotes into `expiries`. `reason` has each quote's first fault, or "" if it is kept."""

    def __init__(self, quotes: Quotes, dividend_yield: float | None) -> None:
        self.spot = quotes.spot
        self.dividend_yield = dividend_yield
        self.rows = quotes.rows.sort_values(["days", "strike", "side"], kind="stable")
        self.numbers = {
            name: column.to_numpy(dtype=float)
            for name, column in self.rows.items()
            if name != "root"
        }
        self.is_surface = "implied_vol" in self.rows
        self.reason = np.full(len(self.rows), "", dtype=object)
        self.kept = np.arange(len(self.rows))

        self._drop_broken_rows()
        self._drop_other_contracts()
        self._require_quotes()
        self.days = np.unique(self._column("days"))
        self.terms, self.forward_from = self._find_terms()
        self._drop({NO_RATE: np.isnan(self.terms.forward)[self._expiry()]})
        smiles = self._surface() if self.is_surface else self._implied_surface()
        self._require_quotes()
        self.expiries = self._consistent_expiries(*smiles)
        self._check_units()
        self._warn_of_assumptions()

    def dropped_quotes(self) -> dict[str, NDArray[Any]]:
        """The columns of a table of the dropped quotes."""
        dropped = self.reason != ""
        rows = {name: column[dropped] for name, column in self.numbers.items()}
        sides = np.select([rows["side"] > 0, rows["side"] < 0], ["call", "put"], "")
        values = [name for name in ("bid", "ask", "price", "implied_vol") if name in rows]
        return {
            "days": rows["days"],
            "type": sides,
            **{name: rows[name] for name in ("strike", *values)},
            "reason": self.reason[dropped],
        }

    def _column(self, name: str) -> Floats:
        """A column of the quotes that are kept so far."""
        return self.numbers[name][self.kept]

    def _expiry(self) -> Integers:
        return np.searchsorted(self.days, self._column("days"))

    def _half_spread(self) -> Floats:
        if "bid" not in self.rows:
            return np.zeros(len(self.kept))
        return (self._column("ask") - self._column("bid")) / 2

    def _mid(self) -> Floats:
        if "bid" not in self.rows:
            return self._column("price")
        return (self._column("ask") + self._column("bid")) / 2

    def _drop(self, faults: dict[str, Booleans]) -> Booleans:
        """Drop the quotes with any of the faults, and say which of those kept so far remain."""
        remain = np.ones(len(self.kept), dtype=bool)
        for reason, faulty in faults.items():
            self.reason[self.kept[remain & faulty]] = reason
            remain &= ~faulty
        self.kept = self.kept[remain]
        return remain

    def _require_quotes(self) -> None:
        if len(self.kept) == 0:
            counts = pd.Series(self.reason).value_counts().to_dict()
            advice = " Pass rate=." if NO_RATE in counts else ""
            raise NoEstimateError(f"No quote is usable: {counts}.{advice}")

    def _drop_broken_rows(self) -> None:
        values = [name for name in ("bid", "ask", "price", "implied_vol") if name in self.rows]
        needed = ["days", "strike", *values, *([] if self.is_surface else ["side"])]
        min_days = 1 if self.is_surface else MIN_DAYS
        faults = {
            "missing value": ~np.isfinite([self._column(name) for name in needed]).all(axis=0),
            "strike not positive": self._column("strike") <= 0,
            "duplicate": self.rows.duplicated().to_numpy(),
            f"{values[0].replace('_', ' ')} not positive": self._column(values[0]) <= 0,
            "ask below bid": self._half_spread() < 0,
            "price above its bound": self._column(values[-1]) > 1e6 * max(self.spot, 1),
            f"expires before day {min_days}": self._column("days") < min_days,
        }
        self._drop(faults)

    def _drop_other_contracts(self) -> None:
        self._drop({"another contract": self._column("nonstandard") > 0})
        rows = self.rows.iloc[self.kept]
        if rows["root"].nunique() < 2 and rows["am_settlement"].nunique() < 2:
            return
        # A split or a merger leaves contracts on a basket, whose root gains a digit: AAPL1.
        roots = rows["root"]
        adjusted = roots.str.contains(r"\d$") & roots.str[:-1].isin(roots.unique())
        family = roots.str[:3]
        foreign = (family != "") & (family != family[~adjusted].mode().iloc[0])
        rows = rows[self._drop({"another contract": (adjusted | foreign).to_numpy(dtype=bool)})]
        # Roots that share a day, as SPX and SPXW do, settle hours apart.
        series = rows["root"] + rows["am_settlement"].astype(str)
        busiest = series.groupby(rows["days"]).transform(lambda each: each.mode().iloc[0])
        self._drop({"second root": (series != busiest).to_numpy(dtype=bool)})

    def _find_terms(self) -> tuple[Terms, NDArray[np.str_]]:
        """Each expiry's terms, and where its forward is from. The forward is NaN without a rate."""
        given = self.rows.iloc[self.kept].groupby("days")[["rate", "forward", "american"]].median()
        rate, forward, american = given.to_numpy(dtype=float, copy=True).T
        maturity = self.days / DAYS_PER_YEAR
        self.style_known = ~np.isnan(american)
        source = np.where(np.isnan(forward), "carry", "given").astype("U6")
        if self.is_surface:  # Volatilities at a given forward need no rate.
            rate[np.isnan(rate) & (source == "given")] = 0
        grown = self.spot * np.exp((rate - (self.dividend_yield or 0)) * maturity)
        forward = np.where(np.isnan(forward) | np.isnan(rate), grown, forward)
        terms = Terms(self.spot, maturity, rate, forward, american > 0.5)

        paired, pairs = self._pairs()
        if len(paired) == 0:
            return self._with_underlying_from_arguments(terms), source
        known = Terms(
            self.spot, maturity[paired], rate[paired], forward[paired], terms.american[paired]
        )
        fitted = find_terms(pairs, known, self.style_known[paired])
        source[paired] = "parity"
        rate[paired] = fitted.rate
        forward[paired] = fitted.forward
        style = np.where(self.style_known, terms.american, fitted.american.any())
        terms = replace(
            terms,
            american=style,
            underlying=fitted.underlying,
            dividend_dates=fitted.dividend_dates,
        )
        return terms, source

    def _with_underlying_from_arguments(self, terms: Terms) -> Terms:
        """A yield is taken as steady, and a forward that equals the spot as a future's."""
        if self.dividend_yield:
            return replace(terms, underlying="yield")
        if np.allclose(terms.forward, self.spot, rtol=1e-4):
            return replace(terms, underlying="future")
        return terms

    def _pairs(self) -> tuple[Integers, Pairs]:
        """The expiries that have enough strikes with both sides, and their pairs."""
        found: dict[int, Pairs] = {}
        if not self.is_surface:
            floor = MIN_HALF_SPREAD if "bid" in self.rows else PRICE_ERROR
            error = np.maximum(self._half_spread(), floor * self.spot)
            expiry, strike, mid = self._expiry(), self._column("strike"), self._mid()
            # The rows are sorted, so a put comes just before its call.
            same_strike = (np.diff(expiry) == 0) & (np.diff(strike) == 0)
            put = np.flatnonzero(same_strike & (np.diff(self._column("side")) > 0))
            call = put + 1
            both = np.hypot(error[call], error[put])
            pairs = Pairs(expiry[put], strike[put], mid[call], mid[put], both)
            for j in np.flatnonzero(np.bincount(pairs.expiry) >= MIN_PAIRS).tolist():
                each = pairs.take(pairs.expiry == j)
                each = each.take(near_the_money(each))
                found[j] = each._replace(expiry=np.full(len(each.strike), len(found)))
        if not found:
            return np.array([], dtype=np.intp), Pairs(*np.empty((5, 0)))
        return np.array(list(found)), Pairs(*map(np.concatenate, zip(*found.values(), strict=True)))

    def _moneyness(self) -> tuple[Floats, Booleans]:
        """ln(strike / forward), and whether each option is in the money."""
        k = np.log(self._column("strike") / self.terms.forward[self._expiry()])
        return k, self._column("side") == np.where(k < 0, 1, -1)

    def _surface(self) -> tuple[Floats, Floats]:
        """The total volatilities of a table that gives volatilities, and their half-spreads."""
        k, in_the_money = self._moneyness()
        total_vol = self._column("implied_vol") * np.sqrt(self.terms.maturity[self._expiry()])
        price = black_price(k, total_vol)
        # The rows are sorted, so the quotes of one expiry and strike are neighbours.
        moves = (np.diff(self._column("days")) != 0) | (np.diff(self._column("strike")) != 0)
        place = np.cumsum(np.append(False, moves))[: len(k)]
        has_other_side = np.bincount(place, ~in_the_money)[place] > 0
        remain = self._drop(
            {
                "in the money": in_the_money & has_other_side,
                "price too small": price < MIN_SURFACE_PRICE,
                "price above its bound": price > 0.999 * price_ceiling(k),
            }
        )
        return total_vol[remain], np.zeros(len(self.kept))

    def _implied_surface(self) -> tuple[Floats, Floats]:
        """The total volatilities that the prices imply, and the prices' half-spreads."""
        k, in_the_money = self._moneyness()
        expiry = self._expiry()
        unit = (self.terms.discount * self.terms.forward)[expiry]
        price = self._mid() / unit
        half_spread = self._half_spread() / unit
        time_value = price - in_the_money * np.abs(np.expm1(k))
        remain = self._drop(
            {
                "price below its bound": time_value + half_spread < -FORWARD_ERROR - 0.05 * price,
                "in the money": in_the_money & (self.forward_from[expiry] == "parity"),
                "too little time value": time_value < MIN_TIME_VALUE * price,
                "price too small": time_value < MIN_PRICE,
                "price above its bound": time_value >= price_ceiling(k),
                "spread wider than the mid": 2 * half_spread > price,
            }
        )
        k, time_value, half_spread = k[remain], time_value[remain], half_spread[remain]
        carry = self.terms.carry(self._expiry())
        total_vol = american_total_vol(self._column("side"), k, time_value, carry)
        # An option that is about to be exercised is worth the same at any volatility.
        remain = self._drop({"too little time value": black_price(k, total_vol) < time_value / 3})
        rounding = self._tick() / 2 / (self.terms.discount * self.terms.forward)[self._expiry()]
        return total_vol[remain], np.maximum(half_spread[remain], rounding)

    def _tick(self) -> float:
        """The step to which prices without a bid and an ask were rounded, if any."""
        if "bid" in self.rows or len(self.kept) == 0:
            return 0.0
        steps = self._mid() * 1e4
        whole = np.abs(steps - steps.round()) < 1e-6 * (1 + steps / 10)
        return float(np.gcd.reduce(steps.round().astype(np.int64)) / 1e4) if whole.all() else 0.0

    def _consistent_expiries(self, total_vol: Floats, half_spread: Floats) -> tuple[Expiry, ...]:
        k, expiry, strike = self._moneyness()[0], self._expiry(), self._column("strike")
        root_maturity = np.sqrt(self.terms.maturity[expiry])
        price = black_price(k, total_vol)
        vega = black_vega(k, total_vol) * root_maturity
        vol = total_vol / root_maturity

        expiries = []
        faulty = np.zeros(len(k), dtype=bool)
        for rows in np.split(np.arange(len(k)), np.flatnonzero(np.diff(expiry)) + 1):
            allowed = half_spread[rows] + self._slack(k[rows], vol[rows]) * vega[rows]
            faulty[rows] = breaks_arbitrage(k[rows], price[rows], allowed + MIN_HALF_SPREAD)
            j, rows = expiry[rows[0]], rows[~faulty[rows]]
            days = float(self.days[j])
            expiries.append(
                Expiry(
                    days=int(days) if days.is_integer() else days,
                    forward=float(self.terms.forward[j]),
                    discount=float(self.terms.discount[j]),
                    forward_from=str(self.forward_from[j]),
                    exercise="american" if self.terms.american[j] else "european",
                    strike=strike[rows],
                    implied_vol=vol[rows],
                    vol_error=half_spread[rows] / vega[rows],
                )
            )
        self._drop({"arbitrage against its neighbours": faulty})
        if faulty.mean() > MAX_ARBITRAGE_SHARE and faulty.sum() > 2:
            warn(
                f"{faulty.mean():.0%} of the usable quotes contradict their neighbours, so the "
                "rest may be wrong too. Are they stale, or of several days or underlyings?"
            )
        return tuple(expiries)

    def _slack(self, k: Floats, vol: Floats) -> float:
        if "bid" in self.rows:
            return SLACK_BEYOND_SPREAD
        return float(np.clip(4 * smile_noise(k, vol, np.ones(len(k))), *SLACK_WITHOUT_SPREAD))

    def _check_units(self) -> None:
        typical = np.median([expiry.atm_vol for expiry in self.expiries])
        if not PLAUSIBLE_VOLS[0] < typical < PLAUSIBLE_VOLS[1]:
            advice = (
                "A % sign, in a cell or the column's name, divides by 100."
                if self.is_surface
                else "Prices must be in index points, as the strikes are, and not per contract."
            )
            raise ValueError(f"The quotes give a volatility of {typical:.2%}. {advice}")

    def _warn_of_assumptions(self) -> None:
        first = self.expiries[0]
        if abs(np.log(first.forward / self.spot)) > 0.02 + 0.2 * first.maturity:
            warn(
                f"The forward at {first.days} days is {first.forward:g}, far from the spot of "
                f"{self.spot:g}. Is the spot of the same moment as the quotes?"
            )
        carried = [expiry.days for expiry in self.expiries if expiry.forward_from == "carry"]
        if carried and self.dividend_yield is None:
            warn(
                f"Put-call parity gives no forward at {carried} days, so the underlying is taken "
                "to pay no dividends. Pass dividend_yield= (0 for the DAX) or forward=."
            )
        style_told = self.is_surface or self.style_known.all() or "parity" in self.forward_from
        if not style_told and (premium := self._largest_premium()) > MAX_IGNORED_PREMIUM:
            warn(
                "Put-call parity cannot tell the style without calls and puts at the same strikes, "
                "so the options are taken to be European. Early exercise would be worth up to "
                f"{100 * premium:.1f} volatility points. Pass exercise='european' or 'american'."
            )

    def _largest_premium(self) -> float:
        """What early exercise would add to an at-the-money volatility, on the sides quoted."""
        terms = replace(self.terms, american=np.ones(len(self.days), dtype=bool))
        expiry = np.searchsorted(self.days, [each.days for each in self.expiries])
        root_maturity = np.sqrt(terms.maturity[expiry])
        total_vol = root_maturity * [each.atm_vol for each in self.expiries]
        k = np.zeros(len(expiry))
        premiums = [
            exercise_premium(k + side, k, total_vol, terms.carry(expiry))
            for side in np.unique(self._column("side"))
        ]
        return float(np.max(premiums / (black_vega(k, total_vol) * root_maturity)))

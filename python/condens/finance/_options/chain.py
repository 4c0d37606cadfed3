"""One day's option quotes on one underlying."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._saving.saved import Saved
from condens._types import State
from condens.finance._options.black import black_price
from condens.finance._options.cleaning import Cleaner
from condens.finance._options.expiry import Expiry
from condens.finance._reading.cboe import spot_and_date
from condens.finance._reading.cells import pd
from condens.finance._reading.files import as_frame, read_file
from condens.finance._reading.layouts import QUOTE_NAMES, layout_of
from condens.finance._reading.quotes import read_quotes
from condens.finance._units import SAME_HORIZON, read_days, read_rate


@dataclass(frozen=True, eq=False, repr=False)
class OptionChain(Saved):
    """One day's options on one index, fund, stock or future, as cleaned smiles.

    Make one with `from_frame`, `from_csv`, `from_yfinance` or `from_cboe`. Print it to see each
    expiry's forward, rate and style, and what was dropped.

    Attributes
    ----------
    spot : float
        The price of the underlying.
    date : datetime.date or None
        The trading day of the quotes.
    expiries : tuple of Expiry
    dropped : dict
        The number of quotes dropped for each reason. `dropped_quotes` lists them.
    """

    spot: float
    date: datetime.date | None
    expiries: tuple[Expiry, ...]
    dropped: dict[str, int]
    _dropped_quotes: dict[str, NDArray[Any]]

    @classmethod
    def from_frame(
        cls,
        quotes: Any,
        *,
        spot: float | None = None,
        date: object = None,
        rate: float | str | None = None,
        dividend_yield: float | str | None = None,
        forward: float | Mapping[float, float] | None = None,
        days: float | None = None,
        expiry: object = None,
        use: str | None = None,
        exercise: str = "auto",
        columns: Mapping[Hashable, str] | None = None,
    ) -> OptionChain:
        """Clean a table of quotes.

        Parameters
        ----------
        quotes : data frame, dict of columns, or list of data frames
            Needs `strike`; `days`, `years` or `expiry`; and `bid` and `ask`, or `price`, or
            `implied_vol`. Prices need `type` too, or columns such as `call_bid` and `put_bid`.
            `spot`, `date`, `rate`, `forward` and `exercise` are read if present. Names may have
            any case and spacing, and their usual synonyms are known.
        spot : float, optional
            The price of the underlying, in place of the column. For options on a future, it is
            the future's price.
        date : date or str, optional
            The day of the quotes. It selects from a table of several days.
        rate, dividend_yield : float or str, optional
            A year, continuously compounded: 0.05 or "5%". With no rate, put-call parity gives
            one smooth curve of rates. The yield serves only expiries without pairs for parity.
        forward : float or dict, optional
            For expiries without pairs for parity: a forward, or one for each number of days.
        days, expiry : optional
            The calendar days to expiry, or its date, for a table that has neither.
        use : {"bid_ask", "price", "implied_vol", "last"}, optional
            By default the first that the table has, but never last prices, which may be stale.
        exercise : {"auto", "european", "american"}
            By default the table's column, or else the style that fits put-call parity. American
            prices are converted to the European ones with the same volatility.
        columns : dict, optional
            From the table's names to those above, such as ``{"Basispreis": "strike"}``.

        Returns
        -------
        OptionChain

        Raises
        ------
        NotIdentifiedError
            If there is no `rate`, and the quotes cannot tell it.

        Examples
        --------
        >>> quotes = {
        ...     "Strike": [95, 100, 105],
        ...     "Call": [7.10, 3.80, 1.60],
        ...     "Put": [1.60, 3.30, 6.10],
        ... }
        >>> chain = OptionChain.from_frame(quotes, spot=100, days=60, rate=0)
        >>> round(chain.expiry(60).forward, 2), chain.dropped
        (100.5, {'in the money': 3})
        """
        if dividend_yield is not None:
            dividend_yield = read_rate("dividend_yield", dividend_yield)
        read = read_quotes(
            quotes,
            spot=spot,
            date=date,
            rate=rate,
            forward=forward,
            days=days,
            expiry=expiry,
            use=use,
            exercise=exercise,
            columns=columns,
        )
        cleaner = Cleaner(read, dividend_yield)
        dropped = cleaner.dropped_quotes()
        counts = dict(Counter(dropped["reason"]).most_common())
        return cls(read.spot, read.date, cleaner.expiries, counts, dropped)

    @classmethod
    def from_csv(
        cls,
        path: str | PathLike[str],
        *,
        read_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> OptionChain:
        """Read a CSV file, such as those of CBOE, OptionMetrics, Barchart and India's NSE.

        Parameters
        ----------
        path : str or path
            Lines above the table's header are skipped.
        read_options : dict, optional
            Arguments of `pandas.read_csv`, such as ``{"encoding": "utf-16"}``.
        **options
            Those of `from_frame`.
        """
        headings = [*QUOTE_NAMES["strike"], "calls", *(options.get("columns") or ())]
        title, frame = read_file(path, headings, read_options)
        if title and layout_of(frame).name == "CBOE":
            options |= spot_and_date(title, options.get("spot"), options.get("date"))
        return cls.from_frame(frame, **options)

    @classmethod
    def from_yfinance(cls, calls: Any, puts: Any, **options: Any) -> OptionChain:
        """Read the two frames of yfinance's ``Ticker.option_chain``, of one expiry or several.

        They hold no spot and no date: pass ``spot=`` and ``date=``, and any other option of
        `from_frame`. The expiry is read from the contract symbols. A date on which the US
        exchanges are closed stands for the trading day before it.
        """
        sides = {"calls": calls, "puts": puts}
        frames = [as_frame(frame, name).assign(type=name) for name, frame in sides.items()]
        return cls.from_frame(frames, **options)

    @classmethod
    def from_cboe(cls, path: str | PathLike[str], **options: Any) -> OptionChain:
        """Read CBOE's ``quotedata.csv``, with the options of `from_csv`.

        The spot and the time come from the file's first lines. A file saved before the open, or
        on a weekend or holiday, holds the quotes of the trading day before, and is dated so.
        Where two roots share an expiry, as SPX and SPXW do, the one with more quotes is kept.
        """
        return cls.from_csv(path, **options)

    @property
    def days(self) -> tuple[float, ...]:
        """The calendar days to each expiry, in order."""
        return tuple(expiry.days for expiry in self.expiries)

    def expiry(self, days: float) -> Expiry:
        """The quotes that expire in `days` calendar days, give or take half a day."""
        if (expiry := self._expiry_near(read_days(days))) is None:
            raise ValueError(f"No expiry is {days} days away; they are at {list(self.days)} days")
        return expiry

    def to_frame(self) -> pd.DataFrame:
        """The kept quotes, each as the European, out-of-the-money option at its strike."""
        frames = []
        for expiry in self.expiries:
            price = black_price(expiry.log_strike, expiry.total_vol)
            columns = {
                "days": expiry.days,
                "type": np.where(expiry.strike < expiry.forward, "put", "call"),
                "strike": expiry.strike,
                "price": expiry.discount * expiry.forward * price,
                "implied_vol": expiry.implied_vol,
                "forward": expiry.forward,
                "rate": expiry.rate,
                "exercise": "european",
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def dropped_quotes(self) -> pd.DataFrame:
        """The quotes that `dropped` counts: days, type, strike, the prices, and the `reason`."""
        return pd.DataFrame(self._dropped_quotes)

    def __len__(self) -> int:
        return sum(len(expiry.strike) for expiry in self.expiries)

    def __repr__(self) -> str:
        day = f" of {self.date}" if self.date else ""
        lines = [
            f"OptionChain{day}: spot {self.spot:g}, {len(self)} quotes kept",
            "  days  quotes     forward  from       rate  exercise  at-the-money vol",
        ]
        for expiry in self.expiries:
            lines.append(
                f"{expiry.days:6g}{len(expiry.strike):8d}{expiry.forward:12.2f}  "
                f"{expiry.forward_from:7}{expiry.rate:8.2%}  {expiry.exercise}  "
                f"{expiry.atm_vol:.2%}"
            )
        lines += [f"  dropped {count}: {reason}" for reason, count in self.dropped.items()]
        return "\n".join(lines)

    def _expiry_near(self, days: float) -> Expiry | None:
        nearest = min(self.expiries, key=lambda expiry: abs(expiry.days - days))
        return nearest if abs(nearest.days - days) <= SAME_HORIZON else None

    def _save(self) -> State:
        return {
            "spot": self.spot,
            "date": self.date,
            "expiries": self.expiries,
            "dropped": self.dropped,
            "dropped_quotes": self._dropped_quotes,
        }

    def _restore(self, state: State) -> None:
        OptionChain.__init__(
            self,
            spot=state["spot"],
            date=state["date"],
            expiries=state["expiries"],
            dropped=state["dropped"],
            _dropped_quotes=state["dropped_quotes"],
        )


def require_chain(chain: object) -> OptionChain:
    if not isinstance(chain, OptionChain):
        raise ValueError(
            f"chain must be an OptionChain, as from OptionChain.from_frame(quotes); "
            f"got {type(chain).__name__}"
        )
    return chain

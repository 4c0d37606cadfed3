"""One day's option quotes on one index."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from condens._saving.saved import Saved
from condens.finance._black import black_price
from condens.finance._cboe import read_cboe
from condens.finance._checks import horizon
from condens.finance._cleaning import Cleaner, Expiry
from condens.finance._layout import SPELLINGS
from condens.finance._quotes import annual_rate, read_quotes
from condens.finance._table import as_frame, pd, read_csv


@dataclass(frozen=True, eq=False, repr=False)
class OptionChain(Saved):
    """One day's European options on one index, cleaned, with forwards and implied volatilities.

    Make one with `from_frame`, `from_csv`, `from_yfinance` or `from_cboe`, and print it to see
    what was kept and what was dropped.

    Attributes
    ----------
    spot : float
    date : datetime.date or None
    expiries : tuple of Expiry
    dropped : dict
        The number of quotes dropped for each reason.
    """

    spot: float
    date: datetime.date | None
    expiries: tuple[Expiry, ...]
    dropped: dict[str, int]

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
    ) -> OptionChain:
        """Clean a table of quotes.

        Parameters
        ----------
        quotes : data frame, dict of columns, or list of data frames
            Needs `strike`; `days`, `years` or `expiry`; and `bid` and `ask`, or `price`, or
            `implied_vol`. Prices need `type` too, or columns such as `call_bid` and `put_bid`.
            `spot`, `date`, `rate` and `forward` are read if present. Names may have any case
            and spacing, and their usual synonyms are known.
        spot : float, optional
            The level of the index, in place of the column.
        date : date or str, optional
            The day of the quotes. It selects from a table of several days.
        rate, dividend_yield : float or str, optional
            A year, continuously compounded: 0.05 or "5%". With no rate, put-call parity gives
            the discount factor. The yield serves only expiries without pairs for parity.
        forward : float or dict, optional
            For expiries without pairs for parity: a forward, or one for each number of days.
        days, expiry : optional
            The calendar days to expiry, or its date, for a table that has neither.
        use : {"bid_ask", "price", "implied_vol", "last"}, optional
            By default the first that the table has, but never last prices, which may be stale.

        Examples
        --------
        >>> quotes = {
        ...     "Strike": [95, 100, 105],
        ...     "Call": [7.10, 3.80, 1.60],
        ...     "Put": [1.60, 3.30, 6.10],
        ... }
        >>> chain = OptionChain.from_frame(quotes, spot=100, days=60, rate=0)
        >>> chain.expiry(60).forward, chain.dropped
        (100.5, {'in the money': 3})
        """
        if dividend_yield is not None:
            dividend_yield = annual_rate("dividend_yield", dividend_yield)
        read = read_quotes(
            quotes,
            spot=spot,
            date=date,
            rate=rate,
            forward=forward,
            days=days,
            expiry=expiry,
            use=use,
        )
        cleaner = Cleaner(read, dividend_yield)
        return cls(read.spot, read.date, cleaner.expiries, dict(+cleaner.dropped))

    @classmethod
    def from_csv(cls, path: str | PathLike[str], **options: Any) -> OptionChain:
        """Read a CSV file with the columns and options of `from_frame`."""
        return cls.from_frame(read_csv(path, SPELLINGS["strike"])[1], **options)

    @classmethod
    def from_yfinance(cls, calls: Any, puts: Any, **options: Any) -> OptionChain:
        """Read the two frames of yfinance's ``Ticker.option_chain``, of one expiry or several.

        They hold no spot and no date: pass ``spot=`` and ``date=``, and any other option of
        `from_frame`. The expiry is read from the contract symbols.
        """
        sides = {"calls": calls, "puts": puts}
        frames = [as_frame(frame, name).assign(type=name) for name, frame in sides.items()]
        return cls.from_frame(frames, **options)

    @classmethod
    def from_cboe(cls, path: str | PathLike[str], **options: Any) -> OptionChain:
        """Read CBOE's ``quotedata.csv``, with the options of `from_frame`.

        The spot and the date come from the file's first lines. Where two roots share an expiry,
        as SPX and SPXW do, the one with more quotes is kept.
        """
        frame, options = read_cboe(path, options)
        return cls.from_frame(frame, **options)

    @property
    def days(self) -> tuple[float, ...]:
        """The calendar days to each expiry, in order."""
        return tuple(expiry.days for expiry in self.expiries)

    def expiry(self, days: float) -> Expiry:
        """The quotes that expire in `days` calendar days."""
        if horizon(days) not in self.days:
            raise ValueError(f"No expiry is {days} days away; they are at {list(self.days)} days")
        return self.expiries[self.days.index(days)]

    def to_frame(self) -> pd.DataFrame:
        """The kept quotes, each as the out-of-the-money option at its strike."""
        frames = [
            pd.DataFrame(
                {
                    "days": e.days,
                    "type": np.where(e.strike < e.forward, "put", "call"),
                    "strike": e.strike,
                    "price": e.discount * e.forward * black_price(e.log_strike, e.spread),
                    "implied_vol": e.implied_vol,
                    "forward": e.forward,
                    "rate": -np.log(e.discount) / e.maturity,
                }
            )
            for e in self.expiries
        ]
        return pd.concat(frames, ignore_index=True)

    def __len__(self) -> int:
        return sum(len(expiry.strike) for expiry in self.expiries)

    def __repr__(self) -> str:
        day = f" of {self.date}" if self.date else ""
        lines = [
            f"OptionChain{day}: spot {self.spot:g}, {len(self)} quotes kept",
            "  days  quotes     forward  from    at-the-money vol",
            *(
                f"{e.days:6g}{len(e.strike):8d}{e.forward:12.2f}  {e.forward_from:8}{e.atm_vol:.2%}"
                for e in self.expiries
            ),
            *(f"  dropped {count}: {reason}" for reason, count in self.dropped.items()),
        ]
        return "\n".join(lines)


def require_chain(chain: object) -> OptionChain:
    if not isinstance(chain, OptionChain):
        raise ValueError(
            f"chain must be an OptionChain, as from OptionChain.from_frame(quotes); "
            f"got {type(chain).__name__}"
        )
    return chain

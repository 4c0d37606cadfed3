"""Tables as users have them: columns by any spelling, and numbers and dates typed as text."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from condens._runtime.extras import require
from condens._types import Floats

if TYPE_CHECKING:
    import pandas as pd
else:
    pd = require("pandas", "finance")

Dates = NDArray[np.datetime64]

SAMPLE_ROWS = 300

_BLANKS = {"", "-", "--", "–", "—", ".", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "<na>"}
_NOISE = r"[\s$€£¥'’%" + "\u00a0\u202f]"
_WITH_POINT = r"[-+]?(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:e[-+]?\d+)?"
_WITH_COMMA = r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:e[-+]?\d+)?"
_TIME = re.compile(r"(?:t|,?\s+(?:at\s+|@\s*)?)\d{1,2}:\d\d.*")
_DATE_LIKE = r"\d[-/. ]+(?:\d\d?|[a-z]{3,9})[-/., ]+\d|[a-z]{3} \d\d?,? \d{4}|^(?:19|20)\d{6}$"
_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)")


def key(name: object) -> str:
    """A column's name, without case, spacing, punctuation or a unit in brackets."""
    name = name[0] if isinstance(name, tuple) else name
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]|[\W_]", "", str(name).lower())


def text(column: pd.Series) -> pd.Series:
    """The cells in lower case, with "" for every way of writing that there is no value."""
    cells = column.astype("string").fillna("").str.strip().str.lower()
    return cells.mask(cells.isin(_BLANKS), "")


def is_blank(column: pd.Series) -> bool:
    return all(pd.isna(cell) or str(cell).strip().lower() in _BLANKS for cell in column.array)


def refuse_cell(column: pd.Series, bad: Any, expected: str) -> ValueError:
    """The error for the first of the `bad` cells."""
    first = int(np.argmax(bad))
    row = f" in row {column.index[first]}" if len(column) > 1 else ""
    return ValueError(f"{column.name!r} has {str(column.iloc[first])!r}{row}: {expected}")


class Table:
    """A data frame whose columns are looked up by meaning."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.keys = [key(name) for name in frame.columns]

    def find(self, spellings: Iterable[str]) -> pd.Series | None:
        """The column with the first of `spellings` that any column has."""
        for spelling in spellings:
            if self.keys.count(spelling) > 1:
                raise ValueError(f"More than one column is called {spelling!r}: {self.listing}")
            if spelling in self.keys:
                return self.frame.iloc[:, self.keys.index(spelling)]
        return None

    @property
    def listing(self) -> str:
        return f"the columns are {[str(name) for name in self.frame.columns]}"

    def numbers(self, column: pd.Series) -> Floats:
        """The column's values, with NaN for blanks. A % sign, in cell or name, divides by 100."""
        scale = 100.0 if "%" in str(column.name) else 1.0
        if pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(dtype=float, na_value=np.nan) / scale
        written = text(column)
        cells = _without_noise(written)
        decimal, grouping = ",." if self._has_decimal_commas else ".,"
        readable = cells.str.fullmatch(_WITH_COMMA if decimal == "," else _WITH_POINT)
        cells = cells.str.replace(grouping, "").str.replace(decimal, ".")
        values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        bad = (written != "").to_numpy(bool) & (np.isnan(values) | ~readable.to_numpy(bool))
        if bad.any():
            raise refuse_cell(column, bad, f"expected a number such as 1234{decimal}5")
        return values / np.where(written.str.contains("%").to_numpy(bool), 100.0, scale)

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Whether a cell is a number with a decimal comma, and could not be one without."""
        cells = pd.Series(pd.unique(self.frame.head(SAMPLE_ROWS).to_numpy().ravel()))
        cells = _without_noise(text(cells))
        return bool((cells.str.fullmatch(_WITH_COMMA) & ~cells.str.fullmatch(_WITH_POINT)).any())


def _without_noise(cells: pd.Series) -> pd.Series:
    return cells.str.replace(_NOISE, "", regex=True).str.replace("−", "-")


def dates(column: pd.Series) -> Dates:
    """The column's calendar days, with NaT for blanks. A time zone's own day is kept."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    codes, spellings = pd.factorize(text(column))
    spellings = [_TIME.sub("", spelling).removesuffix(".0") for spelling in spellings]
    parts = [match for match in map(_NUMERIC_DATE.fullmatch, spellings) if match]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in parts)
    if not day_first and all(int(match[3]) <= 12 for match in parts):
        for match in parts:
            if int(match[1]) != int(match[3]):
                ambiguous = codes == spellings.index(match[0])
                raise refuse_cell(
                    column, ambiguous, "is the day or the month first? Use YYYY-MM-DD"
                )
    days = np.empty(len(spellings), dtype="datetime64[D]")
    for code, spelling in enumerate(spellings):
        try:
            days[code] = _parse_date(spelling, day_first) if spelling else None
        except (ValueError, OverflowError):
            raise refuse_cell(column, codes == code, "expected a date, as YYYY-MM-DD") from None
    return days[codes]


def _parse_date(spelling: str, day_first: bool) -> datetime.date:
    if match := _NUMERIC_DATE.fullmatch(spelling):
        order = "%d %m " if day_first else "%m %d "
        year = "%Y" if len(match[4]) == 4 else "%y"
        return datetime.datetime.strptime(" ".join(match.group(1, 3, 4)), order + year).date()
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", spelling):
        return datetime.date.fromisoformat(spelling)
    # pandas would fill in a missing day or year.
    if len(re.findall(r"\d+", spelling)) < (2 if re.search("[a-z]", spelling) else 3):
        raise ValueError(spelling)
    return pd.Timestamp(spelling).date()


def holds_dates(column: pd.Series) -> bool:
    """Whether most of the column's first values are written as dates are."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return True
    cells = text(column.dropna().head(20))
    return bool(cells.str.contains(_DATE_LIKE).sum() > len(cells) / 2)


def one_number(name: str, written: str) -> float:
    """A number that is written as text."""
    column = pd.Series([written], name=name)
    return float(Table(column.to_frame()).numbers(column)[0])


def one_date(name: str, value: object) -> np.datetime64:
    """An argument that is a date, in any spelling."""
    day = dates(pd.Series([value], name=name))[0]
    if np.isnat(day):
        raise ValueError(f"{name} must be a date; got {value!r}")
    return day

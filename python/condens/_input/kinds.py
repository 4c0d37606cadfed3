"""Which kind of predictor a column is, from its type, its values and the user's options."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from condens._errors import warn
from condens._input import times
from condens._input.columns import Column, Kind
from condens._input.levels import distinct_labels, number_levels
from condens._input.tables import RawColumn
from condens._input.values import convert, is_blank, is_number_type
from condens._types import Floats

# Text that reads as whole numbers is taken for labels, up to this many.
MAX_NUMBERED_LABELS = 20
# A column names the rows if there are this many levels, and they number this share of the rows.
MIN_ROW_NAMES, ROW_NAMES_SHARE = 10, 0.95
# The form of text is judged by its first levels.
MAX_INSPECTED = 1000

# Digits with a currency sign, a percent sign or separators of thousands.
_AMOUNT = re.compile(r"\s*-?([$€£¥]\s?[\d.,]+|[\d.,]+\s?[$€£¥%]|\d{1,3}(,\d{3})+(\.\d+)?)\s*")
_NUMBER = re.compile(r"\s*[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?\s*")


def describe(
    raw: RawColumn, position: int, declared: Kind | None = None, period: float | None = None
) -> tuple[Column, Floats]:
    """The column, before anything is known of its gaps, and its values with NaN in those."""
    column = Column(raw.name, position, "continuous", None, period=period)
    seen = None if period else _levels(raw, declared, column.label)
    if seen is None:
        values, value_type = convert(raw, column.label)
        return column._replace(value_type=value_type), column.wrap(values)

    kind = declared or ("ordered" if raw.ordered else "unordered")
    codes = number_levels(seen, raw.categories, kind == "ordered", column.label)
    column = column._replace(kind=kind, codes=codes, value_type=times.common_type(codes))
    return column, column.encode(raw).values


def names_the_rows(column: Column, values: Floats) -> bool:
    """Whether most rows have a label and nearly all of those their own, as with an identifier."""
    if column.kind != "unordered":
        return False
    labelled = np.count_nonzero(~np.isnan(values))
    return column.n_levels >= max(MIN_ROW_NAMES, ROW_NAMES_SHARE * labelled, len(values) / 2)


def _levels(raw: RawColumn, declared: Kind | None, label: str) -> list[Any] | None:
    """The labels that occur, or None if the column holds numbers or times."""
    kind = raw.values.dtype.kind
    if declared or raw.categories is not None or kind == "b":
        return distinct_labels(raw, label)
    if kind in "iufcMm":
        return None
    if all(cls is type(None) or is_number_type(cls) for cls in set(map(type, raw.values))):
        return None
    seen = distinct_labels(raw, label)
    filled = [level for level in seen[:MAX_INSPECTED] if not is_blank(level)]
    if (filled or not seen) and all(is_number_type(type(v)) or times.seconds(v) for v in filled):
        return None
    _check_dates_as_text(filled, label)
    _refuse_numbers_as_text(seen[:MAX_INSPECTED], label)
    return seen


def _refuse_numbers_as_text(levels: list[Any], label: str) -> None:
    """One stray word, a decimal comma or a currency sign turns a column of numbers into text."""
    numeric = [level for level in levels if _NUMBER.fullmatch(str(level))]
    amounts = [level for level in levels if _AMOUNT.fullmatch(str(level))]
    if len(amounts) > MAX_NUMBERED_LABELS:
        numeric = list({*numeric, *amounts})
    if 2 * len(numeric) <= len(levels):
        return
    if all(isinstance(level, str) and level.strip().isdigit() for level in numeric):
        # Postal codes and the like keep their leading zeros, which numbers do not have.
        has_zeros = any(len(level) > 2 and level.startswith("0") for level in numeric)
        if has_zeros or len(numeric) <= MAX_NUMBERED_LABELS:
            return
    example = min(map(str, set(levels) - set(numeric) or levels))
    raise ValueError(
        f"{label} holds numbers as text or beside text, such as {example!r}: convert it to "
        "numbers, or name it in categorical"
    )


def _check_dates_as_text(levels: list[Any], label: str) -> None:
    """As labels, dates would have no order, and every later date would be unseen."""
    texts = [str(level) for level in levels]
    if 2 * sum(map(times.looks_like_date, texts)) > len(texts):
        example = next(level for level in levels if not times.seconds(level))
        raise ValueError(
            f"{label} looks like dates, but has {example!r}, and text is read as dates only in the "
            "form YYYY-MM-DD or YYYY-MM-DD hh:mm:ss: convert it, as with pandas.to_datetime, or "
            "name it in categorical"
        )
    if len(texts) > 1 and all(map(times.looks_like_part_of_date, texts)):
        warn(
            f"{label} looks like dates or times, such as {texts[0]!r}, but is read as labels with "
            "no order: convert it, as with pandas.to_datetime, or name it in categorical"
        )

"""The levels of a categorical column: finding them at a fit, and matching them afterwards."""

from __future__ import annotations

import math
import unicodedata
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from condens._input import times
from condens._input.tables import RawColumn, is_missing
from condens._input.values import is_blank, is_number_type, require_in_range
from condens._types import Floats, Integers


class Matched(NamedTuple):
    coded: Floats
    """NaN where a value is missing or unseen."""
    missing: Integers
    """The rows whose value is missing."""
    unseen: list[Any]


def labels_of(raw: RawColumn) -> list[Any]:
    """The values as Python's objects, with None for NaN and NaT."""
    values, kind = raw.values, raw.values.dtype.kind
    if kind in "Mm":
        labels = values.astype(f"{kind}8[us]").tolist()  # Finer units would give integers.
        return [label and label.replace(tzinfo=UTC) for label in labels] if raw.zoned else labels
    if kind == "f" and (gaps := np.isnan(values)).any():
        values = np.where(gaps, np.array(None), values)
    return values.tolist()


def as_untyped_times(raw: RawColumn, codes: dict[Any, float]) -> RawColumn:
    """Times as format 1 made levels of them: with no zone, or as counts of nanoseconds."""
    if not all(type(level) is int for level in codes):
        return raw._replace(zoned=False)
    counts = raw.values.astype(f"{raw.values.dtype.kind}8[ns]")
    return raw._replace(values=counts.astype(object))


def distinct_labels(raw: RawColumn, label: str) -> list[Any]:
    """Those that are not missing, in order of appearance."""
    try:
        distinct = dict.fromkeys(labels_of(raw))
    except TypeError as error:
        raise _not_a_label(label, error) from None
    return [level for level in distinct if not is_missing(level)]


def number_levels(
    seen: list[Any], categories: list[Any] | None, ordered: bool, label: str
) -> dict[Any, float]:
    """A code for each level. Ordered numbers are their own codes, and other levels have ranks."""
    levels = [level for level in categories or () if not is_missing(level)] or _sorted(seen)
    if not ordered:
        present = set(seen)
        levels = [level for level in levels if level in present]
    elif all(is_number_type(type(level)) for level in levels):
        values = np.array(levels, dtype=float) + 0.0  # Adding zero makes -0.0 plain.
        require_in_range({label: values})
        steps = np.diff(values)
        if (steps > 0).all() or (steps < 0).all():
            return dict(zip(levels, values.tolist(), strict=True))
    return {level: float(rank) for rank, level in enumerate(levels)}


def match_levels(raw: RawColumn, codes: dict[Any, float], label: str) -> Matched:
    """A value that is not a level is read as the only level with its `_plain_form`, if any."""
    labels = labels_of(raw)
    try:
        coded = _look_up(labels, codes)
    except TypeError as error:
        raise _not_a_label(label, error) from None
    rows_of = defaultdict(list)
    for row in np.flatnonzero(np.isnan(coded)).tolist():
        rows_of[None if is_missing(labels[row]) else labels[row]].append(row)
    missing, unseen = rows_of.pop(None, []), []
    codes_of = defaultdict(list)
    for level, code in codes.items() if rows_of else ():
        codes_of[_plain_form(level)].append(code)
    for value, rows in rows_of.items():
        candidates = codes_of[_plain_form(value)]
        if len(candidates) == 1:
            coded[rows] = candidates[0]
        elif is_blank(value):
            missing += rows
        else:
            unseen.append(value)
    return Matched(coded, np.array(missing, dtype=np.intp), unseen)


def _look_up(labels: list[Any], codes: dict[Any, float]) -> Floats:
    with suppress(KeyError):
        return np.fromiter(map(codes.__getitem__, labels), float, len(labels))  # The faster way.
    return np.fromiter(map(codes.get, labels, repeat(math.nan)), float, len(labels))


def _plain_form(level: Any) -> Hashable:
    """What a level is, apart from case, spaces and type."""
    if isinstance(level, bytes):
        level = level.decode(errors="replace")
    if converted := times.seconds(level):
        return converted
    text = "".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
    if text in ("false", "true"):
        return text == "true"
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        # A fraction may have been through single precision.
        return float(text) if float(text).is_integer() else f"{float(text):.7g}"
    return text


def _sorted(levels: list[Any]) -> list[Any]:
    """By value if all are numbers, even as text, so that "10" follows "9"."""
    if all(isinstance(level, str) for level in levels):
        with suppress(ValueError):
            return sorted(sorted(levels), key=float)
    try:
        return sorted(levels, key=lambda level: (isinstance(level, str), level))
    except TypeError:
        return sorted(levels, key=repr)


def _not_a_label(label: str, error: TypeError) -> ValueError:
    return ValueError(f"each cell of {label} must be one number, time or label ({error})")

"""What each predictor is, learnt at fit, and its values as the core's numbers."""

from __future__ import annotations

import re
from collections.abc import Hashable
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from condens._input.arrays import numbers
from condens._input.tables import RawColumn, ValueType
from condens._types import Floats

Kind: TypeAlias = Literal["continuous", "ordered", "unordered"]

# Text that reads as whole numbers is taken for labels, up to this many.
MAX_NUMBERED_LABELS = 20
_NUMBER = re.compile(r"\s*[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?\s*")


class Missing(NamedTuple):
    """What a fit learnt of the rows that lack a column."""

    share: float
    fill: float
    """The coded value that stands in for theirs."""
    distance: float
    """How far they count as being from the other rows, in the column's units."""
    informative: bool
    """Whether their responses differ from those of the other rows."""


class Column(NamedTuple):
    name: Hashable | None
    position: int
    kind: Kind
    codes: dict[Any, float] | None
    """The number that stands for each level of a discrete column."""
    varies: bool = True
    period: float | None = None
    """That of a circular column."""
    value_type: ValueType | None = None
    missing: Missing | None = None

    @property
    def key(self) -> Hashable:
        return self.position if self.name is None else self.name

    @property
    def n_levels(self) -> int:
        """In an unordered column, being missing is one more level."""
        return len(self.codes or ()) + (self.kind == "unordered" and self.missing is not None)

    @property
    def label(self) -> str:
        return _label(self.name, self.position)

    def encode(self, raw: RawColumn) -> Floats:
        if self.codes is None:
            return numbers(raw.values, self.label)
        values = raw.values.tolist()
        try:
            return np.fromiter(map(self.codes.__getitem__, values), np.float64, len(values))
        except KeyError as error:
            value = error.args[0]
        _refuse_missing([value], self.label)
        known = ", ".join(map(repr, list(self.codes)[:10])) + ", ..." * (len(self.codes) > 10)
        raise ValueError(f"{self.label} has the unseen category {value!r}; the fit saw {known}")


def _label(name: Hashable | None, position: int) -> str:
    return f"column {position if name is None else name!r} of X"


def describe(raw: RawColumn, position: int, declared: Kind | None) -> Column:
    label, dtype = _label(raw.name, position), raw.values.dtype
    is_text = dtype.kind in "USTb" or (
        dtype.kind == "O"
        and any(
            issubclass(kind, str | bytes | bool | np.bool_) for kind in set(map(type, raw.values))
        )
    )
    if not (declared or is_text or raw.categories is not None):
        return Column(raw.name, position, "continuous", None)
    kind: Kind = declared or ("ordered" if raw.ordered else "unordered")
    seen = set(raw.values.tolist())
    _refuse_missing(seen, label)
    if not declared and raw.categories is None:
        _refuse_numbers_as_text(seen, label)
    levels = raw.categories or sorted(seen, key=lambda level: (type(level) is str, level))
    if kind == "ordered" and all(isinstance(level, Real) for level in levels):
        codes = (numbers(np.array(levels), label) + 0.0).tolist()  # Adding zero makes -0.0 plain.
    else:
        levels = levels if kind == "ordered" else [level for level in levels if level in seen]
        codes = np.arange(len(levels), dtype=float).tolist()
    return Column(raw.name, position, kind, dict(zip(levels, codes, strict=True)))


def _refuse_numbers_as_text(levels: set[Any], label: str) -> None:
    """One stray word or a decimal comma turns a column of numbers into text."""
    numeric = {level for level in levels if _NUMBER.fullmatch(str(level))}
    are_labels = all(isinstance(level, str) and level.strip().isdigit() for level in numeric)
    if 2 * len(numeric) > len(levels) and (len(numeric) > MAX_NUMBERED_LABELS or not are_labels):
        raise ValueError(
            f"{label} holds numbers as text or beside text, such as "
            f"{min(map(str, levels - numeric or levels))!r}: convert it to numbers, or name it in "
            "categorical"
        )


def _refuse_missing(levels: Any, label: str) -> None:
    for level in levels:
        # NaN and NaT differ from themselves, and pandas' NA is neither equal nor unequal.
        if level is None or not isinstance(same := level == level, bool | np.bool_) or not same:
            raise ValueError(f"{label} has a missing value ({level!r}): drop or fill it")

"""One predictor: what a fit learnt of it, and its values as numbers."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from condens._input import times
from condens._input.levels import as_untyped_times, match_levels
from condens._input.missing import Missing
from condens._input.tables import RawColumn, ValueType
from condens._input.values import convert_like, require_type
from condens._types import Floats

Kind: TypeAlias = Literal["continuous", "ordered", "unordered"]


class Coded(NamedTuple):
    values: Floats
    unseen: list[Any]
    """The labels that matched no level, and so became NaN."""


class Column(NamedTuple):
    name: Hashable | None
    position: int
    kind: Kind
    codes: dict[Any, float] | None
    """The number that stands for each level of a discrete column."""
    varies: bool = True
    """A fit uses only the columns that do."""
    period: float | None = None
    """That of a circular column, whose coded values run from 0 to it."""
    value_type: ValueType | None = None
    """That of a continuous column, or of levels that are times. Format 1 did not record it."""
    missing: Missing | None = None
    """None if no training row lacked the column."""

    @property
    def key(self) -> Hashable:
        return self.position if self.name is None else self.name

    @property
    def label(self) -> str:
        return f"column {self.key!r} of X"

    @property
    def n_levels(self) -> int:
        """In an unordered column, being missing is one more level, whose code is the last."""
        return len(self.codes or ()) + (self.kind == "unordered" and self.missing is not None)

    @property
    def is_read(self) -> bool:
        """A column that was empty, or only named the rows, may hold anything afterwards."""
        return self.kind == "continuous" or self.codes is not None

    def encode(self, raw: RawColumn, *, training: bool = False) -> Coded:
        """A missing value becomes NaN, unless it is a level. For a query it must be informative."""
        if self.codes is not None:
            if self.value_type is None and raw.values.dtype.kind in "Mm":
                raw = as_untyped_times(raw, self.codes)
            coded, missing_rows, unseen = match_levels(raw, self.codes, self.label)
            if self.value_type and (found := times.common_type(unseen)):
                require_type(found, self.value_type, self.label)
            if self.kind == "unordered" and self.missing and (training or self.missing.informative):
                coded[missing_rows] = self.missing.fill
            return Coded(coded, unseen)
        is_date = self.value_type in ("naive time", "zoned time")
        coded = convert_like(raw, self.label, self.value_type, plain_seconds=not is_date)
        return Coded(self.wrap(coded), [])

    def decode(self, coded: Floats) -> NDArray[Any]:
        """Values that `encode` gives these codes: levels, times or numbers."""
        if self.codes is not None:
            levels = {code: level for level, code in self.codes.items()}
            return np.fromiter(map(levels.get, coded.tolist()), object)
        if self.value_type in times.TIME_TYPES:
            return times.from_seconds(coded, self.value_type)
        return coded

    def wrap(self, values: Floats) -> Floats:
        """Within one period, if the column is circular. Infinity is left for a check to find."""
        if self.period is None:
            return values
        return np.mod(values, self.period, out=values.copy(), where=np.isfinite(values))

"""The predictors of a fit: how each is coded, and how a later table is matched to them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from condens._errors import warn
from condens._input.columns import Column
from condens._input.expansion import Expansion
from condens._input.missing import Missing
from condens._input.tables import RawColumn, split
from condens._input.values import require_in_range
from condens._types import Floats

Categorical: TypeAlias = Mapping[Any, str] | None
Circular: TypeAlias = Mapping[Any, Any] | None


class Schema:
    """The columns of X. Those that vary are `used`: continuous, then circular, then discrete."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        continuous = [c for c in columns if c.varies and c.codes is None]
        self.continuous = sorted(continuous, key=lambda column: column.period is not None)
        self.discrete = [c for c in columns if c.varies and c.codes is not None]
        self.used = self.continuous + self.discrete
        self.expansion = Expansion(self.used)

    def state(self) -> list[dict[str, Any]]:
        """Plain values, for a pickle."""
        return [
            {
                "name": column.name,
                "position": column.position,
                "kind": column.kind,
                "codes": column.codes,
                "varies": column.varies,
                "period": column.period,
                "value_type": column.value_type,
                "missing": None if column.missing is None else column.missing._asdict(),
            }
            for column in self.columns
        ]

    @classmethod
    def from_state(cls, state: list[dict[str, Any]]) -> Schema:
        """The inverse of `state`. A key that is absent has its default."""
        columns = []
        for saved in state:
            missing = Missing(**saved["missing"]) if saved.get("missing") else None
            columns.append(Column(**saved)._replace(missing=missing))
        return cls(columns)

    def encode(self, X: Any, owner: str) -> Floats:
        """Queries, as an array with a row for each and a column for each of `used`."""
        rows, coded = self._encode(X, owner, training=False)
        points = np.empty((rows, len(coded)))
        for place, values in enumerate(coded):
            points[:, place] = values
        return points

    def encode_training(self, X: Any) -> list[Floats]:
        """More training rows, as a coded column for each of `used`."""
        return self._encode(X, "the fit", training=True)[1]

    def _encode(self, X: Any, owner: str, training: bool) -> tuple[int, list[Floats]]:
        raws = self.match(X, owner)
        read = [column for column in self.columns if column.is_read and column.position in raws]
        coded = {c.position: c.encode(raws[c.position], training=training) for c in read}
        require_in_range({c.label: coded[c.position].values for c in read if c.codes is None})
        unseen = [
            f"{column.label} has {_some(labels)}"
            for column in read
            if (labels := coded[column.position].unseen)
        ]
        if unseen:
            warn(f"unseen categories get the law pooled over all levels: {'; '.join(unseen)}")
        rows = len(next(iter(raws.values())).values)
        return rows, [coded[column.position].values for column in self.used]

    def match(self, X: Any, owner: str) -> dict[int, RawColumn]:
        """The columns of X by their fitted positions. Named ones are matched by name."""
        names = [column.name for column in self.columns if column.name is not None]
        raws = split(_with_names(X, names), "X", wanted=names)
        if names and raws[0].name is not None:
            by_name = {raw.name: raw for raw in raws}
            needed = [column.name for column in self.used or self.columns]
            if lacking := [name for name in needed if name not in by_name]:
                raise ValueError(f"X lacks the fitted columns {lacking}; it has {list(by_name)}")
            return {c.position: by_name[c.name] for c in self.columns if c.name in by_name}
        if len(raws) != len(self.columns):
            hint = " Reshape your data: one row is [[x1, x2, ...]]." * (len(raws) == 1)
            raise ValueError(
                f"X has {len(raws)} features, but {owner} is expecting "
                f"{len(self.columns)} features as input.{hint}"
            )
        return dict(enumerate(raws))


def _with_names(X: Any, names: list[Hashable]) -> Any:
    """`X`, with any rows that carry the fitted names as records, so that names can match them."""
    if not names:
        return X
    if _is_named_row(X, names):
        return _record(X)
    if isinstance(X, list) and not X:
        return dict.fromkeys(names, ())
    if isinstance(X, list) and _is_named_row(X[0], names):
        return [_record(row) for row in X]
    return X


def _is_named_row(row: Any, names: list[Hashable]) -> bool:
    """Whether it is a named tuple, or a series such as `frame.iloc[0]`, under the fitted names."""
    if hasattr(type(row), "_asdict"):
        return set(names) <= set(row._fields)
    if not (hasattr(type(row), "iloc") and row.ndim == 1):
        return False
    if len(names) == 1 and (row.name == names[0] or not isinstance(names[0], str)):
        return False  # It may be the one column.
    return any(name in row.index for name in names) and row.index.is_unique


def _record(row: Any) -> dict[Hashable, Any]:
    return row._asdict() if hasattr(type(row), "_asdict") else dict(row.items())


def _some(labels: list[Any]) -> str:
    return ", ".join(map(repr, labels[:3])) + f" and {len(labels) - 3} more" * (len(labels) > 3)

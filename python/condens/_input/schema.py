"""The predictors of a fit."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from condens._input.arrays import varies
from condens._input.columns import Column, Kind, Missing, describe
from condens._input.expansion import Expansion
from condens._input.tables import RawColumn, split
from condens._types import Floats, Integers

Categorical: TypeAlias = Mapping[Any, str] | None
Circular: TypeAlias = Mapping[Any, float] | None

MAX_COLUMNS = 1000


class Schema:
    """The predictors of a fit. The core sees those that vary: continuous first, then discrete."""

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
            columns.append(Column(**saved | {"missing": missing}))
        return cls(columns)

    @classmethod
    def learn(
        cls, raws: list[RawColumn], categorical: Categorical, kept: Integers | None
    ) -> tuple[Schema, list[Floats]]:
        """The schema of the rows that are `kept`, and those rows of the columns that it uses."""
        if len(raws) > MAX_COLUMNS:
            raise ValueError(
                f"X has {len(raws)} columns, and the limit is {MAX_COLUMNS}; is it transposed?"
            )
        declared = _declared_kinds(categorical, [raw.name for raw in raws])
        columns, encoded = [], []
        for position, raw in enumerate(raws):
            raw = raw if kept is None else raw._replace(values=raw.values[kept])
            column = describe(raw, position, declared.get(position))
            values = column.encode(raw)
            columns.append(column._replace(varies=varies(values, column.label)))
            encoded.append(values)
        schema = cls(columns)
        return schema, [encoded[column.position] for column in schema.used]

    def encode(self, X: Any, owner: str) -> Floats:
        """New rows, as the core's points. Named columns are matched by name."""
        raws = split(X, "X")
        if self.columns[0].name is not None and raws[0].name is not None:
            by_name = {raw.name: raw for raw in raws}
            if missing := [c.name for c in self.columns if c.name not in by_name]:
                raise ValueError(f"X lacks the fitted columns {missing}; it has {list(by_name)}")
            raws = [by_name[column.name] for column in self.columns]
        if len(raws) != len(self.columns):
            hint = " Reshape your data: one row is [[x1, x2, ...]]." * (len(raws) == 1)
            raise ValueError(
                f"X has {len(raws)} features, but {owner} is expecting "
                f"{len(self.columns)} features as input.{hint}"
            )
        encoded = [column.encode(raw) for column, raw in zip(self.columns, raws, strict=True)]
        points = np.empty((len(raws[0].values), len(self.used)))
        for place, column in enumerate(self.used):
            points[:, place] = encoded[column.position]
        return points


def _declared_kinds(categorical: Categorical, names: list[Hashable | None]) -> dict[int, Kind]:
    if categorical is None:
        return {}
    if not isinstance(categorical, Mapping):
        raise ValueError(
            "categorical must map column names or positions to 'ordered' or 'unordered', "
            f"but is {categorical!r}"
        )
    kinds: dict[int, Kind] = {}
    for key, kind in categorical.items():
        if key is not None and key in names:
            position = names.index(key)
        elif isinstance(key, Integral) and -len(names) <= int(key) < len(names):
            position = int(key) % len(names)
        else:
            known = [place if name is None else name for place, name in enumerate(names)]
            raise ValueError(f"categorical names {key!r}, but the columns of X are {known}")
        if kind not in ("ordered", "unordered"):
            raise ValueError(f"categorical[{key!r}] must be 'ordered' or 'unordered', not {kind!r}")
        kinds[position] = "ordered" if kind == "ordered" else "unordered"
    return kinds

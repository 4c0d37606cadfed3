"""The predictors of a fit: learning them from a table, and coding other tables alike."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from condens._errors import warn
from condens._input.arrays import varies
from condens._input.columns import Column, Kind
from condens._input.expansion import Expansion
from condens._input.kinds import describe, names_the_rows
from condens._input.missing import Missing, describe_gaps, find_informative
from condens._input.tables import RawColumn, split, vector
from condens._input.values import convert, require_in_range
from condens._types import Floats

Categorical: TypeAlias = Mapping[Any, str] | None
Circular: TypeAlias = Mapping[Any, Any] | None

MAX_COLUMNS = 1000
# Values within this many roundings of each other are taken for one value.
ROUNDINGS = 4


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
            columns.append(Column(**saved | {"missing": missing}))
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
        raws = self._match(X, owner)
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

    def _match(self, X: Any, owner: str) -> dict[int, RawColumn]:
        """The columns of X by their fitted positions. Named ones are matched by name."""
        names = [column.name for column in self.columns if column.name is not None]
        raws = split(dict(X.items()) if _is_one_row(X, names) else X, "X", wanted=names)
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


def describe_all(
    raws: list[RawColumn], categorical: Categorical, circular: Circular
) -> list[tuple[Column, Floats]]:
    """Each column's kind and coded values. `learn_schema` completes them."""
    if len(raws) > MAX_COLUMNS:
        raise ValueError(
            f"X has {len(raws)} columns, and the limit is {MAX_COLUMNS}; is it transposed?"
        )
    names = [raw.name for raw in raws]
    kinds = {
        position: _read_kind(key, kind)
        for position, key, kind in _by_position("categorical", categorical, names)
    }
    periods = {}
    for position, key, period in _by_position("circular", circular, names):
        if position in kinds:
            raise ValueError(f"column {key!r} of X is in both categorical and circular")
        periods[position] = _read_period(key, period)
    return [
        describe(raw, position, kinds.get(position), periods.get(position))
        for position, raw in enumerate(raws)
    ]


def learn_schema(
    raws: list[RawColumn], described: list[tuple[Column, Floats]], y: Floats
) -> tuple[Schema, list[Floats]]:
    """The schema, and the coded columns that it uses."""
    columns = [column for column, _ in described]
    coded = [values for _, values in described]
    gaps = {}
    for position, (column, values) in enumerate(described):
        lacking = np.isnan(values)
        present = values[~lacking] if lacking.any() else values
        if is_name := names_the_rows(column, len(values)):
            warn(
                f"{column.label} is ignored: with {column.n_levels:,} different labels in "
                f"{len(values):,} rows, it only names the row"
            )
        if is_name or not len(present):
            columns[position] = Column(column.name, position, "unordered", None, varies=False)
            continue
        columns[position] = column._replace(varies=_varies(column, present, raws[position]))
        if len(present) < len(values):
            gaps[position] = lacking

    numeric = [coded[c.position] for c in columns if c.varies and c.kind != "unordered"]
    verdicts = find_informative(list(gaps.values()), numeric, y) if gaps else []
    for (position, lacking), informative in zip(gaps.items(), verdicts, strict=True):
        column, values = columns[position], coded[position]
        if not column.varies:
            if not informative:
                continue
            # All that it tells is whether it is there, as with a box that is ticked or left empty.
            labels = np.where(lacking, np.array(None), column.decode(values))
            column, values = describe(RawColumn(labels, column.name), position, "unordered")
        missing = describe_gaps(values, lacking, informative)
        if column.kind == "unordered":
            missing = missing._replace(fill=float(column.n_levels))
            coded[position] = np.where(lacking, missing.fill, values)
        columns[position] = column._replace(missing=missing)
    schema = Schema(columns)
    return schema, [coded[column.position] for column in schema.used]


def _varies(column: Column, present: Floats, raw: RawColumn) -> bool:
    """A ratio or a sum that should be constant differs in its last digits, which mean nothing."""
    if not varies(present, column.label):
        return False
    if column.value_type != "number":
        return True
    precision = np.finfo(np.float32 if raw.values.dtype == np.float32 else np.float64).eps
    noise = ROUNDINGS * float(precision) * abs(present[0])
    if abs(present[0] - present[-1]) > noise or np.ptp(present) > noise:
        return True
    return bool((present == present.round()).all())  # Large whole numbers are exact.


def _is_one_row(X: Any, names: list[Hashable]) -> bool:
    """Whether `X` is a pandas series that is indexed by the fitted names, as `frame.iloc[0]` is."""
    if not (names and hasattr(type(X), "iloc") and X.ndim == 1):
        return False
    if len(names) == 1 and (X.name == names[0] or not isinstance(names[0], str)):
        return False
    return any(name in X.index for name in names) and X.index.is_unique


def _some(labels: list[Any]) -> str:
    return ", ".join(map(repr, labels[:3])) + f" and {len(labels) - 3} more" * (len(labels) > 3)


def _by_position(
    argument: str, options: Mapping[Any, Any] | None, names: list[Hashable | None]
) -> list[tuple[int, Any, Any]]:
    """The position, the key and the value of each entry of an option that names columns."""
    if options is None:
        return []
    if not isinstance(options, Mapping):
        values = "'ordered' or 'unordered'" if argument == "categorical" else "their periods"
        raise ValueError(
            f"{argument} must map column names or positions to {values}, but is {options!r}"
        )
    entries = []
    for key, value in options.items():
        if key is not None and key in names:
            position = names.index(key)
        elif isinstance(key, Integral) and -len(names) <= int(key) < len(names):
            position = int(key) % len(names)
        else:
            known = [place if name is None else name for place, name in enumerate(names)]
            raise ValueError(f"{argument} names {key!r}, but the columns of X are {known}")
        entries.append((position, key, value))
    return entries


def _read_kind(key: Any, kind: Any) -> Kind:
    if kind not in ("ordered", "unordered"):
        raise ValueError(f"categorical[{key!r}] must be 'ordered' or 'unordered', not {kind!r}")
    return "ordered" if kind == "ordered" else "unordered"


def _read_period(key: Any, period: Any) -> float:
    label = f"circular[{key!r}]"
    values, value_type = convert(vector(period, label), label)
    if not (len(values) == 1 and value_type in ("number", "duration") and 0 < values[0] < np.inf):
        raise ValueError(f"{label} must be a positive number or a duration, not {period!r}")
    return float(values[0])

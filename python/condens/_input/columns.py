"""What each predictor is, learnt at fit, and its values as the core's numbers."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from condens._input.tables import RawColumn, numbers, split, varies
from condens._types import Floats, Integers

Kind: TypeAlias = Literal["continuous", "ordered", "unordered"]
Categorical: TypeAlias = Mapping[Any, str] | None

MOST_COLUMNS = 1000
# Text that reads as whole numbers is taken for labels, up to this many.
MOST_NUMBERED_LABELS = 20
_NUMBER = re.compile(r"\s*[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?\s*")


class Column(NamedTuple):
    name: Hashable | None
    position: int
    kind: Kind
    codes: dict[Any, float] | None
    """The number that stands for each level of a discrete column."""
    varies: bool = True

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


class Schema:
    """The predictors of a fit. The core sees those that vary: continuous first, then discrete."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self.continuous = [c for c in columns if c.varies and c.codes is None]
        self.discrete = [c for c in columns if c.varies and c.codes is not None]
        self.used = self.continuous + self.discrete

    @classmethod
    def learn(
        cls, raws: list[RawColumn], categorical: Categorical, kept: Integers | None
    ) -> tuple[Schema, list[Floats]]:
        """The schema of the rows that are `kept`, and those rows of the columns that it uses."""
        if len(raws) > MOST_COLUMNS:
            raise ValueError(
                f"X has {len(raws)} columns, and the limit is {MOST_COLUMNS}; is it transposed?"
            )
        declared = _declared_kinds(categorical, [raw.name for raw in raws])
        columns, encoded = [], []
        for position, raw in enumerate(raws):
            raw = raw if kept is None else raw._replace(values=raw.values[kept])
            column = _describe(raw, position, declared.get(position))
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


def _label(name: Hashable | None, position: int) -> str:
    return f"column {position if name is None else name!r} of X"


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


def _describe(raw: RawColumn, position: int, declared: Kind | None) -> Column:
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
    if 2 * len(numeric) > len(levels) and (len(numeric) > MOST_NUMBERED_LABELS or not are_labels):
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

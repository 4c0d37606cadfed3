"""A fit as a table of its columns, and what was decided about y and about dependence."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from condens._estimators.fit import Fit
from condens._input.columns import Column
from condens._input.times import TIME_TYPES
from condens._report.summary import Summary, Table
from condens._response.support import Support

_DEPENDENCE = {
    "independent": "were taken as independent",
    "series": "were taken as a series, or a panel in order of subject",
    "panel": "were taken as a panel in order of time, and each subject was held out whole",
    "clumps": "come in clumps of near-copies, and each clump was held out whole",
    "clusters": "lie along strands, as subjects that drift do, and were held out in small clusters",
    "groups": "were held out in the groups that fit was given",
}


def summarise(
    fit: Fit,
    *,
    title: str,
    facts: Mapping[str, object],
    by_column: Mapping[str, Iterable[object]],
    dependence: str,
    gap: int,
) -> Summary:
    """`facts` and `by_column` hold what is particular to the estimator."""
    description = fit.description
    columns = description.schema.columns
    shared = {
        "Response": "y" if description.y_name is None else description.y_name,
        "Kind of response": fit.support.response,
    }
    cells = {
        "kind": [_kind(column) for column in columns],
        **by_column,
        "missing": [f"{column.missing.share if column.missing else 0:.1%}" for column in columns],
    }
    table = Table("column", [str(column.key) for column in columns], cells)
    notes = [*_about_y(fit.support), f"The rows {_DEPENDENCE[dependence]}."]
    if gap:
        notes.append(f"Cross-validation hid {gap:,} rows on each side of a row.")
    value_types = [description.y_type, *(c.value_type for c in columns if c.codes is None)]
    if any(value_type in TIME_TYPES for value_type in value_types):
        notes.append("Times and durations are measured in seconds.")
    return Summary(title, shared | dict(facts), [table], notes)


def _kind(column: Column) -> str:
    if not column.varies:
        return "ignored"
    if column.codes is not None:
        return f"{column.kind}, {len(column.codes):,} levels"
    if column.period is not None:
        return f"circular, period {column.period:g}"
    return str(column.value_type) if column.value_type in TIME_TYPES else "continuous"


def _about_y(support: Support) -> Iterator[str]:
    if len(support.point_masses):
        yield f"y has point masses at {', '.join(f'{y:g}' for y in support.point_masses)}."
    if support.caps:
        yield f"At some x it cannot pass {', '.join(f'{cap.value:g}' for cap in support.caps)}."
    if support.step.size != 1:
        yield f"y moves in steps of {support.step.size:g}."
    limits, bounds = support.step.value(np.array([support.limits, support.bounds]))
    for side, limit, bound in zip(("below", "above"), limits, bounds, strict=True):
        if limit != bound:
            yield f"The rows suggest that y is almost never {side} {limit:g}."
        elif math.isfinite(bound):
            yield f"y is never {side} {bound:g}."

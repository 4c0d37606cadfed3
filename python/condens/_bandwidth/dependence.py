"""Which rows depend on each other, so that cross-validation can hide them together.

Leave-one-out scores each row beside its twins: its subject's other visits, or the hours on either
side. The model that wins is far too sure about a new row, which has none. Hiding a *gap* of rows on
each side (Burman, Chow and Nolan, 1994), or the row's whole *group*, makes every row a new one.

Twins mislead only if they are near in x, so every test here needs the predictors to show them.
Nothing here fits a density, and rows that are independent are ruled out by the cheapest tests.
These tests read the order of the rows. Twins in any order are left to `clumps`.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import maximum, minimum
from scipy.spatial import KDTree

from condens._bandwidth.autocorrelation import (
    SIGNIFICANT_AT_ANY_LAG,
    autocorrelations,
    count_turns,
    first_quiet_lag,
    has_memory,
    is_persistent,
)
from condens._input.ranks import centred_ranks
from condens._input.training import Training
from condens._types import Floats, Integers

# The order is judged from this many rows at the end, and only if there are this many.
RECENT_ROWS, MIN_ROWS = 10_000, 20
# Residuals are from this many nearest rows, in this many columns, and in alternate stretches.
NEIGHBOURS, MAX_RESIDUAL_COLUMNS, STRETCHES = 8, 6, 16
# A panel in order of time has this many subjects, and an autocorrelation that spikes by this much.
MIN_SUBJECTS, MIN_SPIKE = 10, 0.15


class Dependence(NamedTuple):
    """What cross-validation hides from a row: `gap` rows on each side, and its group."""

    kind: Literal["independent", "series", "panel", "clumps", "clusters", "groups"] = "independent"
    gap: int = 0
    groups: Integers | None = None

    def blocks(self, training: Training) -> Integers | None:
        """For each row, a block of rows that is nearly independent of the others."""
        if self.groups is not None or not self.gap:
            return self.groups
        return (training.times // (2 * self.gap)).astype(np.intp)

    def hides_levels(self, codes: Floats, times: Floats) -> bool:
        """Whether most rows are hidden with all others of their level, as a subject's name is."""
        labels = codes.astype(np.intp)
        levels = np.arange(labels.max() + 1)

        def extents(keys: Floats | Integers) -> Floats:
            return (maximum(keys, labels, levels) - minimum(keys, labels, levels))[labels]

        is_hidden = extents(times) <= 2 * self.gap
        if self.groups is not None:
            is_hidden |= extents(self.groups) == 0
        return bool(is_hidden.mean() > 0.5)


def find_dependence(training: Training, gap: int | str) -> Dependence:
    """What the user has declared or, with no groups and `gap="auto"`, what the order shows."""
    asked = 0 if isinstance(gap, str) else int(gap)
    if training.given < 2 * asked + 2:
        raise ValueError(
            f"gap={asked} needs at least {2 * asked + 2} rows, but there are {training.given}"
        )
    if training.groups is not None:
        return Dependence("groups", asked, training.groups)
    if not isinstance(gap, str):
        return Dependence("series", asked) if asked else Dependence()
    kinds = [column.kind for column in training.schema.used]
    unordered = [position for position, kind in enumerate(kinds) if kind == "unordered"]
    columns, y = training.predictors, training.y
    found = dependence_in_order(columns, y, times=training.times, unordered=unordered)
    if found.kind != "independent":
        return found
    groups = _panel_in_rounds(columns, y, unordered)
    return found if groups is None else Dependence("panel", groups=groups)


def dependence_in_order(
    columns: Sequence[Floats], y: Floats, *, times: Floats, unordered: Collection[int] = ()
) -> Dependence:
    """A series, a panel in order of subject, or one in order of time. Columns may hold NaN."""
    response = centred_ranks(y[-RECENT_ROWS:])
    n = len(response)
    if n < MIN_ROWS or not columns:
        return Dependence()
    # A steep cycle, such as growth over a subject's few visits, can cancel the first lag.
    highest = autocorrelations(response)[1:].max()
    if highest <= SIGNIFICANT_AT_ANY_LAG / math.sqrt(n) and not is_persistent(response):
        return Dependence()

    recent = [
        _as_numbers(column[-n:], response) if position in unordered else centred_ranks(column[-n:])
        for position, column in enumerate(columns)
    ]
    keys = [columns[position][-n:] for position in unordered if _is_in_runs(columns[position][-n:])]
    keys += [values for values in [response, *recent] if not count_turns(values)]
    # Within each of a key's few runs, the rows may be sorted by a second key.
    runs = [1 + int(np.count_nonzero(np.diff(key))) for key in keys]
    sorted_runs = max((count for count in runs if count < MIN_SUBJECTS), default=1)
    is_series = any(has_memory(column, bool(keys), sorted_runs) for column in recent)
    cycles = {_subjects(column) for column in recent} - {0}
    if not is_series and not cycles:
        return Dependence()

    residuals = centred_ranks(_residuals(recent, response))
    lag = first_quiet_lag(residuals) if is_series else 0
    # Rows without weight are absent, but the gap counts them.
    gap = round(lag * (times[-1] - times[-n]) / (n - 1))
    if (subjects := _subjects(residuals)) in cycles:
        return Dependence("panel", gap, (times % subjects).astype(np.intp))
    return Dependence("series", gap) if lag else Dependence()


def _panel_in_rounds(
    columns: Sequence[Floats], y: Floats, unordered: Collection[int]
) -> Integers | None:
    """Groups for a panel that is sorted by a column of times, and lacks some subjects at each.

    If the subjects keep their order, a row's place in its round nearly names its subject. The rows
    in order of that place are then a panel in order of subject.
    """
    for column in columns:
        if count_turns(column[:: len(y) // 200 + 1]):
            continue
        starts = np.flatnonzero(np.diff(column, prepend=np.nan))
        if not 2 <= len(starts) <= len(y) / MIN_SUBJECTS:
            continue
        sizes = np.diff(starts, append=len(y))
        # A second key of the sort, such as the hour within each day, would pass for a subject.
        largest = slice(starts[sizes.argmax()], starts[sizes.argmax()] + sizes.max())
        if any(np.ptp(v[largest]) > 0 and not count_turns(v[largest]) for v in [*columns, y]):
            continue
        places = (np.arange(len(y)) - starts.repeat(sizes) + 0.5) / sizes.repeat(sizes)
        rows = np.argsort(places, kind="stable")[-RECENT_ROWS:]
        turned = [values[rows] for values in columns]
        times = np.arange(len(rows), dtype=float)
        if gap := dependence_in_order(turned, y[rows], times=times, unordered=unordered).gap:
            return (places * max(len(y) / (4 * gap), MIN_SUBJECTS)).astype(np.intp)
    return None


def _as_numbers(codes: Floats, response: Floats) -> Floats:
    """Unordered levels, ranked by their mean response."""
    _, of_row, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return centred_ranks((np.bincount(of_row, response) / counts)[of_row])


def _is_in_runs(codes: Floats) -> bool:
    return 1 < len(np.unique(codes)) == 1 + np.count_nonzero(np.diff(codes))


def _subjects(values: Floats) -> int:
    """The number of subjects, if the values look like a panel's in order of time, or else 0.

    A row is then most like the one a whole round later, and far less like those beside that one.
    """
    correlations = autocorrelations(values)
    lag = 1 + int(correlations[1:-1].argmax())
    beside = max(correlations[lag - 1], correlations[lag + 1], 0)
    least = max(MIN_SPIKE, SIGNIFICANT_AT_ANY_LAG / math.sqrt(len(values)))
    # What repeats exactly may be a calendar, and is left to `find_clumps`.
    repeats = np.array_equal(values[lag:], values[:-lag])
    return lag if lag >= MIN_SUBJECTS and correlations[lag] - beside > least and not repeats else 0


def _residuals(columns: list[Floats], response: Floats) -> Floats:
    """What neither a plane nor the nearest rows of other stretches explain."""
    points = np.column_stack(columns)
    slopes = np.linalg.lstsq(points, response)[0]
    off_plane = response - points @ slopes
    points = points[:, np.argsort(-np.abs(slopes))[:MAX_RESIDUAL_COLUMNS]]
    stretches = min(STRETCHES, len(points) // NEIGHBOURS)
    is_odd = np.arange(len(points)) * stretches // len(points) % 2 == 1
    residuals = np.empty(len(points))
    for scored in (is_odd, ~is_odd):
        _, nearest = KDTree(points[~scored]).query(points[scored], NEIGHBOURS)
        residuals[scored] = off_plane[scored] - off_plane[~scored][nearest].mean(axis=1)
    return residuals

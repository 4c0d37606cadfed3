"""Which rows depend on each other, so that cross-validation can hide them together.

Leave-one-out scores each row beside its twins: its subject's other visits, or the hours on either
side. The model that wins is far too sure about a new row, which has none. Hiding a *gap* of rows on
each side (Burman, Chow and Nolan, 1994), or the row's whole *group*, makes every row a new one.

Twins mislead only if they are near in x, so every test here needs the predictors to show them.
Nothing here fits a density, and rows that are independent are ruled out by the cheapest tests.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from condens._input.training import Training
from condens._types import Floats, Integers

# The order is judged from this many rows at the end, and only if there are this many.
RECENT_ROWS, MIN_ROWS = 10_000, 20
# An autocorrelation counts if it is over this many standard errors, and is gone under this many.
SIGNIFICANT, QUIET = 3.0, 2.0
# A column that changes direction at most this often is sorted, or a curve in one that is.
MAX_TURNS = 4
# A column with memory is rougher over this many rows than from one row to the next.
MEMORY_LAG = 5
# Residuals are from this many nearest rows, in this many columns, and in alternate stretches.
NEIGHBOURS, MAX_RESIDUAL_COLUMNS, STRETCHES = 8, 6, 16
# A panel in order of time has this many subjects, and an autocorrelation that spikes by this much.
MIN_SUBJECTS, MIN_SPIKE = 15, 0.25

# Clumps are many: each has at most this share of the rows.
MAX_CLUMP_SHARE = 0.1
# Numbers with fewer values than this are levels, and new rows will have the same ones.
MIN_VALUES = 8
# A clump ends where the distance to the next row jumps by this factor, and by more than chance
# would give: the j-th neighbour is tested at the level CHANCE / j², which adds up to 16%.
MIN_JUMP, CHANCE = 1.5, 0.1
# The rows come in clumps if this share of this many rows is in one.
MIN_CLUMPED_SHARE, PROBE_ROWS = 0.5, 48


class Dependence(NamedTuple):
    """What cross-validation hides from a row: `gap` rows on each side, and its group."""

    kind: Literal["independent", "series", "panel", "clumps", "groups"] = "independent"
    gap: int = 0
    groups: Integers | None = None

    def blocks(self, times: Floats) -> Integers | None:
        """For each row, a block of rows that is nearly independent of the others."""
        if self.groups is not None or not self.gap:
            return self.groups
        return (times // (2 * self.gap)).astype(np.intp)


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
    return dependence_in_order(
        training.predictors, training.y, times=training.times, unordered=unordered
    )


def dependence_in_order(
    columns: Sequence[Floats], y: Floats, *, times: Floats, unordered: Collection[int] = ()
) -> Dependence:
    """A series, a panel in order of subject, or one in order of time. Columns may hold NaN."""
    response = centred_ranks(y[-RECENT_ROWS:])
    n = len(response)
    if n < MIN_ROWS or not columns:
        return Dependence()
    correlations = autocorrelations(response)
    subjects = _spike(correlations, n)
    is_persistent = correlations[1] > SIGNIFICANT / math.sqrt(n)
    if not subjects and not is_persistent:
        return Dependence()

    recent = [
        _as_numbers(column[-n:], response) if position in unordered else centred_ranks(column[-n:])
        for position, column in enumerate(columns)
    ]
    if subjects and any(_follows_subjects(column, subjects) for column in recent):
        return Dependence("panel", groups=(times % subjects).astype(np.intp))
    in_runs = any(_is_in_runs(columns[position][-n:]) for position in unordered)
    is_sorted = in_runs or any(_turns(values) == 0 for values in [response, *recent])
    if not is_persistent or not any(_has_memory(column, is_sorted) for column in recent):
        return Dependence()
    lag = first_quiet_lag(_residuals(recent, response))
    # Rows without weight are absent, but the gap counts them.
    gap = round(lag * (times[-1] - times[-n]) / (n - 1))
    return Dependence("series", gap) if lag else Dependence()


def autocorrelations(values: Floats) -> Floats:
    """Of centred values, from lag 0 to half of their length."""
    n = len(values)
    length = next_fast_len(n + n // 2, real=True)
    covariances = irfft(np.abs(rfft(values, length)) ** 2, length)[: n // 2 + 1]
    return covariances / (covariances[0] or 1.0)


def first_quiet_lag(values: Floats) -> int:
    """Where the rank autocorrelation is gone, up to a quarter of the rows. 0 if there is none."""
    n, ranks = len(values), centred_ranks(values)
    if ranks[1:] @ ranks[:-1] <= SIGNIFICANT / math.sqrt(n) * (ranks @ ranks):
        return 0
    correlations = autocorrelations(ranks)[: (n - 1) // 4 + 1]
    quiet = np.flatnonzero(correlations <= QUIET / math.sqrt(n))
    return int(quiet[0]) if quiet.size else len(correlations) - 1


def centred_ranks(values: Floats) -> Floats:
    """Centred mid-ranks, from -1/2 to 1/2. Missing values share the highest."""
    _, of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[of_row] / len(values) - 0.5


def _as_numbers(codes: Floats, response: Floats) -> Floats:
    """Unordered levels, ranked by their mean response."""
    _, of_row, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return centred_ranks((np.bincount(of_row, response) / counts)[of_row])


def _is_in_runs(codes: Floats) -> bool:
    return 1 < len(np.unique(codes)) == 1 + np.count_nonzero(np.diff(codes))


def _turns(values: Floats) -> int:
    steps = np.sign(np.diff(values))
    return int(np.count_nonzero(np.diff(steps[steps != 0])))


def _has_memory(column: Floats, is_sorted: bool) -> bool:
    """Whether neighbours in order are alike in a way that sorting does not explain."""
    error = SIGNIFICANT / math.sqrt(len(column))
    if _turns(column) <= MAX_TURNS or column[1:] @ column[:-1] <= error * (column @ column):
        return False

    # Sorting leaves a smooth trend plus white noise, whose second differences ignore the lag.
    def roughness(lag: int) -> float:
        return float(np.abs(column[2 * lag :] - 2 * column[lag:-lag] + column[: -2 * lag]).mean())

    return not is_sorted or roughness(MEMORY_LAG) > (1 + error) * roughness(1)


def _spike(correlations: Floats, n: int) -> int:
    """The lag at which a row is far more like another than at the lags beside it, or 0."""
    beside = np.maximum(correlations[MIN_SUBJECTS - 1 : -2], correlations[MIN_SUBJECTS + 1 :])
    spikes = correlations[MIN_SUBJECTS:-1] - beside.clip(0)
    # Many lags are tried, so the bar is higher than for one.
    if spikes.max(initial=0) < max(MIN_SPIKE, 1.5 * SIGNIFICANT / math.sqrt(n)):
        return 0
    return MIN_SUBJECTS + int(spikes.argmax())


def _follows_subjects(column: Floats, subjects: int) -> bool:
    """A column that repeats exactly may be a calendar, and is left to `find_clumps`."""
    repeats = np.array_equal(column[subjects:], column[:-subjects])
    return not repeats and _spike(autocorrelations(column), len(column)) == subjects


def _residuals(columns: list[Floats], response: Floats) -> Floats:
    """What neither a plane nor the nearest rows of other stretches explain."""
    points = np.column_stack(columns)
    slopes = np.linalg.lstsq(points, response)[0]
    off_plane = response - points @ slopes
    points = points[:, np.argsort(-np.abs(slopes))[:MAX_RESIDUAL_COLUMNS]]
    is_odd = np.arange(len(points)) * STRETCHES // len(points) % 2 == 1
    residuals = np.empty(len(points))
    for scored in (is_odd, ~is_odd):
        _, nearest = KDTree(points[~scored]).query(points[scored], NEIGHBOURS)
        residuals[scored] = off_plane[scored] - off_plane[~scored][nearest].mean(axis=1)
    return residuals


def find_clumps(columns: Sequence[Floats], widths: Sequence[float] | Floats) -> Integers | None:
    """A group for each row, if x comes in many small clumps of copies or near-copies.

    `columns` are continuous and complete, and `widths` are a fit's bandwidths for them, so that
    columns which it ignores cannot hide the clumps. Among independent rows in D dimensions, the
    distances to the j-th and the next neighbour make (dⱼ / dⱼ₊₁)^(jD) uniform (Levina and Bickel,
    2004). A row is in a clump if that is improbably small for some j.

    The cost is at most that of a search over the same rows.
    """
    points = _unrounded(columns, widths)
    n = len(points)
    if n * MAX_CLUMP_SHARE < 4:
        return None
    probes = points[np.argsort(points[:, 0])[np.linspace(0, n - 1, PROBE_ROWS).astype(np.intp)]]
    distances = np.sort(cdist(probes, points))[:, 1 : int(n * MAX_CLUMP_SHARE) + 1]
    doubling = np.median(distances[:, -1] / distances[:, distances.shape[1] // 2 - 1])
    dimensions = math.log(2) / math.log(np.clip(doubling, 2 ** (1 / points.shape[1]), 2))
    twins = _count_twins(distances, dimensions)
    if np.mean(twins > 0) < MIN_CLUMPED_SHARE:
        return None

    reach = min(2 * int(np.quantile(twins, 0.9)) + 2, distances.shape[1])
    distances, nearest = KDTree(points).query(points, reach + 1)
    rows, ranks = np.nonzero(np.arange(reach) < _count_twins(distances[:, 1:], dimensions)[:, None])
    links = coo_array((np.ones(len(rows)), (rows, nearest[rows, ranks + 1])), shape=(n, n))
    groups = connected_components(links, directed=False)[1].astype(np.intp)
    return groups if np.bincount(groups).max() < n / 2 else None


def _unrounded(columns: Sequence[Floats], widths: Sequence[float] | Floats) -> Floats:
    """The rows in bandwidths, spread over the cells that rounding has put them in.

    Rows that agree only through rounding then lie no closer than independent ones do.
    """
    rng, spread = np.random.default_rng(0), []
    for values, width in zip(columns, widths, strict=True):
        steps = np.sort(np.diff(np.unique(values)))
        if len(steps) + 1 >= MIN_VALUES:
            # A few values off the lattice, such as imputed ones, must not set its step.
            step = steps[len(steps) // 20]
            dither = step * rng.random(len(values))
            spread.append((values - values.min() + dither) / max(width, step))
    return np.column_stack(spread) if spread else np.empty((0, 0))


def _count_twins(distances: Floats, dimensions: float) -> Integers:
    """How many of each row's neighbours, which are in order of distance, precede the first jump."""
    j = np.arange(1, distances.shape[1])
    least = np.maximum((j * j / CHANCE) ** (1 / (j * dimensions)), MIN_JUMP)
    is_jump = distances[:, 1:] > least * distances[:, :-1]
    return np.where(is_jump.any(axis=1), is_jump.argmax(axis=1) + 1, 0)

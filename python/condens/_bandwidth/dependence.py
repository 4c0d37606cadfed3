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
from scipy.ndimage import maximum, minimum
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from condens._bandwidth.rules import in_spreads
from condens._input.training import Training
from condens._types import Floats, Integers

# The order is judged from this many rows at the end, and only if there are this many.
RECENT_ROWS, MIN_ROWS = 10_000, 20
# An autocorrelation counts if it is over this many standard errors, and is gone under this many.
SIGNIFICANT, QUIET = 3.0, 2.0
SIGNIFICANT_AT_ANY_LAG = 4.5
# A column that changes direction at most this often is sorted, or a curve in one that is.
MAX_TURNS = 4
# A column with memory is rougher over this many rows than over one, by at least this factor.
MEMORY_LAG, MIN_ROUGHENING = 5, 1.25
# Residuals are from this many nearest rows, in this many columns, and in alternate stretches.
NEIGHBOURS, MAX_RESIDUAL_COLUMNS, STRETCHES = 8, 6, 16
# A panel in order of time has this many subjects, and an autocorrelation that spikes by this much.
MIN_SUBJECTS, MIN_SPIKE = 10, 0.15

# Clumps are many: each has at most this share of the rows.
MAX_CLUMP_SHARE = 0.1
# Numbers with fewer values than this are levels, and new rows will have the same ones.
MIN_VALUES = 8
# A clump ends where the distance to the next row jumps by this factor, and by more than chance
# would give: the j-th neighbour is tested at the level CHANCE / j², which adds up to 16%.
MIN_JUMP, CHANCE = 1.5, 0.1
# The rows come in clumps if this share have a twin, or this share have three (by chance, 4%).
MIN_WITH_ONE, MIN_WITH_THREE = 0.5, 0.22
# All rows are looked at only if this share of this many have a twin.
MIN_PROBED, PROBE_ROWS = 0.3, 48
# Twins are sought among this many rows more than twice those of a large clump.
SPARE_NEIGHBOURS = 8
# Not a seed that users choose, whose simulated columns would then equal the dither.
DITHER_SEED = 0x5EED_D17E


class Dependence(NamedTuple):
    """What cross-validation hides from a row: `gap` rows on each side, and its group."""

    kind: Literal["independent", "series", "panel", "clumps", "clusters", "groups"] = "independent"
    gap: int = 0
    groups: Integers | None = None

    def blocks(self, times: Floats) -> Integers | None:
        """For each row, a block of rows that is nearly independent of the others."""
        if self.groups is not None or not self.gap:
            return self.groups
        return (times // (2 * self.gap)).astype(np.intp)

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
    scores = autocorrelations(response)[1:] * math.sqrt(n)
    if scores[0] <= SIGNIFICANT and scores.max() <= SIGNIFICANT_AT_ANY_LAG:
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


def count_turns(values: Floats) -> int:
    """How often the values change direction."""
    steps = np.sign(np.diff(values))
    return int(np.count_nonzero(np.diff(steps[steps != 0])))


def has_memory(column: Floats, is_sorted: bool, runs: int = 1) -> bool:
    """Whether neighbours in order are alike in a way that sorting does not explain."""
    error = SIGNIFICANT / math.sqrt(len(column))
    is_persistent = column[1:] @ column[:-1] > error * (column @ column)
    if not is_persistent or count_turns(column) <= MAX_TURNS * runs:
        return False

    # Sorting leaves a smooth trend plus white noise, whose second differences ignore the lag.
    # The largest are left out, since they may be the steps between runs.
    def roughness(lag: int) -> float:
        bends = np.abs(column[2 * lag :] - 2 * column[lag:-lag] + column[: -2 * lag])
        return float(np.sort(bends)[: len(bends) * 9 // 10].mean())

    return not is_sorted or roughness(MEMORY_LAG) > (MIN_ROUGHENING + error) * roughness(1)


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

    It suits up to some ten thousand rows.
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
    if np.mean(twins > 0) < MIN_PROBED:
        return None

    reach = min(2 * int(np.quantile(twins, 0.9)) + SPARE_NEIGHBOURS, distances.shape[1])
    twins, nearest = _twins(points, reach, dimensions)
    if np.mean(twins >= 1) < MIN_WITH_ONE and np.mean(twins >= 3) < MIN_WITH_THREE:
        return None
    # A column that varies within subjects splits them, so measure each by its steps within them.
    for _ in range(2):
        points = points / np.median(np.abs(points[nearest[:, :2]] - points[:, None]), axis=(0, 1))
        twins, nearest = _twins(points, reach, dimensions)
    rows, ranks = np.nonzero(np.arange(reach) < twins[:, None])
    links = coo_array((np.ones(len(rows)), (rows, nearest[rows, ranks])), shape=(n, n))
    groups = connected_components(links, directed=False)[1].astype(np.intp)
    return groups if np.bincount(groups).max() < n / 2 else None


def _twins(points: Floats, reach: int, dimensions: float) -> tuple[Integers, Integers]:
    """How many twins each row has, and its `reach` nearest rows, of which they are the first."""
    distances, nearest = KDTree(points).query(points, reach + 1)
    return _count_twins(distances[:, 1:], dimensions), nearest[:, 1:]


def _unrounded(columns: Sequence[Floats], widths: Sequence[float] | Floats) -> Floats:
    """The rows in bandwidths, spread over the cells that rounding has put them in.

    Rows that agree only through rounding then lie no closer than independent ones do.
    """
    rng, spread = np.random.default_rng(DITHER_SEED), []
    for values, width in zip(columns, widths, strict=True):
        steps = np.sort(np.diff(np.unique(values)))
        if len(steps) + 1 >= MIN_VALUES:
            # A few values off the lattice, such as imputed ones, must not set its step.
            step = steps[len(steps) // 20]
            dither = rng.random(len(values)) * step / max(width, step)
            spread.append(in_spreads(values, np.median(values), max(width, step)) + dither)
    return np.column_stack(spread) if spread else np.empty((0, 0))


def _count_twins(distances: Floats, dimensions: float) -> Integers:
    """How many of each row's neighbours, which are in order of distance, precede the first jump."""
    j = np.arange(1, distances.shape[1])
    least = np.maximum((j * j / CHANCE) ** (1 / (j * dimensions)), MIN_JUMP)
    is_jump = distances[:, 1:] > least * distances[:, :-1]
    return np.where(is_jump.any(axis=1), is_jump.argmax(axis=1) + 1, 0)

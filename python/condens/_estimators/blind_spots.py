"""Where no training row has a column, as when one site never records it.

The kernel estimator keeps rows that lack a column away from a query that has it. In a blind spot
that would leave only distant rows, and a narrow law in the wrong place. So there the query's value
is set aside, and the rows around it give the answer by their other columns.

Invariant: a row is in a blind spot only if no row of the whole table that has the column is near
it. Near is within a bandwidth, or as close as the rows that have the column are to each other.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TypedDict

import numpy as np

from condens._backend.model import Settings
from condens._backend.nearest import NearestRows
from condens._backend.statistics import Smoothing
from condens._bandwidth.rules import weighted_quantiles
from condens._estimators.fit import Description
from condens._input.training import Training
from condens._types import ONE_THREAD, Booleans, Floats

# Under this penalty, the rows that lack a column count for a query that has it anyway.
MIN_PENALTY = 1.0
# Each column costs a search in all the others, and a kernel is seldom narrow in more than these.
MAX_COLUMNS = 8
# Rows that have the column are held out, and this quantile of their distances counts as near.
HELD_OUT_EVERY, NEAR_QUANTILE = 5, 0.99
# Chance does not put this many rows further out, nor this share of those that lack the column.
MIN_ROWS, MIN_SHARE = 10, 0.1


class BlindSpot(TypedDict):
    place: int
    """That of the column, among the coded ones."""
    ignored: Booleans
    """The coded columns that do not count in distances: this one, and those that go with it."""
    near: float
    """The distance within which a row counts as near, in bandwidths."""
    inside: Booleans
    """For each row of the sketch, whether it is in the blind spot."""


@dataclass(frozen=True)
class BlindSpots:
    description: Description
    settings: Settings
    spots: list[BlindSpot]

    @classmethod
    def find(cls, training: Training, description: Description, settings: Settings) -> BlindSpots:
        finder = cls(description, settings, [])
        if not settings.discrete:
            return finder  # No column has a flag for its gaps.
        spots = [finder._find(training, place) for place in finder._sharpest_columns()]
        return cls(description, settings, [spot for spot in spots if spot])

    def set_aside(self, coded: Floats) -> Floats:
        """The queries, less each value that lies in the blind spot of its column."""
        if not self.spots or not len(coded):
            return coded
        result = coded.copy()
        whole = self.description.schema.expansion.points(coded)
        for spot, (inside, having) in zip(self.spots, self._searches, strict=True):
            points = whole[:, self._counted(spot["ignored"])]
            to_inside = inside.distances(points, threads=ONE_THREAD)
            to_having = having.distances(points, threads=ONE_THREAD)
            result[to_having > to_inside.clip(min=spot["near"]), spot["place"]] = np.nan
        return result

    def _sharpest_columns(self) -> list[int]:
        """The places of the columns whose gaps the kernel keeps furthest from their values."""
        schema = self.description.schema
        # The kernel of an unordered column already takes a gap for just another level.
        places = [i for i, c in enumerate(schema.used) if c.missing and c.kind != "unordered"]
        penalties = dict.fromkeys(places, 0.0)
        sources = schema.expansion.sources[schema.expansion.n_continuous :].tolist()
        for source, (penalty, _) in zip(sources, self.settings.discrete, strict=True):
            if source in penalties:
                penalties[source] += penalty
        sharp = [place for place in places if penalties[place] >= MIN_PENALTY]
        return sorted(sharp, key=penalties.__getitem__, reverse=True)[:MAX_COLUMNS]

    def _find(self, training: Training, place: int) -> BlindSpot | None:
        lacks = self._gaps[:, place]
        lacking, having = lacks.nonzero()[0], (~lacks).nonzero()[0]
        if min(len(lacking), len(having)) < MIN_ROWS:
            return None
        ignored = 2 * self._gaps[lacking].sum(axis=0) > len(lacking)
        if ignored.all():
            return None
        counted = self._counted(ignored)
        points = self._sketch_points[:, counted]
        is_held_out = np.arange(len(having)) % HELD_OUT_EVERY == 0
        search = self._search(self._sketch_rows[:, having[~is_held_out]], ignored)
        distances = search.distances(points[lacking], threads=ONE_THREAD)
        needed = max(MIN_ROWS, MIN_SHARE * len(lacking))
        if np.count_nonzero(distances > 1) < needed:
            return None

        usual = search.distances(points[having[is_held_out]], threads=ONE_THREAD)
        near = max(1.0, float(weighted_quantiles(usual, NEAR_QUANTILE)))
        inside = lacks.copy()
        inside[lacking] = distances > near
        if inside.sum() < needed:
            return None
        # The sketch may have missed the few rows that have the column there.
        table = np.array(training.schema.expansion.rows(training.predictors))
        search = self._search(table[:, ~np.isnan(training.predictors[place])], ignored)
        inside[inside] = search.distances(points[inside], threads=ONE_THREAD) > near
        if inside.sum() < needed:
            return None
        return {"place": place, "ignored": ignored, "near": near, "inside": inside}

    @cached_property
    def _gaps(self) -> Booleans:
        return np.isnan(self.description.sketch["predictors"]).T

    @cached_property
    def _sketch_rows(self) -> Floats:
        """The sketch as the core's rows, of shape (columns, rows)."""
        expansion = self.description.schema.expansion
        return np.array(expansion.rows(self.description.sketch["predictors"]))

    @cached_property
    def _sketch_points(self) -> Floats:
        """The sketch as the core's queries, of shape (rows, columns)."""
        expansion = self.description.schema.expansion
        return expansion.points(np.transpose(self.description.sketch["predictors"]))

    @cached_property
    def _searches(self) -> list[tuple[NearestRows, NearestRows]]:
        """Among the rows of the sketch that are in each spot, and those that have its column."""
        searches = []
        for spot in self.spots:
            inside = self._sketch_rows[:, spot["inside"]]
            having = self._sketch_rows[:, ~self._gaps[:, spot["place"]]]
            ignored = spot["ignored"]
            searches.append((self._search(inside, ignored), self._search(having, ignored)))
        return searches

    def _search(self, columns: Floats, ignored: Booleans) -> NearestRows:
        counted = self._counted(ignored)
        continuous = len(self.settings.bandwidths)
        smoothing = Smoothing(
            list(compress(self.settings.bandwidths, counted)),
            list(compress(self.settings.discrete, counted[continuous:])),
        )
        return NearestRows(
            list(np.ascontiguousarray(columns[counted])), smoothing, threads=ONE_THREAD
        )

    def _counted(self, ignored: Booleans) -> Booleans:
        """Which of the core's columns count in distances."""
        return ~ignored[self.description.schema.expansion.sources]

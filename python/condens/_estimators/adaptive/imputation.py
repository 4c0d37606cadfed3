"""The law of missing predictors given those that are present, from some of the training rows.

A gap is *filled* with its conditional mean under a joint normal law. That serves where the
regressions have learnt what a gap means. Elsewhere a query is *completed* several times, and its
law is the mixture over the completions (Rubin 1987, Multiple Imputation for Nonresponse in
Surveys). Each takes its values from a nearby training row, the donor, and moves them by the linear
regression on what differs between the two rows.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from condens._estimators.adaptive.embedding import Embedding
from condens._estimators.adaptive.member import Component, local_trend
from condens._estimators.fit import Description
from condens._types import Booleans, Floats, Integers

COMPLETIONS = 16
# Donors are picked from the nearest rows: this share of all, but at least this many.
POOL_SHARE, MIN_POOL = 0.125, 48
# Completions are widened by this many typical steps between their locations.
BRIDGE = 1.25
SWEEPS = 6
# Queries are compared with the donors this many at a time.
BATCH = 1024


class Imputer:
    """Its donors are the rows of the fit's sketch."""

    def __init__(self, embedding: Embedding, description: Description) -> None:
        columns = description.schema.used
        rows = embedding(np.column_stack(description.sketch["predictors"]), training=True)
        sources = embedding.sources(len(columns)).tolist()
        self._embedding = embedding
        self._numbers = numbers = len(embedding.warps)
        self._is_learnt = np.array([embedding.derived.flags.get(j, False) for j in sources])
        self._is_continuous = np.array(
            [columns[j].kind == "continuous" and columns[j].period is None for j in sources]
        )
        # The numbers are standardised, so 0 is their mean.
        centred = np.nan_to_num(rows[:, :numbers])
        # As if there were a few more rows, in which the columns are independent.
        prior = max(numbers, 0.01 * len(rows))
        self._precision = np.linalg.inv(centred.T @ centred + prior * np.eye(numbers))
        # Rows that tie in distance must not be taken in the table's order, which may be sorted.
        self.donors = self.fill(np.random.default_rng(0).permutation(rows))

    def fill(self, points: Floats) -> Floats:
        """Each missing number becomes its conditional mean, by sweeps of Gauss and Seidel."""
        filled = points.copy()
        numbers = filled[:, : self._numbers]
        gaps = np.isnan(numbers)
        numbers[gaps] = 0
        lacking = {j: np.flatnonzero(gaps[:, j]) for j in np.flatnonzero(gaps.any(axis=0))}
        for _ in range(SWEEPS):
            for j, rows in lacking.items():
                # Unlike a matrix product, this rounds each row in the same way in any batch.
                excess = np.einsum("ij,j", numbers[rows], self._precision[j])
                numbers[rows, j] -= excess / self._precision[j, j]
        return filled

    def complete(self, points: Floats, effects: Floats) -> tuple[Floats, Integers]:
        """Points with no gaps, and how many of them in a row stand for each of `points`.

        `effects` has what each value of each donor adds to the response, roughly. A point's donors
        are spread evenly over that.
        """
        points = np.where(self._is_learnt, self.fill(points), points)
        is_incomplete = np.isnan(points).any(axis=1)
        counts = np.where(is_incomplete, COMPLETIONS, 1)
        completed = points.repeat(counts, axis=0)
        if is_incomplete.any():
            completions = self._completions(points[is_incomplete], effects)
            completed[is_incomplete.repeat(counts)] = completions
        return completed, counts

    def _completions(self, points: Floats, effects: Floats) -> Floats:
        gaps = np.isnan(points)
        chosen = np.empty((len(points), COMPLETIONS), dtype=np.intp)
        patterns, pattern_of = np.unique(gaps, axis=0, return_inverse=True)
        by_pattern = np.split(np.argsort(pattern_of), np.cumsum(np.bincount(pattern_of))[:-1])
        for pattern, rows in zip(patterns, by_pattern, strict=True):
            for batch in np.array_split(rows, -(-len(rows) // BATCH)):
                chosen[batch] = self._choose(points[batch], pattern, effects)
        donated = self.donors[chosen.ravel()]
        repeated = points.repeat(COMPLETIONS, axis=0)
        moves = np.where(self._is_continuous, self.fill(repeated - donated), 0)
        return np.where(np.isnan(repeated), self._embedding.clip(donated + moves), repeated)

    def _choose(self, points: Floats, gaps: Booleans, effects: Floats) -> Integers:
        is_number = np.arange(len(gaps)) < self._numbers
        numbers, levels = ~gaps & is_number, ~gaps & ~is_number
        squares = cdist(points[:, numbers], self.donors[:, numbers], "sqeuclidean")
        if levels.any():
            mismatches = levels.sum() * cdist(points[:, levels], self.donors[:, levels], "hamming")
            squares += 2 * mismatches  # As for two independent standardised numbers.
        size = min(len(self.donors), max(int(POOL_SHARE * len(self.donors)), MIN_POOL))
        pool = np.argsort(squares, axis=1, kind="stable")[:, :size]
        ranks = np.argsort(effects[:, gaps].sum(axis=1)[pool], axis=1, kind="stable")
        evenly = ((np.arange(COMPLETIONS) + 0.5) * size / COMPLETIONS).astype(np.intp)
        return np.take_along_axis(pool, ranks[:, evenly], axis=1)


def bridge_completions(
    components: list[Component], shares: Floats, counts: Integers
) -> list[Component]:
    """Widen the laws of a row's completions until they meet, so that their sum is not a comb.

    Completions that mostly coincide, as those of a few levels do, stay as they are.
    """
    pooled = (counts > 1).repeat(counts)
    locations, _ = local_trend(components, shares)
    steps = np.diff(np.sort(locations[pooled].reshape(-1, COMPLETIONS)))
    widths = np.zeros(len(pooled))
    widths[pooled] = BRIDGE * np.median(steps, axis=1).repeat(COMPLETIONS)
    return [own._replace(scale=np.hypot(own.scale, widths)) for own in components]

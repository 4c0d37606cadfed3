"""How far new rows lie from the training rows.

    novelty(x) = distance from x to the nearest row / the largest such distance among the rows

A row's own nearest row is neither a copy of it nor in its block of dependent rows, so that it
stands where a new row would. A new row like the others then exceeds 1 with a chance of about 1/n.
Only continuous columns count (Meyer and Pebesma, 2021, have a like index).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from condens._backend.nearest import NearestRows
from condens._backend.statistics import Smoothing
from condens._bandwidth.dependence import Dependence
from condens._bandwidth.rules import centre_and_spread
from condens._errors import ExtrapolationWarning, warn
from condens._estimators.sketch import Sketch, evenly_spread
from condens._input.schema import Schema
from condens._input.training import Training
from condens._types import ONE_THREAD, Floats, Integers, State

# Of more rows, this many are kept, with those at both ends of each column.
MAX_ROWS = 5000
# A row is far beyond this novelty. Ordinary rows, even in a long tail, seldom exceed the second.
FAR, VERY_FAR = 2.0, 500.0
# Far rows are reported if ordinary ones would be as many and as far with less than this chance.
SIGNIFICANCE = 0.01
# A few large groups, such as sites, count as this many, or else hardly any batch would be reported.
MIN_BLOCKS = 20
# Of a larger batch, this many rows are checked, with all that lie outside the training range.
CHECKED_ROWS = 2000


@dataclass(frozen=True)
class Novelty:
    columns: list[Floats]
    """The continuous ones among the core's columns, for the rows that are kept."""
    widths: list[float]
    """The unit of distance in each."""
    blocks: Integers | None
    size: int
    """The number of all the training rows."""

    @classmethod
    def of(
        cls, training: Training, dependence: Dependence, widths: Sequence[float] | None = None
    ) -> Self:
        """By default each column is measured in its spread."""
        expansion, size = training.schema.expansion, len(training.y)
        rows = evenly_spread(size, MAX_ROWS)
        if size > MAX_ROWS:
            numbers = training.predictors[: expansion.n_tilted]
            rows = np.concatenate([rows, *map(_ends, numbers)])
        kept = [values[rows] for values in training.predictors]
        columns = expansion.rows(kept)[: expansion.n_continuous]
        blocks = dependence.blocks(training)
        return cls(
            columns=columns,
            widths=_spreads(columns) if widths is None else list(widths),
            blocks=None if blocks is None else blocks[rows],
            size=size,
        )

    @classmethod
    def of_sketch(cls, schema: Schema, sketch: Sketch) -> Self:
        """For a model that was saved with no more rows than these."""
        columns = schema.expansion.rows(sketch["predictors"])[: schema.expansion.n_continuous]
        return cls(columns, _spreads(columns), None, len(sketch["y"]))

    def __call__(self, schema: Schema, coded: Floats, n_jobs: int | None) -> Floats:
        if not self.columns or not len(coded):
            return np.zeros(len(coded))
        points = schema.expansion.points(coded)[:, : len(self.columns)]
        return self._nearest.distances(points, threads=(n_jobs, None)) / self._largest_spacing

    def warn_if_far(self, schema: Schema, coded: Floats, n_jobs: int | None) -> None:
        """Among many ordinary rows a few are far by chance, and those pass."""
        checked = coded
        if len(coded) > CHECKED_ROWS:
            is_checked = np.zeros(len(coded), dtype=bool)
            is_checked[evenly_spread(len(coded), CHECKED_ROWS)] = True
            for values, known in zip(
                coded.T[: schema.expansion.n_tilted], self.columns, strict=False
            ):
                is_checked |= (values < known.min()) | (values > known.max())
            checked = coded[is_checked]
        novelty = self(schema, checked, n_jobs)
        if self._chance(novelty[novelty > FAR], len(coded)) < SIGNIFICANCE:
            warn(
                f"X has rows that are far from the training rows (novelty up to {novelty.max():.3g}"
                "), where the answer is only that of the nearest ones: see novelty(X), or use "
                "AdaptiveConditionalKDE, which follows a trend",
                ExtrapolationWarning,
            )

    def _chance(self, far: Floats, rows: int) -> float:
        """Roughly the chance of so many `far` novelties, or one so large, among ordinary `rows`.

        Of m new values, k pass the greatest of n with the chance (m / (m + n))^k, whatever their
        law. In a long tail, one passes a novelty t about as seldom as it would pass n t values.
        """
        if not far.size:
            return 1.0
        if (furthest := float(far.max())) > VERY_FAR:
            return 0.0
        # A far subject brings all of its visits, which are one piece of evidence.
        count = math.ceil(far.size / self._rows_per_block)
        return min((rows / (rows + self.size)) ** count, rows / (rows + self.size * furthest))

    @cached_property
    def _rows_per_block(self) -> float:
        if self.blocks is None:
            return 1.0
        return max(len(self.blocks) / max(len(np.unique(self.blocks)), MIN_BLOCKS), 1.0)

    @cached_property
    def _nearest(self) -> NearestRows:
        return NearestRows(self.columns, Smoothing(self.widths), threads=ONE_THREAD)

    @cached_property
    def _largest_spacing(self) -> float:
        spacings = self._nearest.spacings(groups=self.blocks)
        return float(spacings[np.isfinite(spacings)].max(initial=0)) or 1.0

    def save(self) -> State:
        return {
            "columns": self.columns,
            "widths": self.widths,
            "blocks": self.blocks,
            "size": self.size,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["columns"], state["widths"], state["blocks"], state["size"])


def _ends(values: Floats) -> Integers:
    """The rows with the least and the greatest value."""
    ends = np.array([values.argmin(), values.argmax()])
    if np.isnan(values[ends[0]]):
        # This is several times faster than `np.nanargmin`, which copies the column.
        extremes = np.fmin.reduce(values), np.fmax.reduce(values)
        return np.array([(values == extreme).argmax() for extreme in extremes])
    return ends


def _spreads(columns: list[Floats]) -> list[float]:
    return [centre_and_spread(column)[1] or 1.0 for column in columns]

"""The training rows that a search runs on, and its answer in the data's units.

A search sees one log width for each coded column, in units of that column's spread. So neither
units nor the way in which a column reaches the core (as a cosine and a sine, say) can affect it.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from condens._bandwidth.rules import centre_and_spread, in_spreads, standard_deviation
from condens._bandwidth.subsample import relevance_of, rescale, subsample
from condens._input.columns import Column
from condens._input.training import Training
from condens._types import Booleans, Floats, Integers

# Bounds on a bandwidth, in spreads.
MIN_WIDTH, MAX_WIDTH = 1e-7, 1e3
# A kernel as wide as the first is flat. It is given the second, at which the core skips its column.
FLAT_WIDTH, UNUSED_WIDTH = 300.0, 1e9


@dataclass(frozen=True)
class SearchSample:
    training: Training
    """The rows that were drawn."""
    rows: Integers
    """Their numbers among all rows."""
    spreads: Floats
    """One for each coded column."""
    steps: Floats
    """The least distance between two values of each continuous column, in spreads."""
    growth: float
    """How many times denser all the rows are than these."""
    oversampling: Floats
    """How many times too common each row's x is."""

    @classmethod
    def draw(cls, training: Training, max_rows: int) -> SearchSample:
        schema = training.schema
        drawn = subsample(
            schema.expansion.rows(training.predictors),
            max_rows,
            y=training.y,
            sample_weight=training.sample_weight,
            discrete=range(schema.expansion.n_continuous, len(schema.expansion.sources)),
        )
        few = training
        if len(drawn.rows) < len(training.y):
            few = replace(training.take(drawn.rows), sample_weight=drawn.sample_weight)
        spreads = [
            _spread(column, values, few.sample_weight) or spread_or_one(whole)
            for column, values, whole in zip(
                schema.used, few.predictors, training.predictors, strict=True
            )
        ]
        steps = np.array([_least_step(v) for v in few.predictors[: len(schema.continuous)]])
        # A rare flag has a tiny deviation, but takes as wide a kernel as any flag to smooth away.
        spreads[: len(steps)] = np.maximum(spreads[: len(steps)], steps / 2)
        return cls(
            training=few,
            rows=drawn.rows,
            spreads=np.array(spreads),
            steps=steps / spreads[: len(steps)],
            growth=training.full_size / few.size,
            oversampling=drawn.oversampling,
        )

    @property
    def continuous(self) -> int:
        """The number of continuous columns, which come first."""
        return len(self.training.schema.continuous)

    @property
    def is_discrete(self) -> Booleans:
        return np.arange(len(self.spreads)) >= self.continuous

    def scored_rows(self) -> Integers | None:
        """The half or more of the rows that have the fewest gaps, or None for all.

        A left-out row with a gap is predicted from the few rows with the same gap, whereas a query
        with one uses every row, unless the gap is informative. It would ask for too much smoothing.
        """
        gaps = [
            values == column.missing.fill if column.kind == "unordered" else np.isnan(values)
            for column, values in zip(
                self.training.schema.used, self.training.predictors, strict=True
            )
            if column.missing and not column.missing.informative
        ]
        if not gaps:
            return None
        counts = np.sum(gaps, axis=0)
        return np.flatnonzero(counts <= np.median(counts))

    def core_columns(self) -> list[Floats]:
        """The core's predictors, with the continuous ones in spreads."""
        expansion = self.training.schema.expansion
        columns = expansion.rows(self.training.predictors)
        for place, source in enumerate(expansion.sources[: expansion.n_continuous]):
            # Any value serves as the origin, except a huge one, which would round off the others.
            origin = columns[place][abs(columns[place]).argmin()]
            columns[place] = in_spreads(columns[place], origin, self.spreads[source])
        return columns

    def core_widths(self, log_widths: Floats) -> Floats:
        """The bandwidths of the continuous `core_columns`."""
        expansion = self.training.schema.expansion
        return np.exp(log_widths[expansion.sources[: expansion.n_continuous]])

    def in_units(self, log_widths: Floats) -> tuple[Floats, Floats]:
        """The continuous columns' bandwidths and the discrete ones' rates, for these rows."""
        widths, d = np.exp(log_widths), self.continuous
        return widths[:d] * self.spreads[:d], 0.5 / widths[d:] ** 2 / self.spreads[d:]

    def for_all_rows(self, log_widths: Floats) -> tuple[Floats, Floats, float]:
        """`in_units` for all the rows, and what the log bandwidth of y gains with them."""
        rescaled = rescale(log_widths, self.is_discrete, growth=self.growth)
        widths, rates = self.in_units(rescaled.log_widths)
        is_away = log_widths[: self.continuous] > math.log(FLAT_WIDTH)
        widths[is_away] = UNUSED_WIDTH * self.spreads[: self.continuous][is_away]
        # Among all rows a small group is more outnumbered, and must be kept further apart.
        outnumbered = [
            self._oversampling_of(v) for v in self.training.predictors[self.continuous :]
        ]
        relevance = (relevance_of(log_widths) / self.spreads)[self.continuous :]
        return widths, rates + relevance * np.log(outnumbered), rescaled.log_factor

    def names(self, flags: Booleans) -> tuple[Hashable, ...]:
        """Of the flagged parameters, of which the last is y's."""
        names = [column.key for column in self.training.schema.used] + ["y"]
        return tuple(name for name, flag in zip(names, flags, strict=True) if flag)

    def _oversampling_of(self, codes: Floats) -> float:
        """The largest factor that all rows of one level share."""
        if self.oversampling.max() == 1:
            return 1.0
        levels, of_row = np.unique(codes, return_inverse=True)
        least = np.full(len(levels), math.inf)
        np.minimum.at(least, of_row, self.oversampling)
        return float(least.max())


def spread_or_one(values: Floats, sample_weight: Floats | None = None) -> float:
    """The standard deviation. A column may be constant or empty in the rows at no point mass."""
    present = ~np.isnan(values)
    if not present.any():
        return 1.0
    weights = None if sample_weight is None else sample_weight[present]
    return standard_deviation(values[present], weights) or 1.0


def _least_step(values: Floats) -> float:
    """The least distance between two values that differ, or 0 if none do."""
    ordered = np.sort(values)
    steps = ordered[1:] - ordered[:-1]
    steps = steps[steps > 0]
    return float(steps.min()) if steps.size else 0.0


def _spread(column: Column, values: Floats, sample_weight: Floats | None) -> float:
    if column.kind == "unordered":
        return 1.0
    if column.period is not None:
        # That of a uniform angle, since the values' own would depend on where the circle is cut.
        return column.period / math.sqrt(12)
    present = ~np.isnan(values)
    if not present.any():
        return 0.0
    weights = None if sample_weight is None else sample_weight[present]
    return centre_and_spread(values[present], weights)[1]

"""From coded columns to the core's columns, which are continuous or discrete and never missing.

A circular column with period P becomes the point (r cos θ, r sin θ), with θ = 2πx/P and r = P/2π.
A Gaussian kernel on that point is a von Mises kernel on θ, with a bandwidth in the units of x.

A column with missing values becomes its values, with the gaps filled, and a flag. Rows that differ
in the flag count as `missing.distance` apart. A query that lacks the value has NaN for both, which
drops their kernels.

If being missing is informative, a second flag takes over part of the penalty, and holds for such a
query too. That part is at most ln(rows with the value), at which all of those rows together weigh
as much as one that lacks it. So they give the answer only where no row near the query lacks it.

Invariant: all that one coded column becomes shares that column's one bandwidth.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from condens._input.columns import Column
from condens._types import Floats

# Stands for an infinite penalty, which keeps levels wholly apart.
MAX_PENALTY = 1e6
# A flag with this penalty is as good as infinite. A fitted model makes it so, because its tree then
# sorts the rows by that flag first, and a query passes over the other rows at once.
DECISIVE_PENALTY = 50.0


class Expansion:
    """The core's columns are the plain continuous ones, circular pairs, discrete ones and flags."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        plain = [i for i, c in enumerate(columns) if c.codes is None and c.period is None]
        pairs = [i for i, c in enumerate(columns) if c.period is not None for _ in range(2)]
        discrete = [i for i, c in enumerate(columns) if c.codes is not None]
        self._flags = {
            i: c.missing for i, c in enumerate(columns) if c.missing and c.kind != "unordered"
        }
        self._informative = [i for i, missing in self._flags.items() if missing.informative]
        flags = [*self._flags, *self._informative]
        self.sources = np.array([*plain, *pairs, *discrete, *flags], dtype=np.intp)
        """For each of the core's columns, the coded column whose bandwidth it takes."""
        self.n_continuous = len(plain) + len(pairs)
        self.n_tilted = len(plain)
        """A point on a circle is outside the hull of the other points, so it is not tilted."""

    def rows(self, coded: Sequence[Floats]) -> list[Floats]:
        """The core's columns for training rows."""
        expanded = self._values(coded)
        if not self._flags:
            return expanded
        gaps = {source: np.isnan(coded[source]) for source in self._flags}
        sources = self.sources.tolist()
        for place, source in enumerate(sources[: len(expanded)]):
            if missing := self._flags.get(source):
                is_circular = self._columns[source].period is not None
                fill = 0.0 if is_circular else missing.fill
                expanded[place] = np.where(gaps[source], fill, expanded[place])
        return expanded + [gaps[source].astype(float) for source in sources[len(expanded) :]]

    def points(self, coded: Floats) -> Floats:
        """The core's points for queries, from an array with a row for each."""
        if len(self.sources) == len(self._columns):
            return coded
        flags = [np.where(np.isnan(coded[:, source]), np.nan, 0.0) for source in self._flags]
        flags += [np.isnan(coded[:, source]).astype(float) for source in self._informative]
        return np.column_stack(self._values(list(coded.T)) + flags)

    def smoothing(
        self, bandwidths: Iterable[float], rates: Iterable[float], *, for_search: bool = False
    ) -> tuple[list[float], list[tuple[float, float]]]:
        """The core's bandwidths, and the (penalty, decay) of each of its discrete columns.

        `bandwidths` are those of the continuous columns. A discrete column's rate is how far its
        log kernel falls for a mismatch, or for one unit if it is ordered. A search needs penalties
        that are smooth in these.
        """
        widths = [float(width) for width in bandwidths]
        parameters = widths + [float(rate) for rate in rates]
        exponents = [
            (0.0, rate) if column.kind == "ordered" else (rate, 0.0)
            for column, rate in zip(self._columns, parameters, strict=True)
            if column.codes is not None
        ]
        second_flags = []
        for source, missing in self._flags.items():
            if self._columns[source].kind == "ordered":
                penalty = parameters[source] * missing.distance
            else:
                in_bandwidths = missing.distance / parameters[source]
                penalty = in_bandwidths * in_bandwidths / 2
            if missing.informative:
                part = min(penalty, math.log(missing.present))
                second_flags.append((part, 0.0))
                penalty -= part
            if penalty >= DECISIVE_PENALTY and not for_search:
                penalty = MAX_PENALTY
            exponents.append((min(penalty, MAX_PENALTY), 0.0))
        core_widths = [widths[source] for source in self.sources[: self.n_continuous].tolist()]
        return core_widths, exponents + second_flags

    def _values(self, coded: Sequence[Floats]) -> list[Floats]:
        expanded = []
        for column, values in zip(self._columns, coded, strict=True):
            if column.period is None:
                expanded.append(values)
            else:
                radius = column.period / math.tau
                expanded += [radius * axis for axis in on_circle(values, column.period)]
        return expanded


def on_circle(values: Floats, period: float) -> tuple[Floats, Floats]:
    """The cosine and the sine of a circular column."""
    angles = math.tau / period * values
    # Unrounded, the sines of 0 and 180 degrees would differ.
    return np.cos(angles).round(12), np.sin(angles).round(12)

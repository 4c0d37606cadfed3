"""Minimises statsmodels' criteria from its starting point."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from condens._errors import ConvergenceWarning, warn
from condens._runtime.progress import Watch
from condens._types import Floats
from condens.compat._criteria import Criteria
from condens.compat._descent import NARROWEST, Axis, Criterion, descend, explore
from condens.compat._inputs import Column
from condens.compat._rules import normal_reference, within_range

# Values closer than this many standard deviations are tied.
TIE = 1e-6
# Under this share of the least gap between tied values, a density is a row of separate spikes.
COLLAPSED = 0.25
# On few rows a criterion often has several minima, and it is cheap enough for a simplex.
MOST_EXPLORED = 400
# The rows that `efficient=True` searches on, and those where the cost is their cube.
SAMPLE, CUBIC_SAMPLE = 3000, 500


def cross_validate(
    data: Floats, columns: list[Column], rule: str, efficient: bool, n_jobs: int | None
) -> tuple[Floats, dict[str, Any]]:
    """The bandwidths, and a record of how the search ended."""
    start = normal_reference(data, columns)
    continuous = np.array([column.kind == "c" and column.extent > 0 for column in columns])
    units = np.where(continuous, data.std(axis=0), 1.0)
    rows = _sample(data, columns, rule) if efficient else data
    with Watch("bandwidths", n_jobs) as threads:
        search = _Search(rows / units, columns, rule, start / units, threads)
        search.run()
    if not search.converged:
        message = f"the {rule} search stopped early ({search.message})"
        warn(message, ConvergenceWarning)
    widths = np.array(search.bw) * units
    if len(rows) < len(data):
        widths *= _shrinkage(search.bw, columns, len(rows) / len(data))
    return widths, {
        "converged": search.converged,
        "message": search.message,
        "evaluations": search.evaluations,
        "rows": len(rows),
        "tied": [column.position for column in search.collapsed],
    }


def _sample(data: Floats, columns: list[Column], rule: str) -> Floats:
    kinds = [column.kind for column in columns if column.is_response]
    cubic = rule == "cv_ls" and 1 < len(kinds) < len(columns) and "c" in kinds
    size = CUBIC_SAMPLE if cubic else SAMPLE
    if len(data) <= size:
        return data
    rows = np.random.default_rng(0).choice(len(data), size, replace=False)
    # A column that is nearly constant must still vary in the sample.
    differing = (data != data[rows[0]]).argmax(axis=0)
    return data[np.union1d(rows, differing)]


def _shrinkage(bw: list[float], columns: list[Column], share: float) -> list[float]:
    """Carries bandwidths from a share of the rows to all. What is smoothed away stays so."""
    relevant = [
        c.is_response or bw[c.position] < (2 if c.kind == "c" else 0.9 * within_range(c, 1))
        for c in columns
    ]
    kinds = [
        c.kind if flag and c.extent else None for c, flag in zip(columns, relevant, strict=True)
    ]
    factor = share ** (1 / (4 + kinds.count("c")))
    return [1 if kind is None else factor if kind == "c" else factor**2 for kind in kinds]


def _ties(values: Floats) -> tuple[Floats, float]:
    """A number for each group of ties, and the least gap between groups, or 0 if none tie."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    apart = gaps > min(TIE, gaps.max() / 2)
    groups = ordered[1:][apart].searchsorted(values, side="right")
    return groups, 0.0 if apart.all() or not apart.any() else float(gaps[apart].min())


class _Search:
    """Continuous columns are in units of their standard deviations."""

    def __init__(
        self, data: Floats, columns: list[Column], rule: str, start: Floats, threads: Any
    ) -> None:
        self.data, self.columns, self.rule, self.threads = data, columns, rule, threads
        self.start = [
            width if c.kind == "c" or width < 1 else min(within_range(c, width), 0.9)
            for c, width in zip(columns, start.tolist(), strict=True)
        ]
        self.bw = list(self.start)
        self.converged, self.message, self.evaluations = True, "no column varies", 0
        self.collapsed: list[Column] = []

    def run(self) -> None:
        """Where ties draw a response's bandwidth to 0, it is chosen with the tied rows left out.

        That smooths a little too much, so with the ties restored it may then fall by half.
        """
        varying = [column for column in self.columns if column.extent]
        smooth = [column for column in varying if column.is_response and column.kind == "c"]
        ties = {column: _ties(self.data[:, column.position]) for column in smooth}
        floors = {column: COLLAPSED * resolution for column, (_, resolution) in ties.items()}
        floors = {c: min(floor, self.start[c.position]) for c, floor in floors.items() if floor}
        whole = self._criterion(None)
        self._minimise(whole, varying, floors, len(self.data) <= MOST_EXPLORED)
        while fallen := [
            column
            for column, floor in floors.items()
            if column not in self.collapsed and self.bw[column.position] < 1.01 * floor
        ]:
            self.collapsed += fallen
            self.bw = list(self.start)
            free = [column for column in varying if column not in self.collapsed]
            for column in self.collapsed:
                self._minimise(self._criterion(ties[column][0]), [*free, column], floors)
        if self.collapsed:
            self._minimise(whole, self.collapsed, {c: self.bw[c.position] / 2 for c in smooth})

    def _criterion(self, groups: Floats | None) -> Criterion:
        criteria = Criteria(self.data, self.columns, self.start, self.threads, groups)
        unit = 0.0

        def criterion(bw: list[float], rough: bool) -> tuple[float, Floats]:
            nonlocal unit
            self.evaluations += 1
            if self.rule == "cv_ml":
                return criteria.likelihood(bw, rough)
            # Least squares has the size of the density: tiny with many columns, and huge on ties.
            value, slopes = criteria.least_squares(bw, rough)
            unit = unit or abs(value) or 1.0
            return math.asinh(value / unit), slopes / math.hypot(value, unit)

        return criterion

    def _minimise(
        self,
        criterion: Criterion,
        free: list[Column],
        floors: dict[Column, float],
        exploring: bool = False,
    ) -> None:
        """Moves the bandwidths of the `free` columns."""
        if axes := [Axis(column, floors.get(column, NARROWEST)) for column in free]:
            ends = [descend(criterion, self.bw, axes)]
            if exploring and (other := explore(criterion, self.bw, axes, known=ends[0][0])):
                ends.append(descend(criterion, other, axes))
            self.bw, result = min(ends, key=lambda end: end[1].fun)
            self.converged, self.message = bool(result.success), str(result.message)

"""Least squares on a sample. The errors of an estimated ψ accumulate, so fit its increments.

In a bin with N points and q's mass ΔQ, ΔU is proportional to ΔQ Δx / (N + 1). The residuals
(Δψ/Δx - 1) √(N + 1) are then about independent, with unit variance.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from condens._errors import NotIdentifiedError
from condens._input.scipy_laws import Law
from condens._types import Floats, Integers
from condens.demix._basis import Atoms
from condens.demix._criteria import Criterion, Point
from condens.demix._inputs import Range
from condens.demix._sample import cell_masses
from condens.demix._simplex import System
from condens.demix._utility import Anchor

MAX_BINS = 40
POINTS_PER_BIN = 5


class Increments(Criterion):
    """Squared errors of Δψ/Δx = 1 on bins of equal count, with the scale of U profiled out."""

    def __init__(
        self, ordered: Floats, q: Law, x_range: Range, basis: Atoms, anchor: Anchor | None
    ) -> None:
        anchor = _anchor_within(x_range, basis, anchor)
        # An edge lies midway between two different values, where rounded data change over.
        ranks = np.searchsorted(ordered, ordered[_edge_ranks(len(ordered))])
        edges = (ordered[ranks] + ordered[np.maximum(ranks - 1, 0)]) / 2
        edges = np.append(edges[:-1], ordered[-1])
        edges[0], edges[-1] = min(edges[0], anchor.x), max(edges[-1], anchor.x)
        edges = np.unique(edges)
        counts = np.diff(np.searchsorted(ordered, edges[:-1]), append=len(ordered)) + 1
        shape = np.append(0, np.cumsum(cell_masses(q, edges) * np.diff(edges) / counts))

        self.basis = basis
        self.origin = anchor.utility
        self.shape = (shape - np.interp(anchor.x, edges, shape)) / shape[-1]
        self.widths = np.diff(edges)
        self.precisions = np.sqrt(counts)
        lowest, highest = basis.utilities(edges[[0, -1]])
        spans = highest - lowest
        self.log_spans = np.linspace(np.log(spans.min() / 1.5), np.log(spans.max() * 1.5), 12)

    def at(self, masses: Floats) -> Point:
        return self._over_scales(lambda system: masses, System.empty(len(masses)))

    def minimise(self, penalty: System, start: Point | None = None) -> Point:
        return self._over_scales(lambda system: system.plus(penalty).solve(), penalty)

    def _over_scales(self, choose: Callable[[System], Floats], penalty: System) -> Point:
        def fit(log_span: float) -> Point:
            values = self.basis.tabulate(self.origin + np.exp(log_span) * self.shape).values
            rows = np.diff(values, axis=0) * (self.precisions / self.widths)[:, None]
            system = System(rows, self.precisions)
            masses = choose(system)
            return Point(masses, system.squares(masses), system)

        def objective(log_span: float) -> float:
            point = fit(log_span)
            return point.deviance + penalty.squares(point.masses)

        best = min(self.log_spans, key=objective)
        step = self.log_spans[1] - self.log_spans[0]
        return fit(minimize_scalar(objective, bounds=(best - step, best + step)).x)


def _edge_ranks(n: int) -> Integers:
    """Bins of equal count, with the outer two halved repeatedly: w must be about level in each."""
    bins = np.clip(n // POINTS_PER_BIN, 2, MAX_BINS)
    tails = n / bins / 2.0 ** np.arange(1, 8)
    tails = tails[tails >= 4 * POINTS_PER_BIN]
    return np.sort(np.concatenate([np.linspace(0, n - 1, bins + 1), tails, n - tails])).astype(int)


def _anchor_within(x_range: Range, basis: Atoms, anchor: Anchor | None) -> Anchor:
    """The family's own anchor at the lower end or at 0, or else the user's."""
    lower, upper = x_range
    shared = [basis.shared_anchor(x) for x in (lower, 0.0) if lower <= x <= upper]
    for candidate in [*shared, anchor]:
        if candidate is not None and lower <= candidate.x <= upper:
            return candidate
    raise NotIdentifiedError(
        f"Least squares needs an anchor from {lower:g} to {upper:g}, and the investors of "
        f"{basis.family!r} differ in utility there. Pass anchor=(x, U(x), U'(x)), or an x_range "
        "that holds an outcome at which they agree (0, in the exponential and power families), "
        "or use method='mle'."
    )

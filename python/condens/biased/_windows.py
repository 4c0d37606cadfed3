"""Rows that each have a lower and an upper limit: the estimate of Efron and Petrosian (1999).

With d_j rows at the j-th distinct value, and F_i the mass within row i's limits, the log masses b
maximise the concave function Σ d_j b_j - Σ log F_i. This is Vardi's estimator with one sample a
row, but every window is a run of the sorted values, so a product with the information H costs O(n).
Newton's steps and the variance of a mean, rᵀ H⁺ r, are then solved by conjugate gradients.

Draw an arc from each row to the values that its window holds. The likelihood is greatest when all
the mass is on a strongly connected group that reaches every other row, and none on those others.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from condens._errors import ConvergenceWarning, warn
from condens._types import Booleans, Floats, Integers
from condens.biased._errors import OverlapError
from condens.biased._newton import STALLED
from condens.biased._sampling import Error

MAX_STEPS, MAX_HALVINGS = 100, 30
# The Newton decrement is the squared distance to the maximum, in standard errors.
TOLERANCE = 1e-18
FULL_STEP_DECREMENT = 1e-2  # Under this a full step always gains, though rounding may hide it.
MAX_LOG_STEP = 5.0


class Windows:
    """A `Sampling` of rows with lower < x ≤ upper. Saved `masses` spare the search."""

    autocorrelation_times = np.ones(1)

    def __init__(
        self, x: Floats, lower: Floats, upper: Floats, masses: Floats | None = None
    ) -> None:
        has_mass = _linked_rows(x, lower, upper) if masses is None else masses > 0
        # In the order of x, the windows' ends are nearly sorted too, which suits the cache.
        self._rows = np.flatnonzero(has_mass)[x[has_mass].argsort()]
        values, self._value_of_row, self._counts = np.unique(
            x[self._rows], return_inverse=True, return_counts=True
        )
        self._starts = values.searchsorted(lower[self._rows], "right")
        self._stops = values.searchsorted(upper[self._rows], "right")
        if masses is None:
            self._maximise()
            masses = np.zeros(len(x))
            masses[self._rows] = (self._shares / self._counts)[self._value_of_row]
        else:
            self._move_to(self._by_value(masses))
        self.masses = masses

    def error(self, residuals: Floats) -> Error:
        variances = np.empty(residuals.shape[1])
        for column, influence in enumerate(residuals.T):
            by_value = self._by_value(influence)
            effects = self._solve(by_value, tolerance=1e-10)
            variances[column] = by_value @ effects
            expected = self._within(self._shares * effects) / self._visible
            influence[self._rows] = effects[self._value_of_row] - expected
        return Error(variances.clip(0), residuals)

    def _by_value(self, terms: Floats) -> Floats:
        """The sums of the rows' terms at each distinct value."""
        return np.bincount(self._value_of_row, terms[self._rows]).astype(float, copy=False)

    def _maximise(self) -> None:
        self._move_to(self._counts.astype(float))
        for _ in range(MAX_STEPS):
            # The self-consistency step always gains, and makes H's diagonal about the counts.
            self._move_to(self._shares * self._counts / self._expected)
            score = self._counts - self._expected
            step = self._solve(score, tolerance=1e-3)
            decrement = score @ step
            step /= max(np.abs(step).max() / MAX_LOG_STEP, 1)
            shares, loglik = self._shares, self._loglik()
            for _ in range(MAX_HALVINGS):
                self._move_to(shares * np.exp(step))
                if decrement < FULL_STEP_DECREMENT or self._loglik() > loglik:
                    break
                step /= 2
            if decrement < TOLERANCE * len(self._rows):
                return
        warn(STALLED, ConvergenceWarning)

    def _move_to(self, shares: Floats) -> None:
        """Take these masses of the distinct values, and what follows from them."""
        self._shares = shares / shares.sum()
        self._median = int(self._shares.cumsum().searchsorted(0.5))
        self._holds_median = (self._starts <= self._median) & (self._median < self._stops)
        self._visible = self._within(self._shares)
        self._expected = self._shares * self._covering(1 / self._visible)

    def _loglik(self) -> float:
        return float(self._counts @ np.log(self._shares) - np.log(self._visible).sum())

    def _solve(self, target: Floats, tolerance: float) -> Floats:
        """H⁺ @ target, up to a constant."""
        from scipy.sparse.linalg import LinearOperator, cg

        def information(vector: Floats) -> Floats:
            means = self._within(self._shares * vector) / self._visible
            product = self._expected * vector - self._shares * self._covering(means / self._visible)
            # Adding a constant to b changes nothing. This term gives that direction a curvature.
            return product + self._counts * (self._counts @ vector) / len(self._rows)

        shape = (len(target), len(target))
        operator = LinearOperator(shape, information, dtype=float)
        preconditioner = LinearOperator(shape, self._rough_inverse, dtype=float)
        return cg(operator, target, rtol=tolerance, M=preconditioner)[0]

    def _rough_inverse(self, target: Floats) -> Floats:
        """About H⁺ @ target, so that narrow windows take no more steps than wide ones.

        vᵀ H v is the sum of v's variances within the windows. For a rough v that is about Σ d v².
        For a smooth v it is about Σ stiffness × (Δv)², which two running sums invert.
        """
        shares = self._counts / len(self._rows)
        slopes = -(target - shares * target.sum()).cumsum()[:-1] / self._stiffness
        smooth = np.append(0, slopes.cumsum())
        return target / self._counts + smooth - shares @ smooth

    @cached_property
    def _stiffness(self) -> Floats:
        """At each gap between values. A line over w values has a variance of w²/12 slopes²."""
        size, widths = len(self._counts), self._stops - self._starts
        opening = np.bincount(self._starts, widths, size)
        closing = np.bincount(self._stops - 1, widths, size)
        return (opening - closing).cumsum()[:-1] / 12

    def _within(self, terms: Floats) -> Floats:
        """The sum of the values' terms within each window.

        The running sums go from both ends to the median, so a window in a tail keeps its digits.
        """
        before = terms[: self._median].cumsum()
        after = terms[: self._median : -1].cumsum()[::-1]
        running = np.concatenate([[0], before, -after, [0]])
        return running[self._stops] - running[self._starts] + terms.sum() * self._holds_median

    def _covering(self, terms: Floats) -> Floats:
        """The sum of the terms of the windows that hold each value: the transpose of `_within`."""
        size, median = len(self._counts), self._median
        ending = np.bincount(self._stops, terms, size + 1) - np.bincount(
            self._starts, terms, size + 1
        )
        before = ending[median:0:-1].cumsum()[::-1]
        after = ending[median + 1 : size].cumsum()
        return np.concatenate([before, [0], -after]) + terms @ self._holds_median


def _linked_rows(x: Floats, lower: Floats, upper: Floats) -> Booleans:
    """The largest strongly connected group of rows, which must reach all the others."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order, connected_components

    values, value_of_row = np.unique(x, return_inverse=True)
    size = len(values)
    lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(lowest, value_of_row, lower)
    np.maximum.at(highest, value_of_row, upper)
    # A window that holds a value holds all those between, so the nearest arc from each side serves.
    from_below = _nearest_seer(values.searchsorted(highest, "right"))
    from_above = size - 1 - _nearest_seer(size - values.searchsorted(lowest[::-1], "right"))[::-1]
    ends = np.append(from_below, from_above), np.tile(np.arange(size), 2)
    arcs = csr_array((np.ones(2 * size), ends), shape=(size, size))

    groups = connected_components(arcs, connection="strong")[1]
    in_largest = groups == np.bincount(groups[value_of_row]).argmax()
    reached = breadth_first_order(arcs, in_largest.argmax(), return_predecessors=False)
    if len(reached) < size:
        linked, apart = values[in_largest], np.delete(values, reached)
        raise OverlapError(
            f"No estimate exists: the rows do not overlap. Those with x from {linked[0]:g} to "
            f"{linked[-1]:g} could not have seen {len(apart)} of the other values, such as "
            f"{apart[0]:g}, so nothing fixes their share of the population. Leave those rows out "
            "to describe the range that remains."
        )
    return in_largest[value_of_row]


def _nearest_seer(stops: Integers) -> Integers:
    """For each position, the nearest earlier one whose window runs past it, or else itself."""
    ends = stops.tolist()
    seers: list[int] = []
    open_windows: list[int] = []
    for position in range(len(ends)):
        while open_windows and ends[open_windows[-1]] <= position:
            open_windows.pop()
        seers.append(open_windows[-1] if open_windows else position)
        open_windows.append(position)
    return np.array(seers)

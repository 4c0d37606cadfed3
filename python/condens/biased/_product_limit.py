"""Late entry with right censoring: the product-limit estimate (Kaplan and Meier, 1958).

At each time t_j, n_j rows are at risk (entry < t_j ≤ exit) and d_j of them have the event. Then

    S(t) = Π (1 - d_j/n_j) over t_j ≤ t,    Var μ = Σ T_j² d_j / (n_j (n_j - d_j)),

where T_j = Σ π_l (φ_l - φ_j) over all later mass: Greenwood's formula, for any mean μ = Σ π φ.
The product stops where the rows at risk first run out, and the mass that is left has no place.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from condens._types import Booleans, Floats, Integers
from condens.biased._sampling import Error


class ProductLimit:
    """A `Sampling`, in O(n log n).

    Attributes
    ----------
    horizon
        The last time at which the cdf is known.
    unplaced
        The mass beyond the horizon.
    rows_beyond
        How many rows entered too late to be used.
    """

    autocorrelation_times = np.ones(1)

    def __init__(self, exits: Floats, entries: Floats, observed: Booleans) -> None:
        self._entries = entries
        self._observed = observed
        order = exits.argsort()
        ordered = exits[order]
        is_first = np.append(True, ordered[1:] != ordered[:-1])
        starts = np.flatnonzero(is_first)
        self._time_of_row = np.empty(len(exits), dtype=np.intp)
        self._time_of_row[order] = is_first.cumsum() - 1
        self._times = times = ordered[starts]

        sorted_entries = np.sort(entries)
        events = np.add.reduceat(observed[order], starts, dtype=np.intp)
        at_risk = sorted_entries.searchsorted(times, "left") - starts
        staying = sorted_entries.searchsorted(times, "right") - np.append(starts[1:], len(exits))
        last = int(np.argmax((at_risk > 0) & ((events == at_risk) | (staying == 0))))
        self.horizon = float(times[last])
        self.rows_beyond = int(np.count_nonzero(exits[entries >= self.horizon] > self.horizon))
        events[last + 1 :] = 0
        if self.rows_beyond and events[last] == at_risk[last]:
            # Later rows prove that some survive this time, though nobody at risk did.
            events[last] = 0
            self.horizon = float(np.nextafter(self.horizon, -np.inf))

        self._events = events
        self._at_risk = np.maximum(at_risk, 1)
        self._survival = np.cumprod(1 - events / self._at_risk)
        self.unplaced = float(self._survival[-1])
        self._mass_of_event = np.append(1.0, self._survival[:-1]) / self._at_risk * (events > 0)
        self.masses = self._mass_of_event[self._time_of_row] * observed

    def error(self, residuals: Floats) -> Error:
        variances, influences = zip(*map(self._error, residuals.T), strict=True)
        return Error(np.array(variances), np.array(influences).T)

    def _error(self, residuals: Floats) -> tuple[float, Floats]:
        events, at_risk = self._events, self._at_risk
        by_time = np.bincount(self._time_of_row, residuals, len(events))
        has_mass = self._mass_of_event > 0
        deviations = by_time / np.where(has_mass, events * self._mass_of_event, 1)
        # All residuals sum to 0, so those of the later mass, placed or not, are minus the others.
        later = -by_time.cumsum() - self._survival * deviations
        survivors = at_risk - events
        effects = np.where(has_mass & (survivors > 0), later, 0) / np.maximum(survivors, 1)
        variance = effects**2 @ (events * survivors / at_risk)

        expected = np.append(0, np.cumsum(effects * events / at_risk))
        while_at_risk = expected[self._time_of_row + 1] - expected[self._first_time_at_risk]
        return variance, while_at_risk - self._observed * effects[self._time_of_row]

    @cached_property
    def _first_time_at_risk(self) -> Integers:
        # A search for sorted values stays in the cache, and so repays the sort.
        order = self._entries.argsort()
        firsts = np.empty(len(order), dtype=np.intp)
        firsts[order] = self._times.searchsorted(self._entries[order], "right")
        return firsts

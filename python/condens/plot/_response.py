"""The values of y that a picture shows, with the densities and the point masses there."""

from __future__ import annotations

from typing import Any

import numpy as np

from condens._distributions.distribution import Distribution
from condens._estimators.portrait import Portrait
from condens._input.tables import vector
from condens._input.training import read_response
from condens._report.axes import literal
from condens._types import Floats
from condens.plot._scales import Scale, edges

MAX_POINTS = 400


def response_scale(portrait: Portrait) -> Scale:
    name = "y" if portrait.y_name is None else literal(portrait.y_name)
    return Scale(name, portrait.y_type, portrait.support.step.size * portrait.support.is_discrete)


class Densities:
    """Of each row of `dist`, at the caller's values of y or over nearly all of the probability."""

    def __init__(self, portrait: Portrait, dist: Distribution, y: Any) -> None:
        self.scale = response_scale(portrait)
        self.is_discrete = portrait.support.is_discrete
        self.quantity = "probability" if self.is_discrete else "density"
        self.unit = portrait.support.step.size
        """Times a density, it gives that quantity."""
        masses = portrait.support.point_masses
        given = _grid(portrait, dist) if y is None else _read(portrait, y)
        # At a mass itself `pdf` would give the mass, so take the density just inside.
        inwards = np.where(given == given[-1], -np.inf, np.inf)
        self.y = np.where(np.isin(given, masses), np.nextafter(given, inwards), given)
        self.places = self.scale.places(given)
        self.values = self.unit * dist.pdf(self.y[:, None]).T
        """Shape (rows, values of y)."""

        masses = masses[(given[0] <= masses) & (masses <= given[-1])]
        self.mass_places = self.scale.places(masses)
        self.masses = dist.pmf(masses[:, None]).T if len(masses) else np.empty((len(dist), 0))
        """Shape (rows, point masses)."""

    @property
    def edges(self) -> Floats:
        """Of the cell about each value of y."""
        cells = edges(self.places)
        return cells if self.is_discrete else cells.clip(self.places[0], self.places[-1])

    @property
    def limits(self) -> tuple[float, float]:
        """Of the axis, with room for a mass at an end."""
        low, high = self.edges[[0, -1]]
        room = 0.02 * (high - low) if len(self.mass_places) else 0.0
        return low - room, high + room

    def outline(self, heights: Floats) -> tuple[Floats, Floats]:
        """A curve through the heights at each y or, for whole numbers, a step over each."""
        if not self.is_discrete:
            return self.places, heights
        return self.edges.repeat(2)[1:-1], heights.repeat(2)


def _read(portrait: Portrait, y: Any) -> Floats:
    given = np.unique(read_response(y, len(vector(y, "y").values), portrait.y_type).values)
    if len(given) < 2:
        raise ValueError(f"y must have at least 2 different values, but has {len(given)}")
    return given


def _grid(portrait: Portrait, dist: Distribution) -> Floats:
    support = portrait.support
    tails = np.array([[0.003], [0.1]])
    if portrait.signed:
        low, body_low = portrait.quantiles(portrait.y, tails[:, 0])
        high, body_high = portrait.quantiles(portrait.y, 1 - tails[:, 0])
        margin = 0.15 * (high - low) or 1.0
    else:
        if len(support.point_masses):
            # Rare claims beside many zeros must still be shown whole.
            tails = tails * (1 - dist.pmf(support.point_masses[:, None]).sum(axis=0)).clip(0.01)
        low, body_low = dist.ppf(tails).min(axis=1)
        high, body_high = dist.isf(tails).max(axis=1)
        margin = 0.04 * (high - low)
    # Heavy tails must not squeeze the body of the density into a corner.
    room = 1.5 * (body_high - body_low) or np.inf
    lower, upper = support.step.value(np.array(support.limits))
    low = max(low - margin, body_low - room, lower)
    high = min(high + margin, body_high + room, upper)
    if not support.is_discrete:
        return np.linspace(low, high, MAX_POINTS)
    low, high = support.step.counts(np.array([low, high]))
    low, high = np.floor(low), np.ceil(high)
    if low == high:
        low, high = (low, low + 1) if low < support.limits[1] else (low - 1, low)
    return support.step.value(np.arange(low, high + 1, np.ceil((high - low) / MAX_POINTS)))

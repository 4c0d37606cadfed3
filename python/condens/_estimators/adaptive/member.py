"""The protocol of a member: one conditional density of the warped response."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from condens._backend.laws import Law
from condens._types import Floats, Integers, State


@dataclass(frozen=True)
class Target:
    """The warped response at the training rows, with what the likelihood needs to know of each."""

    values: Floats
    half_widths: Floats
    """Half the width of the cell that was rounded to it."""
    floors: Floats
    """The density of the heavy tail there, times the tail's weight."""
    mirrors: Floats
    """The finite bounds, at which kernels are reflected."""
    y: Floats
    """The response as it was given."""
    is_discrete: bool

    def take(self, rows: Integers) -> Self:
        return replace(
            self,
            values=self.values[rows],
            half_widths=self.half_widths[rows],
            floors=self.floors[rows],
            y=self.y[rows],
        )


class Component(NamedTuple):
    """At each of some points, the warped response is location + scale × residual."""

    location: Floats
    scale: Floats
    residual: Law


def local_trend(components: list[Component], shares: Floats) -> tuple[Floats, Floats]:
    """The members' location and scale, pooled by precision, so that one without a trend defers."""
    locations = np.array([component.location for component in components])
    scales = np.array([component.scale for component in components])
    precisions = np.reshape(shares, (len(components), -1)) / scales**2
    total = precisions.sum(axis=0)
    return (precisions * locations).sum(axis=0) / total, total**-0.5


class Member(Protocol):
    kind: ClassVar[str]
    """Its name in a saved state."""

    @property
    def columns(self) -> Integers:
        """The columns of the points that it reads."""

    def component(self, points: Floats) -> Component:
        """Its law at points that hold the regressions' predictions."""

    def save(self) -> State:
        """Plain values."""

    @classmethod
    def restore(cls, state: State) -> Self:
        """The inverse of `save`."""


class Candidate(Protocol):
    """A member while the stack is being fitted."""

    member: Member
    densities: Floats
    """Its cross-validated density at each scored row, with the heavy tail's."""

    def retune(self, others: Floats) -> None:
        """Fit what the other members leave over. `others` is their density at the scored rows."""

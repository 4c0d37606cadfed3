"""The protocol of a member: one conditional density of the warped response."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, Self

from condens._backend.laws import Law
from condens._saving.saved import State
from condens._types import Floats, Integers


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


class Component(NamedTuple):
    """At each of some points, the warped response is location + scale × residual."""

    location: Floats
    scale: Floats
    residual: Law


class Member(Protocol):
    kind: ClassVar[str]
    """Its name in a saved state."""

    @property
    def columns(self) -> Integers:
        """The columns of the points that it reads."""

    def component(self, points: Floats, doubt: Floats | float = 0.0) -> Component:
        """Its law at points that hold the regressions' predictions.

        `doubt` is a standard deviation of the location, which widens the law.
        """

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

"""All that `ConditionalKDE` chooses, in a form that can be passed back to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from condens._saving.saved import Saved
from condens._types import Floats, State


@dataclass(frozen=True, kw_only=True, eq=False)
class Bandwidth(Saved):
    """A fitted `ConditionalKDE`'s bandwidths, with what it decided about y.

    It unpacks as the pair `(h_x, h_y)`. Pass it whole as `bandwidth` to rebuild the model without a
    search, on the same rows or on new ones.

    Attributes
    ----------
    x : ndarray of shape (columns,)
    y : float
        In the units of y. On the log scale it is the width of a kernel at the median.
    response : {"continuous", "discrete"}
    y_scale : {"linear", "log"}
    point_masses : ndarray or None
        None if nothing was inferred about y, as when the bandwidths were given.
    mass_x : ndarray of shape (columns,) or None
        The bandwidths that smooth the probabilities of the point masses.
    rates, mass_rates : dict or None
        -ln λ by column position, for an ordered column in units so small that λ rounds to 0.

    Examples
    --------
    >>> from condens import ConditionalKDE
    >>> from condens.datasets import load_geyser
    >>> model = ConditionalKDE().fit(*load_geyser())
    >>> h_x, h_y = model.bandwidth_
    >>> twin = ConditionalKDE(bandwidth=model.bandwidth_).fit(*load_geyser())
    >>> twin.bandwidth_y_ == h_y
    True
    """

    x: Floats
    y: float
    response: str = "continuous"
    y_scale: str = "linear"
    point_masses: Floats | None = None
    mass_x: Floats | None = None
    rates: dict[int, float] | None = None
    mass_rates: dict[int, float] | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: int) -> Any:
        return (self.x, self.y)[index]

    def _save(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _restore(self, state: State) -> None:
        Bandwidth.__init__(self, **state)

"""A model that keeps bins in place of its rows, and the steps that make one from partitions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from condens import _core
from condens._backend.model import Rows, Settings
from condens._types import ALL_CORES, Floats, Threads

Layout: TypeAlias = dict[str, Any]
"""Where the bins are, as plain values that only the core interprets."""


class Reduced(NamedTuple):
    """What some rows come to. For two sets of rows, add the moments and join the rest."""

    moments: Floats
    unbinned: Rows
    """The rows that fall in no bin."""


def reduce_rows(
    columns: Sequence[Sequence[Floats]],
    *,
    sample_weight: Sequence[Floats] | None,
    continuous: int,
    layout: Layout,
) -> Reduced:
    """Reduce rows to bins, on one thread. Each column, and the weights, come in pieces."""
    moments, *unbinned = _core.reduce(columns, sample_weight, continuous, layout)
    return Reduced(moments, Rows(*unbinned))


class BinnedModel:
    def __init__(
        self, settings: Settings, layout: Layout, reduced: Reduced, *, threads: Threads = ALL_CORES
    ) -> None:
        moments, (columns, sample_weight) = reduced
        self.core = _core.BinnedModel(
            settings.state(), layout, moments, columns, sample_weight, threads
        )
        self.settings, self.layout, self.reduced = settings, layout, reduced

    def state(self) -> dict[str, Any]:
        """Plain values, from which `restore` rebuilds the model."""
        return {
            "settings": self.settings.state(),
            "layout": self.layout,
            "moments": self.reduced.moments,
            "unbinned": self.reduced.unbinned._asdict(),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], threads: Threads = ALL_CORES) -> Self:
        reduced = Reduced(state["moments"], Rows(**state["unbinned"]))
        return cls(Settings(**state["settings"]), state["layout"], reduced, threads=threads)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.state(),)


class Plan:
    """Lays out bins for all rows, from a `pilot` sample that holds one row in `stride`.

    `levels` lists the combinations of the discrete predictors' values.
    """

    def __init__(
        self,
        pilot: Sequence[Floats],
        settings: Settings,
        *,
        stride: float,
        levels: Sequence[Sequence[float]],
        threads: Threads,
    ) -> None:
        self._core = _core.Plan(pilot, stride, levels, settings.state(), threads)

    def layout(self) -> Layout:
        return self._core.layout()

    def covered(self) -> float:
        """About how many of all the rows fall in bins."""
        return self._core.covered()

    def refine(self, model: BinnedModel, threads: Threads) -> bool:
        """Split the bins at which `model` would break its tolerance, and say if there were any."""
        return self._core.refine(model.core, threads)

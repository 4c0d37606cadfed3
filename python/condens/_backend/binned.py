"""A model that keeps bins in place of its rows, and the steps that make one from partitions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypedDict

from condens import _core
from condens._backend.model import Rows, Settings
from condens._types import ALL_CORES, Floats, Threads


class Layout(TypedDict):
    """Where the bins are. The first three entries have an item for each bin."""

    intervals: list[list[tuple[float, float, int]]]
    """For each continuous predictor, the bin's two ends and its number of nodes."""
    levels: list[list[float]]
    """The value of each discrete predictor."""
    y_bins: list[tuple[int, int]]
    """The first bin of y that it covers, and the one after its last."""
    y_origin: float
    y_width: float
    y_centres: list[int]
    """The centre of each bin of y, in widths from the origin."""


def count_blocks(layout: Layout) -> int:
    """The length of the moments, each entry of which is a block of 8 × 8 numbers."""
    return sum(
        (end - first) * math.ceil(math.prod(nodes for *_, nodes in intervals) / 8)
        for intervals, (first, end) in zip(layout["intervals"], layout["y_bins"], strict=True)
    )


class Reduced(NamedTuple):
    """What some rows come to. For two sets of rows, add the moments and join the rest."""

    moments: Floats
    unbinned: Rows
    """The rows that fall in no bin."""


def reduce_rows(
    columns: Sequence[Sequence[Floats]],
    *,
    sample_weight: Sequence[Floats] | None,
    layout: Layout,
) -> Reduced:
    """Reduce rows to bins, on one thread. Each column, and the weights, come in pieces."""
    moments, unbinned_columns, unbinned_weights = _core.reduce(columns, sample_weight, layout)
    return Reduced(moments, Rows(unbinned_columns, unbinned_weights))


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

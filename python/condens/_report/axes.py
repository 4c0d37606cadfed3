"""What every picture needs: axes to draw on, and labels that stay text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from condens._runtime.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """`text` as a label that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")

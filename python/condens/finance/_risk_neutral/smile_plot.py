"""The picture of fitted smiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from condens._report.axes import axes_or_new
from condens._runtime.extras import require
from condens.finance._risk_neutral.density import RiskNeutralDensity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LEGEND_ENTRIES = 10


def plot_smiles(densities: Sequence[RiskNeutralDensity], ax: Axes | None) -> Axes:
    """Each density's implied volatilities, through its quotes."""
    ax = axes_or_new(ax)
    shades = require("matplotlib", "plot").colormaps["viridis"](
        np.linspace(0, 0.85, len(densities))
    )
    every = -(-len(densities) // MAX_LEGEND_ENTRIES)
    for index, q in enumerate(densities):
        colour = shades[index] if len(densities) > 1 else "C0"
        low, high = q.quoted if q.quoted[0] > 0 else q.ppf([0.01, 0.99])
        R = np.linspace(low, high, 200)
        label = None if index % every else f"{q.method.capitalize()}, {q.days} days"
        ax.plot(R, 100 * q.implied_vol(R * q.spot), color=colour, lw=1.2, label=label)
        if q.expiry is not None:
            ax.plot(q.expiry.strike / q.spot, 100 * q.expiry.implied_vol, ".", color=colour, ms=4)
    ax.set(title="Quotes and fitted smile", xlabel="strike / spot", ylabel="implied volatility, %")
    ax.legend(frameon=False, fontsize="small")
    return ax

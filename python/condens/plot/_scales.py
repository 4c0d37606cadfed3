"""Values as places on an axis and as text. Times are seconds in a model, and dates in a picture."""

from __future__ import annotations

from datetime import datetime, time
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from condens._input.tables import ValueType
from condens._report.axes import literal
from condens._runtime.extras import require
from condens._types import Floats

if TYPE_CHECKING:
    from matplotlib.axis import Axis

DAY = 86_400.0
INK = "#1b2a41"


class Scale(NamedTuple):
    name: str
    value_type: ValueType | None
    step: float = 0.0
    """Between the values, if they are discrete."""

    @property
    def is_date(self) -> bool:
        return self.value_type in ("naive time", "zoned time", "time of day")

    def places(self, coded: Floats) -> Floats:
        if not self.is_date:
            return coded
        return coded / DAY + require("matplotlib.dates", "plot").date2num(np.datetime64(0, "s"))

    def label(self, axis: Axis) -> None:
        unit = {"duration": " (seconds)", "zoned time": " (UTC)"}.get(self.value_type or "", "")
        axis.set_label_text(self.name + unit)
        if self.is_date:
            dates = require("matplotlib.dates", "plot")
            axis.axis_date()
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axis.set_major_locator(locator)
            has_date = self.value_type != "time of day"
            axis.set_major_formatter(
                dates.ConciseDateFormatter(locator) if has_date else dates.DateFormatter("%H:%M")
            )
        elif self.step >= 1 and self.step.is_integer():
            ticker = require("matplotlib.ticker", "plot")
            axis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))


def text(value: Any) -> str:
    if isinstance(value, datetime):
        is_midnight = value.time() == time()
        return f"{value:%Y-%m-%d}" if is_midnight else f"{value:%Y-%m-%d %H:%M}"
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    return f"{value:.{4 if abs(value) < 1000 else 10}g}" if is_fraction else literal(value)


def blues(lightest: float, darkest: float, count: int) -> Floats:
    return require("matplotlib", "plot").colormaps["Blues"](np.linspace(lightest, darkest, count))


def edges(centres: Floats) -> Floats:
    """Of the cells about ascending centres."""
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2

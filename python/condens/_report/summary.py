"""Estimates with standard errors, and text tables laid out like statsmodels'."""

from __future__ import annotations

import html
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from condens._input.scalars import check_level
from condens._saving.saved import Saved
from condens._types import Floats, State

WIDTH = 78


@dataclass(frozen=True, eq=False)
class Estimate(Saved):
    """An asymptotically normal estimate, or an array of them.

    Attributes
    ----------
    value : float or ndarray
        The estimate.
    se : float or ndarray
        Its standard error, of the same shape.

    Examples
    --------
    >>> Estimate(1.0, 0.5).conf_int().round(2)
    array([0.02, 1.98])
    """

    value: float | Floats
    se: float | Floats

    def conf_int(self, level: float = 0.95) -> Floats:
        """The Wald interval, with the lower and upper ends along a last axis of length 2.

        Parameters
        ----------
        level : float
            The coverage (statsmodels' `alpha` is one minus it).
        """
        from scipy.special import ndtri

        check_level(level)
        margin = ndtri((1 + level) / 2) * self.se
        return np.stack([self.value - margin, self.value + margin], axis=-1)

    @property
    def z(self) -> float | Floats:
        """The estimate in standard errors. It is NaN where both are zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.divide(self.value, self.se)

    @property
    def pvalue(self) -> float | Floats:
        """The two-sided p-value for a true value of zero."""
        from scipy.special import ndtr

        return 2 * ndtr(-np.abs(self.z))

    def __float__(self) -> float:
        return float(self.value)

    def _save(self) -> State:
        return {"value": self.value, "se": self.se}

    def _restore(self, state: State) -> None:
        vars(self).update(value=state["value"], se=state["se"])


@dataclass(frozen=True)
class Table:
    """Named rows of numbers or text under column headings, with `heading` above the names."""

    heading: str
    rows: Sequence[str]
    columns: Mapping[str, Iterable[Any]]

    def cells(self) -> list[list[str]]:
        body = zip(self.rows, *self.columns.values(), strict=True)
        return [[self.heading, *self.columns], *([_cell(value) for value in row] for row in body)]


def estimate_table(
    heading: str, names: Sequence[str], estimate: Estimate, level: float = 0.95, tests: bool = True
) -> Table:
    """A coefficient table. `tests=False` leaves out z and its p-value, where zero is no null."""
    lower, upper = estimate.conf_int(level).reshape(-1, 2).T
    columns: dict[str, Iterable[Any]] = {
        "coef" if tests else "estimate": np.ravel(estimate.value),
        "std err": np.ravel(estimate.se),
    }
    if tests:
        columns["z"] = [f"{z:.3f}" for z in np.ravel(estimate.z)]
        columns["P>|z|"] = [f"{p:.3f}" for p in np.ravel(estimate.pvalue)]
    columns |= zip(limit_headings(level), (lower, upper), strict=True)
    return Table(heading, names, columns)


def limit_headings(level: float) -> tuple[str, str]:
    """Those of an interval's two columns, such as "[0.025" and "0.975]"."""
    return f"[{(1 - level) / 2:.6g}", f"{(1 + level) / 2:.6g}]"


class Summary(Saved):
    """A fit described in text: a title, facts in two columns, tables and notes.

    Print it, or leave it as the last value of a notebook cell.
    """

    def __init__(
        self,
        title: str,
        facts: Mapping[str, object],
        tables: Sequence[Table] = (),
        notes: Sequence[str] = (),
    ) -> None:
        pairs = [(f"{name}:", _cell(value)) for name, value in facts.items()]
        half = (len(pairs) + 1) // 2
        fact_rows = zip_longest(pairs[:half], pairs[half:], fillvalue=("", ""))
        grids = [table.cells() for table in tables]
        fact_width = max((len(name) + len(value) + 1 for name, value in pairs), default=0)
        width = max([WIDTH, 2 * fact_width + 4, *(sum(_widths(grid)) for grid in grids)])

        def fact(name: str, value: str) -> str:
            return name + value.rjust(width // 2 - 2 - len(name))

        lines = [title.center(width), "=" * width]
        lines += [
            fact(*left).ljust(width - width // 2 + 2) + fact(*right) for left, right in fact_rows
        ]
        for grid in grids:
            header, *body = _justify(grid, width)
            lines += ["=" * width, header, "-" * width, *body]
        lines.append("=" * width)
        lines += [line for note in notes for line in textwrap.wrap(note, width)]
        self._text = "\n".join(line.rstrip() for line in lines)

    def as_text(self) -> str:
        """The summary as a string."""
        return self._text

    def __repr__(self) -> str:
        return self._text

    def __contains__(self, text: str) -> bool:
        return text in self._text

    def _save(self) -> State:
        return {"text": self._text}

    def _restore(self, state: State) -> None:
        self._text = state["text"]

    def _repr_html_(self) -> str:
        # tex2jax_ignore keeps a notebook from reading a name with dollar signs as mathematics.
        return f'<pre class="tex2jax_ignore">{html.escape(self._text)}</pre>'


def _cell(value: object) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    size = abs(float(value))
    if size == 0 or 1e-3 <= size < 1e4:
        return f"{value:.4f}"
    return f"{value:.2f}" if 1e4 <= size < 1e8 else f"{value:.3e}"


def _widths(grid: list[list[str]]) -> list[int]:
    names, *columns = (max(map(len, column)) for column in zip(*grid, strict=True))
    return [names, *(max(longest + 2, 10) for longest in columns)]


def _justify(grid: list[list[str]], width: int) -> list[str]:
    """The rows as lines, names to the left and numbers to the right."""
    _, *widths = _widths(grid)
    return [
        name.ljust(width - sum(widths)) + "".join(map(str.rjust, cells, widths))
        for name, *cells in grid
    ]

"""A chain of regressions, each of which appends its prediction to the points as a new column.

A location, a log scale or a probability is then just a column, which later regressions and the
members can read. Invariant: at the training rows these columns hold cross-validated predictions, so
what is built on them meets the errors that new rows will bring (Wolpert 1992, stacked
generalization).
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from condens._estimators.adaptive.linear import Linear
from condens._estimators.adaptive.sample import Sample
from condens._types import Floats, Integers, State


class Regression(Protocol):
    kind: ClassVar[str]
    """Its name in a saved state."""

    @property
    def columns(self) -> Integers:
        """The columns of the points that it reads."""

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        """Its value at each new point."""

    def save(self) -> State:
        """Plain values."""

    @classmethod
    def restore(cls, state: State) -> Self:
        """The inverse of `save`."""


class FittedRegression(NamedTuple):
    """A regression, and its cross-validated predictions at the training rows."""

    regression: Regression
    held_out: Floats


class Features:
    """The chain while it is being fitted. `sample` has a column for each regression so far."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.regressions: list[Regression] = []

    def add(self, fit: FittedRegression) -> int:
        """Returns the number of the new column."""
        self.regressions.append(fit.regression)
        self.sample = self.sample.with_column(fit.held_out)
        return self.sample.points.shape[1] - 1

    def regressions_for(self, columns: Iterable[int]) -> list[Regression]:
        """The chain, with a constant in place of each regression that `columns` do not need."""
        needed = set(columns)
        regressions = list(self.regressions)
        embedded = self.sample.points.shape[1] - len(regressions)
        for index in reversed(range(len(regressions))):
            if embedded + index in needed:
                needed.update(regressions[index].columns)
            else:
                regressions[index] = Linear(np.empty(0, dtype=np.intp), np.empty(0))
        return regressions


def append_predictions(
    regressions: Sequence[Regression], points: Floats, n_jobs: int | None
) -> Floats:
    count, embedded = points.shape
    extended = np.empty((count, embedded + len(regressions)))
    extended[:, :embedded] = points
    for column, regression in enumerate(regressions, start=embedded):
        extended[:, column] = regression.predict(extended, n_jobs)
    return extended

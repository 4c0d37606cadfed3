"""What the regressions of one target share, and every kind of regression by its saved name."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from condens._estimators.adaptive.additive import Additive, AdditiveFitter
from condens._estimators.adaptive.features import Features, Regression
from condens._estimators.adaptive.linear import Linear
from condens._estimators.adaptive.local import Local
from condens._estimators.adaptive.sample import Sample
from condens._saving.saved import State
from condens._types import Floats, Integers

# The kernel smoothers see at most this many columns. The additive models see them all.
MAX_KERNEL_COLUMNS = 20

_KINDS: dict[str, type[Regression]] = {kind.kind: kind for kind in (Additive, Linear, Local)}


def save_regressions(regressions: Sequence[Regression]) -> list[tuple[str, State]]:
    return [(regression.kind, regression.save()) for regression in regressions]


def restore_regressions(states: Sequence[tuple[str, State]]) -> list[Regression]:
    return [_KINDS[kind].restore(state) for kind, state in states]


class Regressions:
    """The state of a fit to one target: the chain so far, and the columns that kernels see."""

    def __init__(self, sample: Sample, target: Floats, n_jobs: int | None) -> None:
        self.features = Features(sample)
        self.target = target
        self.n_jobs = n_jobs
        self.additive = AdditiveFitter(sample, np.arange(sample.points.shape[1]))
        self.kernel_columns = self._screen()

    @property
    def sample(self) -> Sample:
        return self.features.sample

    def _screen(self) -> Integers:
        """The columns with the most additive effect on the location and the scale."""
        points = self.sample.points
        if points.shape[1] <= MAX_KERNEL_COLUMNS:
            return np.arange(points.shape[1])
        location = self.additive.mean(self.target)
        scale = self.additive.mean(abs(self.target - location.held_out))
        spreads = [np.std(fit.regression.effects(points), axis=1) for fit in (location, scale)]
        return np.sort(np.argsort(-np.hypot(*spreads))[:MAX_KERNEL_COLUMNS])

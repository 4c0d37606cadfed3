"""The probability of an outcome, such as that y is at a point mass, given x."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from condens._estimators.adaptive import boosting
from condens._estimators.adaptive.additive_fitter import AdditiveFitter
from condens._estimators.adaptive.features import (
    Features,
    Regression,
    append_predictions,
)
from condens._estimators.adaptive.linear import Linear
from condens._estimators.adaptive.local import local_probability
from condens._estimators.adaptive.locations import (
    FEW_KERNEL_COLUMNS,
    JUDGED_ROWS,
    MAX_KERNEL_COLUMNS,
    effect_variances,
    largest,
)
from condens._estimators.adaptive.regressions import (
    restore_regressions,
    save_regressions,
)
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.shares import best_shares
from condens._types import Floats, State


@dataclass(frozen=True)
class Probability:
    """An average of an additive logistic model, boosted trees and a local share."""

    regressions: list[Regression]
    """The last is the average."""

    @classmethod
    def fit(cls, sample: Sample, outcomes: Floats, n_jobs: int | None) -> Self:
        features = Features(sample)
        embedded = np.arange(sample.points.shape[1])
        additive = AdditiveFitter(sample).probability(outcomes)
        columns = [features.add(additive)]
        importances = effect_variances(additive, sample)
        count = MAX_KERNEL_COLUMNS
        if boosting.suits(sample):
            trees, gains = boosting.boost(
                features.sample,
                outcomes,
                "probability",
                columns=embedded,
                baseline=columns[0],
                n_jobs=n_jobs,
            )
            columns.append(features.add(trees))
            importances += gains / np.var(outcomes)
            count = FEW_KERNEL_COLUMNS
        important = largest(importances, count)
        local = local_probability(sample, outcomes, columns=important, n_jobs=n_jobs)
        columns.append(features.add(local))

        judged, rows = features.sample.thin(JUDGED_ROWS)
        predictions = judged.points[:, columns].T
        likelihoods = np.where(outcomes[rows], predictions, 1 - predictions).clip(1e-12)
        average = Linear(np.array(columns), best_shares(likelihoods, judged.sample_weight))
        return cls([*features.regressions, average])

    def __call__(self, points: Floats, n_jobs: int | None) -> Floats:
        return append_predictions(self.regressions, points, n_jobs)[:, -1]

    def save(self) -> State:
        return {"regressions": save_regressions(self.regressions)}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(restore_regressions(state["regressions"]))

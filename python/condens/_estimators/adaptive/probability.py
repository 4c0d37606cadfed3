"""The probability of an outcome, such as that y is at a point mass, given x."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar

from condens._estimators.adaptive.features import FittedRegression, Regression, append_predictions
from condens._estimators.adaptive.linear import Linear
from condens._estimators.adaptive.local import local_probability, probability_loss
from condens._estimators.adaptive.regressions import (
    Regressions,
    restore_regressions,
    save_regressions,
)
from condens._estimators.adaptive.sample import Sample
from condens._saving.saved import State
from condens._types import Floats

# In the average, each regression starts with this share of a row.
PSEUDO_COUNT = 0.3


@dataclass(frozen=True)
class Probability:
    """An average of an additive logistic model and a local share: the last of `regressions`."""

    regressions: list[Regression]

    @classmethod
    def fit(cls, sample: Sample, outcomes: Floats, n_jobs: int | None) -> Self:
        fitter = Regressions(sample, outcomes, n_jobs)
        additive = fitter.additive.probability(outcomes)
        local = local_probability(sample, outcomes, columns=fitter.kernel_columns, n_jobs=n_jobs)
        loss = probability_loss(outcomes, sample.sample_weight)

        def objective(share: float) -> float:
            average = share * additive.held_out + (1 - share) * local.held_out
            prior = PSEUDO_COUNT * np.log(share * (1 - share))
            return sample.sample_weight.sum() * loss(average)[0] - prior

        share = minimize_scalar(objective, bounds=(0, 1), options={"xatol": 0.01}).x
        features = fitter.features
        columns = np.array([features.add(additive), features.add(local)])
        average = Linear(columns, np.array([share, 1 - share]))
        features.add(FittedRegression(average, average.predict(fitter.sample.points, 1)))
        return cls(features.regressions)

    def __call__(self, points: Floats, n_jobs: int | None) -> Floats:
        return append_predictions(self.regressions, points, n_jobs)[:, -1]

    def save(self) -> State:
        return {"regressions": save_regressions(self.regressions)}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(restore_regressions(state["regressions"]))

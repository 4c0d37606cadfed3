"""The chance that a query has no twins among the training rows.

A row's twins are its subject's other visits, or the hours on either side. A query that has some
lies as near to the rows as a row does to the others. One that has none lies as far as a row does
once its twins are hidden. A logistic regression on the log distance tells the two apart. The idea
is that of Milà and others (2022), "Nearest neighbour distance matching leave-one-out
cross-validation for map validation".
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from condens._backend.leave_out import Hidden, LeaveOut, Observations
from condens._backend.nearest import NearestRows
from condens._backend.statistics import LogTotal, Smoothing
from condens._bandwidth.dependence import Dependence
from condens._estimators.sketch import evenly_spread
from condens._types import ONE_THREAD, Booleans, Floats, Integers, State

# Distances use the columns with the narrowest kernels, and are learnt at this many rows.
MAX_COLUMNS, PROBE_ROWS = 8, 2000
# This is added to a distance before its logarithm is taken, and larger ones count as the second.
NEAR, FAR = 0.3, 1e3
# A smaller chance is taken as none, which saves evaluating one of the two fits.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Gate:
    columns: Integers
    """Those of a point that count: numbers, then unordered levels."""
    unordered: Booleans
    precisions: Floats
    """Of each column, the squared distance for a difference of 1, or for another level."""
    rows: Floats
    intercept: float = 0.0
    slope: float = 0.0

    @classmethod
    def fit(
        cls,
        points: Floats,
        unordered: Booleans,
        *,
        precisions: Floats,
        times: Floats,
        dependence: Dependence,
        prior_odds: float,
        n_jobs: int | None,
    ) -> Self:
        columns = np.sort(np.argsort(-precisions, kind="stable")[:MAX_COLUMNS])
        metric = cls(
            columns=columns,
            unordered=unordered[columns],
            precisions=precisions[columns],
            rows=_without_gaps(points[:, columns], unordered[columns]),
        )
        with_twins = metric._held_out_distances(times, Dependence(), n_jobs)
        without = metric._held_out_distances(times, dependence, n_jobs)
        regression = LogisticRegression().fit(
            _log_distances(np.append(with_twins, without))[:, None],
            np.repeat([False, True], len(without)),
        )
        intercept = float(regression.intercept_[0] + np.log(prior_odds))
        return replace(metric, intercept=intercept, slope=float(regression.coef_[0, 0]))

    def __call__(self, points: Floats, n_jobs: int | None) -> Floats:
        queries = _without_gaps(points[:, self.columns], self.unordered)
        distances = self._nearest.distances(queries, threads=(n_jobs, None))
        chances = expit(self.intercept + self.slope * _log_distances(distances))
        return ((chances - NEGLIGIBLE) / (1 - 2 * NEGLIGIBLE)).clip(0, 1)

    @property
    def _smoothing(self) -> Smoothing:
        penalties = [(precision / 2, 0.0) for precision in self.precisions[self.unordered].tolist()]
        return Smoothing((self.precisions[~self.unordered] ** -0.5).tolist(), penalties)

    @cached_property
    def _nearest(self) -> NearestRows:
        return NearestRows(list(self.rows.T.copy()), self._smoothing, threads=ONE_THREAD)

    def _held_out_distances(
        self, times: Floats, dependence: Dependence, n_jobs: int | None
    ) -> Floats:
        """From some rows to the nearest that each can see."""

        def observations(rows: Integers | slice) -> Observations:
            groups = None if dependence.groups is None else dependence.groups[rows]
            return Observations(
                predictors=list(self.rows[rows].T), times=times[rows], groups=groups
            )

        threads = n_jobs, None
        index = LeaveOut(observations(slice(None)), smoothing=self._smoothing, threads=threads)
        estimates = index.evaluate(
            LogTotal(),
            smoothing=self._smoothing,
            at=observations(evenly_spread(len(times), PROBE_ROWS)),
            hide=Hidden(dependence.gap),
            negligible=0.5,
            gradient=False,
            threads=threads,
        )
        return np.sqrt(np.abs(2 * estimates.log_nearest))

    def save(self) -> State:
        return {
            "columns": self.columns,
            "unordered": self.unordered,
            "precisions": self.precisions,
            "rows": self.rows,
            "intercept": self.intercept,
            "slope": self.slope,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)


def _without_gaps(points: Floats, unordered: Booleans) -> Floats:
    """A missing number is the mean, and an unseen level is a level of its own."""
    return np.where(np.isnan(points), np.where(unordered, -1.0, 0.0), points.clip(-1e50, 1e50))


def _log_distances(distances: Floats) -> Floats:
    return np.log(NEAR + np.minimum(distances, FAR))

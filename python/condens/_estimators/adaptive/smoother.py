"""Kernel smoothers: a statistic of the responses near a point.

Row i weighs wᵢ exp(-Σⱼ dᵢⱼ²/2hⱼ²v), where dᵢⱼ is its distance from the point in column j. The
factor v ≥ 1 widens all bandwidths alike until `neighbours` rows lie where the log kernel has fallen
by at most `exponent`, like a nearest-neighbour bandwidth (Loader 1999, Local Regression and
Likelihood).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from condens._backend import statistics
from condens._backend.leave_out import Estimates, Hidden, LeaveOut, Observations, Widening
from condens._estimators.adaptive.sample import Sample
from condens._runtime.progress import Progress
from condens._types import ONE_THREAD, Floats, Integers, State

NEIGHBOURS = 20
USUAL_LOG_EXPONENT = 1.5
# The squared distance between two levels of an unordered column, as if it were a number.
LEVEL_DISTANCE = 6.0
# Rows that together weigh less than this share of the heaviest are passed over.
NEGLIGIBLE = 0.02

Statistic: TypeAlias = Literal["mean", "plane", "density"]


@dataclass(frozen=True, kw_only=True)
class Smoother:
    statistic: Statistic
    columns: Integers
    """The columns of a point that it reads: numbers first, then unordered levels."""
    sample: Sample
    """Its rows, in those columns."""
    responses: Floats
    neighbours: float
    log_bandwidths: Floats
    log_size: float
    """Of the prior weight of a mean, the ridge of a plane, or the kernels of a density."""
    shrinkage: float = 0.0
    """How far the kernels of a density move towards zero."""
    log_exponent: float = USUAL_LOG_EXPONENT

    @property
    def parameters(self) -> Floats:
        return np.append(self.log_bandwidths, [self.log_exponent, self.log_size, self.shrinkage])

    def with_parameters(self, parameters: Floats) -> Self:
        log_exponent, log_size, shrinkage = parameters[-3:].tolist()
        return replace(
            self,
            log_bandwidths=parameters[:-3],
            log_exponent=log_exponent,
            log_size=log_size,
            shrinkage=shrinkage,
        )

    def with_rows(self, sample: Sample, responses: Floats) -> Self:
        """`sample` has all columns."""
        return replace(
            self,
            sample=sample.only(self.columns),
            responses=responses,
            neighbours=neighbours_for(sample),
        )

    def without(self, column: int) -> Self:
        kept = np.flatnonzero(self.columns != column)
        return replace(
            self,
            columns=self.columns[kept],
            sample=self.sample.only(kept),
            log_bandwidths=self.log_bandwidths[kept],
        )

    @property
    def smoothing(self) -> statistics.Smoothing:
        bandwidths = np.exp(self.log_bandwidths)
        penalties = LEVEL_DISTANCE / (2 * bandwidths[self.sample.unordered] ** 2)
        discrete = [(penalty, 0.0) for penalty in penalties.tolist()]
        return statistics.Smoothing(bandwidths[~self.sample.unordered].tolist(), discrete)

    @property
    def widening(self) -> Widening:
        return Widening(self.neighbours, float(np.exp(self.log_exponent)))

    @property
    def predictors(self) -> list[Floats]:
        return list(np.ascontiguousarray(self.sample.points.T))

    @cached_property
    def index(self) -> LeaveOut:
        rows = Observations(
            predictors=self.predictors,
            responses=[self.responses],
            sample_weight=self.sample.sample_weight,
            times=self.sample.times,
            groups=self.sample.groups,
            ties=_ties(self.sample),
        )
        return LeaveOut(rows, smoothing=self.smoothing, threads=ONE_THREAD)

    def __call__(
        self, at: Floats | Sample, n_jobs: int | None, responses: Floats | float = 0.0
    ) -> Floats:
        """The statistic at new points, or cross-validated at the rows of a sample."""
        return self.values(self.evaluate(self.index, self.queries(at, responses), False, n_jobs))

    def queries(self, at: Floats | Sample, responses: Floats | float) -> Observations:
        points = at.points if isinstance(at, Sample) else at
        queries = Observations(
            predictors=list(points.T[self.columns]), responses=[np.full(len(points), responses)]
        )
        if isinstance(at, Sample):
            return replace(queries, times=at.times, groups=at.groups, ties=_ties(at))
        return queries

    def evaluate(
        self, index: LeaveOut, queries: Observations, gradient: bool, n_jobs: int | None
    ) -> Estimates:
        """Queries that have times are cross-validated."""
        size = float(np.exp(self.log_size))
        kernel = statistics.GaussianKernel(size, shrinkage=self.shrinkage)
        by_name: dict[Statistic, statistics.Statistic] = {
            "mean": statistics.Mean(prior=size),
            "plane": statistics.LocalLinear(ridge=size),
            "density": statistics.LogDensity(kernel),
        }
        with Progress(self.statistic, n_jobs) as threads:
            return index.evaluate(
                by_name[self.statistic],
                smoothing=self.smoothing,
                at=queries,
                hide=None if queries.times is None else Hidden(self.sample.gap, self.sample.tie),
                widening=self.widening,
                negligible=NEGLIGIBLE,
                gradient=gradient,
                threads=threads,
            )

    def values(self, estimates: Estimates) -> Floats:
        return np.exp(estimates.values) if self.statistic == "density" else estimates.values

    def gradient(self, estimates: Estimates, slopes: Floats) -> Floats:
        """A loss's gradient by `parameters`, given its `slopes` by each of the `values`."""
        if self.statistic == "density":
            slopes = slopes * self.values(estimates)
        by = estimates.gradient(slopes)
        by_levels = -2 * by.log_rates(self.smoothing)  # A penalty goes as 1/h².
        unused = np.zeros(2 - len(by.statistic))
        return np.concatenate(
            [by.log_bandwidths, by_levels, [by.log_exponent], by.statistic, unused]
        )

    def save(self) -> State:
        return {
            "statistic": self.statistic,
            "columns": self.columns,
            "points": self.sample.points,
            "unordered": self.sample.unordered,
            "sample_weight": self.sample.sample_weight,
            "responses": self.responses,
            "neighbours": self.neighbours,
            "parameters": self.parameters,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        """Groups and times served the fit alone, so each row becomes a group of its own."""
        rows = np.arange(len(state["responses"]))
        sample = Sample(
            points=state["points"],
            unordered=state["unordered"],
            sample_weight=state["sample_weight"],
            groups=rows,
            times=rows.astype(float),
            gap=0,
        )
        return cls(
            statistic=state["statistic"],
            columns=state["columns"],
            sample=sample,
            responses=state["responses"],
            neighbours=state["neighbours"],
            log_bandwidths=np.empty(0),
            log_size=0.0,
        ).with_parameters(state["parameters"])


def _ties(sample: Sample) -> list[Floats] | None:
    return None if sample.y is None else [sample.y]


def neighbours_for(sample: Sample) -> float:
    """The usual number, or half of the rows that cross-validation leaves in sight."""
    visible = sample.sample_weight.sum() * max(1 - 2 * sample.gap / len(sample), 0.1)
    return float(min(NEIGHBOURS, visible / 2))

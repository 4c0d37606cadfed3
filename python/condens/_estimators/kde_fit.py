"""A kernel estimator at its chosen bandwidths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from scipy.sparse import csr_array, diags_array

from condens._backend.laws import UNBOUNDED, Cells, Evaluator, Fitted, Law, Transformed
from condens._bandwidth.rules import weighted_quantiles
from condens._bandwidth.values import Search, with_dependence
from condens._estimators.blind_spots import BlindSpots
from condens._estimators.fit import Description, Fit
from condens._estimators.kde_bandwidth import Bandwidth
from condens._estimators.kde_design import Design
from condens._estimators.kde_part import LabelMap, Part, RestMap, log_shift
from condens._inference import Inference, ProportionRefit, Refit
from condens._input.training import Training
from condens._response.log_scale import logarithms
from condens._response.support import Support
from condens._response.tail import Tail
from condens._runtime.progress import Progress
from condens._types import Floats, Integers, State


@dataclass(frozen=True, kw_only=True)
class KernelFit(Fit):
    description: Description
    support: Support
    bandwidth: Bandwidth
    search: Search
    rest: Part
    """The model of the rows at no point mass, which are usually all of them."""
    labels: Part | None
    """The model of which point mass a row is at."""
    tail: Tail | None
    blind_spots: BlindSpots
    given: int
    """The number of rows in the input."""

    @classmethod
    def of(
        cls,
        training: Training,
        design: Design,
        *,
        method: str,
        kernel: str,
        tol: float,
        n_jobs: int | None,
    ) -> Self:
        support = design.support

        # Kernels on whole numbers are not reflected at the limits: `Cells` absorbs them.
        bounds = UNBOUNDED if support.is_discrete else support.limits
        if design.is_log:
            bounds = logarithms(design.rest).y_bounds
        settings = design.choice.bandwidths.settings(bounds, method, kernel, tol)
        shift = log_shift(settings) if design.is_log else None
        # If the rows of a mass stand in for the rest, its model must not leave them out.
        masses = support.point_masses[support.point_masses != design.rest.y[0]]
        rest = Part.fit(
            training,
            design.rest,
            y_map=RestMap(support, masses, shift, bounds),
            settings=settings,
            dependence=design.choice.dependence,
            n_jobs=n_jobs,
        )
        labels = design.label_choice and Part.fit(
            training,
            training,
            y_map=LabelMap(support),
            settings=design.label_choice.bandwidths.settings(UNBOUNDED, method, kernel, tol),
            dependence=design.label_choice.dependence,
            n_jobs=n_jobs,
        )
        # The labels' model, if there is one, is the one that has all the rows.
        dependence = (design.label_choice or design.choice).dependence
        description = Description.of(training, dependence, settings.bandwidths)
        return cls(
            description=description,
            support=support,
            bandwidth=design.bandwidth,
            search=with_dependence(design.choice.search, design.choice.dependence),
            rest=rest,
            labels=labels,
            tail=_tail(design),
            blind_spots=BlindSpots.find(training, description, settings),
            given=training.given,
        )

    @property
    def signed(self) -> bool:
        return self.rest.model.settings.method == "local_linear"

    @property
    def warns_far_from_rows(self) -> bool:
        """Given bandwidths mean the formula, wherever it is asked."""
        return self.search.rule != "given"

    @property
    def is_log(self) -> bool:
        return self.bandwidth.y_scale == "log"

    def points(self, coded: Floats) -> Floats:
        """The models' points for coded rows."""
        return self.description.schema.expansion.points(self.blind_spots.set_aside(coded))

    def law(self, coded: Floats, n_jobs: int | None) -> Law:
        support, points = self.support, self.points(coded)
        rest: Law = Fitted(self.rest.model, points)
        if support.is_discrete:
            rest = Cells(rest, support.limits)
        elif self.is_log or support.caps:
            bounds = support.limits_at(coded)
            rest = Transformed(rest, warp="log" if self.is_log else None, bounds=bounds)
        masses = dict(
            zip(support.point_masses.tolist(), self._probabilities(points, n_jobs), strict=True)
        )
        return support.law(rest, coded=coded, masses=masses, tail=self.tail)

    def weights(self, coded: Floats, n_jobs: int | None) -> csr_array:
        """The rows at a mass share its probability, and the others that of the rest."""
        points = self.points(coded)
        weights = self.rest.weights(points, given=self.given, n_jobs=n_jobs)
        if self.labels is None:
            return weights
        at_masses = self.labels.weights(points, given=self.given, n_jobs=n_jobs)
        at_masses.data[np.isin(at_masses.indices, cast(Integers, self.rest.kept))] = 0
        at_masses.eliminate_zeros()
        remaining = (1 - at_masses.sum(axis=1)).clip(0)
        return csr_array(at_masses + diags_array(remaining) @ weights)

    def inference(self, coded: Floats, n_jobs: int | None) -> Inference:
        points = self.points(coded)

        def refit(part: Part, kind: type[Refit]) -> Any:
            return kind(part.with_rows("inference"), points, blocks=part.blocks, n_jobs=n_jobs)

        return Inference(
            support=self.support,
            rest=refit(self.rest, ProportionRefit if self.support.is_discrete else Refit),
            log_shift=log_shift(self.rest.model.settings) if self.is_log else None,
            labels=refit(self.labels, ProportionRefit) if self.labels else None,
        )

    def _probabilities(self, points: Floats, n_jobs: int | None) -> Floats:
        """Of each point mass (rows) at each point (columns)."""
        if self.labels is None:
            return np.empty((0, len(points)))
        labels = np.arange(len(self.support.point_masses), dtype=float)
        evaluator = Evaluator(Cells(Fitted(self.labels.model, points)), rows=len(points))
        with Progress("point masses", n_jobs) as threads:
            return np.diff(evaluator.evaluate("cdf", labels[None], threads), prepend=0).T

    def attributes(self) -> dict[str, Any]:
        return {
            "bandwidth_": self.bandwidth,
            "bandwidth_x_": self.bandwidth.x,
            "bandwidth_y_": self.bandwidth.y,
            "y_scale_": self.bandwidth.y_scale,
            "search_": self.search,
        }

    def save(self) -> State:
        return {
            "support": self.support.save(),
            "bandwidth": self.bandwidth._save(),
            "search": self.search._asdict(),
            "rest": self.rest.save(),
            "labels": self.labels and self.labels.save(),
            "tail": self.tail and self.tail.save(),
            "blind_spots": self.blind_spots.spots,
            "given_rows": self.given,
        }

    @classmethod
    def restore(cls, description: Description, state: State) -> Self:
        rest = Part.restore(state["rest"])
        return cls(
            description=description,
            support=Support.restore(state["support"]),
            bandwidth=Bandwidth(**state["bandwidth"]),
            search=Search(**state["search"]),
            rest=rest,
            labels=state["labels"] and Part.restore(state["labels"]),
            tail=state["tail"] and Tail.restore(state["tail"]),
            blind_spots=BlindSpots(description, rest.model.settings, state["blind_spots"]),
            given=state["given_rows"],
        )


def _tail(design: Design) -> Tail | None:
    """One is needed wherever the kernels leave a possible value no probability."""
    support, rest = design.support, design.rest
    if support.limits == support.bounds and not support.is_discrete and not support.caps:
        return None
    narrowest = design.choice.bandwidths.y
    if support.is_discrete:
        narrowest = max(narrowest, 1.0)
    elif design.is_log:
        narrowest *= float(weighted_quantiles(rest.y, 0.01, rest.sample_weight))
    return Tail.fit(support.step.counts(rest.y), rest.sample_weight, narrowest=narrowest)

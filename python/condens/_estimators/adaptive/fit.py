"""A fitted adaptive model: from coded columns to the law of y."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from condens._backend.laws import Law, Mixture, Normal, Pooled
from condens._bandwidth.dependence import Dependence
from condens._estimators.adaptive.embedding import Embedding
from condens._estimators.adaptive.enough_rows import enough_rows
from condens._estimators.adaptive.extrapolation import Extrapolation
from condens._estimators.adaptive.gate import Gate
from condens._estimators.adaptive.imputation import Imputer, bridge_completions
from condens._estimators.adaptive.member import Component, local_trend
from condens._estimators.adaptive.overfit import Overfit, measure_overfit
from condens._estimators.adaptive.response import Response
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.stack import Stack
from condens._estimators.fit import Description, Fit
from condens._input.training import Training
from condens._response.support import Support
from condens._types import Floats, State

# Among zeros, so few amounts get kernels as wide as they are large, which moves their mean.
FEW_AMOUNTS = 20
# That mean is restored on this many rows.
MEAN_ROWS = 200
# Extrapolation moves y by at most this, so that its variance stays finite.
MAX_MOVE = 1e151


@dataclass(frozen=True, kw_only=True)
class AdaptiveFit(Fit):
    description: Description
    support: Support
    embedding: Embedding
    response: Response
    stack: Stack
    overfit: Overfit
    dependence: str
    gap: int
    twins: tuple[Gate, AdaptiveFit] | None = None
    """If rows depend on each other: the fit for queries that have twins, and how to tell those."""

    @classmethod
    def of(
        cls,
        training: Training,
        support: Support,
        dependence: Dependence,
        *,
        tolerance: float,
        n_jobs: int | None,
    ) -> Self:
        """One fit, in whose cross-validation `dependence` says which rows are hidden together."""
        description = Description.of(training, dependence)
        X = np.reshape(training.predictors, (-1, len(training.y))).T
        identifiers = [
            place
            for place, column in enumerate(training.schema.used)
            if dependence.kind != "independent"
            and column.kind == "unordered"
            and dependence.hides_levels(X[:, place], training.times)
        ]
        embedding = Embedding.choose(X, training.schema.used, identifiers)
        points = embedding(X, training=True)
        if np.isnan(points).any():
            points = Imputer(embedding, description).fill(points)
        weights, y = training.sample_weight, support.step.counts(training.y)
        sample, order = Sample.arrange(
            points,
            embedding.unordered,
            y,
            sample_weight=np.ones(len(X)) if weights is None else weights,
            times=training.times,
            gap=dependence.gap,
            groups=dependence.groups,
            warps=embedding.warps,
        )
        all_rows, y = enough_rows(sample, y[order], n_jobs)
        response, sample, target = Response.fit(support, all_rows, y, n_jobs)
        fit_stack = partial(Stack.fit, tolerance=tolerance, n_jobs=n_jobs)
        stack, features = fit_stack(sample, target)
        fit = cls(
            description=description,
            support=response.support,
            embedding=embedding,
            response=response.completed(stack, features.sample, target),
            stack=stack,
            overfit=measure_overfit(sample, target, fit_stack, n_jobs),
            dependence=dependence.kind,
            gap=dependence.gap,
        )
        has_amounts = 0 in response.hurdles.values and response.has_rest and target.y.min() > 0
        if has_amounts and len(sample) <= FEW_AMOUNTS:
            mean = float(np.average(target.y, weights=sample.sample_weight))
            return fit._keeping_mean(mean, all_rows, n_jobs)
        return fit

    def _keeping_mean(self, mean: float, all_rows: Sample, n_jobs: int | None) -> Self:
        """With this `mean` amount, over rows that are drawn by their chance of having one.

        The amounts' own rows would not do, since a trend through so few strays at the others.
        """
        chances = 1 - sum(self.response.masses(all_rows.points, n_jobs).values())
        totals = np.cumsum(all_rows.sample_weight * chances)
        levels = (np.arange(MEAN_ROWS) + 0.5) / MEAN_ROWS
        points = all_rows.points[np.searchsorted(totals, levels * totals[-1])]
        no_excess = np.zeros_like(points[:, ~self.embedding.unordered])
        components, shares = self._components(points, no_excess, n_jobs)
        return replace(self, response=self.response.keeping_mean(components, shares, mean))

    def law(self, coded: Floats, n_jobs: int | None) -> Law:
        points = self.embedding(coded)
        law = self._own_law(coded, points, n_jobs)
        if self.twins is None:
            return law
        gate, leaning = self.twins
        is_new = gate(points, n_jobs)
        return Mixture([law, leaning.law(coded, n_jobs)], [is_new, 1 - is_new])

    def _own_law(self, coded: Floats, unclipped: Floats, n_jobs: int | None) -> Law:
        """At a row that lacks a value, it is the mixture of the laws at the row's completions."""
        points = self.embedding.clip(unclipped)
        excess = np.nan_to_num(unclipped - points)[:, ~self.embedding.unordered]
        if not np.isnan(points).any():
            components, shares = self._components(points, excess, n_jobs)
            return self.response.law(components, shares, coded=coded, points=points, n_jobs=n_jobs)
        points, counts = self._imputer.complete(points, self._donor_effects)
        components, shares = self._components(points, excess.repeat(counts, axis=0), n_jobs)
        components = bridge_completions(components, shares, counts)
        repeated = coded.repeat(counts, axis=0)
        law = self.response.law(components, shares, coded=repeated, points=points, n_jobs=n_jobs)
        return Pooled(law, counts)

    def _components(
        self, points: Floats, excess: Floats, n_jobs: int | None
    ) -> tuple[list[Component], Floats]:
        """The members and their shares, at complete points within the training range.

        Where the members would be too sure, a wide law about their location joins them.
        """
        components = self.stack.components(self.stack.predictions(points, n_jobs))
        if not (self.overfit.share or excess.any()):
            return components, self.stack.shares
        location, scale = local_trend(components, self.stack.shares)
        farthest = MAX_MOVE * self.response.warp.slope(np.array([-MAX_MOVE, MAX_MOVE])).min()
        shift, doubt = np.clip(self._extrapolation(excess, scale), -farthest, farthest)
        moved = [own._replace(location=own.location + shift) for own in components]
        trusted = (1 - self.overfit.share) / (1 + (doubt / scale) ** 2)
        # The wide law has only a share, but must add all of doubt² to the mixture's variance.
        added = doubt / np.sqrt(np.where(trusted < 1, 1 - trusted, 1))
        wide_scale = np.maximum(scale, self.overfit.scale)
        shares = list(np.outer(self.stack.shares, trusted))
        for share, factor in self.overfit.normals():
            moved.append(
                Component(location + shift, np.hypot(factor * wide_scale, added), Normal())
            )
            shares.append(share * (1 - trusted))
        return moved, np.array(shares)

    @cached_property
    def _extrapolation(self) -> Extrapolation:
        lower, upper = self.embedding.lower, self.embedding.upper
        return Extrapolation(self.stack.additive, lower, upper, self.response.warp)

    @cached_property
    def _imputer(self) -> Imputer:
        return Imputer(self.embedding, self.description)

    @cached_property
    def _donor_effects(self) -> Floats:
        return np.column_stack(self.stack.additive.effects(self._imputer.donors))

    def attributes(self) -> dict[str, Any]:
        return {
            "gap_": self.gap,
            "shares_": self.stack.named_shares(),
        }

    def save(self) -> State:
        return {
            "embedding": self.embedding.save(),
            "response": self.response.save(),
            "stack": self.stack.save(),
            "overfit": self.overfit._asdict(),
            "dependence": self.dependence,
            "gap": self.gap,
            "twins": self.twins and {"gate": self.twins[0].save(), "fit": self.twins[1].save()},
        }

    @classmethod
    def restore(cls, description: Description, state: State) -> Self:
        response = Response.restore(state["response"])
        twins = state["twins"]
        return cls(
            description=description,
            support=response.support,
            embedding=Embedding.restore(state["embedding"]),
            response=response,
            stack=Stack.restore(state["stack"]),
            overfit=Overfit(**state["overfit"]),
            dependence=state["dependence"],
            gap=state["gap"],
            twins=twins and (Gate.restore(twins["gate"]), cls.restore(description, twins["fit"])),
        )

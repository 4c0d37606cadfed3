"""A fitted adaptive model: from coded columns to the law of y."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from condens._backend.laws import Law, Pooled
from condens._estimators.adaptive.embedding import Embedding
from condens._estimators.adaptive.imputation import Imputer, bridge_completions
from condens._estimators.adaptive.member import Component
from condens._estimators.adaptive.response import Response
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.stack import Stack
from condens._estimators.fit import Description, Fit
from condens._input.training import Training
from condens._response.support import Support
from condens._saving.saved import State
from condens._types import Floats


@dataclass(frozen=True, kw_only=True)
class AdaptiveFit(Fit):
    description: Description
    support: Support
    embedding: Embedding
    response: Response
    stack: Stack
    gap: int

    @classmethod
    def of(
        cls, training: Training, support: Support, *, gap: int, tolerance: float, n_jobs: int | None
    ) -> Self:
        description = Description.of(training)
        X = np.reshape(training.predictors, (-1, len(training.y))).T
        embedding = Embedding.choose(X, training.schema.used)
        points = embedding(X, training=True)
        if np.isnan(points).any():
            points = Imputer(embedding, description).fill(points)
        weights = training.sample_weight
        sample, order = Sample.arrange(
            points,
            embedding.unordered,
            training.y,
            sample_weight=np.ones(len(X)) if weights is None else weights,
            times=training.times,
            gap=gap,
            groups=training.groups,
        )
        response, sample, target = Response.fit(support, sample, training.y[order], n_jobs)
        stack, features = Stack.fit(
            sample, target, warps=embedding.warps, tolerance=tolerance, n_jobs=n_jobs
        )
        return cls(
            description=description,
            support=support,
            embedding=embedding,
            response=response.completed(stack, features.sample, target),
            stack=stack,
            gap=gap,
        )

    def law(self, coded: Floats, n_jobs: int | None) -> Law:
        """At a row that lacks a value, it is the mixture of the laws at the row's completions."""
        points, shares = self.embedding(coded), self.stack.shares
        if not np.isnan(points).any():
            components = self._components(points, n_jobs)
            return self.response.law(components, shares, coded=coded, points=points, n_jobs=n_jobs)
        points, counts = self._imputer.complete(points, self._donor_effects)
        components = bridge_completions(self._components(points, n_jobs), shares, counts)
        repeated = coded.repeat(counts, axis=0)
        law = self.response.law(components, shares, coded=repeated, points=points, n_jobs=n_jobs)
        return Pooled(law, counts)

    def _components(self, points: Floats, n_jobs: int | None) -> list[Component]:
        """Each member's, at points that lack no value."""
        predictions = self.stack.predictions(points, n_jobs)
        return self.stack.components(predictions, self._doubt(points, predictions))

    @cached_property
    def _imputer(self) -> Imputer:
        return Imputer(self.embedding, self.description)

    @cached_property
    def _donor_effects(self) -> Floats:
        return np.column_stack(self.stack.additive.effects(self._imputer.donors))

    def _doubt(self, points: Floats, predictions: Floats) -> Floats:
        """A trend that is followed beyond the data is in doubt by half of what it adds there."""
        inside = self.stack.additive.predict(self.embedding.clip(points), 1)
        return (predictions[:, points.shape[1]] - inside) / 2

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
            "gap": self.gap,
        }

    @classmethod
    def restore(cls, description: Description, state: State) -> Self:
        response = Response.restore(state["response"])
        return cls(
            description=description,
            support=response.support,
            embedding=Embedding.restore(state["embedding"]),
            response=response,
            stack=Stack.restore(state["stack"]),
            gap=state["gap"],
        )

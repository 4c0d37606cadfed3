"""What a fit has learnt, apart from the estimator's options."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from condens._backend.laws import Law
from condens._bandwidth.dependence import Dependence, find_dependence
from condens._distributions.distribution import Distribution
from condens._estimators.novelty import Novelty
from condens._estimators.sketch import Sketch, sketch_of
from condens._input.schema import Schema
from condens._input.tables import ValueType
from condens._input.training import Training
from condens._response.support import Support
from condens._types import Floats, State


@dataclass(frozen=True)
class Description:
    """What every fit remembers about its training table."""

    schema: Schema
    y_name: Hashable | None
    y_type: ValueType | None
    """Format 1 did not record it."""
    sketch: Sketch
    novelty: Novelty

    @classmethod
    def of(
        cls,
        training: Training,
        dependence: Dependence | None = None,
        widths: Sequence[float] | None = None,
    ) -> Self:
        """Novelty is measured in `widths`. By default only given groups count as dependence."""
        return cls(
            schema=training.schema,
            y_name=training.y_name,
            y_type=training.y_type,
            sketch=sketch_of(training),
            novelty=Novelty.of(training, dependence or find_dependence(training, 0), widths),
        )

    def attributes(self) -> dict[str, Any]:
        """The fitted attributes that scikit-learn expects."""
        names = [column.name for column in self.schema.columns]
        attributes: dict[str, Any] = {"n_features_in_": len(names)}
        if all(isinstance(name, str) for name in names):
            attributes["feature_names_in_"] = np.array(names, dtype=object)
        return attributes

    def save(self) -> State:
        return {
            "columns": self.schema.state(),
            "y_name": self.y_name,
            "y_type": self.y_type,
            "sketch": self.sketch,
            "novelty": self.novelty.save(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        schema = Schema.from_state(state["columns"])
        sketch, saved = state["sketch"], state["novelty"]
        novelty = Novelty.of_sketch(schema, sketch) if saved is None else Novelty.restore(saved)
        return cls(schema, state["y_name"], state["y_type"], sketch, novelty)


class Fit(ABC):
    """It never changes, so a query that took it before a refit answers for the old model."""

    description: Description
    support: Support

    @property
    def signed(self) -> bool:
        """Whether the density can be negative."""
        return False

    @property
    def warns_far_from_rows(self) -> bool:
        """Whether a query that is far from the training rows gets an `ExtrapolationWarning`."""
        return False

    @abstractmethod
    def law(self, coded: Floats, n_jobs: int | None) -> Law:
        """The law of y at each row that the schema has coded."""

    def distribution(self, coded: Floats, n_jobs: int | None) -> Distribution:
        return Distribution(
            self.law(coded, n_jobs),
            rows=len(coded),
            n_jobs=n_jobs,
            y_type=self.description.y_type,
            smooths_whole_numbers=self.support.smooths_whole_numbers,
            step=self.support.step,
        )

    @abstractmethod
    def attributes(self) -> dict[str, Any]:
        """The estimator's own fitted attributes, by their public names."""

    @abstractmethod
    def save(self) -> State:
        """All but the description."""

    @classmethod
    @abstractmethod
    def restore(cls, description: Description, state: State) -> Self:
        """The inverse of `save`."""

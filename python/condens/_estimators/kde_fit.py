"""A kernel estimator at its chosen bandwidths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from condens._backend.binned import BinnedModel
from condens._backend.laws import Fitted
from condens._backend.model import Model
from condens._bandwidth.values import Search
from condens._distributions.distribution import Distribution
from condens._estimators.fit import Description, Fit
from condens._saving.saved import State
from condens._types import Floats, Integers


@dataclass(frozen=True)
class KernelFit(Fit):
    description: Description
    method: str
    bandwidth_x: Floats
    bandwidth_y: float
    search: Search
    model: Model | BinnedModel
    blocks: Integers | None
    """For each of the model's rows, its block of dependent rows, unless all are independent."""
    kept: Integers | None
    """The numbers in the input of the model's rows, unless it has them all."""
    given: int
    """The number of rows in the input."""

    @property
    def signed(self) -> bool:
        return self.method == "local_linear"

    def distribution(self, coded: Floats, n_jobs: int | None) -> Distribution:
        law = Fitted(self.model, self.points(coded))
        return Distribution(law, rows=len(coded), n_jobs=n_jobs, y_type=self.description.y_type)

    def points(self, coded: Floats) -> Floats:
        """The model's points for coded rows."""
        return self.description.schema.expansion.points(coded)

    def model_with_rows(self, wanted: str) -> Model:
        if isinstance(self.model, BinnedModel):
            raise ValueError(
                f"{wanted} needs the training rows, and a fit on Dask input keeps only bins: "
                "compute X and y, or a sample of them, and fit on that"
            )
        return self.model

    def attributes(self) -> dict[str, Any]:
        return {
            "bandwidth_x_": self.bandwidth_x,
            "bandwidth_y_": self.bandwidth_y,
            "search_": self.search,
        }

    def save(self) -> State:
        return {
            "method": self.method,
            "bandwidth_x": self.bandwidth_x,
            "bandwidth_y": self.bandwidth_y,
            "search": self.search._asdict(),
            "model": self.model.state(),
            "blocks": self.blocks,
            "kept_rows": self.kept,
            "given_rows": self.given,
        }

    @classmethod
    def restore(cls, description: Description, state: State) -> Self:
        model = (BinnedModel if "layout" in state["model"] else Model).restore(state["model"])
        return cls(
            description=description,
            method=state["method"],
            bandwidth_x=state["bandwidth_x"],
            bandwidth_y=state["bandwidth_y"],
            search=Search(**state["search"]),
            model=model,
            blocks=state["blocks"],
            kept=state["kept_rows"],
            given=state["given_rows"],
        )

"""A kernel estimator at its chosen bandwidths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from condens._backend.binned import BinnedModel
from condens._backend.laws import Fitted
from condens._backend.model import Model
from condens._bandwidth.values import Bandwidths, Search
from condens._distributions.distribution import Distribution
from condens._estimators.fit import Description, Fit
from condens._saving.saved import State
from condens._types import Floats, Integers


@dataclass(frozen=True)
class KernelFit(Fit):
    description: Description
    method: str
    bandwidths: Bandwidths
    search: Search
    model: Model | BinnedModel
    kept: Integers | None
    """The numbers in the input of the model's rows, unless it has them all."""
    given: int
    """The number of rows in the input."""

    @property
    def signed(self) -> bool:
        return self.method == "local_linear"

    def distribution(self, coded: Floats, n_jobs: int | None) -> Distribution:
        law = Fitted(self.model, coded)
        return Distribution(law, rows=len(coded), n_jobs=n_jobs, y_type=self.description.y_type)

    def model_with_rows(self, wanted: str) -> Model:
        if isinstance(self.model, BinnedModel):
            raise ValueError(
                f"{wanted} needs the training rows, and a fit on Dask input keeps only bins: "
                "compute X and y, or a sample of them, and fit on that"
            )
        return self.model

    def attributes(self) -> dict[str, Any]:
        return {
            "bandwidth_x_": self.bandwidths.x,
            "bandwidth_y_": self.bandwidths.y,
            "search_": self.search,
        }

    def save(self) -> State:
        return {
            "method": self.method,
            "bandwidth_x": self.bandwidths.x,
            "bandwidth_y": self.bandwidths.y,
            "search": self.search._asdict(),
            "model": self.model.state(),
            "kept_rows": self.kept,
            "given_rows": self.given,
        }

    @classmethod
    def restore(cls, description: Description, state: State) -> Self:
        model = (BinnedModel if "layout" in state["model"] else Model).restore(state["model"])
        return cls(
            description=description,
            method=state["method"],
            bandwidths=Bandwidths(state["bandwidth_x"], state["bandwidth_y"]),
            search=Search(**state["search"]),
            model=model,
            kept=state["kept_rows"],
            given=state["given_rows"],
        )

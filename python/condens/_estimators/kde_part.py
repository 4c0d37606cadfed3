"""One of the core's models within a `ConditionalKDE`, and how its response comes from y."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from condens import _dask
from condens._backend.binned import BinnedModel
from condens._backend.laws import Evaluator, Fitted, Transformed
from condens._backend.model import Model, Settings
from condens._bandwidth.dependence import Dependence
from condens._input.training import Training
from condens._response.support import Support
from condens._runtime.memory import require_room
from condens._runtime.progress import Progress
from condens._types import ONE_THREAD, Floats, Integers, State


@dataclass(frozen=True)
class RestMap:
    """From y to the response of the model of the rest. It is NaN at a point mass."""

    support: Support
    masses: Floats
    """Those that it leaves out: all, unless one stands in for the rest."""
    log_shift: float | None
    """On the log scale, how far each kernel moves down."""
    bounds: tuple[float, float]

    def __call__(self, y: Floats) -> Floats:
        if len(self.masses):
            y = np.where(np.isin(y, self.masses), np.nan, y)
        if self.log_shift is None:
            return self.support.step.counts(y)
        # Among the rows of a Dask fit there may be a zero that its sample did not show.
        logs = np.log(np.where(y > 0, y, np.nan))
        return (logs - self.log_shift).clip(*self.bounds)


@dataclass(frozen=True)
class LabelMap:
    """From y to the number of its point mass."""

    support: Support

    def __call__(self, y: Floats) -> Floats:
        return self.support.labels(y).astype(float)


def log_shift(settings: Settings) -> float:
    """ln E exp(hU). Moving a kernel on ln y down by this keeps its row's y as its mean."""
    if settings.kernel == "gaussian":
        return settings.y_bandwidth**2 / 2
    one_row = Settings(kernel=settings.kernel, y_bandwidth=settings.y_bandwidth)
    kernel = Fitted(Model([np.zeros(1)], one_row), np.empty((1, 0)))
    moments = Evaluator(Transformed(kernel, warp="log"), rows=1).moments(ONE_THREAD)
    return float(np.log(moments.mean[0]))


@dataclass(frozen=True)
class Part:
    model: Model | BinnedModel
    blocks: Integers | None
    """For each of the model's rows, its block of dependent rows, unless all are independent."""
    kept: Integers | None
    """The numbers in the input of the model's rows, unless it has them all."""

    @classmethod
    def fit(
        cls,
        training: Training,
        rows: Training,
        *,
        y_map: Callable[[Floats], Floats],
        settings: Settings,
        dependence: Dependence,
        n_jobs: int | None,
    ) -> Self:
        """`rows` are those of `training` for which `y_map` gives a number."""
        if isinstance(training, _dask.Subsample):
            return cls(_dask.reduce_to_bins(training, settings, n_jobs, y_map), None, None)
        columns = [*rows.schema.expansion.rows(rows.predictors), y_map(rows.y)]
        with Progress("fit", n_jobs) as threads:
            model = Model(columns, settings, sample_weight=rows.sample_weight, threads=threads)
        return cls(model, dependence.blocks(rows), rows.kept)

    @property
    def has_rows(self) -> bool:
        return isinstance(self.model, Model)

    def with_rows(self, wanted: str) -> Model:
        if isinstance(self.model, BinnedModel):
            raise ValueError(
                f"{wanted} needs the training rows, and a fit on Dask input keeps only bins: "
                "compute X and y, or a sample of them, and fit on that"
            )
        return self.model

    def weights(self, points: Floats, *, given: int, n_jobs: int | None) -> csr_array:
        """Of each of the `given` rows of the input (columns), at each point (rows)."""
        model = self.with_rows("weights")
        with Progress("weights", n_jobs) as threads:
            require_room("weights", lambda few: model.weights(few, threads), points)
            weights, rows, offsets = model.weights(points, threads)
        numbers = rows if self.kept is None else self.kept[rows]
        return csr_array((weights, numbers, offsets), shape=(len(points), given))

    def save(self) -> State:
        return {"model": self.model.state(), "blocks": self.blocks, "kept_rows": self.kept}

    @classmethod
    def restore(cls, state: State) -> Self:
        model = (BinnedModel if "layout" in state["model"] else Model).restore(state["model"])
        return cls(model, state["blocks"], state["kept_rows"])

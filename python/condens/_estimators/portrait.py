"""All that a picture may know of a fitted model, besides its public methods."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._distributions.distribution import Distribution
from condens._estimators.base import ConditionalDensity
from condens._estimators.kde_fit import KernelFit
from condens._input.columns import Column
from condens._types import Floats


class Portrait:
    """`y`, `sample_weight` and `coded` are those of up to 1,000 training rows."""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, ConditionalDensity):
            raise ValueError(
                f"model must be a fitted condens estimator, not a {type(model).__name__}; of a "
                "pipeline pass the last step, and of a search its best_estimator_"
            )
        self._model = model._frozen(model.n_jobs)
        fit = model._fitted()
        description = fit.description
        self.columns: list[Column] = description.schema.columns
        self.y_name = description.y_name
        self.y_type = description.y_type
        self.support = fit.support
        self.signed: bool = fit.signed
        self.has_bands = isinstance(fit, KernelFit) and fit.rest.has_rows
        self.y: Floats = description.sketch["y"]
        self.sample_weight: Floats | None = description.sketch["masses"]
        positions = [column.position for column in description.schema.used]
        self._coded = dict(zip(positions, description.sketch["predictors"], strict=True))

    def coded(self, column: Column) -> Floats:
        # The value of a constant column does not matter, so long as it is valid.
        valid = min(column.codes.values()) if column.codes else 0.0
        return self._coded.get(column.position, np.full(len(self.y), valid))

    def rows(self) -> dict[Hashable, NDArray[Any]]:
        """The same training rows, as a table that the model can read."""
        return {column.key: column.decode(self.coded(column)) for column in self.columns}

    def quantiles(self, values: Floats, levels: Floats) -> Floats:
        """Of a value for each of those rows, some of which may be missing."""
        present = ~np.isnan(values)
        weights = None if self.sample_weight is None else self.sample_weight[present]
        return np.quantile(values[present], levels, weights=weights, method="inverted_cdf")

    def distribution(self, X: Any) -> Distribution:
        """`predict_dist`, without its warning, since a picture may cross gaps in the data."""
        fit, coded = self._model._query(X)
        return fit.distribution(coded, self._model.n_jobs)

"""What both estimators share: prediction, scoring and pickles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from condens import _dask
from condens._distributions.distribution import Distribution
from condens._estimators.sketch import sketch_of
from condens._input.columns import Categorical, Column, Schema
from condens._input.scalars import check_gap, check_jobs, check_tol
from condens._input.training import (
    Training,
    read_response,
    read_training,
    read_weights,
)
from condens._saving.saved import Saved
from condens._types import Floats

if TYPE_CHECKING:
    from sklearn.utils import Tags

    from condens._core import Estimator


class ConditionalDensity(Saved, RegressorMixin, BaseEstimator):
    """A subclass fits `_core`, and says how to save and restore it."""

    categorical: Categorical
    y_bounds: tuple[float, float] | None
    gap: int | str
    tol: float
    n_jobs: int | None
    _core: Estimator
    _signed = False

    def predict_dist(self, X: Any) -> Distribution:
        """The distribution of y at each row of `X`. It computes nothing until it is asked."""
        if _dask.is_dask(X):
            self._require_fit()
            return _dask.DaskDistribution(self, X)
        points = self._points(X)
        return Distribution(self._core, points, check_jobs(self.n_jobs), self._signed)

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean of y at each row of `X` and, with `return_std`, its standard deviation."""
        dist = self.predict_dist(X)
        if not return_std:
            return dist.mean()
        mean, variance = dist.stats()
        return mean, np.sqrt(variance)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean log density of `y` given `X`. Higher is better."""
        if _dask.is_dask(X):
            self._require_fit()
            return _dask.score(self, X, y, sample_weight)
        dist = self.predict_dist(X)
        if not len(dist):
            raise ValueError("X has no rows to score")
        logs = dist.logpdf(read_response(y, len(dist))[0])
        weights = read_weights(sample_weight, len(dist))
        if weights is None:
            return float(logs.mean())
        return float(np.average(logs[weights > 0], weights=weights[weights > 0]))

    def _read(self, X: Any, y: Any, sample_weight: Any, bins: bool = False) -> Training:
        """The rows. With `bins`, Dask input may give a subsample to reduce the rest by."""
        check_gap(self.gap)
        check_tol(self.tol)
        check_jobs(self.n_jobs)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if _dask.is_dask(X):
            return _dask.read(self, X, y, sample_weight, bins)
        return read_training(X, y, sample_weight, self.categorical, self.y_bounds)

    def _adopt(self, training: Training, core: Estimator) -> None:
        """Become fitted. Nothing after this may fail, so that a failed fit changes nothing."""
        self._core, self._schema, self._y_name = core, training.schema, training.y_name
        self._sketch = sketch_of(training)
        names = [column.name for column in training.schema.columns]
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _points(self, X: Any) -> Floats:
        self._require_fit()
        return self._schema.encode(X, type(self).__name__)

    def _to_plain(self) -> dict[str, Any]:
        """Plain values in place of the fitted attributes that are not plain."""
        return {"_schema": [column._asdict() for column in self._schema.columns]}

    def _from_plain(self, state: dict[str, Any]) -> dict[str, Any]:
        """The inverse of `_to_plain`."""
        return {"_schema": Schema([Column(**column) for column in state["_schema"]])}

    def _save(self) -> dict[str, Any]:
        return vars(self) | (self._to_plain() if self.__sklearn_is_fitted__() else {})

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state | (self._from_plain(state) if "_core" in state else {}))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_core")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # The score is a log density, not R².
        return tags

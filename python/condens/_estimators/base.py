"""What both estimators share: prediction, scoring and pickles."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from condens import _dask
from condens._distributions.distribution import Distribution
from condens._estimators.fit import Description, Fit
from condens._input.scalars import check_gap, check_jobs, check_tol, read_levels
from condens._input.schema import Categorical, Circular
from condens._input.training import (
    InputOptions,
    Training,
    read_response,
    read_training,
    read_weights,
    require_response,
    warn_of_other_order,
)
from condens._saving.saved import Saved
from condens._types import Floats, State

if TYPE_CHECKING:
    from sklearn.utils import Tags

OwnFit = TypeVar("OwnFit", bound=Fit)


class ConditionalDensity(Saved, RegressorMixin, BaseEstimator, Generic[OwnFit]):
    """The options of an estimator, and its latest `Fit`. A subclass says how to make one."""

    categorical: Categorical
    circular: Circular
    y_bounds: tuple[float, float] | None
    gap: int | str
    tol: float
    n_jobs: int | None
    n_features_in_: int
    _fit: OwnFit
    _fit_class: type[OwnFit]

    def predict_dist(self, X: Any) -> Distribution:
        """The distribution of y at each row of `X`.

        Parameters
        ----------
        X : table of shape (m, columns)
            Named columns are matched by name, and others by position.

        Returns
        -------
        Distribution
            It behaves like a frozen SciPy distribution whose parameters have shape (m,).

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> model = ConditionalKDE().fit(*load_geyser())
        >>> model.predict_dist([55, 80]).sf(3.0).round(1)
        array([1. , 0.5])
        """
        if _dask.is_dask(X):
            model = self._frozen(self.n_jobs)
            return _dask.DaskDistribution(model, X, serial_model=model._frozen(n_jobs=1))
        fit, coded = self._query(X)
        n_jobs = check_jobs(self.n_jobs)
        if fit.warns_far_from_rows:
            fit.description.novelty.warn_if_far(fit.description.schema, coded, n_jobs)
        return fit.distribution(coded, n_jobs)

    def predict(
        self, X: Any, return_std: bool = False, *, quantiles: ArrayLike | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """The mean of y at each row of `X`, or its quantiles.

        Parameters
        ----------
        X : table of shape (m, columns)
        return_std : bool
            Whether to return the standard deviations of y as well.
        quantiles : float or sequence of k floats, optional
            Levels from 0 to 1. Their quantiles are returned in place of the means.

        Returns
        -------
        ndarray of shape (m,), or (m, k) for a sequence of `quantiles`
            With `return_std`, a pair of the means and the standard deviations.

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> model = ConditionalKDE().fit(*load_geyser())
        >>> model.predict([55, 80], quantiles=[0.1, 0.5, 0.9]).shape
        (2, 3)
        """
        if quantiles is not None:
            if return_std:
                raise ValueError("pass quantiles or return_std=True, but not both")
            levels = read_levels("quantiles", quantiles)
            by_level = self.predict_dist(X).ppf(levels[..., None])
            return by_level if _dask.is_frame(by_level) else by_level.T
        dist = self.predict_dist(X)
        if not return_std:
            return dist.mean()
        mean, variance = dist.stats()
        return mean, np.sqrt(variance)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean log density of `y` given `X`, which is `predict_dist(X).logpdf(y).mean()`.

        Higher is better. Unlike most regressors' scores, it is not R².

        Parameters
        ----------
        X : table of shape (m, columns)
        y : array of shape (m,)
        sample_weight : array of shape (m,), optional
            Weights for the mean.
        """
        if _dask.is_dask(X):
            model = self._frozen(n_jobs=1)
            return _dask.score(model, X, y, sample_weight, model._fit.description.y_type)
        fit, coded = self._query(X)
        dist = fit.distribution(coded, check_jobs(self.n_jobs))
        if not len(dist):
            raise ValueError("X has no rows to score")
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        logs = dist.logpdf(read_response(y, len(dist), fit.description.y_type).values)
        return weighted_score(logs, sample_weight)

    def novelty(self, X: Any) -> Floats:
        """How far each row of `X` lies from the training rows. Above 1 is extrapolation.

        It is the distance to the nearest training row, over the largest such distance among the
        training rows themselves. Only continuous columns count: `ConditionalKDE` measures them in
        bandwidths, and `AdaptiveConditionalKDE` in spreads. Of a large table, 5,000 rows and those
        at the ends of each column stand for the rest.

        Parameters
        ----------
        X : table of shape (m, columns)

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> ConditionalKDE().fit(*load_geyser()).novelty([80, 113, 158])
        array([0. , 0.5, 5. ])
        """
        fit, coded = self._query(X)
        return fit.description.novelty(fit.description.schema, coded, check_jobs(self.n_jobs))

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, bins: bool = False
    ) -> Training:
        """The rows. With `bins`, Dask input may give a subsample to reduce the rest by."""
        check_gap(self.gap)
        check_tol(self.tol)
        check_jobs(self.n_jobs)
        require_response(y)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        options = InputOptions(self.categorical, self.circular, self.y_bounds)
        if not _dask.is_dask(X):
            return read_training(X, y, sample_weight, groups, **options._asdict())
        partitions = _dask.Partitions(X, y=y, sample_weight=sample_weight, groups=groups)
        return _dask.read(partitions, options, bins=bins, tol=self.tol, in_order=self.gap == "auto")

    def _adopt(self, fit: OwnFit) -> None:
        """Become fitted. This comes last in `fit`, so that a failed fit changes nothing."""
        attributes = _attributes(fit)
        stale = self._fitted_names() - attributes.keys()
        self.__dict__.update(attributes)
        for name in stale:
            self.__dict__.pop(name, None)

    def _fitted(self) -> OwnFit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self._fit

    def _frozen(self, n_jobs: int | None) -> Self:
        """A copy that shares the present fit, and that a later fit leaves alone."""
        self._fitted()
        copy = object.__new__(type(self))
        copy.__dict__ = vars(self) | {"n_jobs": n_jobs}
        return copy

    def _fitted_names(self) -> set[str]:
        return set(_attributes(self._fit)) if self.__sklearn_is_fitted__() else set()

    def _query(self, X: Any) -> tuple[OwnFit, Floats]:
        """The present fit, and the rows of `X` as it codes them."""
        fit = self._fitted()
        return fit, fit.description.schema.encode(X, type(self).__name__)

    def _save(self) -> State:
        # The rest are the constructor's arguments, and whatever a user or a subclass has set.
        fitted = self._fitted_names()
        options = {name: value for name, value in vars(self).items() if name not in fitted}
        if not fitted:
            return {"options": options}
        fit = self._fit
        return {"options": options, "description": fit.description.save(), "fit": fit.save()}

    def _restore(self, state: State) -> None:
        self.__dict__.update(state["options"])
        if "fit" in state:
            description = Description.restore(state["description"])
            self._adopt(self._fit_class.restore(description, state["fit"]))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # The score is a log density, not R².
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.categorical = True
        tags.input_tags.dict = True
        return tags


def weighted_score(logs: Floats, sample_weight: Any) -> float:
    """The mean log density. A row without weight does not count, even if it is impossible."""
    weights = read_weights(sample_weight, len(logs))
    if weights is None:
        return float(logs.mean())
    return float(np.average(logs[weights > 0], weights=weights[weights > 0]))


def _attributes(fit: Fit) -> dict[str, Any]:
    return (
        {"_fit": fit} | fit.description.attributes() | fit.support.attributes() | fit.attributes()
    )

"""Several responses, by the chain rule: f(y₁, …, yₖ | x) = ∏ f(yⱼ | x, y₁, …, yⱼ₋₁)."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError

from condens import _dask
from condens._estimators.adaptive import AdaptiveConditionalKDE
from condens._estimators.base import ConditionalDensity, weighted_score
from condens._estimators.joint import JointDistribution
from condens._input.tables import RawColumn, RawColumns, split
from condens._input.training import read_response, require_response
from condens._saving.saved import Saved
from condens._types import Floats, State

# Each response is one more fit, and one more predictor for those after it.
MAX_RESPONSES = 100


class DensityChain(Saved, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """The joint distribution of several responses, each given x and the responses before it.

    Each response has its own model, so it may be continuous, discrete or have point masses. The
    factorisation is Rosenblatt's (1952), "Remarks on a multivariate transformation".

    Parameters
    ----------
    estimator : AdaptiveConditionalKDE or ConditionalKDE, optional
        A copy of it is fitted for each response. The default is `AdaptiveConditionalKDE()`.
    order : sequence of names or positions, optional
        The order in which the responses are modelled. It does not change the order of results.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each response, in the order of the chain.
    order_ : ndarray of shape (responses,)
        The position in `Y` of each estimator's response.

    Examples
    --------
    >>> import numpy as np
    >>> x, first, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> model = DensityChain().fit(x, np.column_stack([first, first + x + noise]))
    >>> model.predict_dist([0.0, 1.0, 2.0]).rvs((1000, 3), random_state=0).shape
    (1000, 3, 2)
    """

    def __init__(
        self,
        estimator: ConditionalDensity[Any] | None = None,
        *,
        order: Sequence[Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.order = order

    def fit(self, X: Any, Y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit a model for each response.

        Parameters
        ----------
        X : table of shape (n, columns)
        Y : table of shape (n, responses)
        sample_weight, groups : array of shape (n,), optional
            As for the estimator's own `fit`.
        """
        template = AdaptiveConditionalKDE() if self.estimator is None else self.estimator
        if not isinstance(template, ConditionalDensity):
            raise ValueError(
                "estimator must be an AdaptiveConditionalKDE or a ConditionalKDE, not a "
                f"{type(template).__name__}"
            )
        _refuse_dask(X, Y)
        require_response(Y)
        columns, responses = split(X, "X"), split(Y, "Y")
        order = _read_order(self.order, responses)
        rows = len(columns[0].values)
        estimators = []
        for position in order:
            y = RawColumns([responses[position]])
            estimator = clone(template).fit(RawColumns(columns), y, sample_weight, groups)
            estimators.append(estimator)
            values = read_response(y, rows, estimator._fitted().description.y_type).values
            columns.append(RawColumn(values, _new_name(responses[position], position, columns)))
        self._adopt(estimators, order)
        return self

    def predict_dist(self, X: Any) -> JointDistribution:
        """The joint distribution of the responses at each row of `X`, of shape (m, columns)."""
        if not hasattr(self, "estimators_"):
            raise NotFittedError("this DensityChain is not fitted yet: call fit first")
        _refuse_dask(X)
        return JointDistribution(self.estimators_, self.order_, X)

    def predict(self, X: Any) -> Floats:
        """The mean of each response at each row of `X`, of shape (m, responses)."""
        return self.predict_dist(X).mean()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean joint log density of `y`, of shape (m, responses). Higher is better."""
        dist = self.predict_dist(X)
        if not len(dist):
            raise ValueError("X has no rows to score")
        logs = dist.logpdf(RawColumns(split(y, "Y")))
        if len(split(y, "Y")[0].values) != len(dist):
            raise ValueError(f"Y must have a row for each of the {len(dist)} rows of X")
        if np.isnan(logs).any():
            raise ValueError(f"Y has a missing value in row {np.isnan(logs).argmax()}")
        return weighted_score(logs, sample_weight)

    def _adopt(self, estimators: list[ConditionalDensity[Any]], order: Sequence[int]) -> None:
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(estimators[0]._fitted().description.attributes())
        self.estimators_, self.order_ = estimators, np.array(order)

    def _save(self) -> State:
        state: State = {"estimator": self.estimator, "order": self.order}
        if hasattr(self, "estimators_"):
            state |= {"estimators": self.estimators_, "fitted_order": self.order_}
        return state

    def _restore(self, state: State) -> None:
        self.estimator, self.order = state["estimator"], state["order"]
        if "estimators" in state:
            self._adopt(state["estimators"], state["fitted_order"])


def _refuse_dask(*tables: Any) -> None:
    if any(map(_dask.is_dask, tables)):
        raise ValueError("DensityChain needs its rows in memory: call compute() on them first")


def _read_order(order: Any, responses: list[RawColumn]) -> list[int]:
    count = len(responses)
    if count > MAX_RESPONSES:
        raise ValueError(f"Y has {count:,} columns, and a chain takes up to {MAX_RESPONSES}")
    if order is None:
        return list(range(count))
    names = [response.name for response in responses]
    keys = list(order) if np.ndim(order) == 1 else []
    positions = [
        names.index(key) if key in names else int(key) if isinstance(key, Integral) else -1
        for key in keys
    ]
    if sorted(positions) != list(range(count)):
        known = list(range(count)) if names[0] is None else names
        raise ValueError(f"order must list each of the responses {known} once, but is {order!r}")
    return positions


def _new_name(response: RawColumn, position: int, columns: list[RawColumn]) -> Hashable | None:
    """The name of a response as a predictor. It has none if the columns of X have none."""
    if columns[0].name is None:
        return None
    name = response.name if isinstance(response.name, str) else f"y{position}"
    while any(column.name == name for column in columns):
        name += "_"
    return name

"""Predictions, partition by partition."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from condens._dask.graph import Future
from condens._dask.partitions import Part, Partitions, count, is_dask
from condens._distributions.distribution import Distribution
from condens._input.training import read_response, weights_as_given
from condens._types import Floats

if TYPE_CHECKING:
    from condens._estimators.base import ConditionalDensity


class DaskDistribution(Distribution):
    """The distribution of y at each row of a Dask array or frame. Its results are Dask arrays.

    An argument with one value for each row may be a Dask array or series, or in memory.
    """

    def __init__(self, model: ConditionalDensity, X: Any) -> None:
        self._model, self._X = _for_workers(model), X
        self._n_jobs, self._signed = model.n_jobs, model._fit.signed
        self._shape = (math.nan,)

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskDistribution, (self._model, self._X)

    def __repr__(self) -> str:
        return "<Distribution of y, at the rows of a Dask collection>"

    def compute(self) -> Distribution:
        """The same distributions, with the rows of X brought into memory."""
        dist = self._model.predict_dist(self._X.compute())
        dist._n_jobs = self._n_jobs
        return dist

    def __len__(self) -> int:
        return len(self._X)

    def _needs_rows(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "modes, regions, expectations, draws and indexing need the rows of X in memory: call "
            "compute() on this distribution first"
        )

    hdr = modes = expect = _integrate = _per_row = rvs = __getitem__ = __iter__ = _needs_rows

    def _moments(self) -> tuple[Floats, Floats]:
        partitions = Partitions(self._X)
        mean, variance = _join(partitions, partitions.map(_moments, self._model), (2,))
        return mean, variance

    def _evaluate(self, function: str, argument: Any) -> Floats:
        if function not in ("pdf", "cdf"):
            self._require_positive(function)
        if not is_dask(argument) or (hasattr(argument, "chunks") and _is_shared(argument)):
            argument = np.asarray(argument, dtype=float)
        if isinstance(argument, np.ndarray) and _is_shared(argument):
            partitions, shared = Partitions(self._X), [argument]
        elif argument.ndim == 1 or not hasattr(argument, "columns"):
            by_row = argument if argument.ndim == 1 else np.moveaxis(argument, -1, 0)
            partitions, shared = Partitions(self._X, argument=by_row), []
        else:
            raise ValueError(f"{function} takes a series, not a frame: select one column")
        results = partitions.map(_evaluate, self._model, function, *shared)
        return _join(partitions, results, argument.shape[:-1] if argument.ndim > 1 else ())


def score(model: ConditionalDensity, X: Any, y: Any, sample_weight: Any) -> float:
    partitions = Partitions(X, y=y, sample_weight=sample_weight)
    sums = partitions.graph.compute(partitions.map(_score, _for_workers(model)))
    total, weight, rows = np.sum(sums, axis=0)
    if not weight:
        raise ValueError("every sample_weight is zero" if rows else "X has no rows to score")
    return float(total / weight)


def _for_workers(model: ConditionalDensity) -> ConditionalDensity:
    """A copy that a later fit leaves alone. It takes one thread, as Dask runs a task on each."""
    copy = object.__new__(type(model))
    copy.__dict__ = vars(model) | {"n_jobs": 1}
    return copy


def _is_shared(argument: Any) -> bool:
    return argument.shape[-1:] in ((), (1,))


def _join(partitions: Partitions, results: list[Future], leading: tuple[int, ...]) -> Any:
    lengths = partitions.known_lengths or [math.nan] * len(results)
    return partitions.graph.array(results, leading, lengths)


def _moments(part: Part, model: ConditionalDensity) -> Floats:
    return np.stack(model.predict_dist(part["X"])._moments())


def _evaluate(part: Part, model: ConditionalDensity, function: str, shared: Any = None) -> Floats:
    argument = np.moveaxis(np.asarray(part["argument"], float), 0, -1) if shared is None else shared
    return model.predict_dist(part["X"])._evaluate(function, argument)


def _score(part: Part, model: ConditionalDensity) -> tuple[float, float, int]:
    rows = count(part)
    logs = model.predict_dist(part["X"]).logpdf(read_response(part.get("y"), rows)[0])
    if "sample_weight" not in part:
        return float(logs.sum()), rows, rows
    weights = weights_as_given(part["sample_weight"], rows)
    return float((logs[weights > 0] * weights[weights > 0]).sum()), float(weights.sum()), rows

"""Predictions, partition by partition."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from condens._dask.partitions import (
    Part,
    Partitions,
    check_lengths,
    count,
    cut,
    is_cut_alike,
    is_dask,
    is_frame,
    map_parts,
    refuse_separate_shuffles,
    share,
)
from condens._distributions.distribution import Distribution
from condens._input.tables import ValueType
from condens._input.training import read_response, weights_as_given
from condens._types import Floats


class Predictor(Protocol):
    """A fitted estimator that nobody will refit."""

    def predict_dist(self, X: Any) -> Distribution: ...


class _Call(NamedTuple):
    """A method of a distribution, and the argument that all rows share, if there is one."""

    method: str
    arguments: tuple[Any, ...] = ()

    def __call__(self, part: Part, model: Predictor) -> Floats:
        """The results, with the rows on the last axis."""
        method = getattr(model.predict_dist(part["X"]), self.method)
        if "argument" not in part:
            return np.asarray(method(*self.arguments))
        by_row = part["argument"]
        is_grid = isinstance(by_row, np.ndarray) and by_row.ndim > 1
        return method(np.moveaxis(by_row, 0, -1) if is_grid else by_row)


class DaskDistribution(Distribution):
    """The distribution of y at each row of a Dask array or frame. Its results are lazy.

    For an array they are arrays, with the rows on the last axis. For a frame they are series with
    its index, or frames with a column for each value of a grid. An argument with one value for each
    row may be a Dask array or series, or in memory.
    """

    def __init__(self, model: Predictor, X: Any, serial_model: Predictor) -> None:
        """`serial_model` is `model` on one thread, since Dask runs a task on each of its own."""
        self._model, self._X, self._shared_model = model, X, share(serial_model)

    def __repr__(self) -> str:
        return "<Distribution of y, at the rows of a Dask collection>"

    def __len__(self) -> int:
        return len(self._X)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._model.predict_dist, (self._X,)

    def compute(self) -> Distribution:
        """The same distributions, with the rows of X brought into memory."""
        return self._model.predict_dist(self._X.compute())

    def _needs_rows(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            "hdr, modes, expect, rvs and indexing need the rows of X in memory: call compute() on "
            "this distribution first"
        )

    def _summary(self, method: str, *arguments: Any) -> Any:
        return self._map(_Call(method, arguments))

    def _several(self, results: int, method: str, argument: Any) -> Any:
        """The tuple that a method returns, from one pass over the rows."""
        stacked = self._map(_Call(method, (argument,)), (results,))
        return tuple(stacked[place] for place in range(results))

    def _function(self, method: str, argument: Any) -> Any:
        if not (is_dask(argument) or hasattr(argument, "iloc")):
            argument = np.asanyarray(argument)
        if argument.ndim == 2 and hasattr(argument, "columns"):
            if len(argument.columns) != 1:
                raise ValueError(f"{method} takes one column, but got {len(argument.columns)}")
            argument = argument[argument.columns[0]]
        if is_frame(argument) or hasattr(argument, "iloc"):
            return self._map(_Call(method), by_row=argument)
        leading = argument.shape[:-1]
        if argument.shape[-1:] not in ((), (1,)):
            return self._map(_Call(method), leading, by_row=np.moveaxis(argument, -1, 0))
        shared = argument.compute() if is_dask(argument) else argument
        return self._map(_Call(method, (shared,)), leading, labels=shared.ravel())

    hdr = modes = expect = rvs = __getitem__ = __iter__ = _needs_rows

    def pdf(self, y: Any) -> Any:
        return self._function("pdf", y)

    def logpdf(self, y: Any) -> Any:
        return self._function("logpdf", y)

    def pmf(self, y: Any) -> Any:
        return self._function("pmf", y)

    def logpmf(self, y: Any) -> Any:
        return self._function("logpmf", y)

    def cdf(self, y: Any) -> Any:
        return self._function("cdf", y)

    def logcdf(self, y: Any) -> Any:
        return self._function("logcdf", y)

    def sf(self, y: Any) -> Any:
        return self._function("sf", y)

    def logsf(self, y: Any) -> Any:
        return self._function("logsf", y)

    def crps(self, y: Any) -> Any:
        return self._function("crps", y)

    def ppf(self, q: Any) -> Any:
        return self._function("ppf", q)

    def isf(self, q: Any) -> Any:
        return self._function("isf", q)

    def mean(self) -> Any:
        return self._summary("mean")

    def var(self) -> Any:
        return self._summary("var")

    def std(self) -> Any:
        return self._summary("std")

    def mode(self) -> Any:
        return self._summary("mode")

    def moment(self, order: int) -> Any:
        return self._summary("moment", order)

    def entropy(self) -> Any:
        return self._summary("entropy")

    def stats(self, moments: str = "mv") -> Any:
        if len(set(moments)) == 1:
            return self._summary("stats", moments)
        return self._several(len(set(moments)), "stats", moments)

    def interval(self, confidence: Any) -> tuple[Any, Any]:
        if np.ndim(confidence):
            tail = (1 - np.asarray(confidence)) / 2
            return self.ppf(tail), self.isf(tail)
        return self._several(2, "interval", confidence)

    def _map(
        self, call: _Call, leading: tuple[int, ...] = (), *, by_row: Any = None, labels: Any = None
    ) -> Any:
        """The lazy results of `call`, whose shape in memory is `leading`, then the rows."""
        if is_frame(self._X):
            return self._map_frame(call, leading, by_row, labels)
        partitions = Partitions(self._X, argument=by_row)
        lengths = partitions.known_lengths or (math.nan,) * partitions.parts.npartitions
        return partitions.parts.map_blocks(
            partial(_on_block, call),
            self._shared_model,
            new_axis=range(len(leading)),
            chunks=(*leading, lengths),
            token=call.method,
            meta=np.empty((0,) * (len(leading) + 1)),
        )

    def _map_frame(self, call: _Call, leading: tuple[int, ...], by_row: Any, labels: Any) -> Any:
        import dask.dataframe as dd

        X, others = self._X, []
        if by_row is not None:
            refuse_separate_shuffles(X, "the argument", by_row)
            if not is_cut_alike(X, by_row):
                X = X.optimize()  # Its partitions must stay as they are counted.
                by_row = cut("the argument", by_row, X.map_partitions(len).compute().tolist())
                by_row = dd.from_dask_array(by_row.reshape(len(by_row), -1) if leading else by_row)
            others = [by_row]
        if leading and labels is None:
            labels = np.arange(math.prod(leading))
        label = partial(_labelled, labels=labels if leading else None)
        return dd.map_partitions(
            partial(_on_partition, call, label),
            X,
            self._shared_model,
            *others,
            align_dataframes=False,
            enforce_metadata=False,
            meta=label(np.empty((*leading, 0)), X._meta.index),
        )


def score(model: Predictor, X: Any, y: Any, sample_weight: Any, y_type: ValueType | None) -> float:
    """The weighted mean of the log densities."""
    parts = Partitions(X, y=y, sample_weight=sample_weight).parts
    total, weight, rows = np.sum(map_parts(_score, parts, model, y_type).compute().tolist(), axis=0)
    if not weight:
        raise ValueError("every sample_weight is zero" if rows else "X has no rows to score")
    return float(total / weight)


def _score(part: Part, model: Predictor, y_type: ValueType | None) -> tuple[float, float, int]:
    rows = count(part)
    logs = model.predict_dist(part["X"]).logpdf(read_response(part.get("y"), rows, y_type).values)
    if "sample_weight" not in part:
        return float(logs.sum()), rows, rows
    weights = weights_as_given(part["sample_weight"], rows)
    return float((logs[weights > 0] * weights[weights > 0]).sum()), float(weights.sum()), rows


def _on_block(call: _Call, block: Any, model: Predictor) -> Floats:
    return call(block[0], model)


def _on_partition(call: _Call, label: Any, X: Any, model: Predictor, by_row: Any = None) -> Any:
    part = {"X": X}
    if by_row is not None:
        part["argument"] = by_row if by_row.ndim == 1 else by_row.to_numpy()
        check_lengths(part)
    return label(call(part, model), X.index)


def _labelled(results: Floats, index: Any, labels: Any) -> Any:
    import pandas as pd

    if labels is None:
        return pd.Series(results, index)
    return pd.DataFrame(results.reshape(len(labels), len(index)).T, index, labels)

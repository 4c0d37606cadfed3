"""The joint distribution of a chain's responses at some rows of X."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._distributions.distribution import Distribution
from condens._distributions.draws import random_source, uniform_levels
from condens._estimators.base import ConditionalDensity
from condens._input.arrays import is_table, read_argument
from condens._input.tables import RawColumn, RawColumns, split
from condens._saving.saved import Saved
from condens._types import Floats, Integers, Seed, State

# A later response's mean is an average over this many values of those before it.
SCENARIOS = 64
# Models are asked about at most this many rows at a time, which bounds the memory.
MAX_BATCH_ROWS = 50_000


class JointDistribution(Saved):
    """The joint distribution of k responses at each of m rows, as `DensityChain` predicts it.

    The responses are on the last axis of every argument and result, in the order of the columns of
    `Y`. The axis before it broadcasts with the rows, so outcomes of shape (m, k) give m values and
    a grid of shape (g, 1, k) gives (g, m). A frame's columns are matched by name.

    Examples
    --------
    >>> import numpy as np
    >>> from condens import DensityChain
    >>> x, first, noise = np.random.default_rng(0).normal(size=(3, 300))
    >>> dist = DensityChain().fit(x, np.column_stack([first, first + noise])).predict_dist([0, 1])
    >>> dist.logpdf([0.0, 0.0]).shape, dist.mean().shape
    ((2,), (2, 2))
    """

    def __init__(self, models: Sequence[ConditionalDensity[Any]], order: Integers, X: Any) -> None:
        self._models = [model._frozen(model.n_jobs) for model in models]
        self._order = order
        schema = models[0]._fitted().description.schema
        matched = schema.match(X, "DensityChain")
        self._columns = [
            raw._replace(values=raw.values.copy(), name=schema.columns[position].name)
            for position, raw in matched.items()
        ]
        self._first = self._models[0].predict_dist(RawColumns(self._columns))

    def __len__(self) -> int:
        return len(self._first)

    def __repr__(self) -> str:
        return f"<JointDistribution of {len(self._models)} responses at {len(self)} rows>"

    def pdf(self, Y: ArrayLike) -> Floats:
        """The joint density. A discrete response or a point mass contributes its probability."""
        return np.exp(self.logpdf(Y))

    def logpdf(self, Y: Any) -> Floats:
        """The logarithm of `pdf`, for `Y` of shape (..., m, k), (..., 1, k) or (k,)."""
        outcomes = self._read(Y)
        shape = outcomes[0].shape
        logs = self._first.logpdf(outcomes[0])
        flat = [values.ravel() for values in outcomes]
        for link in range(1, len(self._models)):
            logs = logs + self._ask(flat[:link], "logpdf", flat[link]).reshape(shape)
        return logs

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Seed | np.random.RandomState = None,
        *,
        rng: Seed = None,
    ) -> Floats:
        """Scenarios: shape (m, k) by default, and (s, m, k) with `size=(s, m)`.

        `random_state`, or its other name `rng`, is as for `Distribution.rvs`.
        """
        source = random_source(random_state if rng is None else rng)
        first = self._first.rvs(size, source)
        draws = [first.ravel()]
        for _ in self._models[1:]:
            draws.append(self._ask(draws, "ppf", uniform_levels((), first.size, source)))
        return self._in_order([values.reshape(first.shape) for values in draws])

    def mean(self) -> Floats:
        """The mean of each response, of shape (m, k).

        That of a later response is its conditional mean, averaged over 64 evenly spread scenarios
        of the responses before it.
        """
        from scipy.stats import qmc

        means = [self._first.mean()]
        first, weights = _quadrature(self._first)
        points = qmc.Sobol(len(self._models), scramble=False).random(SCENARIOS)
        levels = points[points[:, 0].argsort()].repeat(len(self), axis=0) + 0.5 / SCENARIOS
        scenarios = [first.ravel()]
        for link in range(1, len(self._models)):
            conditional = self._ask(scenarios, "mean").reshape(weights.shape)
            means.append((weights * conditional).sum(axis=0))
            if link + 1 < len(self._models):
                scenarios.append(self._ask(scenarios, "ppf", levels[:, link]))
        return self._in_order(means)

    def _ask(self, earlier: list[Floats], method: str, *arguments: Floats) -> Floats:
        """A method of the next model, given `earlier` responses that cycle through the rows."""
        model = self._models[len(earlier)]
        columns = model._fitted().description.schema.columns[-len(earlier) :]
        results = np.empty(len(earlier[0]))
        for start in range(0, len(results), MAX_BATCH_ROWS):
            batch = np.arange(start, min(start + MAX_BATCH_ROWS, len(results)))
            table = [raw.take(batch % len(self)) for raw in self._columns]
            for column, values in zip(columns, earlier, strict=True):
                # An infinite outcome has density 0 already, whatever follows it.
                finite = np.where(np.abs(values[batch]) < 1e150, values[batch], np.nan)
                table.append(RawColumn(finite, column.name))
            # A scenario may be extreme, which is no reason to warn of extrapolation.
            fit, coded = model._query(RawColumns(table))
            dist = fit.distribution(coded, model.n_jobs)
            results[batch] = getattr(dist, method)(*(values[batch] for values in arguments))
        return results

    def _in_order(self, by_link: list[Floats]) -> Floats:
        return np.stack([by_link[link] for link in np.argsort(self._order)], axis=-1)

    def _read(self, Y: Any) -> list[Floats]:
        """Each link's outcomes, all of one shape whose last axis is the rows."""
        descriptions = [model._fitted().description for model in self._models]
        names = [description.y_name for description in descriptions]
        by_name = {}
        if is_table(Y) or isinstance(Y, Mapping):
            raws = split(Y, "Y")
            columns: list[Any] = [RawColumns([raw]) for raw in raws]
            by_name = {raw.name: RawColumns([raw]) for raw in raws if raw.name is not None}
        else:
            columns = list(np.moveaxis(np.atleast_2d(np.asanyarray(Y)), -1, 0))
        if names[0] is not None and by_name:
            if lacking := [name for name in names if name not in by_name]:
                raise ValueError(f"Y lacks the fitted responses {lacking}; it has {list(by_name)}")
            by_link = [by_name[name] for name in names]
        elif len(columns) == len(names):
            by_link = [columns[position] for position in self._order]
        else:
            raise ValueError(
                f"Y must have the {len(names)} responses on its last axis, but has {len(columns)}"
            )
        outcomes = [
            read_argument(values, "Y", description.y_type)
            for values, description in zip(by_link, descriptions, strict=True)
        ]
        shape = outcomes[0].shape
        if len(self) != 1 and shape[-1] not in (1, len(self)):
            raise ValueError(f"Y has {shape[-1]} rows, but X has {len(self)}")
        return [np.broadcast_to(v, np.broadcast_shapes(shape, (len(self),))) for v in outcomes]

    def _save(self) -> State:
        columns = [raw._asdict() for raw in self._columns]
        return {"models": self._models, "order": self._order, "columns": columns}

    def _restore(self, state: State) -> None:
        X = RawColumns(RawColumn(**raw) for raw in state["columns"])
        JointDistribution.__init__(self, state["models"], state["order"], X)


def _quadrature(dist: Distribution) -> tuple[Floats, Floats]:
    """Quantiles and their weights, each of shape (SCENARIOS, m), for means under each law.

    The levels crowd towards the tails. The quantiles at one point mass share exactly that mass.
    """
    even = np.linspace(0, 1, 2 * SCENARIOS + 1)[:, None]
    crowded = even * even * (3 - 2 * even)
    values = dist.ppf(crowded[1::2])
    through = dist.cdf(values)
    under = dist.cdf(np.nextafter(values, -np.inf))
    is_mass = through - under > 1e-6
    # The level at which each quantile's share ends, and the next one's begins.
    ends = np.where(is_mass[1:], under[1:], crowded[2:-1:2])
    ends = np.where(is_mass[:-1], through[:-1], ends)
    weights = np.diff(ends, axis=0, prepend=0, append=1)
    runs = np.cumsum(np.diff(values.T, prepend=np.nan) != 0).reshape(values.T.shape).T - 1
    totals = np.bincount(runs.ravel(), weights.ravel())
    return values, (totals / np.bincount(runs.ravel()))[runs]

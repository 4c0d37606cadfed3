"""The distributions of y at some rows of X."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._backend.binned import BinnedModel
from condens._backend.laws import Evaluator, Fitted, Law, Mixture, Ragged, Row
from condens._backend.model import Model
from condens._distributions.draws import uniform_levels
from condens._distributions.expectation import FRACTIONS, RowFunction, integrate, on_arrays
from condens._distributions.saving import restore_law, save_law
from condens._distributions.step import ONE, Step
from condens._input.arrays import as_floats, read_argument
from condens._input.precision import at_masses
from condens._input.scalars import check_level, read_count
from condens._input.tables import ValueType
from condens._runtime.memory import require_room
from condens._runtime.progress import Progress
from condens._saving.saved import Saved
from condens._types import Floats, Integers, Seed, State, Threads

# `expect` holds the panels of at most this many rows at a time, and about this many numbers.
MAX_EXPECT_ROWS = 256
EXPECT_NUMBERS = 2**19
MAX_ORDER = 20


class Distribution(Saved):
    """The distribution of y at each of m rows, as `predict_dist` returns it.

    It behaves like a frozen SciPy distribution whose parameters have shape (m,). An argument
    broadcasts with the rows:

    ================  =========================================  ============
    argument's shape  meaning                                    result's
    ================  =========================================  ============
    a scalar          the same value at every row                (m,)
    (m,)              one value for each row                     (m,)
    (k, 1)            a grid, the same at every row              (k, m)
    (k, m)            k values for each row                      (k, m)
    ================  =========================================  ============

    A frame with one column counts as a vector. NaN, a masked value, or a probability outside
    [0, 1] gives NaN. If y was a time or a duration, so may an argument be; results are in seconds.

    `dist[i]` is one row's distribution, with scalar results, and a slice or a mask selects rows. A
    distribution can be pickled, and a later fit of its model does not change it.

    Examples
    --------
    >>> from condens import ConditionalKDE
    >>> from condens.datasets import load_geyser
    >>> dist = ConditionalKDE().fit(*load_geyser()).predict_dist([55, 80])
    >>> dist.ppf([[0.1], [0.5], [0.9]]).shape
    (3, 2)
    >>> len(dist[1].hdr(0.8))
    2
    """

    def __init__(
        self,
        law: Law,
        *,
        rows: int,
        n_jobs: int | None,
        y_type: ValueType | None = "number",
        smooths_whole_numbers: bool = False,
        step: Step = ONE,
    ) -> None:
        self._law = law
        self._rows = rows
        self._shape: tuple[Any, ...] = (rows,)
        self._n_jobs = n_jobs
        self._y_type = y_type
        self._smooths_whole_numbers = smooths_whole_numbers
        self._step = step
        self._signed = law.signed

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("the distribution of a single row has no length")
        return self._rows

    def __getitem__(self, rows: Any) -> Distribution:
        if not self._shape or isinstance(rows, tuple) or np.ndim(rows) > 1 or rows is None:
            raise IndexError("a distribution's only index is over its rows")
        numbers = self._row_numbers[rows]
        if not numbers.shape and isinstance(self._law, Mixture):
            selected = self._with_law(Row(self._law, self._evaluator, int(numbers)), rows=1)
        else:
            selected = self._take(np.atleast_1d(numbers))
        selected._shape = numbers.shape
        return selected

    def __iter__(self) -> Iterator[Distribution]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Distribution of y, shape {self._shape}>"

    def pdf(self, y: ArrayLike) -> Floats:
        """The density at `y`. Ascending y of shape (k, 1) take the fastest route.

        Exactly at a point mass it is that mass. For a discrete response it is the probability of
        the nearest value divided by the step between values, so that it integrates to 1.
        """
        return self._step.density(self._evaluate("pdf", y))

    def logpdf(self, y: ArrayLike) -> Floats:
        """The logarithm of `pdf`, which stays accurate where the density underflows."""
        return self._step.log_density(self._evaluate("logpdf", y))

    def pmf(self, y: ArrayLike) -> Floats:
        """P(Y = y): the probability of a whole number or of a point mass, and 0 elsewhere.

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> model = ConditionalKDE().fit([0, 1] * 50, [0, 1, 0, 2] * 25)
        >>> model.predict_dist([1])[0].pmf([1, 1.5, 2]).round(1)
        array([0.5, 0. , 0.5])
        """
        return self._evaluate("pmf", y)

    def logpmf(self, y: ArrayLike) -> Floats:
        """The logarithm of `pmf`, which stays accurate where the probability underflows."""
        return self._evaluate("logpmf", y)

    def cdf(self, y: ArrayLike) -> Floats:
        """P(Y ≤ y). It jumps at a point mass, and at each whole number of a discrete response."""
        return self._evaluate("cdf", y)

    def logcdf(self, y: ArrayLike) -> Floats:
        """ln P(Y ≤ y), which stays accurate far in the lower tail."""
        return self._evaluate("logcdf", y)

    def sf(self, y: ArrayLike) -> Floats:
        """P(Y > y), the survival function."""
        return self._evaluate("sf", y)

    def logsf(self, y: ArrayLike) -> Floats:
        """ln P(Y > y), which stays accurate far in the upper tail."""
        return self._evaluate("logsf", y)

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantile at the level `q`: the least y whose `cdf` reaches it."""
        return self._evaluate("ppf", q)

    def isf(self, q: ArrayLike) -> Floats:
        """The least y whose `sf` is at most `q`. Use it in place of `ppf(1 - q)` for a tiny q."""
        return self._evaluate("isf", q)

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of the outcome `y`. Lower is better.

        It is the integral of (F(t) - [t ≥ y])² over t, in the units of y (Gneiting and Raftery,
        2007, "Strictly proper scoring rules, prediction, and estimation").
        """
        return self._evaluate("crps", y)

    def median(self) -> Floats:
        """The quantile at one half, of shape (m,)."""
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike) -> tuple[Floats, Floats]:
        """The interval that holds the probability `confidence`, and leaves equal tails.

        Both ends belong to it. Where an end has a mass, the interval holds more than was asked.

        Returns
        -------
        lower, upper : ndarray
            Each has the shape that `ppf(confidence)` would have.
        """
        confidence = as_floats(confidence, "confidence")
        if ((confidence < 0) | (confidence > 1)).any():
            raise ValueError(f"confidence must be from 0 to 1, not {confidence}")
        tail = (1 - confidence.reshape(confidence.shape or (1,) * len(self._shape))) / 2
        lower, upper = self.ppf(np.stack([tail, 1 - tail]))
        return lower, upper

    def support(self) -> tuple[Floats, Floats]:
        """The least and the greatest possible y, each of shape (m,). They may be infinite."""
        return self.interval(1.0)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Seed | np.random.RandomState = None,
        *,
        rng: Seed = None,
    ) -> Floats:
        """Random draws.

        Parameters
        ----------
        size : int or tuple of ints, optional
            By default there is one draw for each row. `size=(k, m)` gives k for each.
        random_state, rng : int, Generator or RandomState, optional
            Two names for the source of randomness. Without one, draws follow `np.random.seed`.

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> dist = ConditionalKDE().fit(*load_geyser()).predict_dist([55, 80])
        >>> dist.rvs((1000, 2), random_state=0).shape
        (1000, 2)
        """
        source = random_state if rng is None else rng
        return self.ppf(uniform_levels(self._shape, size, source))

    def mean(self) -> Floats:
        """The mean, of shape (m,)."""
        return self._moments()[0]

    def var(self) -> Floats:
        """The variance, of shape (m,)."""
        self._require_positive("variance")
        return self._moments()[1]

    def std(self) -> Floats:
        """The standard deviation, of shape (m,)."""
        return np.sqrt(self.var())

    def stats(self, moments: str = "mv") -> Any:
        """Some of the mean, the variance, the skewness and the excess kurtosis.

        Parameters
        ----------
        moments : str
            Any of the letters "m", "v", "s" and "k".

        Returns
        -------
        tuple of ndarrays of shape (m,)
            In the order above, whatever that of the letters. One letter gives one array.

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> dist = ConditionalKDE().fit(*load_geyser()).predict_dist([55, 80])
        >>> mean, variance, skewness = dist.stats("mvs")
        >>> mean.round()
        array([4., 3.])
        """
        if not (isinstance(moments, str) and moments and set(moments) <= set("mvsk")):
            raise ValueError(f"moments must be some of the letters 'mvsk', not {moments!r}")
        if set(moments) != {"m"}:
            self._require_positive("variance")
        mean, variance = self._moments()
        results = {"m": mean, "v": variance}
        if "s" in moments:
            results["s"] = self._standardised_moment(3, mean, variance)
        if "k" in moments:
            results["k"] = self._standardised_moment(4, mean, variance) - 3
        wanted = tuple(value for letter, value in results.items() if letter in moments)
        return wanted if len(wanted) > 1 else wanted[0]

    def moment(self, order: int) -> Floats:
        """The mean of y to the power `order`, of shape (m,)."""
        power = read_count("order", order, 0, MAX_ORDER)
        return self.expect(lambda y: y**power)

    def entropy(self) -> Floats:
        """The mean of `-logpdf(Y)`, of shape (m,): the log score that the model expects, negated.

        So it is Shannon's entropy of a discrete response, and the differential one of a density.
        """
        return self._per_row("entropy")

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        conditional: bool = False,
    ) -> Floats:
        """The expectation of `func(Y)`, over the values from `lb` to `ub`.

        Parameters
        ----------
        func : callable, optional
            By default, y itself. It is fastest if it takes arrays.
        lb, ub : float or array of shape (m,), optional
            A mass at either end is included.
        conditional : bool
            Whether to divide by the probability of the interval. If there is none, that gives NaN.

        Returns
        -------
        ndarray of shape (m,)

        Examples
        --------
        The mean of the longest tenth of the eruptions, which is their expected shortfall:

        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> dist = ConditionalKDE().fit(*load_geyser()).predict_dist([55, 80])
        >>> dist.expect(lb=dist.ppf(0.9), conditional=True).round()
        array([5., 4.])
        """
        self._require_positive("expect")
        lower = self._limit("lb", -np.inf if lb is None else lb)
        upper = self._limit("ub", np.inf if ub is None else ub)
        if not (lower <= upper).all():
            raise ValueError(f"lb must not be over ub, but they are {lb!r} and {ub!r}")
        functions = [on_arrays(np.asarray if func is None else func)]
        if not conditional:
            return self._integrate(functions, lower, upper)[0]
        sums, masses = self._integrate([*functions, on_arrays(np.ones_like)], lower, upper)
        return np.divide(sums, masses, out=np.full(self._shape, np.nan), where=masses > 0)[()]

    def hdr(self, level: float = 0.95) -> Any:
        """The highest-density region: the smallest set that holds the probability `level`.

        A region takes the point masses first, each as an interval with equal ends. For a discrete
        response an interval is a run of whole numbers, both ends included. See Hyndman (1996),
        "Computing and graphing highest density regions".

        Returns
        -------
        list of m ndarrays of shape (k, 2)
            For each row, its ascending intervals.

        Examples
        --------
        >>> from condens import ConditionalKDE
        >>> from condens.datasets import load_geyser
        >>> dist = ConditionalKDE().fit(*load_geyser()).predict_dist([55, 80])
        >>> dist[1].hdr(0.8).shape
        (2, 2)
        """
        self._require_positive("hdr")
        check_level(level)
        return self._by_row("hdr", lambda evaluator, threads: evaluator.regions(level, threads))

    def mode(self) -> Floats:
        """The likeliest value, of shape (m,).

        It is a point mass if one holds over half of the probability, and else the density's peak.
        """
        return self._step.value(self._per_row("mode"))

    def modes(self) -> Any:
        """The point masses, and the local maxima that stand out by 0.1% of the highest.

        Returns
        -------
        list of m ndarrays
            For each row, its ascending modes.
        """
        self._require_positive("modes")
        return self._by_row("modes", Evaluator.modes)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._law, self._rows)

    @cached_property
    def _row_numbers(self) -> Integers:
        return np.arange(self._rows)

    def _read_y(self, values: ArrayLike, argument: str) -> Floats:
        return at_masses(read_argument(values, argument, self._y_type), self._law.point_masses)

    def _take(self, rows: Integers) -> Distribution:
        return self._with_law(self._law.take(rows), rows=len(rows))

    def _with_law(self, law: Law, rows: int) -> Distribution:
        return Distribution(
            law,
            rows=rows,
            n_jobs=self._n_jobs,
            y_type=self._y_type,
            smooths_whole_numbers=self._smooths_whole_numbers,
            step=self._step,
        )

    def _evaluate(self, function: str, argument: ArrayLike) -> Floats:
        if function not in ("pdf", "cdf"):
            self._require_positive(function)
        if function in ("pmf", "logpmf") and self._smooths_whole_numbers:
            raise ValueError(
                "y holds whole numbers, but was fitted as continuous, so no value has a "
                f"probability of its own: for {function}, fit with response='discrete'"
            )
        if function in ("ppf", "isf"):
            values = read_argument(argument, "q", "number")
        elif function in ("pmf", "logpmf"):
            values = self._step.forgiving_counts(self._read_y(argument, "y"))
        else:
            values = self._step.counts(self._read_y(argument, "y"))
        shape, by_row = self._broadcast(values)
        with Progress(function, self._n_jobs) as threads:
            results = self._evaluator.evaluate(function, by_row, threads)
        if function in ("ppf", "isf", "crps"):
            results = self._step.value(results)
        return results.T.reshape(shape)[()]

    def _broadcast(self, values: Floats) -> tuple[tuple[int, ...], Floats]:
        """The shape of the result, and the values as one row for each law or one for all."""
        rows = self._rows
        if rows == 1:
            return values.shape or self._shape, values.reshape(1, -1)
        if values.shape[-1:] in ((), (1,)):
            return (*values.shape[:-1], rows), values.reshape(1, -1)
        if values.shape[-1] == rows:
            return values.shape, values.reshape(-1, max(rows, 1)).T[:rows]
        raise ValueError(
            f"an argument of shape {values.shape} does not broadcast with {rows} rows: pass "
            "one value for each row, or shape (k, 1) for a grid"
        )

    def _moments(self) -> tuple[Floats, Floats]:
        with Progress("moments", self._n_jobs) as threads:
            mean, variance = self._evaluator.moments(threads)
        mean, variance = self._step.value(mean), variance * self._step.size**2
        return mean.reshape(self._shape)[()], variance.reshape(self._shape)[()]

    def _per_row(self, statistic: str) -> Floats:
        self._require_positive(statistic)
        compute = {"mode": Evaluator.mode, "entropy": Evaluator.entropy}[statistic]
        with Progress(statistic, self._n_jobs) as threads:
            return compute(self._evaluator, threads).reshape(self._shape)[()]

    def _by_row(self, what: str, compute: Callable[[Evaluator, Threads], Ragged]) -> Any:
        with Progress(what, self._n_jobs) as threads:
            require_room(
                what, lambda few: compute(self._take(few)._evaluator, threads), self._row_numbers
            )
            values, offsets = compute(self._evaluator, threads)
        values = self._step.value(values)
        rows = [values[start:end] for start, end in pairwise(offsets.tolist())]
        return rows if self._shape else rows[0]

    def _limit(self, argument: str, values: ArrayLike) -> Floats:
        limits = self._step.exact(self._read_y(values, argument))
        if limits.shape not in ((), (1,), (self._rows,)):
            raise ValueError(
                f"{argument} must be one value, or one for each of the {self._rows} rows, but has "
                f"shape {limits.shape}"
            )
        return np.broadcast_to(limits, self._rows)

    def _standardised_moment(self, order: int, mean: Floats, variance: Floats) -> Floats:
        means = np.atleast_1d(mean)
        deviations = np.atleast_1d(np.sqrt(np.where(variance > 0, variance, np.nan)))
        everywhere = np.full(self._rows, np.inf)

        def power(y: Floats, rows: Integers) -> Floats:
            return ((y - means[rows]) / deviations[rows]) ** order

        return self._integrate([power], -everywhere, everywhere)[0]

    def _integrate(self, functions: list[RowFunction], lower: Floats, upper: Floats) -> Floats:
        """Each function's integral at each row. Rows go in batches, which bounds the memory."""
        results = np.empty((len(functions), self._rows))
        start, count = 0, 2
        while start < self._rows:
            batch = self._row_numbers[start : start + count]
            measures = self._take(batch)._evaluator.measures(FRACTIONS, (self._n_jobs, None))
            measures.atoms.values[:, 0] = self._step.value(measures.atoms.values[:, 0])
            for result, function in zip(results, functions, strict=True):
                result[batch] = integrate(function, measures, batch, lower[batch], upper[batch])
            start += count
            numbers = measures.atoms.values.size + measures.panels.values.size
            count = min(1 + EXPECT_NUMBERS * len(batch) // (numbers + 1), MAX_EXPECT_ROWS)
        return results.reshape(len(functions), *self._shape)

    def _require_positive(self, wanted: str) -> None:
        if self._signed:
            raise ValueError(
                f"a local_linear density can be negative, so it has pdf, cdf and mean but no "
                f"{wanted}; use method='rnw'"
            )

    def _save(self) -> State:
        return {
            "law": save_law(self._law),
            "shape": self._shape,
            "n_jobs": self._n_jobs,
            "y_type": self._y_type,
            "smooths_whole_numbers": self._smooths_whole_numbers,
            "step": tuple(self._step),
        }

    def _restore(self, state: State) -> None:
        Distribution.__init__(
            self,
            restore_law(state["law"]),
            rows=state["shape"][0] if state["shape"] else 1,
            n_jobs=state["n_jobs"],
            y_type=state["y_type"],
            smooths_whole_numbers=state["smooths_whole_numbers"],
            step=Step(*state["step"]),
        )
        self._shape = state["shape"]


def distribution_at(model: Model | BinnedModel, points: Floats, n_jobs: int | None) -> Distribution:
    """The law of one of the core's models, as it is, at points of shape (m, predictors)."""
    return Distribution(Fitted(model, points), rows=len(points), n_jobs=n_jobs)

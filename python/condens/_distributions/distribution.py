"""The distributions of y at some rows of X."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from condens._distributions.expectation import SHARES, integrate
from condens._input.scalars import check_level
from condens._runtime.memory import require_room
from condens._runtime.progress import Watch
from condens._types import Floats, Integers, Seed

if TYPE_CHECKING:
    from condens._backend.estimator import Estimator

# `expect` holds the panels of at most this many rows at a time, and about this many numbers.
_EXPECT_ROWS, _EXPECT_NUMBERS = 256, 2**19


class Distribution:
    """The distribution of y at each of m rows, as `predict_dist` returns it.

    It behaves like a frozen SciPy distribution whose parameters have shape (m,): an argument of
    shape (m,) gives one value for each row, and one of shape (k, 1) a grid of shape (k, m). NaN, or
    a probability outside [0, 1], gives NaN. `dist[i]` is one row's distribution, with scalar
    results, and a slice or a mask selects rows.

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

    def __init__(self, core: Estimator, points: Floats, n_jobs: int | None, signed: bool) -> None:
        self._core, self._n_jobs, self._signed = core, n_jobs, signed
        self._shape = points.shape[:-1]
        self._points = np.ascontiguousarray(np.atleast_2d(points))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("the distribution of a single row has no length")
        return self._shape[0]

    def __getitem__(self, rows: Any) -> Distribution:
        if not self._shape or isinstance(rows, tuple) or (points := self._points[rows]).ndim > 2:
            raise IndexError("a distribution's only index is over its rows")
        return Distribution(self._core, points, self._n_jobs, self._signed)

    def __iter__(self) -> Iterator[Distribution]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<Distribution of y, shape {self._shape}>"

    def pdf(self, y: ArrayLike) -> Floats:
        """The density. Ascending y of shape (k, 1) take the fastest route."""
        return self._evaluate("pdf", y)

    def logpdf(self, y: ArrayLike) -> Floats:
        """The log density, which stays accurate where the density underflows."""
        return self._evaluate("logpdf", y)

    def cdf(self, y: ArrayLike) -> Floats:
        """P(Y ≤ y)."""
        return self._evaluate("cdf", y)

    def logcdf(self, y: ArrayLike) -> Floats:
        """ln P(Y ≤ y), which stays accurate far in the lower tail."""
        return self._evaluate("logcdf", y)

    def sf(self, y: ArrayLike) -> Floats:
        """P(Y > y)."""
        return self._evaluate("sf", y)

    def logsf(self, y: ArrayLike) -> Floats:
        """ln P(Y > y), which stays accurate far in the upper tail."""
        return self._evaluate("logsf", y)

    def ppf(self, q: ArrayLike) -> Floats:
        """The quantile: the inverse of `cdf`."""
        return self._evaluate("ppf", q)

    def isf(self, q: ArrayLike) -> Floats:
        """The inverse of `sf`."""
        return self._evaluate("isf", q)

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of the outcome y. Lower is better."""
        return self._evaluate("crps", y)

    def median(self) -> Floats:
        """The quantile at one half."""
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike) -> tuple[Floats, Floats]:
        """The ends of the interval that holds this mass, and leaves equal tails."""
        confidence = np.asarray(confidence, dtype=float)
        if ((confidence < 0) | (confidence > 1)).any():
            raise ValueError(f"confidence must be from 0 to 1, not {confidence}")
        tail = (1 - confidence.reshape(confidence.shape or (1,) * len(self._shape))) / 2
        lower, upper = self.ppf(np.stack([tail, 1 - tail]))
        return lower, upper

    def support(self) -> tuple[Floats, Floats]:
        """The least and the greatest possible y."""
        return self.interval(1.0)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Floats:
        """Draws: one for each row, or k for each with `size=(k, m)`.

        `random_state`, or its newer name `rng`, is a seed or a Generator.
        """
        generator = np.random.default_rng(random_state if rng is None else rng)
        levels = np.asarray(generator.random(self._shape if size is None else size))
        if self._shape not in ((), (1,), levels.shape[-1:]):
            raise ValueError(
                f"size must end in the number of rows, as (k, {len(self)}), not {size}"
            )
        return self.ppf(np.maximum(levels, 2.0**-54))

    def mean(self) -> Floats:
        """The mean."""
        return self._moments()[0]

    def var(self) -> Floats:
        """The variance."""
        return self.stats()[1]

    def std(self) -> Floats:
        """The standard deviation."""
        return np.sqrt(self.var())

    def stats(self) -> tuple[Floats, Floats]:
        """The mean and the variance, at the cost of one."""
        self._require_positive("variance")
        return self._moments()

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        lb: ArrayLike | None = None,
        ub: ArrayLike | None = None,
        conditional: bool = False,
    ) -> Floats:
        """The integral of `func` times the density from `lb` to `ub`; by default, the mean.

        With `conditional` it is divided by the mass of that interval, and is NaN if there is none.
        """
        self._require_positive("expect")
        count = len(self._points)
        lower = np.broadcast_to(np.asarray(-np.inf if lb is None else lb, dtype=float), count)
        upper = np.broadcast_to(np.asarray(np.inf if ub is None else ub, dtype=float), count)
        if not (lower <= upper).all():
            raise ValueError(f"lb must not be over ub, but they are {lb!r} and {ub!r}")
        results, rows = np.empty(count), slice(0, 2)
        while rows.start < count:
            panels = self._core.panels(self._points[rows], SHARES.tolist(), (self._n_jobs, None))
            results[rows] = integrate(func, *panels, lower[rows], upper[rows], conditional)
            fitting = _EXPECT_NUMBERS * (rows.stop - rows.start) // (len(panels[0]) + 1)
            rows = slice(rows.stop, rows.stop + min(max(fitting, 1), _EXPECT_ROWS))
        return results.reshape(self._shape)[()]

    def hdr(self, level: float = 0.95) -> Any:
        """The highest-density region that holds the mass `level`.

        For each row it is an array of shape (k, 2), whose rows are ascending intervals.
        """
        self._require_positive("hdr")
        check_level(level)
        with Watch("hdr", self._n_jobs) as threads:
            require_room("hdr", lambda few: self._core.regions(few, level, threads), self._points)
            ends, offsets = self._core.regions(self._points, level, threads)
        return self._by_row(ends.reshape(-1, 2), offsets // 2)

    def modes(self) -> Any:
        """For each row, the ascending local maxima that stand out by 0.1% of the highest."""
        self._require_positive("modes")
        with Watch("modes", self._n_jobs) as threads:
            require_room("modes", lambda few: self._core.modes(few, threads), self._points)
            return self._by_row(*self._core.modes(self._points, threads))

    def _by_row(self, values: Floats, offsets: Integers) -> Any:
        rows = [values[start:end] for start, end in pairwise(offsets.tolist())]
        return rows if self._shape else rows[0]

    def _moments(self) -> tuple[Floats, Floats]:
        with Watch("moments", self._n_jobs) as threads:
            mean, variance = self._core.moments(self._points, threads)
        return mean.reshape(self._shape)[()], variance.reshape(self._shape)[()]

    def _evaluate(self, function: str, argument: ArrayLike) -> Floats:
        if function not in ("pdf", "cdf"):
            self._require_positive(function)
        values, count = np.asarray(argument, dtype=float), len(self._points)
        if count == 1:
            shape, rows = values.shape or self._shape, values.reshape(1, -1)
        elif values.shape[-1:] in ((), (1,)):
            shape, rows = (*values.shape[:-1], count), values.reshape(1, -1)
        elif values.shape[-1] == count:
            shape, rows = values.shape, values.reshape(-1, max(count, 1)).T[:count]
        else:
            raise ValueError(
                f"an argument of shape {values.shape} does not broadcast with {count} rows: pass "
                "one value for each row, or shape (k, 1) for a grid"
            )
        results = np.empty((count, rows.shape[1]))
        with Watch(function, self._n_jobs) as threads:
            self._core.evaluate(
                function, self._points, np.require(rows, None, ["C", "A"]), results, threads
            )
        return results.T.reshape(shape)[()]

    def _require_positive(self, wanted: str) -> None:
        if self._signed:
            raise ValueError(
                f"a local_linear density can be negative, so it has pdf, cdf and mean but no "
                f"{wanted}; use method='rnw'"
            )

"""A plain kernel density, with scikit-learn's interface."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import NotFittedError

from condens._backend.model import KERNELS
from condens._density.bandwidths import RULES, choose_bandwidths
from condens._density.domains import Domain
from condens._density.plain import PlainDensity
from condens._input.arrays import read_positive, read_range
from condens._input.sample import Sample, read_sample
from condens._input.scalars import check_choice, check_jobs, check_tol, read_count
from condens._input.schema import Circular, Schema
from condens._input.training import read_weights
from condens._runtime.progress import Progress
from condens._saving.saved import Saved
from condens._types import Floats, State, Threads

# A grid goes this many bandwidths beyond the rows, which leaves out under 4e-5 of a row's mass.
GRID_MARGIN = 4.0
MAX_GRID_POINTS = 100_000_000
MAX_DRAWS = 2**31 - 1
# Squared distances in bandwidths must stay finite.
MAX_BANDWIDTHS_ACROSS = 1e100


@dataclass(frozen=True)
class _Fit:
    """It never changes, so a query that took it before a refit answers for the old model."""

    sample: Sample
    density: PlainDensity


class KernelDensity(Saved, DensityMixin, BaseEstimator):
    """The density of one or several continuous columns, as a product of kernels on each row.

    Parameters
    ----------
    bandwidth : str, float or sequence of floats
        The kernel's standard deviation in all columns, or in each, or the rule that chooses one
        for each: "cv_ml" (likelihood cross-validation), "cv_ls" (least squares), or one of the
        rules of thumb "normal_reference", "scott" and "silverman".
    kernel : str
        "gaussian", "epanechnikov", "uniform", "triangular", "biweight", "triweight", "tricube" or
        "cosine". All but the first give density 0 outside their support.
    bounds : (lower, upper), sequence or mapping, optional
        Limits of all columns, or a pair for each, or a mapping from names or positions to pairs.
        None stands for no limit. Kernels are reflected at the limits.
    circular : mapping, optional
        Names or positions of columns that wrap round, to their periods, as in `{"wind": 360}`.
    tol : float
        Each density is within `tol` times the peak of the exact sum, and each cdf within `tol`.
    n_jobs : int, optional
        Threads. By default all cores, or `RAYON_NUM_THREADS` or `OMP_NUM_THREADS` if set.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (columns,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (columns,)
        Only if X had names.

    References
    ----------
    Silverman (1986), *Density Estimation for Statistics and Data Analysis*, chapters 2 to 4.

    Examples
    --------
    >>> from condens.datasets import load_geyser
    >>> waiting, duration = load_geyser()
    >>> KernelDensity().fit(waiting).cdf([65, 100]).round(1)
    array([0.3, 1. ])
    """

    bandwidth_: Floats
    n_features_in_: int
    _fit: _Fit

    def __init__(
        self,
        bandwidth: str | ArrayLike = "cv_ml",
        *,
        kernel: str = "gaussian",
        bounds: Any = None,
        circular: Circular = None,
        tol: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.bounds = bounds
        self.circular = circular
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Choose the bandwidths, and keep a copy of the rows.

        Parameters
        ----------
        X : table of shape (n, columns), or (n,) for one column
            Numbers, dates or durations, with none missing. Times are measured in seconds.
        y : None
            Ignored. It is here for scikit-learn's pipelines.
        sample_weight : array_like of shape (n,), optional

        Returns
        -------
        self
        """
        check_choice("kernel", self.kernel, KERNELS)
        check_tol(self.tol)
        check_jobs(self.n_jobs)
        sample = read_sample(X, sample_weight, bounds=self.bounds, circular=self.circular)
        self._adopt(sample, self._bandwidths(sample), self.kernel, self.tol)
        return self

    def pdf(self, X: Any) -> Floats:
        """The density at each of the m rows of `X`, of shape (m,). A missing value gives NaN."""
        return self._evaluate("pdf", PlainDensity.pdf, X)

    def logpdf(self, X: Any) -> Floats:
        """The log density at each row of `X`. It does not underflow far from the data."""
        return self._evaluate("logpdf", PlainDensity.logpdf, X)

    def cdf(self, X: Any) -> Floats:
        """At each row of `X`, the probability that every column is at most its value."""
        return self._evaluate("cdf", PlainDensity.cdf, X)

    def score_samples(self, X: Any) -> Floats:
        """scikit-learn's name for `logpdf`."""
        return self.logpdf(X)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The total log density of the rows of `X`, as in scikit-learn's `KernelDensity`.

        Any `sample_weight` is scaled to a mean of 1.
        """
        logs = self.logpdf(X)
        if (weights := read_weights(sample_weight, len(logs))) is None:
            return float(logs.sum())
        return len(logs) * float(np.average(logs[weights > 0], weights=weights[weights > 0]))

    def grid(self, size: ArrayLike = 128, *, ranges: Any = None) -> tuple[list[Floats], Floats]:
        """The density on an evenly spaced grid, which is much faster than `pdf` at its points.

        Parameters
        ----------
        size : int or sequence of ints
            The number of values in all columns, or in each.
        ranges : sequence of (lower, upper), optional
            The ends of each axis. By default they lie four bandwidths beyond the rows, or on a
            bound that is nearer, and a circular axis has one whole period.

        Returns
        -------
        axes : list of ndarrays
            One for each column.
        values : ndarray
            `values[i, j]` is the density at `axes[0][i]` and `axes[1][j]`.
        """
        fit = self._fitted()
        count = len(fit.sample.columns)
        sizes = [read_count("size", one, 2, MAX_GRID_POINTS) for one in _each("size", size, count)]
        if math.prod(sizes) > MAX_GRID_POINTS:
            raise ValueError(
                f"a grid of size {sizes} has over {MAX_GRID_POINTS:,} points: give a smaller size"
            )
        ends = _default_ranges(fit) if ranges is None else _read_ranges(ranges, count)
        axes = [np.linspace(*pair, one) for pair, one in zip(ends, sizes, strict=True)]
        with Progress("grid", check_jobs(self.n_jobs)) as threads:
            return axes, fit.density.grid(axes, threads)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draws of shape (n_samples, columns). `random_state` is a seed or a NumPy generator."""
        density = self._fitted().density
        if not isinstance(random_state, np.random.RandomState):
            random_state = np.random.default_rng(random_state)
        return density.draw(read_count("n_samples", n_samples, 0, MAX_DRAWS), random_state)

    def _bandwidths(self, sample: Sample) -> Floats:
        extents = [high - low for low, high in sample.ranges]
        labels = [column.label for column in sample.schema.columns]
        if not isinstance(self.bandwidth, str):
            given = read_positive(self.bandwidth, "bandwidth")
            widths = np.array(_each("bandwidth", given, len(labels)))
            if (narrow := widths < np.divide(extents, MAX_BANDWIDTHS_ACROSS)).any():
                raise ValueError(
                    f"bandwidth is under 1e-100 of the range of {labels[narrow.argmax()]}"
                )
            return widths
        check_choice("bandwidth", self.bandwidth, RULES)
        if min(extents) == 0:
            raise ValueError(
                f"{labels[extents.index(0)]} is constant in {len(sample.columns[0])} sample(s), so "
                "no rule can choose its bandwidth: drop the column, or give the bandwidths"
            )
        return choose_bandwidths(
            sample.columns,
            self.bandwidth,
            sample_weight=sample.sample_weight,
            domains=_domains(sample),
            n_jobs=self.n_jobs,
        )

    def _adopt(self, sample: Sample, bandwidths: Floats, kernel: str, tol: float) -> None:
        density = PlainDensity(
            sample.columns,
            bandwidths.tolist(),
            sample_weight=sample.sample_weight,
            domains=_domains(sample),
            kernel=kernel,
            tolerance=tol,
            n_jobs=self.n_jobs,
        )
        names = [column.name for column in sample.schema.columns]
        self._fit = _Fit(sample, density)
        self.bandwidth_ = bandwidths
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)

    def _fitted(self) -> _Fit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this KernelDensity is not fitted yet: call fit first")
        return self._fit

    def _evaluate(
        self, name: str, function: Callable[[PlainDensity, Floats, Threads], Floats], X: Any
    ) -> Floats:
        fit = self._fitted()
        points = fit.sample.points(X, type(self).__name__)
        with Progress(name, check_jobs(self.n_jobs)) as threads:
            return function(fit.density, points, threads)

    def _save(self) -> State:
        fitted = {"_fit", "bandwidth_", "n_features_in_", "feature_names_in_"}
        options = {name: value for name, value in vars(self).items() if name not in fitted}
        if not self.__sklearn_is_fitted__():
            return {"options": options}
        sample, density = self._fit.sample, self._fit.density
        fit = {
            "schema": sample.schema.state(),
            "columns": sample.columns,
            "sample_weight": sample.sample_weight,
            "ranges": sample.ranges,
            "bounds": sample.bounds,
            "bandwidths": np.array(density.sum.bandwidths),
            "kernel": density.sum.kernel,
            "tol": density.tolerance,
        }
        return {"options": options, "fit": fit}

    def _restore(self, state: State) -> None:
        self.__dict__.update(state["options"])
        if fit := state.get("fit"):
            sample = Sample(
                schema=Schema.from_state(fit["schema"]),
                columns=fit["columns"],
                sample_weight=fit["sample_weight"],
                ranges=fit["ranges"],
                bounds=fit["bounds"],
            )
            self._adopt(sample, fit["bandwidths"], fit["kernel"], fit["tol"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")


def _domains(sample: Sample) -> list[Domain]:
    return [
        Domain(*bounds) if column.period is None else Domain.circle(column.period)
        for column, bounds in zip(sample.schema.columns, sample.bounds, strict=True)
    ]


def _each(argument: str, values: ArrayLike, count: int) -> list[Any]:
    """One value for each of `count` columns."""
    if np.shape(values) not in ((), (1,), (count,)):
        raise ValueError(
            f"{argument} must be one number, or one for each of {count} column(s), not {values!r}"
        )
    return np.broadcast_to(values, count).tolist()


def _read_ranges(ranges: Any, count: int) -> list[tuple[float, float]]:
    pairs = [ranges] if np.shape(ranges) == (2,) else ranges
    if np.shape(pairs) != (count, 2):
        raise ValueError(f"ranges must hold (lower, upper) for {count} column(s), not {ranges!r}")
    return [read_range(pair, "each of ranges") for pair in pairs]


def _default_ranges(fit: _Fit) -> list[tuple[float, float]]:
    ends = []
    density = fit.density
    columns = zip(fit.sample.ranges, density.sum.bandwidths, density.domains, strict=True)
    for (low, high), width, domain in columns:
        margin = math.inf if domain.is_circular else GRID_MARGIN * width
        ends.append((max(low - margin, domain.lower), min(high + margin, domain.upper)))
    return ends

"""De Gooijer and Zerom's estimator, and the two that it is compared with."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from condens import _dask
from condens._backend.binned import BinnedModel
from condens._backend.model import Model
from condens._bandwidth.choice import RULES, choose
from condens._bandwidth.dependence import find_dependence
from condens._bandwidth.values import Bandwidths, Search, read_bandwidths, with_dependence
from condens._estimators.base import ConditionalDensity
from condens._estimators.fit import Description
from condens._estimators.kde_fit import KernelFit
from condens._inference import Asymptotics, Limits, Refit, asymptotics, band, interval
from condens._input.scalars import check_choice, check_jobs
from condens._input.schema import Categorical, Circular
from condens._input.training import Training
from condens._runtime.memory import require_room
from condens._runtime.progress import Watch
from condens._types import Booleans, Floats

METHODS = ("rnw", "nw", "local_linear")
KERNELS = (
    "gaussian",
    "epanechnikov",
    "uniform",
    "triangular",
    "biweight",
    "triweight",
    "tricube",
    "cosine",
)


class Diagnostics(NamedTuple):
    """What the weights are like at each of m points."""

    tilt: Floats
    """λ, of shape (m, columns), for a kernel that peaks at 1. Zero where a column is not tilted."""
    effective_size: Floats
    """1/Σw², the number of rows that the estimate rests on."""
    guarded: Booleans
    """True where the weights are not the method's own formula."""


class ConditionalKDE(ConditionalDensity[KernelFit]):
    """The density of y given x, as kernels on y mixed by weights that depend on x.

    Parameters
    ----------
    method : {"rnw", "nw", "local_linear"}
        The weights: reweighted Nadaraya-Watson, plain Nadaraya-Watson, or local linear.
        Local-linear densities can be negative, so they have only `pdf`, `cdf` and `mean`.
    bandwidth : {"cv_ml", "cv_ls", "plug_in", "normal_reference"} or (h_x, h_y)
        A rule, or the bandwidths themselves, with `h_x` a number or one for each column. For a
        continuous column it is the kernel's standard deviation. For a discrete one it runs from 0,
        which keeps the levels apart, to 1 (ordered) or 1 - 1/levels (unordered), which pools them.
    kernel : str
        "gaussian", "epanechnikov", "uniform", "triangular", "biweight", "triweight", "tricube" or
        "cosine". All but the first give density 0 beyond their reach in y.
    categorical : mapping, optional
        Column names or positions to "ordered" or "unordered", over what their types say.
    circular : mapping, optional
        Names or positions of columns that wrap round, to their periods, as in `{"wind": 360}`.
    y_bounds : (lower, upper), optional
        Limits of y, either of which may be infinite. Kernels are reflected at them.
    gap : int or "auto"
        For rows in time order: cross-validation leaves out this many neighbours on each side.
    guard : bool
        Whether to bound the tilt near the edge of the data. Without the guard the estimator is the
        paper's, and a point outside the convex hull of the rows is an error.
    tol : float
        Each density is within `tol` times its peak of the exact sum, and each cdf within `tol`.
    n_jobs : int, optional
        Threads. By default all cores, or `RAYON_NUM_THREADS` or `OMP_NUM_THREADS` if set.

    Attributes
    ----------
    bandwidth_x_ : ndarray of shape (columns,)
        A rule gives a constant column, which is ignored, an infinite bandwidth.
    bandwidth_y_ : float
    search_ : Search
        How the bandwidths were chosen, and how the search ended.

    Examples
    --------
    >>> from condens.datasets import load_geyser
    >>> model = ConditionalKDE().fit(*load_geyser())
    >>> model.predict_dist([55, 80]).sf(3.0).round(1)
    array([1. , 0.5])
    """

    bandwidth_x_: Floats
    bandwidth_y_: float
    search_: Search
    _fit_class = KernelFit

    def __init__(
        self,
        method: str = "rnw",
        *,
        bandwidth: str | tuple[Any, float] = "cv_ml",
        kernel: str = "gaussian",
        categorical: Categorical = None,
        circular: Circular = None,
        y_bounds: tuple[float, float] | None = None,
        gap: int | str = "auto",
        guard: bool = True,
        tol: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.categorical = categorical
        self.circular = circular
        self.y_bounds = y_bounds
        self.gap = gap
        self.guard = guard
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the bandwidths and keep a copy of the rows. A 1-D `X` is one predictor.

        Of a Dask array or frame with one predictor it keeps only bins: see docs/guide/dask.md.
        """
        check_choice("method", self.method, METHODS)
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("guard", self.guard, (True, False))
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth", self.bandwidth, RULES)
        smooth = self.method == "nw" or (self.method == "rnw" and self.guard)
        training = self._read(
            X, y, sample_weight, groups, bins=smooth and self.kernel == "gaussian"
        )
        if isinstance(self.bandwidth, str):
            bandwidths, search, dependence = choose(
                training,
                self.bandwidth,
                gap=self.gap,
                method=self.method,
                kernel=self.kernel,
                n_jobs=self.n_jobs,
            )
            bandwidth_x = bandwidths.x
        else:
            bandwidth_x, bandwidth_y = read_bandwidths(self.bandwidth, training.schema)
            bandwidths = Bandwidths.of_columns(training.schema, bandwidth_x, bandwidth_y)
            # Given bandwidths mean the formula, so only what the user declares counts.
            dependence = find_dependence(training, 0 if self.gap == "auto" else self.gap)
            search = Search("given")
        model = self._build(training, bandwidths)
        has_rows = isinstance(model, Model)
        fit = KernelFit(
            description=Description.of(training),
            method=self.method,
            bandwidth_x=bandwidth_x,
            bandwidth_y=bandwidths.y,
            search=with_dependence(search, dependence),
            model=model,
            blocks=dependence.blocks(training.times) if has_rows else None,
            kept=training.kept if has_rows else None,
            given=training.given,
        )
        self._adopt(fit)
        return self

    def weights(self, X: Any) -> csr_array:
        """The weight of each training row (columns) at each row of `X` (rows). Rows sum to 1."""
        fit, coded = self._query(X)
        points = fit.points(coded)
        with Watch("weights", check_jobs(self.n_jobs)) as threads:
            core = fit.model_with_rows("weights")
            require_room("weights", lambda few: core.weights(few, threads), points)
            weights, rows, offsets = core.weights(points, threads)
        numbers = rows if fit.kept is None else fit.kept[rows]
        return csr_array((weights, numbers, offsets), shape=(len(points), fit.given))

    def diagnostics(self, X: Any) -> Diagnostics:
        """The tilt, the effective number of rows and the guard's state at each row of `X`."""
        fit, coded = self._query(X)
        schema = fit.description.schema
        with Watch("diagnostics", check_jobs(self.n_jobs)) as threads:
            found = fit.model_with_rows("diagnostics").diagnostics(fit.points(coded), threads)
        tilted = [column.position for column in schema.used[: schema.expansion.n_tilted]]
        tilt = np.zeros((len(coded), len(schema.columns)))
        tilt[:, tilted] = found.tilt[:, : len(tilted)]
        return Diagnostics(tilt, found.effective_size, found.guarded)

    def asymptotics(self, X: Any, y: ArrayLike) -> Asymptotics:
        """Estimates of the leading `bias` and `variance` of `predict_dist(X).pdf(y)`.

        They are those of the paper's Theorem 1, or of its equations (2) to (5) for the other
        methods. The bias leaves out that of pooling categories. Far from all rows the variance is
        infinite.
        """
        return asymptotics(self._refit(X), y)

    def confidence_interval(self, X: Any, y: ArrayLike, level: float = 0.95) -> Limits:
        """Pointwise `lower` and `upper` limits for the true density, with the shape of `pdf(y)`.

        They surround an estimate with narrower bandwidths, which has less bias. Far from all rows
        they are 0 and infinity. For an interval that holds y itself, see `Distribution.interval`.
        """
        return interval(self._refit(X), y, level)

    def confidence_band(self, x: Any, y: ArrayLike, level: float = 0.95) -> Limits:
        """`lower` and `upper` limits that hold the true density at `x` for all of `y` at once.

        `x` is one row, and the limits have the shape of `y`. With m rows and k values of y they
        have shape (k, m), and each row's band has its own chance `level` of holding.
        """
        self._fitted()
        if self.n_features_in_ > 1 and np.ndim(x) == 1:
            x = dict(x) if hasattr(x, "keys") else [list(x)]
        return band(self._refit(x), y, level)

    def _refit(self, X: Any) -> Refit:
        fit, coded = self._query(X)
        model = fit.model_with_rows("inference")
        return Refit(model, fit.points(coded), blocks=fit.blocks, n_jobs=check_jobs(self.n_jobs))

    def _build(self, training: Training, bandwidths: Bandwidths) -> Model | BinnedModel:
        method = "unguarded" if self.method == "rnw" and not self.guard else self.method
        settings = bandwidths.settings(training, method, self.kernel, self.tol)
        if isinstance(training, _dask.Subsample):
            return _dask.reduce_to_bins(training, settings, self.n_jobs)
        with Watch("fit", self.n_jobs) as threads:
            columns = [*training.schema.expansion.rows(training.predictors), training.y]
            return Model(columns, settings, sample_weight=training.sample_weight, threads=threads)

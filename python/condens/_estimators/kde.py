"""De Gooijer and Zerom's estimator, and the two that it is compared with."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from condens._backend.model import KERNELS
from condens._bandwidth.choice import RULES
from condens._bandwidth.values import Search
from condens._estimators.base import ConditionalDensity
from condens._estimators.kde_bandwidth import Bandwidth
from condens._estimators.kde_design import Options, design
from condens._estimators.kde_fit import KernelFit
from condens._estimators.summary import summarise
from condens._inference import Asymptotics, Inference, Limits
from condens._input.arrays import read_argument
from condens._input.precision import at_masses
from condens._input.scalars import check_choice, check_jobs
from condens._input.schema import Categorical, Circular
from condens._report.summary import Summary
from condens._response.log_scale import Y_SCALES
from condens._response.support import RESPONSES
from condens._runtime.progress import Progress
from condens._types import Booleans, Floats

METHODS = ("rnw", "nw", "local_linear")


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
        A rule also looks for whole numbers, point masses and a log scale, but a pair means the
        plain formula. A fitted model's `bandwidth_` carries those decisions with it.
    kernel : str
        "gaussian", "epanechnikov", "uniform", "triangular", "biweight", "triweight", "tricube" or
        "cosine". All but the first give density 0 beyond their reach in y.
    response : {"auto", "continuous", "discrete"}
        Whether y has a density, or a probability for each whole number. By default booleans are
        discrete, and so are whole numbers that repeat, as counts and ratings do.
    y_scale : {"auto", "linear", "log"}
        The scale on which a continuous y is smoothed. By default it is the logarithm if y is
        positive and the linear fit leaks below zero, or loses clearly in cross-validation. Any
        zeros then become a point mass.
    categorical : mapping, optional
        Column names or positions to "ordered" or "unordered", over what their types say.
    circular : mapping, optional
        Names or positions of columns that wrap round, to their periods, as in `{"wind": 360}`.
    y_bounds : (lower, upper), optional
        Limits of y, either of which may be infinite. Kernels are reflected at them.
    gap : int or "auto"
        How many rows on each side cross-validation hides with each row. "auto" looks for a series,
        a panel or clumps of near-copies, and hides what it finds. 0 says that rows are independent.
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
        A rule gives a constant column, which is ignored, an infinite bandwidth. A continuous one
        that it smooths away gets 1e9 times its spread. If under five rows have another y than the
        commonest, as with a very rare event, all are ignored.
    bandwidth_y_ : float
        In the units of y. On the log scale it is the width of a kernel at the median.
    bandwidth_ : Bandwidth
        Both, with what was decided about y. Passing it as `bandwidth` rebuilds the model.
    response_ : {"continuous", "discrete"}
    y_scale_ : {"linear", "log"}
    point_masses_ : ndarray
        The values of a continuous y that have a probability of their own, such as 0 or a cap.
    search_ : Search
        How the bandwidths were chosen, and how the search ended.

    Examples
    --------
    >>> from condens.datasets import load_geyser
    >>> model = ConditionalKDE().fit(*load_geyser())
    >>> model.predict_dist([55, 80]).sf(3.0).round(1)
    array([1. , 0.5])
    """

    bandwidth_: Bandwidth
    bandwidth_x_: Floats
    bandwidth_y_: float
    search_: Search
    _fit_class = KernelFit

    def __init__(
        self,
        method: str = "rnw",
        *,
        bandwidth: str | tuple[Any, float] | Bandwidth = "cv_ml",
        kernel: str = "gaussian",
        response: str = "auto",
        y_scale: str = "auto",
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
        self.response = response
        self.y_scale = y_scale
        self.categorical = categorical
        self.circular = circular
        self.y_bounds = y_bounds
        self.gap = gap
        self.guard = guard
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the bandwidths and keep a copy of the rows.

        Parameters
        ----------
        X : table of shape (n, columns)
            A 1-D `X` is one predictor. Of very large Dask input, only bins are kept.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
        groups : array of shape (n,), optional
            A label for each row, such as its subject. Cross-validation hides each group whole, so
            that the bandwidths suit new groups, and confidence limits allow for them.
        """
        check_choice("method", self.method, METHODS)
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("response", self.response, RESPONSES)
        check_choice("y_scale", self.y_scale, Y_SCALES)
        check_choice("guard", self.guard, (True, False))
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth", self.bandwidth, RULES)
        smooth = self.method == "nw" or (self.method == "rnw" and self.guard)
        training = self._read(
            X, y, sample_weight, groups, bins=smooth and self.kernel == "gaussian"
        )
        options = Options(**{name: getattr(self, name) for name in Options._fields})
        fit = KernelFit.of(
            training,
            design(training, options),
            method="unguarded" if self.method == "rnw" and not self.guard else self.method,
            kernel=self.kernel,
            tol=self.tol,
            n_jobs=self.n_jobs,
        )
        self._adopt(fit)
        return self

    def summary(self) -> Summary:
        """A table of the columns, then what was decided about y and about dependence.

        Each column has its kind, its bandwidth and its share of missing values. Print the
        result, or leave it as the last value of a notebook cell.
        """
        fit = self._fitted()
        facts = {
            "Weights": fit.rest.model.settings.method,
            "Rule": fit.search.rule,
            "Scale of y": fit.bandwidth.y_scale,
            "Bandwidth of y": fit.bandwidth.y,
        }
        return summarise(
            fit,
            title=type(self).__name__,
            facts=facts,
            by_column={"bandwidth": fit.bandwidth.x},
            dependence=fit.search.dependence,
            gap=fit.search.gap,
        )

    def weights(self, X: Any) -> csr_array:
        """The weight of each training row at each row of `X`.

        Parameters
        ----------
        X : table of shape (m, columns)

        Returns
        -------
        sparse array of shape (m, training rows)
            Each row sums to 1.
        """
        fit, coded = self._query(X)
        return fit.weights(coded, check_jobs(self.n_jobs))

    def diagnostics(self, X: Any) -> Diagnostics:
        """What the weights are like at each row of `X`.

        Parameters
        ----------
        X : table of shape (m, columns)

        Returns
        -------
        Diagnostics
            The `tilt`, the `effective_size` and whether the weights are `guarded`.
        """
        fit, coded = self._query(X)
        schema = fit.description.schema
        with Progress("diagnostics", check_jobs(self.n_jobs)) as threads:
            found = fit.rest.with_rows("diagnostics").diagnostics(fit.points(coded), threads)
        tilted = [column.position for column in schema.used[: schema.expansion.n_tilted]]
        tilt = np.zeros((len(coded), len(schema.columns)))
        tilt[:, tilted] = found.tilt[:, : len(tilted)]
        return Diagnostics(tilt, found.effective_size, found.guarded)

    def asymptotics(self, X: Any, y: ArrayLike) -> Asymptotics:
        """Estimates of the leading `bias` and `variance` of `predict_dist(X).pdf(y)`.

        They are those of the paper's Theorem 1, or of its equations (2) to (5) for the other
        methods. The bias leaves out that of pooling categories. Far from all rows the variance is
        infinite.

        Parameters
        ----------
        X : table of shape (m, columns)
        y : array that broadcasts against (m,)
        """
        return self._inference(X).asymptotics(self._values(y))

    def confidence_interval(self, X: Any, y: ArrayLike, level: float = 0.95) -> Limits:
        """Pointwise `lower` and `upper` limits for the true density, with the shape of `pdf(y)`.

        At a point mass they are limits for its probability, and for a discrete y for its `pdf`.
        They surround an estimate with narrower bandwidths, which has less bias. Far from all rows
        they are 0 and infinity. For an interval that holds y itself, see `Distribution.interval`.

        Parameters
        ----------
        X : table of shape (m, columns)
        y : array that broadcasts against (m,)
            Shape (m,) gives pairs, and shape (k, 1) a grid.
        level : float

        Examples
        --------
        >>> from condens.datasets import load_geyser
        >>> lower, upper = ConditionalKDE().fit(*load_geyser()).confidence_interval([80], [2.0])
        >>> lower.round(1), upper.round(1)
        (array([1.2]), array([3.4]))
        """
        return self._inference(X).interval(self._values(y), level)

    def confidence_band(self, x: Any, y: ArrayLike, level: float = 0.95) -> Limits:
        """`lower` and `upper` limits that hold the true density at `x` for all of `y` at once.

        `x` is one row, and the limits have the shape of `y`. With m rows and k values of y they
        have shape (k, m), and each row's band has its own chance `level` of holding.

        Parameters
        ----------
        x : one row, or a table of shape (m, columns)
        y : array of shape (k,)
        level : float
        """
        self._fitted()
        if self.n_features_in_ > 1 and np.ndim(x) == 1:
            x = dict(x) if hasattr(x, "keys") else [list(x)]
        return self._inference(x).band(self._values(y), level)

    def _inference(self, X: Any) -> Inference:
        fit, coded = self._query(X)
        return fit.inference(coded, check_jobs(self.n_jobs))

    def _values(self, y: ArrayLike) -> Floats:
        fit = self._fitted()
        values = read_argument(y, "y", fit.description.y_type)
        return at_masses(values, frozenset(fit.support.point_masses.tolist()))

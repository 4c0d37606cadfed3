"""statsmodels' kernel densities."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from condens._errors import warn
from condens._input.scalars import check_choice
from condens._runtime.progress import Progress
from condens._types import Floats, Threads
from condens.compat._base import KernelEstimator
from condens.compat._criteria import Criteria
from condens.compat._functions import PointFunction, build_function
from condens.compat._inputs import as_rows, describe, read_types, side_by_side
from condens.compat._kernels import LOG_ZERO
from condens.compat._rules import clip_and_warn, normal_reference
from condens.compat._settings import EFFICIENT_ROWS, EstimatorSettings

if TYPE_CHECKING:
    from condens.compat._search import Criterion, SearchRows

RULES = ("normal_reference", "cv_ml", "cv_ls")
# The rows that `efficient=True` searches on where the cost is their cube.
EFFICIENT_CUBIC_ROWS = 500


class _Density(KernelEstimator):
    """What the two estimators share. A plain density is one whose columns are all responses."""

    method = "nw"
    _functions: dict[bool, tuple[bytes, PointFunction]]
    """The pdf (False) and the cdf (True), each with the bandwidths that it was built for."""

    def _choose(self, rule: str) -> tuple[Floats, dict[str, Any] | None]:
        check_choice("bw", rule, RULES)
        columns = self._columns
        if rule == "normal_reference":
            return clip_and_warn(normal_reference(self.data, columns), columns), None
        from condens.compat._search import cross_validate  # SciPy loads slowly.

        def make_criterion(rows: SearchRows, typical: list[float], threads: Threads) -> Criterion:
            criteria = Criteria(
                rows.data,
                columns,
                typical=typical,
                threads=threads,
                sample_weight=rows.sample_weight,
                groups=rows.groups,
            )
            return criteria.likelihood if rule == "cv_ml" else _rescaled(criteria.least_squares)

        kinds = [column.kind for column in columns if column.is_response]
        is_cubic = rule == "cv_ls" and 1 < len(kinds) < len(columns) and "c" in kinds
        sample = EFFICIENT_CUBIC_ROWS if is_cubic else EFFICIENT_ROWS
        return cross_validate(
            self.data,
            columns,
            make_criterion,
            name=rule,
            max_rows=sample if self.efficient else len(self.data),
            n_jobs=self._jobs,
        )

    def _evaluate(self, cumulative: bool, points: Floats) -> Floats:
        # Scripts assign to `bw`, and write into it.
        key = np.asarray(self.bw, dtype=np.float64).tobytes()
        with Progress("cdf" if cumulative else "pdf", self._jobs) as threads:
            held = self._functions.get(cumulative)
            if held is None or held[0] != key:
                function = build_function(
                    self.data,
                    self._columns,
                    self._widths(self.bw),
                    method=self.method,
                    cumulative=cumulative,
                    threads=threads,
                )
                held = self._functions[cumulative] = key, function
            return held[1](points, threads)

    def loo_likelihood(self, bw: ArrayLike, func: Callable[[Any], Any] = np.positive) -> np.float64:
        """Minus the sum over the rows of `func` of each one's density, estimated from the others.

        `func=np.log` gives the criterion of "cv_ml". Without predictors the density is not divided
        by the number of the other rows, as in statsmodels.
        """
        widths = self._widths(bw)
        with Progress("likelihood", self._jobs) as threads:
            criteria = Criteria(self.data, self._columns, typical=widths, threads=threads)
            logs = criteria.log_likelihoods(widths)
        if func is np.log:
            return -np.where(logs > 1e-20 * LOG_ZERO, logs, -np.inf).sum()
        if isinstance(func, np.ufunc):
            return -func(np.exp(logs)).sum()
        return -sum(map(func, np.exp(logs)), np.float64(0))

    def imse(self, bw: ArrayLike) -> np.float64:
        """The criterion of "cv_ls": the integrated squared error, less a constant."""
        widths = self._widths(bw)
        with Progress("imse", self._jobs) as threads:
            criteria = Criteria(self.data, self._columns, typical=widths, threads=threads)
            return np.float64(criteria.least_squares(widths, rough=False, slopes=False)[0])


def _rescaled(least_squares: Criterion) -> Criterion:
    """Least squares has the size of the density: tiny with many columns, and huge on ties."""
    unit = 0.0

    def rescaled(bw: list[float], rough: bool, slopes: bool) -> tuple[float, Floats]:
        nonlocal unit
        value, by_bw = least_squares(bw, rough, slopes)
        unit = unit or abs(value) or 1.0
        return math.asinh(value / unit), by_bw / math.hypot(value, unit)

    return rescaled


class KDEMultivariate(_Density):
    """A kernel density of continuous, ordered and unordered columns.

    Parameters
    ----------
    data : array_like
        A row for each observation, or a list of columns.
    var_type : str
        A letter for each column: "c" (continuous), "o" (ordered) or "u" (unordered).
    bw : array_like or {"normal_reference", "cv_ml", "cv_ls"}
        A bandwidth for each column, or the rule that chooses them. The first is the default.
    defaults : EstimatorSettings, optional
    rng, seed : optional
        Without effect, since no result is random.

    Attributes
    ----------
    bw : ndarray
        The bandwidths. They may be changed.
    search : dict or None
        How a search ended.
    """

    def __init__(
        self,
        data: ArrayLike,
        var_type: str,
        bw: ArrayLike | str | None = None,
        defaults: EstimatorSettings | None = None,
        *,
        rng: object = None,
        seed: object = None,
    ) -> None:
        self._read(data, var_type)
        self._fit("normal_reference" if bw is None else bw, defaults)

    def _read(self, data: ArrayLike, var_type: str) -> None:
        self.var_type = self.data_type = read_types(var_type, "var_type")
        self.data = as_rows(data, "data", len(self.var_type), "var_type").copy()
        if len(self.data) <= len(self.var_type):
            raise ValueError(
                "The number of observations must be larger than the number of variables, but data "
                f"has {len(self.data)} and {len(self.var_type)}"
            )
        self.nobs, self.k_vars = self.data.shape
        self._columns = describe(self.data, self.var_type, "data", is_response=True)
        self._functions = {}

    def _arguments(self) -> dict[str, Any]:
        return {"data": self.data, "var_type": self.var_type}

    def __repr__(self) -> str:
        return (
            "KDE instance\n"
            f"Number of variables: k_vars = {self.k_vars}\n"
            f"Number of samples:   nobs = {self.nobs}\n"
            f"Variable types:      {self.var_type}\n"
            f"BW selection method: {self._bw_method}\n"
        )

    def pdf(self, data_predict: ArrayLike | None = None) -> Floats:
        """The density at these points, or at the data. One point gives a 0-d array."""
        return self._evaluate(False, self._points(data_predict)).squeeze()

    def cdf(self, data_predict: ArrayLike | None = None) -> Floats:
        """The probability that every column is at most its value. One point gives a 0-d array."""
        return self._evaluate(True, self._points(data_predict)).squeeze()

    def _points(self, points: ArrayLike | None) -> Floats:
        if points is None:
            return self.data
        return as_rows(points, "data_predict", self.k_vars, "var_type")


class KDEMultivariateConditional(_Density):
    """A kernel density of the responses `endog`, given the predictors `exog`.

    Parameters
    ----------
    endog, exog : array_like
        A row for each observation, or a list of columns.
    dep_type, indep_type : str
        A letter for each of their columns: "c" (continuous), "o" (ordered) or "u" (unordered).
    bw : array_like or {"normal_reference", "cv_ml", "cv_ls"}
        A bandwidth for each response and then each predictor, or the rule that chooses them. The
        first is the default.
    defaults : EstimatorSettings, optional
    rng, seed : optional
        Without effect, since no result is random.
    method : {"nw", "rnw"}
        The weights in `pdf` and `cdf`: Nadaraya-Watson's as in statsmodels, or the reweighted ones
        of `ConditionalKDE`. The criteria always use the first.

    Attributes
    ----------
    bw : ndarray
        The bandwidths. They may be changed.
    search : dict or None
        How a search ended.
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        dep_type: str,
        indep_type: str,
        bw: ArrayLike | str | None = None,
        defaults: EstimatorSettings | None = None,
        *,
        rng: object = None,
        seed: object = None,
        method: str = "nw",
    ) -> None:
        self._read(endog, exog, dep_type, indep_type, method)
        self._fit("normal_reference" if bw is None else bw, defaults)

    def _read(
        self, endog: ArrayLike, exog: ArrayLike, dep_type: str, indep_type: str, method: str
    ) -> None:
        check_choice("method", method, ("nw", "rnw"))
        self.method = method
        self.dep_type = read_types(dep_type, "dep_type")
        self.indep_type = read_types(indep_type, "indep_type")
        self.data_type = self.dep_type + self.indep_type
        self.k_dep, self.k_indep = len(self.dep_type), len(self.indep_type)
        self.endog = as_rows(endog, "endog", self.k_dep, "dep_type").copy()
        self.exog = as_rows(exog, "exog", self.k_indep, "indep_type").copy()
        self.data = side_by_side(self.endog, self.exog, "endog and exog")
        self.nobs, self.k_vars = self.data.shape
        self._columns = [
            *describe(self.endog, self.dep_type, "endog", is_response=True),
            *describe(self.exog, self.indep_type, "exog", is_response=False, first=self.k_dep),
        ]
        self._functions = {}

    def _arguments(self) -> dict[str, Any]:
        names = "endog", "exog", "dep_type", "indep_type", "method"
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return (
            "KDEMultivariateConditional instance\n"
            f"Number of independent variables: k_indep = {self.k_indep}\n"
            f"Number of dependent variables: k_dep = {self.k_dep}\n"
            f"Number of observations: nobs = {self.nobs}\n"
            f"Independent variable types:      {self.indep_type}\n"
            f"Dependent variable types:      {self.dep_type}\n"
            f"BW selection method: {self._bw_method}\n"
        )

    def pdf(
        self, endog_predict: ArrayLike | None = None, exog_predict: ArrayLike | None = None
    ) -> Floats:
        """The density at each pair of rows, by default the data's. One pair gives a 0-d array."""
        y, x = self._points(endog_predict, exog_predict)
        return self._evaluate(False, side_by_side(y, x, "endog_predict and exog_predict")).squeeze()

    def cdf(
        self, endog_predict: ArrayLike | None = None, exog_predict: ArrayLike | None = None
    ) -> Floats:
        """The probability that every response is at most its value, at each pair of rows."""
        y, x = self._points(endog_predict, exog_predict)
        if len(y) > len(x):
            message = f"exog_predict has {len(x)} row(s), so the other {len(y) - len(x)} of "
            warn(message + "endog_predict are ignored, as in statsmodels")
        return self._evaluate(True, side_by_side(y[: len(x)], x, "endog_predict and exog_predict"))

    def _points(self, y: ArrayLike | None, x: ArrayLike | None) -> tuple[Floats, Floats]:
        return (
            self.endog if y is None else as_rows(y, "endog_predict", self.k_dep, "dep_type"),
            self.exog if x is None else as_rows(x, "exog_predict", self.k_indep, "indep_type"),
        )

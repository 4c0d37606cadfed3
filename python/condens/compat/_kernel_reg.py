"""statsmodels' kernel regression."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from condens._input.scalars import check_choice, read_count
from condens._runtime.progress import Progress
from condens._types import Floats, Threads
from condens.compat._base import KernelEstimator
from condens.compat._inputs import Column, as_rows, describe, read_rng, read_types, side_by_side
from condens.compat._regression import SEARCH_NEGLIGIBLE, Fitted, Regression
from condens.compat._settings import EFFICIENT_ROWS, EstimatorSettings
from condens.compat._significance import Bootstrap

if TYPE_CHECKING:
    from condens.compat._search import Criterion, SearchRows

MAX_REPLICATES = 1_000_000


class KernelReg(KernelEstimator):
    """A kernel regression of `endog` on continuous, ordered and unordered columns.

    Parameters
    ----------
    endog : array_like of shape (n,)
        The response.
    exog : array_like
        A row for each observation, or a list of columns.
    var_type : str
        A letter for each column: "c" (continuous), "o" (ordered) or "u" (unordered).
    reg_type : {"ll", "lc"}
        Local linear or local constant. As in statsmodels, the local plane has a slope in the
        discrete columns too.
    bw : array_like or {"cv_ls", "aic"}
        A bandwidth for each column, or the criterion that chooses them: the squared error of rows
        that are left out, or the corrected AIC of Hurvich, Simonoff and Tsai (1998).
    ckertype : {"gaussian"}
    okertype : {"wangryzin", "wangryzin_reg"}
    ukertype : {"aitchisonaitken", "aitchison_aitken_reg"}
        The kernels of the three kinds of column.
    defaults : EstimatorSettings, optional
    rng, seed : int, Generator or RandomState, optional
        The source of the draws of `sig_test`.

    Attributes
    ----------
    bw : ndarray
        The bandwidths. They may be changed.
    search : dict or None
        How a search ended.

    Examples
    --------
    >>> model = KernelReg([1.0, 3.0, 5.0, 7.0], [0.0, 1.0, 2.0, 3.0], "c", bw=[1.0])
    >>> mean, slope = model.fit([1.5])
    >>> mean.round(6), slope.round(6)
    (array([4.]), array([[2.]]))
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        var_type: str,
        reg_type: str = "ll",
        bw: ArrayLike | str = "cv_ls",
        ckertype: str = "gaussian",
        okertype: str = "wangryzin",
        ukertype: str = "aitchisonaitken",
        defaults: EstimatorSettings | None = None,
        *,
        rng: Any = None,
        seed: Any = None,
    ) -> None:
        self._read(
            endog,
            exog,
            var_type,
            reg_type=reg_type,
            ckertype=ckertype,
            okertype=okertype,
            ukertype=ukertype,
            rng=seed if rng is None else rng,
        )
        self._fit(bw, defaults)

    def _read(
        self,
        endog: ArrayLike,
        exog: ArrayLike,
        var_type: str,
        *,
        reg_type: str,
        ckertype: str,
        okertype: str,
        ukertype: str,
        rng: Any,
    ) -> None:
        check_choice("reg_type", reg_type, ("ll", "lc"))
        check_choice("ckertype", ckertype, ("gaussian",))
        check_choice("okertype", okertype, ("wangryzin", "wangryzin_reg"))
        check_choice("ukertype", ukertype, ("aitchisonaitken", "aitchison_aitken_reg"))
        self.reg_type = reg_type
        self.ckertype, self.okertype, self.ukertype = ckertype, okertype, ukertype
        self.rng = self.seed = rng
        self.est = {"lc": "lc", "ll": "ll"}  # Scripts pass these to `cv_loo`.
        self.var_type = self.data_type = read_types(var_type, "var_type")
        self.k_vars = len(self.var_type)
        self.endog = as_rows(endog, "endog", 1, "a regression").copy()
        self.exog = as_rows(exog, "exog", self.k_vars, "var_type").copy()
        self.data = side_by_side(self.endog, self.exog, "endog and exog")
        self.nobs = len(self.data)
        describe(self.endog, "c", "endog", is_response=True)
        self._columns = self._describe(self.exog)
        self._fits: dict[str, Regression] = {}

    def _arguments(self) -> dict[str, Any]:
        kernels = "ckertype", "okertype", "ukertype"
        names = "endog", "exog", "var_type", "reg_type", "rng", *kernels
        return {name: getattr(self, name) for name in names}

    def _choose(self, rule: str) -> tuple[Floats, dict[str, Any]]:
        from condens.compat._search import cross_validate  # SciPy loads slowly.

        def make_criterion(rows: SearchRows, typical: list[float], threads: Threads) -> Criterion:
            regression = self._regression(
                rows.data,
                self.endog[rows.numbers, 0],
                self._columns,
                typical=typical,
                threads=threads,
                sample_weight=rows.sample_weight,
                negligible=SEARCH_NEGLIGIBLE,
            )
            loss = regression.log_error if rule == "cv_ls" else regression.search_aic
            return lambda bw, rough, slopes: loss(bw)

        check_choice("bw", rule, ("cv_ls", "aic"))
        return cross_validate(
            self.exog,
            self._columns,
            make_criterion,
            name=rule,
            max_rows=EFFICIENT_ROWS if self.efficient else self.nobs,
            n_jobs=self._jobs,
        )

    def fit(self, data_predict: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """The regression and its marginal effects at m points, by default those of `exog`.

        Returns
        -------
        mean : ndarray of shape (m,)
        mfx : ndarray of shape (m, columns)
            For "ll", the slopes of the local plane. For "lc" it is statsmodels' number, which is
            not the derivative: with one continuous column, it is 2/n times that.
        """
        points = self.exog
        if data_predict is not None:
            points = as_rows(data_predict, "data_predict", self.k_vars, "var_type")
        bw = self._widths(self.bw)
        with Progress("fit", self._jobs) as threads:
            if self.reg_type not in self._fits:
                self._fits[self.reg_type] = self._own(bw, threads)
            means, effects = self._fits[self.reg_type].fit(bw, points, threads)
        return means, effects

    def cv_loo(self, bw: ArrayLike, func: str | None = None) -> Floats:
        """The criterion of "cv_ls", of shape (1,). `func` is `est["ll"]` or `est["lc"]`."""
        check_choice("func", func, (*self.est, None))
        widths = self._widths(bw)
        with Progress("cv_loo", self._jobs) as threads:
            return np.array([self._own(widths, threads, func).cv_error(widths)])

    def aic_hurvich(self, bw: ArrayLike, func: object = None) -> Floats:
        """The criterion of "aic", of shape (1,). `func` has no effect."""
        widths = self._widths(bw)
        with Progress("aic", self._jobs) as threads:
            return np.array([self._own(widths, threads).aic(widths)])

    def r_squared(self) -> np.float64:
        """The squared correlation of the response and the fit, both about the fit's mean."""
        fitted = self.fit()[0]
        response, fitted = self.endog[:, 0] - fitted.mean(), fitted - fitted.mean()
        norms = np.linalg.norm(response) * np.linalg.norm(fitted)
        return np.float64((np.sum(response * fitted) / norms) ** 2 if norms else 0.0)

    def sig_test(
        self, var_pos: ArrayLike, nboot: int = 50, nested_res: int = 25, pivot: bool = False
    ) -> str:
        """A bootstrap test that some columns have no effect on the regression.

        Parameters
        ----------
        var_pos : sequence of int
            The positions of the columns, which are all continuous or all discrete.
        nboot : int
            The number of bootstrap samples.
        nested_res : int
            The number of resamples within each that give a standard error for `pivot`.
        pivot : bool
            Whether to divide the statistic of continuous columns by its standard error.

        Returns
        -------
        str
            "***", "**" or "*" at the 1%, 5% or 10% level, or else "Not Significant".
        """
        tested = np.atleast_1d(var_pos)
        if (
            tested.dtype.kind not in "iu"
            or not np.isin(tested, range(-self.k_vars, self.k_vars)).all()
        ):
            raise ValueError(
                f"var_pos must hold positions among {self.k_vars} columns: {var_pos!r}"
            )
        is_continuous = {self.var_type[position] == "c" for position in tested}
        if len(is_continuous) != 1:
            raise ValueError("the columns of var_pos must be all continuous, or all discrete")
        nested = read_count("nested_res", nested_res, 2, MAX_REPLICATES) if pivot else 0
        bw = self._widths(self.bw)

        def refit(x: Floats, y: Floats) -> Callable[[Floats], Fitted]:
            threads = (self._jobs, None)
            regression = self._regression(x, y, self._describe(x), typical=bw, threads=threads)
            return partial(regression.fit, bw, threads=threads)

        bootstrap = Bootstrap(
            refit=refit,
            x=self.exog,
            y=self.endog[:, 0],
            tested=tested,
            replicates=read_count("nboot", nboot, 1, MAX_REPLICATES),
            rng=read_rng(self.rng, "rng", np.random.default_rng),
        )
        return (
            bootstrap.test_continuous(nested) if is_continuous.pop() else bootstrap.test_discrete()
        )

    def __repr__(self) -> str:
        return (
            "KernelReg instance\n"
            f"Number of variables: k_vars = {self.k_vars}\n"
            f"Number of samples:   N = {self.nobs}\n"
            f"Variable types:      {self.var_type}\n"
            f"BW selection method: {self._bw_method}\n"
            f"Estimator type: {self.reg_type}\n"
        )

    def _describe(self, x: Floats) -> list[Column]:
        return describe(x, self.var_type, "exog", is_response=False)

    def _own(self, bw: list[float], threads: Threads, reg_type: str | None = None) -> Regression:
        x, y = self.exog, self.endog[:, 0]
        return self._regression(x, y, self._columns, reg_type, typical=bw, threads=threads)

    def _regression(
        self,
        x: Floats,
        y: Floats,
        columns: list[Column],
        reg_type: str | None = None,
        **options: Any,
    ) -> Regression:
        matched = "o" * self.okertype.endswith("_reg") + "u" * self.ukertype.endswith("_reg")
        is_linear = (reg_type or self.reg_type) == "ll"
        return Regression(x, y, columns, is_linear=is_linear, matched=matched, **options)

"""The public class of the adaptive estimator."""

from __future__ import annotations

from typing import Any, Self

from condens._estimators.adaptive.fit import AdaptiveFit
from condens._estimators.adaptive.importance import column_importances
from condens._estimators.adaptive.twins import fit_with_and_without_twins
from condens._estimators.base import ConditionalDensity
from condens._estimators.summary import summarise
from condens._input.scalars import check_jobs
from condens._input.schema import Categorical, Circular
from condens._report.summary import Summary
from condens._response.support import Support
from condens._runtime.blas import serial_blas
from condens._types import Floats


class AdaptiveConditionalKDE(ConditionalDensity[AdaptiveFit]):
    """The density of y given x, with nothing to tune. This is the estimator to predict with.

    The location of y is a blend of least squares, an additive model, boosted trees, a kernel ridge
    regression and local regressions. The density is a mixture of up to four kernel estimates, its
    members. "raw" smooths y itself, and "additive" the residuals about an additive location and
    scale. "local" and "boosted" smooth the residuals about the blend, with a scale from a local
    mean or from trees. Cross-validation chooses which regressions and members are kept, and their
    columns, bandwidths and shares.

    Parameters
    ----------
    response : {"auto", "continuous", "discrete"}
        Whether y has a density, or a probability for each whole number. By default booleans are
        discrete, and so are whole numbers that repeat, as counts do, and ratings in other steps.
    categorical : mapping, optional
        Column names or positions to "ordered" or "unordered", over what their types say.
    circular : mapping, optional
        Names or positions of columns that wrap round, to their periods, as in `{"wind": 360}`.
    y_bounds : (lower, upper), optional
        Limits of y, either of which may be infinite. Kernels are reflected at them.
    gap : int or "auto"
        For rows in time order: cross-validation hides this many neighbours on each side. "auto"
        finds series, panels and near-copies, and 0 asserts that the rows are independent.
    tol : float
        Each density is within `tol` times its peak of the exact sum, and each cdf within `tol`.
    n_jobs : int, optional
        Threads. By default all cores, or `RAYON_NUM_THREADS` or `OMP_NUM_THREADS` if set.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (columns,)
        How much each column matters. They add up to 1.
    shares_ : dict
        The share of each member, by its name. It is 0 for one that was not kept.
    response_ : {"continuous", "discrete"}
        How y was taken.
    point_masses_ : ndarray
        The values of a continuous y that have a probability of their own, such as 0 or a cap.
    gap_ : int
        The gap that was used.

    References
    ----------
    Hansen (2004), "Nonparametric conditional density estimation".
    Smyth and Wolpert (1999), "Linearly combining density estimators via stacking".

    Examples
    --------
    >>> from condens.datasets import load_geyser
    >>> model = AdaptiveConditionalKDE().fit(*load_geyser())
    >>> model.predict_dist([55, 80]).sf(3.0).round(1)
    array([1. , 0.5])
    """

    _fit_class = AdaptiveFit

    def __init__(
        self,
        *,
        response: str = "auto",
        categorical: Categorical = None,
        circular: Circular = None,
        y_bounds: tuple[float, float] | None = None,
        gap: int | str = "auto",
        tol: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self.response = response
        self.categorical = categorical
        self.circular = circular
        self.y_bounds = y_bounds
        self.gap = gap
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the regressions and the members, and find the members' shares.

        Parameters
        ----------
        X : table of shape (n, columns)
            A 1-D `X` is one predictor.
        y : array of shape (n,)
        sample_weight : array of shape (n,), optional
            Each row's influence. Only the ratios matter, so weights do not equal repeated rows.
        groups : array of shape (n,), optional
            A label for each row, such as its subject. Cross-validation hides each group whole.
        """
        training = self._read(X, y, sample_weight, groups)
        support = Support.decide(training, self.response, y_bounds=self.y_bounds)
        with serial_blas():
            fit = fit_with_and_without_twins(
                training,
                support,
                gap=self.gap,
                tolerance=float(self.tol),
                n_jobs=check_jobs(self.n_jobs),
            )
        self._adopt(fit)
        return self

    def summary(self) -> Summary:
        """A table of the columns, then what was decided about y and about dependence.

        Each column has its kind, its importance and its share of missing values. Print the
        result, or leave it as the last value of a notebook cell.
        """
        fit = self._fitted()
        importances = column_importances(fit, check_jobs(self.n_jobs))
        shares = zip(fit.stack.members, fit.stack.shares, strict=True)
        return summarise(
            fit,
            title=type(self).__name__,
            facts={f"Share of {name}": share for name, share in shares},
            by_column={"importance": [f"{share:.1%}" for share in importances]},
            dependence=fit.dependence,
            gap=fit.gap,
        )

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the squared distance that quantiles move when one is shuffled.

        So a column counts whether it moves the location, the spread or the shape. Distances are on
        the scale on which y is smoothed. Each reading computes them afresh.
        """
        return column_importances(self._fitted(), check_jobs(self.n_jobs))

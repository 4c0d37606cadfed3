"""The estimator's public face: options, column importances and pickles."""

from __future__ import annotations

from dataclasses import asdict, is_dataclass
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np

from condens._bandwidth.gap import choose_gap
from condens._distributions.distribution import Distribution
from condens._estimators.adaptive.recipe import Recipe
from condens._estimators.base import ConditionalDensity
from condens._estimators.fit import Description, Fit
from condens._input.scalars import check_jobs
from condens._input.schema import Categorical, Circular
from condens._runtime.blas import serial_blas
from condens._saving.saved import State
from condens._types import Floats

# Importances compare the quantiles at these levels, at this many training rows.
PROBE_LEVELS, PROBE_ROWS = np.arange(0.05, 1, 0.1)[:, None], 256


class AdaptiveFit(Fit):
    def __init__(self, description: Description, recipe: Recipe, gap: int) -> None:
        self.description = description
        self.recipe = recipe
        self.gap = gap
        self.law = recipe.law()

    def distribution(self, coded: Floats, n_jobs: int | None) -> Distribution:
        return Distribution(self.law, self.recipe.place(coded, n_jobs), n_jobs, signed=False)

    def attributes(self) -> dict[str, Any]:
        shares = self.recipe.shares.tolist()
        return {
            "gap_": self.gap,
            "shares_": dict(zip(("raw", "additive", "local"), shares, strict=True)),
            "point_masses_": np.array([mass.bump.origin for mass in self.recipe.point_masses]),
        }

    def save(self) -> State:
        return {"recipe": asdict(self.recipe), "gap": self.gap}

    @classmethod
    def restore(cls, description: Description, state: State) -> Self:
        return cls(description, _rebuild(Recipe, state["recipe"]), state["gap"])


class AdaptiveConditionalKDE(ConditionalDensity[AdaptiveFit]):
    """The density of y given x, with nothing to tune. This is the estimator to predict with.

    It stacks three reweighted kernel estimators: one of y itself, and two of its residuals about
    a fitted location and scale. Cross-validation chooses their columns, bandwidths and shares.

    Parameters
    ----------
    categorical : mapping, optional
        Column names or positions to "ordered" or "unordered", over what their types say.
    circular : mapping, optional
        Names or positions of columns that wrap round, to their periods, as in `{"wind": 360}`.
    y_bounds : (lower, upper), optional
        Limits of y, either of which may be infinite. Kernels are reflected at them.
    gap : int or "auto"
        For rows in time order: cross-validation leaves out this many neighbours on each side.
    tol : float
        Each density is within `tol` times its peak of the exact sum, and each cdf within `tol`.
    n_jobs : int, optional
        Threads. By default all cores, or `RAYON_NUM_THREADS` or `OMP_NUM_THREADS` if set.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (columns,)
        How much each column matters. They add up to 1.
    shares_ : dict
        The share of each member: "raw", "additive" and "local".
    point_masses_ : ndarray
        The values of y that are too common to be rounding. The density has a narrow bump at each.
    gap_ : int
        The gap that was used.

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
        categorical: Categorical = None,
        circular: Circular = None,
        y_bounds: tuple[float, float] | None = None,
        gap: int | str = 0,
        tol: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self.categorical = categorical
        self.circular = circular
        self.y_bounds = y_bounds
        self.gap = gap
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the trends and the members, and stack them. A 1-D `X` is one predictor."""
        training = self._read(X, y, sample_weight, groups)
        gap, n_jobs = choose_gap(training, self.gap, self.n_jobs), check_jobs(self.n_jobs)
        with serial_blas():
            recipe = Recipe.fit(training, gap, float(self.tol), n_jobs)
        self._adopt(AdaptiveFit(Description.of(training), recipe, gap))
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the squared distance that quantiles move when one is shuffled.

        So a column counts whether it moves the location, the spread or the shape. Distances are on
        the scale on which y is smoothed. Each reading computes them afresh.
        """
        fit = self._fitted()
        n_jobs, masses = check_jobs(self.n_jobs), fit.description.sketch["masses"]
        shares = None if masses is None else masses / masses.sum()
        rows = np.random.default_rng(0).choice(
            len(fit.description.sketch["y"]), PROBE_ROWS, p=shares
        )
        probe = np.reshape(
            [values[rows] for values in fit.description.sketch["predictors"]], (-1, PROBE_ROWS)
        ).T

        def quantiles(coded: Floats) -> Floats:
            dist = fit.distribution(coded, n_jobs)
            return fit.recipe.warp(dist.ppf(PROBE_LEVELS).ravel())

        plain, moves = quantiles(probe), np.zeros(self.n_features_in_)
        for place, column in enumerate(fit.description.schema.used):
            shuffled = probe.copy()
            shuffled[:, place] = np.roll(shuffled[:, place], 1)
            moves[column.position] = np.mean((quantiles(shuffled) - plain) ** 2)
        return moves / (moves.sum() or 1.0)


def _rebuild(kind: Any, plain: Any) -> Any:
    """The inverse of `asdict`, for a value of the type `kind`."""
    if get_origin(kind) is list:
        return [_rebuild(get_args(kind)[0], item) for item in plain]
    if isinstance(kind, type) and is_dataclass(kind):
        kinds = get_type_hints(kind)
        return kind(**{name: _rebuild(kinds[name], value) for name, value in plain.items()})
    return plain

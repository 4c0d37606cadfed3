"""The conditional density of a population that was sampled with bias.

The estimate is De Gooijer and Zerom's (2003), with the masses as the rows' weights. Its own limits
take those weights as known. The masses' error adds cᵀ I⁻¹ c to the variance of log f(y | x), with c
its gradient in the fit's parameters. The two errors are combined on the log scale.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.biased._blocks import row_blocks
from condens.biased._inputs import as_columns
from condens.biased._sampling import WeightedSampling

if TYPE_CHECKING:
    from condens._distributions.distribution import Distribution
    from condens._estimators.kde import ConditionalKDE
    from condens._inference.limits import Limits

# The gradient is a difference, over a step that changes no log mass by more than this.
MAX_LOG_STEP = 0.5
# The skewness of ln y over minus that of y: 0 for a lognormal law, and about 1/2 for any gamma law.
MAX_SKEWNESS_RATIO = 1 / 3


class ConditionalFit(Saved):
    """The density of one column of a population given the others. Get one from `fit.conditional`.

    `X` holds the other columns: a frame or a dict with their names, or an array in their order.

    Attributes
    ----------
    response : str
    predictors : list of str
        The names of the columns.
    model : ConditionalKDE
        The fitted estimator, for its bandwidths and for `condens.plot`. Its own confidence limits
        leave out the error of the masses.
    """

    def __init__(
        self, sampling: WeightedSampling, names: list[str], response: int, options: dict[str, Any]
    ) -> None:
        from condens._estimators.kde import ConditionalKDE

        self._sampling = sampling
        self._names = names
        self._response = response
        # Samples that follow one another would look like a series, so the fit's own verdict holds.
        time = sampling.autocorrelation_times.max()
        gap = 0 if time == 1 else min(math.ceil(time), len(sampling.points) // 4)
        defaults: dict[str, Any] = {"gap": gap}
        y = as_columns(sampling.points)[:, response]
        if isinstance(options.get("bandwidth", ""), str) and _log_overshoots(y, sampling.masses):
            defaults["y_scale"] = "linear"
        self.model = self._fit(ConditionalKDE(**defaults | options), sampling.masses)

    @property
    def response(self) -> str:
        """The name of the column whose density this is."""
        return self._names[self._response]

    @property
    def predictors(self) -> list[str]:
        """The names of the columns of `X`."""
        return self._names[: self._response] + self._names[self._response + 1 :]

    def predict_dist(self, X: Any) -> Distribution:
        """The population's distribution of the response at each of the m rows of `X`."""
        return self.model.predict_dist(X)

    def predict(self, X: Any, **options: Any) -> Any:
        """The population's mean response at each row of `X`, as in `ConditionalKDE.predict`."""
        return self.model.predict(X, **options)

    def confidence_interval(self, X: Any, y: ArrayLike, level: float = 0.95) -> Limits:
        """Pointwise limits for the population's density of `y` given `X`.

        They allow for the error of the estimated masses as well as for that of the smoothing.

        Parameters
        ----------
        X : array_like or data frame of shape (m, p - 1)
        y : array_like
            Broadcast against the m rows, as in `Distribution.pdf`.
        level : float
            The coverage.

        Returns
        -------
        Limits
            The named tuple (lower, upper), each with the shape of `predict_dist(X).pdf(y)`.
        """
        from scipy.special import ndtri

        limits = self.model.confidence_interval(X, y, level)
        margin = ndtri((1 + level) / 2) * np.sqrt(self._variance_from_masses(X, y))
        centre = np.clip(self.model.predict_dist(X).pdf(y), *limits)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            lower = centre * np.exp(-np.hypot(np.log(centre / limits.lower), margin))
            upper = centre * np.exp(np.hypot(np.log(limits.upper / centre), margin))
        widens = (centre > 0) & (margin > 0) & np.isfinite(upper)
        return limits._replace(
            lower=np.where(widens, lower, limits.lower), upper=np.where(widens, upper, limits.upper)
        )

    def __repr__(self) -> str:
        return f"<ConditionalFit of {self.response!r} given {self.predictors}>"

    def _fit(self, model: ConditionalKDE, masses: Floats) -> ConditionalKDE:
        columns: list[Any] = list(as_columns(self._sampling.points).T)
        y = columns.pop(self._response)
        # A column of zeros and ones was a category before the samples were pooled.
        columns = [x == 1 if ((x == 0) | (x == 1)).all() else x for x in columns]
        X = dict(zip(self.predictors, columns, strict=True))
        return model.fit(X, {self.response: y}, sample_weight=masses)

    def _variance_from_masses(self, X: Any, y: ArrayLike) -> Floats:
        """Of log f(y | x), from one refit along each axis of the parameters' error."""
        options = self.model.get_params() | {"bandwidth": self.model.bandwidth_}
        logs = self.model.predict_dist(X).logpdf(y)
        variance = np.zeros(np.shape(logs))
        for change in self._changes_in_log_masses():
            step = MAX_LOG_STEP / max(np.abs(change).max(), MAX_LOG_STEP)
            masses = self._sampling.masses * np.exp(step * change)
            moved = self._fit(type(self.model)(**options), masses).predict_dist(X).logpdf(y)
            with np.errstate(invalid="ignore"):
                variance += np.nan_to_num((moved - logs) / step, posinf=0, neginf=0) ** 2
        return variance

    def _changes_in_log_masses(self) -> Iterator[Floats]:
        """What one standard error along each principal axis does to the log masses."""
        sampling = self._sampling
        variances, axes = np.linalg.eigh(sampling.inverse_information)
        variances = variances.clip(0) * sampling.parameter_inflation(axes.T).factor
        for axis in (axes * np.sqrt(variances)).T:
            blocks = row_blocks(len(sampling.points), len(axis))
            yield -np.concatenate([axis @ sampling.mass_gradients(rows) for rows in blocks])

    def _save(self) -> State:
        return {
            "points": self._sampling.points,
            "sampling": self._sampling.state(),
            "names": self._names,
            "response": self._response,
            "model": self.model,
        }

    def _restore(self, state: State) -> None:
        self._sampling = WeightedSampling.from_state(state["sampling"], state["points"])
        self._names = state["names"]
        self._response = state["response"]
        self.model = state["model"]


def _log_overshoots(y: Floats, masses: Floats) -> bool:
    """Whether the logarithm trades y's long right tail for a long left one.

    Bias towards size leaves a few heavy points there, and none from the far end. Kernels on ln y
    then grow wide and inflate the upper quantiles, though cross-validation may prefer them.
    """
    from condens._response.log_scale import skewness

    rows = (y > 0) & (masses > 0)
    if not rows.any():
        return False
    y, masses = y[rows], masses[rows]
    return -skewness(np.log(y), masses) > MAX_SKEWNESS_RATIO * skewness(y, masses)

"""Confidence limits for what is estimated from weighted points, which is seldom normal.

A weighted mean is a ratio, and a few heavy points make its numerator skew. With g the skewness of
the numerator, its studentised value T has T + g T²/3 + g/6 close to normal (Hall, 1992). Limits for
T become limits for the ratio as in Fieller (1954); for length bias that inverts the mean of 1/x.

A share is a weighted count. Its limits are those of a beta law with its mean and variance, so they
stay between 0 and 1 (Tiwari, Clegg and Zou, 2006).

A sample that happens to lack heavy points looks precise just when it is wrong. So each limit is
found with half of a further point added, as heavy as the heaviest on that side (Fay and Feuer,
1997, add a whole one). That also gives a share of 0 a positive upper limit.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from condens._input.scalars import check_level
from condens._report.summary import Estimate
from condens._types import Booleans, Floats, State
from condens.biased._sampling import Sampling

Pair: TypeAlias = tuple[float | Floats, float | Floats]

FURTHER_POINTS = 0.5
# Beyond this second shape, a beta law is a gamma law to every digit.
MAX_BETA_SHAPE = 1e30


@dataclass(frozen=True, eq=False, repr=False)
class WeightedEstimate(Estimate):
    """An `Estimate` whose limits allow for skew, for its range, and for the length of a chain.

    Attributes
    ----------
    value, se : float or ndarray
        The estimate and its standard error.
    df : float or ndarray
        Student's degrees of freedom for `se`. They are infinite unless a sample is a chain.
    """

    df: float | Floats = np.inf
    _skewness: float | Floats = 0.0
    _ratio_correlation: float | Floats = 0.0  # Cov(log denominator, estimate) / se.
    _extremes: Pair = (0.0, 0.0)  # The least and the greatest influence of a row, over se.
    _range: Pair = (-np.inf, np.inf)
    # For a share, the mass of a further point outside it and inside it. Otherwise NaN.
    _further_masses: Pair = (np.nan, np.nan)

    def conf_int(self, level: float = 0.95) -> Floats:
        """The lower and upper limits, along a last axis of length 2.

        They need not be symmetric about `value`, and those of a share lie between 0 and 1.

        Parameters
        ----------
        level : float
            The coverage (statsmodels' `alpha` is one minus it).
        """
        from scipy.special import stdtrit

        check_level(level)
        critical = stdtrit(self.df, (1 + level) / 2)
        outside, inside = self._further_masses
        is_share = ~np.isnan(inside)
        lower = self._mean_limit(-critical, self._extremes[0])
        upper = self._mean_limit(critical, self._extremes[1])
        if is_share.any():
            lower = np.where(is_share, self._share_limit(-critical, outside, 0.0), lower)
            upper = np.where(is_share, self._share_limit(critical, inside, 1.0), upper)
        return np.stack([np.minimum(lower, self.value), np.maximum(upper, self.value)], axis=-1)

    @property
    def pvalue(self) -> float | Floats:
        """The two-sided p-value for a true value of zero."""
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -np.abs(self.z))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(value={self.value!r}, se={self.se!r})"

    def _mean_limit(self, z: Floats, further: float | Floats) -> Floats:
        """The limit at the normal deviate `z`, given a further point's influence over se."""
        from scipy.special import exprel

        spread = np.sqrt(1 + FURTHER_POINTS * further**2)
        skewness = np.clip((self._skewness + FURTHER_POINTS * further**3) / spread**3, -1, 1)
        # The inverse of Hall's quadratic, in a form that is monotone for any skewness.
        shifted = z + skewness / 6
        distance = FURTHER_POINTS * further + spread * shifted * exprel(2 / 3 * skewness * shifted)
        denominator = np.maximum(1 + self._ratio_correlation * distance, 1e-6)
        return np.clip(self.value + self.se * distance / denominator, *self._range)

    def _share_limit(self, z: Floats, further_mass: float | Floats, further_value: float) -> Floats:
        from scipy.special import betaincinv, gammaincinv, ndtr

        # Where no point was seen, only a whole one is safe.
        part = np.where(self.value == 1 - further_value, 1.0, FURTHER_POINTS)
        added = part * further_mass
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = (self.value + added * further_value) / (1 + added)
            deviation = np.hypot(self.se, np.sqrt(part) * further_mass * (further_value - mean))
            first = (mean / deviation) ** 2 * (1 - mean)
            second = first * (1 - mean) / mean
            limit = np.where(
                second < MAX_BETA_SHAPE,
                betaincinv(first, np.minimum(second, MAX_BETA_SHAPE), ndtr(z)),
                gammaincinv(first, ndtr(z)) / second,
            )
        return np.where(np.isnan(limit), further_value, limit)

    def _save(self) -> State:
        return super()._save() | {
            "df": self.df,
            "skewness": self._skewness,
            "ratio_correlation": self._ratio_correlation,
            "extremes": self._extremes,
            "range": self._range,
            "further_masses": self._further_masses,
        }

    def _restore(self, state: State) -> None:
        WeightedEstimate.__init__(
            self,
            value=state["value"],
            se=state["se"],
            df=state["df"],
            _skewness=state["skewness"],
            _ratio_correlation=state["ratio_correlation"],
            _extremes=state["extremes"],
            _range=state["range"],
            _further_masses=state["further_masses"],
        )


def weighted_mean(
    sampling: Sampling, values: Floats, origin: Floats, is_share: bool | Booleans
) -> WeightedEstimate:
    """The means of `values`, of shape (N,) or (N, m).

    `origin` has a value for each column. It stands for any mass that the fit could not place, and
    a column that always equals it has exactly no error. A share's values lie between 0 and 1.
    """
    masses, columns = sampling.masses, values.reshape(len(values), -1)
    residuals = columns - origin
    excess = masses @ residuals
    residuals -= excess
    residuals *= masses[:, None]
    # In units of the largest residual, no square overflows or vanishes.
    unit = np.abs([residuals.min(axis=0), residuals.max(axis=0)]).max(axis=0)
    residuals /= np.where(unit == 0, 1, unit)
    variance, influence, chains = sampling.error(residuals)

    factor, df = chains or (np.ones(len(unit)), np.full(len(unit), np.inf))
    norm = np.sqrt(np.einsum("ij,ij->j", influence, influence)).clip(1e-100)
    skewness = np.einsum("ij,ij,ij->j", influence, influence, influence) / norm**3
    least, greatest = (
        np.array([influence.min(axis=0), influence.max(axis=0)]) / norm / np.sqrt(factor)
    )
    further = np.full((2, len(unit)), np.nan)
    for column in np.flatnonzero(np.broadcast_to(is_share, len(unit))):
        # A chain brings its points in runs. Where it has no error, its own time stands in.
        run = factor[column] if unit[column] else sampling.autocorrelation_times.max()
        inside = columns[:, column]
        further[:, column] = (
            run * _further_mass(masses, 1 - inside),
            run * _further_mass(masses, inside),
        )

    def shaped(array: Floats) -> float | Floats:
        return array.item() if values.ndim == 1 else array

    return WeightedEstimate(
        value=shaped(origin + excess),
        se=shaped(unit * np.sqrt(variance)),
        df=shaped(df),
        _skewness=shaped(skewness * np.sqrt(factor)),
        _ratio_correlation=shaped(masses @ influence / norm * np.sqrt(factor)),
        _extremes=(shaped(least), shaped(greatest)),
        _range=(
            shaped(np.minimum(columns.min(axis=0), origin)),
            shaped(np.maximum(columns.max(axis=0), origin)),
        ),
        _further_masses=(shaped(further[0]), shaped(further[1])),
    )


def _further_mass(masses: Floats, membership: Floats) -> float:
    """What one more point of a set might weigh: its heaviest member, or any point if it is empty.

    A kernel is a set with partial members, of which the nearest counts in full.
    """
    heaviest = (masses * membership).max()
    if heaviest == 0:
        return float(masses.max())
    return float(max(heaviest, masses[membership.argmax()]))

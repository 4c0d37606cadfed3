"""A member that is a kernel density of the residual about a trend.

With a location m(x) and a scale s(x), it is the Nadaraya-Watson density of e = (t - m(x))/s(x), as
in Hyndman, Bashtannyk and Grunwald (1996) and Hansen (2004). Invariant: the residuals are held out,
and the weights that cross-validation tunes are those that predict.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from condens._backend.laws import Fitted
from condens._backend.model import Model, Settings
from condens._bandwidth.search import Axis
from condens._estimators.adaptive.local import MIN_SCALE
from condens._estimators.adaptive.member import Component, Member, Target
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import Smoother
from condens._estimators.adaptive.tuning import REFERENCE_ROWS, SCORED_ROWS, Search
from condens._saving.saved import with_parts
from condens._types import Floats, Integers, State

# No kernel is narrower than this many half cells of a rounded response, which would draw its steps.
ROUNDING = 0.8
# The steps of a discrete response are real, and its heaps must not spill into the next cells.
DISCRETE_ROUNDING = 0.2
MIN_WIDTH = 1e-3
# In standard deviations. Shrinking a larger residual would move it far, and the mean with it.
MAX_SHRUNK_RESIDUAL = 10.0
# A mirror image that lies this many standard deviations beyond all residuals has no density.
MAX_REACH = 0.5
# In standard deviations of the warped response.
MAX_LOG_SCALE = 3.0


@dataclass(frozen=True)
class Trend:
    """The columns of the points that hold a location and a log scale."""

    location: int
    log_scale: int
    span: tuple[float, float]
    """Locations are kept in this range."""

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        scales = np.exp(np.minimum(points[:, self.log_scale], MAX_LOG_SCALE))
        return points[:, self.location].clip(*self.span), np.maximum(scales, MIN_SCALE)


@dataclass(frozen=True, kw_only=True)
class KernelMember:
    """The warped response is location + scale × (offset + unit × E), and `density` is that of E."""

    kind: ClassVar[str] = "kernel"

    trend: Trend | None
    """Without one, the member smooths the response itself."""
    offset: float
    unit: float
    density: Smoother
    tolerance: float
    method: str = "nw"
    """Models saved in format 1 have "rnw"."""

    @property
    def columns(self) -> Integers:
        of_trend = [self.trend.location, self.trend.log_scale] if self.trend else []
        return np.array([*self.density.columns, *of_trend], dtype=np.intp)

    def component(self, points: Floats) -> Component:
        location, scale = _location_and_scale(self.trend, points)
        residual = Fitted(self._model, points[:, self.density.columns], self.density.widening)
        return Component(location + self.offset * scale, self.unit * scale, residual)

    @cached_property
    def _model(self) -> Model:
        density = self.density
        bandwidths, discrete = density.smoothing.bandwidths, density.smoothing.discrete
        settings = Settings(
            method=self.method,
            bandwidths=bandwidths,
            discrete=discrete,
            y_bandwidth=np.exp(density.log_size),
            tolerance=self.tolerance,
        )
        columns = [*density.predictors, (1 - density.shrinkage) * density.responses]
        sample_weight = density.sample.sample_weight
        return Model(columns, settings, sample_weight=sample_weight, threads=(1, None))

    def save(self) -> State:
        trend = self.trend
        return {
            "trend": trend and (trend.location, trend.log_scale, trend.span),
            "offset": self.offset,
            "unit": self.unit,
            "density": self.density.save(),
            "tolerance": self.tolerance,
            "method": self.method,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        trend = state["trend"] and Trend(*state["trend"])
        return cls(**with_parts(state, trend=trend, density=Smoother.restore(state["density"])))


class KernelCandidate:
    member: Member

    def __init__(
        self,
        sample: Sample,
        target: Target,
        trend: Trend | None,
        *,
        columns: Integers,
        tolerance: float,
        n_jobs: int | None,
    ) -> None:
        locations, scales = _location_and_scale(trend, sample.points)
        residuals = (target.values - locations) / scales
        offset = float(np.average(residuals, weights=sample.sample_weight))
        variance = np.average((residuals - offset) ** 2, weights=sample.sample_weight)
        unit = max(float(np.sqrt(variance)), MIN_WIDTH)
        locations = locations + offset * scales
        scales = unit * scales

        has_outliers = np.abs(residuals - offset).max() > MAX_SHRUNK_RESIDUAL * unit

        scored, rows = sample.thin(SCORED_ROWS)
        self._scales = scales[rows]
        self._floors = target.floors[rows]
        self._shares = scored.sample_weight / scored.sample_weight.sum()
        self._others: Floats | float = 0.0

        # A reflected kernel's density is the plain one's, summed over y and its mirror images.
        images = np.vstack([target.values[rows], 2 * target.mirrors[:, None] - target.values[rows]])
        responses = (images - locations[rows]) / self._scales
        residuals = (residuals - offset) / unit
        matters = np.abs(responses - responses.clip(residuals.min(), residuals.max())) < MAX_REACH
        _, self._row_of_image = np.nonzero(matters)
        mirrored = scored.take(self._row_of_image)
        share = scored.sample_weight.sum() / mirrored.sample_weight.sum()
        half_cells = DISCRETE_ROUNDING if target.is_discrete else ROUNDING
        min_width = np.clip(half_cells * np.median(target.half_widths / scales), MIN_WIDTH, 1)
        self._search = Search(
            scored=replace(mirrored, sample_weight=mirrored.sample_weight * share),
            loss=self._loss,
            n_jobs=n_jobs,
            log_size=Axis(np.log(min_width), 1.0),
            # Drawing residuals towards zero lets kernels be wide without inflating the variance.
            max_shrinkage=1.0 if trend and not has_outliers else 0.0,
            responses=responses[matters],
        )
        width = min(len(sample), REFERENCE_ROWS) ** -0.2
        density = self._search.fit(
            "density",
            sample,
            residuals,
            columns=columns,
            bandwidth_factor=2.7 if trend else 1.0,
            size=width if trend else 0.6 * width,
        )
        self._keep(
            KernelMember(
                trend=trend, offset=offset, unit=unit, density=density, tolerance=tolerance
            )
        )

    def retune(self, others: Floats) -> None:
        self._others = others
        density = self._search.tune(self._kernel_member.density)
        # With the others to cover the remaining rows, a member could turn into spikes on heaps.
        if density.log_size > self._kernel_member.density.log_size - 1:
            self._keep(replace(self._kernel_member, density=density))

    def _keep(self, member: KernelMember) -> None:
        self.member = self._kernel_member = member
        self.densities = self._of_target(self._search.values(member.density))

    def _of_target(self, residual_densities: Floats) -> Floats:
        reflected = np.bincount(self._row_of_image, residual_densities)
        return reflected / self._scales + self._floors

    def _loss(self, residual_densities: Floats) -> tuple[float, Floats]:
        densities = self._of_target(residual_densities) + self._others
        slopes = -self._shares / (densities * self._scales)
        return -self._shares @ np.log(densities), slopes[self._row_of_image]


def _location_and_scale(trend: Trend | None, points: Floats) -> tuple[Floats, Floats]:
    return trend(points) if trend else (np.zeros(len(points)), np.ones(len(points)))

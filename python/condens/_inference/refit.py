"""A fitted estimator at some points: made again with other bandwidths, and its variance.

The estimate's variance is u f, where the *dispersion* u is Σw² ∫K² / h_y for independent rows of
equal weight. Sample weights and dependent rows each put a factor on it.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from condens._backend.laws import Cells, Fitted
from condens._backend.model import Model
from condens._bandwidth.overlap import roughness
from condens._distributions.distribution import Distribution, distribution_at
from condens._inference.blocks import design_effect
from condens._input.training import LIGHTEST
from condens._response.discrete_kernel import MIN_BANDWIDTH
from condens._runtime.progress import Progress
from condens._types import Floats, Integers

# Where all kernels together weigh less than one row at 4 bandwidths, the rows say nothing.
MIN_LOG_WEIGHT = -8.0
# As in Agresti and Coull's (1998) interval for a proportion.
ADDED_ROWS = 4


class Refit:
    """`blocks` has each row's block of dependent rows, if there are any."""

    highest = math.inf
    """The most that the estimate can be."""

    def __init__(
        self, model: Model, points: Floats, *, blocks: Integers | None, n_jobs: int | None
    ) -> None:
        self.model, self.settings, self.points = model, model.settings, points
        self.columns, self.sample_weight = model.rows()
        self._blocks, self._n_jobs = blocks, n_jobs

    def scaled(
        self,
        factor: float,
        *,
        discrete: float = 1.0,
        method: str | None = None,
        kernel: str | None = None,
        sample_weight: Floats | None = None,
    ) -> Model:
        """With continuous bandwidths times `factor`, and discrete exponents times `discrete`."""
        old = self.settings
        new = replace(
            old,
            bandwidths=[factor * width for width in old.bandwidths],
            y_bandwidth=self._y_bandwidth(factor),
            discrete=[(discrete * penalty, discrete * decay) for penalty, decay in old.discrete],
            method=method or old.method,
            kernel=kernel or old.kernel,
        )
        weights = self.sample_weight if sample_weight is None else sample_weight
        with Progress("refit", self._n_jobs) as threads:
            return Model(self.columns, new, sample_weight=weights, threads=threads)

    def pdf(self, model: Model, y: Floats) -> Floats:
        return distribution_at(model, self.points, self._n_jobs).pdf(y)

    def dispersion(self, model: Model, y: Floats) -> Floats:
        """The variance of `model`'s estimate over its mean. It is infinite far from all rows."""
        distinct, of_point = np.unique(self.points, axis=0, return_inverse=True)
        with Progress("effective sizes", self._n_jobs) as threads:
            found = model.diagnostics(distinct, threads)
        sizes = found.effective_size
        if self._blocks is not None:
            effects = [design_effect(model, x, self.columns[-1], self._blocks) for x in distinct]
            sizes = sizes / effects
        rough = self._roughness(model, y, sizes[of_point.ravel()])
        dispersion = rough / sizes[of_point.ravel()]
        if self.sample_weight is not None:
            dispersion = dispersion * self._relative_weight(self.sample_weight, y, dispersion)
        is_far = found.log_marginal + math.log(len(self.columns[0])) < MIN_LOG_WEIGHT
        return np.where(is_far[of_point.ravel()] & (rough > 0), np.inf, dispersion)

    def _y_bandwidth(self, factor: float) -> float:
        return factor * self.settings.y_bandwidth

    def _roughness(self, model: Model, y: Floats, sizes: Floats) -> Floats:
        """The dispersion that one row would have."""
        settings = model.settings
        return roughness(settings.kernel, settings.y_bandwidth, settings.y_bounds, y)

    def _relative_weight(self, sample_weight: Floats, y: Floats, one_row: Floats) -> Floats:
        """How heavy the rows near y are, beside all rows near x. Where there are few it is 1."""

        def density(power: int) -> Floats:
            weights = (sample_weight**power).clip(LIGHTEST)
            return self.pdf(self.scaled(1.0, method="nw", sample_weight=weights), y) + one_row

        plain = density(1)
        return np.divide(density(2), plain, out=np.ones_like(plain), where=plain > 0)


class ProportionRefit(Refit):
    """For the probability p of each whole number, whose estimate has the variance Σw² p (1 - p).

    Nothing is smoothed across the numbers, so that only x causes bias.
    """

    highest = 1.0

    def __init__(
        self, model: Model, points: Floats, *, blocks: Integers | None, n_jobs: int | None
    ) -> None:
        super().__init__(model, points, blocks=blocks, n_jobs=n_jobs)
        if self.settings.y_bandwidth != MIN_BANDWIDTH:
            self.model = self.scaled(1.0)
            self.settings = self.model.settings

    def pdf(self, model: Model, y: Floats) -> Floats:
        law = Cells(Fitted(model, self.points))
        return Distribution(law, rows=len(self.points), n_jobs=self._n_jobs).pdf(y)

    def _y_bandwidth(self, factor: float) -> float:
        return MIN_BANDWIDTH

    def _roughness(self, model: Model, y: Floats, sizes: Floats) -> Floats:
        """1 - p, with a few more rows elsewhere, which keep limits apart where p seems to be 1."""
        return np.minimum(1 - self.pdf(model, y) + ADDED_ROWS / sizes, 1.0)

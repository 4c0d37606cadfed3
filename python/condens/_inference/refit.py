"""A fitted estimator at some points: made again with other bandwidths, and its variance.

The estimate's variance is u f, where the *dispersion* u is Σw² ∫K² / h_y for independent rows of
equal weight. Sample weights and dependent rows each put a factor on it.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from condens._backend.model import Model
from condens._bandwidth.overlap import roughness
from condens._distributions.distribution import distribution_at
from condens._inference.blocks import design_effect
from condens._input.training import LIGHTEST
from condens._runtime.progress import Watch
from condens._types import Floats, Integers

# Where all kernels together weigh less than one row at 4 bandwidths, the rows say nothing.
MIN_LOG_WEIGHT = -8.0


class Refit:
    """`blocks` has each row's block of dependent rows, if there are any."""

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
            y_bandwidth=factor * old.y_bandwidth,
            discrete=[(discrete * penalty, discrete * decay) for penalty, decay in old.discrete],
            method=method or old.method,
            kernel=kernel or old.kernel,
        )
        weights = self.sample_weight if sample_weight is None else sample_weight
        with Watch("refit", self._n_jobs) as threads:
            return Model(self.columns, new, sample_weight=weights, threads=threads)

    def pdf(self, model: Model, y: Floats) -> Floats:
        return distribution_at(model, self.points, self._n_jobs).pdf(y)

    def dispersion(self, model: Model, y: Floats) -> Floats:
        """The variance of `model`'s estimate over its mean. It is infinite far from all rows."""
        distinct, of_point = np.unique(self.points, axis=0, return_inverse=True)
        with Watch("effective sizes", self._n_jobs) as threads:
            found = model.diagnostics(distinct, threads)
        sizes = found.effective_size
        if self._blocks is not None:
            effects = [design_effect(model, x, self.columns[-1], self._blocks) for x in distinct]
            sizes = sizes / effects
        settings = model.settings
        rough = roughness(settings.kernel, settings.y_bandwidth, settings.y_bounds, y)
        dispersion = rough / sizes[of_point.ravel()]
        if self.sample_weight is not None:
            dispersion = dispersion * self._relative_weight(self.sample_weight, y, dispersion)
        is_far = found.log_marginal + math.log(len(self.columns[0])) < MIN_LOG_WEIGHT
        return np.where(is_far[of_point.ravel()] & (rough > 0), np.inf, dispersion)

    def _relative_weight(self, sample_weight: Floats, y: Floats, one_row: Floats) -> Floats:
        """How heavy the rows near y are, beside all rows near x. Where there are few it is 1."""

        def density(power: int) -> Floats:
            weights = (sample_weight**power).clip(LIGHTEST)
            return self.pdf(self.scaled(1.0, method="nw", sample_weight=weights), y) + one_row

        plain = density(1)
        return np.divide(density(2), plain, out=np.ones_like(plain), where=plain > 0)

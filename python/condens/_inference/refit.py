"""A fitted estimator at some points, made again with other bandwidths."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from condens._backend.model import Model
from condens._distributions.distribution import distribution_at
from condens._inference.kernels import roughness
from condens._input.training import LIGHTEST
from condens._runtime.progress import Watch
from condens._types import Floats

# Where all kernels together weigh less than one row at 4 bandwidths, the rows say nothing.
LEAST_LOG_MASS = -8.0


class Refit:
    def __init__(self, core: Model, points: Floats, n_jobs: int | None) -> None:
        self.columns, self.masses = core.rows()
        self.settings = core.settings
        self.core, self.points, self.n_jobs = core, points, n_jobs

    def scaled(
        self,
        factor: float,
        *,
        discrete: float = 1.0,
        method: str | None = None,
        kernel: str | None = None,
        masses: Floats | None = None,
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
        masses = self.masses if masses is None else masses
        with Watch("refit", self.n_jobs) as threads:
            return Model(self.columns, new, sample_weight=masses, threads=threads)

    def pdf(self, core: Model, y: Floats) -> Floats:
        return distribution_at(core, self.points, self.n_jobs).pdf(y)

    def dispersion(self, core: Model, factor: float, y: Floats) -> Floats:
        """The variance of the estimate over its mean, for a `core` that is scaled by `factor`.

        It is Σw² k₂/h_y, and infinite at a point with no rows near it.
        """
        distinct, of_point = np.unique(self.points, axis=0, return_inverse=True)
        with Watch("effective sizes", self.n_jobs) as threads:
            _, sizes, _, log_marginals = core.diagnostics(distinct, threads)
        sizes, log_marginals = sizes[of_point.ravel()], log_marginals[of_point.ravel()]
        kernel, bounds = self.settings.kernel, self.settings.y_bounds
        rough = roughness(kernel, factor * self.settings.y_bandwidth, bounds, y)
        dispersion = rough / sizes
        if self.masses is not None:
            dispersion = dispersion * self._relative_weight(self.masses, y, dispersion)
        is_far = log_marginals + math.log(len(self.columns[0])) < LEAST_LOG_MASS
        return np.where(is_far & (rough > 0), np.inf, dispersion)

    def _relative_weight(self, masses: Floats, y: Floats, one_row: Floats) -> Floats:
        """How heavy the rows near y are, beside all rows near x. Where there are few it is 1."""
        plain, squared = (
            self.pdf(self.scaled(1.0, method="nw", masses=(masses**power).clip(LIGHTEST)), y)
            + one_row
            for power in (1, 2)
        )
        return np.divide(squared, plain, out=np.ones_like(plain), where=plain > 0)

"""The regressions for the location of y, and their blend.

The blend is the weighted average with the least held-out absolute error (Breiman 1996, "Stacked
regressions"). Invariant: a regression is kept, and a costly one is finished, only if it lowers
that error.
"""

from __future__ import annotations

from typing import cast

import numpy as np
from scipy.optimize import nnls

from condens._estimators.adaptive import boosting, directions
from condens._estimators.adaptive.additive import Additive
from condens._estimators.adaptive.additive_fitter import AdditiveFitter
from condens._estimators.adaptive.features import Features, FittedRegression
from condens._estimators.adaptive.fine import fine_correction
from condens._estimators.adaptive.least_squares import LeastSquaresFitter
from condens._estimators.adaptive.linear import Linear
from condens._estimators.adaptive.local import MIN_SCALE, Local, local_correction, local_plane
from condens._estimators.adaptive.sample import Sample
from condens._types import Floats, Integers

# The blend is judged on this many rows, and a costly regression is first tried on this many.
JUDGED_ROWS, PROBED_ROWS = 20_000, 4096
# A regression must raise the log likelihood by this much for each row. In all, it must also repay
# what its tuning gains by chance: as in AIC, 1 for each column, up to this many.
MIN_GAIN, MAX_CHANCE_GAIN = 0.002, 8
# A table with more rows or columns than this is large, if it has enough rows for trees.
MAX_SMALL_ROWS, MAX_SMALL_COLUMNS = 4096, 12
# Kernels see at most this many columns of a small table, and of a large one.
MAX_KERNEL_COLUMNS, FEW_KERNEL_COLUMNS = 20, 8
# On a large table, the search for fine structure sees this many, and a density this many.
FINE_COLUMNS, DENSITY_COLUMNS = 6, 4


class Locations:
    """The regressions that were kept, and two blends of them, each a column of `features`.

    `additive` blends least squares, the additive model and its fine structure. `best` blends all.

    On a large table the trees do the wide work, and kernels see few columns. Predictions then serve
    as inputs too. On a small one they do not: a held-out prediction leans away from its own row's
    y, and with few rows a later fit could learn that.
    """

    def __init__(self, sample: Sample, target: Floats, *, n_jobs: int | None) -> None:
        self.features = Features(sample)
        self.target = target
        self.n_jobs = n_jobs
        self.embedded = np.arange(sample.points.shape[1])
        has_trees = boosting.suits(sample)
        is_small = len(sample) <= MAX_SMALL_ROWS and len(self.embedded) <= MAX_SMALL_COLUMNS
        self.is_large = has_trees and not is_small
        self._kept: list[int] = []

        self.additive_fitter = AdditiveFitter(sample)
        smooth = self.additive_fitter.mean(target)
        # It comes first in the chain whether or not it pays, since `Stack.additive` reads it there.
        curves = self.features.add(smooth)
        sizes = abs(target - smooth.held_out)
        self.noise = float(np.median(sizes)) + MIN_SCALE
        # A column matters if it moves the location or the spread.
        self.importances = effect_variances(smooth, sample)
        typical_sizes = self.additive_fitter.mean(sizes)
        self.importances += effect_variances(typical_sizes, sample)

        # The blend starts from the simplest, so that each of the others has to earn its place.
        self._keep(LeastSquaresFitter(sample).mean(target))
        if self._pays_overall(smooth.held_out):
            self._kept.append(curves)
        self.additive = self._with_fine_structure(self._blend())

        if has_trees:
            tree_gains = self._offer_trees(typical_sizes.held_out)
            self.importances += tree_gains
        self._offer_directions()
        if self.is_large:
            self._offer_correction(largest(tree_gains, FINE_COLUMNS))
        self._offer_plane()
        self.best = self._blend()

    @property
    def sample(self) -> Sample:
        return self.features.sample

    @property
    def trees_pay(self) -> bool:
        return any(isinstance(kept, boosting.Boosted) for kept in self.features.regressions)

    @property
    def kernel_columns(self) -> Integers:
        count = FEW_KERNEL_COLUMNS if self.is_large else MAX_KERNEL_COLUMNS
        return largest(self.importances, count)

    def with_predictions(self, columns: Integers, *predictions: int) -> Integers:
        return np.append(columns, predictions) if self.is_large else columns

    def density_columns(self, *predictions: int) -> Integers:
        count = DENSITY_COLUMNS if self.is_large else MAX_KERNEL_COLUMNS
        return self.with_predictions(largest(self.importances, count), *predictions)

    def excess_loss(self, location: int) -> float:
        """The logarithm of a location's mean absolute error, over the best one's."""
        judged, rows = self.sample.thin(JUDGED_ROWS)
        errors = abs(judged.points[:, [location, self.best]] - self.target[rows, None]) + MIN_SCALE
        own, best = judged.sample_weight @ errors
        return float(np.log(own / best))

    def _with_fine_structure(self, location: int) -> int:
        fine = fine_correction(
            self.sample, self.target, baseline=location, columns=self.embedded, n_jobs=self.n_jobs
        )
        kept = len(self._kept)
        if fine:
            self._offer(FittedRegression(fine, fine.held_out(self.sample, self.n_jobs)))
        return location if len(self._kept) == kept else self._blend()

    def _offer_trees(self, typical_sizes: Floats) -> Floats:
        """Noisy rows count for less. Returns what the splits on each embedded column gained."""
        precisions = 1 / (typical_sizes.clip(0) + 0.3 * self.noise)
        weighted = self.sample.take(
            np.arange(len(precisions)), self.sample.sample_weight * precisions
        )
        fit, gains = boosting.boost(
            weighted,
            self.target,
            "location",
            columns=self.with_predictions(self.embedded, self.additive),
            baseline=self.additive,
            n_jobs=self.n_jobs,
        )
        self._offer(fit)
        return gains[: len(self.embedded)]

    def _offer_directions(self) -> None:
        numbers = self.embedded[~self.sample.unordered[self.embedded]]
        numbers = numbers[largest(self.importances[numbers], directions.MAX_COLUMNS)]
        if len(numbers) < 2:
            return
        columns = self.with_predictions(numbers, self.additive)
        relevances = np.sqrt(self.importances[numbers] + 1e-3 * self.noise**2)
        # A prediction that serves as an input starts with the mean relevance.
        relevances = np.pad(relevances, (0, len(columns) - len(numbers)), "mean")
        fit = directions.fit_directions(
            self.sample,
            self.target,
            columns=columns,
            relevances=relevances,
            is_promising=self._is_promising,
            n_jobs=self.n_jobs,
        )
        if fit:
            self._offer(fit)

    def _offer_correction(self, columns: Integers) -> None:
        baseline = self._blend()
        correction = local_correction(
            self.sample,
            self.target,
            baseline=baseline,
            columns=columns,
            noise=self.noise,
            n_jobs=self.n_jobs,
        )
        self._offer_local(correction)

    def _offer_plane(self) -> None:
        plane = local_plane(
            self.sample,
            self.target,
            columns=self.kernel_columns,
            noise=self.noise,
            n_jobs=self.n_jobs,
        )
        self._offer_local(plane)

    def _offer_local(self, local: Local) -> None:
        """On many rows it is first tried at a few, since all of them would cost much."""
        if len(self.sample) > PROBED_ROWS:
            probe, rows = self.sample.thin(PROBED_ROWS)
            if not self._is_promising(rows, local.held_out(probe, self.n_jobs)):
                return
        self._offer(FittedRegression(local, local.held_out(self.sample, self.n_jobs)))

    def _offer(self, fit: FittedRegression) -> None:
        if self._pays_overall(fit.held_out):
            self._keep(fit)

    def _keep(self, fit: FittedRegression) -> None:
        self._kept.append(self.features.add(fit))

    def _pays_overall(self, predictions: Floats) -> bool:
        judged, rows = self.sample.thin(JUDGED_ROWS)
        return self._pays(rows, predictions[rows], judged.sample_weight)

    def _is_promising(self, rows: Integers, predictions: Floats) -> bool:
        return self._pays(rows, predictions, self.sample.take(rows).sample_weight)

    def _pays(self, rows: Integers, predictions: Floats, weights: Floats) -> bool:
        """Whether the blend's loss at some rows would fall clearly with these predictions."""
        kept = self.sample.points[rows][:, self._kept]
        errors = np.column_stack([kept, predictions]) - self.target[rows, None]
        _, before = _best_average(errors[:, :-1], weights, self.noise)
        _, after = _best_average(errors, weights, self.noise)
        by_chance = min(len(self.embedded), MAX_CHANCE_GAIN)
        return before - after > max(MIN_GAIN, by_chance / weights.sum())

    def _blend(self) -> int:
        judged, rows = self.sample.thin(JUDGED_ROWS)
        errors = judged.points[:, self._kept] - self.target[rows, None]
        shares, _ = _best_average(errors, judged.sample_weight, self.noise)
        columns = np.array(self._kept)[shares > 0]
        if len(columns) == 1:
            return int(columns[0])
        blend = Linear(columns, shares[shares > 0])
        return self.features.add(FittedRegression(blend, blend.predict(self.sample.points, 1)))


def effect_variances(fit: FittedRegression, sample: Sample) -> Floats:
    """Of each column, in an additive fit."""
    effects = cast(Additive, fit.regression).effects(sample.thin(JUDGED_ROWS)[0].points)
    return np.array([effect.var() for effect in effects])


def largest(values: Floats, count: int) -> Integers:
    """The places of the largest values, ascending."""
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _best_average(errors: Floats, weights: Floats, noise: float) -> tuple[Floats, float]:
    """The shares of the columns of `errors`, and the logarithm of the mean absolute error.

    The absolute value is rounded off over a part of `noise`, and minimised by reweighted least
    squares.
    """
    weights = weights / weights.sum()
    sizes = np.hypot(abs(errors).min(axis=1), noise)
    for _ in range(4):
        scaled = errors * np.sqrt(weights / sizes)[:, None]
        # With a last equation Σ shares = 1, the solution is a multiple of the best on the simplex.
        system = np.vstack([np.linalg.qr(scaled, mode="r"), np.ones(errors.shape[1])])
        shares = nnls(system, np.eye(len(system))[-1])[0]
        shares /= shares.sum()
        sizes = np.hypot(errors @ shares, 0.3 * noise)
    return shares, float(np.log(weights @ sizes))

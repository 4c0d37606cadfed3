"""Gradient-boosted trees that correct an earlier regression (Friedman 2001).

hessboost grows one sum of trees for each fold, and stops when the fold's own rows no longer gain.
The prediction is the baseline plus the mean of those sums. Invariant: the trees are kept as plain
arrays and evaluated by the core, so a saved model does not depend on the library.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from condens._backend.regression import MAX_TREE_LEVELS, Forest, Trees
from condens._backend.threads import map_on_threads, thread_count
from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.sample import Fold, Sample
from condens._runtime.progress import Progress
from condens._saving.saved import with_parts
from condens._types import Floats, Integers, State

if TYPE_CHECKING:
    from hessboost import TreeInfo

# With fewer rows, trees add nothing to the smoothers.
MIN_ROWS = 500
# Up to this many rows there are four folds. Beyond it two lose little, and cost a third as much.
MANY_ROWS = 100_000
LEARNING_RATE = 0.08
MAX_ROUNDS, PATIENCE = 1000, 15
# More rows than these would hardly change a scale, or the choice of when to stop.
MAX_SCALE_ROWS, MAX_STOPPING_ROWS = 100_000, 50_000
# Rarer levels are pooled.
MIN_LEVEL_ROWS = 10
# A probability is kept this far from 0 and 1 before its log odds are taken.
MIN_PROBABILITY = 1e-4

Quantity: TypeAlias = Literal["location", "log scale", "probability"]

_SETTINGS = {
    "tree_method": "hist",
    "grow_policy": "lossguide",
    "max_depth": 0,
    "eta": LEARNING_RATE,
    "subsample": 0.7,
    "colsample_bytree": 0.7,
}
_SETTINGS_BY_QUANTITY: dict[Quantity, dict[str, object]] = {
    "location": {"objective": "reg:squarederror", "max_leaves": 31, "min_child_weight": 10},
    "log scale": {"objective": "reg:gamma", "max_leaves": 15, "min_child_weight": 50},
    "probability": {"objective": "binary:logistic", "max_leaves": 31, "min_child_weight": 1},
}


@dataclass(frozen=True, kw_only=True)
class Boosted:
    kind: ClassVar[str] = "boosted"

    baseline: int
    """The column that the trees correct."""
    inputs: Integers
    """The columns that they split on."""
    common_levels: dict[int, Floats]
    """For each place in `inputs` that is unordered, the sorted levels that splits tell apart."""
    trees: Trees
    intercept: float
    logistic: bool

    @property
    def columns(self) -> Integers:
        return np.append(self.inputs, self.baseline)

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        inputs = _inputs(points, self.inputs, self.common_levels)
        with Progress("trees", n_jobs) as threads:
            correction = self.intercept + self._forest.predict(inputs, threads)
        baseline = points[:, self.baseline]
        return expit(_log_odds(baseline) + correction) if self.logistic else baseline + correction

    @cached_property
    def _forest(self) -> Forest:
        return Forest(self.trees)

    def save(self) -> State:
        return {
            "baseline": self.baseline,
            "inputs": self.inputs,
            "common_levels": self.common_levels,
            "trees": self.trees._asdict(),
            "intercept": self.intercept,
            "logistic": self.logistic,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**with_parts(state, trees=Trees(**state["trees"])))


class Boosting(NamedTuple):
    fit: FittedRegression
    gains: Floats
    """How far the splits on each of the regression's `inputs` lower the mean squared error."""


def suits(sample: Sample) -> bool:
    """In one column, the smoothers find all that trees could."""
    return len(sample) >= MIN_ROWS and sample.points.shape[1] > 1


def boost(
    sample: Sample,
    target: Floats,
    quantity: Quantity,
    *,
    columns: Integers,
    baseline: int,
    n_jobs: int | None,
) -> Boosting:
    """Trees in `columns` that correct the column `baseline`, an earlier estimate of `quantity`.

    `target` holds the responses for a location, absolute residuals for a log scale, and zeros and
    ones for a probability.
    """
    import hessboost

    common_levels = {
        place: _common_levels(sample.points[:, column])
        for place, column in enumerate(columns)
        if sample.unordered[column]
    }
    margins, intercept = sample.points[:, baseline], 0.0
    if quantity == "probability":
        margins = _log_odds(margins)
    elif quantity == "log scale":
        intercept = np.log(np.average(target / np.exp(margins), weights=sample.sample_weight))
    rows = hessboost.DMatrix(
        _inputs(sample.points, columns, common_levels),
        label=target,
        weight=sample.sample_weight,
        base_margin=margins + intercept,
        feature_types=["c" if unordered else "q" for unordered in sample.unordered[columns]],
    )
    folds = sample.folds(4 if len(sample) <= MANY_ROWS else 2)
    settings = _SETTINGS | _SETTINGS_BY_QUANTITY[quantity]
    settings["nthread"] = max(thread_count(n_jobs) // len(folds), 1)
    held_out = margins + intercept

    def grow(fold: Fold) -> tuple[TreeInfo, ...]:
        visible = np.delete(np.arange(len(sample)), fold.hidden)
        if not len(visible):
            return ()
        if quantity == "log scale":
            visible = _every_few(visible, MAX_SCALE_ROWS)
        booster = hessboost.train(
            settings,
            rows.slice(visible),
            MAX_ROUNDS,
            evals=[(rows.slice(_every_few(fold.scored, MAX_STOPPING_ROWS)), "scored")],
            early_stopping_rounds=PATIENCE,
            verbose_eval=False,
        )
        held_out[fold.scored] = booster.predict(rows.slice(fold.scored), output_margin=True)
        return booster.model_info().trees[: (booster.best_iteration or 0) + 1]

    trees = [tree for own in map_on_threads(grow, folds, n_jobs) for tree in own]
    gains = np.zeros(len(columns))
    for tree in trees:
        np.add.at(gains, tree.feature, tree.gain)
    regression = Boosted(
        baseline=baseline,
        inputs=columns,
        common_levels=common_levels,
        trees=_as_arrays(trees, factor=1 / len(folds)),
        intercept=float(intercept),
        logistic=quantity == "probability",
    )
    fit = FittedRegression(regression, expit(held_out) if regression.logistic else held_out)
    # hessboost reports the gain of a full step. A step of η times that gains about 2η of it.
    gains = gains * 2 * LEARNING_RATE
    times_visible = max(len(folds) - 1, 1)
    return Boosting(fit, gains / times_visible / sample.sample_weight.sum())


def _every_few(rows: Integers, max_rows: int) -> Integers:
    return rows[:: -(-len(rows) // max_rows)]


def _log_odds(probabilities: Floats) -> Floats:
    return logit(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def _common_levels(column: Floats) -> Floats:
    levels, counts = np.unique(column, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: MAX_TREE_LEVELS - 1]
    return np.sort(levels[commonest[counts[commonest] >= MIN_LEVEL_ROWS]])


def _inputs(
    points: Floats, columns: Integers, common_levels: dict[int, Floats]
) -> NDArray[np.float32]:
    """The common levels are numbered from 1, and all others are 0."""
    inputs = points.take(columns, axis=1).astype(np.float32)
    for place, levels in common_levels.items():
        own = points[:, columns[place]]
        numbers = np.searchsorted(levels, own, side="right")
        is_common = numbers > np.searchsorted(levels, own, side="left")
        inputs[:, place] = np.where(is_common, numbers, 0)
    return inputs


def _as_arrays(trees: list[TreeInfo], factor: float) -> Trees:
    """All nodes in one sequence, with values times `factor`. A leaf is its own two children."""

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees] or [[]])

    sizes = np.array([len(tree.left) for tree in trees], dtype=np.intp)
    roots = np.cumsum(sizes) - sizes
    is_leaf = joined("left") < 0
    left, right = (
        np.where(is_leaf, np.arange(sizes.sum()), joined(side) + roots.repeat(sizes))
        for side in ("left", "right")
    )
    left_levels = np.zeros(sizes.sum(), dtype=np.uint64)
    for root, tree in zip(roots, trees, strict=True):
        for node in np.flatnonzero(tree.categorical):
            left_levels[root + node] = sum(1 << level for level in tree.categories[node].tolist())
    return Trees(
        roots=roots.astype(np.uint32),
        columns=np.maximum(joined("feature"), 0).astype(np.uint32),
        thresholds=joined("threshold").astype(np.float32),
        left_levels=left_levels,
        left=left.astype(np.uint32),
        right=right.astype(np.uint32),
        values=np.where(is_leaf, factor * joined("value"), 0).astype(np.float32),
    )

"""The adaptive estimator's smoothers, and what cross-validation hides from them."""

import numpy as np
import pytest
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import Smoother
from numpy.testing import assert_allclose

from tests.support import adaptive_oracle

each_statistic = pytest.mark.parametrize("statistic", ["mean", "plane", "density"])


def make_smoother(statistic):
    rng = np.random.default_rng(0)
    points = np.c_[rng.standard_normal((300, 2)), rng.integers(3, size=300)]
    sample = Sample(
        points=points,
        unordered=np.array([False, False, True]),
        sample_weight=rng.uniform(0.5, 1.5, 300),
        groups=np.arange(300),
        times=np.arange(300.0),
        gap=2,
    )
    return Smoother(
        statistic=statistic,
        columns=np.arange(3),
        sample=sample,
        responses=np.sin(points[:, 0]) + points[:, 2] + 0.3 * rng.standard_normal(300),
        neighbours=20,
        log_bandwidths=np.log([0.3, 0.8, 1.5]),
        log_size=-1.0,
        shrinkage=0.2,
    )


@each_statistic
def test_a_smoother_matches_its_formula(statistic):
    smoother = make_smoother(statistic)
    for x in np.array([[0.1, 0.2, 1], [2.5, -2, 0], [-4, 0, 2]]):
        expected = adaptive_oracle.smooth(smoother.save(), x, 0.7)
        assert_allclose(smoother(x[None], 1, 0.7), expected, atol=2e-3)


@each_statistic
def test_gradients_match_differences(statistic):
    smoother = make_smoother(statistic)
    queries = smoother.queries(smoother.sample, smoother.responses)
    estimates = smoother.evaluate(smoother.index, queries, True, 1)
    slopes = np.array([smoother.gradient(estimates, row) for row in np.eye(300)])

    def values(step):
        moved = smoother.with_parameters(smoother.parameters + step)
        return moved.values(moved.evaluate(smoother.index, queries, False, 1))

    differences = np.array([(values(step) - values(-step)) / 2e-8 for step in 1e-8 * np.eye(6)]).T
    tuned = slice(4 if statistic == "mean" else 6)
    assert_allclose(slopes[:, tuned], differences[:, tuned], atol=1e-5)


def test_cross_validation_hides_a_row_and_its_neighbours_in_time():
    smoother = make_smoother("plane")
    before = smoother(smoother.sample, 1)
    smoother.responses[100] += 1000
    changed = smoother.with_parameters(smoother.parameters)(smoother.sample, 1) != before
    assert not changed[98:103].any()
    assert changed.sum() > 100


@pytest.mark.parametrize("gap", [0, 3])
def test_folds_hide_groups_copies_and_neighbours_in_time(gap):
    rng = np.random.default_rng(0)
    points, y, groups = rng.random((400, 1)), rng.random(400), rng.integers(150, size=400)
    points[399], y[399] = points[0], y[0]
    sample, order = Sample.arrange(
        points,
        np.array([False]),
        y,
        sample_weight=np.ones(400),
        times=np.arange(400.0),
        gap=gap,
        groups=groups,
    )
    folds = sample.folds(5)
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(range(400))
    for fold in folds:
        scored, seen = order[fold.scored], np.delete(order, fold.hidden)
        assert not set(groups[scored]) & set(groups[seen])
        assert not set(y[scored]) & set(y[seen])
        assert abs(scored[:, None] - seen).min() > gap

"""Cycles, small groups and rare huge responses, which a coarse fit or an even sample would miss."""

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE
from numpy.testing import assert_allclose


def test_a_daily_cycle_in_a_column_of_hours():
    hour, noise = np.arange(168.0), np.random.default_rng(0).normal(size=168)
    model = AdaptiveConditionalKDE().fit(hour, 10 * np.sin(np.pi * hour / 12) + 0.3 * noise)
    new = np.array([30, 42, 48.3, 60.7])
    assert_allclose(model.predict(new), 10 * np.sin(np.pi * new / 12), atol=1)


@pytest.mark.parametrize(("rows", "cycles"), [(1000, 20), (10_000, 400)])
def test_many_cycles_beside_a_trend(rows, cycles):
    rng = np.random.default_rng(0)
    X = rng.random((rows + 300, 2))
    mean = np.sin(2 * np.pi * cycles * X[:, 0]) + 3 * X[:, 1]
    model = AdaptiveConditionalKDE().fit(X[:rows], mean[:rows] + 0.2 * rng.normal(size=rows))
    assert np.std(model.predict(X[rows:]) - mean[rows:]) < 0.15


def test_a_small_group_keeps_its_own_slope():
    rng = np.random.default_rng(0)
    x, flagged = rng.uniform(-1, 1, 30_000), rng.permutation(30_000) < 150
    y = np.where(flagged, -3, 3) * x + rng.normal(size=30_000)
    model = AdaptiveConditionalKDE().fit({"x": x, "flagged": flagged}, y)
    assert_allclose(model.predict({"x": [-0.7, 0.7], "flagged": [True] * 2}), [2.1, -2.1], atol=0.8)


def test_rare_huge_responses_keep_their_part_of_the_mean():
    rng = np.random.default_rng(0)
    x, y = rng.random(20_000), rng.lognormal(0, 0.5, 20_000)
    y[:10] *= 2000
    means = AdaptiveConditionalKDE().fit(x, y).predict(np.linspace(0.01, 0.99, 99))
    assert_allclose(means.mean(), y.mean(), rtol=0.06)

"""The optimiser, the subsample and the spread that all the searches share."""

import numpy as np
import pytest
from condens._bandwidth.rules import centre_and_spread, weighted_quantiles
from condens._bandwidth.search import Axis, Space, minimise
from condens._bandwidth.subsample import rescale, subsample
from numpy.testing import assert_allclose, assert_array_equal

SPACE = Space.of([Axis(-5, 7, "predictor"), Axis(1e-9, 1 - 1e-9, "share"), Axis(-1, 1)])


def test_it_finds_a_minimum_on_every_kind_of_axis():
    def bowl(at):
        away = at - [-2, 0.3, 0.5]
        return away @ away, 2 * away

    minimum = minimise(bowl, np.array([0, 0.9, 0]), SPACE, gtol=1e-8, ftol=0)
    assert minimum.converged
    assert_allclose(minimum.parameters, [-2, 0.3, 0.5], atol=1e-6)


def test_a_last_step_that_promises_little_is_taken_without_an_evaluation():
    def bowl(at):
        away = at - [0.5, -0.2]
        return away @ away / 20, away / 10

    space, start = Space.of([Axis(-5, 5)] * 2), np.array([0.6, 0.0])
    careful = minimise(bowl, start, space, gtol=1e-3, curvature=0.15)
    quick = minimise(bowl, start, space, gtol=1e-3, curvature=0.15, min_gain=1e-3)
    assert quick.evaluations == careful.evaluations - 1
    assert_allclose([*quick.parameters, quick.loss], [0.5, -0.2, 0], atol=1e-12)


def test_a_loss_that_flattens_is_followed_to_the_bound():
    def slope(at):
        return np.exp(-2 * at[0]) - at[2], np.array([-2 * np.exp(-2 * at[0]), 0, -1])

    minimum = minimise(slope, np.array([0, 0.5, 0]), SPACE, gtol=1e-6)
    assert minimum.parameters[[0, 2]].tolist() == [7, 1]
    assert minimum.evaluations < 10


@pytest.mark.parametrize("best", [-1, 0.05, 2])
def test_a_share_stops_at_an_end_only_if_the_minimum_is_there(best):
    def bowl(at):
        return 9 * (at[1] - best) ** 2, np.array([0, 18 * (at[1] - best), 0])

    minimum = minimise(bowl, np.array([0, 0.5, 0]), SPACE, gtol=1e-8, ftol=0)
    assert_allclose(minimum.parameters[1], np.clip(best, 0, 1), atol=1e-8)


def test_a_subsample_ignores_the_order_and_units_of_the_rows(rng):
    x, y = rng.normal(size=(2, 20_000))
    order = rng.permutation(20_000)
    plain = subsample([x], 500, y=y)
    moved = subsample([1e6 * x[order] + 5], 500, y=y[order] / 7)
    assert len(plain.rows) == 500
    assert_array_equal(np.sort(order[moved.rows]), plain.rows)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_subsample_keeps_small_groups_and_huge_responses_without_bias(rng, weighted):
    n = 200_000
    x, flag, y = rng.random(n), (np.arange(n) < 200).astype(float), rng.lognormal(0, 0.5, n)
    y[-40:] *= 5000
    weights = rng.uniform(0.5, 1, n) if weighted else None
    few = subsample([x, flag], 4000, y=y, sample_weight=weights)
    assert flag[few.rows].sum() > 160
    assert set(range(n - 40, n)) <= set(few.rows)
    unbiased = few.sample_weight / few.oversampling
    for values in (y, flag):
        expected = np.average(values, weights=weights)
        assert_allclose(np.average(values[few.rows], weights=unbiased), expected, rtol=0.05)
    # The small group counts as much as any other rows do, which leaves y given x as it was.
    assert_allclose(few.sample_weight[:100].mean(), np.median(few.sample_weight), rtol=0.2)


def test_bandwidths_shrink_at_their_rate_unless_smoothed_away():
    rescaled = rescale(np.log([0.01, 1e3, 0.2]), np.array([False, False, True]), growth=64)
    assert_allclose(np.exp(rescaled.log_widths[:2]), [0.005, 1e3], rtol=1e-6)
    assert_allclose(np.exp(rescaled.log_factor), 0.5, rtol=1e-6)
    # The kernel of another level falls as h².
    assert_allclose(0.5 * np.exp(-2 * rescaled.log_widths[2]), 12.5 + np.log(4), rtol=1e-3)


def test_whole_weights_are_repeated_rows(rng):
    values, counts = rng.standard_t(2, 101), rng.integers(1, 5, 101)
    levels = np.linspace(0, 1, 14)
    repeated = weighted_quantiles(values.repeat(counts), levels)
    assert_array_equal(weighted_quantiles(values, levels, counts.astype(float)), repeated)


def test_the_spread_ignores_outliers_and_survives_a_heap(rng):
    values = rng.normal(3, 2, 10_000)
    assert_allclose(centre_and_spread(np.append(values, 1e200)), [3, 2], rtol=0.03)
    assert 0.5 < centre_and_spread(np.where(rng.random(10_000) < 0.8, 3, values))[1] < 1
    assert centre_and_spread(np.full(9, 0.1)) == (0.1, 0)


def test_the_spread_tells_distinct_values_from_rounding_errors(rng):
    wild = 1e9 * rng.standard_normal(300)
    distinct = np.append(wild, rng.normal(3, 2, 10_000))
    assert centre_and_spread(distinct, outliers=0.05)[1] == pytest.approx(2, rel=0.1)
    assert centre_and_spread(distinct, outliers=0.01)[1] > 1e7
    rounded = np.append(wild, rng.choice([-1e-16, 0, 1e-16], 10_000))
    assert centre_and_spread(rounded, outliers=0.05)[1] > 1e7

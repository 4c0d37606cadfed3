"""Standard errors for chains, and limits for means, shares and quantiles."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import biased
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support import biased_designs as designs

pytestmark = pytest.mark.filterwarnings("ignore::condens.biased.PrecisionWarning")


def coverage(limits, truth):
    lower, upper = np.moveaxis(np.array(limits), -1, 0)
    return np.mean((lower <= truth) & (truth <= upper), axis=0)


def tilted(samples, column=None, **options):
    weights = [0, lambda x: x if column is None else x[column]]
    return biased.vardi(samples, log_weights=weights, **options)


def test_limits_cover_for_chains():
    rng, limits = np.random.default_rng(0), []
    for _ in range(200):
        fit = tilted(designs.tilted_chains(0.9, 1000, rng)[0])
        estimates = fit.log_ratio(1), fit.mean(), fit.mean(lambda x: x <= 0)
        limits.append([estimate.conf_int() for estimate in estimates])
    assert_allclose(coverage(limits, [0.5, 0, 0.5]), 0.95, atol=0.04)


def test_the_error_of_a_long_chains_mean_is_the_known_one():
    x = designs.chain(0.8, 200_000, np.random.default_rng(1))
    assert biased.vardi([x], [1]).mean().se == pytest.approx(np.sqrt(9 / len(x)), rel=0.03)


@pytest.mark.parametrize("model", ["vardi", "density_ratio", "selection_model", "bait_model"])
def test_repeating_each_row_adds_no_precision(model):
    def errors(repeats, **options):
        rng = np.random.default_rng(2)
        samples = [sample.repeat(repeats) for sample in designs.detection_samples(2000, rng)]
        if model == "bait_model":
            u, Z = (
                part.repeat(repeats, axis=0) for part in designs.catch(stats.uniform(), 2000, rng)
            )
            fit = biased.bait_model(u, Z[:, 1:], stats.uniform(), intercept=True, **options)
            return np.append(fit.se, fit.mean().se)
        arguments = {
            "vardi": [[1, lambda x: 1 - np.exp(-x)]],
            "density_ratio": [np.log],
            "selection_model": [designs.detection_log_weights, [0]],
        }
        fit = getattr(biased, model)(samples, *arguments[model], **options)
        return np.array([fit.mean().se, fit.log_ratio(1).se, *getattr(fit, "se", [])])

    assert_allclose(errors(9), errors(1), rtol=0.12)
    assert_allclose(errors(9, independent=True), errors(1) / 3, rtol=1e-4)


ORDERS = {
    "as drawn": lambda rows: rows,
    "sorted": lambda rows: rows.sort_values("x"),
    "descending": lambda rows: rows.sort_values("x", ascending=False),
    "by a related column": lambda rows: rows.sort_values("related"),
    "by a hidden key": lambda rows: rows.sort_values("related")[["x"]],
    "by a hidden flag": lambda rows: pd.concat(part for _, part in rows.groupby(rows.x > 1))[["x"]],
    "by site": lambda rows: rows.sort_values("site", kind="stable"),
    "by site and value": lambda rows: rows.sort_values(["site", "x"]),
    "in unnamed groups": lambda rows: rows.sort_values(["site", "x"])[["x"]],
    "with late additions": lambda rows: pd.concat([rows[:-20].sort_values("x"), rows[-20:]])[["x"]],
}


@pytest.mark.parametrize("order", ORDERS)
def test_independent_rows_in_any_order_keep_their_errors(order):
    rng, samples = np.random.default_rng(3), []
    for x in rng.normal([[0], [1]], size=(2, 1000)):
        columns = {"x": x, "square": x * x, "related": x + rng.normal(0, 0.2, 1000)}
        samples.append(ORDERS[order](pd.DataFrame(columns | {"site": rng.integers(5, size=1000)})))
    fit, plain = tilted(samples, "x"), tilted(samples, "x", independent=True)
    assert fit.log_ratio(1).se == plain.log_ratio(1).se
    assert_array_equal(fit.mean().se, plain.mean().se)


def test_a_chain_that_drifts_is_not_taken_for_sorted_rows():
    x = designs.chain(0.5, 1000, np.random.default_rng(4)) + np.linspace(0, 1, 1000)
    fit, plain = biased.vardi([x], [1]), biased.vardi([x], [1], independent=True)
    assert fit.mean().se > 1.7 * plain.mean().se


def test_a_chain_is_found_beside_a_column_of_times_or_in_the_weights_alone():
    samples, log_weights = designs.tilted_chains(0.9, 1000, np.random.default_rng(4))
    expected = tilted(samples).log_ratio(1).se
    frames = [pd.DataFrame({"step": range(1000), "x": x}) for x in samples]
    assert tilted(frames, "x").log_ratio(1).se == pytest.approx(expected)
    numbered = biased.vardi([range(1000)] * 2, log_weights=log_weights)
    assert numbered.log_ratio(1).se == pytest.approx(expected)
    copy = pickle.loads(pickle.dumps(numbered))
    assert copy.log_ratio(1).se == pytest.approx(expected)
    assert "autocorrelation in 2 of 2 samples" in copy.summary()


def test_limits_for_a_small_length_biased_sample():
    """In 18% of the runs no point is below 1."""
    rng, truth, limits = np.random.default_rng(5), stats.gamma(3), []
    for _ in range(600):
        fit = biased.length_biased(rng.gamma(4, size=89))
        limits.append(fit.mean(lambda x: np.column_stack([x, x <= 1, x <= 3])).conf_int())
    assert np.min(limits) >= 0
    assert_allclose(coverage(limits, [3, *truth.cdf([1, 3])]), [0.95, 0.97, 0.95], atol=0.025)


def test_a_mean_with_a_heavy_small_point_has_a_longer_lower_limit():
    x = np.append(0.2, np.random.default_rng(6).gamma(4, size=200))
    mean = biased.length_biased(x).mean()
    lower, upper = mean.conf_int()
    assert mean.value - lower > 1.3 * (upper - mean.value) > 0
    assert_array_equal(pickle.loads(pickle.dumps(mean)).conf_int(), [lower, upper])
    with pytest.raises(ValueError, match="level"):
        mean.conf_int(95)


def test_a_large_samples_limits_are_the_normal_ones():
    fit = biased.length_biased(np.random.default_rng(7).gamma(9, size=100_000))
    for mean in fit.mean(), fit.mean(lambda x: x < 8):
        deviates = (mean.conf_int(0.9) - mean.value) / mean.se
        assert_allclose(deviates, stats.norm.interval(0.9), atol=0.05)


def test_a_fair_samples_share_has_about_the_binomial_limits():
    fit = biased.vardi([np.arange(100)], [1])
    lower, upper = fit.mean(lambda x: x < 7).conf_int()
    exact, jeffreys = stats.binomtest(7, 100).proportion_ci(), stats.beta(7.5, 93.5).interval(0.95)
    assert 0.99 * exact.low < lower < jeffreys[0]
    assert jeffreys[1] < upper < exact.high
    none = stats.binomtest(0, 100).proportion_ci()
    assert_allclose(fit.mean(lambda x: x < 0).conf_int(), none, rtol=0.02)
    assert_allclose(1 - fit.mean(lambda x: x >= 0).conf_int()[::-1], none, rtol=0.02)


def test_a_share_of_next_to_nothing_keeps_its_digits():
    samples, log_weights = designs.tilted_samples(31, 300, np.random.default_rng(8), largest=30)
    lower, upper = biased.vardi(samples, log_weights=log_weights).mean(lambda x: x > 28).conf_int()
    assert upper / 10 < lower < stats.norm.sf(28) < upper


def test_limits_for_quantiles():
    rng, levels = np.random.default_rng(9), [0.02, 0.25, 0.5, 0.9]
    limits = [
        biased.length_biased(rng.gamma(4, size=89)).quantile_interval(levels) for _ in range(150)
    ]
    assert np.min(limits) == 0
    assert_allclose(coverage(limits, stats.gamma(3).ppf(levels)), 0.96, atol=0.041)
    fair = biased.vardi([np.arange(1, 101)], [1])
    assert_allclose(fair.quantile_interval(0.5), [41, 60], atol=1)
    assert_array_equal(fair.quantile_interval(1), [100, np.inf])
    assert biased.vardi([np.eye(3)], [1]).quantile_interval([0.5]).shape == (1, 3, 2)

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from condens import biased
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from tests.support.biased_designs import GAMMA_WEIGHTS, gamma_samples, tilted_samples

pytestmark = pytest.mark.filterwarnings("error::condens.biased.PrecisionWarning")
WINDOWS = [lambda x: x <= 4, lambda x: x >= 3]


def assert_solves_vardis_equations(fit, log_weights):
    log_normalizers = fit.log_normalizers
    log_masses = -logsumexp(log_weights - log_normalizers, b=fit.sizes, axis=1)
    assert_allclose(fit.masses, np.exp(log_masses), rtol=1e-8, atol=1e-300)
    assert_allclose(logsumexp(log_masses[:, None] + log_weights, 0), log_normalizers, atol=1e-8)


def test_length_bias_known_answer():
    fit = biased.length_biased([1, 2, 4])
    assert_allclose(fit.masses, np.array([4, 2, 1]) / 7)
    assert_allclose([fit.mean().value, fit.mean().se], [12 / 7, 0.5290400570], atol=1e-10)


def test_two_samples_known_answer():
    fit = biased.vardi([(1, 2), (2, 4)], [lambda x: 1, lambda x: x])
    assert_allclose(fit.masses, [1 / 3, 1 / 4, 1 / 4, 1 / 6], rtol=1e-10)
    assert_allclose(np.exp(fit.log_normalizers), [1, 2], rtol=1e-10)
    assert_allclose([fit.mean().value, fit.mean().se], [2, 2 / np.sqrt(17)], rtol=1e-10)


def test_windows_known_answer():
    fit = biased.vardi([(1, 3.2), (3.5, 6)], WINDOWS)
    assert_allclose(fit.masses, [1 / 3, 1 / 6, 1 / 6, 1 / 3])
    with pytest.raises(biased.OverlapError, match=r"\[\[0\], \[1\]\]"):
        biased.vardi([(1, 2), (3.5, 6)], WINDOWS)


def test_shrub_widths(outside_data):
    widths = pd.read_csv(outside_data / "shrub_widths.csv", sep=";")["Width"]
    mean = biased.length_biased(widths).mean()
    assert_allclose([widths.mean(), mean.value, mean.se], [0.979888, 0.630581, 0.058191], atol=5e-7)


def test_a_truncation_point_is_in_the_datas_units():
    x = [4.1, 4.4, 5, 5.9, 7.2]
    assert_allclose(biased.vardi([x], [lambda x: x > 4]).masses, 0.2)
    with pytest.raises(
        biased.SupportError, match=r"sample 0 has zero weight at its own point 4\.1"
    ):
        biased.vardi([x], [lambda x: x > 4.2])


def test_agrees_with_pymbar(monkeypatch):
    monkeypatch.setenv("PYMBAR_DISABLE_JAX", "true")
    pymbar = pytest.importorskip("pymbar")
    rng, tilts, sizes = np.random.default_rng(0), np.linspace(0, 2, 5), [900, 50, 6000, 300, 4000]
    samples = [rng.normal(tilt, size=size) for tilt, size in zip(tilts, sizes, strict=True)]
    x = np.concatenate(samples)
    fit = biased.vardi(samples, log_weights=np.outer(x, tilts))
    mbar = pymbar.MBAR(-np.outer(tilts, x), sizes, solver_protocol="robust")
    differences = mbar.compute_free_energy_differences()
    for above, below in np.ndindex(5, 5):
        ratio = fit.log_ratio(above, below)
        assert ratio.value == pytest.approx(differences["Delta_f"][above, below], abs=1e-10)
        assert ratio.se == pytest.approx(differences["dDelta_f"][above, below], abs=1e-10)
    means = mbar.compute_expectations(x)
    assert_allclose([fit.mean().value, fit.mean().se], [means["mu"][0], means["sigma"][0]], 1e-8)
    assert fit.overlap == pytest.approx(mbar.compute_overlap()["scalar"], abs=1e-10)


@pytest.mark.parametrize("empty", [[], None, np.empty((0, 1)), pd.Series([], dtype=float)])
def test_states_with_no_sample_agree_with_pymbar(monkeypatch, empty):
    monkeypatch.setenv("PYMBAR_DISABLE_JAX", "true")
    pymbar = pytest.importorskip("pymbar")
    rng, tilts, sizes = np.random.default_rng(0), np.linspace(0, 2, 5), [0, 500, 0, 300, 400]
    drawn = [rng.normal(tilt, size=size) for tilt, size in zip(tilts, sizes, strict=True)]
    x = np.concatenate(drawn)
    samples = [sample if len(sample) else empty for sample in drawn]
    fit = pickle.loads(pickle.dumps(biased.vardi(samples, log_weights=np.outer(x, tilts))))
    mbar = pymbar.MBAR(-np.outer(tilts, x), sizes, solver_protocol="robust")
    differences, means = mbar.compute_free_energy_differences(), mbar.compute_expectations(x)
    for above, below in np.ndindex(5, 5):
        ratio = fit.log_ratio(above, below)
        assert ratio.value == pytest.approx(differences["Delta_f"][above, below], abs=1e-10)
        assert ratio.se == pytest.approx(differences["dDelta_f"][above, below], abs=1e-10)
    for state in range(5):
        mean = fit.state(state).mean()
        assert_allclose([mean.value, mean.se], [means["mu"][state], means["sigma"][state]], 1e-7)
    assert "log(W[2] / W[0])" in fit.summary()


def test_a_state_that_the_samples_do_not_reach():
    samples = {"near": np.random.default_rng(0).normal(size=500), "far": []}
    with pytest.warns(biased.PrecisionWarning, match=r"\['far'\] have no sample"):
        biased.vardi(samples, log_weights=[0, lambda x: 6 * x])
    with pytest.raises(biased.SupportError, match="'far' has no sample"):
        biased.vardi(samples, [1, lambda x: x > 6])


@given(st.lists(st.floats(-3000, 3000), min_size=3, max_size=3))
def test_a_weights_unit_moves_only_its_normalizer(log_units):
    samples = gamma_samples(30, np.random.default_rng(1))
    x = np.concatenate(samples)
    log_weights = np.column_stack([np.where(x < 3, 0, -np.inf), np.log(x), 2 * np.log(x)])
    plain = biased.vardi(samples, GAMMA_WEIGHTS)
    fit = biased.vardi(samples, log_weights=log_weights + log_units)
    assert_allclose(fit.masses, plain.masses, rtol=1e-8)
    assert_allclose(fit.log_normalizers - log_units, plain.log_normalizers, atol=1e-8)
    assert fit.mean().se == pytest.approx(plain.mean().se)


@pytest.mark.parametrize(("count", "size", "largest"), [(50, 600, 60), (30, 500, 50), (2, 9000, 2)])
def test_weights_over_hundreds_of_orders_of_magnitude(count, size, largest):
    samples, log_weights = tilted_samples(count, size, np.random.default_rng(2), largest)
    fit = biased.vardi(samples, log_weights=log_weights)
    assert_solves_vardis_equations(fit, log_weights)
    ratio = fit.log_ratio(count - 1)
    assert abs(ratio.value - largest**2 / 2) < 4 * ratio.se


def test_a_long_shuffled_chain_of_unequal_samples_far_from_zero():
    rng = np.random.default_rng(8)
    tilts = rng.permutation(100 + np.cumsum(rng.uniform(0, 5, 100)))
    samples = [rng.normal(tilt, size=rng.choice([3, 20, 150])) for tilt in tilts]
    log_weights = np.outer(np.concatenate(samples), tilts)
    with pytest.warns(biased.PrecisionWarning):
        fit = biased.vardi(samples, log_weights=log_weights)
    assert_solves_vardis_equations(fit, log_weights)


@pytest.mark.parametrize("floor", [-1e4, -1e20, -1e300, np.finfo(float).min])
def test_a_huge_negative_log_weight_acts_as_zero(floor):
    def fit(samples, zero):
        return biased.vardi(samples, log_weights=[0, lambda x: np.where(x > 2, 0, zero)])

    x, y = np.random.default_rng(9).gamma(3, size=(2, 200))
    assert_allclose(fit([x, y + 2], floor).masses, fit([x, y + 2], -np.inf).masses)
    if floor < -1e12:
        with pytest.raises(biased.SupportError):
            fit([x, y], floor)


def test_a_steep_wall_in_one_weight():
    x, y = np.random.default_rng(9).gamma(3, size=(2, 200))
    log_weights = np.column_stack([np.zeros(400), -((1.5 / np.append(x, y + 1.5)) ** 48)])
    assert_solves_vardis_equations(biased.vardi([x, y + 1.5], log_weights=log_weights), log_weights)


def test_one_linking_point_in_a_large_sample_is_enough():
    rng = np.random.default_rng(3)
    low, high = rng.uniform(0, 3, 9000), rng.uniform(3, 6, 9000)
    low[[7, 11]] = 3.5
    fit = biased.vardi([low, high], WINDOWS)
    odds = np.sum(high <= 4) / 2
    assert fit.log_ratio(0, 1).value == pytest.approx(np.log(odds))


@pytest.mark.parametrize("tilt", [9, 13])
def test_slight_overlap_warns_and_is_still_solved(tilt):
    (low, high), log_weights = tilted_samples(2, 200, np.random.default_rng(4), tilt)
    with pytest.warns(biased.PrecisionWarning, match="barely overlap"):
        fit = biased.vardi([low, high], log_weights=log_weights)
    # With so little overlap, the equations balance the two samples' tails.
    expected = (logsumexp(tilt * low) - logsumexp(-tilt * high)) / 2
    assert fit.log_ratio(1).value == pytest.approx(expected, abs=1e-5)
    assert "barely overlap" in fit.summary()


@pytest.mark.parametrize("tilts", [[0, 25], [0, 500], [0, 1, 20, 21]])
def test_overlap_that_is_lost_in_rounding(tilts):
    samples = np.random.default_rng(5).normal(np.array(tilts)[:, None], size=(len(tilts), 100))
    with pytest.raises(biased.OverlapError, match="do not overlap"):
        biased.vardi(samples, log_weights=np.outer(samples, tilts))


def test_a_few_heavy_points_warn():
    with pytest.warns(biased.PrecisionWarning, match="few points") as caught:
        biased.length_biased([1e-4, *range(1, 100)])
    assert caught[0].filename == __file__


def test_points_with_several_columns():
    rng = np.random.default_rng(6)
    sizes = gamma_samples(50, rng)
    tables = [np.column_stack([rng.normal(size=50), size]) for size in sizes]
    fit = biased.vardi(tables, [lambda x, w=w: w(x[:, 1]) for w in GAMMA_WEIGHTS])
    alone = biased.vardi(sizes, GAMMA_WEIGHTS)
    assert_allclose(fit.masses, alone.masses)
    assert fit.mean().se[1] == pytest.approx(alone.mean().se)


def test_memory_is_within_three_times_the_weights():
    samples, log_weights = tilted_samples(3, 100_000, np.random.default_rng(7))
    tracemalloc.start()
    biased.vardi(samples, log_weights=log_weights).mean()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * log_weights.nbytes

"""The plug-in bandwidths of the paper's Remark 4."""

import numpy as np
import pytest
from condens import ConditionalKDE
from condens.datasets import load_geyser
from scipy.stats import norm

from tests.support import density_cases, oracle
from tests.support.designs import DESIGNS


def bandwidths(X, y, sample_weight=None, **options):
    model = ConditionalKDE(bandwidth="plug_in", **options).fit(X, y, sample_weight)
    assert model.search_.rule == "plug_in"
    assert model.search_.converged
    return np.append(model.bandwidth_x_, model.bandwidth_y_)


def normals(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("n", [10_000, 640_000])
def test_it_finds_the_optimum_of_theorem_1(n):
    # For Y = 2X + N the error is (4h_x² + h_y²)² ∫φ″²/4 + k₂² mean(1/g)/(n h_x h_y).
    curvature, mean_inverse = 3 / (8 * np.sqrt(np.pi)), 2 * norm.ppf(0.9) / 0.8
    h_y = (mean_inverse / (4 * np.pi * n * curvature)) ** (1 / 6)
    x, noise = normals(2, n)
    np.testing.assert_allclose(bandwidths(x, 2 * x + noise), [h_y / 2, h_y], rtol=0.25)


@pytest.mark.parametrize("name", DESIGNS)
def test_it_is_about_as_accurate_as_cross_validation(name):
    case = density_cases.design_case(name)
    errors = [
        density_cases.squared_error(case, 1000, 4, bandwidth=rule) for rule in ("plug_in", "cv_ml")
    ]
    assert errors[0] < 1.35 * errors[1]


def test_units_and_row_order_do_not_matter():
    X, y = oracle.simulate(600, 2)
    moved = bandwidths(X[::-1] * [1e-6, 1] + [0, 1e9], 1e40 * y[::-1])
    np.testing.assert_allclose(moved / [1e-6, 1, 1e40], bandwidths(X, y), rtol=0.01)


def test_it_sees_fine_structure():
    x = np.random.default_rng(1).random(1000)
    assert bandwidths(x, np.sin(60 * x) + 0.2 * normals(1000))[0] < 0.01


def test_irrelevant_columns_are_smoothed_more_and_telling_levels_kept_apart():
    x, unrelated, noise = normals(3, 1000)
    group, other = np.random.default_rng(1).integers(3, size=(2, 1000))
    X, kinds = np.c_[x, unrelated, group, other], {2: "unordered", 3: "unordered"}
    found = bandwidths(X, x + 2 * group + noise / 2, categorical=kinds)
    assert found[1] > 2.5 * found[0]
    assert found[2] < 0.02 < 0.2 < found[3]


def test_the_pilots_noise_is_not_taken_for_curvature_in_many_columns():
    X = normals(400, 7)
    assert 0.6 < bandwidths(X[:, :6], X.sum(axis=1))[-1] < 1.8


@pytest.mark.parametrize("jitter", [0, 1e-12])
def test_ties_do_not_collapse_it(jitter):
    x, noise, tremor = normals(3, 3000)
    assert bandwidths(x, np.round(x + noise) + 0.5 + jitter * tremor)[1] > 0.3
    assert bandwidths(x, np.maximum(x + noise, 0) + jitter * tremor)[1] > 0.1
    assert 0.1 < bandwidths(*load_geyser())[1] < 0.4


def test_an_outlier_and_rows_without_weight_do_not_move_it():
    X, y = oracle.simulate(1000, 1)
    plain = bandwidths(X, y)
    np.testing.assert_allclose(bandwidths(np.r_[X, [[1e9]]], np.r_[y, 1e9]), plain, rtol=0.1)
    padded = bandwidths(np.r_[X, X], np.r_[y, -y], np.repeat([3, 0], 1000))
    np.testing.assert_allclose(padded, plain, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"method": "nw"}, {"method": "local_linear"}, {"kernel": "uniform"}, {"y_bounds": (-9, 9)}],
)
def test_other_options_give_similar_bandwidths(options):
    X, y = oracle.simulate(1000, 1)
    np.testing.assert_allclose(bandwidths(X, y, **options), bandwidths(X, y), rtol=0.2)


@pytest.mark.parametrize("n", [2, 3, 10])
@pytest.mark.parametrize("x_scale", [0, 1])
def test_the_smallest_samples_get_an_answer(n, x_scale):
    x, y = normals(2, n)
    assert (bandwidths(x_scale * x, y) > 0.01).all()


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="up to 20 columns"):
        bandwidths(normals(50, 21), normals(50))

"""Cross-validated bandwidths."""

from functools import partial

import numpy as np
import pytest
from condens import compat
from condens.compat import EstimatorSettings, KDEMultivariate, KDEMultivariateConditional
from condens.compat._criteria import Criteria
from condens.datasets import load_geyser
from statsmodels.nonparametric import kernel_density as theirs

from tests.support.compat_designs import fit, simulate

RULES = ["cv_ml", "cv_ls"]


def criterion_of(model, rule):
    return model.imse if rule == "cv_ls" else partial(model.loo_likelihood, func=np.log)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("types", [("c", "c"), ("c", "oc"), ("cc", "c"), ("u", "c"), ("cu", "")])
def test_it_ends_no_worse_than_statsmodels(types, rule):
    data = simulate("".join(types), 30)
    ours, other = (fit(module, data, types, rule) for module in (compat, theirs))
    criterion = criterion_of(ours, rule)
    assert criterion(ours.bw) <= criterion(other.bw.clip(0, None)) + 1e-8
    assert ours.search["converged"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("rule", "types", "n"),
    [("cv_ml", ("c", "c"), 100), ("cv_ls", ("c", "c"), 45), ("cv_ls", ("cc", ""), 100)],
)
def test_it_finds_statsmodels_bandwidths(rule, types, n):
    data = simulate("".join(types), n)
    ours, other = (fit(module, data, types, rule) for module in (compat, theirs))
    np.testing.assert_allclose(ours.bw, other.bw, rtol=0.01)


@pytest.mark.parametrize(
    ("rule", "types"),
    [
        ("cv_ml", ("co", "uc")),
        ("cv_ls", ("c", "uc")),
        ("cv_ls", ("o", "c")),
        ("cv_ls", ("coc", "")),
    ],
)
def test_on_many_rows_it_ends_at_a_minimum(rule, types):
    model = fit(compat, simulate("".join(types), 450), types, rule)
    criterion = criterion_of(model, rule)
    least = criterion(model.bw)
    limits = [np.inf if kind == "c" else 1 for kind in model.data_type]
    for change in 0.01 * np.vstack([np.eye(model.k_vars), -np.eye(model.k_vars)]):
        assert criterion(np.minimum(model.bw * (1 + change), limits)) >= least - 1e-8 * abs(least)


@pytest.mark.parametrize(
    ("types", "seed", "least"),
    [(("c", "uoc"), 0, 437.8224), (("c", "cc"), 5, 411.2225)],
)
def test_on_many_rows_it_finds_the_lower_of_two_minima(types, seed, least):
    # statsmodels takes seconds to reach these values.
    model = fit(compat, simulate("".join(types), 500, seed), types, "cv_ml")
    assert model.loo_likelihood(model.bw, np.log) < least + 1e-3


@pytest.mark.parametrize("name", ["likelihood", "least_squares"])
@pytest.mark.parametrize("types", [("c", "uoc"), ("ouc", "uoc"), ("cuc", ""), ("uoc", "")])
def test_slopes_match_differences(types, name):
    kinds = "".join(types)
    bw = np.linspace(0.25, 0.85, len(kinds))
    model = fit(compat, simulate(kinds, 50), types, bw)
    exact = getattr(Criteria(model.data, model._columns, typical=list(bw), threads=(1, None)), name)
    criterion = partial(exact, rough=False, slopes=True)
    slopes = criterion(list(bw))[1] / np.where([kind == "c" for kind in kinds], bw, 1)
    steps = 1e-5 * np.eye(len(bw))
    expected = np.array([criterion(list(bw + s))[0] - criterion(list(bw - s))[0] for s in steps])
    # The core has no slope for an ordered column of ∫f², nor for pooled responses.
    unknown = np.zeros(len(kinds), bool)
    if name == "least_squares" and not types[1]:
        unknown = np.array([kind == "o" for kind in kinds])
    elif name == "least_squares" and types[0] != "c":
        unknown[: len(types[0])] = True
    np.testing.assert_allclose(slopes, np.where(unknown, np.nan, expected / 2e-5), 1e-5, 1e-9)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("noise", [0, 1e-12])
def test_ties_do_not_collapse_a_bandwidth(rule, noise):
    y = np.array([1, 1, 1, 2, 2, 2]) + noise * np.arange(6)
    for model in (
        KDEMultivariateConditional(y, range(6), "c", "c", rule),
        KDEMultivariate(y, "c", rule),
    ):
        assert 0.2 < model.bw[0] < 2
        assert model.search["tied"] == [0]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("types", [("c", "c"), ("cc", "")])
@pytest.mark.parametrize("spoil", [lambda a: (2 * a).round() / 2, lambda a: np.vstack([a, a])])
def test_rounded_or_repeated_rows_keep_their_bandwidth(spoil, types, rule):
    data = simulate("cc", 300)
    clean, spoilt = (fit(compat, rows, types, rule).bw[0] for rows in (data, spoil(data)))
    assert clean / 3 < spoilt < 3 * clean


@pytest.mark.parametrize("rule", RULES)
def test_the_geysers_heaped_durations(rule):
    waiting, duration = load_geyser()
    assert 0.03 < KDEMultivariateConditional(duration, waiting, "c", "c", rule).bw[0] < 0.5


@pytest.mark.parametrize("rule", RULES)
def test_a_heap_of_zeros(rule):
    assert 0.3 < KDEMultivariate([0] * 9 + [1, 4], "c", rule).bw[0] < 4


def test_two_clusters_give_a_stable_optimum():
    y = np.array([0, 0.1, 0.2, 10, 10.1, 10.2])
    first, second = (KDEMultivariate(y + e * np.arange(6), "c", "cv_ls").bw for e in (0, 1e-6))
    assert 0.05 < first[0] < 1
    assert first == pytest.approx(second, 1e-3)
    model = KDEMultivariateConditional(y, range(6), "c", "c", "cv_ml")
    assert model.bw.min() > 0.01
    assert model.pdf([0.1], [1.5]) > 1


@pytest.mark.parametrize("rule", RULES)
def test_bandwidths_follow_the_units(rule):
    data, units = simulate("cc", 120), np.array([1e-9, 1e12])
    plain, scaled = (fit(compat, rows, ("c", "c"), rule).bw for rows in (data, data * units))
    np.testing.assert_allclose(scaled / units, plain, rtol=1e-3)


def test_efficient_searches_a_sample_and_keeps_a_given_bandwidth():
    (y, x), settings = simulate("cc", 6000).T, EstimatorSettings(True, True, 5, 20, False, True, 1)
    build = partial(KDEMultivariateConditional, y, x, "c", "c")
    sampled = build("cv_ml", settings)
    assert sampled.search["rows"] < 3010
    np.testing.assert_allclose(sampled.bw, build("cv_ml").bw, rtol=0.35)
    assert build([0.3, 0.7], settings).bw.tolist() == [0.3, 0.7]


def test_a_likelihood_that_rises_all_the_way_to_separate_groups():
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=500), rng.integers(0, 3, 500)
    y = np.sin(2 * x) + group + 0.3 * rng.normal(size=500)
    model = KDEMultivariateConditional(y, [x, group], "c", "cu", "cv_ml")
    assert model.search["converged"]
    assert model.bw[2] < 1e-9

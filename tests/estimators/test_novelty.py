"""Novelty, and the warning that it sets off."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, ExtrapolationWarning, plot
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

pytestmark = pytest.mark.filterwarnings("error::condens.ExtrapolationWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_it_is_the_distance_in_bandwidths_over_the_largest_among_the_rows(rng):
    X, new = rng.normal(size=(200, 2)), 2 * rng.normal(size=(30, 2))
    widths = np.array([0.2, 0.7])
    # Copies of a row are not its neighbours.
    model = ConditionalKDE(bandwidth=(widths, 1)).fit(np.r_[X, X], rng.normal(size=400))
    largest = np.sort(cdist(X / widths, X / widths))[:, 1].max()
    expected = cdist(new / widths, X / widths).min(axis=1) / largest
    assert_allclose(model.novelty(new), expected)
    assert_allclose(pickle.loads(pickle.dumps(model)).novelty(new), expected)


@pytest.mark.parametrize("estimator", [ConditionalKDE, AdaptiveConditionalKDE])
def test_it_grows_beyond_the_data_and_ignores_what_is_missing(rng, estimator):
    x = np.arange(100.0)
    table = {"x": x, "town": ["north", "south"] * 50}
    model = estimator().fit(table, x + rng.normal(size=100))
    novelty = model.novelty({"x": [3, 3.5, 101, 149, np.nan], "town": ["north"] * 5})
    assert_allclose(novelty, [0, 0.5, 2, 50, 0], atol=1e-9)


def test_categories_alone_have_none(rng):
    model = ConditionalKDE().fit({"town": ["north", "south"] * 50}, rng.normal(size=100))
    assert model.novelty({"town": ["north"]}).tolist() == [0]


@pytest.mark.parametrize(("rows", "far"), [(0, 10.3), (0, 50), (1000, 50), (20_000, 50)])
def test_a_rule_warns_once_far_from_the_rows(rng, rows, far):
    x = rng.uniform(0, 10, 1000)
    model = ConditionalKDE().fit(x, 2 * x + rng.normal(size=1000))
    new = np.append(rng.uniform(0, 10, rows), far)
    with pytest.warns(ExtrapolationWarning, match="far from") as caught:
        model.predict_dist(new)
    assert [warning.filename for warning in caught] == [__file__]
    model.set_params(bandwidth=model.bandwidth_).fit(x, 2 * x).predict_dist(new)


@pytest.mark.parametrize("law", ["uniform", "normal", "exponential", "lognormal"])
@pytest.mark.parametrize("columns", [1, 3])
def test_ordinary_rows_do_not_warn(rng, law, columns):
    for _ in range(5):
        X = getattr(rng, law)(size=(600, columns))
        model = ConditionalKDE().fit(X[:400], X[:400].sum(axis=1) + rng.normal(size=400))
        assert np.mean(model.novelty(X[400:]) > 1) < 0.05
        model.predict_dist(X[400:])


@pytest.mark.parametrize("law", ["normal", "lognormal"])
def test_large_batches_of_ordinary_rows_hardly_ever_warn(rng, law):
    warned = 0
    for _ in range(100):
        x = getattr(rng, law)(size=1100)
        model = ConditionalKDE(bandwidth="normal_reference").fit(x[:100], rng.normal(size=100))
        try:
            model.predict_dist(x[100:])
        except ExtrapolationWarning:
            warned += 1
    assert warned <= 2


def test_new_subjects_are_ordinary_rows(rng):
    traits, who = rng.normal(size=(200, 2)), np.arange(500) % 100
    X = traits[who] + rng.normal(size=(500, 2)) / 1000
    model = ConditionalKDE().fit(X, X.sum(axis=1) + rng.normal(size=100)[who])
    assert np.mean(model.novelty(traits[100:]) > 1) < 0.05


@pytest.mark.parametrize(("far_subjects", "warns"), [(1, False), (20, True)])
def test_the_visits_of_a_far_subject_count_once(rng, far_subjects, warns):
    who = np.arange(400) // 10
    model = ConditionalKDE().fit(who + 0.5, who + rng.normal(size=400), groups=who)
    new = np.where(who < far_subjects, 45.0, who)
    assert model.novelty(new).max() == pytest.approx(5.5)
    with pytest.warns(ExtrapolationWarning) if warns else nullcontext():
        model.predict_dist(new)
    with pytest.warns(ExtrapolationWarning):
        model.predict_dist([45.0])


def test_plots_across_a_gap_do_not_warn(rng):
    x = rng.random(600) + 20 * (np.arange(600) % 2)
    model = ConditionalKDE().fit(x, np.sin(6 * x) + rng.normal(size=600) / 5)
    for draw in (plot.heatmap, plot.hdr, plot.stacked, plot.slices):
        draw(model)

"""Dependent rows are found and hidden together, and rows that only look dependent are not."""

import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE
from condens.datasets import load_geyser
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_validate

from tests.support.designs import DESIGNS


def coverage(model, X, y):
    lower, upper = model.predict_dist(X).interval(0.9)
    return np.mean((lower <= y) & (y <= upper))


def persistent(rng, n, correlation):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], rng.normal(size=n))


class Subjects:
    """Three traits for each subject, and a level of y that is the subject's own."""

    def __init__(self, rng, jitter=0.0, covariate=False):
        self.rng, self.jitter, self.covariate = rng, jitter, covariate
        self.traits, self.levels = rng.normal(size=(1000, 3)), rng.normal(size=1000)

    def visits(self, who):
        X = self.traits[who] + self.jitter * self.rng.normal(size=(len(who), 3))
        y = X[:, 0] + self.levels[who] + 0.3 * self.rng.normal(size=len(who))
        if not self.covariate:
            return X, y
        dose = self.rng.normal(size=len(who))
        return np.c_[X, dose], y + dose

    def coverage_of_new_ones(self, model):
        return coverage(model, *self.visits(np.arange(500, 1000)))


@pytest.mark.parametrize(
    ("visits", "options"),
    [(5, {}), (2, {}), (25, {}), (5, {"jitter": 0.05}), (5, {"covariate": True})],
)
def test_shuffled_visits_are_found_as_clumps(rng, visits, options):
    subjects = Subjects(rng, **options)
    X, y = subjects.visits(rng.permutation(1000) // visits)
    model = ConditionalKDE().fit(X, y)
    assert model.search_.dependence == "clumps"
    assert model.search_.groups == pytest.approx(1000 / visits, rel=0.25)
    assert subjects.coverage_of_new_ones(model) > 0.8
    assert subjects.coverage_of_new_ones(ConditionalKDE(gap=0).fit(X, y)) < 0.7


@pytest.mark.usefixtures("small_samples")
def test_clumps_are_found_from_a_sample_of_the_rows(rng):
    subjects = Subjects(rng)
    model = ConditionalKDE().fit(*subjects.visits(rng.permutation(6000) // 30))
    assert model.search_.groups == pytest.approx(200, rel=0.1)
    assert subjects.coverage_of_new_ones(model) > 0.8


@pytest.mark.parametrize(
    ("order", "kind"), [("subject", "series"), ("time", "panel"), ("time, with holes", "panel")]
)
def test_a_panel_whose_traits_drift_is_found_by_its_order(rng, order, kind):
    subjects = Subjects(rng, jitter=0.2)
    who, year = np.divmod(np.arange(1000), 10)
    rows = np.arange(1000) if order == "subject" else np.argsort(year, kind="stable")
    if order == "time, with holes":
        rows = rows[rng.random(1000) > 0.1]
    X, y = subjects.visits(who[rows])
    model = ConditionalKDE().fit(np.c_[X, year[rows]], y)
    assert model.search_.dependence == kind
    X, y = subjects.visits(np.arange(500, 1000))
    assert coverage(model, np.c_[X, year[:500]], y) > 0.8


def test_a_panel_that_grows_with_the_visit_is_no_panel_in_order_of_time(rng):
    who, visit = np.divmod(np.arange(900), 15)
    X, y = Subjects(rng).visits(who)
    age = visit + rng.normal(size=900)
    search = ConditionalKDE().fit(np.c_[X, age], y + visit).search_
    assert (search.dependence, search.groups) == ("series", 0)
    assert search.gap >= 7


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
def test_a_shuffled_panel_that_drifts_is_found_by_its_voids(rng, rule):
    visits, columns = 25, 4

    def panel(count):
        paths = rng.normal(size=(count, visits, columns)).cumsum(axis=1) / 10
        X = rng.normal(size=(count, 1, columns)) + paths
        y = X[..., 0] + rng.normal(size=(count, 1)) + 0.3 * rng.normal(size=(count, visits))
        order = rng.permutation(y.size)
        return X.reshape(-1, columns)[order], y.ravel()[order]

    train, test = panel(40), panel(200)
    model = ConditionalKDE(bandwidth=rule).fit(*train)
    assert model.search_.dependence == "clusters"
    assert coverage(model, *test) > 0.8
    assert coverage(ConditionalKDE(gap=0).fit(*train), *test) < 0.6


@pytest.mark.parametrize("law", ["uniform", "normal", "lognormal"])
@pytest.mark.parametrize("columns", [2, 3])
def test_independent_rows_of_a_fine_function_are_no_panel(rng, law, columns):
    X = getattr(rng, law)(size=(600, columns))
    y = np.sin(2 * X / X.std()).prod(axis=1) + 0.03 * rng.normal(size=600)
    assert ConditionalKDE().fit(X, y).search_.dependence == "independent"


@pytest.mark.parametrize("design", ["doses", "curve", "transects"])
def test_independent_rows_with_voids_between_them_are_no_panel(rng, design):
    x = rng.uniform(-1, 1, 600)
    other = {
        "doses": rng.choice(np.geomspace(0.05, 2, 12), 600),
        "curve": np.sin(4 * x),
        "transects": rng.choice(rng.uniform(-1, 1, 15), 600) + 0.003 * rng.normal(size=600),
    }[design]
    y = np.sin(3 * x) + np.cos(3 * other) + 0.02 * rng.normal(size=600)
    assert ConditionalKDE().fit(np.column_stack([x, other]), y).search_.dependence == "independent"


def test_a_short_series_gets_a_gap_too(rng):
    gains = []
    for _ in range(40):
        x = persistent(rng, 140, 0.8)
        y = x + persistent(rng, 140, 0.7)
        naive, careful = (ConditionalKDE(gap=gap).fit(x[:30], y[:30]) for gap in (0, "auto"))
        new = x[30:].clip(x[:30].min(), x[:30].max()), y[30:]
        gains.append(coverage(careful, *new) - coverage(naive, *new))
    assert np.mean(gains) > 0.03


def test_a_series_gets_a_gap(rng):
    X = np.column_stack([persistent(rng, 4000, 0.98) for _ in range(3)])
    y = X[:, 0] + 0.5 * persistent(rng, 4000, 0.95)
    naive, careful = (ConditionalKDE(gap=gap).fit(X[:1000], y[:1000]) for gap in (0, "auto"))
    assert careful.search_.dependence == "series"
    assert 10 <= careful.search_.gap <= 60
    assert careful.score(X[1000:], y[1000:]) > naive.score(X[1000:], y[1000:]) + 0.3


def test_given_groups_are_hidden_whole_and_can_be_routed(rng):
    subjects = Subjects(rng, jitter=0.2)
    who = rng.permutation(1000) // 10
    X, y = subjects.visits(who)
    model = ConditionalKDE().fit(X, y, groups=[f"patient {number}" for number in who])
    assert (model.search_.dependence, model.search_.groups) == ("groups", 100)
    assert subjects.coverage_of_new_ones(model) > 0.8
    with config_context(enable_metadata_routing=True):
        routed = ConditionalKDE().set_fit_request(groups=True)
        folds = cross_validate(
            routed, X, y, cv=GroupKFold(2), params={"groups": who}, return_estimator=True
        )
    assert [fit.search_.groups for fit in folds["estimator"]] == [50, 50]


@pytest.mark.parametrize("key", ["x", "y", "kind", ["kind", "x"], ["kind", "y"]])
def test_sorting_independent_rows_changes_nothing(rng, key):
    x, kind = rng.normal(size=600), rng.integers(4, size=600)
    table = pd.DataFrame({"x": x, "square": x * x, "near": x + kind + rng.normal(size=600) / 5})
    table = table.assign(kind=kind.astype(str), y=np.sin(2 * x) + kind + rng.normal(size=600) / 3)
    ordered = table.sort_values(key, kind="stable")
    plain, model = (ConditionalKDE().fit(t.drop(columns="y"), t["y"]) for t in (table, ordered))
    assert model.search_.dependence == "independent"
    assert_allclose(model.bandwidth_y_, plain.bandwidth_y_, rtol=1e-3)


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("decimals", [1, 15])
def test_the_designs_are_independent_even_if_rounded(rng, name, decimals):
    x, y = DESIGNS[name].sample(500, rng)
    assert ConditionalKDE().fit(x.round(decimals), y).search_.dependence == "independent"


@pytest.mark.filterwarnings("error")
def test_values_that_differ_only_in_their_last_digits_divide_nothing_by_zero(rng):
    x = rng.integers(1, 4, 200) + rng.random(200) * 1e-15
    assert np.isfinite(ConditionalKDE().fit(x, x + rng.normal(size=200)).bandwidth_x_)


def test_a_grid_with_replicates_and_the_geyser_are_independent(rng):
    grid = rng.permutation(np.indices((10, 10)).reshape(2, -1).T.repeat(4, axis=0))
    y = np.sin(grid).sum(axis=1) + rng.normal(size=400) / 10
    assert ConditionalKDE().fit(grid, y).search_.dependence == "independent"
    assert ConditionalKDE().fit(*load_geyser()).search_.dependence == "independent"


@pytest.mark.parametrize(("rows", "columns", "runs"), [(8, 1, 60), (30, 5, 30), (100, 50, 6)])
def test_intervals_hold_with_few_rows(rng, rows, columns, runs):
    covered, widths = [], []
    for _ in range(runs):
        X = rng.normal(size=(rows + 100, columns))
        y = X[:, 0] + rng.normal(size=rows + 100)
        model = ConditionalKDE().fit(X[:rows], y[:rows])
        covered.append(coverage(model, X[rows:], y[rows:]))
        widths.append(np.diff(model.predict_dist(X[rows:]).interval(0.9), axis=0).mean())
    assert 0.83 < np.mean(covered) < 0.95
    # Ignoring x gives 4.7.
    assert np.median(widths) < (5.5 if rows < 10 else 4.7)

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from condens import ConvergenceWarning, NoEstimateError, NotIdentifiedError, demix
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support.demix_designs import DESIGNS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

S, E, M = DESIGNS.values()
EXPONENTIAL = demix.Exponential()


def one_investor(n, scale=1.0):
    """Draws from p ∝ (1 + x/scale) exp(-x/scale), which is the market of ξ = 1/scale."""
    rng = np.random.default_rng(0)
    return scale * rng.gamma(rng.integers(1, 3, n))


@pytest.fixture(scope="module")
def x():
    return E.sample(10_000, 1)


@pytest.fixture(scope="module")
def mix(x):
    return E.fit(x)


@pytest.mark.parametrize(("name", "bound"), [("S", 0.2), ("E", 0.16), ("M", 0.3)])
def test_the_default_is_accurate_and_its_intervals_cover(name, bound):
    design = DESIGNS[name]
    fits = [design.fit(design.sample(10_000, seed)) for seed in range(20)]
    assert np.mean([design.wasserstein(fit) for fit in fits]) < bound
    assert np.mean([design.weight_error(fit) for fit in fits]) < 0.025
    lower, upper = np.transpose([fit.interval() for fit in fits]) - design.investors.mean()
    assert np.sum((lower < 0) & (upper > 0)) >= 17


@pytest.mark.parametrize("method", ["mle", "least_squares", "closed_form", "iteration"])
def test_every_method_finds_the_switchers(method):
    mix = S.fit(S.sample(10**6, 0), method=method)
    assert S.wasserstein(mix) < 0.07
    assert mix.masses.min() >= 0
    assert_allclose([mix.masses.sum(), *mix.cdf([0, 4])], [1, 0, 1])
    assert mix.max_log_likelihood >= mix.log_likelihood


@pytest.mark.parametrize("method", ["mle", "least_squares"])
def test_a_long_tail_and_a_far_flung_range(method):
    near, far = (
        demix.fit_sample(one_investor(10**5), stats.expon(), EXPONENTIAL, (0, 3), ends, method)
        for ends in [(0, 30), (-5, 1e6)]
    )
    assert near.mean() == pytest.approx(1, abs=0.06)
    assert far.mean() == pytest.approx(near.mean(), abs=1e-3)


def test_a_sample_that_spans_many_orders_of_magnitude():
    # q is lognormal with σ = 4, and x q(x) is the same law shifted by σ² in log x.
    rng, xi = np.random.default_rng(0), np.exp(-8)
    x = rng.lognormal(16 * rng.integers(0, 2, 100_000), 4)
    mix = demix.fit_sample(x, stats.lognorm(4), EXPONENTIAL, (0, 3 * xi))
    at = np.array([1, 1e3, 1e5, 1e7])
    assert_allclose(mix.weight(at), 1 + xi * at, rtol=0.1)


def test_the_slides_iteration_says_when_it_goes_astray():
    with pytest.warns(ConvergenceWarning, match="found no maximum"):
        mix = E.fit(E.sample(100_000, 0), method="iteration")
    assert "found no maximum" in mix.summary()


def test_investors_who_fill_little_of_the_support_get_a_finer_grid():
    mix = demix.fit_sample(one_investor(10_000, 10), stats.expon(scale=10), EXPONENTIAL, (0, 4))
    lower, upper = mix.interval()
    assert len(mix.grid) > 30
    assert lower < mix.mean() < upper
    assert lower < 0.1 < upper


def test_intervals_are_not_held_to_the_grid(x, mix):
    assert_allclose(E.fit(x, grid_size=2).interval(), mix.interval(), atol=0.005)


def test_intervals_nest_and_transform(mix):
    (a, b), (c, d) = mix.interval(level=0.99), mix.interval(level=0.5)
    assert a < c < mix.mean() < d < b
    assert_allclose(mix.interval(lambda xi: 5 - 2 * xi, 0.99), [5 - 2 * b, 5 - 2 * a], atol=2e-3)
    assert mix.interval(lambda xi: 3) == (3, 3)
    assert mix.interval(lambda xi: xi <= 1.5) == mix.band(1.5)
    assert_array_equal(mix.band([[0, 9]]), [[[0, 1]], [[0, 1]]])


def test_the_weight_is_that_of_the_masses(mix):
    u = np.linspace(0, 1.4, 9)
    outcomes = np.expm1(np.outer(u, mix.grid)) / mix.grid @ mix.masses
    assert_allclose(mix.weight(outcomes), np.exp(np.outer(u, mix.grid)) @ mix.masses, rtol=1e-6)
    assert_allclose(mix.utility(outcomes), u, atol=1e-9)
    assert_array_equal(np.isnan(mix.weight([-0.1, 0, 5, 5.1])), [True, False, False, True])


def test_what_must_not_matter(x, mix):
    frozen = x.copy()
    frozen.flags.writeable = False
    for same in [frozen, x[::-1], list(x), pd.DataFrame({"x": x}), pl.Series(x)]:
        assert_array_equal(E.fit(same).masses, mix.masses)
    assert_allclose(E.fit(x.astype(np.float32)).masses, mix.masses, atol=1e-4)
    for unit in [1e-6, 1e6]:
        support, x_range = np.divide(E.support, unit), (0, 5 * unit)
        scaled = demix.fit_sample(x * unit, stats.expon(scale=unit), EXPONENTIAL, support, x_range)
        assert_allclose(scaled.masses, mix.masses, atol=1e-6)
    new_interface = stats.make_distribution(stats.gamma)(a=1)
    assert_allclose(
        demix.fit_sample(x, new_interface, EXPONENTIAL, E.support, E.x_range).masses,
        mix.masses,
        atol=1e-6,
    )
    assert E.fit(x, restarts=3).mean() == pytest.approx(mix.mean(), abs=0.01)


@pytest.mark.parametrize(("name", "digits"), [("S", 0), ("E", 0), ("E", 1), ("M", 1)])
def test_rounded_data_give_the_same_answer_and_no_false_alarm(name, digits):
    design = DESIGNS[name]
    x = design.sample(10**6, 0)
    mix = design.fit(x.round(digits))
    assert mix.mean() == pytest.approx(design.fit(x).mean(), abs=0.03)
    lower, upper = mix.interval()
    assert lower < design.investors.mean() < upper


@pytest.mark.parametrize("method", ["least_squares", "closed_form"])
def test_the_other_methods_take_rounded_data(method):
    assert S.wasserstein(S.fit(S.sample(10**6, 0).round(1), method=method)) < 0.07


def test_outcomes_capped_at_a_limit_are_a_misfit(x):
    with pytest.warns(UserWarning, match="No mixture"):
        demix.fit_sample(np.minimum(x, 3), E.q, EXPONENTIAL, E.support)


def test_a_vast_support_is_refused_where_the_search_fails(x):
    assert demix.fit_sample(x, E.q, EXPONENTIAL, (0, 30)).mean() == pytest.approx(7 / 6, abs=0.2)
    with pytest.raises(NoEstimateError, match="too wide"):
        demix.fit_sample(x, E.q, EXPONENTIAL, (0, 1000))


@pytest.mark.parametrize("design", [S, E], ids="SE")
def test_the_cdf_has_the_mean_of_the_masses(design):
    mix, (lower, upper) = design.fit(design.sample(1000, 0)), design.support
    xi = np.linspace(lower, upper, 100_001)
    assert upper - np.trapezoid(mix.cdf(xi), xi) == pytest.approx(mix.mean(), abs=1e-4)
    assert_allclose(mix.cdf([-np.inf, np.nan, np.inf]), [0, np.nan, 1])


def test_data_far_in_the_tail_of_q():
    rng = np.random.default_rng(0)
    mix = demix.fit_sample(50 + rng.exponential(size=1000), stats.expon(), EXPONENTIAL, (0.5, 1))
    assert mix.interval() == (0.5, 1)


@pytest.mark.parametrize("method", ["mle", "least_squares"])
def test_two_observations_determine_nothing(x, method):
    assert E.fit(x[:2], method=method).interval() == E.support


class Logarithmic(demix.Family):
    def inverse_utility(self, u, xi):
        return np.expm1(u * xi) / xi


class Branches(demix.TwoBranches):
    def branches(self, u):
        return S.family.branches(u)


def test_families_of_the_users_own(x, mix):
    own = demix.fit_sample(x, E.q, Logarithmic(), E.support, E.x_range)
    assert_allclose(own.masses, mix.masses, atol=1e-4)
    x = S.sample(10_000, 0)
    for method in ["mle", "closed_form"]:
        own = demix.fit_sample(x, S.q, Branches(), S.support, S.x_range, method)
        assert_allclose(own.masses, S.fit(x, method=method).masses, atol=1e-4)


@pytest.mark.parametrize("method", ["mle", "least_squares", "closed_form", "iteration"])
def test_switching_needs_an_anchor_when_the_data_start_late(method):
    x = S.sample(10**5, 0)
    late = (x[x > 10], S.q, S.family, S.support, (10, 30), method)
    with pytest.raises(NotIdentifiedError, match="anchor is missing"):
        demix.fit_sample(*late)
    mix = demix.fit_sample(*late, anchor=(S.psi(7), 7, 1 / S.slope(7)))
    assert_allclose(mix.cdf([1.5, 2, 3]), S.investors.cdf([1.5, 2, 3]), atol=0.1)
    assert "not identified" in mix.summary()
    if method != "closed_form":
        assert_allclose([mix.utility(S.psi(7)), mix.weight(S.psi(7))], [7, S.slope(7)], rtol=1e-5)


def test_least_squares_needs_an_anchor_away_from_zero():
    x = M.sample(10_000, 0)
    with pytest.raises(NotIdentifiedError, match="needs an anchor"):
        M.fit(x, method="least_squares")
    mix = M.fit(x, method="least_squares", anchor=(M.psi(0.6), 0.6, 1 / M.slope(0.6)))
    assert mix.mean() == pytest.approx(7 / 6, abs=0.01)


def test_no_switch_within_the_data():
    with pytest.raises(NotIdentifiedError, match=r"No switch .* 7\.165685"):
        demix.fit_sample(M.sample(1000, 0), M.q, S.family, S.support, (0.4, 30))


def test_an_integer_power_gives_moments_and_no_distribution():
    u = np.linspace(0, 5, 5001)
    slope = 1 + 2 * 0.4 * u + 0.19 * u**2  # Eξ = 0.4 and Eξ² = 0.19
    outcomes = u + 0.4 * u**2 + 0.19 * u**3 / 3
    cdf = np.cumsum(np.exp(-outcomes) * slope**2)
    x = np.interp(np.random.default_rng(0).random(200_000), cdf / cdf[-1], outcomes)
    fit = demix.fit_sample(x, stats.expon(), demix.Power(3), (0, 1))
    assert isinstance(fit, demix.Moments)
    assert_allclose(fit.moments, [0.4, 0.19], atol=0.03)
    assert "only the first 2 moments" in fit.summary()
    assert not fit.plot().lines
    for ask in [lambda: fit.masses, lambda: fit.grid, lambda: fit.cdf(0.5)]:
        with pytest.raises(NotIdentifiedError, match="first 2 moments"):
            ask()


@pytest.mark.parametrize("family", [EXPONENTIAL, demix.Power(2.5)], ids=repr)
def test_a_hump_is_reported(family):
    x = M.q.rvs(20_000, random_state=0)
    kept = np.random.default_rng(0).random(len(x)) < 0.6 - 0.25 * np.sin(8 * (x - 1))
    with pytest.warns(UserWarning, match="hump"):
        assert "hump" in demix.fit_sample(x[kept], M.q, family, (0, 3)).summary()


def test_a_wrong_support_is_reported(x):
    with pytest.warns(UserWarning, match="No mixture"):
        demix.fit_sample(x, E.q, EXPONENTIAL, (5, 6))


def test_summary_and_plot(x, mix):
    assert "penalty and the grid" in " ".join(mix.summary().as_text().split())
    assert f"{mix.interval()[1]:.4f}" in mix.summary()
    assert "rough" in E.fit(x, penalty=0).summary()
    ax = mix.plot()
    assert_allclose(ax.lines[0].get_ydata(), mix.cdf(ax.lines[0].get_xdata()))
    assert len(ax.collections) == 1


@pytest.mark.parametrize("anchor", [None, (S.psi(7), 7, 1 / S.slope(7))])
def test_a_saved_fit_holds_plain_arrays_and_a_version(anchor):
    mix = S.fit(S.sample(10_000, 0), anchor=anchor)
    saved = pickle.dumps(mix)
    assert b"condens.demix._" not in saved
    copy = pickle.loads(saved)
    assert copy.summary().as_text() == mix.summary().as_text()
    assert copy.weight(9.0) == mix.weight(9.0)
    with pytest.raises(ValueError, match="upgrade condens"):
        copy.__setstate__(mix.__getstate__() | {"format": 99})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [1, np.nan, 2]}, "x must be finite.* but has 1"),
        ({"x": np.ma.masked_greater([1.0, 2, 3], 2)}, "x must be finite.* but has 1"),
        ({"x": ["a", "b"]}, "x must hold real numbers"),
        ({"x": np.ones((5, 2))}, "one column"),
        ({"x": []}, "at least 2"),
        ({"x": [1, 1, 1]}, "x must vary"),
        ({"x": [-1, 1]}, "beyond q's support"),
        ({"x": [900, 901]}, "same units"),
        ({"x": [1, 2, 9999]}, "value 9999, where q has no mass"),
        ({"x": [0.5, 1.5, 2.5] * 9, "q": stats.rv_histogram(([1, 0, 1], range(4)))}, "value 1.5"),
        ({"x_range": (0, 1)}, "beyond x_range"),
        ({"x_range": (0, np.inf)}, "x_range must be finite"),
        ({"q": stats.poisson(2)}, "continuous"),
        ({"q": np.exp}, "SciPy distribution"),
        ({"family": demix.Exponential}, "family must be"),
        ({"support": (2, 1)}, "lower < upper"),
        ({"support": (-1, 1)}, "ξ = -1 has no utility"),
        ({"method": "em"}, "'mle', 'least_squares'"),
        ({"method": "closed_form"}, "Only a switching family"),
        ({"method": "iteration", "penalty": 1}, "takes no penalty"),
        ({"penalty": -1}, "negative"),
        ({"grid_size": 10**6}, "2 to 500"),
        ({"anchor": 1.0}, "anchor must be"),
        ({"anchor": (1, 5, 1)}, "No mixture .* has the anchor"),
    ],
)
def test_bad_input(change, message):
    arguments = {"x": [0.5, 1, 2], "q": E.q, "family": EXPONENTIAL, "support": (0, 2)}
    with pytest.raises(ValueError, match=message):
        demix.fit_sample(**arguments | change)


def test_the_import_is_light():
    heavy = {"sklearn", "pandas", "matplotlib", "arch", "dask", "condens.finance"}
    script = f"import sys, condens.demix; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

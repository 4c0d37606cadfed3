import pickle
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from condens import NoEstimateError, demix, finance
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

EXAMPLE = Path(__file__).parents[2] / "examples" / "investors.py"
R = np.linspace(0.8, 1.2, 201)


@dataclass
class Kernel:
    function: Any
    support: tuple = (0.8, 1.2)

    def __call__(self, returns):
        return self.function(np.asarray(returns))


HUMP = Kernel(lambda R: np.exp(0.5 * np.tanh(25 * (R - 1)) - 3 * (R - 1)))


def test_known_switchers_are_recovered():
    # Each branch has log g' linear in u, and those who switch are Beta(3, 3) over u in ±0.05.
    u = np.linspace(-0.2, 0.2, 40_001)
    share = stats.beta(3, 3, loc=-0.05, scale=0.1).cdf(u)
    slope = (1 - share) * np.exp(0.3 * u) + share * 0.5 * np.exp(0.6 * u)
    returns = 0.8 + np.cumsum(slope) * 1e-5
    kernel = Kernel(lambda R: 1 / np.interp(R, returns, slope), (returns[0], returns[-1]))
    investors = demix.investors(kernel)
    assert_allclose(investors.family.log_slopes, [0.3, 0.6], rtol=0.01)
    assert_allclose(investors.share(returns), share, atol=0.003)
    assert investors.quantile(0.5) == pytest.approx(returns[20_000], abs=2e-4)


def test_the_investors_add_up_to_the_market():
    investors = demix.investors(HUMP)
    family, utility = investors.family, investors.utility
    levels = (np.arange(2000) + 0.5) / 2000
    xi = family.gap(utility(investors.quantile(levels)))
    u = utility(R)[:, None]
    assert_allclose(family.inverse_utility(u, xi).mean(axis=1), R, atol=1e-6)
    assert_allclose(1 / family.slope(u, xi).mean(axis=1), HUMP(R), rtol=1e-3)
    assert investors.misfit < 1e-9
    assert np.all(np.diff(family.gap(utility.u)) > 0)
    assert_allclose(family.switch_point(family.support[0]), investors.zone[0])


def test_the_band_holds_the_fit_and_the_one_at_slope_zero():
    investors = demix.investors(HUMP)
    trough, peak = 1 / HUMP(investors.zone)
    flat = (trough - 1 / HUMP(np.clip(R, *investors.zone))) / (trough - peak)
    assert_allclose(investors.share(R, flat=True), flat, atol=1e-5)
    lower, upper = investors.band(R)
    for share in (investors.share(R), investors.share(R, flat=True)):
        assert np.all((lower <= share) & (share <= upper))
    assert (upper - lower).max() > 0.05
    assert_array_equal(investors.share([0.7, 0.8, 1.2, 1.3]), [np.nan, 0, 1, np.nan])
    assert_allclose(investors.quantile([0, 1]), investors.zone)


def test_the_anchor_does_not_matter():
    utility = demix.market_utility(np.ones_like, HUMP, anchor=(0.9, 40, 7), x_range=HUMP.support)
    assert_allclose(demix.investors(utility).share(R), demix.investors(HUMP).share(R), atol=1e-8)
    assert demix.Switching.from_market(utility).zone == demix.Switching.from_market(HUMP).zone


def test_the_markets_family_serves_a_fit():
    investors, q = demix.investors(HUMP), stats.uniform(0.8, 0.4)
    family, utility = investors.family, investors.utility
    cdf = np.cumsum(1 / HUMP(utility.x))
    x = np.interp(np.random.default_rng(0).random(10**6), cdf / cdf[-1], utility.x)
    for mix in [
        demix.fit_sample(x, q, family, family.support),
        demix.fit_curve(utility(R), R, family, family.support),
    ]:
        assert_allclose(mix.cdf(family.gap(utility(R))), investors.share(R), atol=0.03)


@pytest.mark.parametrize("function", [np.ones_like, lambda R: R**-3])
def test_a_kernel_that_never_rises_has_no_switchers(function):
    investors = demix.investors(Kernel(function))
    assert investors.zone is None
    assert not investors.share(R).any()
    assert "no investor switches" in investors.summary()
    assert "nobody switches" in investors.plot().get_legend().get_texts()[0].get_text()
    for ask in [
        lambda: investors.quantile(0.5),
        lambda: demix.Switching.from_market(Kernel(function)),
    ]:
        with pytest.raises(NoEstimateError, match="never rises"):
            ask()


def test_a_rise_that_reaches_the_edge_has_slope_zero_there():
    investors = demix.investors(Kernel(lambda R: 1 + 30 * (R - 0.95) ** 2))
    assert investors.family.log_slopes[0] > 0 == investors.family.log_slopes[1]
    assert "reaches the edge" in investors.summary()


def test_a_dip_within_the_rise_is_a_misfit_and_nobody_switches_back():
    investors = demix.investors(Kernel(lambda R: HUMP(R) * (1 + 0.1 * np.sin(150 * R))))
    assert np.all(np.diff(investors.shares) >= 0)
    assert investors.misfit > 0.01


def test_the_wrong_object_is_named():
    with pytest.raises(ValueError, match="Expected a pricing kernel"):
        demix.investors(np.exp)


def test_of_a_kernels_methods_only_its_utility_stands_for_it():
    class Estimated(Kernel):
        def utility(self, returns): ...
        def risk_aversion(self, returns): ...

    kernel = Estimated(HUMP)
    assert demix.investors(kernel.utility).zone == demix.investors(HUMP).zone
    with pytest.raises(ValueError, match="Expected a pricing kernel"):
        demix.investors(kernel.risk_aversion)


@pytest.mark.parametrize(
    ("pvalue", "verdict"),
    [(0.004, "The hump is significant (p = 0.004)"), (0.65, "No hump to explain (p = 0.65)")],
)
def test_it_says_first_whether_there_is_a_hump(pvalue, verdict):
    kernel = Kernel(HUMP)
    kernel.test_monotone = lambda: SimpleNamespace(pvalue=pvalue)
    investors = pickle.loads(pickle.dumps(demix.investors(kernel)))
    assert investors.pvalue == pvalue
    assert repr(investors).startswith(f"<{verdict}")
    assert str(investors.summary()).lstrip().startswith(verdict)


def test_a_generated_market():
    market = finance.simulate_market("hump", 30)
    q = finance.mixture_density(finance.OptionChain.from_frame(market.quotes), 30)
    kernel = finance.pricing_kernel(q, finance.physical_density(market.closes, 30))
    investors = pickle.loads(pickle.dumps(kernel.investors()))
    truth = demix.investors(Kernel(market.kernel, kernel.support))
    assert investors.quantile(0.5) == pytest.approx(truth.quantile(0.5), abs=0.02)
    assert investors.rise == pytest.approx(kernel.rise, rel=1e-3)
    assert_allclose(investors.utility(kernel.support), kernel.utility(kernel.support), atol=1e-6)
    assert demix.Switching.from_market(kernel.utility).zone == investors.zone
    assert len(investors.plot().lines) == 2


def run_example(monkeypatch, capsys, picture, *arguments):
    monkeypatch.delenv("CONDENS_DATA", raising=False)
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--picture", str(picture), *arguments])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert picture.stat().st_size > 10_000
    return capsys.readouterr().out


def test_the_example_without_market_files(monkeypatch, capsys, tmp_path):
    text = run_example(monkeypatch, capsys, tmp_path / "story.png", str(tmp_path))
    assert "Generated market" in text
    assert "100%" in text


def test_the_example_on_the_dax(monkeypatch, capsys, tmp_path, outside_data):
    text = run_example(monkeypatch, capsys, tmp_path / "story.png", str(outside_data))
    assert text.startswith("DAX")
    assert "100%" in text

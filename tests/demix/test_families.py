import numpy as np
import pytest
from condens import demix
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad

from tests.support.demix_designs import DESIGNS

SLIDES = demix.Switching(2, 2.25, 2)
FAMILIES = [SLIDES, demix.Exponential(), demix.Power(3), demix.Power(1.5)]


class Linear(demix.TwoBranches):
    def branches(self, u):
        return u, 2 * u


class Wrapped(demix.Family):
    """A family that is known by its inverse utility alone."""

    def __init__(self, family):
        self.family = family

    def inverse_utility(self, u, xi):
        return self.family.inverse_utility(u, xi)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@given(x=st.floats(0, 40), xi=st.just(0.0) | st.floats(1e-12, 5))
def test_utility_inverts(family, x, xi):
    assert family.inverse_utility(family.utility(x, xi), xi) == pytest.approx(x, 1e-13, 1e-13)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_numerical_defaults_agree_with_the_formulas(family):
    x, xi = np.linspace(0, 30, 14)[:, None], np.array([0, 0.3, 2.0])
    u = family.utility(x, xi)
    assert_allclose(Wrapped(family).utility(x, xi), u, atol=1e-12)
    assert_allclose(Wrapped(family).slope(u, xi), family.slope(u, xi), rtol=1e-7)


def test_an_outcome_out_of_reach_has_no_utility():
    assert np.isnan(Wrapped(demix.Exponential()).utility(2.0, -1.0))


def test_switching_known_values():
    assert_allclose(SLIDES.utility([5, 20], 1), [3.352727615, 9.914454283], atol=1e-9)
    assert SLIDES.switch_point(0) == pytest.approx(7.165685, abs=1e-6)
    assert SLIDES.utility(0, 1) == pytest.approx(0, abs=1e-14)
    assert SLIDES.gap(7) == pytest.approx(2.421225095, abs=1e-9)
    assert SLIDES.share_switched(7, 2.155783208) == pytest.approx(0.953399703, abs=2e-9)

    def mixed(fn):
        density = DESIGNS["S"].investors.pdf
        return quad(lambda xi: fn(7, xi) * density(xi), 0, 4, points=[SLIDES.gap(7)])[0]

    for psi, slope in [(mixed(SLIDES.inverse_utility), mixed(SLIDES.slope)),
                       (DESIGNS["S"].psi(7), DESIGNS["S"].slope(7))]:  # fmt: skip
        assert_allclose([psi, slope], [13.414947768, 2.155783208], atol=1e-9)


def test_without_an_anchor_two_distributions_give_one_weight():
    xi = (np.arange(20_000) + 0.5) / 20_000
    first = (xi, np.full(len(xi), 1 / len(xi)))  # F(s) = s
    second = (np.append(-1e-9, xi * 8 / 9), np.append(0.5, first[1] / 2))  # 0.5 + 0.5625 s
    for (investors, masses), top in [(first, 0.65), (second, 0.87)]:
        u = np.linspace(0, top, 30)[:, None]
        x, weight = (fn(u, investors) @ masses for fn in (Linear().inverse_utility, Linear().slope))
        assert x[-1] == pytest.approx(1.09, abs=0.01)
        assert_allclose(weight / weight[0], np.sqrt(1 - x / 2), atol=1e-4)


def test_the_closed_form_needs_an_increasing_gap():
    with pytest.raises(ValueError, match="must increase"):
        SLIDES.share_switched(-4, 1)


def test_an_integer_power_sees_only_moments():
    def psi(alpha):
        g = demix.Power(alpha).inverse_utility
        return [g(1, [0.1, 0.5]) @ [0.25, 0.75], g(1, [0.3, 0.7]) @ [0.75, 0.25]]

    assert_allclose(psi(3), 1.463333, atol=1e-6)
    assert_allclose(psi(4), [1.8135, 1.8165])
    assert [demix.Power(alpha).identified_moments for alpha in (2, 3.0, 2.5)] == [1, 2, None]


def test_an_exponential_atom_has_a_linear_weight():
    family, x = demix.Exponential(), np.linspace(0, 9, 10)
    assert_allclose(family.slope(family.utility(x, 0.7), 0.7), 1 + 0.7 * x)


@pytest.mark.parametrize(
    ("family", "arguments", "message"),
    [
        (demix.Switching, (2.25, 2, 2), "alpha2 > alpha1 > 1"),
        (demix.Switching, (2, 3, 0), "c must be positive"),
        (demix.Power, (1,), "above 1"),
        (demix.Power, (np.nan,), "alpha must be one finite number"),
        (demix.Power, ("3",), "alpha must be one finite number"),
    ],
)
def test_bad_constants(family, arguments, message):
    with pytest.raises(ValueError, match=message):
        family(*arguments)

"""The risk-neutral density with no model behind it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import NotIdentifiedError, finance
from condens.finance import OptionChain, mixture_density
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support.markets import black, count_modes, quoted

STRIKE = np.arange(40, 140, 0.5)


def heston_quotes(model, days, strike=STRIKE):
    prices = {kind: model.price(strike, days / 365, 100, kind=kind) for kind in ("call", "put")}
    return pd.DataFrame({"strike": strike, "days": days, **prices})


def chain_of(quotes, **options):
    return OptionChain.from_frame(quotes, spot=100, rate=0, **options)


@pytest.mark.parametrize(("sigma", "days"), [(0.6, 60), (1.2, 60), (1.5, 40)])
def test_a_sharp_peak_is_one_peak(sigma, days):
    model = finance.Heston(v0=0.03, kappa=2, theta=0.04, sigma=sigma, rho=-0.8)
    q = mixture_density(chain_of(heston_quotes(model, days)), days)
    returns = np.linspace(*q.ppf([0.02, 0.98]), 200)
    assert_allclose(q.pdf(returns), model.pdf(returns, days / 365), rtol=0.07)
    assert count_modes(q) == 1


@pytest.mark.parametrize("step", [0.5, 2.5])
@pytest.mark.parametrize("seed", range(3))
def test_noise_makes_no_mode_and_hides_none(step, seed):
    strike = np.arange(70, 135, step)
    calm = black(100, strike, 1, 0.1)
    before_earnings = np.mean([black(end, strike, 1, 0.04) for end in (92, 108)], axis=0)
    for prices, modes in (calm, 1), (before_earnings, 2):
        quotes = quoted(strike, *prices, half_spread=0.04, rng=np.random.default_rng(seed))
        assert count_modes(mixture_density(chain_of(quotes, days=30), 30)) == modes


def test_the_stated_error_of_q_is_within_a_factor_of_two():
    strike = np.arange(70.0, 135)
    errors, stated = [], []
    for seed in range(12):
        quotes = quoted(strike, *black(100, strike, 1, 0.1), 0.05, np.random.default_rng(seed))
        q = mixture_density(chain_of(quotes, days=90), 90)
        central = np.abs(q.errors.x) < 0.15
        x = q.errors.x[central]
        errors.extend(q.law.pdf(x) - stats.norm.pdf(x, -0.005, 0.1))
        stated.extend(np.linalg.norm(q.errors.directions[central], axis=1))
    assert 0.5 < np.linalg.norm(stated) / np.linalg.norm(errors) < 2


def test_strikes_that_cover_little_of_the_law():
    model = finance.Heston(v0=0.055, kappa=3, theta=0.05, sigma=1.2, rho=-0.8)
    chain = chain_of(heston_quotes(model, 34, np.arange(99, 101.1, 0.25)))
    with pytest.raises(NotIdentifiedError, match=r"strikes from 99 to 101, which cover about 1\d%"):
        mixture_density(chain, 34)


def test_a_horizon_between_two_expiries():
    model = finance.Heston(v0=0.02, kappa=2, theta=0.05, sigma=0.6, rho=-0.7)
    thin = heston_quotes(model, 44, np.array([99.0, 100, 101]))
    chain = chain_of(pd.concat([heston_quotes(model, 30), thin, heston_quotes(model, 63)]))
    q = mixture_density(chain, 45)
    returns = np.linspace(0.8, 1.15)
    assert (q.days, q.expiry) == (45, None)
    assert_allclose(q.cdf(returns), model.density(45).cdf(returns), atol=0.005)
    assert_array_equal(pickle.loads(pickle.dumps(q)).pdf(returns), q.pdf(returns))
    with pytest.raises(ValueError, match=r"not between two.*\[30, 63\]"):
        mixture_density(chain, 70)


def test_a_horizon_within_half_a_day_is_that_expiry():
    model = finance.Heston(v0=0.04, kappa=2, theta=0.04, sigma=0.3, rho=-0.5)
    chain = chain_of(heston_quotes(model, 57.96))
    for days in 58, pd.Timedelta(days=58):
        assert mixture_density(chain, days).expiry is chain.expiries[0]
        assert finance.calibrate_heston(chain).density(days).expiry is chain.expiries[0]

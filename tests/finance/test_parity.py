"""Rates, forwards and early exercise."""

import numpy as np
import pandas as pd
import pytest
from condens import NotIdentifiedError
from condens.finance import OptionChain
from condens.finance._options.american import Carry, exercise_premium
from numpy.testing import assert_allclose

from tests.support.markets import american, black, quoted

STRIKE = np.arange(86.0, 117)


@pytest.mark.parametrize(
    ("years", "vol", "rate", "dividend_yield"),
    [(0.25, 0.12, 0.05, 0), (2, 0.2, 0.05, 0), (1, 0.3, 0.04, 0.04), (0.5, 0.2, 0.01, 0.06)],
)
def test_the_premium_agrees_with_a_tree(years, vol, rate, dividend_yield):
    forward = 100 * np.exp((rate - dividend_yield) * years)
    discount = np.exp(-rate * years)
    tree = american(100, STRIKE, years, vol, rate, dividend_yield)
    european = black(forward, STRIKE, years, vol, discount)
    ones = np.ones(len(STRIKE))
    carry = Carry(rate * years * ones, dividend_yield * years * ones)
    for side, expected in zip((1, -1), tree - european, strict=True):
        premium = exercise_premium(
            side * ones, np.log(STRIKE / forward), vol * years**0.5 * ones, carry
        )
        assert_allclose(discount * forward * premium, expected, atol=0.06)


@pytest.mark.parametrize("given", [{}, {"rate": 0.05}, {"exercise": "american"}], ids=str)
@pytest.mark.parametrize(
    ("days", "dividend_yield"),
    [(90, 0), (270, 0.05), (180, 0.02)],
    ids=["stock", "future", "yield"],
)
def test_american_quotes(days, dividend_yield, given):
    call, put = american(100, STRIKE, days / 365, 0.12, 0.05, dividend_yield).round(2)
    quotes = {"strike": STRIKE, "call": call, "put": put}
    chain = OptionChain.from_frame(quotes, spot=100, days=days, **given)
    expiry = chain.expiry(days)
    assert expiry.exercise == "american"
    assert f"{expiry.rate:.2%}  american" in repr(chain)
    assert expiry.rate == pytest.approx(0.05, abs=0.01)
    assert expiry.forward == pytest.approx(
        100 * np.exp((0.05 - dividend_yield) * days / 365), abs=0.06
    )
    assert expiry.atm_vol == pytest.approx(0.12, abs=0.0015)


@pytest.mark.parametrize(
    ("expiries", "ex_days", "amount"),
    [([30], [25], 1.5), ([60], [50], 0.75), ([9, 44, 135], [12, 103], 0.8), ([45, 170], [33], 3)],
)
def test_calls_that_will_be_exercised_for_a_dividend(expiries, ex_days, amount):
    cash = [(day / 365, amount) for day in ex_days]
    rng = np.random.default_rng(0)
    frames = []
    for days in expiries:
        prices = american(100, STRIKE, days / 365, 0.2, 0.05, cash=cash)
        frames.append(quoted(STRIKE, *prices, half_spread=0.03, rng=rng).assign(days=days))
    for expiry in OptionChain.from_frame(frames, spot=100).expiries:
        owed = sum(amount * np.exp(-0.05 * at) for at, _ in cash if at < expiry.maturity)
        assert expiry.exercise == "american"
        assert expiry.rate == pytest.approx(0.05, abs=0.02)  # As for a real fund.
        assert expiry.forward == pytest.approx(
            (100 - owed) * np.exp(0.05 * expiry.maturity), abs=0.15
        )
        assert expiry.atm_vol == pytest.approx(0.2, abs=0.004)


@pytest.mark.parametrize("given", [None, 0.0, 0.03, 0.07])
def test_european_quotes_stay_european_at_a_wrong_rate(given):
    quotes = quoted(STRIKE, *black(101, STRIKE, 0.5, 0.2, np.exp(-0.015)), half_spread=0.02)
    chain = OptionChain.from_frame(quotes, spot=100, days=182.5, rate=given)
    assert chain.expiries[0].exercise == "european"


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_a_few_european_prices_is_no_dividend(seed):
    strike = np.linspace(90, 110, 9)
    noise = np.random.default_rng(seed).normal(0, 0.04, (2, 9))
    call, put = black(100.1, strike, 60 / 365, 0.2, np.exp(-0.04 * 60 / 365)) + noise
    quotes = {"strike": strike, "call": call, "put": put}
    chain = OptionChain.from_frame(quotes, spot=100, days=60, rate=0.04)
    assert chain.expiries[0].exercise == "european"


@pytest.mark.parametrize(("strikes", "days"), [(5, 60), (9, 180)])
def test_noise_in_a_few_european_prices_is_no_early_exercise(strikes, days):
    strike, years = np.linspace(90, 110, strikes), days / 365
    prices = black(100 * np.exp(0.03 * years), strike, years, 0.2, np.exp(-0.04 * years))
    for seed in range(10):
        call, put = (prices + np.random.default_rng(seed).normal(0, 0.04, (2, strikes))).round(2)
        quotes = {"strike": strike, "call": call, "put": put}
        chain = OptionChain.from_frame(quotes, spot=100, days=days, rate=0.04)
        assert chain.expiries[0].exercise == "european"


def test_american_puts_alone_need_their_style():
    quotes = {"strike": STRIKE, "put": american(100, STRIKE, 1, 0.2, 0.06)[1]}
    terms = {"spot": 100, "days": 365, "rate": 0.06, "dividend_yield": 0}
    with pytest.warns(UserWarning, match="Pass exercise="):
        OptionChain.from_frame(quotes, **terms)
    chain = OptionChain.from_frame(quotes, exercise="american", **terms)
    assert_allclose(chain.expiries[0].implied_vol, 0.2, atol=0.002)


def test_wide_quotes_do_not_set_the_rate():
    strike = np.arange(92.0, 109, 2)
    quotes = quoted(strike, *black(105, strike, 1, 0.2, np.exp(-0.05)), half_spread=0.1)
    quotes.loc[strike <= 98, ["call_bid", "call_ask"]] += [-0.5, 4]
    expiry = OptionChain.from_frame(quotes, spot=100, days=365).expiry(365)
    assert expiry.rate == pytest.approx(0.05, abs=0.01)
    assert expiry.atm_vol == pytest.approx(0.2, abs=0.003)


def test_a_majority_of_wide_quotes_does_not_set_the_forward():
    strike = np.arange(90.0, 111)
    quotes = quoted(strike, *black(104, strike, 1, 0.2, np.exp(-0.05)), half_spread=0.05)
    quotes.loc[strike < 105, ["call_bid", "call_ask"]] += [-6, 2]
    expiry = OptionChain.from_frame(quotes, spot=100, days=365, rate=0.05).expiry(365)
    assert expiry.forward == pytest.approx(104, abs=0.02)


def noisy(days, rate, half_spread, strike=STRIKE):
    years = days / 365
    prices = black(100 * np.exp(rate * years), strike, years, 0.3, np.exp(-rate * years))
    return quoted(strike, *prices, half_spread, np.random.default_rng(days)).assign(days=days)


def test_the_curve_bends_where_quotes_are_firm_and_is_flat_where_they_are_not():
    rates = {7: 0.05, 14: 0.05, 180: 0.05, 365: 0.06, 730: 0.04}
    quotes = pd.concat([noisy(days, rate, 0.03) for days, rate in rates.items()])
    chain = OptionChain.from_frame(quotes, spot=100)
    assert_allclose([expiry.rate for expiry in chain.expiries], list(rates.values()), atol=0.004)


def test_quotes_that_cannot_tell_the_rate_ask_for_it():
    strike = np.arange(98.0, 103)
    with pytest.raises(NotIdentifiedError, match="Pass rate="):
        OptionChain.from_frame(noisy(60, 0.05, 0.5, strike), spot=100)
    with pytest.warns(UserWarning, match="matters little.*Pass rate="):
        chain = OptionChain.from_frame(noisy(10, 0.05, 0.05, strike), spot=100)
    assert chain.expiry(10).atm_vol == pytest.approx(0.3, abs=0.005)


def test_a_column_called_f_is_not_taken_for_the_forward():
    call = black(100 * np.exp(0.05), STRIKE, 1, 0.2, np.exp(-0.05))[0]
    quotes = {"strike": STRIKE, "call": call, "F": 101}
    chain = OptionChain.from_frame(quotes, spot=100, days=365, rate=0.05, dividend_yield=0)
    assert chain.expiries[0].forward == pytest.approx(100 * np.exp(0.05))

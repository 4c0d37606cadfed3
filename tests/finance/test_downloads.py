"""Files as vendors serve them. They are public data that the repository does not carry."""

import gzip
from functools import cache

import numpy as np
import pytest
from condens import finance
from condens.finance import OptionChain

from tests.support.markets import count_modes


@pytest.fixture(scope="module")
def download(outside_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")

    def unpack(name):
        packed = outside_data / "downloads" / f"{name}.gz"
        (folder / name).write_bytes(gzip.decompress(packed.read_bytes()))
        return folder / name

    return unpack


@pytest.fixture(scope="module")
def cboe(download):
    return cache(lambda name: OptionChain.from_cboe(download(f"cboe_{name}")))


@pytest.mark.parametrize("name", ["spx", "spy", "xsp"])
def test_every_expiry_has_the_days_rate_and_its_own_style(cboe, name):
    chain = cboe(f"{name}_2023-09-14.csv")
    assert len(chain.expiries) >= 20
    for expiry in chain.expiries:
        assert expiry.exercise == ("american" if name == "spy" else "european")
        assert expiry.rate == pytest.approx(0.055, abs=0.02)


def test_the_fund_and_its_index_agree(cboe):
    spx, spy = (
        finance.mixture_density(cboe(f"{name}_2023-09-14.csv"), 29) for name in ("spx", "spy")
    )
    levels = np.linspace(0.02, 0.98, 49)
    # The fund pays a dividend, so they are compared about their forwards.
    assert np.abs(spy.cdf(spx.ppf(levels) * spy.mean() / spx.mean()) - levels).max() < 0.015


@pytest.mark.parametrize(
    ("saved", "day"), [("2020-03-22", "2020-03-20"), ("2019-05-13", "2019-05-10")]
)
def test_weekend_downloads(cboe, saved, day):
    chain = cboe(f"spx_saved_{saved}.dat")
    assert str(chain.date) == day
    modes = [count_modes(finance.mixture_density(chain, days)) for days in chain.days]
    assert np.mean(np.array(modes) > 1) <= 0.1


def test_other_vendors_quotes(download, cboe):
    assert cboe("spx_2011-01-24.csv").spot == 1290.59
    for name, spot, style in ("spx", 3662.45, "european"), ("spy", 366.02, "american"):
        expiry = OptionChain.from_csv(download(f"optionmetrics_{name}.csv"), spot=spot).expiry(45)
        assert expiry.exercise == style
        assert expiry.forward == pytest.approx(spot, rel=0.01)
        assert expiry.atm_vol == pytest.approx(0.19, abs=0.02)
    oil = OptionChain.from_csv(download("barchart_wti.csv"), spot=61.69, days=99, rate=0.04)
    assert oil.expiry(99).exercise == "american"
    assert oil.expiry(99).forward == pytest.approx(61.69, abs=0.1)
    assert oil.dropped_quotes().query("reason == 'price below its bound'").strike.tolist() == [
        19.5,
        20,
    ]


@pytest.mark.parametrize(
    ("name", "last", "columns"),
    [
        ("fred_sp500.csv", 7135.95, None),
        ("yfinance_gspc.csv", 6824.17, None),
        ("stooq_spx_polish.csv", 5667.56, {"Data": "date", "Zamkniecie": "close"}),
    ],
)
def test_histories(download, name, last, columns):
    p = finance.physical_density(download(name), 30, method="historical", columns=columns)
    assert p.spot == pytest.approx(last, abs=0.01)
    assert 0.05 < np.ptp(p.ppf([0.16, 0.84])) < 0.12

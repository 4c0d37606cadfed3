import datetime
import pickle
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from condens import NoEstimateError
from condens.finance import OptionChain
from numpy.testing import assert_allclose
from scipy.stats import norm

TODAY = datetime.date(2025, 3, 14)
SPOT, RATE, YIELD, VOL = 5000.0, 0.04, 0.015, 0.25


def forward(days):
    return SPOT * np.exp((RATE - YIELD) * days / 365)


@pytest.fixture
def quotes():
    """Black-Scholes quotes: two expiries, nine strikes, calls and puts."""
    axes = [[35, 98], ["call", "put"], np.arange(4600.0, 5401, 100)]
    frame = pd.MultiIndex.from_product(axes, names=["days", "type", "strike"]).to_frame(index=False)
    spread, side = VOL * np.sqrt(frame.days / 365), np.where(frame.type == "call", 1, -1)
    d1 = np.log(forward(frame.days) / frame.strike) / spread + spread / 2
    value = forward(frame.days) * norm.cdf(side * d1) - frame.strike * norm.cdf(
        side * (d1 - spread)
    )
    mid = (side * value * np.exp(-RATE * frame.days / 365)).round(4)
    return frame.assign(date=str(TODAY), bid=mid - 0.5, ask=mid + 0.5, spot=SPOT, rate=RATE)


def assert_recovers_the_truth(chain):
    assert (chain.spot, chain.date, chain.days, len(chain)) == (SPOT, TODAY, (35, 98), 18)
    for expiry in chain.expiries:
        assert expiry.forward == pytest.approx(forward(expiry.days), abs=1e-3)
        assert expiry.discount == pytest.approx(np.exp(-RATE * expiry.days / 365), abs=1e-6)
        assert_allclose(expiry.implied_vol, VOL, atol=1e-6)


def expiries(frame):
    return pd.Timestamp(TODAY) + pd.to_timedelta(frame.days, "D")


def with_expiry(spelling):
    return lambda f: f.assign(expiry=expiries(f).dt.strftime(spelling)).drop(columns="days")


def wide(frame):
    shared = ["date", "days", "strike", "spot", "rate"]
    return frame.pivot(index=shared, columns="type", values=["bid", "ask"]).swaplevel(axis=1)


def symbols(frame, root="SPXW"):
    strikes = (1000 * frame.strike).astype(int).astype(str).str.zfill(8)
    return root + expiries(frame).dt.strftime("%y%m%d") + frame.type.str[0].str.upper() + strikes


FORMS = {
    "clean": lambda f: f,
    "no rate": lambda f: f.drop(columns="rate"),
    "prices": lambda f: f.assign(price=f.bid + 0.5).drop(columns=["bid", "ask"]),
    "names": lambda f: f.rename(columns={"strike": " Strike Price ", "type": "OPTION_TYPE"}),
    "units in names": lambda f: f.assign(rate=4).rename(columns={"rate": "Rate (%)"}),
    "letters": lambda f: f.assign(type=f.type.str[0].str.upper()),
    "categories": lambda f: f.assign(type=(f.type.str.title() + " ").astype("category")),
    "shuffled": lambda f: f.sample(frac=1, random_state=0),
    "empty rows": lambda f: f.reindex(np.arange(-2, len(f) + 3)),
    "empty bids": lambda f: f.assign(price=f.bid + 0.5, bid=np.nan, ask=""),
    "empty days": lambda f: with_expiry("%Y-%m-%d")(f).assign(days=None),
    "nullable": lambda f: f.reindex(np.arange(-2, len(f))).convert_dtypes(),
    "twice": lambda f: pd.concat([f, f]),
    "text": lambda f: f.assign(strike=f.strike.map("${:,.2f}".format), rate="4%"),
    "thousands": lambda f: f.assign(strike=f.strike.map("{:,.0f}".format)),
    "decimal commas": lambda f: f.astype(str).replace(r"\.", ",", regex=True),
    "timedeltas": lambda f: f.assign(days=pd.to_timedelta(f.days, "D")),
    "years": lambda f: f.assign(years=(f.days / 365).round(4)).drop(columns="days"),
    "iso expiry": with_expiry("%Y-%m-%d"),
    "american expiry": with_expiry("%m/%d/%y"),
    "european expiry": with_expiry("%d.%m.%Y"),
    "written expiry": with_expiry("%a %b %d %Y"),
    "packed expiry": with_expiry("%Y%m%d"),
    "zoned": lambda f: f.assign(date=pd.Timestamp("2025-03-14 23:30", tz="America/Chicago")),
    "indexed": lambda f: f.set_index(["date", "strike"]),
    "optionmetrics": lambda f: f.assign(strike=1000 * f.strike, exercise_style="E").rename(
        columns={"strike": "strike_price", "type": "cp_flag", "ask": "best_offer"}
    ),
    "optionmetrics in points": lambda f: f.rename(
        columns={"strike": "strike_price", "type": "cp_flag"}
    ),
    "barchart": lambda f: f.assign(strike=f.strike.map("{:,.2f}".format) + f.type.str[0]).drop(
        columns="type"
    ),
    "strikes in symbols": lambda f: f.assign(symbol=symbols(f)).drop(columns=["strike", "type"]),
    "mirrored": lambda f: (
        wide(f)
        .reset_index()
        .iloc[:, [0, 1, 5, 7, 2, 6, 8, 3]]
        .set_axis(["date", "days", "BID", "ASK", "STRIKE", "BID", "ASK", "spot"], axis=1)
    ),
    "wide": wide,
    "wide, side last": lambda f: wide(f).swaplevel(axis=1),
    "wide and flat": lambda f: wide(f).set_axis(["Call Bid", "P_BID", "Call Ask", "P_ASK"], axis=1),
    "polars": lambda f: pl.from_pandas(f).with_columns(pl.col("date").str.to_date()),
    "lazy": lambda f: pl.from_pandas(f).lazy(),
    "dict": lambda f: f.to_dict("list"),
    "rows": lambda f: f.to_dict("records"),
    "records": lambda f: f.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_chain(quotes, form):
    assert_recovers_the_truth(OptionChain.from_frame(FORMS[form](quotes)))


def test_the_frame_is_untouched_and_the_chain_round_trips(quotes):
    before = quotes.copy()
    chain = pickle.loads(pickle.dumps(OptionChain.from_frame(quotes)))
    pd.testing.assert_frame_equal(quotes, before)
    assert "dropped 18: in the money" in repr(chain)
    assert_recovers_the_truth(OptionChain.from_frame(chain.to_frame(), spot=SPOT, date=TODAY))


def test_each_drop_is_counted_once_under_its_reason(quotes):
    call = quotes.iloc[8].to_dict()
    faults = {
        "missing value": {"strike": np.nan},
        "strike not positive": {"strike": -5},
        "duplicate": {},
        "bid not positive": {"strike": 6000, "bid": 0},
        "ask below bid": {"strike": 6100, "bid": 2, "ask": 1},
        "expires before day 7": {"days": 3},
        "price too small": {"strike": 6200, "bid": 0.1, "ask": 0.2},
        "price above its bound": {"strike": 6300, "bid": 6000, "ask": 6001},
        "price below its bound": {"strike": 3000, "bid": 2, "ask": 3},
        "arbitrage against its neighbours": {"strike": 5250, "bid": 300, "ask": 301},
        "spread wider than the mid": {"strike": 6400, "bid": 0.5, "ask": 3},
    }
    extra = pd.DataFrame([call | fault for fault in faults.values()])
    chain = OptionChain.from_frame(pd.concat([quotes, extra]))
    assert_recovers_the_truth(chain)
    assert chain.dropped == dict.fromkeys(faults, 1) | {"in the money": 18}
    listed = pickle.loads(pickle.dumps(chain)).dropped_quotes()
    assert listed.reason.value_counts().to_dict() == chain.dropped
    assert listed.set_index("reason").loc["ask below bid"].tolist() == [35, "call", 6100, 2, 1]


@pytest.mark.parametrize("root", ["SPXW1", "QQQ"])
def test_other_contracts_are_dropped_even_where_they_are_alone(quotes, root):
    other = quotes[quotes.days == 35].assign(days=63, bid=quotes.bid / 2, ask=quotes.ask / 2)
    both = [quotes.assign(symbol=symbols(quotes)), other.assign(symbol=symbols(other, root))]
    chain = OptionChain.from_frame(both)
    assert_recovers_the_truth(chain)
    assert chain.dropped["another contract"] == 18


@pytest.mark.parametrize("factor", [0.3, 3])
@pytest.mark.parametrize("strike", [4700, 4900, 5300])
def test_a_wrong_price_is_dropped_and_its_neighbours_kept(quotes, strike, factor):
    side = "put" if strike < SPOT else "call"
    wrong = (quotes.days == 98) & (quotes.strike == strike) & (quotes.type == side)
    quotes.loc[wrong, ["bid", "ask"]] *= factor
    chain = OptionChain.from_frame(quotes)
    assert chain.dropped_quotes().query("reason != 'in the money'").strike.tolist() == [strike]
    assert_allclose(chain.to_frame().implied_vol, VOL, atol=1e-6)


@pytest.mark.parametrize(
    ("column", "values"), [("root", ["SPXW", "SPX"]), ("am_settlement", [0, 1])]
)
def test_options_that_settle_in_the_morning_are_a_second_root(quotes, column, values):
    morning = quotes[quotes.strike == 5000].assign(bid=quotes.bid - 9, **{column: values[1]})
    chain = OptionChain.from_frame([quotes.assign(**{column: values[0]}), morning])
    assert_recovers_the_truth(chain)
    assert chain.dropped["second root"] == 4


def test_quotes_that_mostly_contradict_each_other_are_doubted(quotes):
    noise = np.random.default_rng(0).uniform(0.3, 1.7, len(quotes))
    with pytest.warns(UserWarning, match="contradict their neighbours"):
        OptionChain.from_frame(quotes.assign(bid=noise * quotes.bid, ask=noise * quotes.ask))


def test_columns_are_named_by_hand(quotes):
    names = {"Basispreis": "strike", "Geld": "bid", "Brief": "ask"}
    german = quotes.rename(columns={ours: theirs for theirs, ours in names.items()})
    assert_recovers_the_truth(OptionChain.from_frame(german.assign(Bid=1), columns=names))
    with pytest.raises(ValueError, match="columns="):
        OptionChain.from_frame(german)
    with pytest.raises(ValueError, match="has no 'strike'"):
        OptionChain.from_frame(german, columns={"strike": "Basispreis"})
    with pytest.raises(ValueError, match="'Geld' to 'buy'"):
        OptionChain.from_frame(german, columns={"Geld": "buy"})


def test_a_stale_quote_moves_neither_forward_nor_discount(quotes):
    quotes.loc[0, ["bid", "ask"]] += 40
    assert_recovers_the_truth(OptionChain.from_frame(quotes.drop(columns="rate")))


def test_calls_alone_need_a_forward_or_a_yield(quotes):
    calls = quotes[quotes.type == "call"]
    for options in ({"dividend_yield": YIELD}, {"forward": {d: forward(d) for d in (35, 98)}}):
        chain = OptionChain.from_frame(calls, **options)
        assert_allclose(chain.to_frame().implied_vol, VOL, atol=1e-6)
        assert chain.dropped == {"too little time value": 1}
    named = calls.drop(columns="type").rename(columns={"bid": "Call Bid", "ask": "Call Ask"})
    chain = OptionChain.from_frame(named, spot=pd.Series([SPOT]), dividend_yield=YIELD)
    assert_allclose(chain.to_frame().implied_vol, VOL, atol=1e-6)
    with pytest.warns(UserWarning, match="no dividends"):
        OptionChain.from_frame(calls)
    with pytest.raises(NoEstimateError, match="Pass rate="):
        OptionChain.from_frame(calls.drop(columns="rate"))


@pytest.mark.parametrize(("name", "vol"), [("impliedVolatility", VOL), ("IV %", 25), ("iv", "25%")])
def test_a_surface_of_volatilities(quotes, name, vol):
    surface = quotes.drop(columns=["bid", "ask"]).assign(**{name: vol})
    assert_recovers_the_truth(OptionChain.from_frame(surface, dividend_yield="1.5%"))


def test_a_stale_spot_is_noticed(quotes):
    with pytest.warns(UserWarning, match="far from the spot"):
        OptionChain.from_frame(quotes, spot=4700)


def test_one_of_several_days_is_chosen(quotes):
    both = pd.concat([quotes.assign(date="2025-03-13", spot=4000), quotes])
    assert_recovers_the_truth(OptionChain.from_frame(both, date="14 March 2025"))
    with pytest.raises(ValueError, match="2 days, 2025-03-13 to 2025-03-14"):
        OptionChain.from_frame(both)


REFUSALS = {
    "looks like percentages": lambda f: f.drop(columns="bid").assign(iv=25),
    "'rate' has '4.0' in row 0: that looks like a percentage": lambda f: f.assign(rate=4.0),
    "swapped": lambda f: f.assign(type=f.type.map({"call": "put", "put": "call"})),
    "not per contract": lambda f: f.assign(bid=100 * f.bid, ask=100 * f.ask),
    "must be in index points": lambda f: f.assign(bid=f.bid / 100, ask=f.ask / 100),
    "need a 'strike' column": lambda f: f.drop(columns="strike"),
    "no row with a strike": lambda f: f.iloc[:0],
    "need a 'type' column": lambda f: f.drop(columns="type"),
    "Pass spot=": lambda f: f.drop(columns="spot"),
    "same index": lambda f: f.assign(strike=1000 * f.strike),
    "one index at one time": lambda f: f.assign(spot=np.linspace(4000, 6000, len(f))),
    "More than one column": lambda f: f.assign(Bid=f.bid),
    "expected 'call' or 'put'": lambda f: f.assign(type="future"),
    "'bid' has 'ask me' in row 0": lambda f: f.assign(bid="ask me"),
    "'years'": lambda f: f.assign(days=f.days / 365),
    "Name it 'days' or 'years'": lambda f: f.rename(columns={"days": "maturity"}),
    "day or the month first": lambda f: f.assign(date="03/04/2025"),
    "expected a date": lambda f: f.assign(date="March 2025"),
    "pass date=": lambda f: with_expiry("%Y-%m-%d")(f).drop(columns="date"),
    "need values in 'bid' and 'ask'": lambda f: f.assign(ask=np.nan),
    "divides by 100": lambda f: f.drop(columns="bid").assign(**{"IV (%)": VOL, "forward": 5000}),
    "Every bid is 0": lambda f: f.assign(bid=0),
    "use='last'": lambda f: f.rename(columns={"bid": "lastPrice"}),
    "expires before day 7": lambda f: f.assign(days=2),
    "must be a data frame": lambda f: f.to_numpy(),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_quotes_get_a_message_with_the_cause(quotes, message):
    with pytest.raises(ValueError, match=message):
        OptionChain.from_frame(REFUSALS[message](quotes))


@pytest.mark.parametrize("options", [{"rate": 4}, {"rate": 0.2}, {"dividend_yield": 1.5}])
def test_percentages_are_not_taken_for_fractions(quotes, options):
    with pytest.raises(ValueError, match="looks like a percentage"):
        OptionChain.from_frame(quotes, **options)


def test_yfinance_frames(quotes):
    frame = quotes[["strike", "bid", "ask"]].assign(
        contractSymbol=symbols(quotes),
        lastTradeDate=pd.Timestamp("2025-03-10 19:00", tz="UTC"),
        lastPrice=quotes.bid + 0.5,
        impliedVolatility=1e-5,
        currency="USD",
    )
    calls, puts = frame[quotes.type == "call"], frame[quotes.type == "put"]
    today = {"spot": SPOT, "date": TODAY}
    assert_recovers_the_truth(OptionChain.from_yfinance(calls, puts, **today))
    result = namedtuple("Options", "calls puts underlying")(calls, puts, {"symbol": "^SPX"})
    assert_recovers_the_truth(OptionChain.from_frame(result, **today))
    closed = calls.assign(bid=0, ask=0), puts.assign(bid=0, ask=0)
    with pytest.raises(ValueError, match=r"market is closed.*use='last'"):
        OptionChain.from_yfinance(*closed, **today)
    assert_recovers_the_truth(OptionChain.from_yfinance(*closed, use="last", **today))


def cboe_text(quotes, preamble, spelling="%a %b %d %Y"):
    names = "Last Sale,Net,Bid,Ask,Volume,IV,Delta,Gamma,Open Interest"
    lines = [preamble, f"Expiration Date,Calls,{names},Strike,Puts,{names}"]
    other_root = quotes[quotes.strike == 5000]
    other_root = other_root.assign(symbol=symbols(other_root, "SPX"), bid=other_root.bid - 9)
    for frame in (other_root, quotes.assign(symbol=symbols(quotes))):
        for (expiry, strike), pair in frame.groupby([expiries(frame), "strike"]):
            call, put = (
                f"{o.symbol},1,0,{o.bid:.4f},{o.ask:.4f},0,0.2,0,0,7" for o in pair.itertuples()
            )
            lines.append(f"{expiry:{spelling}},{call},{strike:.2f},{put}")
    return "\n".join(lines) + "\n"


NEW_PREAMBLE = (
    '\nS&P 500 INDEX,Last: 5000.0000,Change: -1.5\n"Date: March 14, 2025 at 4:15 PM EDT",Bid: 4999'
)
OLD_PREAMBLE = "^SPX (Standard & Poors 500 Index),5000.00,-1.5,\nMar 14 2025 @ 16:15 ET,Bid,4999,"


@pytest.mark.parametrize(
    ("preamble", "spelling"), [(NEW_PREAMBLE, "%a %b %d %Y"), (OLD_PREAMBLE, "%m/%d/%Y")]
)
def test_cboe_download(quotes, tmp_path, preamble, spelling):
    path = tmp_path / "quotedata.csv"
    path.write_text(cboe_text(quotes, preamble, spelling))
    chain = OptionChain.from_cboe(path)
    assert_recovers_the_truth(chain)
    assert chain.dropped == {"second root": 4, "in the money": 18}
    loaded = pd.read_csv(path, skiprows=preamble.count("\n") + 1)
    assert_recovers_the_truth(OptionChain.from_frame(loaded, spot=SPOT, date=TODAY))


@pytest.mark.parametrize(
    ("stamp", "day"),
    [
        ("March 16, 2025 at 6:24 PM EDT", 14),
        ("March 17, 2025 at 4:47 AM EDT", 14),
        ("March 17, 2025 at 12:10 PM EDT", 17),
        ("March 17, 2025 at 7:10 AM PDT", 17),
        ("17 March 2025 at 14:10 GMT+1", 14),
        ("March 14, 2025 at 3:10 AM GMT+5:30", 13),
        ("March 15, 2025 at 1:10 AM GMT+9", 14),
    ],
)
def test_a_download_is_dated_by_its_trading_day(quotes, tmp_path, stamp, day):
    path = tmp_path / "quotedata.csv"
    preamble = NEW_PREAMBLE.replace("March 14, 2025 at 4:15 PM EDT", stamp)
    path.write_text(cboe_text(quotes, preamble))
    chain = OptionChain.from_cboe(path)
    assert (chain.date, chain.days[0]) == (datetime.date(2025, 3, day), 49 - day)


def test_good_friday_has_thursdays_quotes(quotes):
    frame = quotes[["strike", "bid", "ask"]].assign(contractSymbol=symbols(quotes), lastTradeDate=0)
    frame = frame[quotes.days == 98]
    assert str(OptionChain.from_frame(frame, spot=SPOT, date="2025-04-18").date) == "2025-04-17"


def test_cboe_download_of_2011(quotes, tmp_path):
    lines = [OLD_PREAMBLE, "Calls,Last Sale,Bid,Ask,Puts,Last Sale,Bid,Ask,"]
    for (expiry, strike), pair in quotes.groupby([expiries(quotes), "strike"]):
        letters = "ABCDEFGHIJKL"[expiry.month - 1], "MNOPQRSTUVWX"[expiry.month - 1]
        cells = (
            f"{expiry:%y %b} {strike:.2f} (SPX{expiry:%y%d}{letter}{strike:g}-E),0,{o.bid},{o.ask},"
            for letter, o in zip(letters, pair.itertuples(), strict=True)
        )
        lines.append("".join(cells))
    (tmp_path / "quotedata.dat").write_text("\n".join(lines))
    assert_recovers_the_truth(OptionChain.from_cboe(tmp_path / "quotedata.dat"))


def test_options_reach_read_csv(quotes, tmp_path):
    quotes.to_csv(tmp_path / "quotes.txt", index=False, sep=":", encoding="utf-16")
    options = {"sep": ":", "encoding": "utf-16"}
    assert_recovers_the_truth(OptionChain.from_csv(tmp_path / "quotes.txt", read_options=options))


def test_options_that_would_move_the_header_are_refused(quotes, tmp_path):
    quotes.to_csv(tmp_path / "quotes.csv", index=False, sep=":")
    with pytest.raises(ValueError, match="cannot set skiprows"):
        OptionChain.from_csv(tmp_path / "quotes.csv", read_options={"skiprows": 2})
    chain = OptionChain.from_csv(tmp_path / "quotes.csv", read_options={"delimiter": ":"})
    assert_recovers_the_truth(chain)


def test_a_last_column_without_a_heading(quotes, tmp_path):
    quotes.assign(**{"": "checked"}).to_csv(tmp_path / "quotes.csv", index=False)
    assert_recovers_the_truth(OptionChain.from_csv(tmp_path / "quotes.csv"))


def test_cboe_download_with_a_translated_stamp_asks_for_the_date(quotes, tmp_path):
    path = tmp_path / "quotedata.csv"
    text = cboe_text(quotes, NEW_PREAMBLE.replace("March 14, 2025 at", "14 de março de 2025 às"))
    path.write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match="Pass date="):
        OptionChain.from_cboe(path)
    assert_recovers_the_truth(OptionChain.from_cboe(path, date=TODAY))


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_csv_files_as_spreadsheets_save_them(quotes, tmp_path, sep, decimal):
    path = tmp_path / "quotes.csv"
    table = quotes.to_csv(index=False, sep=sep, decimal=decimal, lineterminator="\r\n")
    path.write_bytes(
        f"Index options\r\n\r\n{table}{sep * 7}\r\nSource: a desk\r\n".encode("utf-8-sig")
    )
    assert_recovers_the_truth(OptionChain.from_csv(path))

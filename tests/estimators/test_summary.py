"""What `summary` says about a fit."""

import re

import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE
from sklearn.exceptions import NotFittedError


@pytest.fixture(params=[ConditionalKDE, AdaptiveConditionalKDE])
def estimator(request):
    return request.param


def test_it_names_each_column_and_each_decision(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "$cost <b>$": np.where(np.arange(200) % 10 == 0, np.nan, rng.random(200)),
            "town": rng.choice(list("abc"), 200),
            "wind": rng.uniform(0, 360, 200),
            "day": pd.Timestamp("2020") + pd.to_timedelta(rng.permutation(200), "D"),
            "one": 1.0,
        }
    )
    y = pd.Series(np.where(rng.random(200) < 0.4, 0, rng.gamma(3, size=200)), name="claim")
    summary = estimator(circular={"wind": 360}).fit(X, y, groups=np.arange(200) // 4).summary()
    for line in (
        r"Response: +claim",
        r"\$cost <b>\$ +continuous .* 10.0%",
        r"town +unordered, 3 levels .* 0.0%",
        r"wind +circular, period 360",
        r"day +naive time",
        r"one +ignored",
        r"y has point masses at 0\.",
        r"y is almost never below 0\.",
        r"groups that fit was given",
    ):
        assert re.search(line, summary.as_text()), line
    assert "$cost &lt;b&gt;$" in summary._repr_html_()


def test_it_shows_given_bandwidths():
    model = ConditionalKDE(bandwidth=([0.25, 4], 0.5)).fit([[0, 1], [1, 0], [2, 2]], [-1, 2, 0.5])
    text = model.summary().as_text()
    assert re.search(r"0 +continuous +0.2500.*\n1 +continuous +4.0000", text)
    assert re.search(r"Bandwidth of y: +0.5000", text)


def test_it_needs_a_fit(estimator):
    with pytest.raises(NotFittedError):
        estimator().summary()

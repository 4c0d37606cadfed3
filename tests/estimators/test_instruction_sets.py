"""Every instruction set gives the answers of the fastest, which the other tests check."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, _core
from condens.compat import KDEMultivariateConditional
from numpy.testing import assert_allclose

from tests.support import oracle

GRID = np.linspace(-3, 3, 41)[:, None]
CHILD = """
import pickle, sys
from condens import _core
from tests.estimators.test_instruction_sets import answers
pickle.dump((_core.instruction_set(), answers(pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
"""


def _law(dist):
    tails = dist.logpdf([[-9], [30]]), dist.logsf([[4]])
    return np.vstack([dist.pdf(GRID), dist.cdf(0.2), dist.ppf([[0.1], [0.9]]), dist.std(), *tails])


def answers(adaptive):
    """For each route, its numbers and how closely they must agree."""
    found = {}
    for n, d, tol in [(701, 1, 0), (701, 3, 0), (701, 7, 0), (9000, 1, 1e-4), (40_000, 2, 1e-4)]:
        X, y = oracle.simulate(n, d)
        for method in ("nw", "rnw"):
            model = ConditionalKDE(method, bandwidth=(0.3 * d, 0.2), tol=tol).fit(X, y)
            found[method, n, d] = _law(model.predict_dist(1.3 * X[:8])), max(1e-9, 0.1 * tol)

    X, y = oracle.simulate(300, 2)
    for options in [{"kernel": "tricube"}, {"method": "local_linear"}]:
        model = ConditionalKDE(bandwidth=(0.6, 0.3), **options).fit(X, y)
        found[str(options)] = model.predict_dist(X[:8]).pdf(GRID), 1e-9
    for rule in ("cv_ml", "cv_ls"):
        model = ConditionalKDE(bandwidth=rule).fit(X, y)
        found[rule] = [model.search_.loss, model.bandwidth_y_], 1e-4

    found["adaptive law"] = _law(adaptive.predict_dist(1.3 * X[:8])), 1e-7
    found["adaptive fit"] = AdaptiveConditionalKDE().fit(X, y).score(X, y), 0.01

    mixed = np.c_[X[:, 0], X[:, 1] > 0]
    drop_in = KDEMultivariateConditional([y, y.round()], mixed, "co", "cu", bw=[0.3, 0.4, 0.5, 0.2])
    found["drop-in"] = [drop_in.pdf(), drop_in.cdf()], 1e-9
    searched = KDEMultivariateConditional(y[:80], mixed[:80], "c", "cu", bw="cv_ml")
    found["drop-in search"] = searched.bw, 1e-3
    return found


@pytest.fixture(scope="module")
def adaptive():
    return AdaptiveConditionalKDE().fit(*oracle.simulate(300, 2))


@pytest.fixture(scope="module")
def expected(adaptive):
    return answers(adaptive)


@pytest.mark.parametrize("instructions", _core.instruction_sets()[1:])
def test_it_agrees_with_the_fastest(instructions, adaptive, expected):
    run = subprocess.run(
        [sys.executable, "-c", CHILD],
        input=pickle.dumps(adaptive),
        env=os.environ | {"CONDENS_SIMD": instructions},
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    assert run.returncode == 0, run.stderr.decode()
    used, got = pickle.loads(run.stdout)
    assert used == instructions
    for route, (values, allowed) in expected.items():
        assert_allclose(got[route][0], values, rtol=allowed, atol=allowed, err_msg=str(route))

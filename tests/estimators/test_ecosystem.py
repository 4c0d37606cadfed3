"""scikit-learn, pickles, threads, forks and Ctrl-C."""

import multiprocessing
import os
import pickle
import pickletools
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE
from condens._runtime import progress
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support import oracle

EXPECTED_FAILURES = {
    "check_fit1d": "a 1-D X is one predictor",
    "check_sample_weight_equivalence_on_dense_data": "cross-validation leaves out whole rows",
}


@parametrize_with_checks([ConditionalKDE()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipelines_and_searches():
    X, y = oracle.simulate(300, 2)
    pipeline = make_pipeline(StandardScaler(), ConditionalKDE())
    assert_array_equal(cross_val_score(pipeline, X, y, n_jobs=2), cross_val_score(pipeline, X, y))
    grid = {"conditionalkde__bandwidth": [(5, 5), "cv_ml", (0.01, 0.01)]}
    assert GridSearchCV(pipeline, grid, n_jobs=2).fit(X, y).best_index_ == 1
    with pytest.raises(NotFittedError):
        ConditionalKDE().predict(X)


def test_a_pickle_holds_plain_values_and_a_version():
    X, y = oracle.simulate(3000, 1)
    frame = pd.DataFrame({"x": X[:, 0], "sign": np.where(y > 0, "+", "-")})
    model = ConditionalKDE(y_bounds=(-9, 9)).fit(frame, y, np.arange(3000))
    saved = pickle.dumps(model)
    assert pickle.loads(saved).score(frame, y) == model.score(frame, y)
    modules = {text for _, text, _ in pickletools.genops(saved) if str(text).startswith("condens")}
    assert modules == {"condens"}
    with pytest.raises(ValueError, match="format 99"):
        ConditionalKDE().__setstate__(model.__getstate__() | {"format": 99})


def everything(n, d, n_jobs=None):
    X, y = oracle.simulate(n, d)
    model = ConditionalKDE(n_jobs=n_jobs).fit(X[:1000], y[:1000])
    model.set_params(bandwidth=(model.bandwidth_x_, model.bandwidth_y_)).fit(X, y)
    dist, grid = model.predict_dist(X[:300]), np.linspace(-3, 3, 50)[:, None]
    return np.vstack([dist.pdf(grid), dist.logpdf(9), dist.ppf(0.3), dist.std()])


@pytest.mark.parametrize(("n", "d"), [(200_000, 1), (40_000, 3)])
def test_the_same_bits_for_any_thread_count(n, d):
    expected = everything(n, d, 1)
    for n_jobs in (2, 7):
        assert_array_equal(everything(n, d, n_jobs), expected)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods())
def test_child_processes(start):
    X, y = oracle.simulate(5000, 2)
    model = ConditionalKDE(bandwidth=(0.3, 0.2), n_jobs=2).fit(X, y)
    expected = model.predict(X)
    with multiprocessing.get_context(start).Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict, (X,)).get(60), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs to set the cores of a process")
def test_a_forked_child_counts_its_own_cores():
    script = """
import os, numpy as np
from condens import ConditionalKDE
X = np.random.default_rng(0).random((3000, 3))
model = ConditionalKDE(bandwidth=(0.3, 0.2), n_jobs=-1).fit(X[:, 1:], X[:, 0])
if not (child := os.fork()):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    model.predict(X[:, 1:])
    os._exit(len(os.listdir("/proc/self/task")))
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_trillion_numbers_are_refused_before_any_is_allocated():
    x = np.random.default_rng(0).random(1_000_000)
    model = ConditionalKDE(bandwidth=(1, 0.1)).fit(x, x)
    with pytest.raises(MemoryError, match=r"weights at 1,000,000 rows .* is available"):
        model.weights(x)
    with pytest.raises(MemoryError, match=r"pdf at 1,000,000 rows .* is available"):
        model.predict_dist(x).pdf(x[:, None])


def test_python_threads_share_a_model():
    X, y = oracle.simulate(50_000, 1)
    shared, own = (ConditionalKDE(bandwidth=(0.1, 0.1)).fit(X, y) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        scores = list(pool.map(lambda shift: shared.score(X[:500], y[:500] + shift), range(16)))
    assert scores == [own.score(X[:500], y[:500] + shift) for shift in range(16)]


@pytest.fixture(scope="module")
def slow():
    """A model, and rows at which any call takes minutes."""
    X, y = oracle.simulate(300_000, 2)
    return ConditionalKDE(bandwidth=(2, 0.2), tol=0).fit(X, y), X


@pytest.fixture
def interruptible():
    """A process that a shell has started in the background ignores Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("call", ["pdf", "ppf", "hdr", "mean", "expect", "diagnostics", "fit"])
def test_ctrl_c_stops_a_long_call(slow, call):
    model, X = slow
    dist, before = model.predict_dist(X), model.predict(X[:2])
    wide = oracle.simulate(8000, 200)
    work = {
        "pdf": lambda: dist.pdf(0),
        "ppf": lambda: dist.ppf(0.3),
        "diagnostics": lambda: model.diagnostics(X),
        "fit": lambda: ConditionalKDE().fit(*wide),
    }.get(call) or getattr(dist, call)
    # The timer's thread can run only if the call lets go of the GIL.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        work()
    assert_array_equal(model.predict(X[:2]), before)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_bar_shows_on_a_terminal_only(slow, terminal, monkeypatch, capsys):
    model, X = slow
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    rows, seconds = 50, 0
    while seconds < 0.3:
        start, rows = time.monotonic(), 2 * rows
        model.predict(X[:rows])
        seconds = time.monotonic() - start
    assert ("moments" in capsys.readouterr().err) == terminal


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_an_output_too_large_is_a_memory_error():
    script = """
import resource, numpy as np, pytest
from condens import ConditionalKDE
x = np.random.default_rng(0).random(200_000)
model = ConditionalKDE(bandwidth=(1, 0.1), n_jobs=2).fit(x, x)
model.weights(x[:9])
spiky = ConditionalKDE(bandwidth=(1, 1e-7)).fit(x[:500], x[:500])
many = np.resize(x, 40_000_000)  # A fit copies it twice, which is over twice the room.
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000,) * 2)
pytest.raises(MemoryError, model.predict_dist(x).pdf, x[:, None])
pytest.raises(MemoryError, model.weights, x)
pytest.raises(MemoryError, spiky.predict_dist(x).modes)
pytest.raises(MemoryError, spiky.predict_dist(x).hdr)
pytest.raises(MemoryError, model.fit, many, many)
assert np.isfinite(model.predict(x[:9])).all()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

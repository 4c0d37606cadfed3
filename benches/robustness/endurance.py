"""Threads, pools, Ctrl-C, many fits in a row and a cap on memory, for each estimator. Linux only.

Name the parts to run, or none for all. Any line that does not end in "yes" is a fault.
"""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from condens import (
    AdaptiveConditionalKDE,
    ConditionalKDE,
    Conformal,
    DensityChain,
    KernelDensity,
    biased,
    compat,
    demix,
    finance,
)

from benches.harness import measure, print_table

# Here, so that spawned processes too may ask about far rows in silence.
warnings.simplefilter("ignore", UserWarning)

GRID = np.linspace(-2, 2, 40)[:, None]


def sample(n, d=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, np.sin(2 * X[:, 0]) + 0.5 * rng.standard_normal(n)


def given(n, d=1, h=(0.2, 0.1), **options):
    return ConditionalKDE(bandwidth=h, **options).fit(*sample(n, d))


def drop_in(X, y, bw="cv_ml"):
    return compat.KDEMultivariateConditional(y, X, "c", "c" * X.shape[1], bw)


def mixture(X, y):
    u = np.linspace(0.1, 1, len(y))
    return demix.fit_curve(u, np.expm1(u) + 0.01 * y, demix.Exponential(), support=(0, 3))


def physical(X, y):
    closes = 100 * np.exp(np.resize(y - y.mean(), 400).cumsum() / 100)
    return finance.physical_density(closes, 10, method="historical")


def ask_density(model, shift):
    dist = model.predict_dist(np.add.outer([-9, -1, 0, 2], np.full(model.n_features_in_, shift)))
    return np.vstack([dist.pdf(GRID), dist.logpdf(30), dist.ppf(0.3), dist.std()])


def untidy(X):
    """A number with gaps, text, dates and an angle."""
    x = X[:, 0]
    return {
        "gaps": np.where(np.sin(99 * x) > 0.8, np.nan, x),
        "text": np.where(np.sin(77 * x) > 0, "on", "off"),
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sin(55 * x) * 999, "D"),
        "angle": 333 * x,
    }


def claims(Estimator):
    """Zeros and skewed amounts, on an untidy table with groups."""

    def fit(X, y):
        amounts, groups = np.exp(2 * y) * (y > -0.5), np.arange(len(y)) // 2
        return Estimator(circular={"angle": 360}).fit(untidy(X), amounts, groups=groups)

    return fit


def ask_claims(model, shift):
    dist = model.predict_dist(untidy(GRID[::5] + shift))
    return np.vstack([dist.pmf(0), dist.ppf(0.9), dist.std()])


def chain(X, y):
    """A yes or no, and then a count."""
    return DensityChain(ConditionalKDE()).fit(X, {"any": y > 0, "count": np.floor(np.exp(y))})


def conformal(X, y):
    return Conformal(ConditionalKDE().fit(X[::2], y[::2])).fit(X[1::2], y[1::2])


# How to fit each estimator, a question for it, and the sample that threads and pools use.
ESTIMATORS = {
    "ConditionalKDE": (lambda X, y: ConditionalKDE().fit(X, y), ask_density, (3000, 1)),
    "adaptive": (lambda X, y: AdaptiveConditionalKDE().fit(X, y), ask_density, (1000, 2)),
    "ConditionalKDE, claims": (claims(ConditionalKDE), ask_claims, (600, 1)),
    "adaptive, claims": (claims(AdaptiveConditionalKDE), ask_claims, (600, 1)),
    "DensityChain": (chain, lambda m, shift: m.predict(GRID[::10] + shift), (600, 1)),
    "Conformal": (conformal, lambda m, shift: m.predict_interval(GRID + shift), (1000, 1)),
    "KernelDensity": (
        lambda X, y: KernelDensity().fit(np.c_[X, y]),
        lambda model, shift: model.pdf(np.c_[GRID, GRID + shift]),
        (1000, 1),
    ),
    "compat": (drop_in, lambda m, shift: m.pdf(m.endog[:900] + shift, m.exog[:900]), (1000, 1)),
    "biased": (
        lambda X, y: biased.density_ratio([X[:, 0], y]),
        lambda fit, shift: np.r_[fit.density(GRID[:, 0] + shift), fit.cdf(shift), fit.mean().se],
        (5000, 1),
    ),
    "demix": (mixture, lambda mix, shift: mix.band(1 + shift), (30, 1)),
    "finance": (physical, lambda p, shift: p.ppf([0.1, 0.5 + shift]), (400, 1)),
}
SHIFTS = [k / 50 for k in range(16)]


def fit_and_ask(name, shift):
    fit, ask, shape = ESTIMATORS[name]
    return ask(fit(*sample(*shape)), shift)


def verdict(passed):
    return "yes" if passed else "NO"


def sharing():
    """Eight threads on one new model, eight fits at once, and pools that are sent it or fit it."""
    for name, (fit, ask, shape) in ESTIMATORS.items():
        own, shared = fit(*sample(*shape)), fit(*sample(*shape))
        expected = [ask(own, shift) for shift in SHIFTS]
        with ThreadPoolExecutor(8) as pool:
            answers = {"threads ask": list(pool.map(ask, [shared] * 16, SHIFTS))}
            answers["threads fit"] = list(pool.map(fit_and_ask, [name] * 8, SHIFTS))
        for start in ("fork", "spawn"):
            with multiprocessing.get_context(start).Pool(2) as pool:
                sent = pool.starmap_async(ask_of, [(name, shared, shift) for shift in SHIFTS])
                fitted = pool.starmap_async(fit_and_ask, [(name, shift) for shift in SHIFTS[:2]])
                answers[f"{start} asks"], answers[f"{start} fits"] = sent.get(300), fitted.get(300)
        same = {
            way: np.allclose(got, expected[: len(got)], 1e-9, 0) for way, got in answers.items()
        }
        yield {"estimator": name} | {way: verdict(passed) for way, passed in same.items()}


def ask_of(name, model, shift):
    return ESTIMATORS[name][1](model, shift)


def long_calls():
    large, (X, y) = sample(10**7), sample(200_000, 2)
    model = ConditionalKDE(bandwidth=(0.2, 0.1))
    yield "fit, 1e7 rows", lambda: ConditionalKDE().fit(*large)
    yield "fit, 1e7 rows, tol=0", lambda: model.set_params(tol=0).fit(*large)
    binned = given(10**7)
    yield "logpdf, first use of 1e7 rows", lambda: binned.score(X[:, :1], 50 * y)
    yield "adaptive fit, 1e7 rows", lambda: AdaptiveConditionalKDE().fit(*large)
    yield "biased, 1e7 rows", lambda: biased.density_ratio([large[0][:, 0], large[1]])
    wide = sample(10**7, 3)
    yield "fit, 1e7 rows of 3", lambda: model.fit(*wide)
    for rule in ("cv_ml", "cv_ls", "plug_in"):
        yield (
            f"fit, {rule}",
            lambda rule=rule: ConditionalKDE(bandwidth=rule).fit(*sample(9000, 15)),
        )
    yield "adaptive fit", lambda: AdaptiveConditionalKDE().fit(*sample(20_000, 15))
    slow = given(300_000, 2, (2, 0.2), tol=0)
    dist, rough = slow.predict_dist(X), given(200_000, 1, (9, 1e-6), kernel="cosine")
    for name in ("pdf", "logsf", "ppf", "crps", "hdr"):
        yield name, lambda name=name: getattr(dist, name)(0.3)
    yield from {"mean": dist.mean, "modes": dist.modes, "expect": dist.expect}.items()
    yield "a million draws at one row", lambda: dist[0].rvs(10**6)
    yield "hdr of one row with 1e5 modes", rough.predict_dist([0]).hdr
    yield "weights", lambda: slow.weights(X[:200])
    yield "diagnostics", lambda: slow.diagnostics(X)
    yield "interval", lambda: slow.confidence_interval(X, 0)
    yield "band", lambda: slow.confidence_band(X[:9000], GRID)
    yield "asymptotics", lambda: slow.asymptotics(X, 0)
    adaptive = AdaptiveConditionalKDE().fit(*sample(2000, 3))
    yield "adaptive predict, 1e7 rows", lambda: adaptive.predict(wide[0])
    yield (
        "adaptive crps, missing values",
        lambda: adaptive.predict_dist(wide[0][:3000] * [np.nan, 1, 1]).crps(0),
    )
    for Estimator in ConditionalKDE, AdaptiveConditionalKDE:
        yield f"{Estimator.__name__}, untidy claims", partial(claims(Estimator), *sample(10**6))
    yield "DensityChain mean", partial(chain(*sample(3000)).predict, X[:, 0])
    yield "Conformal fit", lambda: Conformal(slow).fit(X, y)
    yield "KernelDensity fit", lambda: KernelDensity().fit(wide[0])
    yield "KernelDensity cdf", partial(KernelDensity(0.2).fit(X).cdf, X)
    for rule in ("cv_ml", "cv_ls"):
        yield f"compat {rule}", lambda rule=rule: drop_in(X, y, rule)
        yield f"compat plain {rule}", lambda rule=rule: compat.KDEMultivariate(X, "cc", rule)
    yield "compat cdf", compat.KDEMultivariate(X, "cc").cdf
    yield "finance", lambda: finance.physical_density(99 * np.exp(y[:2500].cumsum() / 999), 700)


def interrupts(seconds=1.0):
    """The longest that a Ctrl-C would have waited, in CPU time, and then a real one."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    check = given(3000)
    expected = ask_density(check, 0)
    for name, call in long_calls():
        heard = [time.thread_time()]

        def listen(*_, heard=heard):
            heard.append(time.thread_time())
            if heard[-1] > heard[0] + seconds:
                signal.setitimer(signal.ITIMER_REAL, 0)
                signal.raise_signal(signal.SIGINT)

        # Python runs this handler exactly when it would run that of Ctrl-C.
        signal.signal(signal.SIGALRM, listen)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            call()
            signal.setitimer(signal.ITIMER_REAL, 0)
            ending = "finished"
        except KeyboardInterrupt:
            ending = "interrupted"
        wait = np.diff([*heard, time.thread_time()]).max()
        passed = wait < 1 and np.array_equal(ask_density(check, 0), expected)
        yield {"call": name, "ending": ending, "longest wait, s": wait, "good": verdict(passed)}


def megabytes(field):
    """Virtual (0) or resident (1) memory."""
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize() / 1e6


def repeats(most=10_000, seconds=10):
    """The growth of memory after the first tenth of as many fits as there is time for."""
    for name, (fit, ask, _) in ESTIMATORS.items():
        first, marks = ask(fit(*sample(20)), 0), []
        fits = min(int(seconds / measure(partial(fit, *sample(20)), budget=0.1).seconds), most)
        for count in (fits // 10, fits - fits // 10):
            for seed in range(count):
                model = fit(*sample(20, seed=seed))
                if seed % 20 == 0:
                    ask(model, 0)
            gc.collect()
            marks.append(np.array([megabytes(1), threading.active_count()]))
        growth, threads = marks[1] - marks[0]
        passed = growth < 3 and not threads and np.array_equal(ask(fit(*sample(20)), 0), first)
        yield {"estimator": name, "fits": fits, "growth, MB": growth, "good": verdict(passed)}


def greedy_calls():
    (x, y), many, wide = sample(200_000), sample(4 * 10**6), sample(30_000, 1000)
    model, spiky = given(200_000, h=(1, 0.1)), given(2000, h=(9, 1e-6))
    for name, call in {
        "weights": lambda: model.weights(x),
        "a grid": lambda: model.predict_dist(x).pdf(x),
        "draws": lambda: model.predict_dist(x).rvs((10**6, len(x))),
        "hdr": spiky.predict_dist(many[0]).hdr,
        "modes": spiky.predict_dist(many[0]).modes,
        "a band": lambda: model.confidence_band(x, y),
    }.items():
        yield name, call, (None, 100)
    adaptive, small = AdaptiveConditionalKDE().fit(*sample(100)), given(20)
    for name, call in {
        "fit, 1,000 columns": lambda: (
            ConditionalKDE(bandwidth=(9, 1)).fit(*wide).predict(wide[0][:2])
        ),
        "search, 1,000 columns": lambda: ConditionalKDE().fit(wide[0][:300], wide[1][:300]),
        "fit, 4e6 rows": lambda: ConditionalKDE(bandwidth=(1, 1)).fit(*many).score([0], [99]),
        "fit, 4e6 rows, tol=0": lambda: ask_density(given(4 * 10**6, h=(1, 1), tol=0), 0),
        "mean at 4e6 rows": lambda: small.predict(many[0]),
        "diagnostics at 4e6 rows": lambda: small.diagnostics(many[0]),
        "expect": spiky.predict_dist(x[:9]).expect,
        "adaptive fit, 4e6 rows": lambda: AdaptiveConditionalKDE().fit(*many),
        "adaptive at 4e6 rows": lambda: adaptive.predict_dist(many[0]),
        "untidy claims, 4e6 rows": lambda: claims(ConditionalKDE)(*many),
        "adaptive at 4e6 gaps": lambda: adaptive.predict_dist(np.nan * many[0]),
        "KernelDensity, 4e6 rows": lambda: KernelDensity().fit(np.c_[many]).grid(2000),
        "compat, 4e6 rows": lambda: drop_in(*many, [1, 1]).cdf(0, 0),
        "biased, 4e6 rows": lambda: biased.length_biased(np.exp(many[1])).density(1),
    }.items():
        yield name, call, (40, 100, 200, 300, 450)


def under_cap(call, spare):
    """How `call` ends in a child process with this many megabytes to spare."""
    if not (child := os.fork()):
        if spare:
            resource.setrlimit(resource.RLIMIT_AS, (int(1e6 * (megabytes(0) + spare)),) * 2)
        signal.signal(signal.SIGPROF, lambda *_: os._exit(2))
        signal.setitimer(signal.ITIMER_PROF, 1)
        try:
            call()
            os._exit(0)
        except BaseException as error:
            os._exit(1 if isinstance(error, MemoryError) else 3)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "answer", 1: "MemoryError", 2: "still at work", 3: "other error"}.get(code, "abort")


def caps():
    for name, call, spares in greedy_calls():
        endings = {spare: under_cap(call, spare) for spare in spares}
        allowed = {"MemoryError"} if None in spares else {"MemoryError", "answer", "still at work"}
        text = ", ".join(f"{spare or 'no cap'}: {ending}" for spare, ending in endings.items())
        passed = allowed.issuperset(endings.values())
        yield {"call": name, "spare MB and ending": text, "good": verdict(passed)}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sharing, interrupts, repeats, caps)}
    for name in sys.argv[1:] or parts:
        print_table(f"Endurance: {name}", parts[name]())

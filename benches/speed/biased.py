"""condens.biased beside pymbar (with JAX, once compiled) and statsmodels' Logit.

python -m benches.speed.biased [vardi] [many] [regressions] [unrivalled] [imports]

Set OPENBLAS_NUM_THREADS=1 to see pymbar at its best: BLAS's threads compete with JAX's.
"""

import logging
import subprocess
import sys
from functools import partial

import numpy as np
from condens import biased
from scipy import stats

from benches.harness import measure, print_table
from tests.support import biased_designs as designs

# Solvers and first guesses that were faster here than pymbar's default, "robust" and "jax"
# protocols and its "adaptive" solver. The first is the fastest with many samples.
PYMBAR_SETTINGS = [("dogleg", "BAR"), ("dogleg", "zeros"), ("L-BFGS-B", "zeros")]


def compare(case, ours, rival, difference, numbers):
    """One row. Memory is also given in units of `numbers`, the size of the weights or the data."""
    mine, theirs = measure(ours, budget=0.5), measure(rival, budget=0.5)
    return {
        "case": case,
        "condens s": mine.seconds,
        "rival s": theirs.seconds,
        "speed-up": theirs.seconds / mine.seconds,
        "error": float(np.abs(difference(mine.result, theirs.result)).max()),
        "condens MB": round(mine.megabytes),
        "× input": mine.megabytes / (numbers * 8 / 2**20),
        "rival MB": round(theirs.megabytes),
    }


def against_pymbar(count, size, settings):
    """The row for the fastest of pymbar's `settings`."""
    logging.disable(logging.WARNING)
    import pymbar

    samples, log_weights = designs.tilted_samples(count, size, np.random.default_rng(0))
    potentials = np.ascontiguousarray(-log_weights.T)
    mbar = partial(pymbar.MBAR, potentials, [size] * count)
    rows = [
        compare(
            f"vardi, {count} × {size:,} ({method} from {start})",
            partial(biased.vardi, samples, log_weights=log_weights),
            # pymbar is timed without its standard errors, which ours include.
            partial(mbar, solver_protocol=({"method": method},), initialize=start),
            lambda fit, rival: fit.log_normalizers - fit.log_normalizers[0] + rival.f_k,
            log_weights.size,
        )
        for method, start in settings
    ]
    return min(rows, key=lambda row: row["rival s"])


def vardi():
    return (against_pymbar(5, size, PYMBAR_SETTINGS) for size in (100, 100_000))


def many():
    yield against_pymbar(50, 20_000, PYMBAR_SETTINGS[:1])


def regressions():
    from statsmodels.api import Logit

    rng = np.random.default_rng(0)
    for size in 1_000, 30_000, 1_000_000:
        Z = rng.normal(size=(size, 5))
        t = Z @ [1, -1, 0.5, 0, 2]
        labels = rng.random(size) < 1 / (1 + np.exp(-t))
        samples, exog = [Z[~labels], Z[labels]], np.column_stack([np.ones(size), Z])
        yield compare(
            f"density_ratio, {size:,} × 5",
            partial(biased.density_ratio, samples),
            lambda y=labels, X=exog: Logit(y, X).fit(disp=False),
            lambda fit, logit: fit.params - logit.params[1:],
            Z.size,
        )
        u = np.log1p(rng.random(size) * np.expm1(t)) / t
        yield compare(
            f"bait_model, {size:,} × 5",
            partial(biased.bait_model, u, Z, stats.uniform()),
            lambda y=labels, X=Z: Logit(y, X).fit(disp=False),
            partial(uniform_newton_step, u, Z),
            Z.size,
        )


def uniform_newton_step(u, Z, fit, _):
    """The distance to the root of the score, whose formula is taken in extended precision."""
    t = (Z @ fit.params).astype(np.longdouble)
    return fit.cov @ (Z.T @ (u + 1 / np.expm1(-t) + 1 / t))


def unrivalled():
    rng = np.random.default_rng(0)
    for size in 1_000, 1_000_000:
        samples = designs.detection_samples(size // 2, rng)
        cases = {
            "selection_model": partial(
                biased.selection_model, samples, designs.detection_log_weights, [0.5]
            ),
            "length_biased": partial(biased.length_biased, rng.gamma(4, size=size)),
        }
        cases["density at 400 places"] = partial(
            cases["length_biased"]().density, np.linspace(0, 12, 400)
        )
        for name, baits in designs.BAITS.items():
            u, Z = designs.catch(baits, min(size, 100_000), rng)
            rows = np.arange(size) % len(u)
            cases[f"bait_model, {name}"] = partial(biased.bait_model, u[rows], Z[rows], baits)
        for case, work in cases.items():
            run = measure(work, budget=0.2)
            yield {"case": case, "rows": size, "seconds": run.seconds, "MB": round(run.megabytes)}


def imports():
    for module in "condens.biased", "statsmodels.nonparametric.kernel_density":
        start = partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)
        yield {"module": module, "seconds": measure(start).seconds}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (vardi, many, regressions, unrivalled, imports)}
    for name in sys.argv[1:] or parts:
        print_table(name, parts[name]())

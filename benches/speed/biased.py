"""condens.biased beside pymbar (with JAX, once compiled), lifelines and statsmodels' Logit.

python -m benches.speed.biased [vardi] [truncated] [regressions] [unrivalled]

Set OPENBLAS_NUM_THREADS=1 to see pymbar at its best: BLAS's threads compete with JAX's.
`truncated` needs lifelines, from the dependency group `peers`, and runs only if it is named.
"""

import logging
import sys
import warnings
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
            # Both leave their standard errors until they are asked for.
            partial(mbar, solver_protocol=({"method": method},), initialize=start),
            lambda fit, rival: fit.log_normalizers - fit.log_normalizers[0] + rival.f_k,
            log_weights.size,
        )
        for method, start in settings
    ]
    return min(rows, key=lambda row: row["rival s"])


def vardi():
    for size in 100, 2000, 100_000:
        yield against_pymbar(5, size, PYMBAR_SETTINGS)
    yield against_pymbar(50, 20_000, PYMBAR_SETTINGS[:1])


def truncated():
    """lifelines' fit includes its limits, so ours includes a share with its limits."""
    from lifelines import KaplanMeierFitter

    def ours(rows):
        fit = biased.truncated(**rows)
        fit.mean(lambda x: x <= 3).conf_int()
        return fit

    def rival(rows):
        return KaplanMeierFitter().fit(rows["x"], rows["observed"], entry=rows["lower"])

    def difference(fit, curve):
        times = curve.timeline[curve.timeline <= fit.identified[1]]
        return 1 - fit.cdf(times) - curve.survival_function_at_times(times).to_numpy()

    for size in 1_000, 30_000, 1_000_000:
        rows = designs.truncated_rows("late entry and censoring", size, np.random.default_rng(0))
        case = f"truncated, {size:,} rows"
        yield compare(case, partial(ours, rows), partial(rival, rows), difference, 3 * size)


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
        fit, grid = cases["length_biased"](), np.linspace(0, 12, 400)
        windows = designs.truncated_rows("both limits", size, rng)
        chains, log_weights = designs.tilted_chains(0.9, size // 2, rng)
        cases |= {
            "its mean, with limits": lambda fit=fit: fit.mean().conf_int(),
            "its median's limits": partial(fit.quantile_interval, 0.5),
            "its first density at 400 places": lambda x=fit.points, grid=grid: biased.length_biased(
                x
            ).density(grid),
            "a later density": partial(fit.density, grid),
            "the density's limits at 20 places": partial(fit.density_interval, grid[::20]),
            "vardi on two chains, with a log ratio": lambda x=chains, w=log_weights: biased.vardi(
                x, log_weights=w
            ).log_ratio(1),
            "truncated, both limits": partial(biased.truncated, **windows),
        }
        for name, baits in designs.BAITS.items():
            u, Z = designs.catch(baits, min(size, 100_000), rng)
            rows = np.arange(size) % len(u)
            cases[f"bait_model, {name}"] = partial(biased.bait_model, u[rows], Z[rows], baits)
        for case, work in cases.items():
            run = measure(work, budget=0.2)
            yield {"case": case, "rows": size, "seconds": run.seconds, "MB": round(run.megabytes)}


if __name__ == "__main__":
    warnings.simplefilter("ignore", biased.PrecisionWarning)
    usual = [vardi, regressions, unrivalled]
    for part in [part for part in [*usual, truncated] if part.__name__ in sys.argv] or usual:
        print_table(f"biased speed: {part.__name__}", part())

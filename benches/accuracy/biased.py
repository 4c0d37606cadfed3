"""How often do the 95% intervals of condens.biased cover the truth?

python -m benches.accuracy.biased [vardi] [selection] [bait]
"""

import sys
import warnings
from functools import partial

import numpy as np
from condens import NoEstimateError, NotIdentifiedError, biased
from scipy import stats

from benches.harness import print_table
from tests.support import biased_designs as designs

RUNS = 2000


def vardi_intervals(size, rng):
    fit = biased.vardi(designs.gamma_samples(size, rng), designs.GAMMA_WEIGHTS)
    return [
        fit.mean().conf_int(),
        fit.mean(lambda x: x <= 2).conf_int(),
        fit.log_ratio(2, 1).conf_int(),
    ]


def selection_intervals(size, rng):
    samples = designs.detection_samples(size, rng)
    fit = biased.selection_model(samples, designs.detection_log_weights, start=[0.5])
    return [*fit.conf_int(), fit.mean().conf_int()]


def bait_intervals(baits, size, rng):
    fit = biased.bait_model(*designs.catch(baits, size, rng), baits)
    return [*fit.conf_int(), fit.mean().conf_int()[2]]


def coverage(intervals, size, truths):
    rng, found = np.random.default_rng(size), []
    for _ in range(RUNS):
        try:
            found.append(intervals(size, rng))
        except (NoEstimateError, NotIdentifiedError):
            continue
    lower, upper = np.array(found).T
    shares = {
        name: f"{np.mean((low <= truth) & (truth <= high)):.3f}"
        for (name, truth), low, high in zip(truths.items(), lower, upper, strict=True)
    }
    return {"n": size, **shares, "no estimate": RUNS - len(found)}


def vardi():
    truths = {"mean": 3, "G(2)": stats.gamma.cdf(2, 3), "log(W[2]/W[1])": np.log(4)}
    return (coverage(vardi_intervals, size, truths) for size in (30, 300))


def selection():
    return (coverage(selection_intervals, size, {"log θ": 0, "mean": 1}) for size in (100, 1000))


def bait():
    truths = {f"f{j}": f for j, f in enumerate(designs.PREFERENCE)} | {"mean of z2": 0}
    return (
        {"design": name} | coverage(partial(bait_intervals, baits), size, truths)
        for name, baits in designs.BAITS.items()
        for size in (50, 500)
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", biased.PrecisionWarning)
    studies = {"vardi": vardi, "selection": selection, "bait": bait}
    for name in sys.argv[1:] or studies:
        print_table(f"Coverage in {RUNS} runs: {name}", studies[name]())

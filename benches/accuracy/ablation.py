"""What each step of the adaptive estimator is worth.

python -m benches.accuracy.ablation [small | wide]
"""

import sys
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from condens import AdaptiveConditionalKDE
from condens._estimators.adaptive import (
    directions,
    kernel_member,
    members,
    smoother,
    stack,
    tuning,
    warp,
    warp_choice,
)
from condens._estimators.adaptive.locations import Locations
from scipy.stats import gmean

from benches.accuracy import real_tables
from benches.accuracy.adaptive import score_table
from benches.accuracy.peers import of_condens
from benches.accuracy.real_data import TWELVE
from benches.accuracy.scores import held_out
from benches.harness import print_table

WIDE_TABLES, WIDE_ROWS = ["hotels", "flights", "california", "kin40k"], 5000


def _without_member(name):
    return patch.dict(members.MEMBERS, {name: lambda problem: None})


def _without_offer(name):
    return patch.object(Locations, name, lambda *arguments: None)


def _without_shrinkage(**options):
    return replace(tuning.Search(**options), max_shrinkage=0.0)


def _no_gains(locations, sizes):
    return np.zeros(len(locations.embedded))


SHARED_STEPS = {
    "nothing": patch.dict({}),
    "the raw member": _without_member("raw"),
    "the additive member": _without_member("additive"),
    "the trees for the location": patch.object(Locations, "_offer_trees", _no_gains),
    "the learnt directions": patch.object(directions, "MIN_ROWS", np.inf),
    "the local planes": _without_offer("_offer_plane"),
}
SMALL_STEPS = SHARED_STEPS | {
    "the local member": _without_member("local"),
    "the boosted member": _without_member("boosted"),
    "the warps": patch.object(warp.Warp, "bent_over", lambda warp, values: warp),
    "the likelihood in the choice of warp": patch.object(warp_choice, "CLEAR_GAIN", np.inf),
    "the widening": patch.object(smoother, "NEIGHBOURS", 1e-9),
    "the shrinkage of centres": patch.object(kernel_member, "Search", _without_shrinkage),
    "the joint tuning": patch.object(stack, "RETUNED_SHARES", (1, 0)),
    "the prior on bandwidths": patch.object(tuning, "PARSIMONY", 0),
}
WIDE_STEPS = SHARED_STEPS | {"the local correction": _without_offer("_offer_correction")}


def small():
    """Mean held-out log density on the twelve sets, without each step"""
    method = of_condens(AdaptiveConditionalKDE(gap=0))
    for step, removal in SMALL_STEPS.items():
        with removal:
            mean = np.mean([held_out(method, name)[0] for name in TWELVE])
        yield {"without": step, "log density": f"{mean:.3f}"}


def wide():
    """CRPS without each step, over that with all of them"""
    names = [name for name in WIDE_TABLES if name in real_tables.NAMES]
    scores = []
    for step, removal in WIDE_STEPS.items():
        with removal:
            scores.append([score_table(name, WIDE_ROWS)[0] for name in names])
        ratios = np.divide(scores[-1], scores[0])
        cells = zip([*names, "geometric mean"], [*ratios, gmean(ratios)], strict=True)
        yield {"without": step} | {name: f"{ratio:.3f}" for name, ratio in cells}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "unseen categories")
    for section in (small, wide):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())

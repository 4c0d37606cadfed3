"""The upgrades of condens.demix, by the name of the class.

`Investors` and `MarketSwitching` were saved as calls of their constructors, which still hold.
"""

from __future__ import annotations

from condens._types import State


def _fit(old: State) -> State:
    facts = ("method", "n", "log_likelihood", "utility", "notes")
    solution = ("masses", "df", "penalty", "converged")
    return {
        **dict(zip(facts, old["facts"], strict=True)),
        **dict(zip(("family", "support", "grid_size"), old["basis"], strict=True)),
        "data": old["data"],
        "solution": dict(zip(solution, old["solution"], strict=True)),
        "unpenalised_masses": old["best"],
    }


def _smooth_curve(old: State) -> State:
    return {"basis": old["basis"], "params": old["params"], "cov_root": old["_root"]}


UPGRADES = {"Fit": _fit, "SmoothCurve": _smooth_curve}

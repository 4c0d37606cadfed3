"""The upgrade of the adaptive estimator's fit.

Format 1 had three fixed members with reweighted kernels, and a local location that was blended with
the additive one. Each of its regressions becomes a link of the chain, and each blend a linear one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from condens._types import State


def adaptive_fit(old: State) -> State:
    """Pops the fitted attributes of format 1."""
    for derived in "_core", "shares_", "point_masses_":
        del old[derived]
    recipe = old.pop("_recipe")
    nothing_derived: State = {
        kind: {} for kind in ("periods", "flags", "level_counts", "substitutes", "differences")
    }
    return {
        "embedding": recipe["embedding"] | {"derived": nothing_derived},
        "response": _response(recipe),
        "stack": _stack(recipe),
        "overfit": {"share": 0.0, "scale": 0.0},
        "dependence": "series" if old["gap_"] else "independent",
        "gap": old.pop("gap_"),
        "twins": None,
    }


def _response(recipe: State) -> State:
    """A bump becomes a true mass, and the heavy tail now follows the trend."""
    width = len(recipe["embedding"]["columns"])
    masses = recipe["point_masses"]
    tail = recipe["tail"]["warp"]
    return {
        "support": {
            "bounds": recipe["bounds"],
            "limits": recipe["smooth_bounds"],
            "point_masses": np.array([mass["bump"]["origin"] for mass in masses]),
            "caps": [],
        },
        "hurdles": {
            "values": [mass["bump"]["origin"] for mass in masses],
            "limits": recipe["smooth_bounds"],
        },
        "probabilities": [_probability(mass["chance"], width) for mass in masses],
        "warp": recipe["warp"],
        "tail_share": recipe["tail"]["weight"],
        "outer_tail": {"centre": tail["origin"], "scale": tail["unit"], "share": 1e-12},
    }


def _probability(chance: State, width: int) -> State:
    """`width` is the number of embedded columns, after which the regressions' columns follow."""
    regressions = [
        _additive(chance["log_odds"], logistic=True),
        _local(chance["local"]["deviation"], centre=chance["local"]["mean"]),
        _blend(width, width + 1, first_share=chance["additive_share"]),
    ]
    return {"regressions": regressions}


def _stack(recipe: State) -> State:
    trend, span = recipe["trend"], recipe["span"]
    width = len(recipe["embedding"]["columns"])
    additive, additive_scale, plane, blend, local_scale = range(width, width + 5)
    level = trend["local_scale"]
    regressions = [
        _additive(trend["additive"]),
        _additive(trend["additive_log_scale"]),
        _local(trend["plane"]),
        _blend(plane, additive, first_share=trend["plane_share"]),
        _local(level["deviation"], centre=level["mean"], logarithm=True),
    ]
    trends = {
        "raw": None,
        "additive": (additive, additive_scale, span),
        "local": (blend, local_scale, span),
    }
    members = {
        name: _member(member, trends[name], recipe["tolerance"])
        for name, member in zip(trends, recipe["members"], strict=True)
    }
    return {"regressions": regressions, "members": members, "shares": recipe["shares"]}


def _member(old: State, trend: Any, tolerance: float) -> tuple[str, State]:
    return "kernel", {
        "trend": trend,
        "offset": old["offset"],
        "unit": old["unit"],
        "density": _smoother(old["density"]),
        "tolerance": tolerance,
        "method": "rnw",
    }


def _additive(old: State, logistic: bool = False) -> tuple[str, State]:
    ends = np.cumsum([1] + [len(term["knots"]) for term in old["terms"]])
    return "additive", {
        "columns": np.arange(len(old["terms"])),
        "terms": old["terms"],
        "intercept": float(old["values"][0]),
        "values": np.split(old["values"], ends)[1:-1],
        "logistic": logistic,
    }


def _blend(first: int, second: int, first_share: float) -> tuple[str, State]:
    return "linear", {
        "columns": np.array([first, second]),
        "coefficients": np.array([first_share, 1 - first_share]),
        "intercept": 0.0,
    }


def _local(smoother: State, centre: float = 0.0, logarithm: bool = False) -> tuple[str, State]:
    state = {"centre": centre, "logarithm": logarithm, "baseline": None}
    return "local", state | {"smoother": _smoother(smoother)}


def _smoother(old: State) -> State:
    sample = old["sample"]
    weights = sample["masses"]
    visible = weights.sum() * max(1 - 2 * sample["gap"] / len(weights), 0.1)
    sizes = [old["log_fall"], old["log_size"], old["shrinkage"]]
    return {
        "statistic": old["statistic"].replace("level", "mean"),
        "columns": old["columns"],
        "points": sample["points"],
        "unordered": np.arange(len(old["columns"])) >= sample["continuous"],
        "sample_weight": weights,
        "responses": old["responses"],
        "neighbours": float(min(20, visible / 2)),
        "parameters": np.append(old["log_bandwidths"], sizes),
    }

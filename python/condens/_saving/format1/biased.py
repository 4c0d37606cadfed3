"""The upgrades of condens.biased. Format 1 saved each fit's fields, private ones included.

Its fits took every row as independent, and they still do. So they need neither the observed
statistics nor the maps from the likelihood's parameters, which serve only to allow for chains.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from condens._types import State


def _population(old: State) -> State:
    sizes = old.get("sizes", [len(old["points"])])
    masses, loadings, features = old["_weighting"]
    parameters = len(old["_inverse_information"])
    state = {
        "points": old["points"],
        "names": old["names"],
        "title": old["_title"],
        "sampling": {
            "samples": list(pairwise([0, *np.cumsum(sizes).tolist()])),
            "masses": masses,
            "loadings": loadings,
            "features": features,
            "inverse_information": old["_inverse_information"],
            "statistics": None,
            "autocorrelation_times": np.ones(len(sizes)),
        },
    }
    if "labels" in old:
        state |= {key: old[key] for key in ("labels", "sizes", "log_normalizers", "overlap")}
        state["baseline"] = old["labels"][0]
        state["order"] = np.arange(len(sizes))
        state["offset_cov"] = old["_offset_cov"]
        state["to_offsets"] = np.zeros((len(sizes) - 1, parameters))
    if "params" in old:
        state |= {key: old[key] for key in ("params", "param_names", "loglik")}
        state["independent_cov"] = old["cov"]
        state["to_params"] = np.zeros((len(old["params"]), parameters))
    return state


UPGRADES = {"Population": _population}

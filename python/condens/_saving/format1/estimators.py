"""The upgrades of the estimators. Format 1 saved their attributes, private ones included."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from condens._saving.format1.adaptive import adaptive_fit
from condens._saving.format1.core import upgrade_model
from condens._types import State


def _estimator(old: State, *, upgrade_fit: Callable[[State], State], new_options: State) -> State:
    """Each step pops what it has read, so that the options and a user's attributes remain."""
    fitted = {"description": _description(old), "fit": upgrade_fit(old)} if "_core" in old else {}
    return {"options": new_options | old} | fitted


def _description(old: State) -> State:
    del old["n_features_in_"]
    old.pop("feature_names_in_", None)
    return {
        "columns": old.pop("_schema"),
        "y_name": old.pop("_y_name"),
        "y_type": None,
        "sketch": old.pop("_sketch"),
        "novelty": None,
    }


def _kernel_fit(old: State) -> State:
    model = upgrade_model(old.pop("_core"))
    search = old.pop("search_")
    del old["_signed"]
    bounds = model["settings"]["y_bounds"]
    return {
        "support": {"bounds": bounds, "limits": bounds, "caps": []},
        "bandwidth": {"x": old.pop("bandwidth_x_"), "y": old.pop("bandwidth_y_")},
        "search": search | {"dependence": "series" if search["gap"] else "independent"},
        "rest": {"model": model, "blocks": None, "kept_rows": old.pop("_kept")},
        "labels": None,
        "tail": None,
        "blind_spots": [],
        "given_rows": old.pop("_given"),
    }


# `new_options` holds the constructor's arguments that format 1 did not have.
UPGRADES = {
    "Summary": lambda old: {"text": old["_text"]},
    "ConditionalKDE": partial(
        _estimator,
        upgrade_fit=_kernel_fit,
        new_options={"circular": None, "response": "auto", "y_scale": "auto"},
    ),
    "AdaptiveConditionalKDE": partial(
        _estimator, upgrade_fit=adaptive_fit, new_options={"circular": None, "response": "auto"}
    ),
}

"""The upgrades of condens.compat, by the name of the class."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

SETTINGS = (
    "efficient",
    "randomize",
    "n_res",
    "n_sub",
    "return_median",
    "return_only_bw",
    "n_jobs",
)
DERIVED = ("data", "data_type", "nobs", "k_vars", "k_dep", "k_indep", "_jobs")


def _density(arguments: tuple[str, ...], attributes: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held every attribute of the instance."""
    state = {
        "arguments": {name: attributes.pop(name) for name in arguments},
        "settings": {name: attributes.pop(name) for name in SETTINGS},
        "bw": attributes.pop("bw"),
        "rule": attributes.pop("_bw_method"),
        "search": attributes.pop("search"),
    }
    return state | {"added": {k: v for k, v in attributes.items() if k not in DERIVED}}


UPGRADES: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "KDEMultivariate": partial(_density, ("data", "var_type")),
    "KDEMultivariateConditional": partial(
        _density, ("endog", "exog", "dep_type", "indep_type", "method")
    ),
}

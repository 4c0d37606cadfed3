"""The upgrades of format 2. Each key that it lacks gets the value that keeps its answers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from condens._types import State


def _estimator(old: State, *, upgrade_fit: Callable[[State], State]) -> State:
    return old | {"fit": upgrade_fit(old["fit"])} if "fit" in old else old


def _with_step(old: State) -> State:
    """A discrete response always had whole numbers."""
    return {"step": (1, 1)} | old


def _support(old: State) -> State:
    """`is_whole` now marks only whole numbers that were fitted as continuous."""
    return _with_step(old | {"is_whole": False} if old.get("is_discrete") else old)


def _kernel_fit(old: State) -> State:
    return old | {"support": _support(old["support"])}


def _adaptive_fit(old: State) -> State:
    """Its members had no end to their reach, and its wide law was normal."""
    response, twins = old["response"], old["twins"]
    support = _support(response["support"])
    return old | {
        "response": {"reach": (-math.inf, math.inf)} | response | {"support": support},
        "overfit": {"degrees": math.inf} | old["overfit"],
        "twins": twins and twins | {"fit": _adaptive_fit(twins["fit"])},
    }


UPGRADES = {
    "AdaptiveConditionalKDE": partial(_estimator, upgrade_fit=_adaptive_fit),
    "ConditionalKDE": partial(_estimator, upgrade_fit=_kernel_fit),
    "Distribution": _with_step,
    "Population": lambda old: {"time_types": [None] * len(old["names"])} | old,
}

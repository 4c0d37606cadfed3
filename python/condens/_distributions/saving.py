"""The saved state of a law: nested plain values, each piece under its `kind`."""

from __future__ import annotations

from condens._backend.binned import BinnedModel
from condens._backend.laws import (
    Cells,
    Fitted,
    Law,
    Mixture,
    Normal,
    PointMass,
    Pooled,
    Row,
    Transformed,
)
from condens._backend.model import Model
from condens._backend.warps import Asinh
from condens._types import State


def save_law(law: Law) -> State:
    match law:
        case Fitted(model, points, widening):
            kind = "binned" if isinstance(model, BinnedModel) else "fitted"
            return {"kind": kind, "model": model.state(), "points": points, "widening": widening}
        case Normal():
            return {"kind": "normal"}
        case PointMass(value):
            return {"kind": "point mass", "value": value}
        case Transformed(inner, location, scale, warp, bounds):
            return {
                "kind": "transformed",
                "law": save_law(inner),
                "location": location,
                "scale": scale,
                "warp": warp.save() if isinstance(warp, Asinh) else warp,
                "bounds": tuple(bounds),
            }
        case Mixture(laws, shares):
            return {"kind": "mixture", "laws": list(map(save_law, laws)), "shares": list(shares)}
        case Pooled(inner, counts):
            return {"kind": "pooled", "law": save_law(inner), "counts": counts}
        case Row():
            return save_law(law.take(slice(None)))
        case Cells(inner, limits):
            return {"kind": "cells", "law": save_law(inner), "limits": tuple(limits)}
    raise TypeError(f"cannot save a {type(law).__name__}")


def restore_law(state: State) -> Law:
    match state["kind"]:
        case "fitted":
            return Fitted(Model.restore(state["model"]), state["points"], state["widening"])
        case "binned":
            return Fitted(BinnedModel.restore(state["model"]), state["points"], state["widening"])
        case "normal":
            return Normal()
        case "point mass":
            return PointMass(state["value"])
        case "transformed":
            warp = state["warp"]
            return Transformed(
                restore_law(state["law"]),
                location=state["location"],
                scale=state["scale"],
                warp=Asinh.restore(warp) if isinstance(warp, dict) else warp,
                bounds=state["bounds"],
            )
        case "mixture":
            return Mixture(list(map(restore_law, state["laws"])), state["shares"])
        case "pooled":
            return Pooled(restore_law(state["law"]), state["counts"])
        case "cells":
            return Cells(restore_law(state["law"]), state["limits"])
    raise ValueError(f"cannot restore a law of kind {state['kind']!r}")

"""The upgrade of the core's models, which format 1 held as their constructors' arguments."""

from __future__ import annotations

from typing import Any


def upgrade_model(arguments: tuple[Any, ...]) -> dict[str, Any]:
    """The state of a `Model`, or of a `BinnedModel`."""
    if isinstance(arguments[0], dict):
        return _binned_model(arguments[0])
    columns, sample_weight, settings = arguments
    return {"columns": columns, "sample_weight": sample_weight, "settings": settings}


def _binned_model(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        "settings": summary["specification"],
        "layout": summary["layout"],
        "moments": summary["moments"],
        "unbinned": {"columns": summary["loose_columns"], "sample_weight": summary["loose_masses"]},
    }

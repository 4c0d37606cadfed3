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
    settings, old = summary["specification"], summary["layout"]
    # Format 1 had at most one continuous predictor, and wrote ends even where it had none.
    continuous = len(settings["bandwidths"])
    layout = {
        "intervals": [[(low, high, 8)] * continuous for low, high in old["cell_ends"]],
        "levels": old["cell_levels"],
        "y_bins": old["cell_slots"],
        "y_origin": old["slot_origin"],
        "y_width": old["slot_width"],
        "y_centres": old["slot_centres"],
    }
    return {
        "settings": settings,
        "layout": layout,
        "moments": summary["moments"],
        "unbinned": {"columns": summary["loose_columns"], "sample_weight": summary["loose_masses"]},
    }

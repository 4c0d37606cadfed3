"""The upgrade of the adaptive estimator's fit."""

from __future__ import annotations

from typing import Any


def adaptive_fit(old: dict[str, Any]) -> dict[str, Any]:
    """Pops the fitted attributes of format 1."""
    for derived in "_core", "shares_", "point_masses_":
        del old[derived]
    return {"recipe": old.pop("_recipe"), "gap": old.pop("gap_")}

"""From a state of format 1 to the same state in format 2.

The upgrades are functions of plain values. Each part of the package has a file of them.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

_FILES = {
    "condens": "estimators",
    "condens.biased": "biased",
    "condens.compat": "compat",
    "condens.demix": "demix",
    "condens.finance": "finance",
}


def upgrade(cls: type, saved: dict[str, Any]) -> dict[str, Any]:
    """A class with no upgrade of its own takes that of its nearest base, as a user's does."""
    state = {key: value for key, value in saved.items() if key != "format"}
    for base in cls.__mro__:
        if base.__module__ in _FILES:
            upgrades = import_module(f"{__package__}.{_FILES[base.__module__]}").UPGRADES
            if base.__name__ in upgrades:
                return upgrades[base.__name__](state)
    return state

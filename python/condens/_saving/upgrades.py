"""From a state of an earlier format to the same state in today's, one format at a time.

An upgrade is a function of plain values. Each file of them has a table, by the names of classes.
"""

from __future__ import annotations

from importlib import import_module

from condens._types import State

# For each earlier format and public module, the file of upgrades to the next format.
_FILES = {
    1: {
        "condens": "format1.estimators",
        "condens.biased": "format1.biased",
        "condens.compat": "format1.compat",
        "condens.demix": "format1.demix",
        "condens.finance": "format1.finance",
    },
    2: {"condens": "format2", "condens.biased": "format2"},
}


def upgrade(cls: type, state: State, version: int) -> State:
    """The `state` of this format `version`, in the next one.

    A class with no upgrade of its own takes that of its nearest base, as a user's does.
    """
    files = _FILES[version]
    for base in cls.__mro__:
        if base.__module__ in files:
            upgrades = import_module(f"{__package__}.{files[base.__module__]}").UPGRADES
            if base.__name__ in upgrades:
                return upgrades[base.__name__](state)
    return state

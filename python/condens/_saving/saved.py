"""Pickles that name public classes only, and hold a versioned state of plain values."""

from __future__ import annotations

from typing import Any

import numpy as np

from condens._saving.names import public_module
from condens._saving.upgrades import upgrade
from condens._types import State

# When a released state changes, raise this and add a migration. tests/saved holds every format.
FORMAT = 3


class Saved:
    """A class whose pickles outlive the code that made them.

    A subclass spells out its state key by key, so that its private attributes can change freely.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__module__ = public_module(cls.__module__)

    def _save(self) -> State:
        """The state."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """The inverse of `_save`, on an object whose `__init__` has not run."""
        raise NotImplementedError

    def __getstate__(self) -> State:
        return {"format": FORMAT, "state": self._save()}

    def __setstate__(self, saved: State) -> None:
        version = saved.get("format", 1)
        if version > FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was saved in format {version}, and this condens reads "
                f"up to format {FORMAT}: upgrade condens"
            )
        # Format 1 kept its number, if it had one, among the values of its state.
        state = aligned(saved["state"] if version > 1 else saved)
        state.pop("format", None)
        for earlier in range(version, FORMAT):
            state = upgrade(type(self), state, earlier)
        self._restore(state)


def with_parts(state: State, **parts: Any) -> State:
    """`state` with some of its plain values replaced by the objects that they describe."""
    return state | parts


def aligned(plain: Any) -> Any:
    """Nested plain values whose arrays the core can read. Those off a network may be misaligned."""
    if type(plain) is dict:
        return {key: aligned(value) for key, value in plain.items()}
    if type(plain) in (list, tuple):
        return type(plain)(map(aligned, plain))
    return np.require(plain, requirements="A") if isinstance(plain, np.ndarray) else plain

"""Pickles that say which format they have."""

from __future__ import annotations

from typing import Any

import numpy as np

# Raise it when what any class saves changes, and keep `_restore` reading tests/saved.
FORMAT = 1


class Saved:
    """Pickles as a format version and plain values, which outlive the code that computed them."""

    def _save(self) -> dict[str, Any]:
        """The plain values."""
        return vars(self)

    def _restore(self, state: dict[str, Any]) -> None:
        """The inverse of `_save`."""
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        return self._save() | {"format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = aligned(state)
        if (version := state.pop("format")) > FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was saved in format {version}, and this condens reads "
                f"up to format {FORMAT}: upgrade condens"
            )
        self._restore(state)


def aligned(plain: Any) -> Any:
    """Nested plain values whose arrays the core can read. Those off a network may be misaligned."""
    if type(plain) is dict:
        return {key: aligned(value) for key, value in plain.items()}
    if type(plain) in (list, tuple):
        return type(plain)(map(aligned, plain))
    return np.require(plain, requirements="A") if isinstance(plain, np.ndarray) else plain

"""Pickles that say which format they have."""

from __future__ import annotations

from typing import Any

PICKLE_FORMAT = 1


class Saved:
    """Pickles the attributes, which must be plain arrays or made of them, with a format version."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("format")) > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and this condens reads "
                f"up to format {PICKLE_FORMAT}: upgrade condens"
            )
        vars(self).update(state)

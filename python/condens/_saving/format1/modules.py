"""The private modules that format 1 names, and that no longer exist.

A class that format 1 names either stays where it was, or its whole module is listed here.
"""

from __future__ import annotations

from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

from condens._saving.names import public_module

RETIRED = {
    "condens._adaptive",
    "condens._adaptive.estimator",
    "condens._kde",
    "condens._summary",
    "condens.finance._calibration",
    "condens.finance._chain",
    "condens.finance._cleaning",
    "condens.finance._density",
    "condens.finance._gjr",
    "condens.finance._heston",
    "condens.finance._history",
    "condens.finance._laws",
    "condens.finance._physical",
    "condens.finance._smoother",
}


class Record:
    """Holds what a private class had saved, until its owner's state is upgraded.

    Its class has the old name. A named tuple's fields are in `arguments`, and any other object's
    are its attributes.
    """

    arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> Self:
        record = super().__new__(cls)
        record.arguments = arguments
        return record


class RetiredModules:
    """An import finder and loader. It comes last, so it sees only imports that would fail."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in RETIRED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find_class, module.__name__)


def _find_class(module: str, name: str) -> type:
    """The public class of this name, or else a record."""
    if not name.lstrip("_")[:1].isupper():
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    package = import_module(public_module(module))
    return getattr(package, name) if name in package.__all__ else type(name, (Record,), {})

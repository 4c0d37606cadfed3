"""The names under which classes are pickled."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public_module(module: str) -> str:
    """The package that exports the classes of one of our modules. Other modules are unchanged."""
    return module.partition("._")[0] if module.startswith("condens.") else module


def public(cls: Class) -> Class:
    """Pickle an exported error or named tuple under its public name."""
    cls.__module__ = public_module(cls.__module__)
    return cls

"""Imports of the optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This feature needs {error.name}, which comes with condens' '{extra}' extra. "
            f'In a clone of condens, run: pip install ".[{extra}]"'
        ) from error

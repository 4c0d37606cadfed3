"""The upgrades of condens.finance, by the name of the class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

UPGRADES: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {}

"""Conditional densities, biased samples and pricing kernels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from condens._errors import ConvergenceWarning, NoEstimateError, NotIdentifiedError

if TYPE_CHECKING:
    from condens._adaptive import AdaptiveConditionalKDE
    from condens._distribution import Distribution
    from condens._kde import ConditionalKDE
    from condens._series import lagged

__all__ = [
    "AdaptiveConditionalKDE",
    "ConditionalKDE",
    "ConvergenceWarning",
    "Distribution",
    "NoEstimateError",
    "NotIdentifiedError",
    "lagged",
]

# Names load on first use, so that no part pays for the imports of another.
_HOMES = {
    "AdaptiveConditionalKDE": "_adaptive",
    "ConditionalKDE": "_kde",
    "Distribution": "_distribution",
    "lagged": "_series",
}
_MODULES = ("biased", "compat", "datasets", "demix", "finance", "plot")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"condens.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"condens.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("condens")
    raise AttributeError(f"module 'condens' has no attribute {name!r}")


def __dir__() -> list[str]:
    # help() loads every name that is listed, and finance does not load without its extra.
    return sorted({*__all__, *_MODULES, "__version__"} - {"finance"})

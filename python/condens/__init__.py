"""Conditional densities, biased samples and pricing kernels."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from condens._errors import (
    ConvergenceWarning,
    ExtrapolationWarning,
    NoEstimateError,
    NotIdentifiedError,
)
from condens._saving.format1.modules import RetiredModules

if TYPE_CHECKING:
    from condens._distributions.distribution import Distribution
    from condens._estimators.adaptive import AdaptiveConditionalKDE
    from condens._estimators.chain import DensityChain
    from condens._estimators.conformal import Conformal
    from condens._estimators.joint import JointDistribution
    from condens._estimators.kde import ConditionalKDE
    from condens._estimators.kde_bandwidth import Bandwidth
    from condens._estimators.kernel_density import KernelDensity
    from condens._input.series import lagged
    from condens._report.summary import Estimate, Summary

__all__ = [
    "AdaptiveConditionalKDE",
    "Bandwidth",
    "ConditionalKDE",
    "Conformal",
    "ConvergenceWarning",
    "DensityChain",
    "Distribution",
    "Estimate",
    "ExtrapolationWarning",
    "JointDistribution",
    "KernelDensity",
    "NoEstimateError",
    "NotIdentifiedError",
    "Summary",
    "lagged",
]

# Names load on first use, so that no part pays for the imports of another.
_HOMES = {
    "AdaptiveConditionalKDE": "_estimators.adaptive",
    "Bandwidth": "_estimators.kde_bandwidth",
    "ConditionalKDE": "_estimators.kde",
    "Conformal": "_estimators.conformal",
    "DensityChain": "_estimators.chain",
    "JointDistribution": "_estimators.joint",
    "Distribution": "_distributions.distribution",
    "Estimate": "_report.summary",
    "KernelDensity": "_estimators.kernel_density",
    "Summary": "_report.summary",
    "lagged": "_input.series",
}
_MODULES = ("biased", "compat", "datasets", "demix", "finance", "plot")

sys.meta_path.append(RetiredModules())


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

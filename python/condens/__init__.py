"""Conditional densities, biased samples and pricing kernels."""

from condens._errors import ConvergenceWarning, NoEstimateError, NotIdentifiedError

__all__ = ["ConvergenceWarning", "NoEstimateError", "NotIdentifiedError"]

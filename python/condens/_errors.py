"""The errors and the warning that have a type of their own, and how to warn."""

import inspect
import warnings


class NoEstimateError(ValueError):
    """The input is valid, but no estimate exists for it."""


class NotIdentifiedError(ValueError):
    """The data cannot tell different values of the requested quantity apart."""


class ConvergenceWarning(UserWarning):
    """A search stopped before it met its tolerance."""


class ExtrapolationWarning(UserWarning):
    """An estimator was asked about rows that are far from all those that it was fitted on."""


def warn(message: str, category: type[Warning] = UserWarning) -> str:
    """Warn at the first line outside condens. Returns the message, for results that repeat it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] == "condens":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
    return message

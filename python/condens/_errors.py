"""The errors and the warning that have a type of their own."""


class NoEstimateError(ValueError):
    """The input is valid, but no estimate exists for it."""


class NotIdentifiedError(ValueError):
    """The data cannot tell different values of the requested quantity apart."""


class ConvergenceWarning(UserWarning):
    """A search stopped before it met its tolerance."""

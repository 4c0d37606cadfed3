"""The ways in which biased samples can fail to give an estimate."""

from condens._errors import NoEstimateError, NotIdentifiedError
from condens._saving.names import public


@public
class OverlapError(NoEstimateError):
    """Some samples share too little with the others to be weighed against them."""


@public
class SeparationError(NoEstimateError):
    """The likelihood keeps rising as the parameters go to infinity."""


@public
class SupportError(NoEstimateError):
    """An observation is impossible under its own sample's weight, or under the design."""


@public
class CollinearityError(NotIdentifiedError, NoEstimateError):
    """Some columns are linear combinations of the others."""


@public
class PrecisionWarning(UserWarning):
    """An estimate exists, but rests on too few points for its standard errors to be trusted."""

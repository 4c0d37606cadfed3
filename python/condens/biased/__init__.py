"""Recover a population from samples that were drawn with unequal chances."""

from condens.biased._bait import bait_model
from condens.biased._conditional import ConditionalFit
from condens.biased._density_ratio import density_ratio
from condens.biased._errors import (
    CollinearityError,
    OverlapError,
    PrecisionWarning,
    SeparationError,
    SupportError,
)
from condens.biased._estimates import WeightedEstimate
from condens.biased._fits import ParametricFit, PooledFit, SelectionFit, VardiFit
from condens.biased._population import Population
from condens.biased._selection import selection_model
from condens.biased._truncated import TruncatedFit, truncated
from condens.biased._vardi import length_biased, vardi

__all__ = [
    "CollinearityError",
    "ConditionalFit",
    "OverlapError",
    "ParametricFit",
    "PooledFit",
    "Population",
    "PrecisionWarning",
    "SelectionFit",
    "SeparationError",
    "SupportError",
    "TruncatedFit",
    "VardiFit",
    "WeightedEstimate",
    "bait_model",
    "density_ratio",
    "length_biased",
    "selection_model",
    "truncated",
    "vardi",
]

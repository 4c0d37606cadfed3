"""Values with a probability of their own, in two precisions: as a float32, 0.99 is 0.9900000095."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from condens._types import Floats

# A double that is this share above a value, as 3 * 0.1 is above 0.3, was meant to be that value.
ARITHMETIC_ERROR = 1e-15


def as_single(values: Floats | float) -> Floats:
    """What these doubles are once they have been a float32."""
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32).astype(float)


def replace_alias(y: Floats, alias: Floats | float, value: Floats | float) -> Floats:
    """y with `value` in place of `alias`, which is the same number in the other precision.

    The double just under `alias` moves too, since a cdf there gives the left limit. So do the few
    just above it, which a grid may have in its place.
    """
    y = np.where(y == np.nextafter(alias, -np.inf), np.nextafter(value, -np.inf), y)
    with np.errstate(over="ignore"):
        just_above = alias * (1 + ARITHMETIC_ERROR * np.sign(alias))
    is_alias = (alias <= y) & (y <= just_above) & (alias != value)
    return np.where(is_alias, value, y)


def at_masses(y: Floats, masses: frozenset[float]) -> Floats:
    """y with each point mass in place of its alias."""
    aliases, values, midpoints = _aliases(masses)
    if not len(aliases):
        return y
    nearest = midpoints.searchsorted(y)
    return replace_alias(y, aliases[nearest], values[nearest])


@lru_cache
def _aliases(masses: frozenset[float]) -> tuple[Floats, Floats, Floats]:
    """The aliases in ascending order, the mass of each, and the midpoints between them."""
    pairs = []
    for mass in sorted(masses):
        single = float(as_single(mass))
        # A float32 prints as the shortest decimal that rounds to it.
        spellings = {single, float(str(np.float32(single)))}
        if mass in spellings:
            pairs += [(alias, mass) for alias in spellings - masses]
    aliases, values = np.reshape(pairs, (-1, 2)).T
    return aliases, values, (aliases[:-1] + aliases[1:]) / 2

"""Values with a probability of their own, in two precisions: as a float32, 0.99 is 0.9900000095."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from condens._types import Floats


def as_single(values: Floats | float) -> Floats:
    """What these doubles are once they have been a float32."""
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32).astype(float)


def replace_alias(y: Floats, alias: Floats | float, value: Floats | float) -> Floats:
    """The double just under `alias` moves too, since a cdf there gives the left limit."""
    y = np.where(y == np.nextafter(alias, -np.inf), np.nextafter(value, -np.inf), y)
    return np.where(y == alias, value, y)


def at_masses(y: Floats, masses: Collection[float]) -> Floats:
    """With each mass in place of the same number in the other precision."""
    for mass in masses:
        single = float(as_single(mass))
        # A float32 prints as the shortest decimal that rounds to it.
        pair = {single, float(str(np.float32(single)))}
        if mass in pair:
            for alias in pair.difference(masses):
                y = replace_alias(y, alias, mass)
    return y

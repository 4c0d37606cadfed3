"""Adaptive quadrature on many panels at once.

A piece is halved until Lobatto's rule on its two halves agrees with the rule on the whole (Gander
and Gautschi, 2000). Unlike Gauss's, the rule includes the ends, so no jump can hide beside one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.polynomial.legendre import Legendre

from condens._types import Floats, Integers

MAX_HALVINGS = 45
MAX_OPEN_PIECES = 200_000

_POLYNOMIAL = Legendre.basis(8)
_NODES = np.concatenate([[-1], _POLYNOMIAL.deriv().roots().real, [1]])
_WEIGHTS = 2 / (72 * _POLYNOMIAL(_NODES) ** 2)

Integrand: TypeAlias = Callable[[Integers, Floats], Floats]
"""From the panel of each of k pieces, and points of shape (nodes, k) in them, to values there."""


class Pieces(NamedTuple):
    """Intervals that tile the panels, in no order."""

    panel: Integers
    low: Floats
    high: Floats
    integral: Floats


def lobatto(integrand: Integrand, panel: Integers, low: Floats, high: Floats) -> Pieces:
    """The nine-point rule, which is exact up to degree 15, on each interval."""
    points = low + (high - low) * (_NODES[:, None] + 1) / 2
    # The integrand may have a pole at an end, so stay just inside.
    points = points.clip(np.nextafter(low, high), np.nextafter(high, low))
    return Pieces(panel, low, high, _WEIGHTS @ integrand(panel, points) * ((high - low) / 2))


def subdivide(integrand: Integrand, start: Pieces, allowed: Callable[[Pieces], Floats]) -> Pieces:
    """Halve each piece until that changes its integral by no more than is `allowed`."""
    finished = []
    pieces = start
    for _ in range(MAX_HALVINGS):
        if not 0 < len(pieces.panel) < MAX_OPEN_PIECES:
            break
        middle = (pieces.low + pieces.high) / 2
        left = lobatto(integrand, pieces.panel, pieces.low, middle)
        right = lobatto(integrand, pieces.panel, middle, pieces.high)
        finer = pieces._replace(integral=left.integral + right.integral)
        rough = np.abs(finer.integral - pieces.integral) > allowed(pieces)
        finished.append(_select(finer, ~rough))
        pieces = _join([_select(left, rough), _select(right, rough)])
    return _join([*finished, pieces])


def _select(pieces: Pieces, mask: np.ndarray) -> Pieces:
    return Pieces(*(field[mask] for field in pieces))


def _join(parts: list[Pieces]) -> Pieces:
    return Pieces(*map(np.concatenate, zip(*parts, strict=True)))

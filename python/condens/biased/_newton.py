"""Newton's method in a trust region, which fits the weights' parameters in every model.

Each step maximises the quadratic model within a radius, which grows where the model predicts the
gain and shrinks where it does not (Nocedal and Wright, 2006, chapter 4). A step that loses is
refused. The search also watches the least curvature, which is how it detects separation.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import hypot
from typing import NamedTuple

import numpy as np

from condens._errors import ConvergenceWarning, warn
from condens._types import Floats

MAX_STEPS = 500
FIRST_RADIUS = 2.0  # The root mean square change in the log weights.
ROWS_WORTH_A_WARM_START = 10_000
# Scaled information below this counts as none.
SINGULAR = 1e-12
# The Newton decrement is the squared distance to the maximum, in standard errors.
TOLERANCE = 1e-20
ROUNDING_TOLERANCE = 1e-12  # Enough once it has stopped falling.
NOISY_TOLERANCE = 1e-6  # Enough once no step gains, as with numerical derivatives.

STALLED = "The search stopped short of the likelihood's maximum."


@dataclass(frozen=True)
class Quadratic:
    """A log-likelihood near `params`.

    `scale` is the root sum of squares, over the rows, of each parameter's effect on a log weight.
    """

    params: Floats
    loglik: float
    score: Floats
    information: Floats
    scale: Floats

    def is_finite(self) -> bool:
        parts = [self.loglik], self.score, self.information
        return bool(np.isfinite(np.concatenate(parts, axis=None)).all())

    def least_information(self) -> float:
        scaled = self.information / np.outer(self.scale, self.scale)
        return float(np.linalg.eigvalsh(scaled)[0])


class Maximum(NamedTuple):
    at: Quadratic
    converged: bool
    least_information: float  # In the largest scale that the search met.

    def warn_if_stalled(self) -> None:
        if not self.converged:
            warn(STALLED, ConvergenceWarning)


def maximise(
    evaluate: Callable[[Floats], Quadratic | None],
    here: Quadratic,
    rows: int,
    give_up_below: float = -np.inf,
    tolerance: float = TOLERANCE,
) -> Maximum:
    """Climb from `here`, unless the scaled information falls under `give_up_below`.

    `evaluate` returns None, or numbers that are not finite, outside the likelihood's domain.
    """
    scale = here.scale
    radius = FIRST_RADIUS * rows**0.5
    previous = np.inf
    for _ in range(MAX_STEPS):
        scale = np.maximum(scale, here.scale)
        curvatures, axes = np.linalg.eigh(here.information / scale / scale[:, None])
        least = float(curvatures[0])
        if least < give_up_below:
            break
        curvatures = np.maximum(curvatures, max(1e-16 * curvatures[-1], 1e-100))
        slopes = axes.T @ (here.score / scale)
        move = slopes / curvatures
        decrement = slopes @ move
        if decrement < tolerance or previous <= decrement < ROUNDING_TOLERANCE:
            return Maximum(here, True, least)
        previous = decrement

        if hypot(*move) > radius:
            move = slopes / (curvatures + hypot(*slopes) / radius)
        promised = move @ (slopes - curvatures * move / 2)
        if promised < 1e-14 * min(decrement, 1.0):
            return Maximum(here, decrement < NOISY_TOLERANCE, least)
        step = axes @ move / scale
        there = evaluate(here.params + step)
        gain = -np.inf
        if there is not None and there.is_finite():
            # Near the top, rounding hides the gain in the values but not in the slopes.
            by_slopes = step @ (here.score + there.score) / 2
            gain = by_slopes if decrement < 1e-4 else there.loglik - here.loglik
            if gain > 0:
                here = there
        if gain < promised / 4:
            radius = hypot(*move) / 2
        elif gain > promised / 2:
            radius = min(3 * radius, 1e100)
    return Maximum(here, False, least)


def maximise_concave(
    evaluate: Callable[..., Quadratic], start: Floats, rows: int, give_up_below: float = -np.inf
) -> Maximum:
    """As `maximise`, but with the first steps taken cheaply, on `evaluate(params, thin=True)`."""
    if rows >= ROWS_WORTH_A_WARM_START:
        thinned = partial(evaluate, thin=True)
        rough = maximise(thinned, thinned(start), rows, give_up_below, tolerance=1e-2)
        # Thinning can lose the few rows that tie a parameter down.
        if rough.converged and rough.least_information > 1e-6:
            warm = evaluate(rough.at.params)
            if warm.is_finite():
                return maximise(evaluate, warm, rows, give_up_below)
    return maximise(evaluate, evaluate(start), rows, give_up_below)


def invert(information: Floats) -> Floats:
    """The inverse of a positive semidefinite matrix, with what rounding hides taken as tiny."""
    if not information.size:
        return information
    scale = np.sqrt(np.maximum(np.diag(information), 1e-200))
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    root = vectors / np.sqrt(np.maximum(values, 1e-16)) / scale[:, None]
    return root @ root.T

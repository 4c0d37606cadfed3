"""The one search for bandwidths: a bounded descent on a loss whose gradient is known.

The loss flattens as a predictor is smoothed away (h → ∞), and a descent in ln h would stall on the
way. In u = ln(1 + s²/h²) / 2, where s is the column's standard deviation, it keeps a slope, so the
bound is reached in a step or two. Callers see only their own parameters, and not these coordinates.

The optimiser is L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize

from condens._errors import ConvergenceWarning, warn
from condens._runtime.blas import serial_blas
from condens._types import Booleans, Floats

# From the parameters to the loss and its gradient.
Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

# A line search that fails where the slope is under this has met the rounding of a flat loss.
FLAT_SLOPE = 1e-2
# The steps that L-BFGS-B remembers. They cost nothing beside a loss, and many columns need them.
MEMORY = 40


class Axis(NamedTuple):
    """The range of one parameter.

    A "predictor" is a log bandwidth, in spreads, that may be smoothed away. A "share" is a λ
    strictly between 0 and 1, where the loss may be steep at either end.
    """

    lower: float
    upper: float
    kind: Literal["predictor", "share", "plain"] = "plain"
    knee: float = 0.0
    """A predictor's ln s, where its loss starts to flatten."""


class Space(NamedTuple):
    """The box that a search stays in, and the coordinates in which it steps."""

    lower: Floats
    upper: Floats
    is_predictor: Booleans
    is_share: Booleans
    knees: Floats
    """Of the predictors."""

    @classmethod
    def of(cls, axes: Iterable[Axis]) -> Space:
        axes = list(axes)
        return cls(
            lower=np.array([axis.lower for axis in axes], dtype=float),
            upper=np.array([axis.upper for axis in axes], dtype=float),
            is_predictor=np.array([axis.kind == "predictor" for axis in axes], dtype=bool),
            is_share=np.array([axis.kind == "share" for axis in axes], dtype=bool),
            knees=np.array([axis.knee for axis in axes if axis.kind == "predictor"], dtype=float),
        )

    def coordinates(self, parameters: Floats) -> Floats:
        """Each rises with its parameter, so a predictor's is -u."""
        point = parameters.astype(float)
        precisions = np.exp(2 * (self.knees - point[self.is_predictor]))
        point[self.is_predictor] = np.log1p(precisions) / -2
        if self.is_share.any():
            lower, upper = self.lower[self.is_share], self.upper[self.is_share]
            fractions = (point[self.is_share] - lower) / np.where(lower < upper, upper - lower, 1)
            point[self.is_share] = np.arcsin(np.sqrt(fractions))
        return point

    def parameters(self, point: Floats) -> tuple[Floats, Floats]:
        """The inverse of `coordinates`, and its derivative."""
        parameters, slopes = point.copy(), np.ones(len(point))
        precisions = np.expm1(-2 * point[self.is_predictor])
        parameters[self.is_predictor] = self.knees - np.log(precisions) / 2
        slopes[self.is_predictor] = 1 + 1 / precisions
        if self.is_share.any():
            lower, upper = self.lower[self.is_share], self.upper[self.is_share]
            angles = point[self.is_share]
            parameters[self.is_share] = lower + (upper - lower) * np.sin(angles) ** 2
            slopes[self.is_share] = (upper - lower) * np.sin(2 * angles)
        return parameters, slopes

    def on_bound(self, parameters: Floats, margin: float = 0.0) -> Booleans:
        return (parameters <= self.lower + margin) | (parameters >= self.upper - margin)


class Minimum(NamedTuple):
    """Where a search ended, and why."""

    parameters: Floats
    loss: float
    converged: bool
    message: str
    evaluations: int


def minimise(
    objective: Objective,
    start: Floats,
    space: Space,
    *,
    gtol: float,
    ftol: float = 1e-9,
    max_evaluations: int = 300,
    has_kinks: bool = False,
) -> Minimum:
    """The local minimum below `start`. A parameter that ends on a bound equals it exactly.

    The search ends when no slope exceeds `gtol`, or a step gains less than `ftol` of the loss.
    If the loss `has_kinks`, a line search that fails has found one, and that is an end too.
    """

    def in_coordinates(point: Floats) -> tuple[float, Floats]:
        parameters, slopes = space.parameters(point)
        loss, gradient = objective(parameters)
        return loss, gradient * slopes

    lower, upper = space.coordinates(space.lower), space.coordinates(space.upper)
    # A share's coordinate turns back at each end, where a bound on it would be a false minimum.
    turns = space.is_share & (lower < upper)
    lower[turns], upper[turns] = -np.inf, np.inf
    with serial_blas():
        result = minimize(
            in_coordinates,
            space.coordinates(np.clip(start, space.lower, space.upper)),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(lower, upper),
            options={"gtol": gtol, "ftol": ftol, "maxfun": max_evaluations, "maxcor": MEMORY},
        )
    point, loss = result.x, float(result.fun)
    # SciPy gives no gradient if the bounds fix every parameter.
    projected = np.clip(point - result.get("jac", 0), lower, upper) - point
    is_flat = np.abs(projected).max() < FLAT_SLOPE * max(1, abs(loss))
    inside, _ = space.parameters(point)
    parameters = np.where(
        point <= lower, space.lower, np.where(point >= upper, space.upper, inside)
    )
    at_kink = has_kinks and result.message.startswith("ABNORMAL")
    return Minimum(
        parameters, loss, bool(result.success or is_flat or at_kink), result.message, result.nfev
    )


def warn_if_stalled(minimum: Minimum, name: str) -> None:
    if not minimum.converged:
        warn(f"the {name} search stopped early ({minimum.message})", ConvergenceWarning)

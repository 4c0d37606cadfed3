"""The one search for bandwidths: a bounded descent on a loss whose gradient is known.

The loss flattens as a predictor is smoothed away (h → ∞), and a descent in ln h would stall on the
way. In u = ln(1 + s²/h²) / 2, where s is the column's standard deviation, it keeps a slope, so the
bound is reached in a step or two. Callers see only their own parameters, and not these coordinates.

The optimiser is L-BFGS-B (Byrd, Lu, Nocedal and Zhu, 1995).
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from condens._errors import ConvergenceWarning, warn
from condens._runtime.blas import serial_blas
from condens._types import Booleans, Floats

# From the parameters to the loss and its gradient.
Objective: TypeAlias = Callable[[Floats], tuple[float, Floats]]

# A line search that fails where the slope is under this has met the rounding of a flat loss.
FLAT_SLOPE = 1e-2
# The steps that L-BFGS-B remembers. They cost nothing beside a loss, and many columns need them.
MEMORY = 40
# No first step changes a bandwidth by more than a factor e.
MAX_FIRST_STEP = 1.0
# A step is taken on trust only from where the slopes are within this many times `gtol`.
TRUSTED_SLOPES = 20
ARRIVED = "CONVERGENCE: THE NEXT STEP GAINS TOO LITTLE"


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
    curvature: float | None = None,
    min_gain: float = 0.0,
) -> Minimum:
    """The local minimum below `start`. A parameter that ends on a bound equals it exactly.

    The search ends when no slope exceeds `gtol`, or a step gains less than `ftol` of the loss.
    It also ends with a step that promises less than `min_gain`, which it takes on trust.
    If the loss `has_kinks`, a line search that fails has found one, and that is an end too.
    A guess at the loss's `curvature` sets the length of the first step.
    """
    lower, upper = space.coordinates(space.lower), space.coordinates(space.upper)
    first = space.coordinates(start.clip(space.lower, space.upper))
    # A share's coordinate turns back at each end, where a bound on it would be a false minimum.
    turns = space.is_share & (lower < upper)
    lower[turns], upper[turns] = -np.inf, np.inf
    with serial_blas():
        path = _Path(objective, space, first, (lower, upper), gtol, min_gain)
        # L-BFGS-B's first step is the gradient itself, so it is set by the unit of the loss.
        unit = 1.0 if curvature is None else max(curvature, path.slopes().max() / MAX_FIRST_STEP)
        try:
            point, loss, ending = fmin_l_bfgs_b(
                lambda point: path.move_to(point).loss / unit,
                first,
                fprime=lambda point: path.move_to(point).gradient / unit,
                bounds=list(zip(lower.tolist(), upper.tolist(), strict=True)),
                m=MEMORY,
                factr=ftol / sys.float_info.epsilon,
                pgtol=gtol / unit,
                maxfun=max_evaluations,
            )
        except _Arrival as arrival:
            point, loss, converged, message = arrival.point, arrival.loss, True, ARRIVED
        else:
            loss, message = float(loss * unit), ending["task"]
            slope = _open_slopes(point, ending["grad"] * unit, lower, upper).max()
            is_flat = slope < FLAT_SLOPE * max(1, abs(loss))
            at_kink = has_kinks and message.startswith("ABNORMAL")
            converged = bool(not ending["warnflag"] or is_flat or at_kink)
    inside, _ = space.parameters(point)
    parameters = np.where(
        point <= lower, space.lower, np.where(point >= upper, space.upper, inside)
    )
    return Minimum(parameters, loss, converged, message, path.evaluations)


@dataclass
class _Arrival(Exception):
    """Ends a search at a point whose loss is predicted."""

    point: Floats
    loss: float


class _Path:
    """The latest point of a search, in its coordinates, with the loss and gradient there."""

    def __init__(
        self,
        objective: Objective,
        space: Space,
        start: Floats,
        box: tuple[Floats, Floats],
        gtol: float,
        min_gain: float,
    ) -> None:
        self._objective, self._space, self._box = objective, space, box
        self._gtol, self._min_gain = gtol, min_gain
        self.evaluations = 0
        self._evaluate(start)
        self._earlier_gradient = self.gradient

    def move_to(self, point: Floats) -> Self:
        if point.tobytes() == self._point.tobytes():
            return self
        if self._min_gain and self.evaluations > 1:
            # A Newton step gains half of what its slope promises.
            gain = float(self.gradient @ (self._point - point)) / 2
            if 0 < gain < self._min_gain and self._knows_curvature():
                raise _Arrival(point, self.loss - gain)
        self._earlier_gradient = self.gradient
        self._evaluate(point)
        return self

    def slopes(self) -> Floats:
        return _open_slopes(self._point, self.gradient, *self._box)

    def _knows_curvature(self) -> bool:
        """Whether each slope is small, and has changed. One that has not may go a long way."""
        slopes = self.slopes()
        changes = abs(self.gradient - self._earlier_gradient)
        return bool((slopes < (2 * changes).clip(self._gtol, TRUSTED_SLOPES * self._gtol)).all())

    def _evaluate(self, point: Floats) -> None:
        parameters, slopes = self._space.parameters(point)
        loss, gradient = self._objective(parameters)
        self.loss: float = loss
        self.gradient: Floats = gradient * slopes
        self._point: Floats = point.copy()
        self.evaluations += 1


def _open_slopes(point: Floats, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """The size of each slope, as far as the bounds leave room to follow it."""
    return abs((point - gradient).clip(lower, upper) - point)


def warn_if_stalled(minimum: Minimum, name: str) -> None:
    if not minimum.converged:
        warn(f"the {name} search stopped early ({minimum.message})", ConvergenceWarning)

"""What is done with any measure of fit: choose the penalty, and profile it for an interval.

The estimate minimises deviance(β) + λ |Dβ|² on the simplex, where D takes second differences. An
interval for φ·β holds every β whose deviance is within z² of the least (Wilks, 1938).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, softmax, stdtrit

from condens._errors import ConvergenceWarning, warn
from condens._types import Floats
from condens.demix._basis import Atoms
from condens.demix._simplex import System, degrees_of_freedom

PENALTIES = tuple(10.0**power for power in range(1, -17, -1))
USUAL_LOWEST_PENALTY = 10.0**-7  # Lower ones are tried only while they keep helping.
# Each degree of freedom is charged 1.4 times what AIC and GCV charge: they undersmooth here.
DF_COST = 1.4
PROFILE_WEIGHT = 1e4
MAX_REFINEMENTS = 3
NEGLIGIBLE_GAIN = 0.2


class Point(NamedTuple):
    """Masses, their deviance (-2 log-likelihood), and its quadratic model up to a constant."""

    masses: Floats
    deviance: float
    system: System
    converged: bool = True


class Solution(NamedTuple):
    """An estimator's answer."""

    masses: Floats
    df: float
    penalty: float = 0.0
    converged: bool = True


class Criterion(ABC):
    """A deviance over the simplex."""

    @abstractmethod
    def at(self, masses: Floats) -> Point:
        """The deviance and its quadratic model."""

    @abstractmethod
    def minimise(self, penalty: System, start: Point | None = None) -> Point:
        """The least deviance plus the penalty's sum of squares."""

    def search(self, penalty: System, starts: Sequence[Point | None]) -> Point:
        """The best of the minima from several starts."""
        ends = [self.minimise(penalty, start) for start in starts]
        return min(ends, key=lambda end: end.deviance + penalty.squares(end.masses))

    def cutoff(self, level: float) -> float:
        """The root of the rise in deviance at the ends of an interval."""
        return float(ndtri((1 + level) / 2))


class Squares(Criterion):
    """Least squares with whitened errors, whose scale was estimated with `residual_df`."""

    def __init__(self, system: System, residual_df: float = np.inf) -> None:
        self.system = system.reduced()
        self.residual_df = residual_df

    def at(self, masses: Floats) -> Point:
        return Point(masses, self.system.squares(masses), self.system)

    def minimise(self, penalty: System, start: Point | None = None) -> Point:
        return self.at(self.system.plus(penalty).solve())

    def cutoff(self, level: float) -> float:
        return float(stdtrit(self.residual_df, (1 + level) / 2))


def fit_penalised(
    criterion: Criterion,
    basis: Atoms,
    constraints: System,
    penalties: Sequence[float],
    restarts: Sequence[Point] = (),
) -> tuple[Solution, Point]:
    """The mean of the fits at each penalty under Akaike's weights, and the last of the fits.

    Where the data say little, taking the single best penalty jumps between very different fits,
    and often lands on a spike at an end of the support, which is charged no degree of freedom.
    """
    path: list[Point] = []
    dfs, risks = [], []
    for penalty in penalties:
        rows = basis.roughness(penalty).plus(constraints)
        point = criterion.search(rows, [path[-1] if path else None, *restarts])
        path.append(point)
        dfs.append(degrees_of_freedom(point.system, rows, point.masses))
        risks.append(point.deviance + 2 * DF_COST * dfs[-1])
        helped = risks[-1] < min(risks[:-1], default=np.inf) - NEGLIGIBLE_GAIN
        if penalty <= USUAL_LOWEST_PENALTY and not helped:
            break
    weights = softmax(-np.array(risks) / 2)
    leading = int(weights.argmax())
    solution = Solution(
        masses=weights @ [point.masses for point in path],
        df=float(weights @ dfs),
        penalty=penalties[leading],
        converged=path[leading].converged,
    )
    return solution, path[-1]


class Problem(Protocol):
    """The data of a fit."""

    def pose(self, basis: Atoms) -> tuple[Criterion, System]:
        """The criterion, and any constraints, for the masses of a basis."""

    def _asdict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Profile:
    """Likelihood intervals for linear functions of the masses, about the unpenalised `best`."""

    problem: Problem
    basis: Atoms
    criterion: Criterion
    constraints: System
    best: Point

    def refined(self) -> Profile:
        """The profile with finer elements added around the mass, until they stop helping.

        Investors need not sit on the grid, and where the data can tell, an interval that
        assumed so would miss.
        """
        profile = self
        for _ in range(MAX_REFINEMENTS):
            coarse = profile.best
            basis = profile.basis.refined(coarse.masses)
            criterion, constraints = self.problem.pose(basis)
            start = criterion.at(np.pad(coarse.masses, (0, basis.size - len(coarse.masses))))
            best = criterion.minimise(constraints, start)
            profile = Profile(self.problem, basis, criterion, constraints, best)
            if coarse.deviance - best.deviance < NEGLIGIBLE_GAIN:
                break
        return profile

    def interval(self, values: Floats, level: float) -> tuple[float, float]:
        """The range of `values @ masses` over the masses that the data do not reject."""
        lowest, spread = float(values.min()), float(np.ptp(values))
        if spread == 0:
            return lowest, lowest
        unit = (values - lowest) / spread
        cutoff = self.criterion.cutoff(level)
        lower = 1 - self._greatest(1 - unit, cutoff)
        upper = self._greatest(unit, cutoff)
        return lowest + spread * lower, lowest + spread * upper

    def _greatest(self, values: Floats, cutoff: float) -> float:
        """The upper end, for values from 0 to 1: pull their mean up until the fit is too poor."""
        centre = float(values @ self.best.masses)
        floor = self._deviance(self.best)
        visited = {0.0: self.best}

        def excess(pull: float) -> float:
            if pull not in visited:
                target = PROFILE_WEIGHT * np.array([centre + pull * (1 - centre)])
                rows = self.constraints.plus(System(PROFILE_WEIGHT * values[None], target))
                start = visited[max(nearer for nearer in visited if nearer < pull)]
                visited[pull] = self.criterion.minimise(rows, start)
            return np.sqrt(max(self._deviance(visited[pull]) - floor, 0)) - cutoff

        pull = 1.0 if excess(1.0) <= 0 else brentq(excess, 0, 1, xtol=1e-9, rtol=1e-3)
        excess(pull)
        if not visited[pull].converged:
            message = "The search for an interval's end did not settle; it may be too narrow."
            warn(message, ConvergenceWarning)
        reached = float(values @ visited[pull].masses)
        return 1.0 if reached > 1 - 1e-6 else reached  # A pull of finite weight stops just short.

    def _deviance(self, point: Point) -> float:
        return point.deviance + self.constraints.squares(point.masses)

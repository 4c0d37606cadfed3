"""The likelihood of a biased sample, and two ways to climb it.

With ψ = Σ β_j g_j, the score of a point is S_j = g_j'/ψ' - ψ'' g_j/ψ'², and the information is
n Cov(S). Fisher scoring keeps β on the simplex and never lowers the penalised likelihood. The
iteration of Härdle and Ritov (2007) puts another function in place of S, and has no such bound.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg.lapack import dpotrf, dtrtrs

from condens._input.scipy_laws import Law
from condens._types import Floats, Integers
from condens.demix._basis import Table
from condens.demix._criteria import Criterion, Point, Solution
from condens.demix._sample import Binned
from condens.demix._simplex import System, degrees_of_freedom

RIDGE = 1e-10
TOLERANCE = 1e-4  # Of the deviance. An interval's end is 3.84 above the minimum.
MAX_STEPS = 200
MAX_HALVINGS = 30
ITERATION_STEPS = 50


class Likelihood(Criterion):
    """l = Σ log w(x_i) - n log ∫ q w, where w(x) = ψ'(ψ⁻¹(x)).

    The family is evaluated once, in `table`. Masses turn its rows into points (ψ, ψ') on the
    curve (x, w), and w is interpolated between them. So ψ is never inverted, no second derivative
    is needed, and the cost depends on neither the family nor n.
    """

    def __init__(self, sample: Binned, table: Table) -> None:
        self.sample = sample
        self.table = table
        self.n = float(sample.counts.sum())
        self._rows = np.stack([table.values, table.slopes], axis=1)

    def deviance(self, masses: Floats) -> float:
        return self._deviance(self._interpolate(masses)[0])

    def probabilities(self, masses: Floats) -> Floats:
        """The fitted law p on the nodes."""
        tilted = self.sample.masses * self._interpolate(masses)[0]
        return tilted / tilted.sum()

    def at(self, masses: Floats, drift: Floats | None = None) -> Point:
        """The deviance with Fisher's quadratic model, whose score is S = ∂ log w/∂masses.

        Given `drift`, which is q'/q at the nodes, the slides' T = (q'/q) g + 2 g'/ψ' replaces S.
        """
        weights, cells, fractions, trends = self._interpolate(masses)
        if drift is None:
            of_value, of_slope = -trends / weights, 1 / weights
        else:
            of_value, of_slope = drift, 2 / weights
        rests = 1 - fractions
        factors = np.column_stack(
            [rests * of_value, rests * of_slope, fractions * of_value, fractions * of_slope]
        )
        size = len(masses)
        # The values and slopes at both ends of a cell lie side by side, so one copy takes them.
        neighbours = sliding_window_view(self._rows.ravel(), 4 * size)[:: 2 * size][cells]
        scores = (factors[:, None, :] @ neighbours.reshape(-1, 4, size))[:, 0]

        fitted = self.sample.masses * weights
        fitted /= fitted.sum()
        scores -= fitted @ scores
        # A step keeps the total mass, so what all elements share would only inflate the ridge.
        scores -= (scores @ masses)[:, None]
        gradient = self.sample.counts @ scores
        scores *= np.sqrt(self.n * fitted)[:, None]
        information = scores.T @ scores
        information.flat[:: size + 1] += RIDGE * (information.diagonal() + 1)
        lower = dpotrf(information, lower=True)[0]
        target = masses @ lower + dtrtrs(lower, gradient, lower=True)[0]
        return Point(masses, self._deviance(weights), System(lower.T, target))

    def minimise(self, penalty: System, start: Point | None = None) -> Point:
        """Fisher scoring, in which each step is least squares on the simplex."""
        size = penalty.rows.shape[1]
        point = start or self.at(np.full(size, 1 / size))
        for _ in range(MAX_STEPS):
            model = point.system.plus(penalty)
            proposal = model.solve()
            promised = model.squares(point.masses) - model.squares(proposal)
            if promised < TOLERANCE:
                return point._replace(converged=True)
            current = point.deviance + penalty.squares(point.masses)
            for _ in range(MAX_HALVINGS):
                if self.deviance(proposal) + penalty.squares(proposal) < current - promised / 10:
                    break
                proposal = (point.masses + proposal) / 2
                promised /= 2
                if promised < TOLERANCE:
                    return point._replace(converged=True)
            else:
                break
            point = self.at(proposal)
        return point._replace(converged=False)

    def iterate(self, q: Law, constraints: System) -> Solution:
        """The slides' iteration, which solves Σ T(x_i) = n E T and may not converge."""
        nodes = self.sample.nodes
        middles = (nodes[1:] + nodes[:-1]) / 2
        log_q = q.logpdf(middles)
        positive = np.isfinite(log_q)
        drift = np.interp(nodes, middles[positive], np.gradient(log_q[positive], middles[positive]))
        size = constraints.rows.shape[1]
        point = self.at(np.full(size, 1 / size), drift)
        for _ in range(ITERATION_STEPS):
            model = point.system.plus(constraints)
            proposal = model.solve()
            if settled := model.squares(point.masses) - model.squares(proposal) < TOLERANCE:
                break
            point = self.at(proposal, drift)
        df = degrees_of_freedom(point.system, constraints, point.masses)
        return Solution(point.masses, df, converged=settled)

    def _interpolate(self, masses: Floats) -> tuple[Floats, Integers, Floats, Floats]:
        """At each node: w, the table's cell, the fraction of the way through it, and dw/dx."""
        x, w = self.table.values @ masses, self.table.slopes @ masses
        cells = np.searchsorted(x[1:-1], self.sample.nodes)
        widths, rises = x[cells + 1] - x[cells], w[cells + 1] - w[cells]
        fractions = (self.sample.nodes - x[cells]) / widths
        return w[cells] + fractions * rises, cells, fractions, rises / widths

    def _deviance(self, weights: Floats) -> float:
        # Normalising first keeps the sum small, and so keeps its digits when n is large.
        return -2 * float(self.sample.counts @ np.log(weights / (self.sample.masses @ weights)))

"""The data of a fit, as plain arrays that can pose their criterion on any basis."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from condens._types import Floats
from condens.demix._basis import Atoms
from condens.demix._criteria import Squares
from condens.demix._diagnostics import require_differences
from condens.demix._inputs import whiten
from condens.demix._likelihood import Likelihood
from condens.demix._sample import Binned
from condens.demix._simplex import System
from condens.demix._utility import Anchor


class SampleProblem(NamedTuple):
    """A binned sample, and the market's anchor if it is known."""

    nodes: Floats
    counts: Floats
    masses: Floats
    anchor: tuple[float, ...] | None

    def pose(self, basis: Atoms) -> tuple[Likelihood, System]:
        table = basis.cover(self.nodes)
        require_differences(table)
        likelihood = Likelihood(Binned(self.nodes, self.counts, self.masses), table)
        if self.anchor is None:
            return likelihood, System.empty(basis.size)
        return likelihood, basis.through(Anchor(*self.anchor), np.ptp(self.nodes[self.counts > 0]))


class CurveProblem(NamedTuple):
    """Values of ψ, whose errors' `sigma` was estimated with `residual_df` degrees of freedom."""

    u: Floats
    psi: Floats
    sigma: Floats
    residual_df: float

    def pose(self, basis: Atoms) -> tuple[Squares, System]:
        columns = whiten(np.column_stack([basis.tabulate(self.u).values, self.psi]), self.sigma)
        system = System(columns[:, :-1], columns[:, -1])
        return Squares(system, self.residual_df), System.empty(basis.size)

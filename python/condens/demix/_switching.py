"""The switching family of Härdle and Ritov."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from condens._input.scalars import read_number
from condens._types import Floats
from condens.demix._families import TwoBranches
from condens.demix._market import MarketSwitching
from condens.demix._utility import Kernel, MarketUtility, as_market_utility


@dataclass(frozen=True)
class Switching(TwoBranches):
    """Investors with the larger of two power utilities, (x + c)^(1/α2) and (x - ξ)^(1/α1).

    The utility is shifted and scaled so that U(0) = 0 and U'(0) = 1.

    Parameters
    ----------
    alpha1, alpha2 : float
        The powers after and before the switch, with alpha2 > alpha1 > 1.
    c : float
        A positive shift. Outcomes, and ξ, must lie above -c.

    Examples
    --------
    >>> print(Switching(2, 2.25, 2).switch_point(0).round(6))
    7.165685
    """

    alpha1: float
    alpha2: float
    c: float

    def __post_init__(self) -> None:
        if not read_number("alpha2", self.alpha2) > read_number("alpha1", self.alpha1) > 1:
            raise ValueError(
                "Switching needs alpha2 > alpha1 > 1; "
                f"got alpha1={self.alpha1!r} and alpha2={self.alpha2!r}."
            )
        if read_number("c", self.c) <= 0:
            raise ValueError(f"c must be positive; got {self.c!r}.")

    @staticmethod
    def from_market(utility: MarketUtility | Kernel) -> MarketSwitching:
        """A switching family whose two branches are read off a market with a humped kernel.

        Parameters
        ----------
        utility : MarketUtility or pricing kernel
            The market; `kernel.utility` serves too. Its anchor does not matter.

        Returns
        -------
        MarketSwitching

        Raises
        ------
        NoEstimateError
            If the kernel never rises, so that nobody switches.

        See Also
        --------
        investors : The share of these investors who have switched at each return.
        """
        return MarketSwitching(as_market_utility(utility))

    def branches(self, u: Floats) -> tuple[Floats, Floats]:
        root = self._scale * (u + self.alpha2 * self.c)
        return root**self.alpha1, root**self.alpha2 - self.c

    def branch_slopes(self, u: Floats) -> tuple[Floats, Floats]:
        root = self._scale * (u + self.alpha2 * self.c)
        after, before = (self._scale * a * root ** (a - 1) for a in (self.alpha1, self.alpha2))
        return after, before

    def utility(self, x: ArrayLike, xi: ArrayLike) -> Floats:
        with np.errstate(invalid="ignore"):
            before = np.add(x, self.c) ** (1 / self.alpha2)
        after = np.maximum(np.subtract(x, xi), 0) ** (1 / self.alpha1)
        return np.maximum(before, after) / self._scale - self.alpha2 * self.c

    @property
    def _scale(self) -> float:
        return self.c ** (1 / self.alpha2 - 1) / self.alpha2

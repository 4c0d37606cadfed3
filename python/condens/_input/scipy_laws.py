"""One view of a SciPy distribution: frozen or of the new interface, continuous or discrete."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from condens._types import Floats

MAX_ATOMS = 1_000_000


class Law:
    """A single univariate distribution, under the frozen interface's names.

    `distribution` is the user's object, and `name` the argument that it came in, for messages.
    An object of the user's own serves too, if it has a `cdf` and whatever else is asked of it.
    """

    def __init__(self, distribution: Any, name: str = "distribution") -> None:
        expected = (
            f"{name} must be a SciPy distribution with its parameters set, such as "
            "scipy.stats.beta(2, 3) or scipy.stats.Normal(mu=0, sigma=1)"
        )
        lacks_shapes = getattr(distribution, "numargs", 0) > 0
        if isinstance(distribution, type) or not hasattr(distribution, "cdf") or lacks_shapes:
            raise ValueError(f"{expected}; got {distribution!r}.")
        self.distribution = distribution
        self.name = name
        if hasattr(distribution, "support"):
            ends = np.asarray(distribution.support(), dtype=float)
        else:
            ends = self.ppf([0.0, 1.0])
        if ends.size != 2:
            raise ValueError(f"{name} must be one distribution, but its parameters are arrays.")
        if np.isnan(ends).any():
            raise ValueError(f"{name} has parameters that its family does not allow.")
        self.support = (float(ends.flat[0]), float(ends.flat[1]))
        # The new interface gives every law a pmf and a pdf, and exports neither base class.
        self.discrete = (hasattr(distribution, "pmf") and not hasattr(distribution, "pdf")) or any(
            base.__name__ == "DiscreteDistribution" for base in type(distribution).__mro__
        )

    def pdf(self, x: ArrayLike) -> Floats:
        """The density, or the mass function of a discrete law."""
        return self._call(["pmf" if self.discrete else "pdf"], x)

    def logpdf(self, x: ArrayLike) -> Floats:
        """The logarithm of `pdf`."""
        method = "logpmf" if self.discrete else "logpdf"
        with np.errstate(divide="ignore"):
            if hasattr(self.distribution, method):
                return self._call([method], x)
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Floats:
        return self._call(["cdf"], x)

    def sf(self, x: ArrayLike) -> Floats:
        return self._call(["sf", "ccdf"], x)

    def ppf(self, level: ArrayLike) -> Floats:
        return self._call(["ppf", "icdf"], level)

    def isf(self, level: ArrayLike) -> Floats:
        return self._call(["isf", "iccdf"], level)

    def mean(self) -> float:
        return self._call(["mean"]).item()

    def var(self) -> float:
        return self._call(["var", "variance"]).item()

    def atoms(self) -> tuple[Floats, Floats]:
        """The sorted values and the log masses of a discrete law with bounded support."""
        lower, upper = self.support
        family = getattr(self.distribution, "dist", self.distribution)
        if hasattr(family, "xk"):  # rv_discrete(values=...), whose values need not be integers.
            values = family.xk + (lower - family.xk[0])
            with np.errstate(divide="ignore"):
                log_masses = np.log(family.pk)
        elif upper - lower < MAX_ATOMS:
            values = lower + np.arange(round(upper - lower) + 1)
            log_masses = self.logpdf(values)
        else:
            raise ValueError(
                f"{self.name} runs from {lower:g} to {upper:g}, "
                f"but may take at most {MAX_ATOMS:,} values."
            )
        possible = log_masses > -np.inf
        return values[possible].astype(float), log_masses[possible]

    def _call(self, spellings: list[str], *arguments: ArrayLike) -> Floats:
        for spelling in spellings:
            if method := getattr(self.distribution, spelling, None):
                values = method(*(np.asarray(argument, dtype=float) for argument in arguments))
                return np.asarray(values, dtype=float)
        raise ValueError(f"{self.name} needs a method called {' or '.join(spellings)}.")

"""The market's inverse utility by regression on a few functions, and the moments in it.

ψ is analytic, so about log n / log log n powers of u hold it to within the noise, and its
estimate has almost the parametric rate (Härdle and Ritov, 2007).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike

from condens._errors import NotIdentifiedError
from condens._input.arrays import numbers
from condens._input.scalars import read_count, read_number
from condens._input.values import MAX_VALUE
from condens._report.summary import Estimate, Summary, estimate_table
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.demix._criteria import DF_COST
from condens.demix._inputs import Function, evaluate, read_curve, require_variation, whiten

MAX_POINTS = 1_000_000
MAX_DEGREE = 30
MAX_CHOSEN_DEGREE = 14


class SmoothCurve(Saved):
    """A regression estimate of ψ, from `smooth_inverse_utility`. Call it for ψ(u).

    Attributes
    ----------
    basis : list of callable
        The functions that ψ was regressed on.
    params : ndarray
        Their coefficients.
    """

    def __init__(
        self, basis: Sequence[Function], u: Floats, psi: Floats, sigma: ArrayLike | None
    ) -> None:
        self.basis = list(basis)
        columns = _whitened(self.basis, u, psi, sigma)
        design, target = columns[:, :-1], columns[:, -1]
        lengths = np.linalg.norm(design, axis=0)
        lengths[lengths == 0] = 1
        left, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
        # Neighbouring investors' utilities make a good basis, but one that is all but collinear.
        kept = singular > 1e-12 * singular[0]
        self._root = right[kept].T / singular[kept] / lengths[:, None]
        self.params = self._root @ (target @ left[:, kept])
        if sigma is None:
            if self.df >= len(u):
                raise NotIdentifiedError(
                    f"{self.df} functions pass through all {len(u)} points, which leaves none to "
                    "estimate the noise. Use fewer functions, or pass sigma."
                )
            self._root *= np.linalg.norm(target - design @ self.params) / np.sqrt(len(u) - self.df)
        if np.abs(self._root).max() > MAX_VALUE:
            raise ValueError("psi is too large beside u for a finite covariance: rescale it.")

    @property
    def cov(self) -> Floats:
        """The covariance of `params`."""
        return self._root @ self._root.T

    @property
    def df(self) -> int:
        """The number of independent functions in `basis`."""
        return self._root.shape[1]

    def __call__(self, u: ArrayLike) -> Floats:
        """The smoothed ψ(u)."""
        return self._design(u) @ self.params

    def se(self, u: ArrayLike) -> Floats:
        """The standard error of ψ(u), which leaves out the bias of too small a basis."""
        return np.linalg.norm(self._design(u) @ self._root, axis=-1)

    def slope(self, u: ArrayLike) -> Floats:
        """ψ'(u), for a polynomial."""
        return self._derivatives(1, u) @ self.params

    def __repr__(self) -> str:
        return f"<SmoothCurve with {self.df} degrees of freedom>"

    def _save(self) -> State:
        # NumPy's polynomials are saved as plain values, and the user's functions as they are.
        basis = [
            {"coef": fn.coef, "domain": fn.domain, "window": fn.window}
            if isinstance(fn, Chebyshev)
            else fn
            for fn in self.basis
        ]
        return {"basis": basis, "params": self.params, "cov_root": self._root}

    def _restore(self, state: State) -> None:
        self.basis = [Chebyshev(**fn) if isinstance(fn, dict) else fn for fn in state["basis"]]
        self.params = state["params"]
        self._root = state["cov_root"]

    def _design(self, u: ArrayLike) -> Floats:
        at = np.asarray(u, dtype=float)
        return np.stack([evaluate(fn, at, "basis") for fn in self.basis], axis=-1)

    def _derivatives(self, order: int, u: ArrayLike) -> Floats:
        polynomials = [fn for fn in self.basis if hasattr(fn, "deriv")]
        if len(polynomials) < len(self.basis):
            raise ValueError("Derivatives and moments need a curve with a polynomial basis.")
        at = np.asarray(u, dtype=float)
        return np.stack([fn.deriv(order)(at) for fn in polynomials], axis=-1)


class MomentEstimates(Estimate):
    """Eξ, Eξ², ... in `value`, with standard errors `se`, `conf_int()` and `summary()`."""

    def summary(self, level: float = 0.95) -> Summary:
        """The moments with their intervals, and whether noise has swamped them."""
        names = [f"mean of ξ^{order}" for order in range(1, np.size(self.value) + 1)]
        notes = ["The standard errors leave out the bias from the polynomial's degree."]
        if np.any(2 * self.se > np.abs(self.value)):
            notes.append(
                "Noise swamps these derivatives at 0. demix.bounds, and the intervals of "
                "fit_curve and fit_sample, use that ψ is a mixture and are far narrower."
            )
        table = estimate_table("", names, self, level, tests=False)
        return Summary("Moments of ξ", {"Family": "Exponential"}, [table], notes)


def smooth_inverse_utility(
    u: ArrayLike,
    psi: ArrayLike,
    *,
    n: float | None = None,
    degree: int | None = None,
    basis: Sequence[Function] | None = None,
    sigma: ArrayLike | None = None,
) -> SmoothCurve:
    """Smooth an estimate of the market's inverse utility ψ, at almost the parametric rate.

    ψ is regressed on u, ..., u^m, which suits the exponential and power families, or on a basis
    of your own. Give at most one of `n`, `degree` and `basis`; with none, the degree is chosen by
    generalised cross-validation.

    Parameters
    ----------
    u, psi : array_like
        Levels of utility, and undersmoothed estimates of ψ(u): at most a million.
    n : float, optional
        The size of the sample behind the estimates. The degree is ceil(log n / log log n).
    degree : int, optional
        The degree m, at most 30.
    basis : sequence of callable, optional
        Functions of an array of u whose span comes close to every investor's inverse utility.
    sigma : float or array_like, optional
        The errors' standard deviation, one for each point, or their covariance matrix. By default
        they are independent, with one deviation that is estimated from the residuals.

    Returns
    -------
    SmoothCurve

    Examples
    --------
    >>> u = np.linspace(0.1, 1.5, 30)
    >>> print(smooth_inverse_utility(u, np.expm1(u), degree=8)(1.0).round(5))
    1.71828
    """
    u, psi = read_curve(u, 3, MAX_POINTS, psi=psi)
    u, psi = numbers(u, "u"), numbers(psi, "psi")
    if sum(option is not None for option in (n, degree, basis)) > 1:
        raise ValueError("Give at most one of n, degree and basis.")
    if basis is not None:
        if not isinstance(basis, Sequence) or not basis:
            raise ValueError(f"basis must be a list of functions of u; got {basis!r}.")
        return SmoothCurve(basis, u, psi, sigma)
    require_variation(u, "u")

    distinct = len(np.setdiff1d(u, 0))
    if n is not None:
        if (size := read_number("n", n)) < 16:  # Below e^e the formula grows as n falls.
            raise ValueError(f"n, the size of the sample, must be at least 16; got {n!r}.")
        degree = int(np.ceil(np.log(size) / np.log(np.log(size))))
    if degree is not None:
        if read_count("degree", degree, 1, MAX_DEGREE) > distinct:
            raise NotIdentifiedError(
                f"Degree {degree} needs as many different values of u besides 0; got {distinct}."
            )
        return SmoothCurve(_polynomials(u, degree), u, psi, sigma)
    polynomials = _polynomials(u, min(MAX_CHOSEN_DEGREE, max(distinct // 2, 1)))
    columns = _whitened(polynomials, u, psi, sigma)
    # The last column of R holds what each further polynomial explains, and then the residual.
    squares = np.cumsum(np.asarray(np.linalg.qr(columns, mode="r"))[:0:-1, -1] ** 2)[::-1]
    scores = squares / (len(u) - DF_COST * np.arange(1, len(polynomials) + 1)) ** 2
    return SmoothCurve(polynomials[: scores.argmin() + 1], u, psi, sigma)


def moments(curve: SmoothCurve, count: int = 3) -> MomentEstimates:
    """The moments of ξ in the exponential family, from Eξ^i = ψ^(i+1)(0).

    Derivatives at the edge of a noisy curve are all but useless, as the standard errors will
    show. Prefer `bounds`, or the intervals of `fit_curve` and `fit_sample`.

    Parameters
    ----------
    curve : SmoothCurve
        A polynomial from `smooth_inverse_utility`, of degree above `count`.
    count : int
        The number of moments.

    Returns
    -------
    MomentEstimates

    Examples
    --------
    >>> u = np.linspace(0, 1.5, 50)
    >>> moments(smooth_inverse_utility(u, np.expm1(2 * u) / 2, degree=14)).value.round(3)
    array([2., 4., 8.])
    """
    if not isinstance(curve, SmoothCurve):
        raise ValueError("curve must be the result of smooth_inverse_utility(u, psi).")
    orders = range(2, read_count("count", count, 1, MAX_DEGREE) + 2)
    rows = np.array([curve._derivatives(order, 0.0) for order in orders])
    if not rows[-1].any():
        raise NotIdentifiedError(
            f"Moment {count} needs a polynomial of degree {count + 1} or more."
        )
    return MomentEstimates(rows @ curve.params, np.linalg.norm(rows @ curve._root, axis=1))


def _whitened(basis: Sequence[Function], u: Floats, psi: Floats, sigma: ArrayLike | None) -> Floats:
    """The design, with ψ as a last column."""
    columns = np.transpose([*(evaluate(fn, u, "basis") for fn in basis), psi])
    return columns if sigma is None else whiten(columns, sigma)


def _polynomials(u: Floats, degree: int) -> list[Function]:
    """u times the Chebyshev polynomials: the span of u, ..., u^degree, well conditioned."""
    domain = [u.min(), u.max()]
    return [Chebyshev.identity(domain) * Chebyshev.basis(k, domain) for k in range(degree)]

"""The π_m kernel estimator of the density in the exponential family (Härdle and Ritov, 2007).

There ψ'(u) = E exp(uξ), so a polynomial in ξ - s is a sum of derivatives of exp(-us) ψ'(u).
Integration by parts moves them onto a smooth kernel K: f(s) ≈ ∫ K̄(u) exp(-us) ψ'(u) du, where
K̄ = (1 - D²/d²)^m K, up to a constant, and the support lies within d of s.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import beta, comb, eval_jacobi, factorial, roots_legendre

from condens._errors import NoEstimateError
from condens._input.arrays import read_finite, read_range
from condens._input.scalars import read_count, read_number
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.demix._inputs import Function, Range, evaluate

MAX_ORDER = 20


@dataclass(frozen=True, eq=False)
class Inversion(Saved):
    """The result of `kernel_inversion`. Each field has the shape of its `xi`.

    Attributes
    ----------
    value : float or ndarray
        The estimate. Even without noise it is f smoothed over a window, not f.
    amplification : float or ndarray
        The most by which an error in ψ' is multiplied.
    error : float or ndarray
        The most that noise and rounding can have moved the estimate.
    window : float or ndarray
        The standard deviation of the kernel that f is smoothed by.
    """

    value: float | Floats
    amplification: float | Floats
    error: float | Floats
    window: float | Floats

    def _save(self) -> State:
        return {
            "value": self.value,
            "amplification": self.amplification,
            "error": self.error,
            "window": self.window,
        }

    def _restore(self, state: State) -> None:
        Inversion.__init__(self, **state)


def kernel_inversion(
    slope: Function, xi: ArrayLike, *, support: Range, u_range: Range, order: int, noise: float
) -> Inversion:
    """Estimate the density f(ξ) in the exponential family from derivatives of ψ'.

    This estimator proves that f can be estimated; it is not a practical one. Its bias falls only
    slowly with `order`, while the noise grows a hundredfold or more with each step.

    Parameters
    ----------
    slope : callable
        The estimate of ψ', such as `SmoothCurve.slope` or `MarketUtility.inverse_slope`.
    xi : float or array_like
        Where to estimate f, within the support.
    support : (float, float)
        The range that ξ is known to lie in.
    u_range : (float, float)
        Where `slope` is known.
    order : int
        The power m of the kernel (1 - t²)^m.
    noise : float
        The largest error of `slope` on `u_range`; 0 if it is exact.

    Returns
    -------
    Inversion

    Raises
    ------
    NoEstimateError
        If the amplified noise, or rounding, could exceed the estimate.

    Examples
    --------
    >>> uniform = lambda u: (np.exp(2 * u) - np.exp(u)) / u  # ξ is uniform on (1, 2)
    >>> fit = kernel_inversion(uniform, 1.5, support=(1, 2), u_range=(0, 1.5), order=2, noise=0)
    >>> print(fit.value.round(2))
    1.01
    """
    at = read_finite(xi, "xi")
    first, last = read_range(support, "support")
    start, end = read_range(u_range, "u_range")
    order = read_count("order", order, 1, MAX_ORDER)
    if (noise := read_number("noise", noise)) < 0:
        raise ValueError(f"noise must not be negative; got {noise!r}.")
    if np.any((at < first) | (at > last)):
        raise ValueError(f"xi must lie in the support, {(first, last)}.")

    radius = (end - start) / 2
    t, weights = roots_legendre(2 * order + 30 + int(min(radius * (last - first), 1000)))
    u = start + radius * (t + 1)
    slopes = evaluate(slope, u, "slope")
    half_width = np.maximum(at - first, last - at)
    with np.errstate(all="ignore"):
        kernel = weights * _kernel(t, order, half_width * radius) * np.exp(-at[..., None] * u)
        kernel /= half_width[..., None]
        value = kernel @ slopes
        amplification = np.abs(kernel).sum(axis=-1)
        # The kernel oscillates, so rounding its nodes costs far more than rounding the sum.
        rounding = len(t) ** 2 / 2 * np.finfo(float).eps * (np.abs(kernel) @ np.abs(slopes))
        error = amplification * noise + rounding
    if not np.all(trusted := error < value):
        worst = np.argmin(trusted)
        raise NoEstimateError(
            f"At ξ = {at.flat[worst]:g}, order {order} amplifies errors in ψ' "
            f"{np.ravel(amplification)[worst]:.2g} times, to {np.ravel(error)[worst]:.2g}, which "
            f"exceeds the estimate, {np.ravel(value)[worst]:.2g}. Lower the order, or use "
            "fit_curve."
        )
    return Inversion(value, amplification, error, half_width / np.sqrt(2 * order + 3))


def _kernel(t: Floats, order: int, scale: Floats) -> Floats:
    """(1 - D²/scale²)^m applied to (1 - t²)^(2m), with both powers normalised to integral 1."""
    k = np.arange(order + 1)
    j = 2 * k[:, None]
    power = 2 * order - j
    # Rodrigues' formula gives the j-th derivative from a Jacobi polynomial.
    derivatives = 2.0**j * factorial(j) * (1 - t**2) ** power * eval_jacobi(j, power, power, t)
    coefficients = comb(order, k) * (-1 / np.asarray(scale)[..., None] ** 2) ** k
    return coefficients @ derivatives / (beta(0.5, order + 1) * beta(0.5, 2 * order + 1))

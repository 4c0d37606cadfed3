"""Heston's characteristic function, and the quadrature that inverts it.

Prices and densities are midpoint sums along Im z = -1/2, at u = (j + 1/2) * step. Subtracting
Black's transform cancels the poles of the price's integrand, so the error falls geometrically.
"""

from __future__ import annotations

from math import isqrt
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import log1p

from condens._types import Booleans, Floats, Integers

Complexes: TypeAlias = NDArray[np.complexfloating]

_ORDER_OFFSETS = 2 ** (np.arange(24) / 2 - 1) + 1e-6
_CUT_OFFS = 2 ** (np.arange(-6, 72) / 3)


class Parameters(NamedTuple):
    v0: float
    kappa: float
    theta: float
    sigma: float
    rho: float

    def mean_variance(self, maturity: Floats | float) -> Floats:
        """The expected variance, integrated up to `maturity`."""
        memory = -np.expm1(-self.kappa * maturity) / self.kappa
        return self.theta * (maturity - memory) + self.v0 * memory


class Exponent:
    """ln E exp(i z ln(S_T / F)) = A + v0 B, in a form that never divides by sigma."""

    def __init__(self, model: Parameters, z: Complexes, maturity: Floats | float) -> None:
        v0, kappa, theta, sigma, rho = model
        self.model, self.maturity = model, maturity
        self.iz = iz = 1j * z
        self.a = a = iz * (1 - iz)
        self.b = b = kappa - rho * sigma * iz
        linear, quadratic = sigma * (sigma - 2 * kappa * rho), sigma**2 * (1 - rho**2)
        self.d = d = np.sqrt(kappa**2 + iz * (linear - quadratic * iz))
        self.E = E = np.expm1(d * -maturity) / -d
        self.m = m = a / (b + d)
        # The tiny term makes log1p(y) / y equal 1 at sigma = 0.
        self.y = y = -(sigma**2) / 2 * m * E + 1e-100
        self.L = log1p(y) / y
        self.B = -0.5 * a * E / (1 + y)
        self.A = -kappa * theta * m * (maturity - E * self.L)
        self.value = self.A + v0 * self.B

    def gradient(self) -> Complexes:
        """Derivatives in (ln v0, ln kappa, ln theta, ln sigma, atanh rho), as five rows."""
        v0, kappa, theta, sigma, rho = self.model
        a, b, d, E, m, y, L = self.a, self.b, self.d, self.E, self.m, self.y, self.L
        inverse_d, inverse_sum, inverse_y = 1 / d, 1 / (b + d), 1 / (1 + y)
        L_y = np.where(np.abs(y) < 1e-5, 2 / 3 * y - 0.5, (inverse_y - L) / y)
        # One backward sweep gives the derivatives in b and in sigma squared.
        drift = kappa * theta * m
        by_y = drift * E * L_y - v0 * self.B * inverse_y
        by_E = drift * L - v0 / 2 * a * inverse_y - sigma**2 / 2 * m * by_y
        by_sum = -(self.A + y * by_y) * inverse_sum
        by_d_squared = (by_E * (self.maturity * (1 - d * E) - E) * inverse_d + by_sum) * inverse_d
        by_b = by_sum + by_d_squared * b
        by_log_sigma = sigma**2 * a * by_d_squared + 2 * y * by_y
        by_rho = -sigma * self.iz * by_b
        rows = v0 * self.B, self.A + kappa * by_b, self.A, rho * by_rho + by_log_sigma
        return np.array([*rows, (1 - rho**2) * by_rho])


def _moment_is_finite(model: Parameters, order: Floats, maturity: Floats) -> Booleans:
    """Whether E S_T^order is safely short of its explosion."""
    c = model.kappa - model.rho * model.sigma * order
    G = c**2 - model.sigma**2 * order * (order - 1)
    g = np.sqrt(np.abs(G))
    growing = np.where(c < 0, np.log((c - g) / (c + g)), np.inf)
    return maturity < 0.98 * np.where(G < 0, 2 * np.arctan2(g, -c), growing) / g


def tails(model: Parameters, maturities: Floats, tol: Floats | float) -> tuple[Floats, Floats]:
    """For each maturity, the log strikes beyond which the damped law is below `tol`."""
    maturity = maturities[:, None]
    order = 0.5 + np.concatenate([-_ORDER_OFFSETS, _ORDER_OFFSETS])
    with np.errstate(all="ignore"):  # Moments that have exploded are masked.
        log_moment = Exponent(model, -1j * order, maturity).value.real
        usable = _moment_is_finite(model, order, maturity) & np.isfinite(log_moment)
    chernoff = np.where(usable, (log_moment - np.log(tol)) / np.abs(order - 0.5), np.inf)
    reach = chernoff.reshape(len(maturities), 2, -1).min(axis=2)
    black_reach = np.sqrt(-2 * model.mean_variance(maturity) * np.log(tol))
    reach = np.maximum(np.minimum(reach, -2 * np.log(tol)), black_reach)
    return -reach[:, 0], reach[:, 1]


def cut_off(model: Parameters, maturities: Floats, tol: Floats | float, *, density: bool) -> Floats:
    """For each maturity, the frequency beyond which the sum changes by less than `tol`."""
    maturity, u = maturities[:, None], _CUT_OFFS
    variance = model.mean_variance(maturity)
    log_size = np.maximum(Exponent(model, u - 0.5j, maturity).value.real, -variance * u**2 / 2)
    if density:
        scaled = u * np.sqrt(variance)
        small = (log_size + np.log(scaled) < np.log(tol)) & (scaled > 1)
    else:
        small = log_size - np.log(u) < np.log(tol)
    small[:, -1] = True
    return u[small.argmax(axis=1)]


def midpoints(period: Floats, highest: Floats) -> tuple[Floats, Integers]:
    """The step that puts aliases `period` apart, and the nodes needed to reach `highest`."""
    step = 2 * np.pi / period
    return step, np.ceil(highest / step).astype(np.intp)


def table_shape(count: int, strikes: int) -> tuple[int, int]:
    """A table for at least `count` nodes: nearly square, unless all the phases fit in cache."""
    rows = isqrt(count) if count * strikes > 2**13 else 1
    return rows, -(-count // rows)


class Phases:
    """Sums of the form (step / pi) Re sum_j c_j exp(-i u_j k), for fixed log strikes k.

    With the nodes in a table, each phase is a row's factor times a column's. That leaves a
    matrix product, and about 2 sqrt(nodes) multiplications per strike in place of `nodes`
    exponentials.
    """

    def __init__(self, k: Floats, step: float, shape: tuple[int, int]) -> None:
        rows, columns = self.shape = shape
        half = np.exp(-0.5j * step * k)
        unit = half * half
        self.by_column = _powers(step / np.pi * half, unit, columns)
        self.by_row = _powers(1.0, unit**columns, rows) if rows > 1 else None

    def sum(self, coefficients: Complexes) -> Floats:
        """The sums over the last axis of `coefficients`, whose place the strikes take."""
        if self.by_row is None:
            return (coefficients @ self.by_column).real
        partial = coefficients.reshape(-1, self.shape[1]) @ self.by_column
        partial = partial.reshape(*coefficients.shape[:-1], *self.by_row.shape)
        partial *= self.by_row
        return partial.sum(axis=-2).real


def _powers(first: Complexes | float, ratio: Complexes, count: int) -> Complexes:
    """The rows first * ratio**j, for j below `count`."""
    table = np.empty((count, len(ratio)), dtype=complex)
    if table.size < 4096:  # Then the number of calls matters more than their speed.
        table[0], table[1:] = first, ratio
        return np.multiply.accumulate(table, out=table)
    table[0], done = first, 1
    while done < count:
        np.multiply(table[: min(done, count - done)], ratio, out=table[done : 2 * done])
        ratio, done = ratio * ratio, 2 * done
    return table

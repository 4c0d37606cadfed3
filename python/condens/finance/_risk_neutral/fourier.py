"""Heston's characteristic function, and the quadrature that inverts it.

With f(u) the characteristic function of ln(S_T / F) at u - i/2, and Black's b(u) with variance w,

    price(k) = Black(k, w) + exp(k / 2) (step / π) Σ Re[exp(-i u k) (b(u) - f(u))] / (u² + 1/4),
    density(k) = exp(-k / 2) (step / π) Σ Re[exp(-i u k) f(u)],

over the midpoints u = (j + 1/2) step. Subtracting b cancels the poles of the price's integrand, so
the error falls geometrically. The contour is Lewis's (2001), the control variate Andersen and
Piterbarg's (2010), and the form of f that of Albrecher and others (2007), which has no branch cut.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import isqrt
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import log1p, ndtr

from condens._errors import NoEstimateError
from condens._types import Booleans, Floats, Integers, State
from condens.finance._options.black import black_price, price_ceiling
from condens.finance._returns import in_blocks

Complexes: TypeAlias = NDArray[np.complexfloating]

MAX_NODES = 2**20
VARIANCE_NODES = 4097
MAX_TAIL_SHARE = 1e-3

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
        self.model = model
        self.maturity = maturity
        self.iz = iz = 1j * z
        self.a = a = iz * (1 - iz)
        self.b = b = kappa - rho * sigma * iz
        linear = sigma * (sigma - 2 * kappa * rho)
        quadratic = sigma**2 * (1 - rho**2)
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
    extent = chernoff.reshape(len(maturities), 2, -1).min(axis=2)
    black_extent = np.sqrt(-2 * model.mean_variance(maturity) * np.log(tol))
    extent = np.maximum(np.minimum(extent, -2 * np.log(tol)), black_extent)
    return -extent[:, 0], extent[:, 1]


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


def frequencies(step: float, shape: tuple[int, int]) -> Floats:
    """The nodes u that fill a table."""
    return (np.arange(shape[0] * shape[1]) + 0.5) * step


class ControlVariate:
    """Black's model with any `variance`, against which the price's sum is taken."""

    def __init__(self, u: Floats, variance: Floats | float) -> None:
        self.factor = -1 / (u**2 + 0.25)
        self.transform = np.exp(variance / (2 * self.factor))

    def terms(self, transform: Complexes) -> Complexes:
        """The coefficients whose sum, times exp(k / 2), is the model's price less Black's."""
        return self.factor * (transform - self.transform)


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


@dataclass(frozen=True, eq=False)
class HestonLaw:
    """The law of ln(S_T / F) at one maturity, from its `transform` at the nodes.

    The nodes depend on the model alone, so a value does not depend on the others asked for.
    """

    limits: tuple[float, float]
    step: float
    shape: tuple[int, int]
    total_vol: float
    transform: Complexes

    @classmethod
    def of(cls, model: Parameters, maturity: float, tol: float, *, density: bool) -> HestonLaw:
        maturities = np.array([maturity])
        low, high = tails(model, maturities, tol / 100)
        steps, counts = midpoints(high - low, cut_off(model, maturities, tol, density=density))
        if counts[0] > MAX_NODES:
            raise ValueError(
                f"This Heston model needs over {MAX_NODES} quadrature nodes at maturity "
                f"{maturity:g}: its variance is nearly always 0, or |rho| is too near 1. "
                "Raise tol, v0 or kappa * theta, or lower sigma or |rho|."
            )
        step = float(steps[0])
        shape = table_shape(int(counts[0]), strikes=1000)
        return cls(
            limits=(float(low[0]), float(high[0])),
            step=step,
            shape=shape,
            total_vol=float(np.sqrt(model.mean_variance(maturity))),
            transform=np.exp(Exponent(model, frequencies(step, shape) - 0.5j, maturity).value),
        )

    def pdf(self, x: Floats) -> Floats:
        return np.maximum(self._sum(self.transform, x, power=-0.5), 0)

    def pdf_slopes(self, model: Parameters, maturity: float, x: Floats) -> Floats:
        """The derivatives of `pdf` in the coordinates of `Exponent.gradient`, as five columns."""
        slopes = Exponent(model, self._u - 0.5j, maturity).gradient() * self.transform
        return np.column_stack([self._sum(slope, x, power=-0.5) for slope in slopes])

    def cdf(self, x: Floats) -> Floats:
        correction = self._sum(self._price_terms() * (0.5 - 1j * self._u), x, power=-0.5)
        return np.clip(ndtr(x / self.total_vol + self.total_vol / 2) + correction, 0, 1)

    def price(self, k: Floats) -> Floats:
        price = black_price(k, self.total_vol) + self._sum(self._price_terms(), k, power=0.5)
        return np.clip(price, 0, price_ceiling(k))

    def growth(self) -> float:
        return 1.0

    def variance(self) -> float:
        """By quadrature. It is infinite for some models, whose integrand then fails to die out."""
        x, step = np.linspace(*self.limits, VARIANCE_NODES, retstep=True)
        terms = np.expm1(x) ** 2 * self.pdf(x) * step
        last_tenth = terms[x > 0.9 * self.limits[1]].sum()
        if last_tenth > MAX_TAIL_SHARE * terms.sum():
            raise NoEstimateError(
                "This Heston density's upper tail is so heavy that its variance is infinite, or "
                "rests on returns too rare to compute. Measure its spread with ppf."
            )
        return float(terms.sum())

    def state(self) -> State:
        return {
            "limits": self.limits,
            "step": self.step,
            "shape": self.shape,
            "total_vol": self.total_vol,
            "transform": self.transform,
        }

    @property
    def _u(self) -> Floats:
        return frequencies(self.step, self.shape)

    def _price_terms(self) -> Complexes:
        return ControlVariate(self._u, self.total_vol**2).terms(self.transform)

    def _sum(self, coefficients: Complexes, k: Floats, power: float) -> Floats:
        """exp(power * k) times the Fourier sum; 0 beyond the limits, where only aliases remain."""
        inside = np.clip(k, *self.limits)
        total = in_blocks(
            lambda k: Phases(k, self.step, self.shape).sum(coefficients),
            inside,
            width=8 * self.shape[0],
        )
        return np.where(k == inside, np.exp(power * inside) * total, 0.0)

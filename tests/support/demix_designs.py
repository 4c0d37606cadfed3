"""Three markets with known investors, written from the formulas and sharing no code with condens.

S: switching investors. E: logarithmic utilities. M: the same, with outcomes like gross returns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from condens import demix
from scipy import stats
from scipy.integrate import cumulative_trapezoid

ALPHA1, ALPHA2, C = 2, 2.25, 2


def switching_curve(u, investors):
    """ψ and ψ' for investors 4 Beta(a, b)."""
    scale = C ** (1 / ALPHA2 - 1) / ALPHA2
    root = scale * (u + ALPHA2 * C)
    g1, g2 = root**ALPHA1, root**ALPHA2 - C
    slope1, slope2 = (scale * alpha * root ** (alpha - 1) for alpha in (ALPHA1, ALPHA2))
    share = investors.cdf(g2 - g1)
    a, b = investors.args
    partial_mean = investors.mean() * stats.beta(a + 1, b, scale=4).cdf(g2 - g1)
    return g2 * (1 - share) + g1 * share + partial_mean, slope2 * (1 - share) + slope1 * share


def exponential_curve(u, investors):
    """ψ and ψ', by Gauss-Legendre quadrature over the investors."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    lower, upper = investors.support()
    xi = lower + (upper - lower) * (nodes + 1) / 2
    masses = weights * investors.pdf(xi) * (upper - lower) / 2
    products = np.multiply.outer(u, xi)
    return np.expm1(products) / xi @ masses, np.exp(products) @ masses


@dataclass
class Design:
    family: demix.Family
    curve: Any
    investors: Any
    q: Any
    x_range: tuple[float, float]
    u_range: tuple[float, float]  # Wide enough for ψ to pass all of x_range.

    @property
    def support(self):
        return self.investors.support()

    def psi(self, u):
        return self.curve(u, self.investors)[0]

    def slope(self, u):
        return self.curve(u, self.investors)[1]

    @cached_property
    def table(self):
        """Outcomes, with the weight and p's distribution function at each."""
        x = np.linspace(*self.x_range, 20_001)
        weight = np.interp(x, *self.curve(np.linspace(*self.u_range, 20_001), self.investors))
        cumulative = cumulative_trapezoid(self.q.pdf(x) * weight, x, initial=0)
        return x, weight, cumulative / cumulative[-1]

    def sample(self, n, seed):
        x, _, cdf = self.table
        return np.interp(np.random.default_rng(seed).random(n), cdf, x)

    def fit(self, x, **options):
        return demix.fit_sample(x, self.q, self.family, self.support, self.x_range, **options)

    def wasserstein(self, mix):
        xi = np.linspace(*self.support, 4001)
        return float(np.trapezoid(np.abs(mix.cdf(xi) - self.investors.cdf(xi)), xi))

    def weight_error(self, mix):
        """The centred root mean square error of log w under p."""
        x, weight, cdf = self.table
        at = np.interp((np.arange(1000) + 0.5) / 1000, cdf, x)
        return float(np.std(np.log(mix.weight(at) / np.interp(at, x, weight))))


LOGARITHMIC = (demix.Exponential(), exponential_curve, stats.beta(3, 6, loc=0.5, scale=2))
DESIGNS = {
    "S": Design(
        demix.Switching(ALPHA1, ALPHA2, C),
        switching_curve,
        stats.beta(3, 6, scale=4),
        stats.lognorm(0.5, scale=11),
        x_range=(2, 30),
        u_range=(1, 14),
    ),
    "E": Design(*LOGARITHMIC, stats.expon(), x_range=(0, 5), u_range=(0, 2)),
    "M": Design(*LOGARITHMIC, stats.lognorm(0.2), x_range=(0.4, 2.5), u_range=(0, 2)),
}

"""The pictures of docs/guide/demix.md. From the project's root, run: python -m docs.figures.demix

demix-dax.png comes from: python examples/investors.py FOLDER --picture docs/images/demix-dax.png
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import demix
from numpy.polynomial import Polynomial
from scipy import stats

from tests.support.demix_designs import DESIGNS

IMAGES = Path(__file__).parents[1] / "images"
plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False})


def utilities():
    figure, (ax, slope_ax) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    x = np.linspace(0, 25, 1000)
    families = [
        ("switching", demix.Switching(2, 2.25, 2), [0.2, 3], "-"),
        ("logarithmic", demix.Exponential(), [0.15, 0.3], "--"),
    ]
    for name, family, investors, style in families:
        for xi, color in zip(investors, ["C0", "C1"], strict=True):
            u = family.utility(x, xi)
            ax.plot(x, u, style, color=color, label=f"{name}, ξ = {xi}")
            slope_ax.semilogy(x, 1 / family.slope(u, xi), style, color=color)
            if isinstance(family, demix.Switching):
                point = family.switch_point(xi)
                ax.plot(point, family.utility(point, xi), "o", color=color)
    ax.set(xlabel="x", ylabel="U(x; ξ)", title="Utility, with a dot at each switch")
    slope_ax.set(xlabel="x", ylabel="U'(x; ξ)", title="Marginal utility")
    slope_ax.set_yticks([0.1, 0.2, 0.5, 1], ["0.1", "0.2", "0.5", "1"])
    slope_ax.minorticks_off()
    ax.legend()
    figure.savefig(IMAGES / "demix-utilities.png", dpi=80)


def fits():
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for name, title, ax in zip("SE", ["Switching", "Logarithmic"], axes, strict=True):
        design = DESIGNS[name]
        xi = np.linspace(*design.support, 200)
        ax.plot(xi, design.investors.cdf(xi), "k:", label="truth")
        design.fit(design.sample(100_000, 0)).plot(ax).set_title(f"{title} utilities, n = 100,000")
    figure.savefig(IMAGES / "demix-fits.png", dpi=80)


def lower_bound(power=12, order=8):
    """f ± Δ, where Δ is a high derivative of (1 - t²)^m, as large as f ≥ 0 allows."""
    t, weights = np.polynomial.legendre.leggauss(400)
    xi, f = 1.5 + t, stats.beta(3, 3, loc=-1, scale=2).pdf(t)
    delta = (Polynomial([1, 0, -1]) ** power).deriv(order)(t)
    delta /= np.max(np.abs(delta) / f)
    u = np.linspace(0, 1.5, 200)
    curves = demix.Exponential().inverse_utility(u[:, None], xi) * weights
    print(f"L1 distance {2 * weights @ np.abs(delta):.2f}")
    print(f"largest gap in ψ {2 * np.abs(curves @ delta).max():.1e}")

    figure, axes = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
    for sign, style, label in [(1, "-", "f + Δ"), (-1, "--", "f − Δ")]:
        axes[0].plot(xi, f + sign * delta, style, label=label)
        axes[1].plot(u, curves @ (f + sign * delta), style, lw=2, label=label)
    axes[2].plot(u, 2 * curves @ delta, "k")
    axes[0].set(xlabel="ξ", ylabel="density", title="Two crowds of investors")
    axes[1].set(xlabel="u", ylabel="ψ(u)", title="Their markets")
    axes[2].set(xlabel="u", title="The difference in ψ")
    axes[1].legend()
    figure.savefig(IMAGES / "demix-lower-bound.png", dpi=80)


if __name__ == "__main__":
    utilities()
    fits()
    lower_bound()

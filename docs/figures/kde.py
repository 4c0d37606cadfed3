"""The pictures of the tutorial, and of the pages on forecasts, the method and its uncertainty.

Run it from the top of the repository, as `python -m docs.figures.kde`.
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import ConditionalKDE, plot
from scipy.stats import norm

from tests.support import theory
from tests.support.designs import DESIGNS

DOCS = Path(__file__).parents[1]


def save(figure, name):
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / f"{name}.png", dpi=90)


def from_page(page, name):
    """The `figure` that the page's own examples draw."""
    blocks = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)
    exec("\n".join(blocks), names := {})
    save(names["figure"], name)


def uneven_design(ax, h=0.2, x=1.0):
    y = np.linspace(-3, 5, 161)
    plain = theory.theorem_bias(h, x, y)
    for name, formula in ("NW", plain + theory.design_bias(h, x, y)), ("RNW", plain):
        exact = theory.bias(theory.limit(h, x, **theory.ESTIMATORS[name]), x, y)
        (line,) = ax.plot(y, exact, label=name)
        label = "equation (2)" if name == "NW" else "Theorem 1"
        ax.plot(y, formula, ":", color=line.get_color(), label=label)
    ax.axhline(0, color="0.8", lw=0.8, zorder=0)
    ax.set(title="Where x is uneven", xlabel="y", ylabel="bias")


def edge(ax, depth=1 / 4):
    widths = 0.4 / 2 ** np.arange(5)
    for name in "NW", "RNW", "RNW, no guard", "local linear":
        ax.loglog(widths, [theory.boundary_bias(name, h, depth) for h in widths], ".-", label=name)
    ax.set_xticks(widths, [f"{h:g}" for h in widths])
    ax.set_xticks([], minor=True)
    ax.set(title="At h/4 from an edge", xlabel="bandwidth h", ylabel="largest bias")


def normal_limit(ax):
    errors, z = theory.standardised_errors(100_000, 2000), np.linspace(-4, 4, 200)
    ax.hist(errors, np.linspace(-4, 4, 33), density=True, color="C1", alpha=0.6, label="RNW")
    ax.plot(z, norm.pdf(z), "k:", label="N(0, 1)")
    ax.set(title="On an AR(1) series", xlabel="standardised error", ylabel="density")


def papers_case():
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.5), layout="constrained")
    for draw, ax in zip((uneven_design, edge, normal_limit), axes, strict=True):
        draw(ax)
        ax.legend(frameon=False, fontsize="small")
    save(figure, "method-theory")


def bands(x=(-1.0, 1.0)):
    design, y = DESIGNS["bimodal"], np.linspace(-3.5, 4, 300)
    model = ConditionalKDE().fit(*design.sample(3000, np.random.default_rng(0)))
    ax = plot.slices(model, x, y)
    ax.plot(y, design.pdf(y[:, None], np.array(x)), "k:", lw=1)
    ax.figure.set_size_inches(7, 3.6)
    save(ax.figure, "uncertainty-bands")


if __name__ == "__main__":
    from_page("guide/tutorial.md", "geyser-views")
    from_page("guide/forecasting.md", "forecasting")
    papers_case()
    bands()

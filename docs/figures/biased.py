"""The picture of docs/guide/biased.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import biased
from scipy import stats

fit = biased.length_biased(np.random.default_rng(0).gamma(4, size=2000))
figure, axes = plt.subplots(1, 2, figsize=(8, 2.9), layout="constrained")
grid = np.linspace(0, 13, 200)
for ax, kind, truth in zip(
    axes, ["density", "cdf"], [stats.gamma.pdf, stats.gamma.cdf], strict=True
):
    fit.plot(ax, kind=kind)
    ax.plot(grid, truth(grid, 3), "k:", label="truth")
    ax.legend(frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
figure.savefig(Path(__file__).parents[1] / "images" / "biased-length.png", dpi=90)

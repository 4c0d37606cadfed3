"""The picture of docs/guide/adaptive.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import AdaptiveConditionalKDE, ConditionalKDE, plot

rng = np.random.default_rng(0)
x = rng.random(400)
y = 2 * np.sin(2 * np.pi * x) + (0.1 + 0.9 * x) * rng.standard_normal(400)
figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, model in zip(axes, [ConditionalKDE(), AdaptiveConditionalKDE()], strict=True):
    plot.hdr(model.fit(x, y), ax=ax)
    ax.plot(x, y, ".", color="darkorange", markersize=2)
    ax.set_title(type(model).__name__)
axes[0].get_legend().remove()
axes[1].set_ylabel("")
figure.savefig(Path(__file__).parents[1] / "images" / "adaptive-regions.png", dpi=90)

"""De Gooijer and Zerom's two figures of the Old Faithful geyser.

Usage: python examples/geyser.py [FOLDER]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import ConditionalKDE, plot
from condens.datasets import load_geyser

WAITING, DURATION = "waiting time (minutes)", "duration of the eruption (minutes)"


def new_axes():
    _, ax = plt.subplots(figsize=(6.4, 4.4), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def main(folder):
    waiting, duration = load_geyser()
    model = ConditionalKDE().fit(waiting, duration)
    print(f"Fitted {len(waiting)} eruptions. Bandwidths by cross-validation, in minutes:")
    print(f"  waiting time {model.bandwidth_x_[0]:.2f}, duration {model.bandwidth_y_:.3f}")
    waits = [50, 60, 70, 80, 90]
    print("Chance that the eruption lasts over 3 minutes:")
    for wait, chance in zip(waits, model.predict_dist(waits).sf(3), strict=True):
        print(f"  after {wait} minutes {chance:4.0%}")

    scatter = new_axes()
    scatter.scatter(waiting, duration, s=14, alpha=0.6, linewidths=0)
    scatter.set(xlabel=WAITING, ylabel=DURATION)
    stacked = plot.stacked(model, np.arange(45, 96, 2.5), ax=new_axes())
    stacked.set(xlabel=DURATION, ylabel=WAITING)

    folder.mkdir(parents=True, exist_ok=True)
    for name, ax in {"geyser-scatter.png": scatter, "geyser-stacked.png": stacked}.items():
        ax.figure.savefig(folder / name, dpi=120)
        print(f"Saved {folder / name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", default="demo", type=Path)
    main(parser.parse_args().folder)

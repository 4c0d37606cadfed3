"""ConditionalKDE beside R's np and hdrcde, which use one thread, as condens does here.

Needs Rscript on the path, with both packages: conda-forge has them as r-np and r-hdrcde.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from condens import ConditionalKDE

from benches import rivals
from benches.harness import measure, print_table

SCRIPT = Path(__file__).with_suffix(".R")


def in_r(work, rows, points, bandwidths):
    """The seconds that R took, without its start or its reading of files, and its result."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "rows.csv"), Path(folder, "points.csv")]
        for file, columns in zip(files, [rows, points], strict=True):
            np.savetxt(file, np.column_stack(columns), delimiter=",", header="x,y", comments="")
        command = ["Rscript", SCRIPT, work, *files, *map(str, bandwidths)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds, *result = map(float, printed.split())
    return seconds, np.array(result)


def compare(title, work, ours, rows, points, bandwidths):
    seconds, expected = in_r(work, rows, points, bandwidths)
    timed = measure(ours)
    return {
        "work": title,
        "rows": f"{len(rows[1]):,}",
        "package": work.partition("_")[0],
        "its ms": 1e3 * seconds,
        "condens ms": 1e3 * timed.seconds,
        "times faster": seconds / timed.seconds,
        "largest gap": float(abs(np.ravel(timed.result) - expected).max() / expected.max()),
        "condens MB": timed.megabytes,
    }


def densities(n):
    rows = rivals.simulate(n, 1)
    (h_x,), h_y = rivals.reference_bandwidths(*rows)
    model = ConditionalKDE("nw", bandwidth=(h_x, h_y), n_jobs=1)
    X_new, y_new = rivals.simulate(1000, 1, seed=1)
    x_grid, y_grid = rivals.grid_points(*rows)

    def pairs():
        return model.fit(*rows).predict_dist(X_new).pdf(y_new)

    def grid():
        return model.fit(*rows).predict_dist(x_grid).pdf(y_grid[:, None])

    yield compare("1,000 densities", "np_pairs", pairs, rows, (X_new, y_new), (h_x, h_y))
    yield compare("200 × 200 grid", "hdrcde_grid", grid, rows, (x_grid, y_grid), (h_x, h_y))


def search(n):
    rows = rivals.simulate(n, 1)

    def bandwidths():
        model = ConditionalKDE("nw", n_jobs=1).fit(*rows)
        return np.append(model.bandwidth_x_, model.bandwidth_y_)

    return compare("likelihood search", "np_search", bandwidths, rows, rows, (0, 0))


def comparisons():
    for n in 1000, 10_000:
        yield from densities(n)
    for n in 500, 2000:
        yield search(n)


if __name__ == "__main__":
    if shutil.which("Rscript"):
        print_table("Beside R", comparisons())
    else:
        print(f"Skipped. {__doc__}", file=sys.stderr)

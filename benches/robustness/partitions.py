"""Fits on Dask partitions.

python -m benches.robustness.partitions scale [ROWS [DESIGN ...]]
    Default fits, with 1 GB for each worker.
python -m benches.robustness.partitions promise [ROWS [TOL ...]]
    Errors on samples that strain the bins.
"""

import os
import pickle
import sys
import time

import dask
import dask.array as da
import numpy as np
from condens import ConditionalKDE
from condens._dask import reading
from distributed import Client, LocalCluster

from benches.harness import _resident_megabytes, print_table
from tests.support import dask_designs, designs

PARTITION_ROWS = 1_000_000


def generate(design, rows):
    """x and y, as Dask arrays whose partitions are drawn afresh at each reading."""

    def draw(number):
        rng = np.random.default_rng([0, number])
        return np.column_stack(designs.DESIGNS[design].sample(PARTITION_ROWS, rng))

    parts = map(dask.delayed(draw), range(rows // PARTITION_ROWS))
    table = da.concatenate([da.from_delayed(part, (PARTITION_ROWS, 2), float) for part in parts])
    return table[:, 0], table[:, 1]


def bins_of(model):
    summary = model.__getstate__()["state"]["fit"]["rest"]["model"]
    return {
        "bins": len(summary["moments"]),
        "unbinned rows": len(summary["unbinned"]["columns"][0]),
    }


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def at_scale(design, rows):
    options = {"threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        processes = client.run(os.getpid)
        x, y = generate(design, rows)
        dask.compute(x[:1], y[-1:])
        _, one_reading = timed(lambda: dask.compute(x.sum(), y.sum()))
        model, fitting = timed(lambda: ConditionalKDE().fit(x, y))
        peak = round(max(client.run(_resident_megabytes, "VmHWM").values()))
        new_x, new_y = designs.DESIGNS[design].sample(20_000, np.random.default_rng(1))
        score, scoring = timed(lambda: model.score(da.from_array(new_x, 2000), new_y))
        truth = np.log(designs.DESIGNS[design].pdf(new_y, new_x)).mean()
        assert client.run(os.getpid) == processes, "a worker was restarted"
    return {
        "design": design,
        "one reading, s": one_reading,
        "fit, s": fitting,
        "worker's peak, MB": peak,
        **bins_of(model),
        "pickle, MB": len(pickle.dumps(model)) // 2**20,
        "score of 20,000 rows, s": scoring,
        "score under the truth's": float(truth - score),
    }


def promise(design, rows, tol):
    rng = np.random.default_rng(1)
    x, y, weights, h_x = dask_designs.DESIGNS[design](rows, rng)
    lazy = [v if v is None else da.from_array(v, rows // 7, name=False) for v in (x, y, weights)]
    model = ConditionalKDE(bandwidth=(h_x, dask_designs.H_Y), tol=tol).fit(*lazy)
    model.predict(dask_designs.queries(x, h_x, 1500, rng))  # Raises if the bins fail at one.
    pdf, cdf = dask_designs.errors(model, x, y, weights, dask_designs.queries(x, h_x, 30, rng))
    return {
        "design": design,
        "tol": tol,
        **bins_of(model),
        "pdf/tol": pdf / tol,
        "cdf/tol": cdf / tol,
    }


def main(study="scale", rows=None, *choices):
    reading.MAX_WHOLE_ROWS = 0  # Bins are what is studied, at any size.
    if study == "scale":
        rows = int(float(rows or 1e8))
        results = (at_scale(design, rows) for design in choices or ["bimodal", "sine"])
    else:
        rows, tols = int(float(rows or 1e6)), [float(tol) for tol in choices or [1e-2, 1e-4, 1e-6]]
        results = (promise(design, rows, tol) for design in dask_designs.DESIGNS for tol in tols)
    print_table(f"{study}, {rows:,} rows", results)


if __name__ == "__main__":
    main(*sys.argv[1:])

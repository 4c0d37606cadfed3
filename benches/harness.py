"""Timing, peak memory and tables, the same way for every benchmark."""

import ctypes
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Measurement:
    result: Any
    seconds: float
    megabytes: float


def _resident_megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _run_once(work):
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def measure(work, budget=1.0, warm_up=True):
    """Best time of the runs that fit in `budget` seconds, and one run's extra peak memory.

    Memory is resident memory, which counts Rust's too. It is NaN outside Linux.
    """
    time.sleep(0.2)  # The previous contender's BLAS threads spin for a while.
    if warm_up:
        work()
    before = None
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
        before = _resident_megabytes("VmRSS")
    result, seconds = _run_once(work)
    megabytes = float("nan") if before is None else _resident_megabytes("VmHWM") - before
    times = [seconds]
    while sum(times) < budget:
        times.append(_run_once(work)[1])
    return Measurement(result, min(times), megabytes)


def print_table(title, rows):
    """Print dictionaries with the same keys as a Markdown table, each as soon as it comes."""
    print(f"\n### {title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row.values())
        print("| " + " | ".join(cells) + " |", flush=True)

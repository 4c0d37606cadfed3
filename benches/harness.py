"""Timing, peak memory and tables, the same way for every benchmark."""

import ctypes
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PAGES = Path(__file__).parents[1] / "docs" / "benchmarks"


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
    """Print dictionaries with the same keys as a Markdown table, each as soon as it comes.

    With WRITE_DOCS=1 it also replaces the table that follows `<!-- title -->` in the manual.
    """
    print(f"\n### {title}\n")
    lines = []
    for line in _markdown_lines(rows):
        print(line, flush=True)
        lines.append(line)
    if os.environ.get("WRITE_DOCS"):
        _write_to_manual(title, lines)


def _markdown_lines(rows):
    for index, row in enumerate(rows):
        if index == 0:
            yield "| " + " | ".join(row) + " |"
            yield "|---" * len(row) + "|"
        yield "| " + " | ".join(map(_cell, row.values())) + " |"


def _cell(value):
    if not isinstance(value, float):
        return str(value)
    rounded = f"{value:.3g}"
    return f"{float(rounded):,.0f}" if 1e3 <= abs(float(rounded)) < 1e7 else rounded


def _write_to_manual(title, lines):
    marker = f"<!-- {title} -->\n"
    old_table = re.compile(re.escape(marker) + r"(\n?(\|.*\n)+)?")
    new_table = "\n".join([marker, *lines, ""])
    for page in PAGES.glob("*.md"):
        text = page.read_text(encoding="utf-8")
        if marker in text:
            page.write_text(old_table.sub(lambda _: new_table, text), encoding="utf-8")

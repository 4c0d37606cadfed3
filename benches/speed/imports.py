"""The time of an import in a fresh interpreter, beside statsmodels' classes."""

import subprocess
import sys

from benches.harness import print_table

RUNS = 5
STATEMENTS = [
    "from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional",
    "from condens.compat import KDEMultivariateConditional",
    "from condens import biased",
    "from condens import demix",
    "from condens import finance",
    "from condens import ConditionalKDE",
]
TIMED = """
import sys, time
start = time.perf_counter()
{}
print(time.perf_counter() - start, len(sys.modules))
"""


def time_import(statement):
    printed = subprocess.check_output([sys.executable, "-c", TIMED.format(statement)])
    seconds, modules = printed.split()
    return float(seconds), int(modules)


def rows():
    # In turns, so that a busy moment does not fall on one statement alone.
    rounds = [[time_import(statement) for statement in STATEMENTS] for _ in range(RUNS)]
    best = [min(runs) for runs in zip(*rounds, strict=True)]
    for statement, (seconds, modules) in zip(STATEMENTS, best, strict=True):
        yield {
            "Statement": f"`{statement}`",
            "Seconds": seconds,
            "Over statsmodels'": seconds / best[0][0],
            "Modules loaded": modules,
        }


if __name__ == "__main__":
    print_table(f"Imports, best of {RUNS}", rows())

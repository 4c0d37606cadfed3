"""How often 95% intervals and bands hold the true density, and how good the bandwidths are.

Usage: python -m benches.accuracy.inference [designs] [small] [variants] [accuracy]
"""

import sys

from benches.harness import print_table
from tests.support.density_cases import coverage, design_case, squared_error, variants
from tests.support.designs import DESIGNS


def coverage_table(title, cases, n, runs):
    rows = ({"design": name} | coverage(case, n, runs) for name, case in cases.items())
    print_table(title, rows)


def accuracy_table(cases, n, runs):
    plain = {name: squared_error(case, n, runs, method="nw") for name, case in cases.items()}

    def row(rule):
        errors = {name: squared_error(cases[name], n, runs, bandwidth=rule) for name in cases}
        return {"RNW with": rule} | {name: errors[name] / plain[name] for name in cases}

    rows = map(row, ["cv_ml", "cv_ls", "plug_in", "normal_reference"])
    print_table(f"Squared error over NW's, at n = {n}", rows)


if __name__ == "__main__":
    six = {name: design_case(name) for name in DESIGNS}
    studies = {
        "designs": lambda: coverage_table("Coverage at n = 1000", six, 1000, 200),
        "small": lambda: coverage_table("Coverage at n = 200", six, 200, 200),
        "variants": lambda: coverage_table("Coverage in other settings", variants(), 1000, 100),
        "accuracy": lambda: [accuracy_table(six, n, 50) for n in (200, 1000)],
    }
    for study in sys.argv[1:] or studies:
        studies[study]()

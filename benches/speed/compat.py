"""The drop-in beside statsmodels. Arguments name the sections to run; by default, all.

Each error is the largest gap to statsmodels, absolute below 1 and else relative. Evaluations
include the constructor.
"""

import sys
import time
from functools import partial

import numpy as np
from condens import compat
from statsmodels.nonparametric import kernel_density as statsmodels

from benches.harness import measure, print_table
from tests.support.compat_designs import fit, simulate, split

# statsmodels loops over the points, so it is timed on this many and its time is scaled.
TIMED_POINTS = 1000


def name(types):
    return " given ".join(filter(None, types))


def error(got, expected):
    return float((abs(got - expected) / np.maximum(1, abs(expected))).max())


def row(work, types, ours, seconds, **more):
    return {
        "work": work,
        "columns": name(types),
        "condens ms": 1e3 * ours.seconds,
        "statsmodels ms": 1e3 * seconds,
        "times faster": seconds / ours.seconds,
        **more,
        "condens MB": ours.megabytes,
    }


def evaluate(module, data, types, function, points):
    return getattr(fit(module, data, types, "normal_reference"), function)(*split(points, types))


def pairs(n=10_000):
    one_response = [("c", "c"), ("c", "cccc"), ("c", "cuo"), ("u", "cc")]
    for types in [*one_response, ("cc", "cc"), ("c", ""), ("ccc", "")]:
        data, points = (simulate("".join(types), n, seed) for seed in (0, 1))
        for function in "pdf", "cdf":
            ours = measure(partial(evaluate, compat, data, types, function, points), 0.5)
            few = partial(evaluate, statsmodels, data, types, function, points[:TIMED_POINTS])
            rival = measure(few, 0.5, warm_up=False)
            gap = error(ours.result[:TIMED_POINTS], rival.result)
            yield row(function, types, ours, rival.seconds * n / TIMED_POINTS, error=gap)


def one_by_one(function, points):
    return np.array([function(*point) for point in points])


def loops():
    for types in ("c", "c"), ("c", "cuo"), ("cc", ""):
        data = simulate("".join(types), 300)
        points = list(zip(*split(data, types), strict=True))
        for function in "pdf", "cdf":
            models = (
                fit(module, data, types, "normal_reference") for module in (compat, statsmodels)
            )
            ours, rival = (
                measure(partial(one_by_one, getattr(model, function), points), 0.3)
                for model in models
            )
            yield row(function, types, ours, rival.seconds, error=error(ours.result, rival.result))


def searches(rule, n, designs):
    for types in designs:
        data = simulate("".join(types), n)
        ours = measure(partial(fit, compat, data, types, rule), 0.5)
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            rival = fit(statsmodels, data, types, rule)
        seconds = time.perf_counter() - start
        criterion = rival.imse if rule == "cv_ls" else partial(rival.loo_likelihood, func=np.log)
        more = {
            "largest gap in bw": float(abs(ours.result.bw / rival.bw - 1).max()),
            "criterion, less theirs": float(criterion(ours.result.bw) - criterion(rival.bw)),
        }
        yield row(f"{rule}, n = {n}", types, ours, seconds, **more)


def all_searches():
    yield from searches("cv_ml", 500, [("c", "c"), ("c", "uoc"), ("c", ""), ("cc", "")])
    yield from searches("cv_ls", 200, [("c", "c"), ("c", ""), ("cc", ""), ("cuo", "")])
    yield from searches("cv_ls", 70, [("u", "c"), ("cc", "c")])


SECTIONS = {
    "pairs": ("many points beside statsmodels", pairs),
    "loops": ("one point a call beside statsmodels", loops),
    "searches": ("searches beside statsmodels", all_searches),
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        title, rows = SECTIONS[section]
        print_table(title, rows())

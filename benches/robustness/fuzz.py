"""Over 100,000 awkward inputs through the public functions, in about ten minutes on one thread.

A fault is a panic, a hang, a stray warning, an error other than a refusal, or a failed check.
The run goes on past faults, and ends with the smallest case of each kind, which `--replay` takes.
"""

import argparse
import faulthandler
import os
import re
import signal
import sys
import time
import traceback
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import hypothesis
import numpy as np

from benches.harness import print_table
from benches.robustness import fuzz_checks as checks
from benches.robustness.fuzz_inputs import Case, Data, cases

SMALL, LARGE = (2, 3, 5, 9, 17, 40), (513, 700, 2048, 2500, 6000)
# Each target's check, its numbers of rows, and its number of cases.
TARGETS = {
    "given": (checks.given_bandwidths, SMALL, 35_000),
    "given-large": (checks.given_bandwidths, LARGE, 1500),
    "promise": (checks.promise, LARGE, 2000),
    "rules": (checks.rules, SMALL, 6000),
    "rules-large": (checks.rules, LARGE[:3], 100),
    "inference": (checks.inference, SMALL, 20_000),
    "adaptive": (checks.adaptive, (*SMALL, 120), 600),
    "responses": (checks.responses, (*SMALL, 120), 1500),
    "tables": (checks.tables, (*SMALL, 120), 1500),
    "tables-large": (checks.tables, LARGE[:2], 60),
    "density": (checks.plain_density, (*SMALL, 700), 4000),
    "conformal": (checks.conformal, (9, 17, 40, 120), 500),
    "chain": (checks.chain, (*SMALL, 120), 300),
    "compat": (checks.drop_in, SMALL, 28_000),
    "lagged": (checks.series, SMALL, 5000),
    "biased": (checks.biased_samples, (*SMALL, 300), 4000),
    "demix": (checks.demixing, (9, 40, 300), 400),
    "finance": (checks.markets, (40,), 1000),
}
HANG_SECONDS = 10


class Hang(BaseException):
    pass


def hang(*_):
    raise Hang


def is_refusal(error):
    """Whether condens raised it on purpose. The core's errors surface in the calls to it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = "condens" in Path(frame.filename).parts[-4:-1]
    is_meant = frame.line.startswith("raise") or not any(
        word in str(error) for word in ("math domain", "array", "convert", "operand", "argument")
    )
    return isinstance(error, ValueError | TypeError | MemoryError) and is_ours and is_meant


def outcome(check, case):
    """How the case ended, and with what message."""
    with np.errstate(all="ignore"):
        data = Data(case)
    # The second timer ends the process, if a loop in Rust ignores the first.
    signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * HANG_SECONDS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            warnings.simplefilter("ignore", UserWarning)
            warnings.filterwarnings("ignore", category=RuntimeWarning, module="benches")
            check(data)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic is no Exception.
        frames = traceback.extract_tb(error.__traceback__)
        ours = [f"{Path(f.filename).name}:{f.lineno}" for f in frames if "condens" in f.filename]
        text = re.sub(r"[-+]?\d[\d.e+-]*", "#", str(error))[:70]
        message = f"{type(error).__name__}: {text} {''.join(ours[-1:])}"
        return "refused" if is_refusal(error) else "faults", message
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return "answered", ""


def run(name, share, seed, endings):
    check, rows, count = TARGETS[name]
    counts, start = Counter(), time.process_time()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=max(round(share * count), 1),
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases(rows))
    def attempt(case):
        # Hypothesis repeats itself, and a serial number makes each case a new one.
        case = case._replace(seed=10**6 * seed + counts.total())
        kind, message = outcome(check, case)
        endings[kind][name, message].append(case)
        counts[kind] += 1

    attempt()
    tally = {kind: counts[kind] for kind in ("answered", "refused", "faults")}
    return {"target": name, "cases": counts.total(), **tally, "s": time.process_time() - start}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default all of {', '.join(TARGETS)}")
    parser.add_argument("--share", type=float, default=1.0, help="of each target's cases to run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--replay", help="one case of one target, as the report prints it")
    parser.add_argument("--refusals", action="store_true", help="list these in place of faults")
    options = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = "1"
    if options.replay:
        fields = zip(Case.__annotations__.values(), options.replay.split(","), strict=True)
        warnings.simplefilter("error", RuntimeWarning)
        return TARGETS[options.targets[0]][0](Data(Case(*(kind(text) for kind, text in fields))))
    signal.signal(signal.SIGPROF, hang)
    faulthandler.register(signal.SIGVTALRM, chain=True)
    endings = defaultdict(lambda: defaultdict(list))
    rows = (run(name, options.share, options.seed, endings) for name in options.targets or TARGETS)
    print_table("Awkward inputs", rows)
    for (name, message), found in endings["refused" if options.refusals else "faults"].items():
        print(f"{len(found)} × {message}: {name} --replay '{','.join(map(str, min(found)))}'")
    return bool(endings["faults"])


if __name__ == "__main__":
    sys.exit(main())

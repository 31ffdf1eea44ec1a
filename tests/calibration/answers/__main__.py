"""Simulates the data of the calibration suite, and finds its answers without corepl.

    python tests/calibration/answers [NAME ...]            writes NAME.json and cases.toml
    python tests/calibration/answers --check [NAME ...]    compares with corepl on slight data

Each integral is found on two grids. The finer is kept, and their difference is its stated error.
The check shows that a model's file and its NumPy say the same.
"""

import argparse
import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from family import FAMILIES
from scipy import stats

import corepl

FOLDER = Path(__file__).resolve().parent.parent
CASES = FOLDER / "cases.toml"
HEADER = """\
# Written by `python tests/calibration/answers`. `error` bounds the error of `log_z`, `summary` has
# posterior means and sds, and `seconds` is the CPU time that a default run should need at most.

[calibration]
"""
TOPICS = "discrete", "modes", "regressions", "series", "trees"  # modules that define families
FINER = 1.4
LEAST_ERROR = 0.001
CHECK_RUNS = 20


def simulated(family):
    return family.simulate(np.random.default_rng(family.seed))


def write(name, family):
    """Writes the data, and the family's line among the cases. Gives whether the grids agree."""
    data = simulated(family)
    (FOLDER / f"{name}.json").write_text(json.dumps(data, separators=(",", ":")) + "\n", "utf-8")
    coarse, fine = family.solve(1, **data), family.solve(FINER, **data)
    error = abs(fine.log_z - coarse.log_z)
    shift = max(
        max(abs(coarse.parts[part].mean - mean), abs(coarse.parts[part].variance ** 0.5 - var**0.5))
        / var**0.5
        for part, (mean, var) in fine.parts.items()
    )
    summary = ", ".join(
        f"{part} = [{mean:.6g}, {var**0.5:.4g}]" for part, (mean, var) in fine.parts.items()
    )
    line = (
        f"{name} = {{ log_z = {fine.log_z:.4f}, error = {max(error, LEAST_ERROR):.3f}, "
        f"summary = {{ {summary} }}, seconds = {family.seconds} }}\n"
    )
    old = CASES.read_text("utf-8").removeprefix(HEADER).splitlines(keepends=True)
    others = [other for other in old if not other.startswith(f"{name} =")]
    CASES.write_text(HEADER + "".join(sorted([*others, line])), "utf-8")
    print(f"{name:22} the grids differ by {error:.0e} in log Z, and {shift:.0e} sd in a moment")
    return error < 0.01 and shift < 0.01


def check(name, family):
    """Gives whether likelihood weighting finds the answer on cut-down data."""
    data = family.cut_down(**simulated(family))
    answer = family.solve(FINER**2, **data)
    model = corepl.compile(
        FOLDER / f"{name}.mc", method="is-lw", delay=family.check_delay, prune="marked"
    )
    runs = [model.run(500_000, seed=seed, data=data) for seed in range(CHECK_RUNS)]
    shares = np.exp([run.log_z - answer.log_z for run in runs])
    summaries = [run.summary(quantiles=()) for run in runs]
    # Each of these has mean zero over the runs, with no bias from normalising the weights.
    misses = {"Z": shares - 1}
    for part, (mean, variance) in answer.parts.items():
        means, sds = np.transpose([(s[part]["mean"], s[part]["sd"]) for s in summaries])
        misses[part] = shares * (means - mean)
        misses[f"var {part}"] = shares * (sds**2 + (means - mean) ** 2 - variance)
    scores = {what: miss.mean() / stats.sem(miss) for what, miss in misses.items()}
    listed = ", ".join(f"{what} {score:+.1f}" for what, score in scores.items())
    print(f"{name:22} Z known to {stats.sem(shares):.1%}; in standard errors: {listed}")
    return stats.sem(shares) < 0.05 and all(abs(score) < 4 for score in scores.values())


def main():
    for topic in TOPICS:
        import_module(topic)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(sorted(unknown))}")
    task = check if arguments.check else write
    # The far corners of a grid underflow and overflow, and get no mass.
    with np.errstate(all="ignore"):
        failed = [name for name in arguments.names or FAMILIES if not task(name, FAMILIES[name])]
    return f"failed: {', '.join(failed)}" if failed else 0


sys.exit(main())

"""Default runs settle on the right answer, and state its error honestly.

The families of models are in `cases.toml`, with answers that `answers/` found without corepl.
The suite runs when COREPL_LONG_TESTS is set. To watch it, or to try a few families:

    python tests/calibration/test_calibration.py [NAME ...] [--seeds K]
"""

import argparse
import json
import math
import os
import statistics
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest

import corepl

FOLDER = Path(__file__).resolve().parent
CASES = tomllib.loads((FOLDER / "cases.toml").read_text("utf-8"))["calibration"]
SEEDS = 10

long_mode = pytest.mark.skipif(
    "COREPL_LONG_TESTS" not in os.environ, reason="only in the long mode"
)


class Trial(NamedTuple):
    """One run, judged. Only a settled run has a score or faults."""

    seed: int
    method: str
    seconds: float
    settled: bool
    score: float  # the error of log Z, in standard errors
    faults: list[str]


def score_of(result, case):
    """An exact answer states no error, so a little is allowed for rounding."""
    stated = math.hypot(result.log_z_se or 0.0, case["error"], 0.002)
    return (result.log_z - case["log_z"]) / stated


def faults_of(result, case):
    """The ways in which an answer is not right. A NaN fails each comparison."""
    error, score = result.log_z - case["log_z"], score_of(result, case)
    if not (abs(error) <= 0.7 + 2 * case["error"] and abs(score) <= 5):
        yield f"log Z is off by {error:+.2f}, or {score:+.1f} standard errors"
    if result.log_z_se is None:
        yield "log Z has no standard error"
    summary = result.summary()
    for part, (mean, sd) in case["summary"].items():
        found = summary[part]
        if not (abs(found["mean"] - mean) <= sd / 5 and abs(found["sd"] - sd) <= sd / 4):
            yield f"{part} is {found['mean']:.5g} with sd {found['sd']:.3g}, not {mean} with {sd}"


def trials_of(name, seeds):
    model, case = corepl.compile(FOLDER / f"{name}.mc"), CASES[name]
    data = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    for seed in range(1, seeds + 1):
        start = time.process_time()
        result = model.run(seed=seed, data=data, max_seconds=60)
        seconds = time.process_time() - start
        if result.settled:
            verdict = True, score_of(result, case), list(faults_of(result, case))
        else:
            verdict = False, math.nan, []
        yield Trial(seed, result.method, seconds, *verdict)


def wrong_answers(suite):
    return [
        f"{name}, seed {trial.seed}: {'; '.join(trial.faults)}"
        for name, trials in suite.items()
        for trial in trials
        if trial.faults
    ]


def covered(suite):
    """For each settled run, whether its log Z is within two standard errors."""
    return [abs(t.score) <= 2 for trials in suite.values() for t in trials if t.settled]


def always_settled(suite):
    return [name for name, trials in suite.items() if all(trial.settled for trial in trials)]


@pytest.mark.parametrize("name", CASES)
def test_the_model_is_well_typed(name):
    corepl.check(FOLDER / f"{name}.mc")


@long_mode
def test_default_runs_are_calibrated():
    """One test, so that parallel workers do not each run the suite."""
    suite = {name: list(trials_of(name, SEEDS)) for name in CASES}
    assert wrong_answers(suite) == []
    assert len(always_settled(suite)) >= 17
    assert statistics.mean(covered(suite)) >= 0.9


def line_for(name, trials):
    scores = " ".join(f"{t.score:+4.1f}" if t.settled else "   ." for t in trials)
    return (
        f"{name:21} settled {sum(t.settled for t in trials)}/{len(trials)}"
        f"  wrong {sum(bool(t.faults) for t in trials)}  errors {scores}"
        f"  {statistics.median(t.seconds for t in trials):5.1f} s"
        f"  {', '.join(sorted({t.method for t in trials}))}"
    )


def main():
    parser = argparse.ArgumentParser(description="Prints a line on each family's default runs.")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"no such family: {', '.join(sorted(unknown))}")
    suite = {}
    for name in arguments.names or CASES:
        trials = suite[name] = list(trials_of(name, arguments.seeds))
        print(line_for(name, trials), *wrong_answers({name: trials}), sep="\n    ", flush=True)
    print(
        f"{len(always_settled(suite))} of {len(suite)} families settled on every seed. "
        f"Of {len(covered(suite))} settled runs, {len(wrong_answers(suite))} were wrong "
        f"and {sum(covered(suite))} within two standard errors."
    )


if __name__ == "__main__":
    main()

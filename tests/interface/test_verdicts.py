"""What a result shows of the verdict of `auto`."""

import json
import pickle

import pytest

import corepl
from corepl.results.verdict import Outcome, Step, Stop, Verdict

NARROW = """mexpr let x = assume (Uniform 0.0 1.0) in
observe 0.5 (Gaussian (x * x) 1e-3); resample; observe 0.5 (Gaussian x 1.0); x"""


def step(outcome, method="smc-bpf", rewrites=""):
    return Step(method, rewrites, 1000, 16, -1.0, 0.5, 40.0, outcome)


@pytest.fixture(scope="module")
def model():
    return corepl.compile_source(NARROW, method="smc-bpf")


@pytest.fixture
def result(model):
    return model.run(1000, seed=1, runs=2)


def test_a_named_method_has_no_verdict(result):
    assert (result.settled, result.steps, result.interrupted) == (None, [], False)
    assert not {"settled", "steps"} & result.to_json().keys()
    assert "collapsed" in result.warnings[0] and "Leave out -m" in result.warnings[0]


def test_a_settled_answer_has_its_error_and_no_warnings(result):
    steps = [
        step(Outcome.SCATTERED),
        step(Outcome.SETTLED),
        step(Outcome.CHECK, "smc-tempered", "labels summed out"),
    ]
    result.verdict = Verdict(True, steps, 0.12, None)
    for found in result, pickle.loads(pickle.dumps(result)):
        answer = json.loads(json.dumps(found.to_json()))
        assert (answer["settled"], answer["log_z_se"], answer["warnings"]) == (True, 0.12, [])
        assert [entry["outcome"] for entry in answer["steps"]] == ["scattered", "settled", "check"]
    _, done, log_z, *_ = str(result).splitlines()
    assert done == (
        "steps   smc-bpf (2 rounds, settled), "
        "then smc-tempered with labels summed out (as a check: -1.00 ± 0.50)"
    )
    assert log_z.endswith("± 0.12  (settled)")


def test_an_exact_answer_has_an_error_of_zero(result):
    result.verdict = Verdict(True, [step(Outcome.EXACT)], 0.0, None)
    assert result.to_json()["log_z_se"] == 0 and "± 0  (exact)" in str(result)


@pytest.mark.parametrize(
    ("stop", "outcome", "why", "remedy"),
    [
        (Stop.TIME, Outcome.IMPRECISE, "not yet as accurate", "--max-seconds, or ask for less"),
        (Stop.TIME, Outcome.FEW_SAMPLES, "ESS is only 40, for result", "a smaller --ess"),
        (Stop.TIME, Outcome.UNCONFIRMED, "No second method", "--max-seconds."),
        (Stop.INTERRUPT, Outcome.SCATTERED, "too far apart", "Let it run for longer."),
        (Stop.EXHAUSTED, Outcome.CONTRADICTED, "far higher log Z", "Make the model easier"),
        (Stop.EXHAUSTED, Outcome.DIED, "Too few particles lived", "Check that the data"),
    ],
)
def test_an_answer_that_has_not_settled_says_why(result, stop, outcome, why, remedy):
    result.verdict = Verdict(False, [step(outcome), step(Outcome.CHECK, "is-lw")], 0.5, stop)
    answer = result.to_json()
    assert (answer["settled"], answer["log_z_se"], answer["stopped"]) == (False, None, stop.value)
    assert result.interrupted == (stop is Stop.INTERRUPT)
    assert why in result.warnings[-1] and remedy in result.warnings[-1]
    assert "Leave out -m" not in repr(result)
    log_z = str(result).splitlines()[2]
    assert "±" not in log_z and "(not settled" in log_z

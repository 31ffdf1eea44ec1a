"""The mean of Z over many runs is exact, however few the particles."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

import corepl

MODEL = Path(__file__).with_name("unbiased.mc")
SCORES = [0.9, 0.3, 1.7, 0.1]
RUNS = 250


def stopping_early():
    for count in range(4):
        chance = 0.6**count * (0.4 if count < 3 else 1)
        yield chance * math.prod(SCORES[: count + 1]), count


def counting_heads(scores):
    for flips in itertools.product((0, 1), repeat=3):
        chance = math.prod(0.4 if flip else 0.6 for flip in flips)
        yield chance * math.prod(scores[n] for n in itertools.accumulate(flips)), sum(flips)


def exact(which):
    """Z, and Z times the posterior mean."""
    scores = [0.9, 0.3, 0.0, 0.1] if which == 1 else SCORES
    outcomes = list(counting_heads(scores) if which else stopping_early())
    return np.array([sum(w for w, _ in outcomes), sum(w * value for w, value in outcomes)])


def estimates(run):
    alive = run.log_weights > -math.inf
    if not alive.any():
        return 0.0, 0.0
    mean = np.average(run.words[alive, 0], weights=np.exp(run.log_weights[alive]))
    return math.exp(run.log_z), math.exp(run.log_z) * mean


def errors(model, which, particles, threshold, runs):
    seed = 1000 * which + 10 * particles + int(2 * threshold)
    result = model.run(
        particles, seed=seed, runs=runs, threads=1, resample_frac=threshold, data={"which": which}
    )
    return np.array([estimates(run) for run in result.runs]) - exact(which)


def assert_centred(errors, label):
    standard_errors = errors.std(axis=0) / math.sqrt(len(errors))
    assert (abs(errors.mean(axis=0)) <= 4.5 * standard_errors).all(), label


@pytest.mark.parametrize("placement", ["manual", "likelihood", "align"])
@pytest.mark.parametrize("method", ["smc-bpf", "smc-apf"])
def test_mean_of_z_is_exact(method, placement):
    model = corepl.compile(MODEL, method=method, resample=placement, delay="none", prune="off")
    thresholds = (0.0, 0.5, 1.0) if method == "smc-bpf" else (0.5,)
    for particles, threshold in itertools.product((2, 10), thresholds):
        for which in (0, 1):
            found = errors(model, which, particles, threshold, RUNS)
            assert_centred(found, (which, particles, threshold))
        # The models with cells all have one law, and fail if two particles share a cell.
        found = [errors(model, which, particles, threshold, RUNS // 7) for which in range(2, 9)]
        assert_centred(np.concatenate(found), ("cells", particles, threshold))


@pytest.mark.parametrize("method", ["smc-bpf", "smc-apf"])
def test_one_seed_gives_one_answer_on_any_number_of_threads(method):
    model = corepl.compile(MODEL, method=method, resample="manual", delay="none", prune="off")
    for which in range(9):
        first, *others = (
            model.run(30_011, seed=5, threads=threads, resample_frac=0.9, data={"which": which})
            for threads in (1, 2, 7)
        )
        assert first.log_z == pytest.approx(math.log(exact(which)[0]), abs=0.05)
        for other in others:
            assert other.log_z == first.log_z
            assert np.array_equal(other.samples, first.samples)
            assert np.array_equal(other.log_weights, first.log_weights)

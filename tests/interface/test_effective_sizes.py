"""ESS against what it is by construction, or against the error that repeated runs really have."""

import math

import numpy as np
import pytest
from scipy import signal

import corepl
from corepl.options import RunSettings
from corepl.results import effective
from corepl.results.findings import Kind
from corepl.runtime.image import History, Image, Overflowed, RawRun

SIZE = 2000


def made(rows, log_zs=0.0, resampled=True, **fields):
    """A result with a run for each row of numbers, whose filter resampled once."""
    count = rows.shape[1]
    layouts = [{"kind": "float" if rows.dtype == float else "int", "words": 1}]
    image = Image(b"", "", "any", layouts, 0, {}, {}, [], {})
    step = np.array([-1]), np.array([count / 2]), np.zeros(1), np.array([count - resampled])
    fields = {"history": History(*step), "diagnostics": {}} | fields
    runs = [
        RawRun(log_z, count, np.zeros(count), words, died_at=None, memory=None, **fields)
        for log_z, words in zip(
            np.broadcast_to(log_zs, len(rows)).tolist(),
            np.ascontiguousarray(rows).view(np.int64)[:, :, None],
            strict=True,
        )
    ]
    return corepl.Result(image, RunSettings(count, 1, 1), runs, {"inference": 1.0})


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize("copies", [1, 10, 200])
def test_many_runs_give_the_size_from_their_spread(random, copies):
    rows = random.normal(size=(400, 200 // copies)).repeat(copies, axis=1)
    result = made(rows, resampled=False)
    assert result.ess == pytest.approx(rows.size / copies, rel=4 * math.sqrt(2 / 400))
    assert result.ess <= rows.size * (1 + 1e-9)


def test_many_runs_give_the_size_of_each_frequency(random):
    steady, shared = random.integers(2, size=(400, 100)), random.integers(2, size=(400, 1))
    sizes = made(steady * (1 + shared)).effective_sizes
    assert sizes["result = 0"] > 0.7 * steady.size
    # Whether a sample is 1 has variance 3/16, and a run's share of them 1/16 + 1/800.
    assert sizes["result = 1"] == pytest.approx(400 * (3 / 16) / (1 / 16 + 1 / 800), rel=0.1)


@pytest.mark.parametrize("gap", [10.0, 100.0, 5000.0])
def test_a_run_that_outweighs_the_rest_does_not_vouch_for_itself(random, gap):
    rows = random.normal(size=(32, 5)).repeat(100, axis=1)
    assert made(rows, [0.0] + [-gap] * 31).ess <= 5.1


@pytest.mark.parametrize("size", [SIZE, 4 * effective.MOST_EXAMINED])
@pytest.mark.parametrize("draws", [2, 50, 500])
def test_copies_count_once(random, size, draws):
    rows = random.normal(size=(1, draws)).repeat(size // draws, axis=1)
    assert 0.6 * draws < made(rows).ess < 1.05 * draws
    mixed_up = made(random.permuted(rows, axis=1), shuffled=True)
    assert mixed_up.ess == pytest.approx(draws, rel=0.05)


def test_a_few_strays_do_not_hide_that_the_rest_are_one_draw(random):
    rows = random.normal(size=(1, 4)).repeat([1, SIZE - 3, 1, 1], axis=1)
    result = made(rows)
    assert result.ess < 1.01 and kinds(result) == [Kind.FEW_SAMPLES]


def test_copies_of_a_whole_number_count_once(random):
    rows = random.integers(5, size=(1, 400)).repeat(100, axis=1)
    assert made(rows).effective_sizes["result"] == pytest.approx(400, rel=0.35)


@pytest.mark.parametrize("size", [SIZE, 4 * effective.MOST_EXAMINED])
@pytest.mark.parametrize("kind", ["continuous", "thirds", "spike", "infinite"])
def test_equal_values_that_are_not_copies_all_count(random, size, kind):
    draws = random.normal(size=(2, size))
    rows = {
        "continuous": draws,
        "thirds": draws.round() / 3,
        "spike": draws.clip(min=1 / 3),
        "infinite": np.where(draws > 1, math.inf, draws),
    }[kind]
    result = made(rows)
    assert result.effective_sizes == {"result": pytest.approx(2 * size)}
    assert result.findings == []


def test_copies_of_infinite_values_count_once(random):
    draws = random.normal(size=(100, 1)).repeat(50, axis=1)
    assert made(np.where(draws > 1, math.inf, draws)).ess == pytest.approx(100, rel=0.05)


def test_a_few_runs_that_disagree_are_worth_no_more_than_their_number(random):
    result = made(random.normal(size=(4, SIZE)) + [[-9], [-3], [3], [9]])
    assert result.ess < 4 and kinds(result) == [Kind.FEW_SAMPLES]


@pytest.mark.parametrize("runs", [1, 4, 20])
def test_a_constant_neither_counts_nor_warns(runs):
    result = made(np.full((runs, SIZE), math.pi))
    assert (result.effective_sizes, result.findings) == ({}, [])
    assert result.ess == pytest.approx(runs * SIZE)


def test_samples_of_one_filter_are_worth_no_more_than_its_draw(random):
    result = made(random.normal(size=(1, SIZE)), group=200, diagnostics={"draws_ess": 10.0})
    assert result.ess == pytest.approx(10) and kinds(result) == [Kind.FEW_DRAWS]


def test_a_chain_is_worth_less_than_its_steps(random):
    rows = signal.lfilter([1], [1, -0.9], random.normal(size=(1, 200_000)))
    assert made(rows, [None]).ess == pytest.approx(rows.size * 0.1 / 1.9, rel=0.15)
    held = np.tile(random.normal(size=(1, 25)), 400)
    assert made(held, [None], group=25, diagnostics={"acceptance": 0.0}).ess <= 25


def test_replicas_that_cannot_be_believed_are_found(random):
    rows = random.normal(size=(16, SIZE))
    assert kinds(made(rows, random.normal(0, 0.2, 16))) == []
    assert kinds(made(rows, [3.0] + [0.0] * 15)) == [Kind.FEW_REPLICAS]
    assert kinds(made(rows, np.arange(16.0))) == [Kind.SCATTERED]
    sure = {"log_z_se": 0.02}
    assert kinds(made(rows[:4], [0, 0.02, -0.02, 0], diagnostics=sure)) == []
    assert kinds(made(rows[:4], [0, 0.7, 0, 0], diagnostics=sure)) == [Kind.RUNS_DISAGREE]


def test_a_law_that_misses_part_of_the_posterior_is_found(random):
    rows = random.normal(size=(1, SIZE))
    assert kinds(made(rows, diagnostics={"uncovered": 0.01})) == []
    result = made(rows, diagnostics={"uncovered": 0.3})
    assert kinds(result) == [Kind.UNCOVERED] and "30% of the posterior" in result.warnings[0]


def test_overflows_are_counted_over_the_runs(random):
    result = made(random.normal(size=(2, SIZE)), overflowed=Overflowed(600))
    assert result.findings[0].figures == {"count": 1200}
    assert "overflowed in 1,200 " in result.warnings[0]


def test_rare_parts_keep_their_own_size_but_do_not_set_the_least():
    model = corepl.compile_source(
        """mexpr let x = assume (Uniform 0.0 1.0) in
        {rare = if x < 0.03 then Some x else None (),
         word = if x < 0.001 then "odd" else "usual"}""",
        method="is-lw",
    )
    result = model.run(10_000, seed=1)
    rare = result.summary()["rare"]
    assert rare["ess"] == pytest.approx(10_000 * rare["present"])
    assert {"rare is present", "word = usual"} <= result.effective_sizes.keys()
    assert not {"rare", "word = odd"} & result.effective_sizes.keys()
    assert result.ess == pytest.approx(10_000)


SERIES = """external ys : [Float] mexpr
let drift = assume (Gaussian 0.0 1.0) in
let last = foldl (lam x. lam y.
  let x = assume (Gaussian (0.5 * x + drift) 1.0) in observe y (Gaussian x 0.5); x) 0.0 ys in
{drift = drift, last = last, up = drift > 0.0}"""


@pytest.mark.parametrize("method", ["smc-bpf", "smc-apf"])
def test_one_filter_states_about_the_error_that_it_has(random, method):
    model = corepl.compile_source(SERIES, method=method, delay="none")
    data = {"ys": random.normal(size=30)}
    summaries = [model.run(2000, seed=seed, data=data).summary(()) for seed in range(60)]
    pooled = model.run(2000, seed=1, data=data, runs=60).summary(())
    for path in "drift", "up":
        true = pooled[path]["sd"] ** 2 / np.var([found[path]["mean"] for found in summaries])
        assert true < 100
        assert true / 3 < np.median([found[path]["ess"] for found in summaries]) < 3 * true
        assert true / 3 < pooled[path]["ess"] / 60 < 3 * true


def test_a_parameter_with_one_ancestor_is_one_sample(random):
    model = corepl.compile_source(SERIES, method="smc-bpf", delay="none")
    result = model.run(300, seed=1, data={"ys": random.normal(size=1000)})
    assert result.summary()["drift"]["sd"] == 0
    assert result.effective_sizes["drift"] == pytest.approx(1) and result.warnings


def test_a_delayed_parameter_is_inherited_like_a_drawn_one():
    model = corepl.compile_source(
        """external tests : [Bool] mexpr
        let share = assume (Beta 1.0 1.0) in
        iter (lam positive.
          observe positive (Bernoulli (if assume (Bernoulli share) then 0.9 else 0.1))) tests;
        share""",
        method="smc-bpf",
        delay="static",
        prune="off",
    )
    results = [model.run(2000, seed=s, data={"tests": np.arange(400) < 120}) for s in range(20)]
    found = [result.statistics("result") for result in results]
    assert found[0]["sd"] ** 2 / np.var([each["mean"] for each in found]) < 20
    assert all(result.ess < 20 and result.warnings for result in results)

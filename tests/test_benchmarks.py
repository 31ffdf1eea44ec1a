"""The benchmarks' models compile and agree with their peers, and their figures are right."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import corepl

BENCHMARKS = Path(__file__).resolve().parent.parent / "benchmarks"
SMOOTH = BENCHMARKS / "models" / "smooth"


@pytest.fixture(autouse=True)
def importable_benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


def assert_agrees_with_peer(workload, data):
    from worker import prepare

    peer, runs = workload.peers[0], 16
    pytest.importorskip(peer)
    engines = (
        prepare("corepl", str(workload.model), 2000, data, workload.options, 1),
        prepare(peer, workload.program, 2000, data, {}, None),
    )
    log_zs = np.array([[run(seed) for seed in range(runs)] for run in engines])
    error = np.sqrt(log_zs.var(axis=1, ddof=1).sum() / runs)
    assert error < 0.1
    assert log_zs[0].mean() == pytest.approx(log_zs[1].mean(), abs=5 * error)


@pytest.mark.parametrize(
    ("program", "size"),
    [("logistic", 20), ("mixture", 4), ("bearings", 10), ("rate_shift", 6), ("amino_acids", 1)],
)
def test_a_model_agrees_with_its_peer_on_little_data(program, size):
    from workloads import WORKLOADS

    workload = next(workload for workload in WORKLOADS if workload.program == program)
    assert_agrees_with_peer(workload, workload.data.func(size))


@pytest.mark.parametrize("name", ["phylogeny-ap", "phylogeny-hcp"])
def test_a_primate_model_agrees_with_its_peer_on_little_data(name, tmp_path):
    from workloads import WORKLOADS, on_few_primates

    workload = on_few_primates(next(each for each in WORKLOADS if each.name == name), tmp_path)
    assert_agrees_with_peer(workload, workload.data())


@pytest.mark.parametrize(("theirs", "problems"), [(-10.05, 0), (-11.0, 1), (np.nan, 1)])
def test_a_peer_with_another_answer_is_reported(theirs, problems):
    from measure import Row, disagreements
    from worker import Timing
    from workloads import WORKLOADS

    workload = WORKLOADS[0]._replace(tolerance=0.1, peers=("jax",))
    timings = {"corepl": Timing(1, 1, -10.0, 1), "jax": Timing(1, 1, theirs, 1)}
    assert len(disagreements(Row(workload, workload.particles, timings))) == problems


def test_the_command_rewrites_only_what_is_between_the_markers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- benchmark -->\nstale\n<!-- end -->\nafter\n")
    command = [sys.executable, BENCHMARKS / "run.py", "regression", "--scale=0.01"]
    done = subprocess.run([*command, "--update", page], capture_output=True, text=True, check=True)
    assert "| regression-nd | 40,000 |" in done.stdout
    assert page.read_text() == f"before\n<!-- benchmark -->\n{done.stdout}<!-- end -->\nafter\n"


@pytest.mark.parametrize("path", sorted(SMOOTH.glob("*.mc")), ids=lambda path: path.stem)
def test_a_smooth_model_compiles_and_has_its_data(path):
    from nuts.cases import CASES

    case = CASES[path.stem]
    model = corepl.compile(path, method="is-lw", delay="none", prune="off")
    data = case.data()
    result = model.run(4, seed=1, data={name: data[name] for name in model.externals})
    assert case.source(".stan").is_file()
    assert set(result.samples.dtype.names) == set(case.quantities.split())


def measured(seed, shift=0.0, seconds=1.0, setup="alike", chains=2):
    """The figures of independent Gaussian draws, of which the last number is shifted."""
    from nuts.chains import Chain, Chains
    from nuts.measurement import summarise

    pytest.importorskip("arviz")
    draws = np.random.default_rng(seed).normal([0, 0, shift], size=(chains, 1000, 3))
    return summarise(Chains("1", 3.0, [Chain({"x": x}, seconds, seconds, 0) for x in draws]), setup)


def test_the_time_from_an_edit_has_one_warm_up_and_scaled_sampling():
    measurement = measured(1)._replace(ess=500)
    assert measurement.ess_per_second == 500 / 4
    assert measurement.seconds_from_edit == 3 + 1 + 2 * 2


@pytest.mark.parametrize("chains", [1, 2])
@pytest.mark.parametrize(("shift", "problems"), [(0.0, 0), (0.4, 1)])
def test_a_sampler_with_another_mean_is_reported(shift, problems, chains):
    from nuts import tables

    systems = {"corepl": measured(1, shift, chains=chains), "stan": measured(2, chains=chains)}
    assert ["`x[2]`" in problem for problem in tables.problems({"m": systems})] == [True] * problems


def test_the_lead_is_over_the_better_saved_peer_on_like_runs(tmp_path):
    from nuts import saved, tables

    path = tmp_path / "saved.json"
    for model, seconds, setup in ("a", 0.5, "alike"), ("b", 0.125, "alike"), ("c", 9.0, "other"):
        saved.update(path, model, "stan", measured(1, seconds=2.0))
        saved.update(path, model, "numpyro", measured(1))
        saved.update(path, model, "corepl", measured(1, seconds=seconds, setup=setup))
    assert "| Geometric mean of 2 |  |  |  | 4.00 |" in tables.markdown(saved.read(path), [])
    (problem,) = tables.problems(saved.read(path))
    assert problem.startswith("c is not compared")

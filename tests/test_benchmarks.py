"""The benchmarks' models and their hand-written peers estimate the same Z."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).resolve().parent.parent / "benchmarks"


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

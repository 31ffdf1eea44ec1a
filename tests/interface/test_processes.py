"""Models and results in other processes, on clusters, and in unusual environments."""

import copy
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client, LocalCluster
from test_api import DATA, WALK, assert_same

import corepl
from corepl.inference.methods import METHODS

import one_pass

NAMED_METHODS = [name for name in METHODS if name != "auto"]
ENDLESS = """mexpr
let x = assume (Uniform 1.0 2.0) in
recursive let spin = lam n. if n < 0.0 then n else spin (n + x) in
observe (spin 0.0) (Gaussian x 1.0)"""


@pytest.fixture(scope="module")
def walk():
    return one_pass.compile_source(WALK)


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_code_loads_on_both_sides_of_a_large_array():
    script = """if True:
    import corepl, numpy
    kept = []
    for text in "Beta 2.0 2.0", "Beta 3.0 3.0", "Beta 4.0 4.0":
        kept.append(numpy.zeros(300_000_000))  # never touched
        model = corepl.compile_source(f"mexpr observe true (Bernoulli (assume ({text})))").plain()
        print(model.run(100).log_z)"""
    ended = python("-c", script)
    assert ended.returncode == 0, ended.stderr
    assert list(map(float, ended.stdout.split())) == pytest.approx([np.log(0.5)] * 3)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_outlive_their_originals(copied):
    text = """include "tensor.mc"
    type Nest con End : String -> Nest con More : (Float, Nest) -> Nest
    mexpr let n = assume (Poisson 2.0) in
    weight (if n == 1 then negf inf else 0.0);
    {nest = foldl (lam nest. lam x. More (x, nest)) (End (make n 'a')) (make n 0.5),
     cell = ref n, f = lam x. x + n, t = tensorCreateDense [2] (lam. n), xs = make n [n]}"""
    model = one_pass.compile_source(text)
    result = model.run(200, seed=1)
    expected = repr(result.samples), result.to_json(), result.log_weights.tolist()
    model, result = copied((model, result))
    assert repr(model.run(200, seed=1).samples) == expected[0]
    assert (repr(result.samples), result.to_json(), result.log_weights.tolist()) == expected


@pytest.mark.parametrize("method", NAMED_METHODS)
def test_the_results_of_every_method_can_be_copied(method):
    result = corepl.compile_source(WALK, method=method).run(50, iterations=20, seed=1, data=DATA)
    assert repr(copy.deepcopy(result)) == repr(result)


def run_walk(model, seed):
    return model.run(500, seed=seed, data=DATA)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_multiprocessing(walk, start):
    local = run_walk(walk, 2)
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        assert_same(pool.submit(run_walk, walk, 2).result(), local)
        with pytest.raises(corepl.CompileError, match="unknown name"):
            pool.submit(corepl.compile_source, "mexpr absent").result()


@contextmanager
def local_cluster(workers, **options):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield cluster, client


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_cluster_gives_the_local_answer_though_a_worker_dies(walk, cli, write):
    settings = {"particles": 20_000, "seed": 1, "runs": 30, "data": DATA}
    local = walk.run(**settings)
    with (
        local_cluster(2) as (cluster, client),
        ThreadPoolExecutor(1) as pool,
    ):
        spread = pool.submit(walk.run, client=client, **settings)
        while not any(busy := [w for w, keys in client.processing().items() if len(keys) > 1]):
            assert not spread.done()
            time.sleep(0.01)
        [victim] = [n for n in cluster.workers.values() if n.worker_address == busy[0]]
        victim.process.process._process.kill()
        assert_same(spread.result(), local)

        write("faulty.mc", "mexpr get [1] (assume (UniformDiscrete 1 2))")
        scheduler = "--scheduler", cluster.scheduler_address
        outcome = cli("run", "faulty.mc", "-m", "is-lw", "--runs", 2, *scheduler)
        assert outcome.status == 1
        assert "faulty.mc:1:" in outcome.err


@pytest.mark.parametrize("method", ["is-lw", "pmcmc-pimh"])
def test_ctrl_c_stops_the_workers(method):
    model = corepl.compile_source(ENDLESS, method=method)
    with local_cluster(1, processes=False) as (cluster, client), ThreadPoolExecutor(1) as pool:
        state = cluster.workers[0].state

        def interrupt():
            wait_until(lambda: any(task.prefix == "perform" for task in state.executing))
            signal.raise_signal(signal.SIGINT)

        pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.run(10, runs=3, client=client)
        wait_until(lambda: not state.executing and not state.tasks)


@pytest.mark.parametrize("method", ["pmcmc-pimh", "smc-nested"])
def test_filters_are_spread_over_workers_that_come_late(method):
    model = corepl.compile_source(WALK, method=method)
    settings = {"particles": 100, "iterations": 200, "seed": 1, "data": DATA}
    with local_cluster(0, processes=False) as (cluster, client), ThreadPoolExecutor(1) as pool:
        spread = pool.submit(model.run, client=client, **settings)
        wait_until(lambda: len(cluster.scheduler.tasks) > 1)
        cluster.scale(2)
        assert_same(spread.result(), model.run(**settings))
        assert min(worker.state.executed_count for worker in cluster.workers.values()) > 2


@pytest.mark.parametrize("method", NAMED_METHODS)
def test_a_cluster_gives_each_methods_answer_and_overflows(method):
    text = """external ys : [Float] mexpr
    let scale = assume (Uniform 0.0 1.0) in
    foldl (lam path. lam y.
      let x = assume (Laplace (last path) scale) in
      observe y (Gaussian x (exp (if x < -0.5 then -1000.0 else 0.0)));
      snoc path x) [0.0] ys"""
    model = corepl.compile_source(text, method=method)
    settings = {"particles": 30, "iterations": 100, "runs": 2, "seed": 1, "data": DATA}
    local = model.run(**settings)
    with local_cluster(2, processes=False) as (_, client):
        spread = model.run(client=client, **settings)
    assert_same(spread, local)
    for ours, theirs in zip(local.runs, spread.runs, strict=True):
        assert ours.overflowed == theirs.overflowed and ours.overflowed.place.line == 5
    assert spread.warnings == local.warnings


def test_short_batches_are_not_cut_up(monkeypatch):
    monkeypatch.setattr("corepl.api.cluster.PIECE_SECONDS", 1e6)  # so that all are short
    model = corepl.compile_source(WALK, method="pmcmc-pimh")
    settings = {"particles": 10, "iterations": 64, "runs": 4, "seed": 1, "data": DATA}
    with local_cluster(1, processes=False) as (cluster, client):
        assert_same(model.run(client=client, **settings), model.run(**settings))
        # The job, the first batch in pieces, and the other three whole.
        assert cluster.workers[0].state.executed_count == 1 + 64 + 3


def test_windows_is_told_to_use_wsl(cli, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    outcome = cli("run", "model.mc")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1) and "WSL" in outcome.err
    with pytest.raises(corepl.CoreplError, match="WSL"):
        corepl.compile("model.mc")


def test_a_query_says_that_it_needs_numba(examples):
    network = examples / "../tests/networks/files/garden-quoted.bif"
    ended = python("-m", "corepl", "query", network, NUMBA_DISABLE_JIT="1")
    assert ended.returncode == 1
    assert ended.stderr == "queries need Numba's compiler; unset NUMBA_DISABLE_JIT\n"


@pytest.mark.parametrize("problem", ["old", "absent"])
def test_netcdf_is_refused_before_the_run(problem, cli, examples, monkeypatch):
    if problem == "old":
        monkeypatch.setattr("xarray.__version__", "2025.7.1")
    else:
        monkeypatch.setitem(sys.modules, "xarray", None)
    outcome = cli("run", examples / "coin.mc", "--samples", "s.nc")
    assert (outcome.status, outcome.out) == (1, "")
    assert "xarray" in outcome.err and "pip install '.[arviz]'" in outcome.err

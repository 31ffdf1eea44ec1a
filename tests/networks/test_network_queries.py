"""Posteriors and P(e) against answers found in other ways."""

import math
import queue
import signal
import time

import numpy as np
import pytest
from network_examples import (
    ENGINES,
    conditional,
    enumerate_joint,
    grid_scopes,
    network_of,
    random_conditional,
    random_evidence,
    random_network,
)
from numba.core import event
from scipy.special import logsumexp

from corepl.errors import DataError
from corepl.networks import arithmetic
from corepl.networks.definition import Table
from corepl.networks.native import native_entry
from corepl.networks.propagation import Propagator, order_named

BOTH = ["simple", "lazy"]


def check_by_enumeration(network, evidence, engines=ENGINES):
    joint = enumerate_joint(network, evidence)
    for engine in engines:
        if joint.sum() == 0:
            with pytest.raises(DataError, match="the evidence is impossible"):
                network.query(evidence, *engine)
            continue
        answer = network.query(evidence, *engine)
        assert answer.log_evidence == pytest.approx(math.log(joint.sum()), abs=1e-11)
        assert answer.marginals.keys() == network.states.keys() - evidence.keys()
        for name, marginal in answer.marginals.items():
            expected = np.einsum(joint, range(joint.ndim), [int(name)]) / joint.sum()
            assert list(marginal.values()) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("markov", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_random_networks_match_enumeration(seed, markov):
    random = np.random.default_rng(seed)
    network = random_network(random, 11, markov=markov)
    for evidence in {}, *(random_evidence(random, network) for _ in range(3)):
        check_by_enumeration(network, evidence)


def test_tables_wider_than_a_tile_match_enumeration():
    random = np.random.default_rng(0)
    sizes = [3, 17, 19, 5, 7, 4]
    scopes = [(0,), (0, 1), (1, 2), (0, 3), (0, 1, 2, 3, 4), (0, 4, 5)]
    network = network_of(sizes, [random_conditional(random, sizes, s, zeros=0.3) for s in scopes])
    for evidence in {}, {"5": "1"}, {"2": "3", "5": "0"}:
        check_by_enumeration(network, evidence)


def test_logarithmic_arithmetic_matches_enumeration():
    """One tiny entry beside an ordinary one is enough to leave the range of plain arithmetic."""
    random = np.random.default_rng(3)
    for _ in range(10):
        base = random_network(random, 9)
        extreme = conditional([9], [1, 1e-320])
        network = network_of([*base.sizes, 2], [*base.tables, extreme])
        check_by_enumeration(network, random_evidence(random, base), ENGINES[:2])


def test_ctrl_c_stops_a_long_query_and_leaves_the_network_usable(monkeypatch):
    random, sizes = np.random.default_rng(5), [400] * 4
    pairs = [(a, b) for a in range(4) for b in range(a)]
    network = network_of(sizes, [Table(pair, random.random(400**2), False) for pair in pairs[1:]])
    finished, execute = queue.SimpleQueue(), arithmetic.execute

    def interrupted(plan, layout, space):
        signal.raise_signal(signal.SIGINT)
        while not space.stop[0]:
            time.sleep(0.01)
        finished.put(execute(plan, layout, space))
        raise RuntimeError

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(arithmetic, "execute", interrupted)
        network.query()
    assert finished.get(timeout=120) is False
    factors = [table.values.reshape(400, 400) for table in network.tables]
    wanted = factors[2][:, 0] * factors[3][:, 1] * factors[4][:, 2]
    answer = network.query({0: 0, 1: 1, 2: 2})
    assert list(answer.marginals["3"].values()) == pytest.approx(wanted / wanted.sum())


def test_native_code_is_cached_sealed_and_only_where_it_is_private(tmp_path, monkeypatch):
    def successor(number):
        return number + 1

    def compilations():
        with event.install_recorder("numba:compile") as recorded:
            assert native_entry(successor)(1) == 2
        return len(recorded.buffer) // 2

    monkeypatch.setenv("COREPL_CACHE", str(tmp_path))
    assert [compilations(), compilations()] == [1, 0]
    [entry] = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [compilations(), compilations()] == [1, 0]
    tmp_path.chmod(0o777)
    assert compilations() == 1


@pytest.fixture(scope="module")
def hidden_chain():
    """5,000 variables in a chain, of which every other one is observed."""
    random = np.random.default_rng(0)
    sizes = [3] * 5000
    scopes = [(0,), *((v - 1, v) for v in range(1, 5000))]
    return network_of(sizes, [random_conditional(random, sizes, scope) for scope in scopes])


@pytest.mark.parametrize("algorithm", BOTH)
def test_a_long_chain_whose_evidence_underflows(hidden_chain, algorithm):
    states = np.random.default_rng(1).integers(3, size=5000)
    forward = np.log(hidden_chain.tables[0].values)
    for variable in range(1, 5000):
        if variable % 2:
            forward[np.arange(3) != states[variable - 1]] = -np.inf
        step = np.log(hidden_chain.tables[variable].values.reshape(3, 3))
        forward = logsumexp(forward[:, None] + step, axis=0)
    answer = hidden_chain.query({str(v): states[v] for v in range(0, 5000, 2)}, algorithm)
    assert math.exp(answer.log_evidence) == 0
    assert answer.log_evidence == pytest.approx(logsumexp(forward), abs=1e-8)
    last = list(answer.marginals["4999"].values())
    assert last == pytest.approx(np.exp(forward - logsumexp(forward)), abs=1e-9)


@pytest.mark.parametrize("algorithm", BOTH)
def test_messages_are_rescaled_along_a_hidden_markov_model(algorithm):
    steps, move, emit = 2500, np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.8, 0.2], [0.1, 0.9]])
    tables = [conditional([0], [1, 1]), *(conditional([t - 1, t], move) for t in range(1, steps))]
    tables += [conditional([t, steps + t], emit) for t in range(steps)]
    seen = np.random.default_rng(2).integers(2, size=steps)
    predicted, log_evidence = np.array([0.5, 0.5]), 0.0
    for symbol in seen:
        joint = predicted * emit[:, symbol]
        log_evidence += math.log(joint.sum())
        predicted = joint / joint.sum() @ move
    evidence = {str(steps + t): symbol for t, symbol in enumerate(seen)}
    answer = network_of([2] * 2 * steps, tables).query(evidence, algorithm)
    assert answer.log_evidence == pytest.approx(log_evidence, abs=1e-8)
    assert answer.marginals[str(steps - 1)]["0"] == pytest.approx(joint[0] / joint.sum())


@pytest.mark.parametrize("algorithm", BOTH)
def test_evidence_that_swings_beyond_the_range_of_floats(algorithm):
    """Half of the features favour one class by 1e954, and the other half take it all back."""
    features = [conditional([0, v], [[0.9, 0.1], [0.1, 0.9]]) for v in range(1, 2001)]
    network = network_of([2] * 2001, [conditional([0], [0.25, 0.75]), *features])
    answer = network.query({str(v): int(v > 1000) for v in range(1, 2001)}, algorithm)
    assert answer.log_evidence == pytest.approx(1000 * math.log(0.09), abs=1e-8)
    assert answer.marginals["0"]["0"] == pytest.approx(0.25, abs=1e-9)


def test_a_hub_costs_in_proportion_to_its_children():
    count = 3000
    features = [conditional([0, v], [[0.6, 0.4], [0.5, 0.5]]) for v in range(1, count)]
    network = network_of([2] * count, [conditional([0], [1, 1]), *features])
    states = np.where(np.arange(count) % 2, 0, -1)
    propagator = Propagator(network.sizes, network.tables, network.join_tree)
    counts = propagator.schedule(states, order_named("simple", "arbitrary")).plan.counts[0]
    assert counts["potentials"] + counts["sent"] < 50 * count


def test_a_markov_network_whose_partition_function_overflows():
    factors = [Table((v, v + 1), np.array([3e200, 1e200, 1e200, 3e200]), False) for v in range(9)]
    network = network_of([2] * 11, factors)
    assert network.log_partition == pytest.approx(math.log(4) + 9 * math.log(4e200))
    answer = network.query({"0": "0"})
    assert answer.log_evidence == pytest.approx(math.log(0.5))
    assert answer.marginals["1"]["0"] == pytest.approx(0.75)
    assert answer.marginals["10"] == {"0": 0.5, "1": 0.5}


def test_factors_that_contradict_each_other():
    factors = [Table((0,), np.array(values), False) for values in ([1.0, 0.0], [0.0, 1.0])]
    with pytest.raises(DataError, match="the network is impossible"):
        network_of([2], factors).query()


@pytest.fixture(scope="module")
def wide_grid():
    random, sizes = np.random.default_rng(0), [8] * 24 * 24
    return network_of(sizes, [random_conditional(random, sizes, s) for s in grid_scopes(24)])


@pytest.mark.parametrize("algorithm", BOTH)
def test_a_query_too_large_for_memory_is_refused_with_its_size(wide_grid, algorithm):
    with pytest.raises(DataError, match=r"need at least \S+ [TP]B of memory, but the limit is"):
        wide_grid.query({"575": "0"}, algorithm)


def test_enough_evidence_makes_that_network_easy(wide_grid):
    evidence = {str(cell): "0" for cell in range(576) if cell // 24 % 2}
    simple, lazy = (wide_grid.query(evidence, algorithm) for algorithm in BOTH)
    assert simple.log_evidence == pytest.approx(lazy.log_evidence)
    assert simple.marginals["100"] == pytest.approx(lazy.marginals["100"])


def test_a_memory_limit_can_be_given(hidden_chain):
    with pytest.raises(DataError, match="but the limit is 1 kB"):
        hidden_chain.query(memory_limit=1000)


def test_an_unknown_algorithm_is_refused(hidden_chain):
    with pytest.raises(ValueError, match="did you mean 'lazy'"):
        hidden_chain.query({}, "lasy")


def test_the_memory_limit_holds_for_a_markov_networks_partition_too():
    pairs = [(a, b) for a in range(4) for b in range(a)]
    network = network_of([30] * 4, [Table(pair, np.ones(900), False) for pair in pairs])
    with pytest.raises(DataError, match="but the limit is 100 kB"):
        network.query({0: 0, 1: 0}, memory_limit=1e5)
    assert network.query({0: 0, 1: 0}).log_evidence == pytest.approx(-math.log(900))

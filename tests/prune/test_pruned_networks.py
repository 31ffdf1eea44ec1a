"""Networks given as data, so that one compiled program meets many graphs."""

import math

import numpy as np
import pytest
from pruning import build, check_law, check_log_z, exact_log_z, joint_table
from scipy.special import logsumexp

# Each step adds a variable (kind 0), weighs by a table (1), draws a variable (2), cancels (3) or
# resamples (4). Tables are over the variables a and b.
NETWORK = """
external steps : [{kind : Int, a : Int, b : Int, table : [[[Float]]]}]
mexpr
let drawn = ref 0.0 in
let variables = foldl (lam variables : [PruneInt]. lam step.
  let row = lam. get (get step.table (pruned (get variables step.a))) (pruned (get variables step.b)) in
  if step.kind == 0 then
    snoc variables
      (if step.a < 0 then prune (Categorical (head (head step.table)))
       else if step.b < 0 then prune (Categorical (head (get step.table (pruned (get variables step.a)))))
       else prune (Categorical (row ())))
  else
    (if step.kind == 1 then weight (head (row ()))
     else if step.kind == 2 then modref drawn (assume (Gaussian (int2float (pruned (get variables step.a))) 1.0))
     else if step.kind == 3 then cancel (observe 0 (Categorical (row ())))
     else resample);
    variables) [] steps in
map (lam x : PruneInt. pruned x) variables
"""  # noqa: E501


@pytest.fixture(scope="module")
def network():
    return build(NETWORK, method="smc-bpf")


def step(kind, a=-1, b=-1, table=(((0.0,),),)):
    return {"kind": kind, "a": int(a), "b": int(b), "table": np.asarray(table).tolist()}


def random_network(seed, shape, draws=False):
    """Its steps, and its joint table."""
    rng = np.random.default_rng(seed)
    sizes, steps, factors = [], [], []

    def add(kind, a, b, table, factor):
        steps.append(step(kind, a, b, table))
        factors.append(factor)

    for n in range(6):
        a = -1 if n == 0 else n - 1 if shape == "chain" else rng.integers(n)
        b = rng.integers(n) if shape == "loops" and n else -1
        sizes.append(int(rng.integers(1, 4)))
        table = rng.random((sizes[a] if a >= 0 else 1, sizes[b] if b >= 0 else 1, sizes[n]))
        table[..., 1:] *= rng.random(table[..., 1:].shape) > 0.2
        law = table / table.sum(axis=2, keepdims=True)
        add(
            0,
            a,
            b,
            table,
            lambda s, t=law, a=a, b=b, n=n: t[s[a] * (a >= 0), s[b] * (b >= 0), s[n]],
        )
        for kind in rng.choice([1, 1, 3, 4, 2 if draws else 1], rng.integers(3)):
            a = rng.integers(n + 1)
            b = rng.integers(n + 1) if shape == "loops" else a
            table = rng.uniform(0.3, 1.0, (sizes[a], sizes[b], 2))
            values = {1: np.exp(table[..., 0]), 3: table.sum(axis=2) / table[..., 0]}
            values = values.get(kind, np.ones(table.shape[:2]))
            add(int(kind), a, b, table, lambda s, t=values, a=a, b=b: t[s[a], s[b]])
    return steps, joint_table(sizes, lambda *s: math.prod(factor(s) for factor in factors))


@pytest.mark.parametrize("shape", ["chain", "tree", "loops"])
def test_z_matches_enumeration(network, shape):
    for seed in range(100):
        steps, table = random_network(seed, shape)
        assert exact_log_z(network, steps=steps) == pytest.approx(math.log(table.sum()), abs=1e-11)


@pytest.mark.parametrize("shape", ["chain", "tree", "loops"])
def test_recovered_states_have_the_joint_posterior(network, shape):
    for seed in range(4):
        steps, table = random_network(seed, shape)
        check_law(network.run(8000, seed=seed, data={"steps": steps}), table)


def test_drawing_midway_keeps_z_and_the_posterior(network):
    for seed in range(6):
        steps, table = random_network(seed, "loops", draws=True)
        result = network.run(400, seed=seed, runs=30, resample_frac=1, data={"steps": steps})
        check_log_z(result, table.sum())
        check_law(network.run(8000, seed=seed, resample_frac=0, data={"steps": steps}), table)


def test_one_seed_gives_one_answer_on_any_threads(network):
    steps, _ = random_network(3, "loops", draws=True)
    one, many = (
        network.run(20000, seed=1, threads=threads, resample_frac=1, data={"steps": steps})
        for threads in (1, 3)
    )
    assert one.log_z == many.log_z
    assert np.array_equal(one.samples, many.samples)


def test_a_state_comes_back_from_far_below_the_smallest_float(network):
    steps = [step(0, table=[[[1.0, 1.0]]]), step(0, 0, table=[[[1.0, 0.0]], [[0.0, 1.0]]])]
    steps += [step(1, 0, 0, [[[0.0]] * 2, [[-900.0]] * 2])] * 3
    steps += [step(1, 1, 1, [[[-1000.0]] * 2, [[0.0]] * 2])] * 4
    assert exact_log_z(network, steps=steps) == pytest.approx(math.log(0.5) - 2700, abs=1e-9)


def test_a_grid_matches_its_transfer_matrix(network):
    width, height, coupling = 6, 12, 0.4
    agree = [[[coupling], [-coupling]], [[-coupling], [coupling]]]
    steps = [step(0, table=[[[1.0, 1.0]]])] * (width * height)
    for k in range(width * height):
        steps += [step(1, k, k - 1, agree)] * (k % width > 0)
        steps += [step(1, k, k - width, agree)] * (k >= width)
    spins = 1 - 2 * (np.arange(1 << width)[:, None] >> np.arange(width) & 1)
    within = coupling * (spins[:, 1:] * spins[:, :-1]).sum(axis=1)
    logs = within
    for _ in range(height - 1):
        logs = within + logsumexp(coupling * spins @ spins.T + logs, axis=1)
    expected = logsumexp(logs) - width * height * math.log(2)
    assert exact_log_z(network, steps=steps) == pytest.approx(expected, abs=1e-10)


def test_past_the_limit_some_variables_are_drawn(network):
    """Four variables of 30 states, each tied to each, need a table of 810,000."""
    rng = np.random.default_rng(1)
    steps, table = [step(0, table=[[[1.0] * 30]])] * 4, np.full((30,) * 4, 30.0**-4)
    for a in range(4):
        for b in range(a):
            logs = rng.normal(0, 0.5, (30, 30))
            steps.append(step(1, a, b, logs[..., None]))
            table *= np.exp(logs.T).reshape([30 if axis in (a, b) else 1 for axis in range(4)])
    result = network.run(4, seed=1, runs=20, data={"steps": steps})
    assert result.log_z_se > 1e-6
    check_log_z(result, table.sum())


HIDDEN_MARKOV = """
external readings : [Float]
mexpr
let moves = [[0.9, 0.1], [0.2, 0.8]] in
let path = foldl (lam path : [PruneInt]. lam reading.
  let state = prune (Categorical (get moves (pruned (last path)))) in
  observe reading (Gaussian (int2float (pruned state)) 0.2);
  snoc path state) [prune (Categorical [0.5, 0.5])] readings in
map (lam state : PruneInt. pruned state) path
"""


def test_a_long_hidden_markov_chain_and_its_path():
    rng = np.random.default_rng(1)
    truth = np.repeat(rng.integers(2, size=10_000), 10)
    readings = rng.normal(truth, 0.2)
    densities = np.exp(-12.5 * (readings[:, None] - [0, 1]) ** 2) / math.sqrt(2 * math.pi * 0.04)
    belief, log_z, moves = np.array([0.5, 0.5]), 0.0, np.array([[0.9, 0.1], [0.2, 0.8]])
    for density in densities:
        belief = belief @ moves * density
        log_z += math.log(total := belief.sum())
        belief /= total
    result = build(HIDDEN_MARKOV).run(2, seed=1, data={"readings": readings})
    assert result.log_z == pytest.approx(log_z, abs=1e-6)
    assert np.mean(np.asarray(result.samples[0])[1:] == truth) > 0.99

"""Tables over any number of plates and codes, given as data, against enumeration at each site."""

import itertools

import numpy as np
import pytest
from pruning import build, check_law, check_log_z, exact_log_z

# Plate 0 is all zeros and plate 1 is data. Each step reads three plates, and weighs by its table,
# makes a plate with a law from it, or computes a plate from it.
GRAPH = """
include "common.mc"
external sites : Int
external given : [Int]
external steps : [{kind : Int, reads : [Int], codes : [Int], table : [[[[[Float]]]]]}]
mexpr
let plates = foldl (lam plates. lam step.
  match map (get plates) step.reads with [a, b, c] in
  let row = lam i.
    get (get (get (get step.table (get step.codes i)) (get a i)) (get b i)) (get c i) in
  DRAW resample;
  if step.kind == 0 then repeati (lam i. weight (log (head (row i)))) sites; plates
  else if step.kind == 1 then snoc plates (create sites (lam i. VARIABLE))
  else snoc plates (create sites (lam i. floorfi (head (row i))))) [make sites 0, given] steps in
map (lam plate. get plate (sites - 1)) (subsequence plates 2 3)
"""
MARKED = GRAPH.replace("VARIABLE", "pruned (prune (Categorical (row i)))").replace("DRAW", "")
WEIGHS, DRAWS, COMPUTES = range(3)
STATES = 3


@pytest.fixture(scope="module")
def graph():
    return build(MARKED, method="smc-bpf")


def random_table(rng, shape):
    """Often a product of tables over pairs, and often with zeros."""

    def part(shape):
        return rng.uniform(0.2, 2.0, shape) * (rng.random(shape) >= rng.choice([0, 0, 0.15]))

    if rng.random() < 0.5:
        return part(shape)
    centre, table = rng.integers(1, 4), np.ones(shape)
    for axis in range(4):
        table = table * part([n if k in (axis, centre, 4) else 1 for k, n in enumerate(shape)])
    return table


def random_model(rng, sites):
    columns = rng.integers(max(1, sites // 3), size=sites)
    steps, count = [], 2
    for _ in range(rng.integers(4, 10)):
        kind = DRAWS if count < 4 else rng.choice([WEIGHS] * 4 + [DRAWS, COMPUTES] * (count < 7))
        reads = [int(rng.integers(count)) if rng.random() < 0.55 else 0 for _ in range(3)]
        codes = rng.integers(rng.choice([1, 1, 2, 70]), size=sites)[columns]
        table = random_table(rng, (70 if codes.max() > 1 else 2, *[STATES] * 3, 1))
        if kind == DRAWS:
            table = random_table(rng, (*table.shape[:-1], STATES))
            table[..., 0] += table.sum(axis=-1) == 0
        elif kind == COMPUTES:
            table = rng.integers(STATES, size=table.shape).astype(float)
        count += int(kind != WEIGHS)
        steps.append({"kind": int(kind), "reads": reads, "codes": codes, "table": table})
    return {"sites": sites, "given": rng.integers(STATES, size=sites)[columns], "steps": steps}


def joint_at(site, model):
    """The mass of each list of the plates' values."""
    masses = {(0, model["given"][site]): 1.0}
    for step in model["steps"]:
        before, masses = masses, {}
        for values, mass in before.items():
            row = step["table"][(step["codes"][site], *(values[k] for k in step["reads"]))]
            if step["kind"] == WEIGHS:
                masses[values] = mass * row[0]
            elif step["kind"] == COMPUTES:
                masses[*values, int(row[0])] = mass
            else:
                masses |= {(*values, k): mass * p for k, p in enumerate(row / row.sum())}
    return masses


def as_data(model):
    steps = [
        s | {"codes": s["codes"].tolist(), "table": s["table"].tolist()} for s in model["steps"]
    ]
    return model | {"steps": steps}


def z_of(model):
    return np.prod([sum(joint_at(site, model).values()) for site in range(model["sites"])])


def test_z_matches_enumeration(graph):
    for seed in range(250):
        rng = np.random.default_rng(seed)
        model = random_model(rng, int(rng.choice([1, 4, 18])))
        with np.errstate(divide="ignore"):
            expected = np.log(z_of(model))
        assert exact_log_z(graph, **as_data(model)) == pytest.approx(expected, abs=1e-9), seed


def test_the_last_site_has_its_joint_posterior(graph):
    models = (random_model(np.random.default_rng(seed), 9) for seed in itertools.count())
    for model in itertools.islice(filter(z_of, models), 20):
        masses = joint_at(8, model)
        table = np.zeros((STATES,) * min(3, len(next(iter(masses))) - 2))
        for values, mass in masses.items():
            table[values[2:5]] += mass
        check_law(graph.run(4000, seed=1, data=as_data(model)), table)


def test_unmarked_plates_that_form_no_tree_are_drawn_without_bias():
    text = GRAPH.replace("VARIABLE", "assume (Categorical (row i))")
    text = text.replace("floorfi (head (row i))", "0")  # which `auto` would take for a count
    model = build(text.replace("DRAW", "assume (Uniform 0.0 1.0);"), prune="auto")
    rng, codes = np.random.default_rng(1), np.zeros(3, int)

    def step(kind, *reads):
        table = rng.uniform(0.5, 1.5, (1, *[STATES] * 3, STATES if kind == DRAWS else 1))
        return {"kind": kind, "reads": list(reads), "codes": codes, "table": table}

    chain = [
        step(DRAWS, 0, 0, 0),
        step(DRAWS, 2, 0, 0),
        step(DRAWS, 3, 0, 0),
        step(WEIGHS, 4, 1, 0),
    ]
    tree = {"sites": 3, "given": np.array([0, 2, 1]), "steps": chain}
    assert exact_log_z(model, **as_data(tree)) == pytest.approx(np.log(z_of(tree)), abs=1e-9)
    ring = tree | {"steps": [*chain, step(WEIGHS, 2, 4, 0), step(WEIGHS, 2, 3, 4)]}
    result = model.run(500, seed=1, runs=30, data=as_data(ring))
    assert result.log_z_se > 1e-6
    check_log_z(result, z_of(ring))

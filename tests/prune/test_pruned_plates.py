"""Plates of sites on trees given as data, against Felsenstein's algorithm in logarithms."""

import math

import numpy as np
import pytest
from pruning import build, check_law, exact_log_z
from scipy.special import logsumexp

import corepl
from corepl.api.compiling import emit, explain

import one_pass

# Node k is made first. Each edge then ties a tip's codes (child < 0) or a node to a parent, by the
# log-weights `table[parent state][code or child state]`, over the first `count` sites.
TREE = """
external prior : [Float]
external sites : Int
external nodes : Int
external edges : [{parent : Int, child : Int, codes : [Int], count : Int, table : [[Float]]}]
external shown : [Int]
mexpr
let plates : [[PruneInt]] = create nodes (lam. create sites (lam. prune (Categorical prior))) in
iter (lam edge.
  let above = get plates edge.parent in
  (if edge.child < 0 then
     repeati (lam i. weight (get (get edge.table (pruned (get above i))) (get edge.codes i))) edge.count
   else
     iter2 (lam x : PruneInt. lam y : PruneInt. weight (get (get edge.table (pruned y)) (pruned x)))
       (get plates edge.child) above);
  resample) edges;
map (lam node. pruned (get (get plates node) (sites - 1))) shown
"""  # noqa: E501


@pytest.fixture(scope="module")
def tree():
    return build('include "common.mc"' + TREE, method="smc-bpf")


def logs(table):
    """Data cannot be infinite, and a weight this small counts as zero."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(table), -1e300)


def edge(parent, child, table, codes=(), count=None):
    count = len(codes) if count is None else count
    codes, table = list(map(int, codes)), logs(table).tolist()
    return {
        "parent": int(parent),
        "child": int(child),
        "codes": codes,
        "count": count,
        "table": table,
    }


def given(prior, sites, nodes, edges, shown=()):
    return {
        "prior": list(prior),
        "sites": sites,
        "nodes": nodes,
        "edges": edges,
        "shown": list(shown),
    }


def joint_by_site(prior, sites, nodes, edges):
    """Brute force: [site, state of node 0, state of node 1, ...]."""
    grid = np.indices((len(prior),) * nodes)
    table = np.tile(np.prod(np.asarray(prior)[grid], axis=0), (sites,) + (1,) * nodes)
    for e in edges:
        chances = np.exp(e["table"])
        for site in range(e["count"] if e["child"] < 0 else sites):
            below = e["codes"][site] if e["child"] < 0 else grid[e["child"]]
            table[site] *= chances[grid[e["parent"]], below]
    return table


def random_edges(rng, size, sites, nodes, in_order):
    def table(width):
        chances = rng.uniform(0.1, 2.0, (size, width))
        chances[1:, 1:] *= rng.random((size - 1, width - 1)) > rng.choice([0, 0.4])
        return chances

    edges = []
    for node in range(nodes):
        for _ in range(rng.integers(4)):
            width = rng.choice([3, 100])
            count = sites if in_order else rng.choice([sites, sites, sites - 1])
            edges.append(edge(node, -1, table(width), rng.integers(width, size=sites), int(count)))
        if node < nodes - 1:
            edges.append(edge(rng.integers(node + 1, nodes), node, table(size)))
    if not in_order:
        edges += [edge(*rng.integers(nodes, size=2), table(size)) for _ in range(rng.integers(2))]
        rng.shuffle(edges)
    return edges


@pytest.mark.parametrize("in_order", [True, False])
def test_z_matches_enumeration(tree, in_order):
    """Out of order there is late evidence, a second parent, and a plate tied to itself."""
    for seed in range(120):
        rng = np.random.default_rng(seed)
        size, sites = int(rng.choice([1, 2, 4, 5, 9])), int(rng.choice([1, 3, 37]))
        prior = rng.dirichlet(np.ones(size)) * (np.arange(size) != rng.choice([1, 99, 99]))
        prior /= prior.sum()
        edges = random_edges(rng, size, sites, 3, in_order)
        totals = joint_by_site(prior, sites, 3, edges).reshape(sites, -1).sum(axis=1)
        found = exact_log_z(tree, **given(prior, sites, 3, edges))
        assert found == pytest.approx(np.log(totals).sum(), abs=1e-9), seed


def with_repeats(rng, edges, sites, count):
    """Each of `count` sites is a copy of one of the old ones."""
    old = rng.integers(sites, size=count)
    repeated = (e | {"codes": [e["codes"][i] for i in old]} if e["codes"] else e for e in edges)
    return [e | {"count": count - (e["count"] < sites)} if e["codes"] else e for e in repeated]


@pytest.mark.parametrize("in_order", [True, False])
def test_repeated_sites_count_as_often_as_they_occur(tree, in_order):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        prior = rng.dirichlet(np.ones(3))
        edges = with_repeats(rng, random_edges(rng, 3, 12, 3, in_order), 12, 30)
        if seed % 5 == 0:  # longer codes, which tell apart sites that all others have alike
            edges.append(edge(0, -1, rng.random((3, 4)), rng.integers(4, size=31), 30))
        totals = joint_by_site(prior, 30, 3, edges).reshape(30, -1).sum(axis=1)
        found = exact_log_z(tree, **given(prior, 30, 3, edges))
        assert found == pytest.approx(np.log(totals).sum(), abs=1e-9), seed


@pytest.mark.parametrize("sites", [2, 20])
def test_ancestral_states_have_the_joint_posterior(tree, sites):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        prior = [0.5, 0.3, 0.2]
        edges = with_repeats(rng, random_edges(rng, 3, 4, 3, in_order=True), 4, sites)
        result = tree.run(10000, seed=seed, data=given(prior, sites, 3, edges, range(3)))
        check_law(result, joint_by_site(prior, sites, 3, edges)[-1])


def test_linked_sites_are_drawn_together_whatever_their_ranges():
    text = """external n : Int
    mexpr
    let xs = create n (lam. pruned (prune (UniformDiscrete 3 4))) in
    let ys = create n (lam. pruned (prune (UniformDiscrete 7 9))) in
    let zs = create n (lam. pruned (prune (UniformDiscrete -1 0))) in
    let tie = lam us. lam vs. iteri (lam i. lam u. weight (0.1 * int2float (u * get vs i))) us in
    tie xs ys; tie ys zs; iter (lam x. weight (int2float (negi x))) xs;
    let z = get zs 1 in
    [get xs 1 - 3, get ys 1 - 7, z + 1]"""
    x, y, z = np.ix_([3, 4], [7, 8, 9], [-1, 0])
    check_law(build(text).run(10000, seed=1, data={"n": 3}), np.exp(0.1 * y * (x + z) - x))


@pytest.mark.parametrize("reprinted", [False, True])
def test_merged_sites_are_parted_by_what_the_model_computes(write, reprinted):
    """A draw hides the second and third sequence from the search for equal sites."""
    text = """external codes : [Int]
    mexpr
    let zero = floorfi (assume (Uniform 0.0 1.0)) in
    let new = lam. create (length codes) (lam. pruned (prune (Bernoulli 0.5))) in
    let see = iter2 (lam x. lam k. weight (if x then k else 0.0)) in
    let code = iter2 (lam x. lam k. weight (if x then int2float k else 0.0)) in
    let tie = iter2 (lam x. lam y. weight (if x && y then 0.7 else 0.0)) in
    match (new (), new (), new ()) with (xs, ys, zs) in
    code xs codes; tie xs ys; code ys (mapi (lam i. lam. (i + zero) % 3) codes);
    tie ys zs; code xs codes; see zs (mapi (lam i. lam. int2float ((i + zero) / 4)) codes)"""
    if reprinted:
        text = emit(write("model.mc", text), "transformed")
    codes = np.array([1] * 9 + [0] * 11)
    i, x, y, z = np.ix_(range(20), *[[0, 1]] * 3)
    logs = 2 * x * codes[i] + y * (i % 3) + z * (i // 4) + 0.7 * y * (x + z) - math.log(8)
    model = build(text, prune="off" if reprinted else "marked")
    assert exact_log_z(model, codes=codes) == pytest.approx(logsumexp(logs, axis=(1, 2, 3)).sum())


def test_each_field_of_a_small_constant_tells_sites_apart():
    text = """external n : Int
    external row : Int
    mexpr
    let rows = [{a = [0, 0, 0, 0], b = [0, 0, 1, 1]}, {a = [1, 1, 1, 1], b = [1, 0, 0, 0]}] in
    let xs = create n (lam. pruned (prune (Bernoulli 0.5))) in
    let see = iteri (lam i. lam k. weight (if get xs i then int2float k else 0.0)) in
    see (get rows row).b; see (get rows (1 - row)).a"""
    expected = 2 * math.log((1 + math.e) / 2) + 2 * math.log((1 + math.e**2) / 2)
    assert exact_log_z(build(text), n=4, row=0) == pytest.approx(expected)


@pytest.mark.parametrize("shape", ["ladder", "star"])
def test_five_thousand_tips_match_a_reference_in_logarithms(tree, shape):
    """The first tips rule out, by far more than a Float can hold, the state that then wins."""
    rng = np.random.default_rng(1)
    change = np.full((4, 4), 0.01) + 0.96 * np.eye(4)
    codes = rng.integers(4, size=(5000, 6))
    codes[:2000, :3], codes[2000:, :3] = 0, 1
    message, edges = np.zeros((6, 4)), []
    for tip, row in enumerate(codes):
        node = tip if shape == "ladder" else 0
        if node:
            edges.append(edge(node, node - 1, change / 0.25))
            message = logsumexp(np.log(change) + message[:, None, :], axis=2)
        edges.append(edge(node, -1, change, row))
        message = message + np.log(change[:, row].T)
    expected = logsumexp(message + math.log(0.25), axis=1).sum()
    data = given([0.25] * 4, 6, 5000 if shape == "ladder" else 1, edges)
    assert tree.run(1, seed=1, data=data).log_z == pytest.approx(expected, abs=1e-7)


def test_only_possible_states_are_tabulated(tree):
    """State 1 has no weight for code 1, but the first tip has ruled it out where that code is."""
    first = edge(0, -1, np.array([[0.5, 0.5], [0.5, 0.0]]), [0, 1])
    second = edge(0, -1, np.ones((2, 2)), [0, 1]) | {"table": [[0.0, 0.0], [0.0]]}
    assert exact_log_z(tree, **given([0.5, 0.5], 2, 1, [first, second])) == pytest.approx(
        math.log(0.125)
    )
    with pytest.raises(corepl.CoreplError, match=r":12:\d+: .*index"):
        exact_log_z(tree, **given([0.5, 0.5], 2, 1, [second, first]))


def test_a_loop_past_the_end_of_a_plate_is_an_error(tree):
    with pytest.raises(corepl.CoreplError, match=r":12:\d+: .*index"):
        exact_log_z(tree, **given([0.5, 0.5], 2, 1, [edge(0, -1, np.ones((2, 2)), [0, 1, 0])]))


@pytest.mark.parametrize(("plate", "fate"), [("zs", "pruned"), ("tail zs", "sampled")])
def test_an_unmarked_plate_is_cheap_enough_to_record_in_a_filter(write, plate, fate):
    text = f"""external surveys : [[Int]]
    mexpr
    foldl (lam years. lam counts.
      let rate = assume (Uniform 1.0 2.0) in
      let zs = create (length counts) (lam. assume (Bernoulli 0.5)) in
      iteri (lam i. lam z. observe (get counts i) (Poisson (if z then rate else 0.1))) ({plate});
      snoc years zs) [] surveys"""
    assert explain(write("years.mc", text))[1].fate == fate


def test_pruning_gives_what_the_messages_written_by_hand_give(examples):
    pruned, by_hand = (
        one_pass.compile(examples / name, delay="none").run(300, seed=7).log_z
        for name in ("phylogeny.mc", "phylogeny_by_hand.mc")
    )
    assert pruned == pytest.approx(by_hand, abs=1e-6)

"""Join trees are valid, and near the smallest there is."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from network_examples import grid_scopes

from corepl.networks.greedy import moralise
from corepl.networks.jointree import NO_PARENT, tree_of_order
from corepl.networks.planner import plan_join_tree


def random_scopes(random, count, scopes):
    return [random.permutation(count)[: random.integers(1, 4)].tolist() for _ in range(scopes)]


@pytest.mark.parametrize("seed", range(20))
def test_the_tree_covers_every_scope_and_connects_every_variable(seed):
    random = np.random.default_rng(seed)
    sizes, scopes = random.integers(1, 9, 40).tolist(), random_scopes(random, 40, 30 + 2 * seed)
    observed = {0, 1, 2}
    tree = plan_join_tree(sizes, scopes, observed=observed, most_steps=20_000)
    hidden = [set(scope) - observed for scope in scopes if set(scope) - observed]
    for scope, holder in zip(hidden, tree.holders(hidden), strict=True):
        assert scope <= tree.cliques[holder]
    assert all(parent == NO_PARENT or parent > child for child, parent in enumerate(tree.parents))
    # A variable whose cliques were not connected would leave the tree twice.
    assert sorted(tree.elimination_order()) == list(range(3, 40))
    assert not any(first <= second for first, second in itertools.permutations(tree.cliques, 2))


@pytest.mark.parametrize("seed", range(8))
def test_small_graphs_get_the_best_of_all_orders(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(5, 40, 7).tolist()
    scopes = [(v, (v + 1) % 7) for v in range(7)] + random_scopes(random, 7, 2)
    graph = moralise(range(7), scopes)
    orders = itertools.permutations(range(7))
    best = min(tree_of_order(graph, order).total_size(sizes) for order in orders)
    assert plan_join_tree(sizes, scopes).total_size(sizes) == best


def test_restarts_improve_on_one_greedy_run_and_repeat_exactly():
    sizes, scopes = [3] * 100, grid_scopes(10)
    tree = plan_join_tree(sizes, scopes, most_steps=100_000)
    assert tree.total_size(sizes) < plan_join_tree(sizes, scopes, most_steps=0).total_size(sizes)
    assert tree == plan_join_tree(sizes, scopes, most_steps=100_000)


def test_a_chordal_graph_gains_no_edges():
    scopes = [(v, v + 1, v + 2) for v in range(500)]
    assert set(plan_join_tree([2] * 502, scopes).cliques) == set(map(frozenset, scopes))


def test_the_planner_loads_no_heavy_library():
    code = "import sys, corepl.networks.planner; print({'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

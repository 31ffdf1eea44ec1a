"""What Simple and Lazy Propagation send, message by message."""

from typing import NamedTuple

import numpy as np
import pytest
from network_examples import ENGINES, random_conditional, random_evidence, random_network

from corepl.networks.jointree import NO_PARENT, JoinTree
from corepl.networks.propagation import Propagator, order_named, prepare
from corepl.networks.records import NONE, ONE


class Sent(NamedTuple):
    variables: list
    heads: set
    # The children of the network's tables that went into it.
    sources: frozenset
    values: np.ndarray


def scope_of(plan, potential):
    return plan.axes[plan.potentials["first"][potential] : plan.potentials["last"][potential]]


def sources_of(propagator, plan, potential):
    step = plan.potentials[potential]
    if potential == ONE:
        return frozenset()
    if step["table"] != NONE:
        return frozenset([propagator.tables[step["table"]].scope[-1]])
    return sources_of(propagator, plan, step["left"]) | sources_of(propagator, plan, step["right"])


def messages(sizes, tables, tree, states, engine):
    """The potentials that each (sender, receiver) pair of cliques exchanges."""
    propagator = Propagator(sizes, tables, tree)

    def describe(potential):
        plan = propagator.schedule(states, order_named(*engine)).plan
        shares, log_totals = propagator.run(prepare(plan, np.array([potential])))
        axes = scope_of(plan, potential)
        variables = axes["variable"].tolist()
        values = (shares * np.exp(log_totals)).reshape([sizes[v] for v in variables])
        heads = set(axes["variable"][axes["head"]].tolist())
        sources = sources_of(propagator, plan, potential)
        return Sent(sorted(variables), heads, sources, values.transpose(np.argsort(variables)))

    plan = propagator.schedule(states, order_named(*engine)).plan
    return {
        edge: sorted(map(describe, plan.sent[first:last]), key=lambda sent: sent.variables)
        for child, parent in enumerate(tree.parents)
        if parent != NO_PARENT
        for edge, (first, last) in zip(
            [(child, parent), (parent, child)], plan.messages[2 * child :], strict=False
        )
    }


NAMES = "abcdefghijklmnoqr"
FAMILIES = "a ab ac bcd de df eg fh i gj ghk hil km ln mo nq joqr"


def numbers(letters):
    return [NAMES.index(letter) for letter in letters]


class Paper:
    """The example of Butz et al. (2016), with d = 0 and n = 1."""

    sizes = (2,) * len(NAMES)
    tree = JoinTree(
        [frozenset(numbers(c)) for c in ("abc", NAMES[1:-1], "joqr")], [1, 2, NO_PARENT]
    )

    def __init__(self):
        random = np.random.default_rng(1)
        self.tables = [random_conditional(random, self.sizes, numbers(f)) for f in FAMILIES.split()]
        self.states = np.array([{"d": 0, "n": 1}.get(name, NONE) for name in NAMES])

    def check(self, sent, variables, heads, sources):
        operands = []
        for table in self.tables:
            if table.scope[-1] in numbers(sources):
                values = table.values.reshape([2] * len(table.scope))
                index = [slice(None) if (s := self.states[v]) == NONE else s for v in table.scope]
                hidden = [v for v in table.scope if self.states[v] == NONE]
                operands += [values[tuple(index)], hidden]
        assert sent.variables == numbers(variables)
        assert sent.heads == set(numbers(heads))
        assert sent.sources == set(numbers(sources))
        np.testing.assert_allclose(sent.values, np.einsum(*operands, numbers(variables)))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_papers_example(engine):
    paper = Paper()
    sent = messages(paper.sizes, paper.tables, paper.tree, paper.states, engine)
    (first,) = sent[0, 1]
    paper.check(first, "bc", heads="bc", sources="abc")
    jo, q = sent[1, 2]
    paper.check(jo, "jo", heads="", sources="efghijklmno")
    paper.check(q, "q", heads="q", sources="q")
    assert sent[2, 1] == []
    (last,) = sent[1, 0]
    paper.check(last, "bc", heads="", sources="d")


@pytest.mark.parametrize(
    ("heuristic", "first"),
    [
        ("inc-x", "few variables"),
        ("dec-x", "many variables"),
        ("inc-x-size", "few states"),
        ("dec-x-size", "many states"),
        ("inc-in-s", "one inside"),
        ("dec-in-s", "three inside"),
        ("inc-in-s-size", "few inside states"),
        ("dec-in-s-size", "many inside states"),
    ],
)
def test_each_order_starts_with_its_own_choice(heuristic, first):
    """One clique holds separate tables; the first product shows which was taken."""
    # The sizes of each table's variables outside and inside the separator.
    shapes = {
        "few variables": ([5], [5]),
        "many variables": ([2, 2, 2], [2, 3]),
        "few states": ([2], [2, 3]),
        "many states": ([50], [3, 3]),
        "one inside": ([5], [5]),
        "three inside": ([2], [2, 2, 2]),
        "few inside states": ([7], [2, 2]),
        "many inside states": ([2], [4, 4]),
    }
    random = np.random.default_rng(0)
    sizes, tables, separator = [], [], set()
    for outside, inside in dict.fromkeys((tuple(o), tuple(i)) for o, i in shapes.values()):
        scope = range(len(sizes), len(sizes) + len(outside) + len(inside))
        sizes += [*outside, *inside]
        separator.update(scope[len(outside) :])
        tables.append(random_conditional(random, sizes, scope))
    tree = JoinTree([frozenset(range(len(sizes))), frozenset(separator)], [1, NO_PARENT])
    propagator = Propagator(sizes, tables, tree)
    order = order_named("simple", heuristic)
    plan = propagator.schedule(np.full(len(sizes), NONE), order, posteriors=False).plan
    taken = scope_of(plan, plan.potentials["right"][len(tables) + 1])
    assert [sizes[v] for v in taken["variable"]] == [*shapes[first][0], *shapes[first][1]]


@pytest.mark.parametrize("seed", range(25))
def test_simple_and_lazy_use_the_same_potentials(seed):
    random = np.random.default_rng(seed)
    network = random_network(random, 16, most_states=3)
    states = np.where(np.array(network.sizes) == 1, 0, NONE)
    for variable, state in list(random_evidence(random, network).items())[:4]:
        states[int(variable)] = int(state)

    def used(engine):
        sent = messages(network.sizes, network.tables, network.join_tree, states, engine)
        return {edge: {(p.sources, *p.variables) for p in each} for edge, each in sent.items()}

    lazy = used(ENGINES[0])
    assert any(lazy.values())
    for engine in ENGINES[1:]:
        assert used(engine) == lazy

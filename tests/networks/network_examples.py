"""Networks built in code, and answers found without a join tree."""

import numpy as np

from corepl.networks import Network
from corepl.networks.choices import HEURISTICS
from corepl.networks.definition import Definition, Table

ENGINES = [("lazy", "arbitrary"), *(("simple", heuristic) for heuristic in HEURISTICS)]


def network_of(sizes, tables):
    """Variables and states are named by their numbers."""
    states = {str(v): tuple(map(str, range(size))) for v, size in enumerate(sizes)}
    return Network(Definition(states, tables))


def conditional(scope, rows):
    rows = np.asarray(rows, float)
    return Table(tuple(scope), (rows / rows.sum(axis=-1, keepdims=True)).ravel())


def random_conditional(random, sizes, scope, zeros=0.0):
    rows = random.random([sizes[v] for v in scope]) + 0.01
    rows[(random.random(rows.shape) < zeros) & (rows < rows.max(axis=-1, keepdims=True))] = 0
    return conditional(scope, rows)


def random_network(random, count, most_states=4, markov=False):
    """It may have several components, one-state variables, zeros and children before parents."""
    sizes = random.integers(1, most_states + 1, count).tolist()
    order = random.permutation(count).tolist()
    tables = []
    for position, child in enumerate(order):
        parents = random.permutation(position)[: random.integers(4)]
        table = random_conditional(random, sizes, [*(order[p] for p in parents), child], zeros=0.2)
        if markov:
            table = Table(
                table.scope, table.values * random.uniform(1, 9, len(table.values)), False
            )
        tables.append(table)
    return network_of(sizes, tables[1:] if markov else tables)


def random_evidence(random, network):
    chosen = random.permutation(len(network.sizes))[: random.integers(len(network.sizes) + 1)]
    return {str(v): str(random.integers(network.sizes[v])) for v in chosen}


def grid_scopes(side):
    return [
        (*([cell - side] if cell >= side else []), *([cell - 1] if cell % side else []), cell)
        for cell in range(side * side)
    ]


def enumerate_joint(network, evidence):
    """P(evidence, every variable), as one array."""
    operands = []
    for table in network.tables:
        operands += [table.values.reshape([network.sizes[v] for v in table.scope]), table.scope]
    joint = np.einsum(*operands, range(len(network.sizes)))
    joint = joint / joint.sum()
    for variable, state in evidence.items():
        others = np.arange(network.sizes[int(variable)]) != int(state)
        np.moveaxis(joint, int(variable), 0)[others] = 0
    return joint

"""Join trees, and the one that an elimination order gives."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corepl.networks.greedy import Graph

NO_PARENT = -1


def table_size(variables: Iterable[int], sizes: Sequence[int]) -> int:
    return math.prod(map(sizes.__getitem__, variables))


class JoinTree(NamedTuple):
    """A forest of cliques, one tree per component. Every clique comes before its parent."""

    cliques: list[frozenset[int]]
    parents: list[int]

    def separator(self, clique: int) -> frozenset[int]:
        """The variables that a clique shares with its parent."""
        parent = self.parents[clique]
        return frozenset() if parent == NO_PARENT else self.cliques[clique] & self.cliques[parent]

    def total_size(self, sizes: Sequence[int]) -> int:
        return sum(table_size(clique, sizes) for clique in self.cliques)

    def elimination_order(self) -> list[int]:
        """An elimination order that stays within the cliques."""
        return [
            variable
            for index, clique in enumerate(self.cliques)
            for variable in sorted(clique - self.separator(index))
        ]

    def holders(self, scopes: Iterable[Iterable[int]]) -> list[int]:
        """A clique that holds each scope. A scope must lie within some clique, and not be empty."""
        highest = {v: index for index, clique in enumerate(self.cliques) for v in clique}
        return [min(highest[variable] for variable in scope) for scope in scopes]


def rooted_tree(cliques: dict[int, frozenset[int]], links: Graph) -> JoinTree:
    """Roots each tree of an undirected forest at its highest-numbered clique."""
    parent_of: dict[int, int] = {}
    downward = []
    for root in sorted(cliques, reverse=True):
        if root in parent_of:
            continue
        parent_of[root] = NO_PARENT
        waiting = [root]
        while waiting:
            node = waiting.pop()
            downward.append(node)
            children = [other for other in links[node] if other not in parent_of]
            parent_of.update(dict.fromkeys(children, node))
            waiting += children
    upward = downward[::-1]
    position = {node: index for index, node in enumerate(upward)} | {NO_PARENT: NO_PARENT}
    return JoinTree([cliques[node] for node in upward], [position[parent_of[n]] for n in upward])


def tree_of_order(adjacent: Graph, order: Sequence[int]) -> JoinTree:
    """The maximal cliques that eliminating the variables in this order creates."""
    position = {variable: index for index, variable in enumerate(order)}
    cliques: dict[int, frozenset[int]] = {}
    links: Graph = {}
    # The cliques, with their separators, that await the elimination of each variable.
    awaiting: dict[int, list[tuple[int, set[int]]]] = {}
    for index, variable in enumerate(order):
        children = awaiting.pop(variable, [])
        members = {other for other in adjacent[variable] if position[other] > index} | {variable}
        members.update(*(separator for _, separator in children))
        node = next((child for child, shared in children if len(shared) == len(members)), index)
        if node == index:
            cliques[node], links[node] = frozenset(members), set()
        for child, _ in children:
            if child != node:
                links[node].add(child)
                links[child].add(node)
        members.remove(variable)
        if members:
            awaiting.setdefault(min(members, key=position.__getitem__), []).append((node, members))
    return rooted_tree(cliques, links)


def thin_hubs(tree: JoinTree, sizes: Sequence[int]) -> JoinTree:
    """Hangs cliques below siblings whose separators hold theirs, so that they share messages.

    Without this, a clique with n neighbours builds n messages from n potentials each.
    """
    separators = [tree.separator(index) for index in range(len(tree.cliques))]
    entries = [table_size(clique, sizes) for clique in tree.cliques]
    links: Graph = {index: set() for index in range(len(tree.cliques))}
    # By parent: the latest child placed with each separator, and the separators with each variable.
    latest: dict[tuple[int, frozenset[int]], int] = {}
    holding: defaultdict[tuple[int, int], list[frozenset[int]]] = defaultdict(list)
    for child in sorted(links, key=lambda index: -len(separators[index])):
        parent, separator = tree.parents[child], separators[child]
        if parent == NO_PARENT:
            continue
        host = latest.get((parent, separator))
        if host is None:
            rivals = min((holding[parent, variable] for variable in separator), key=len)
            hosts = [parent, *(latest[parent, shared] for shared in rivals if separator < shared)]
            host = min(hosts, key=entries.__getitem__)
            for variable in separator:
                holding[parent, variable].append(separator)
        latest[parent, separator] = child
        links[child].add(host)
        links[host].add(child)
    return rooted_tree(dict(enumerate(tree.cliques)), links)

"""Join trees of near-optimal total table size, over plain integer variables.

Simplicial variables are eliminated first, which is safe. Several greedy heuristics then order the
rest, and seeded restarts redo the regions that hold the largest tables, keeping what is no worse.
Effort is in proportion to the tables at stake. It is counted, not timed, so one input always gives
one tree.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence

from corepl.networks.greedy import HEURISTICS, Graph, Greedy, moralise
from corepl.networks.jointree import (
    NO_PARENT,
    JoinTree,
    rooted_tree,
    table_size,
    thin_hubs,
    tree_of_order,
)

MOST_STEPS = 800_000
_ENTRIES_PER_STEP = 8
# A small graph has few orders worth trying, however large its tables.
_STEPS_PER_PAIR_OF_VARIABLES = 200
# No restart will bring tables this large within reach.
_HOPELESS_ENTRIES = 10**18
_SHARE_FOR_WHOLE_RESTARTS = 0.4
_REGION_CLIQUES = (4, 8, 16, 32, 64, 128)
_NOISES = (0.1, 0.5, 1.0, 2.0)


def plan_join_tree(
    sizes: Sequence[int],
    scopes: Iterable[Iterable[int]],
    *,
    observed: Collection[int] = (),
    most_steps: int = MOST_STEPS,
    seed: int = 0,
) -> JoinTree:
    """A join tree over the unobserved variables, where variable v has `sizes[v]` states."""
    graph = moralise((v for v in range(len(sizes)) if v not in observed), scopes)
    greedy = Greedy(sizes, seed)
    order, kernel = greedy.reduce(graph)
    if kernel:
        order += _search(kernel, greedy, most_steps).elimination_order()
    return thin_hubs(tree_of_order(graph, order), sizes)


def _search(graph: Graph, greedy: Greedy, most_steps: int) -> JoinTree:
    most_steps = min(most_steps, _STEPS_PER_PAIR_OF_VARIABLES * len(graph) ** 2)

    def may_continue(entries: int, share: float) -> bool:
        allowed = share * min(most_steps, entries // _ENTRIES_PER_STEP)
        return entries < _HOPELESS_ENTRIES and greedy.steps < allowed

    attempts = (
        tree_of_order(graph, greedy.order(graph, heuristic, noise))
        for noise, heuristic in itertools.cycle(itertools.product(_NOISES, HEURISTICS))
    )
    best = next(attempts)
    entries = best.total_size(greedy.sizes)
    while may_continue(entries, _SHARE_FOR_WHOLE_RESTARTS):
        tree = next(attempts)
        if (size := tree.total_size(greedy.sizes)) < entries:
            best, entries = tree, size
    if not may_continue(entries, share=1):
        return best
    forest = _Forest(graph, best, greedy)
    while may_continue(sum(forest.entries.values()), share=1):
        forest.redo(forest.heavy_region())
    return rooted_tree(forest.cliques, forest.links)


class _Forest:
    """A join tree under repair: any connected region can be triangulated afresh on its own."""

    def __init__(self, graph: Graph, tree: JoinTree, greedy: Greedy) -> None:
        self.graph = graph
        self.greedy = greedy
        self.cliques: dict[int, frozenset[int]] = {}
        self.entries: dict[int, int] = {}
        self.links: Graph = {}
        self._fresh = itertools.count()
        self._insert(tree)

    def _link(self, first: int, second: int) -> None:
        self.links[first].add(second)
        self.links[second].add(first)

    def _insert(self, tree: JoinTree) -> list[int]:
        nodes = [next(self._fresh) for _ in tree.cliques]
        for node, clique in zip(nodes, tree.cliques, strict=True):
            self.cliques[node] = clique
            self.entries[node] = table_size(clique, self.greedy.sizes)
            self.links[node] = set()
        for node, parent in zip(nodes, tree.parents, strict=True):
            if parent != NO_PARENT:
                self._link(node, nodes[parent])
        return nodes

    def heavy_region(self) -> set[int]:
        """A connected region of large cliques, grown from one that is drawn by size."""
        random = self.greedy.random
        wanted = random.choice(_REGION_CLIQUES)
        self.greedy.steps += len(self.entries) // 8
        region: set[int] = set()
        candidates = list(self.entries)
        frontier: set[int] = set()
        while candidates and len(region) < wanted:
            (node,) = random.choices(candidates, [self.entries[node] for node in candidates])
            region.add(node)
            frontier = (frontier | self.links[node]) - region
            candidates = list(frontier)
            self.greedy.steps += 4 + len(candidates) // 4
        return region

    def redo(self, region: set[int]) -> None:
        """Triangulates a region afresh.

        The separators on its border stay complete, so the rest still fits on.
        """
        border = {
            outer: self.cliques[node] & self.cliques[outer]
            for node in region
            for outer in self.links[node] - region
        }
        variables = set[int]().union(*(self.cliques[node] for node in region))
        graph = moralise(variables, border.values())
        for variable, around in graph.items():
            around |= self.graph[variable] & variables
        choose = self.greedy.random.choice
        tree = tree_of_order(graph, self.greedy.order(graph, choose(HEURISTICS), choose(_NOISES)))
        if tree.total_size(self.greedy.sizes) > sum(self.entries[node] for node in region):
            return
        for node in region:
            del self.cliques[node], self.entries[node], self.links[node]
        nodes = self._insert(tree)
        for outer, holder in zip(border, tree.holders(border.values()), strict=True):
            self.links[outer] -= region
            self._link(outer, nodes[holder])

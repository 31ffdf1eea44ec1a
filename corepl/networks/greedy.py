"""Greedy elimination orders for undirected graphs over integer variables."""

import heapq
import math
import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

Graph = dict[int, set[int]]


def moralise(variables: Iterable[int], scopes: Iterable[Iterable[int]]) -> Graph:
    """The graph on `variables` that joins every two that share a scope."""
    adjacent: Graph = {variable: set() for variable in variables}
    for scope in scopes:
        members = {variable for variable in scope if variable in adjacent}
        for variable in members:
            adjacent[variable] |= members - {variable}
    return adjacent


class _ScoredGraph:
    """A graph that keeps each variable's scores current as variables are eliminated."""

    def __init__(self, adjacent: Graph, sizes: Sequence[int], weights: Sequence[int]) -> None:
        self.adjacent = {variable: set(around) for variable, around in adjacent.items()}
        self.sizes = sizes
        self.weights = weights
        self.steps = 0
        self.log_size = {
            variable: math.log(sizes[variable]) + sum(math.log(sizes[other]) for other in around)
            for variable, around in adjacent.items()
        }
        self.weight_around = {
            variable: self._weigh(around) for variable, around in adjacent.items()
        }
        # The edges that eliminating a variable would add, each weighing the product of its ends.
        self.fill = {variable: self._count_fill(variable) for variable in adjacent}

    def _weigh(self, variables: Iterable[int]) -> int:
        return sum(map(self.weights.__getitem__, variables))

    def _count_fill(self, variable: int) -> int:
        around, total = self.adjacent[variable], self.weight_around[variable]
        self.steps += len(around)
        twice = sum(
            self.weights[other]
            * (total - self.weights[other] - self._weigh(around & self.adjacent[other]))
            for other in around
        )
        return twice // 2

    def _connect(self, first: int, second: int) -> set[int]:
        common = self.adjacent[first] & self.adjacent[second]
        shared, edge = self._weigh(common), self.weights[first] * self.weights[second]
        for variable in common:
            self.fill[variable] -= edge
        for end, other in (first, second), (second, first):
            self.fill[end] += self.weights[other] * (self.weight_around[end] - shared)
            self.weight_around[end] += self.weights[other]
            self.log_size[end] += math.log(self.sizes[other])
            self.adjacent[end].add(other)
        self.steps += 4 + len(common) // 4
        return common

    def eliminate(self, variable: int) -> set[int]:
        """Eliminates a variable, and returns those whose scores changed."""
        around = self.adjacent[variable]
        changed = set(around)
        if self.fill[variable]:
            for first in around:
                for second in around - self.adjacent[first] - {first}:
                    changed |= self._connect(first, second)
        weight, clique_weight = self.weights[variable], self.weight_around[variable]
        for other in around:
            self.adjacent[other].remove(variable)
            self.weight_around[other] -= weight
            outside = self.weight_around[other] + self.weights[other] - clique_weight
            self.fill[other] -= weight * outside
            self.log_size[other] -= math.log(self.sizes[variable])
        del self.adjacent[variable]
        changed.discard(variable)
        self.steps += 4 + 3 * len(changed)
        return changed


class Heuristic(NamedTuple):
    weighs_states: bool
    log_score: Callable[[_ScoredGraph, int], float]


HEURISTICS = (
    Heuristic(True, lambda graph, v: math.log(graph.fill[v])),
    Heuristic(False, lambda graph, v: math.log(graph.fill[v])),
    Heuristic(False, lambda graph, v: graph.log_size[v]),
    Heuristic(False, lambda graph, v: math.log(graph.fill[v] / len(graph.adjacent[v]))),
    Heuristic(True, lambda graph, v: math.log(graph.fill[v] / graph.sizes[v])),
    Heuristic(False, lambda graph, v: math.log(graph.fill[v]) + graph.log_size[v] / 2),
)


class Greedy:
    """Finds elimination orders, and counts its effort in steps of about one set operation."""

    def __init__(self, sizes: Sequence[int], seed: int) -> None:
        self.sizes = sizes
        self.random = random.Random(seed)
        self.steps = 0
        self._unit_weights = [1] * len(sizes)

    def reduce(self, adjacent: Graph) -> tuple[list[int], Graph]:
        """Removes simplicial variables, which every best order may start with."""
        graph = _ScoredGraph(adjacent, self.sizes, self._unit_weights)
        order = []
        waiting = list(adjacent)
        while waiting:
            variable = waiting.pop()
            if variable in graph.adjacent and not graph.fill[variable]:
                order.append(variable)
                waiting += graph.eliminate(variable)
        return order, graph.adjacent

    def order(self, adjacent: Graph, heuristic: Heuristic, noise: float) -> list[int]:
        """Finds an order by taking the lowest score each time.

        Up to `noise` is first added to each score's logarithm.
        """
        weights = self.sizes if heuristic.weighs_states else self._unit_weights
        graph = _ScoredGraph(adjacent, self.sizes, weights)

        def score(variable: int) -> float:
            if not graph.fill[variable]:
                return -math.inf
            return heuristic.log_score(graph, variable) + noise * self.random.random()

        scores = {variable: score(variable) for variable in adjacent}
        heap = sorted((value, variable) for variable, value in scores.items())
        order = []
        while scores:
            value, variable = heapq.heappop(heap)
            if scores.get(variable) != value:
                continue
            del scores[variable]
            order.append(variable)
            for other in graph.eliminate(variable):
                scores[other] = score(other)
                heapq.heappush(heap, (scores[other], other))
        self.steps += graph.steps
        return order

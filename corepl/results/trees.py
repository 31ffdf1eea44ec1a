"""Clade support and the majority-rule consensus of sampled trees."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from corepl.runtime.decode import Variant

T = TypeVar("T")

LEAST_SUPPORT = 0.01  # a clade with less is not reported


class Clade(NamedTuple):
    tips: tuple[str, ...]
    support: float  # the posterior probability that these tips form a clade
    age: float  # the mean over the trees that have it


class Branching(NamedTuple):
    """A node of a consensus tree."""

    name: str
    age: float
    support: float
    tips: int
    children: "list[Branching]"


@dataclass
class TreeSummary:
    clades: list[Clade]  # all that were sampled, the best supported first
    root: Branching = field(repr=False)
    # For each clade's tips, the positions of the trees that have it among those summarised.
    holders: "dict[tuple[str, ...], array[int]]" = field(repr=False)

    @property
    def consensus(self) -> str:
        """The majority-rule consensus in Newick, with each inner node labelled by its support."""
        return _newick(self.root, _consensus_node, 6)


def _quoted(name: str) -> str:
    """A tip's name as `toNewick` writes it. An underscore is not read as a space, so is bare."""
    is_plain = re.fullmatch(r"[\w.|/+-]+", name, re.ASCII)
    return name if is_plain else "'" + name.replace("'", "''") + "'"


def _consensus_node(node: Branching) -> tuple[str, float, list[Branching]]:
    return f"{node.support:.2f}" if node.children else _quoted(node.name), node.age, node.children


def _sampled_node(node: Variant) -> tuple[str, float, list[Variant]]:
    label = _quoted(node.payload["name"]) if node.name == "Leaf" else ""
    return label, node.payload["age"], node.payload.get("children", [])


def newick(tree: Variant) -> str:
    return _newick(tree, _sampled_node, 12)


def _newick(root: T, read: Callable[[T], tuple[str, float, list[T]]], digits: int) -> str:
    pieces: list[str] = []
    pending: list[str | tuple[T, float]] = [";", (root, math.nan)]
    while pending:
        task = pending.pop()
        if isinstance(task, str):
            pieces.append(task)
            continue
        node, parent_age = task
        label, age, children = read(node)
        length = "" if math.isnan(parent_age - age) else f":{parent_age - age:.{digits}g}"
        pending.append(")" * bool(children) + label + length)
        for index, child in reversed(list(enumerate(children))):
            pending += ((child, age), "," if index else "(")
    return "".join(pieces)


def _clade_ages(tree: Variant, bits: dict[str, int]) -> dict[int, float]:
    """The age of each clade and tip, as a bit set; `bits` grows with new names."""
    nodes, parents = [tree], [0]
    for position, node in enumerate(nodes):
        children = node.payload["children"] if node.name == "Node" else []
        nodes += children
        parents += [position] * len(children)
    tips = [0] * len(nodes)
    ages: dict[int, float] = {}
    for position in reversed(range(len(nodes))):
        name, payload = nodes[position]
        if name == "Leaf":
            tips[position] = bits.setdefault(payload["name"], 1 << len(bits))
        ages.setdefault(tips[position], payload["age"])
        tips[parents[position]] |= tips[position]
    return ages


def summarise(weighted_trees: Iterable[tuple[Variant, float]]) -> TreeSummary:
    bits: dict[str, int] = {}
    masses: defaultdict[int, float] = defaultdict(float)
    age_sums: defaultdict[int, float] = defaultdict(float)
    holders: defaultdict[int, array[int]] = defaultdict(lambda: array("i"))
    total = 0.0
    for position, (tree, weight) in enumerate(weighted_trees):
        total += weight
        for tips, age in _clade_ages(tree, bits).items() if weight else ():
            masses[tips] += weight
            age_sums[tips] += weight * age
            holders[tips].append(position)
    names = list(bits)
    clades = {
        tips: Clade(_names(tips, names), min(mass / total, 1.0), age_sums[tips] / mass)
        for tips, mass in masses.items()
        if tips
    }
    inner = [clade for clade in clades.values() if len(clade.tips) > 1]
    inner.sort(key=lambda clade: (-round(clade.support, 9), len(clade.tips), clade.tips))
    root = _consensus([clade for clade in clades.values() if clade.support > 0.5 + 1e-9])
    return TreeSummary(inner, root, {clade.tips: holders[tips] for tips, clade in clades.items()})


def _names(tips: int, names: list[str]) -> tuple[str, ...]:
    digits = reversed(f"{tips:b}")
    return tuple(sorted(name for name, digit in zip(names, digits, strict=False) if digit == "1"))


def _consensus(majority: list[Clade]) -> Branching:
    """The tree of these clades. Each is in over half the trees, so they nest."""
    subtrees: dict[str, Branching] = {}  # each under the first of its tips
    for clade in sorted(majority, key=lambda clade: len(clade.tips)):
        children = [subtrees.pop(tip) for tip in clade.tips if tip in subtrees]
        # Means over different sets of trees can put a clade below one inside it.
        age = max([clade.age, *(child.age for child in children)])
        name = "" if children else clade.tips[0]
        subtrees[clade.tips[0]] = Branching(name, age, clade.support, len(clade.tips), children)
    roots = list(subtrees.values())
    if len(roots) == 1:
        return roots[0]
    age = max((root.age for root in roots), default=0.0)  # the trees differ in their tips
    return Branching("", age, 0.0, sum(root.tips for root in roots), roots)

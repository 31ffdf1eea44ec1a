"""Clade support and the majority-rule consensus of sampled trees."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from corepl.runtime.decode import Variant, float_text


class Clade(NamedTuple):
    tips: tuple[str, ...]
    support: float  # the posterior probability that these tips form a clade
    age: float  # the mean over the trees that have it


@dataclass
class TreeSummary:
    clades: list[Clade]  # all that were sampled, the best supported first
    consensus: str  # Newick; inner nodes are labelled with their support


def newick_name(name: str) -> str:
    return name if re.fullmatch(r"[\w.|/+-]+", name) else "'" + name.replace("'", "''") + "'"


def _branch(length: float) -> str:
    return ":" + float_text(length).removesuffix(".")


def newick(tree: Variant) -> str:
    pieces: list[str] = []
    pending: list[str | Variant] = [";", tree]
    while pending:
        task = pending.pop()
        if isinstance(task, str):
            pieces.append(task)
        elif task.name == "Leaf":
            pieces.append(newick_name(task.payload["name"]))
        else:
            pieces.append("(")
            pending.append(")")
            for index, child in reversed(list(enumerate(task.payload["children"]))):
                length = task.payload["age"] - child.payload.get("age", 0.0)
                pending += (_branch(length), child, "," if index else "")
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
        ages.setdefault(tips[position], payload.get("age", 0.0))
        tips[parents[position]] |= tips[position]
    return ages


def summarise(weighted_trees: Iterable[tuple[Variant, float]]) -> TreeSummary:
    bits: dict[str, int] = {}
    masses: defaultdict[int, float] = defaultdict(float)
    age_sums: defaultdict[int, float] = defaultdict(float)
    total = 0.0
    for tree, weight in weighted_trees:
        total += weight
        for tips, age in _clade_ages(tree, bits).items() if weight else ():
            masses[tips] += weight
            age_sums[tips] += weight * age
    names = list(bits)
    clades = {
        tips: Clade(_names(tips, names), min(mass / total, 1.0), age_sums[tips] / mass)
        for tips, mass in masses.items()
        if tips
    }
    inner = [clade for clade in clades.values() if len(clade.tips) > 1]
    inner.sort(key=lambda clade: (-round(clade.support, 9), len(clade.tips), clade.tips))
    return TreeSummary(inner, _consensus([c for c in clades.values() if c.support > 0.5 + 1e-9]))


def _names(tips: int, names: list[str]) -> tuple[str, ...]:
    digits = reversed(f"{tips:b}")
    return tuple(sorted(name for name, digit in zip(names, digits, strict=False) if digit == "1"))


def _consensus(majority: list[Clade]) -> str:
    """Clades in over half the trees nest, so the small ones can be joined into the large."""
    subtrees: dict[str, tuple[str, float]] = {}  # text and age, under each one's first tip
    for clade in sorted(majority, key=lambda clade: len(clade.tips)):
        children = [subtrees.pop(tip) for tip in clade.tips if tip in subtrees]
        if not children:
            subtrees[clade.tips[0]] = newick_name(clade.tips[0]), clade.age
            continue
        # Means over different sets of trees can put a clade below one inside it.
        age = max(clade.age, *(age for _, age in children))
        inside = ",".join(f"{text}:{age - child_age:.6g}" for text, child_age in children)
        subtrees[clade.tips[0]] = f"({inside}){clade.support:.2f}", age
    texts = [text for text, _ in subtrees.values()]
    return texts[0] + ";" if len(texts) == 1 else f"({','.join(texts)});"

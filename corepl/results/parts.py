"""Splits samples into columns, one for each part of the result, such as `slope` or `rates[2]`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import WORD
from corepl.runtime.image import Layout
from corepl.runtime.layouts import (
    NUMBERS,
    fields,
    is_opaque,
    is_string,
    is_tensor,
    is_tree,
    is_tuple,
    option_content,
)
from corepl.runtime.memory import Words, gather, items_of

ROOT = "result"


class Part(NamedTuple):
    """One column. Its `kind` is "float", "int", "bool", "text", "tree" or "constructor"."""

    path: str
    kind: str
    type_index: int
    words: Words  # a row for each sample that has this part
    rows: Words | None  # which samples those are; None for all

    @property
    def is_number(self) -> bool:
        return self.kind in NUMBERS

    @property
    def values(self) -> NDArray[Any]:
        """The numbers, or the constructors' tags."""
        return self.words[:, 0].view(np.float64) if self.kind == "float" else self.words[:, 0]

    def of(self, per_sample: NDArray[Any]) -> NDArray[Any]:
        return per_sample if self.rows is None else per_sample[self.rows]


def parts(layouts: list[Layout], type_index: int, words: Words) -> Iterator[Part]:
    """The parts of living samples, one at a time, since a result may have millions."""
    if len(words):
        for part in _parts(layouts, Part("", "", type_index, words, None), frozenset()):
            yield part if part.path else part._replace(path=ROOT)


def _parts(layouts: list[Layout], part: Part, inside: frozenset[int]) -> Iterator[Part]:
    layout = layouts[part.type_index]
    kind = layout["kind"]
    if kind in NUMBERS:
        yield part._replace(kind=kind)
    elif kind == "char" or is_string(layouts, layout):
        yield part._replace(kind="text")
    elif not is_opaque(layouts, layout) and part.type_index not in inside:
        inside |= {part.type_index}
        if kind == "record":
            inner = _fields(layouts, layout, part)
        elif kind == "variant" and not is_tensor(layout):
            inner = _payloads(layouts, layout, part)
        elif layout.get("item") not in inside:
            inner = _items(layouts, layout, part)
        else:
            return
        for found in inner:
            yield from [found] if found.kind else _parts(layouts, found, inside)


def _child(path: str, label: str) -> str:
    return f"{path}.{label}" if path else label


def _subset(rows: Words | None, chosen: Words) -> Words:
    return chosen if rows is None else rows[chosen]


def _fields(layouts: list[Layout], layout: Layout, part: Part) -> Iterator[Part]:
    for label, field, offset in fields(layouts, layout):
        path = f"{part.path or ROOT}.{label}" if is_tuple(layout) else _child(part.path, label)
        yield Part(path, "", field, part.words[:, offset:], part.rows)


def _items(layouts: list[Layout], layout: Layout, part: Part) -> Iterator[Part]:
    item, addresses, lengths, shape = items_of(layouts, layout, part.words)
    size, rows = layouts[item]["words"], part.rows
    shortest = int(lengths.min())
    for index in range(int(lengths.max())):
        if index == shortest:
            longer = np.flatnonzero(lengths > index)
            lengths, addresses, rows = lengths[longer], addresses[longer], _subset(rows, longer)
            shortest = int(lengths.min())
        indices = np.unravel_index(index, shape) if shape and len(shape) > 1 else (index,)
        path = (part.path or ROOT) + "".join(f"[{i}]" for i in indices)
        yield Part(path, "", item, gather(addresses + WORD * size * index, size), rows)


def _payloads(layouts: list[Layout], layout: Layout, part: Part) -> Iterator[Part]:
    tags = gather(part.words[:, 0] + WORD, 1) if layout["boxed"] else part.words
    tree = is_tree(layouts, layout)
    yield part._replace(kind="tree") if tree else part._replace(kind="constructor", words=tags)
    for tag, (name, payload) in enumerate(layout["cases"]):
        chosen = np.flatnonzero(tags[:, 0] == tag)
        if not len(chosen) or (tree and name != "Node"):
            continue
        if layout["boxed"]:
            words = gather(part.words[chosen, 0] + 2 * WORD, layouts[payload]["words"])
        else:
            words = part.words[chosen, 1:]
        rows = part.rows if len(chosen) == len(tags) else _subset(part.rows, chosen)
        named = not tree and option_content(layout) is None
        inner = Part(_child(part.path, name) if named else part.path, "", payload, words, rows)
        if tree:
            scalars = _fields(layouts, layouts[payload], inner)
            yield from (field for field in scalars if layouts[field.type_index]["kind"] == "float")
        else:
            yield inner

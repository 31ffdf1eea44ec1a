"""Follows the pointers of many values at once, with NumPy."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import WORD
from corepl.runtime.image import BUFFER_HEADER, BUFFER_LENGTH, Layout
from corepl.runtime.layouts import fields, has_pointers

Words = NDArray[np.int64]


def gather(addresses: Words, count: int) -> Words:
    """The `count` words at each address, a row for each."""
    if not len(addresses) or not count:
        return np.zeros((len(addresses), count), np.int64)
    lowest = int(addresses.min())
    rows = (addresses - lowest) // WORD
    # This view spans unmapped memory too, so it must never leave the function.
    interface = {
        "version": 3,
        "typestr": "=i8",
        "data": (lowest, True),
        "shape": (int(rows.max()) + 1, count),
        "strides": (WORD, WORD),
    }
    gathered: Words = np.asarray(SimpleNamespace(__array_interface__=interface))[rows]
    return gathered


def first_items(sequences: Words, item: Layout) -> Words:
    """The address of each sequence's first item."""
    addresses: Words = sequences[:, 0] + WORD * (BUFFER_HEADER + sequences[:, 1] * item["words"])
    return addresses


class Items(NamedTuple):
    """Where the items of many sequences, arrays or tensors lie."""

    type_index: int
    addresses: Words  # of each one's first item
    lengths: Words
    shape: tuple[int, ...] | None  # if all have the same


def items_of(layouts: list[Layout], layout: Layout, words: Words) -> Items:
    if layout["kind"] == "variant":
        return _tensor_items(layouts, layout, words)
    if layout["kind"] == "buffer":
        addresses = words[:, 0] + WORD * BUFFER_HEADER
        lengths = gather(words[:, 0] + WORD * BUFFER_LENGTH, 1)[:, 0]
    else:
        addresses, lengths = first_items(words, layouts[layout["item"]]), words[:, 2]
    alike = len(lengths) and lengths.min() == lengths.max()
    return Items(layout["item"], addresses, lengths, (int(lengths[0]),) if alike else None)


def _tensor_items(layouts: list[Layout], layout: Layout, words: Words) -> Items:
    view = layouts[layout["cases"][0][1]]
    views = gather(words[:, 0] + 2 * WORD, view["words"]) if layout["boxed"] else words[:, 1:]
    parts = {label: (layouts[field], views[:, at:]) for label, field, at in fields(layouts, view)}
    buffers, shapes = items_of(layouts, *parts["items"]), items_of(layouts, *parts["shape"])
    extents = np.ones((len(words), int(shapes.lengths.max(initial=0))), np.int64)
    for axis in range(extents.shape[1]):
        has = shapes.lengths > axis
        extents[has, axis] = gather(shapes.addresses[has] + WORD * axis, 1)[:, 0]
    alike = shapes.shape and (extents == extents[0]).all()
    addresses = buffers.addresses + WORD * parts["offset"][1][:, 0]
    shape = tuple(extents[0].tolist()) if alike else None
    return Items(buffers.type_index, addresses, extents.prod(axis=1), shape)


def addresses_of(words: Words) -> range:
    """The address of each row."""
    start, stride = words.ctypes.data, words.strides[0] or WORD
    return range(start, start + stride * len(words), stride)


@dataclass
class Parcel:
    """Values with all that they point to, in one array that can be sent to another process."""

    memory: Words
    pointers: Words  # the positions in `memory` that hold offsets into it
    shape: tuple[int, int]

    def unpack(self) -> tuple[Words, Words]:
        """The values, and the memory that must outlive them."""
        memory = self.memory.copy()
        memory[self.pointers] += memory.ctypes.data
        return memory[: self.shape[0] * self.shape[1]].reshape(self.shape), memory


def pack(layouts: list[Layout], type_index: int, words: Words) -> Parcel:
    """Copies values out of a run's memory. What samples share side by side stays shared."""
    packer = _Packer(layouts)
    packer.append(type_index, words.copy(), 0)
    while packer.pending:
        packer.follow(*packer.pending.pop())
    memory = np.concatenate([block.ravel() for block in packer.blocks])
    for positions, replacements in packer.edits:
        memory[positions] = replacements
    return Parcel(memory, np.concatenate(packer.pointers), (words.shape[0], words.shape[1]))


class _Packer:
    def __init__(self, layouts: list[Layout]) -> None:
        self.layouts = layouts
        self.blocks: list[Words] = []
        self.size = 0
        self.pointers = [np.zeros(0, np.int64)]
        self.edits: list[tuple[Words, Words | int]] = []  # positions, and what they must hold
        self.pending: list[tuple[int, Words, Words]] = []  # a type, values, and their positions

    def append(self, type_index: int, block: Words, skipped: int) -> Words:
        """Adds rows that each hold a value after `skipped` words; gives the rows' positions."""
        positions: Words = self.size + block.shape[1] * np.arange(len(block))
        self.blocks.append(block)
        self.size += block.size
        self.later(type_index, block[:, skipped:], positions + skipped)
        return positions

    def later(self, type_index: int, words: Words, positions: Words) -> None:
        if len(words) and has_pointers(self.layouts, type_index):
            self.pending.append((type_index, words, positions))

    def point(self, positions: Words, targets: Words | int) -> None:
        self.pointers.append(positions)
        self.edits.append((positions, WORD * targets))

    def follow(self, type_index: int, words: Words, positions: Words) -> None:
        layout = self.layouts[type_index]
        if layout["kind"] == "record":
            for _, field, offset in fields(self.layouts, layout):
                self.later(field, words[:, offset:], positions + offset)
        elif layout["kind"] == "sequence":
            self.sequences(layout, words, positions)
        elif layout["kind"] == "buffer":
            lengths = items_of(self.layouts, layout, words).lengths
            for length in np.unique(lengths).tolist():
                block = gather(words[lengths == length, 0], BUFFER_HEADER + length)
                copies = self.append(layout["item"], block, BUFFER_HEADER)
                self.point(positions[lengths == length], copies)
        elif layout["boxed"]:
            boxes, owners = np.unique(words[:, 0], return_inverse=True)
            tags, copies = gather(boxes + WORD, 1)[:, 0], np.zeros_like(boxes)
            for tag, (_, payload) in enumerate(layout["cases"]):
                block = gather(boxes[tags == tag], 2 + self.layouts[payload]["words"])
                copies[tags == tag] = self.append(payload, block, 2)
            self.point(positions, copies[owners])
        else:
            for tag, (_, payload) in enumerate(layout["cases"]):
                rows = words[:, 0] == tag
                self.later(payload, words[rows, 1:], positions[rows] + 1)

    def sequences(self, layout: Layout, words: Words, positions: Words) -> None:
        item = self.layouts[layout["item"]]
        spans = np.column_stack((first_items(words, item), words[:, 2]))
        spans, owners = np.unique(spans, axis=0, return_inverse=True)
        lengths = spans[:, 1]
        starts = np.cumsum(lengths) - lengths
        size = WORD * item["words"]
        addresses = np.repeat(spans[:, 0] - size * starts, lengths)
        items = gather(addresses + size * np.arange(len(addresses)), item["words"])
        # Readers never look at a buffer's header, so a pointer to where it would be will do.
        self.point(positions, self.size - BUFFER_HEADER)
        self.edits.append((positions + 1, starts[owners.ravel()]))
        self.append(layout["item"], items, 0)

"""Sequences, refs and buffers: allocation, access and the write barrier."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.writer import Operand, Writer, integer, lanes_of
from corepl.core.abi import ABI, WORD, Fault
from corepl.core.types import ITEM, Type

_HEADER = ABI["buffer.size"]
# No sequence is longer, so that sizes in bytes cannot overflow.
_LONGEST = 1 << 40
# A loop may leave this much garbage, which still fits in a cache, before it is first collected.
_GARBAGE_ALLOWED = 1 << 18

Value = list[Operand]


class Heap:
    def __init__(self, out: Writer) -> None:
        self.out = out

    def item_types(self, container: Type) -> Sequence[str]:
        return self.out.layouts.words(container.parts[ITEM])

    def stride(self, container: Type) -> int:
        return WORD * sum(map(lanes_of, self.item_types(container)))

    def descriptor(self, type_: Type) -> Operand:
        return self.out.of_model(self.out.module.data.descriptor(type_))

    def allocate(self, size: Operand) -> Operand:
        out = self.out
        address = out.get("top")
        top = out.binary("add", address, size)
        out.fault_if(out.binary("icmp ugt", top, out.get("limit")), Fault.MEMORY)
        out.set("top", top)
        return address

    def box(self, type_: Type, content: Sequence[Operand], words: int) -> Operand:
        address = self.allocate(integer(WORD * (1 + words)))
        self.out.store(address, [integer(0)], "header")
        self.out.store(address, content, type_.find(), WORD)
        return address

    def new_sequence(self, container: Type, count: Operand) -> Value:
        """Allocates a sequence whose items are yet to be written."""
        out, zero = self.out, integer(0)
        with out.when(out.binary("icmp ugt", count, _LONGEST), rarely=True):
            out.fault_if(out.binary("icmp slt", count, 0), Fault.LENGTH, count)
            out.fault(Fault.MEMORY)
        size = out.binary("add", out.binary("mul", count, self.stride(container)), _HEADER)
        address = self.allocate(size)
        out.store(address, [zero, count, zero, count, zero, zero], "header")
        return [address, zero, count]

    def item_pointer(self, container: Type, sequence: Value, index: Operand) -> Operand:
        out, stride = self.out, self.stride(container)
        first = out.binary("add", out.binary("mul", sequence[1], stride), _HEADER)
        items = out.pointer(out.binary("add", sequence[0], first))
        return out.pointer(items, out.binary("mul nsw", index, stride))

    def read(self, container: Type, sequence: Value, index: Operand) -> Value:
        words = self.item_types(container)
        return self.out.load(self.item_pointer(container, sequence, index), words, container.find())

    def write(self, container: Type, sequence: Value, index: Operand, item: Value) -> None:
        self.out.store(self.item_pointer(container, sequence, index), item, container.find())

    def copy_items(self, container: Type, target: Value, index: Operand, source: Value) -> None:
        out = self.out
        size = out.binary("mul", source[2], self.stride(container))
        pointers = [
            self.item_pointer(container, *at) for at in ((target, index), (source, integer(0)))
        ]
        out.call("void", "llvm.memcpy.p0.p0.i64", *pointers, size, Operand("i1", "false"))

    def copied(self, container: Type, source: Value) -> Value:
        copy = self.new_sequence(container, source[2])
        self.copy_items(container, copy, integer(0), source)
        return copy

    def extended(self, container: Type, sequence: Value, extra: Operand, at_front: bool) -> Value:
        """Lengthens a sequence at one end. The new items must be written at once."""
        out = self.out
        signed = out.binary("sub", integer(0), extra) if at_front else extra
        out.blame()
        out.service("extend", *sequence, self.descriptor(container.parts[ITEM]), signed)
        return [out.get("outBuffer"), out.get("outStart"), out.binary("add", sequence[2], extra)]

    def concat(self, container: Type, left: Value, right: Value) -> Value:
        out = self.out
        result = out.slots([INTEGER] * 3)
        left_is_longer = out.binary("icmp sge", left[2], right[2])
        with out.when(left_is_longer):
            joined = self.extended(container, left, right[2], at_front=False)
            self.copy_items(container, joined, left[2], right)
            out.assign(result, joined)
        with out.when(out.binary("xor", left_is_longer, 1)):
            joined = self.extended(container, right, left[2], at_front=True)
            self.copy_items(container, joined, integer(0), left)
            out.assign(result, joined)
        return out.read(result)

    def whole(self, buffer: Operand) -> Value:
        """A mutable buffer as a sequence."""
        return [
            buffer,
            integer(0),
            *self.out.load(buffer, [INTEGER], "header", ABI["buffer.capacity"]),
        ]

    def barrier(self, container: Type, cell: Operand, is_buffer: bool) -> None:
        """Logs a cell that may now point at something younger than itself."""
        out, item = self.out, container.parts[ITEM]
        if out.layouts.has_pointers(item):
            (logged,) = out.load(cell, [INTEGER], "header")
            with out.when(out.binary("icmp eq", logged, 0)):
                content = out.binary("add", cell, _HEADER if is_buffer else WORD)
                count = self.whole(cell)[2] if is_buffer else integer(1)
                out.service("touch", cell, content, self.descriptor(item), count)

    def _fills_buffer(self, sequence: Value) -> Operand:
        out = self.out
        fills = out.variables([Operand("i1", "false")])
        with out.when(out.binary("icmp ne", sequence[2], 0)):
            out.assign(fills, [out.binary("icmp eq", self.whole(sequence[0])[2], sequence[2])])
        return out.read(fills)[0]

    def recall(self, container: Type, sequence: Value) -> Operand:
        # Stored with its bits flipped, so that a new buffer's zero reads as NaN.
        out = self.out
        stored = out.variables([integer(0)])
        with out.when(self._fills_buffer(sequence)):
            out.assign(stored, out.load(sequence[0], [INTEGER], "header", ABI["buffer.memo"]))
        return out.cast(out.binary("xor", out.read(stored)[0], -1), DOUBLE)

    def remember(self, container: Type, sequence: Value, number: Operand) -> None:
        out = self.out
        with out.when(self._fills_buffer(sequence)):
            flipped = out.binary("xor", out.cast(number, INTEGER), -1)
            out.store(sequence[0], [flipped], "header", ABI["buffer.memo"])


class Collector:
    """Frees what a loop has allocated and no longer reaches, at the loop's back edge."""

    def __init__(self, heap: Heap) -> None:
        self._heap, out = heap, heap.out
        self._mark = out.get("top")
        self._due = out.variables([out.binary("add", self._mark, _GARBAGE_ALLOWED)])
        self._warned = out.variables([Operand("i1", "false")])

    @contextmanager
    def _when_due(self) -> Iterator[None]:
        """Wraps code that runs when a collection is due for the second time.

        Collecting the first time would make a walk of a deep tree copy the one large child's result
        at every level.
        """
        out = self._heap.out
        top = out.get("top")
        with out.when(out.binary("icmp ugt", top, out.read(self._due)[0]), rarely=True):
            out.assign(self._due, [out.binary("add", top, out.binary("sub", top, self._mark))])
            with out.when(out.read(self._warned)[0]):
                yield
            out.assign(self._warned, [Operand("i1", "true")])

    def _collect(self, roots: Operand, type_: Type, count: Operand) -> None:
        out = self._heap.out
        out.blame()
        due = out.service("collect", self._mark, roots, self._heap.descriptor(type_), count)
        out.assign(self._due, [out.binary("add", due, _GARBAGE_ALLOWED)])

    def keep_variables(self, slots: list[Operand], type_: Type) -> None:
        out = self._heap.out
        with self._when_due():
            roots = out.spill(out.read(slots))
            self._collect(roots, type_, integer(1))
            out.assign(slots, out.load(roots, [slot.type for slot in slots], None))

    def keep_items(self, container: Type, sequence: Value, count: Operand) -> None:
        with self._when_due():
            first = self._heap.item_pointer(container, sequence, integer(0))
            self._collect(first, container.parts[ITEM], count)

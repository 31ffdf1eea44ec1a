"""Objects whose items are vectors. The collector never sees them: they last one step at most."""

from collections.abc import Sequence

from corepl.backend.heap import Collector, Heap, Value
from corepl.backend.lanes.forms import Declined, Forms, is_wide, wide
from corepl.backend.lanes.writer import LaneWriter
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.writer import Operand, integer, lanes_of
from corepl.core.abi import ABI, WORD, Fault
from corepl.core.types import ITEM, Type

_NOTHING_KNOWN = Operand(DOUBLE, "0x7FF8000000000000")


class LaneHeap(Heap):
    out: LaneWriter

    def __init__(self, out: LaneWriter, forms: Forms) -> None:
        super().__init__(out)
        self._forms = forms

    def item_types(self, container: Type) -> Sequence[str]:
        return self._forms.of_items(container)

    def laid_out(self, container: Type, items: Value) -> Value:
        types = self.item_types(container)
        return [self.out.fitted(word, types[i % len(types)]) for i, word in enumerate(items)]

    def _has_memo(self, container: Type) -> bool:
        """Whether it remembers a number per lane.

        Those do not fit in the header, so they follow the items.
        """
        return list(self.item_types(container)) == [wide(DOUBLE)]

    def longest(self, count: Operand) -> Operand:
        if not is_wide(count.type):
            return count
        out = self.out
        counts = out.select(out.living(), count, integer(0))
        return out.call(INTEGER, f"llvm.vector.reduce.smax.v{lanes_of(count.type)}i64", counts)

    def new_sequence(self, container: Type, count: Operand) -> Value:
        if is_wide(count.type):
            self.out.fault_if(self.out.binary("icmp slt", count, 0), Fault.LENGTH, count)
        room = self.longest(count)
        sequence = super().new_sequence(container, room)
        if self._has_memo(container):
            self.allocate(integer(self.stride(container)))
            self.write(container, sequence, room, [_NOTHING_KNOWN])
        return [*sequence[:2], count]

    def write(self, container: Type, sequence: Value, index: Operand, item: Value) -> None:
        super().write(container, sequence, index, self.laid_out(container, item))

    def overwrite(self, container: Type, target: Operand, item: Value) -> None:
        """Changes a cell in the lanes under the mask."""
        out, item = self.out, self.laid_out(container, item)
        if out.layouts.has_pointers(container.parts[ITEM]):
            raise Declined
        if not is_wide(target.type):
            old = out.load(target, self.item_types(container), container.find())
            item = [
                out.select(out.mask, new, kept) if is_wide(new.type) else new
                for new, kept in zip(item, old, strict=True)
            ]
        out.store(target, item, container.find())

    def copy(self, source_type: Type, source: Value, container: Type) -> Value:
        if is_wide(source[2].type):
            raise Declined
        copy = self.new_sequence(container, source[2])
        with self.out.counting(source[2]) as index:
            self.write(container, copy, index, self.read(source_type, source, index))
        return copy

    def _memo(self, container: Type, sequence: Value) -> tuple[Operand, Operand]:
        """Whether the sequence fills its buffer, and where that keeps its number."""
        out = self.out
        capacity = self.whole(sequence[0])[2]
        place = self.item_pointer(container, [sequence[0], integer(0)], capacity)
        return out.binary("icmp eq", capacity, sequence[2]), place

    def _when_filled(self, sequence: Value) -> Operand:
        return self.out.both(self.out.mask, self.out.binary("icmp ne", sequence[2], 0))

    def recall(self, container: Type, sequence: Value) -> Operand:
        out = self.out
        if not self._has_memo(container) and not any(is_wide(word.type) for word in sequence):
            return super().recall(container, sequence)
        known = out.variables([out.widened(_NOTHING_KNOWN)])
        with out.masked(self._when_filled(sequence)):
            if self._has_memo(container):
                fills, place = self._memo(container, sequence)
                (number,) = out.load(place, [wide(DOUBLE)], container.find())
            else:
                fills = out.binary("icmp eq", self.whole(sequence[0])[2], sequence[2])
                (stored,) = out.load(sequence[0], [INTEGER], "header", ABI["buffer.memo"])
                number = out.cast(out.binary("xor", stored, -1), DOUBLE)
            out.assign_where(out.both(out.mask, fills), known, [number])
        return out.read(known)[0]

    def remember(self, container: Type, sequence: Value, number: Operand) -> None:
        out = self.out
        if self._has_memo(container):
            with out.masked(self._when_filled(sequence)):
                fills, place = self._memo(container, sequence)
                with out.masked(out.both(out.mask, fills)):
                    self.overwrite(container, place, [number])
        else:
            with out.each_lane(out.living()) as lane:
                words = [out.lane(word, lane) for word in sequence]
                super().remember(container, words, out.lane(number, lane))

    def new_cell(self, container: Type, content: Value) -> Operand:
        return self.box(
            container, self.laid_out(container, content), self.stride(container) // WORD
        )


class Resetter(Collector):
    """Frees at every step all that a loop allocated, where the loop keeps none of it."""

    def __init__(self, heap: Heap) -> None:
        self._heap, self._mark = heap, heap.out.get("top")

    def keep_variables(self, slots: list[Operand], type_: Type) -> None:
        if self._heap.out.layouts.has_pointers(type_):
            raise Declined
        self._heap.out.set("top", self._mark)

    def keep_items(self, container: Type, sequence: Value, count: Operand) -> None:
        # Items that point to new objects are the loop's output, not garbage.
        if not self._heap.out.layouts.has_pointers(container.parts[ITEM]):
            self._heap.out.set("top", self._mark)

"""Instructions on a mixture of single words and vectors, under a mask."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from corepl.backend.arithmetic import suffix
from corepl.backend.lanes.forms import is_wide, wide
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.statements import MINUS_INFINITY
from corepl.backend.writer import Module, Operand, Writer, element_of, integer, lanes_of
from corepl.core.abi import LANES, WORD, Fault

MASK = wide("i1")
ALL = Operand(MASK, "splat (i1 true)")
NONE = Operand(MASK, "zeroinitializer")
LANE_NUMBERS = Operand(wide(INTEGER), f"<{', '.join(f'i64 {lane}' for lane in range(LANES))}>")
_NUMBER = re.compile(r"-?[0-9][0-9A-Fx.]*")


class LaneWriter(Writer):
    """Writes one function whose instructions run under a mask.

    Lanes outside the mask hold junk, which must never be poison or be used as an address.
    """

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.mask = ALL
        # Where to go when no lane under the mask is left alive.
        self.escape = ""

    def fitted(self, value: Operand, wanted: str) -> Operand:
        if is_wide(value.type) == is_wide(wanted):
            return value
        if is_wide(value.type):
            return self.lane(value, integer(0))
        vector = wide(value.type)
        if value.text == "zeroinitializer" or _NUMBER.fullmatch(value.text):
            return Operand(vector, f"splat ({value})")
        first = self.let(vector, f"insertelement {vector} poison, {value}, i64 0")
        return self.let(
            vector, f"shufflevector {first}, {vector} poison, {wide('i32')} zeroinitializer"
        )

    def widened(self, value: Operand) -> Operand:
        return self.fitted(value, MASK)

    def alike(self, *values: Operand) -> list[Operand]:
        return list(map(self.widened, values) if any(is_wide(v.type) for v in values) else values)

    def binary(self, instruction: str, left: Operand, right: Operand | int) -> Operand:
        if isinstance(right, Operand):
            left, right = self.alike(left, right)
        return (
            super().binary(instruction.replace(" nsw", ""), left, right)
            if is_wide(left.type)
            else super().binary(instruction, left, right)
        )

    def select(self, test: Operand, then: Operand, otherwise: Operand) -> Operand:
        return then if test == ALL else super().select(*self.alike(test, then, otherwise))

    def cast(self, value: Operand, wanted: str, how: str = "bitcast") -> Operand:
        """Casts to the wanted kind of word, keeping the number of lanes."""
        return super().cast(value, wide(wanted) if is_wide(value.type) else element_of(wanted), how)

    def lane(self, value: Operand, lane: Operand) -> Operand:
        if not is_wide(value.type):
            return value
        return self.let(element_of(value.type), f"extractelement {value}, {lane}")

    # Masks

    def both(self, first: Operand, second: Operand) -> Operand:
        return self.widened(second) if first == ALL else self.binary("and", first, second)

    def negated(self, mask: Operand) -> Operand:
        return self.binary("xor", mask, ALL)

    def weights(self) -> Operand:
        return self.get("laneWeights", wide(DOUBLE))

    def living(self) -> Operand:
        """The lanes under the mask whose weight is not zero."""
        return self.both(self.mask, self.binary("fcmp ogt", self.weights(), MINUS_INFINITY))

    def bits(self, mask: Operand) -> Operand:
        packed = self.let(f"i{LANES}", f"bitcast {mask} to i{LANES}")
        return self.cast(packed, INTEGER, "zext")

    def any(self, mask: Operand) -> Operand:
        return self.binary("icmp ne", self.bits(mask), 0)

    def first_lane(self, bits: Operand) -> Operand:
        return self.call(INTEGER, "llvm.cttz.i64", bits, Operand("i1", "false"))

    @contextmanager
    def masked(self, mask: Operand) -> Iterator[None]:
        """Wraps code that runs under the mask, and is skipped if no living lane is in it."""
        outer = self.mask, self.escape
        inside, self.escape, self.mask = self.label(), self.label(), mask
        self.branch(self.any(self.living()), inside, self.escape)
        self.start(inside)
        yield
        self.jump(self.escape)
        self.start(self.escape)
        self.mask, self.escape = outer

    @contextmanager
    def each_lane(self, mask: Operand) -> Iterator[Operand]:
        left = self.variables([self.bits(mask)])
        head, body, after = self.label(), self.label(), self.label()
        self.jump(head)
        self.start(head)
        (bits,) = self.read(left)
        self.branch(self.binary("icmp ne", bits, 0), body, after)
        self.start(body)
        yield self.first_lane(bits)
        self.assign(left, [self.binary("and", bits, self.binary("sub", bits, 1))])
        self.jump(head, self.piece.plain_loop())
        self.start(after)

    def zeroed_slots(self, types: Sequence[str]) -> list[Operand]:
        return self.variables([Operand(word_type, "zeroinitializer") for word_type in types])

    def assign_where(
        self, mask: Operand, slots: Sequence[Operand], values: Sequence[Operand]
    ) -> None:
        for slot, value, old in zip(slots, values, self.read(slots), strict=True):
            self.assign([slot], [self.select(mask, value, old) if is_wide(slot.type) else value])

    def escape_unless(self, test: Operand) -> None:
        going_on = self.label()
        self.branch(self.binary("xor", test, 1), self.escape, going_on, rarely=True)
        self.start(going_on)

    def escape_if_all_dead(self) -> None:
        """Leaves the masked code if no lane is alive.

        A shared address is safe only while some living lane has passed the checks on it.
        """
        self.escape_unless(self.any(self.living()))

    # Faults, which lanes of weight zero are forgiven

    def _raise_in(self, mask: Operand, fault: Fault, details: Sequence[Operand]) -> None:
        lane = self.first_lane(self.bits(mask))
        super().fault(fault, *(self.lane(detail, lane) for detail in details))

    def fault(self, fault: Fault, *details: Operand) -> None:
        living = self.living()
        self.escape_unless(self.any(living))
        self._raise_in(living, fault, details)

    def fault_if(self, test: Operand, fault: Fault, *details: Operand) -> None:
        if not is_wide(test.type):
            super().fault_if(test, fault, *details)
            return
        failing = self.both(self.living(), test)
        with self.when(self.any(failing), rarely=True):
            self._raise_in(failing, fault, details)

    # Memory at a different address in each lane

    def pointer(self, base: Operand, offset: Operand | int = 0) -> Operand:
        if is_wide(base.type) or (isinstance(offset, Operand) and is_wide(offset.type)):
            return self.binary("add", self.address(base), offset)
        return super().pointer(base, offset)

    def address(self, pointer: Operand) -> Operand:
        return pointer if is_wide(pointer.type) else super().address(pointer)

    def _lane_pointers(self, base: Operand, types: Sequence[str], offset: int) -> Iterator[Operand]:
        """Each lane's address for each word.

        Idle lanes point at the stack, which is quicker than masking them.
        """
        living, idle = self.living(), self.address(self.stack(INTEGER))
        for word_type in types:
            address = self.binary("add", base, offset)
            if is_wide(word_type):
                address = self.binary("add", address, self.binary("mul", LANE_NUMBERS, WORD))
            yield self.cast(self.select(living, address, idle), "ptr", "inttoptr")
            offset += WORD * lanes_of(word_type)

    def gather(self, pointers: Operand, word_type: str) -> Operand:
        vector = wide(word_type)
        name = f"llvm.masked.gather.{suffix(vector)}.v{LANES}p0"
        return self.call(vector, name, pointers, ALL, Operand(vector, "poison"))

    def load(
        self, base: Operand, types: Sequence[str], region: Hashable, offset: int = 0
    ) -> list[Operand]:
        if not is_wide(base.type):
            return super().load(base, types, region, offset)
        pointers = self._lane_pointers(base, types, offset)
        return [
            self.let(wide(t), f"freeze {self.gather(p, t)}")
            for p, t in zip(pointers, types, strict=True)
        ]

    def store(
        self, base: Operand, values: Sequence[Operand], region: Hashable, offset: int = 0
    ) -> None:
        if not is_wide(base.type):
            super().store(base, values, region, offset)
            return
        pointers = self._lane_pointers(base, [value.type for value in values], offset)
        for pointer, value in zip(pointers, map(self.widened, values), strict=True):
            self.call(
                "void", f"llvm.masked.scatter.{suffix(value.type)}.v{LANES}p0", value, pointer, ALL
            )

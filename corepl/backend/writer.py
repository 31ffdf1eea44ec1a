"""What the pieces of a program share, and the text of one LLVM function."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from corepl.backend.data import Address, Data, Word
from corepl.backend.layout import DOUBLE, INTEGER, Layouts
from corepl.backend.pieces import Piece
from corepl.backend.splitting import Split
from corepl.core.abi import ABI, ADDRESS_ARGUMENTS, WORD, Fault, float_bits
from corepl.core.effects import Effects
from corepl.core.ir import Function, Program, type_of, walk
from corepl.errors import Span
from corepl.runtime.bundle import DATA, Link

CONTEXT = "ptr %context"


class Operand(NamedTuple):
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def integer(number: int) -> Operand:
    return Operand(INTEGER, str(number))


def float_literal(number: float) -> Operand:
    return literal(float_bits(number), DOUBLE)


def zeros(types: Sequence[str]) -> list[Operand]:
    return [Operand(word_type, "zeroinitializer") for word_type in types]


def literal(word: Word, word_type: str = INTEGER) -> Operand:
    if isinstance(word, Address):
        address = f"getelementptr (i64, ptr @{DATA}, i64 {word.word})"
        return Operand(INTEGER, f"ptrtoint (ptr {address} to i64)")
    return Operand(DOUBLE, f"0x{word % (1 << 64):016X}") if word_type == DOUBLE else integer(word)


class Module:
    def __init__(self, program: Program, polls: bool, counts_work: bool) -> None:
        self.effects = Effects(program)
        self.layouts = Layouts(self.effects.written)
        # The flow classes of refs that another thread may set while this one reads them.
        self.published = {
            type_of(stmt.args[0]).find()
            for body in program.bodies()
            for stmt in walk(body)
            if stmt.op == "publish"
        }
        self.data = Data(self.layouts)
        self.polls, self.counts_work = polls, counts_work
        self.places: dict[Span | None, int] = {None: 0}
        self.global_offsets: dict[object, int] = {}
        self.global_words = 0
        self.external_offsets: dict[str, int] = {}
        self.split = Split(set(), set())
        self.pieces = [Piece(0)]
        self.piece = self.pieces[0]  # the one being written
        self._roots: dict[Function, Piece] = {}

    def piece_for(self, group: list[Function]) -> Piece:
        """The piece that exports a group, which is then due to be written."""
        if group[0] not in self._roots:
            self._roots[group[0]] = Piece(len(self.pieces), group)
            self.pieces.append(self._roots[group[0]])
        return self._roots[group[0]]

    def place(self, span: Span | None) -> int:
        return self.places.setdefault(span, len(self.places))

    def global_offset(self, owner: object, words: int) -> int:
        if owner not in self.global_offsets:
            self.global_offsets[owner] = WORD * self.global_words
            self.global_words += words
        return self.global_offsets[owner]


class Writer:
    """Writes one LLVM function.

    Mutable variables are stack slots, which LLVM turns into registers.
    """

    def __init__(self, module: Module) -> None:
        self.module, self.piece = module, module.piece
        self.layouts = module.layouts
        self.span: Span | None = None
        # Where faults go instead, in code that can be run again with its checks.
        self.retry_label: str | None = None
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._count = 0

    def finish(self, header: str) -> None:
        self.piece.definitions.append("\n".join([f"{header} {{", *self._slots, *self._lines, "}"]))

    @property
    def length(self) -> int:
        return len(self._lines)

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def let(self, result_type: str, instruction: str) -> Operand:
        name = self.name()
        self._lines.append(f"  {name} = {instruction}")
        return Operand(result_type, name)

    def binary(self, instruction: str, left: Operand, right: Operand | int) -> Operand:
        text = right.text if isinstance(right, Operand) else constant_like(left, str(right))
        compares = instruction[1:4] == "cmp"
        return self.let(
            retyped(left.type, "i1") if compares else left.type, f"{instruction} {left}, {text}"
        )

    def select(self, test: Operand, then: Operand, otherwise: Operand) -> Operand:
        return self.let(then.type, f"select {test}, {then}, {otherwise}")

    def fitted(self, value: Operand, wanted: str) -> Operand:
        """The value with as many lanes as the wanted type."""
        return value

    def cast(self, value: Operand, wanted: str, how: str = "bitcast") -> Operand:
        return value if value.type == wanted else self.let(wanted, f"{how} {value} to {wanted}")

    def call(self, result_type: str, name: str, *args: Operand, attributes: str = "") -> Operand:
        """Calls a function of LLVM or libc."""
        types = ", ".join(arg.type for arg in args)
        self.piece.declarations[f"declare {result_type} @{name}({types}) {attributes}"] = None
        instruction = f"call {result_type} @{name}({', '.join(map(str, args))})"
        if result_type == "void":
            self.do(instruction)
            return integer(0)
        return self.let(result_type, instruction)

    # What differs between models; see `pieces.py`

    def linked(self, link: Link, word_type: str = INTEGER) -> Operand:
        slot = self.piece.slot(link)
        return self.let(word_type, f"load {word_type}, {slot}, align 8, !invariant.load !{{}}")

    def of_model(self, word: Word) -> Operand:
        """An address in the model's data, or a position in one of its tables."""
        if self.piece.root is None:
            return literal(word)
        return self.linked(
            Link(0, WORD * word.word) if isinstance(word, Address) else Link(None, word)
        )

    def constant(self, word: Word, word_type: str) -> Operand:
        return self.of_model(word) if isinstance(word, Address) else literal(word, word_type)

    def place(self, span: Span | None) -> Operand:
        return self.of_model(self.module.place(span)) if span else integer(0)

    # Control

    def label(self) -> str:
        return self.name("b")

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def jump(self, label: str, metadata: str = "") -> None:
        self.do(f"br label %{label}{metadata}")

    def branch(self, test: Operand, then: str, otherwise: str, rarely: bool = False) -> None:
        self.do(f"br {test}, label %{then}, label %{otherwise}{', !prof !1' if rarely else ''}")

    @contextmanager
    def when(self, test: Operand, rarely: bool = False) -> Iterator[None]:
        inside, after = self.label(), self.label()
        self.branch(test, inside, after, rarely)
        self.start(inside)
        yield
        self.jump(after)
        self.start(after)

    @contextmanager
    def counting(
        self, count: Operand, plain: bool = False, in_pairs: bool = False, masked: bool = False
    ) -> Iterator[Operand]:
        counter = self.variables([integer(0)])
        head, body, after = self.label(), self.label(), self.label()
        self.jump(head)
        self.start(head)
        (index,) = self.read(counter)
        self.branch(self.binary("icmp slt", index, count), body, after)
        self.start(body)
        yield index
        self.assign(counter, [self.binary("add nuw nsw", index, 1)])
        vector_mark = self.piece.masked_loop() if masked else ""
        self.jump(head, self.piece.plain_loop(in_pairs) if plain else vector_mark)
        self.start(after)

    def stop(self, instruction: str = "unreachable") -> None:
        """Ends the block; what is written next is never reached."""
        self.do(instruction)
        self.start(self.label())

    def blame(self) -> None:
        """Takes for this line the faults of what follows, if that has no lines of its own."""
        if self.span:
            self.set("faultPlace", self.place(self.span))

    def fault(self, fault: Fault, *details: Operand) -> None:
        if self.retry_label:
            self.stop(f"br label %{self.retry_label}")
            return
        padded = [*details, integer(0), integer(0), integer(0)][:3]
        where = self.place(self.span)
        self.do(f"call void @fault({CONTEXT}, i64 {fault}, {where}, {', '.join(map(str, padded))})")
        self.stop()

    def fault_if(self, test: Operand, fault: Fault, *details: Operand) -> None:
        with self.when(test, rarely=True):
            self.fault(fault, *details)

    # Memory

    def stack(self, content: str) -> Operand:
        name = self.name()
        self._slots.append(f"  {name} = alloca {content}")
        return Operand("ptr", name)

    def slots(self, types: Sequence[str]) -> list[Operand]:
        return [Operand(slot_type, self.stack(slot_type).text) for slot_type in types]

    def variables(self, initial: Sequence[Operand]) -> list[Operand]:
        slots = self.slots([value.type for value in initial])
        self.assign(slots, initial)
        return slots

    def assign(self, slots: Sequence[Operand], values: Sequence[Operand]) -> None:
        for slot, value in zip(slots, values, strict=True):
            self.do(f"store {self.fitted(value, slot.type)}, ptr {slot.text}")

    def read(self, slots: Sequence[Operand]) -> list[Operand]:
        return [self.let(slot.type, f"load {slot.type}, ptr {slot.text}") for slot in slots]

    def pointer(self, base: Operand, offset: Operand | int = 0) -> Operand:
        base = self.cast(base, "ptr", "inttoptr")
        if offset == 0:
            return base
        step = integer(offset) if isinstance(offset, int) else offset
        return self.let("ptr", f"getelementptr inbounds i8, {base}, {step}")

    def address(self, pointer: Operand) -> Operand:
        return self.cast(pointer, INTEGER, "ptrtoint")

    def load(
        self, base: Operand, types: Sequence[str], region: Hashable, offset: int = 0
    ) -> list[Operand]:
        base, values = self.pointer(base), []
        for word_type in types:
            source = self.pointer(base, offset)
            tag = self.piece.region(region)
            values.append(self.let(word_type, f"load {word_type}, {source}, align 8{tag}"))
            offset += WORD * lanes_of(word_type)
        return values

    def store(
        self, base: Operand, values: Sequence[Operand], region: Hashable, offset: int = 0
    ) -> None:
        base = self.pointer(base)
        for value in values:
            self.do(
                f"store {value}, {self.pointer(base, offset)}, align 8{self.piece.region(region)}"
            )
            offset += WORD * lanes_of(value.type)

    def spill(self, values: Sequence[Operand]) -> Operand:
        """The address of a copy on the stack."""
        area = self.stack(f"[{sum(lanes_of(value.type) for value in values)} x i64]")
        self.store(area, values, None)
        return area

    def get(self, field: str, word_type: str = INTEGER) -> Operand:
        return self.load(Operand("ptr", "%context"), [word_type], field, ABI[f"context.{field}"])[0]

    def set(self, field: str, value: Operand) -> None:
        self.store(Operand("ptr", "%context"), [value], field, ABI[f"context.{field}"])

    def service(self, name: str, *args: Operand) -> Operand:
        """Calls the driver or the engine."""
        padded = [*map(self.address, args), *[integer(0)] * (ADDRESS_ARGUMENTS - len(args))]
        function = self.pointer(self.get(name))
        return self.let(
            INTEGER, f"call i64 {function.text}({CONTEXT}, {', '.join(map(str, padded))})"
        )


def lanes_of(word_type: str) -> int:
    return int(word_type[1:].split()[0]) if word_type[0] == "<" else 1


def retyped(word_type: str, element: str) -> str:
    """The type of `element`s that has as many lanes as `word_type`."""
    return f"<{lanes_of(word_type)} x {element}>" if word_type[0] == "<" else element


def element_of(word_type: str) -> str:
    return word_type[:-1].split()[-1] if word_type[0] == "<" else word_type


def constant_like(value: Operand, text: str) -> str:
    return f"splat ({element_of(value.type)} {text})" if value.type[0] == "<" else text

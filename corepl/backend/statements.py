"""Lowers the statements that have no blocks. A value is the list of its words."""

from collections.abc import Sequence

from corepl.backend.arithmetic import ARITHMETIC, arithmetic, intrinsic, next_random
from corepl.backend.heap import Heap, Value
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.overflow import count_overflows, is_excused, marked
from corepl.backend.writer import CONTEXT, Operand, Writer, integer, zeros
from corepl.core.abi import ABI, WORD, Fault
from corepl.core.ir import Atom, Const, Stmt, Var, type_of
from corepl.core.overflow import MARKS_MISTAKES
from corepl.core.primitives import CONTRACTED, LOOSE

INFINITY = Operand(DOUBLE, "0x7FF0000000000000")
MINUS_INFINITY = Operand(DOUBLE, "0xFFF0000000000000")
ZERO = Operand(DOUBLE, "0.0")
_RANDOM_STATE = ("random0", "random1", "random2", "random3")


class Statements:
    in_lanes = False

    def __init__(self, out: Writer) -> None:
        self.out, self.layouts, self.heap = out, out.layouts, Heap(out)
        self.values: dict[Var, Value] = {}
        # While set, weights are added to these in turn, unchecked; some are replaced by a term.
        self.weight_sums: list[Operand] | None = None
        self.weight_terms: dict[Stmt, Atom] = {}
        self.float_flags = ""
        # Whether any NaN made here can only reach a weight, and so cause a second, checked pass.
        self.retries_on_nan = False

    def value(self, atom: Atom) -> Value:
        if type(atom) is Var:
            return self.values[atom]
        assert type(atom) is Const
        words = self.out.module.data.constant(atom.value, atom.type)
        return list(map(self.out.constant, words, self.layouts.words(atom.type)))

    def flat(self, atoms: list[Atom]) -> Value:
        return [word for atom in atoms for word in self.value(atom)]

    def word_types(self, atoms: Sequence[Atom]) -> list[str]:
        return [word for atom in atoms for word in self.layouts.words(type_of(atom))]

    def bind(self, variables: list[Var], words: Value) -> None:
        start = 0
        for var in variables:
            end = start + len(self.layouts.words(var.type))
            self.values[var] = words[start:end]
            start = end

    def truth(self, atom: Atom) -> Operand:
        return self.out.binary("icmp ne", self.value(atom)[0], 0)

    def as_word(self, value: Operand) -> Operand:
        return self.out.cast(value, INTEGER, "zext") if "i1" in value.type else value

    def lower(self, stmt: Stmt) -> None:
        self.out.span = stmt.span
        args = list(map(self.value, stmt.args))
        if stmt.op in ARITHMETIC:
            words = [self.number(stmt, [arg[0] for arg in args])]
            if stmt.attr == MARKS_MISTAKES and self.needs_marking(stmt.op, args[0][0]):
                words = [marked(self.out, stmt.op, args[0][0], words[0])]
        else:
            words = getattr(self, f"op_{stmt.op}")(stmt, *args) or []
        self.bind(stmt.results, words)

    def number(self, stmt: Stmt, args: Value) -> Operand:
        if stmt.op in ("divi", "modi"):
            self.out.fault_if(self.out.binary("icmp eq", args[1], 0), Fault.DIVISION)
        return self.as_word(arithmetic(self.out, stmt.op, args, self.flags(stmt)))

    def needs_marking(self, op: str, operand: Operand) -> bool:
        return not self.retries_on_nan

    def flags(self, stmt: Stmt) -> str:
        if stmt.attr != LOOSE:
            return "contract" if stmt.attr == CONTRACTED else self.float_flags
        return "contract" if self.weight_sums is None else "contract reassoc nsz arcp"

    # Records and variants

    def op_opaque(self, stmt: Stmt, value: Value) -> Value:
        return value

    def op_record(self, stmt: Stmt, *fields: Value) -> Value:
        return [word for field in fields for word in field]

    def op_project(self, stmt: Stmt, record: Value) -> Value:
        return record[self.layouts.field_range(type_of(stmt.args[0]), stmt.attr)]

    def op_update(self, stmt: Stmt, record: Value, *fields: Value) -> Value:
        updated = list(record)
        for label, field in zip(stmt.attr, fields, strict=True):
            updated[self.layouts.field_range(stmt.results[0].type, label)] = field
        return updated

    def op_construct(self, stmt: Stmt, payload: Value) -> Value:
        variant = stmt.results[0].type
        words = [integer(self.layouts.tag(variant, stmt.attr)), *payload]
        types = self.layouts.union_words(variant)
        if self.layouts.is_boxed(variant):
            return [self.heap.box(variant, words, len(types))]
        return [*map(self.out.cast, words, types), *zeros(types[len(words) :])]

    def op_is(self, stmt: Stmt, value: Value) -> Value:
        variant = type_of(stmt.args[0])
        if stmt.attr not in variant.parts or len(variant.parts) == 1:
            return [integer(int(stmt.attr in variant.parts))]
        tag = value[0]
        if self.layouts.is_boxed(variant):
            (tag,) = self.out.load(value[0], [INTEGER], variant.find(), WORD)
        return [self.as_word(self.out.binary("icmp eq", tag, self.layouts.tag(variant, stmt.attr)))]

    def op_payload(self, stmt: Stmt, value: Value) -> Value:
        variant, types = type_of(stmt.args[0]), self.word_types(stmt.results)
        if self.layouts.is_boxed(variant):
            return self.out.load(value[0], types, variant.find(), 2 * WORD)
        return list(map(self.out.cast, value[1:], types))

    # Sequences

    def op_sequence(self, stmt: Stmt, *items: Value) -> Value:
        container = stmt.results[0].type
        sequence = self.heap.new_sequence(container, integer(len(items)))
        self.heap.write(container, sequence, integer(0), self.op_record(stmt, *items))
        return sequence

    def op_length(self, stmt: Stmt, sequence: Value) -> Value:
        return sequence[2:]

    def op_get(self, stmt: Stmt, sequence: Value, index: Value) -> Value:
        outside = self.out.binary("icmp uge", index[0], sequence[2])
        self.out.fault_if(outside, Fault.INDEX, index[0], sequence[2])
        return self.op_itemAt(stmt, sequence, index)

    def op_itemAt(self, stmt: Stmt, sequence: Value, index: Value) -> Value:
        return self.heap.read(type_of(stmt.args[0]), sequence, index[0])

    def op_slice(self, stmt: Stmt, sequence: Value, start: Value, count: Value) -> Value:
        return [sequence[0], self.out.binary("add", sequence[1], start[0]), count[0]]

    def op_cons(self, stmt: Stmt, item: Value, rest: Value) -> Value:
        longer = self.heap.extended(stmt.results[0].type, rest, integer(1), at_front=True)
        self.heap.write(stmt.results[0].type, longer, integer(0), item)
        return longer

    def op_snoc(self, stmt: Stmt, rest: Value, item: Value) -> Value:
        longer = self.heap.extended(stmt.results[0].type, rest, integer(1), at_front=False)
        self.heap.write(stmt.results[0].type, longer, rest[2], item)
        return longer

    def op_concat(self, stmt: Stmt, left: Value, right: Value) -> Value:
        return self.heap.concat(stmt.results[0].type, left, right)

    def op_recall(self, stmt: Stmt, sequence: Value) -> Value:
        return [self.heap.recall(type_of(stmt.args[0]), sequence)]

    def op_remember(self, stmt: Stmt, sequence: Value, number: Value) -> None:
        self.heap.remember(type_of(stmt.args[0]), sequence, number[0])

    def op_tally(self, stmt: Stmt, sequence: Value) -> Value:
        out = self.out
        buffer, length = out.service("tally", *sequence), out.variables([integer(0)])
        with out.when(out.binary("icmp ne", buffer, 0)):
            out.assign(length, self.heap.whole(buffer)[2:])
        return [buffer, integer(0), *out.read(length)]

    # Cells

    def op_ref(self, stmt: Stmt, content: Value) -> Value:
        return [self.heap.box(stmt.results[0].type, content, len(content))]

    def op_deref(self, stmt: Stmt, cell: Value) -> Value:
        if type_of(stmt.args[0]).find() in self.out.module.published:
            # What it points to must be seen as the other thread left it.
            return self.op_atomicLoad(stmt, [self.out.binary("add", cell[0], WORD)])
        return self.out.load(
            cell[0], self.word_types(stmt.results), type_of(stmt.args[0]).find(), WORD
        )

    def op_modref(self, stmt: Stmt, cell: Value, content: Value) -> None:
        self.out.store(cell[0], content, type_of(stmt.args[0]).find(), WORD)
        self.heap.barrier(type_of(stmt.args[0]), cell[0], is_buffer=False)

    def op_publish(self, stmt: Stmt, cell: Value, content: Value) -> None:
        descriptor = self.heap.descriptor(type_of(stmt.args[1]))
        self.out.service("publish", cell[0], content[0], descriptor)

    def op_oneByOne(self, stmt: Stmt) -> None:
        """Writes nothing: the statement only marks a model as unfit for lanes."""

    op_seldom = op_oneByOne

    def op_inLanes(self, stmt: Stmt) -> Value:
        return [integer(int(self.in_lanes))]

    def op_sameRef(self, stmt: Stmt, first: Value, second: Value) -> Value:
        return [self.as_word(self.out.binary("icmp eq", first[0], second[0]))]

    def op_thaw(self, stmt: Stmt, sequence: Value) -> Value:
        return self.heap.copied(stmt.results[0].type, sequence)[:1]

    def op_freeze(self, stmt: Stmt, buffer: Value) -> Value:
        return self.heap.copied(stmt.results[0].type, self.heap.whole(buffer[0]))

    def op_bufferLength(self, stmt: Stmt, buffer: Value) -> Value:
        return self.heap.whole(buffer[0])[2:]

    def op_bufferGet(self, stmt: Stmt, buffer: Value, index: Value) -> Value:
        return self.op_itemAt(stmt, [buffer[0], integer(0)], index)

    def op_bufferSet(self, stmt: Stmt, buffer: Value, index: Value, item: Value) -> None:
        self.heap.write(type_of(stmt.args[0]), [buffer[0], integer(0)], index[0], item)
        self.heap.barrier(type_of(stmt.args[0]), buffer[0], is_buffer=True)

    # Values computed before the particles start

    def _global(self, owner: object, words: int) -> Operand:
        out = self.out
        return out.pointer(out.get("globals"), out.of_model(out.module.global_offset(owner, words)))

    def store_global(self, owner: object, value: Value) -> None:
        self.out.store(self._global(owner, len(value)), value, "global")

    def op_setGlobal(self, stmt: Stmt, value: Value) -> None:
        self.store_global(stmt.attr, value)

    def load_global(self, owner: object, types: Sequence[str]) -> Value:
        return self.out.load(self._global(owner, len(types)), types, "global")

    def op_getGlobal(self, stmt: Stmt) -> Value:
        return self.load_global(stmt.attr, self.layouts.words(stmt.results[0].type))

    op_once = op_getGlobal

    def op_external(self, stmt: Stmt) -> Value:
        out = self.out
        offset = out.of_model(out.module.external_offsets[stmt.attr.name])
        return out.load(
            out.pointer(out.get("externals"), offset), self.word_types(stmt.results), None
        )

    # The particle

    def op_fail(self, stmt: Stmt, message: Value) -> Value:
        self.out.fault(Fault.ERROR, *message)
        return zeros(self.word_types(stmt.results))

    def op_weight(self, stmt: Stmt, amount: Value) -> None:
        if self.weight_sums is None:
            self.add_checked(stmt, amount[0])
            return
        total, *others = self.out.read(self.weight_sums)
        (term,) = self.value(self.weight_terms.get(stmt, stmt.args[0]))
        self.out.assign(self.weight_sums, [*others, self.added(total, term)])

    def added(self, total: Operand, term: Operand) -> Operand:
        return self.out.binary("fadd reassoc nsz contract", total, term)

    def add_checked(self, stmt: Stmt, amount: Operand) -> None:
        out = self.out
        before = out.get("weight", DOUBLE)
        after = out.variables([out.binary("fadd contract", before, amount)])
        (total,) = out.read(after)
        with out.when(self.is_not_finite(total), rarely=True):
            if stmt.attr:
                self.end_overflowed(stmt, total, out.binary("fcmp ueq", total, INFINITY))
            operands = f"{CONTEXT}, {before}, {total}, {out.place(stmt.span)}"
            out.assign(after, [out.let(DOUBLE, f"call double @extreme({operands})")])
        out.set("weight", out.read(after)[0])

    def op_suspect(self, stmt: Stmt, _: Value, number: Value) -> None:
        # Code that skips its checks is run again with them.
        if stmt.attr and not self.out.retry_label:
            self.end_overflowed(stmt, number[0], Operand("i1", "true"))

    def end_overflowed(self, stmt: Stmt, number: Operand, is_invalid: Operand) -> None:
        """Ends the run with weight zero if the statement's `Excuse` covers the number."""
        out = self.out
        excused = out.binary("and", is_invalid, is_excused(out, stmt.attr, number, self.value))
        is_alive = out.binary("fcmp one", out.get("weight", DOUBLE), MINUS_INFINITY)
        with out.when(out.binary("and", is_alive, excused)):
            count_overflows(out, integer(1))
            out.set("weight", MINUS_INFINITY)
            out.set("weighing", integer(0))
            out.fault(Fault.OVERFLOW)

    def is_not_finite(self, number: Operand) -> Operand:
        return self.out.binary("fcmp uge", intrinsic(self.out, "fabs", number), INFINITY)

    def op_arrive(self, stmt: Stmt) -> None:
        self.out.set("checkpoint", self.out.place(stmt.span))

    def op_randomBits(self, stmt: Stmt) -> Value:
        bits, state = next_random(self.out, list(map(self.out.get, _RANDOM_STATE)))
        for field, word in zip(_RANDOM_STATE, state, strict=True):
            self.out.set(field, word)
        return [bits]

    def op_reseed(self, stmt: Stmt, seed: Value) -> None:
        self.out.service("reseed", seed[0])

    def op_getStore(self, stmt: Stmt) -> Value:
        return [self.out.get("store")]

    def op_setStore(self, stmt: Stmt, store: Value) -> None:
        self.out.set("store", store[0])

    def op_isCrowded(self, stmt: Stmt) -> Value:
        # Once the common prefix has drawn, its work will be thrown away.
        out = self.out
        start = out.get("prefixRandom")
        has_drawn = out.binary("icmp ne", out.get("random0"), start)
        is_wasted = out.binary("and", out.binary("icmp ne", start, 0), has_drawn)
        return [out.binary("or", out.get(stmt.op), self.as_word(is_wasted))]

    op_isFiltered = op_isCrowded

    def op_freshInt(self, stmt: Stmt) -> Value:
        fresh = self.out.get("fresh")
        self.out.set("fresh", self.out.binary("add", fresh, ABI["context.freshStep"]))
        return [fresh]

    # The tape of a gradient run

    def _on_tape(self, word: Value) -> Operand:
        tape = self.out.get("tape", "ptr")
        return self.out.let("ptr", f"getelementptr inbounds {INTEGER}, {tape}, {word[0]}")

    def op_readTape(self, stmt: Stmt, word: Value) -> Value:
        return self.out.load(self._on_tape(word), self.word_types(stmt.results), stmt.attr)

    def op_writeTape(self, stmt: Stmt, value: Value, word: Value) -> None:
        self.out.store(self._on_tape(word), value, stmt.attr)

    def op_columnLength(self, stmt: Stmt) -> Value:
        return [self.out.get(stmt.op)]

    op_readTapeInt, op_writeTapeInt, op_isLocating = op_readTape, op_writeTape, op_columnLength

    # The engine's services

    def _ask_host(self, stmt: Stmt, argument: Value) -> None:
        out = self.out
        name = out.of_model(out.module.data.c_string(stmt.attr))
        layout = out.of_model(self.layouts.number(type_of(stmt.args[0])))
        place = out.place(stmt.span)
        failed = out.service("host", name, layout, out.spill(argument), place)
        out.fault_if(out.binary("icmp ne", failed, 0), Fault.HOST)

    def op_host(self, stmt: Stmt, argument: Value) -> Value:
        self._ask_host(stmt, argument)
        return self.heap.whole(self.out.get("outBuffer"))

    op_pureHost = op_host

    def op_hostFloat(self, stmt: Stmt, argument: Value) -> Value:
        self._ask_host(stmt, argument)
        return [self.out.get("outBuffer", DOUBLE)]

    # Raw memory, for the driver

    def op_context(self, stmt: Stmt) -> Value:
        return [self.out.address(Operand("ptr", "%context"))]

    def op_peek(self, stmt: Stmt, base: Value, offset: Value) -> Value:
        return self.out.load(
            self.out.pointer(base[0], offset[0]), self.word_types(stmt.results), None
        )

    def op_poke(self, stmt: Stmt, base: Value, offset: Value, value: Value) -> None:
        self.out.store(self.out.pointer(base[0], offset[0]), value, None)

    op_peekFloat = op_peekBool = op_peek
    op_pokeFloat = op_pokeBool = op_poke

    def op_spill(self, stmt: Stmt, value: Value) -> Value:
        return [self.out.address(self.out.spill(value))]

    def op_peekItem(self, stmt: Stmt, _: Value, address: Value) -> Value:
        return self.out.load(address[0], self.word_types(stmt.results), None)

    def op_atomicLoad(self, stmt: Stmt, address: Value) -> Value:
        source = self.out.pointer(address[0])
        return [self.out.let(INTEGER, f"load atomic i64, {source} acquire, align 8")]

    def op_atomicStore(self, stmt: Stmt, address: Value, value: Value) -> None:
        self.out.do(f"store atomic {value[0]}, {self.out.pointer(address[0])} release, align 8")

    def op_atomicAdd(self, stmt: Stmt, address: Value, amount: Value) -> Value:
        target = self.out.pointer(address[0])
        return [self.out.let(INTEGER, f"atomicrmw add {target}, {amount[0]} acq_rel")]

    def op_atomicSwapIf(self, stmt: Stmt, address: Value, old: Value, new: Value) -> Value:
        out = self.out
        exchange = f"cmpxchg {out.pointer(address[0])}, {old[0]}, {new[0]} acq_rel acquire"
        return [self.as_word(out.let("i1", f"extractvalue {out.let('{i64, i1}', exchange)}, 1"))]

    def op_callAddress(self, stmt: Stmt, *args: Value) -> Value:
        operands = ", ".join(str(arg[0]) for arg in args)
        return [self.out.let(INTEGER, f"call i64 @guarded({operands})")]

    def op_raise(self, stmt: Stmt, *args: Value) -> None:
        self.out.do(f"call void @fault({CONTEXT}, {', '.join(str(arg[0]) for arg in args)})")
        self.out.stop()

    def op_callNamed(self, stmt: Stmt, *args: Value) -> Value:
        return [self.out.call(INTEGER, stmt.attr, *(arg[0] for arg in args))]

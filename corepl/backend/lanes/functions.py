"""Lowers statements, branches, loops and calls for all lanes at once."""

from collections.abc import Callable, Sequence

from corepl.backend.arithmetic import ARITHMETIC, LIBM, PURE, next_random
from corepl.backend.functions import Functions
from corepl.backend.heap import Collector, Value
from corepl.backend.lanes.forms import Declined, Forms, is_wide, wide
from corepl.backend.lanes.heap import LaneHeap, Resetter
from corepl.backend.lanes.numbers import math_block, wide_arithmetic
from corepl.backend.lanes.writer import ALL, LANE_NUMBERS, MASK, NONE, LaneWriter
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.overflow import count_overflows, is_excused
from corepl.backend.statements import INFINITY, MINUS_INFINITY, ZERO
from corepl.backend.writer import Operand, integer, zeros
from corepl.core.abi import ABI, WORD, Fault
from corepl.core.ir import Atom, Block, Const, Function, Stmt, type_of, walk
from corepl.core.primitives import DRAW, FAULT, VECTOR_MATH, WEIGHT

_WITHOUT_MEMORY = frozenset({"record", "project", "update", "opaque", "length", "slice", "if"})
_SUPPORTED = (
    ARITHMETIC
    | _WITHOUT_MEMORY
    | {"construct", "is", "payload", "for", "create", "call", "fail", "weight", "arrive"}
    | {"sequence", "get", "itemAt", "recall", "remember", "tally", "ref", "deref", "modref"}
    | {"thaw", "freeze", "bufferLength", "bufferGet", "bufferSet"}
    | {"getGlobal", "once", "randomBits", "inLanes", "suspect"}
)
_COSTLY = frozenset({*LIBM, *VECTOR_MATH, "pow", "sin", "cos", "divi", "modi", "roundfi"})
# Up to this many cheap statements are run for all lanes rather than skipped by a branch.
_MOST_SPECULATED = 12
# LLVM may then move a call out of a loop, even from under a branch.
_PURE_MATH = f"inlinehint {PURE}"
_CONTEXT = Operand("ptr", "%context")
_MASK_PARAMETER = Operand(MASK, "%mask")


def _is_cheap(stmt: Stmt) -> bool:
    inside = [inner for block in stmt.blocks for inner in walk(block)]
    ops = {inner.op for inner in inside}
    return len(inside) <= _MOST_SPECULATED and ops <= (ARITHMETIC | _WITHOUT_MEMORY) - _COSTLY


class LaneFunctions(Functions):
    in_lanes = True
    out: LaneWriter
    heap: LaneHeap

    def __init__(self, forms: Forms) -> None:
        super().__init__(LaneWriter(forms.module), forms.graph)
        self.forms, self.heap = forms, LaneHeap(self.out, forms)
        self._loop_mask: list[Operand] = []  # the lanes that go round a masked loop again
        self._loop_results: list[Operand] = []

    def word_types(self, atoms: Sequence[Atom]) -> list[str]:
        return [word for atom in atoms for word in self.forms.of(atom)]

    def value(self, atom: Atom) -> Value:
        if type(atom) is Const and self.forms.reaches_lanes(atom.type):
            raise Declined
        return super().value(atom)

    def lower(self, stmt: Stmt) -> None:
        if stmt.op not in _SUPPORTED:
            raise Declined
        if stmt.op in ("construct", "is", "payload"):
            variant = stmt.results[0] if stmt.op == "construct" else stmt.args[0]
            if self.layouts.is_boxed(type_of(variant)) and self.forms.has_lanes(type_of(variant)):
                raise Declined
        super().lower(stmt)

    def number(self, stmt: Stmt, args: Value) -> Operand:
        out = self.out
        if not any(is_wide(arg.type) for arg in args):
            return super().number(stmt, args)
        if stmt.op in VECTOR_MATH:
            return out.let(
                args[0].type, f"call fastcc {args[0].type} {self._math(stmt.op)}({args[0]})"
            )
        return self.as_word(wide_arithmetic(out, stmt.op, out.alike(*args), self.flags(stmt)))

    def needs_marking(self, op: str, operand: Operand) -> bool:
        """The library's functions for vectors mark mistakes themselves."""
        is_marked = op in VECTOR_MATH and is_wide(operand.type)
        return not is_marked and super().needs_marking(op, operand)

    def _math(self, name: str) -> str:
        if name not in self.forms.math:
            body, code = math_block(name, self.forms.program.library), LaneFunctions(self.forms)
            argument = Operand(wide(DOUBLE), "%x")
            code.bind(body.params, [argument])
            code.out.do(f"ret {code.block(body)[0]}")
            symbol = self.forms.math[name] = f"@{name}.lanes"
            code.out.finish(
                f"define internal fastcc {argument.type} {symbol}({argument}) {_PURE_MATH}"
            )
        return self.forms.math[name]

    # Data

    def op_payload(self, stmt: Stmt, value: Value) -> Value:
        """Reads a constructor's payload. A union's word is a vector if it is one in any case."""
        types = self.word_types(stmt.results)
        if self.layouts.is_boxed(type_of(stmt.args[0])):
            return self.out.load(value[0], self.layouts.words(stmt.results[0].type), None, 2 * WORD)
        words = super().op_payload(stmt, value)
        return [
            w if is_wide(t) else self.out.fitted(w, t) for w, t in zip(words, types, strict=True)
        ]

    def op_tally(self, stmt: Stmt, sequence: Value) -> Value:
        if any(is_wide(word.type) for word in sequence) or self.forms.has_lanes(
            type_of(stmt.args[0])
        ):
            return zeros([INTEGER] * 3)
        return super().op_tally(stmt, sequence)

    def op_ref(self, stmt: Stmt, content: Value) -> Value:
        return [self.heap.new_cell(stmt.results[0].type, content)]

    def op_deref(self, stmt: Stmt, cell: Value) -> Value:
        container = type_of(stmt.args[0])
        return self.out.load(cell[0], self.heap.item_types(container), container.find(), WORD)

    def op_modref(self, stmt: Stmt, cell: Value, content: Value) -> None:
        self.heap.overwrite(type_of(stmt.args[0]), self.out.pointer(cell[0], WORD), content)

    def op_bufferSet(self, stmt: Stmt, buffer: Value, index: Value, item: Value) -> None:
        container = type_of(stmt.args[0])
        target = self.heap.item_pointer(container, [buffer[0], integer(0)], index[0])
        self.heap.overwrite(container, target, item)

    def op_thaw(self, stmt: Stmt, sequence: Value) -> Value:
        return self.heap.copy(type_of(stmt.args[0]), sequence, stmt.results[0].type)[:1]

    def op_freeze(self, stmt: Stmt, buffer: Value) -> Value:
        return self.heap.copy(
            type_of(stmt.args[0]), self.heap.whole(buffer[0]), stmt.results[0].type
        )

    # Draws and weights

    def op_randomBits(self, stmt: Stmt) -> Value:
        out, offset = self.out, ABI["context.laneRandom"]
        bits, state = next_random(
            out, out.load(_CONTEXT, [wide(INTEGER)] * 4, "laneRandom", offset)
        )
        out.store(_CONTEXT, state, "laneRandom", offset)
        return [bits]

    def new_sums(self) -> list[Operand]:
        # Two, so that each addition need not wait for the last.
        return self.out.zeroed_slots([wide(DOUBLE)] * 2)

    def added(self, total: Operand, term: Operand) -> Operand:
        return self.out.select(self.out.mask, super().added(total, term), total)

    def _with(self, amount: Operand) -> tuple[Operand, Operand]:
        """The new weights, and the lanes in which they have stopped being finite."""
        out = self.out
        living, before = out.living(), out.weights()
        after = out.select(living, out.binary("fadd contract", before, amount), before)
        return after, out.both(living, self.is_not_finite(after))

    def add_unchecked(self, amount: Operand) -> None:
        after, extreme = self._with(amount)
        with self.out.when(self.out.any(extreme), rarely=True):
            self.out.stop(f"br label %{self.out.retry_label}")
        self.out.set("laneWeights", after)

    def add_checked(self, stmt: Stmt, amount: Operand) -> None:
        out = self.out
        after, extreme = self._with(amount)
        kept = out.variables([after])
        with out.when(out.any(extreme), rarely=True):
            if stmt.attr:
                self.end_overflowed(stmt, after, out.binary("fcmp ueq", after, INFINITY))
                after = out.select(out.living(), after, out.weights())
                out.assign(kept, [after])
            out.fault_if(out.binary("fcmp uno", after, ZERO), Fault.NAN_WEIGHT)
            out.fault_if(out.binary("fcmp oeq", after, INFINITY), Fault.INFINITE_WEIGHT)
            out.set("diedAt", out.place(stmt.span))
            out.set("laneWeights", after)
            out.escape_if_all_dead()
        out.set("laneWeights", out.read(kept)[0])

    def end_overflowed(self, stmt: Stmt, number: Operand, is_invalid: Operand) -> None:
        out = self.out
        excused = out.binary("and", is_invalid, is_excused(out, stmt.attr, number, self.value))
        ending = out.both(out.living(), excused)
        with out.when(out.any(ending)):
            count_overflows(out, out.call(INTEGER, "llvm.ctpop.i64", out.bits(ending)))
            out.set("laneWeights", out.select(ending, MINUS_INFINITY, out.weights()))

    # Branches and loops

    def op_if(self, stmt: Stmt, test_word: Value) -> Value:
        out, test = self.out, self.truth(stmt.args[0])
        if _is_cheap(stmt):
            sides = [self.block(block) for block in stmt.blocks]
            return [
                out.select(test, then, otherwise) for then, otherwise in zip(*sides, strict=True)
            ]
        if not is_wide(test.type):
            return super().op_if(stmt, test_word)
        results = out.zeroed_slots(self.word_types(stmt.results))
        for taken, block in zip((test, out.negated(test)), stmt.blocks, strict=True):
            mask = out.both(out.mask, taken)
            if block.stmts:
                with out.masked(mask):
                    out.assign_where(taken, results, self.block(block))
            else:
                out.assign_where(taken, results, self.flat(block.results))
        self._escape_if_it_killed_all(stmt)
        return out.read(results)

    def op_for(self, stmt: Stmt, count: Value, *initial: Value) -> Value:
        results = super().op_for(stmt, count, *initial)
        if is_wide(count[0].type):
            self._escape_if_it_killed_all(stmt)
        return results

    def op_create(self, stmt: Stmt, count: Value) -> Value:
        sequence = super().op_create(stmt, count)
        if is_wide(count[0].type):
            self._escape_if_it_killed_all(stmt)
        return sequence

    def _escape_if_it_killed_all(self, masked: Stmt) -> None:
        if self.weight_sums is None and self.out.module.effects.of(masked) & WEIGHT:
            self.out.escape_if_all_dead()

    def collector(self, bodies: list[Block]) -> Collector | None:
        return Resetter(self.heap) if any(map(self.graph.allocates, bodies)) else None

    def repeat(self, count: Operand, plain: bool, body: Callable[[Operand], None]) -> None:
        out = self.out
        # The two sums swap places each round, which costs nothing over a pair of rounds.
        in_pairs = self.weight_sums is not None and not is_wide(count.type)
        with out.counting(self.heap.longest(count), plain=True, in_pairs=in_pairs) as index:
            if is_wide(count.type):
                with out.masked(out.both(out.mask, out.binary("icmp slt", index, count))):
                    body(index)
            else:
                if plain:
                    out.escape_if_all_dead()
                body(index)

    def carry(self, slots: list[Operand], values: Value, count: Operand) -> None:
        self.out.assign_where(self.out.mask if is_wide(count.type) else ALL, slots, values)

    # Calls

    def op_call(self, stmt: Stmt, *args: Value) -> Value:
        out, words = self.out, [word for value in args for word in value]
        if stmt in self.jumps and self._loop_mask:
            slots = iter(self.entries[stmt.attr].parameters)
            for param, value in zip(stmt.attr.body.params, args, strict=True):
                # A union that does not vary may be read from any lane, even one that has left.
                mask = out.mask if self.forms.varies(param) else ALL
                out.assign_where(mask, [next(slots) for _ in value], value)
            out.assign(self._loop_mask, [out.binary("or", out.read(self._loop_mask)[0], out.mask)])
            return zeros(self.word_types(stmt.results))
        if stmt in self.jumps:
            out.escape_if_all_dead()
            return super().op_call(stmt, *args)
        if self.forms.runs_lane_by_lane(stmt.attr):
            return self._call_by_lane(stmt, words)
        results = self.call(stmt.attr, words, out.mask)
        if out.module.effects.of_function(stmt.attr) & FAULT or stmt.attr in self.graph.recursive:
            out.escape_if_all_dead()
        return results

    def _call_by_lane(self, stmt: Stmt, words: Value) -> Value:
        out, single = self.out, Functions(self.out, self.graph)
        living = out.living()
        out.escape_unless(out.any(living))
        draws = out.module.effects.of_function(stmt.attr) & DRAW
        if not draws and not any(is_wide(word.type) for word in words):
            return single.call(stmt.attr, words)
        results = out.zeroed_slots(self.word_types(stmt.results))
        with out.each_lane(living) as lane:
            given = single.call(stmt.attr, [out.lane(word, lane) for word in words])
            # Idle lanes too, since a word that all lanes share may be read from any of them.
            taking = out.binary(
                "or", out.binary("icmp eq", LANE_NUMBERS, lane), out.negated(living)
            )
            out.assign_where(taking, results, given)
        return out.read(results)

    def define(self, group: list[Function], *hidden: Operand) -> None:
        super().define(group, _MASK_PARAMETER)

    def prepare(self, group: list[Function]) -> None:
        out = self.out
        self._loop_results = out.zeroed_slots(self.result_types(group[0]))
        if any(map(self.forms.masked_jumps, group)):
            # Each round reuses the last one's memory, where a lane that has left would point.
            if self.forms.gives_what_it_makes(group[0]):
                raise Declined
            self._loop_mask = out.variables([_MASK_PARAMETER])

    def lower_body(self, function: Function) -> None:
        out = self.out
        out.mask, out.escape = _MASK_PARAMETER, out.label()
        if self._loop_mask:
            (out.mask,) = out.read(self._loop_mask)
            out.assign(self._loop_mask, [NONE])
            results = self.block(function.body)
            # A lane that goes round again writes its result later.
            out.assign_where(out.mask, self._loop_results, results)
            (out.mask,) = out.read(self._loop_mask)
            out.branch(out.any(out.living()), self.entries[function].again, out.escape)
        else:
            out.assign(self._loop_results, self.block(function.body))
            out.jump(out.escape)
        out.start(out.escape)
        self.give_back(function, out.read(self._loop_results))

"""Gives each differentiated Float in an aggregate a *slot*: a word of the tape for its adjoint.

    let xs = snoc ys x in    =>   let slot = newSlots 1 in tieSlot x slot;
    get xs i                      let xs = snoc ys (x, slot) in
                                  match get xs i with (value, slot) in fromSlot value slot

A slot never changes its meaning, so the reverse sweep needs no rule for any aggregate, ref or
closure. A class of `[Float]` that is never extended is *dense*: a pair of the plain sequence and
the first of consecutive slots, over which loops vectorise. If it remembers its sum, that has the
slot after the last, to which every item is tied as well. Slot 0 is for Floats with no derivative.
"""

import math
from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.dataflow import (
    LOADS,
    Position,
    block_destinations,
    destinations,
    origins,
    part,
    parts_inside,
)
from corepl.core.graph import callees, components, reached_from
from corepl.core.ir import Atom, Block, Const, Function, Program, Stmt, Var, type_of, walk
from corepl.core.types import BUFFER, ITEM, RECORD, REF, SEQUENCE, Type
from corepl.gradients.activity import Activity, gradient_run
from corepl.passes.coordinates import tape_library
from corepl.passes.manager import Compilation

_NO_SLOT = Const(0)
_RESIZING = frozenset({"cons", "snoc", "concat", "thaw", "freeze"})
_SHORTCUTS = frozenset({"recall", "remember", "publish"})
_ONLY_READING = frozenset(
    {*LOADS, "slice", "length", "bufferLength", "is", "tally", "fail", "recall", "remember"}
)


def assign_slots(compilation: Compilation) -> bool:
    """Rewrites the gradient run, so that only its variables carry derivatives."""
    if (run := gradient_run(compilation.program)) is None:
        return False
    run.main.stmts = _Slots(run).block(run.main).stmts
    return True


def _halves(code: Builder, pair: Atom) -> tuple[Var, Var]:
    return code.op("project", pair, attr="0"), code.op("project", pair, attr="1")


class _Slots:
    def __init__(self, run: Program) -> None:
        self._run, self._activity = run, Activity(run, has_slots=False)
        self._active = self._activity.active
        stmts = [stmt for body in run.bodies() for stmt in walk(body)]
        self._resized = {
            type_of(atom).find()
            for stmt in stmts
            if stmt.op in _RESIZING
            for atom in (*stmt.args[: stmt.op == "thaw"], *stmt.results)
        }
        self._summed = {type_of(stmt.args[0]).find() for stmt in stmts if stmt.op == "recall"}
        self._slots: dict[Atom, Atom] = {}  # of the Floats that were loaded
        self._widened: dict[Type, bool] = {}
        self._widenings: dict[Type, Function] = {}
        # A function that nothing changes stays shared with the model's other run.
        self._copies: dict[Function, Function] = {}
        for group in components(run.functions(), lambda function: callees(function.body)):
            if any(self._is_affected(function.body) for function in group):
                self._copies |= {function: replace(function) for function in group}
        for function, copy in self._copies.items():
            copy.body = self.block(function.body)

    def _is_affected(self, body: Block) -> bool:
        atoms = [*body.params, *(a for s in walk(body) for a in (*s.args, *s.results))]
        return any(callee in self._copies for callee in callees(body)) or any(
            atom in self._activity.varied or self._is_widened(type_of(atom))
            for atom in (*atoms, *body.results)
        )

    def _is_widened(self, type_: Type) -> bool:
        if (root := type_.find()) not in self._widened:
            self._widened[root] = not self._active.isdisjoint(parts_inside(root))
        return self._widened[root]

    def _is_dense(self, type_: Type) -> bool:
        is_active = type_.kind == SEQUENCE and part(type_) in self._active
        return is_active and type_.find() not in self._resized

    def _dense_slots(self, code: Builder, type_: Type, count: Atom) -> Var:
        if type_.find() in self._summed:
            count = (
                Const(count.value + 1) if type(count) is Const else code.op("addi", count, Const(1))
            )
        return code.op("newSlots", count)

    def _holds_pairs(self, position: Position | None) -> bool:
        is_part = type(position) is tuple and type(position[0]) is Type
        return is_part and position in self._active

    # Values from outside

    def _inside(self, code: Builder, atom: Atom) -> Atom:
        """The value in the form that its flow class now has."""
        is_outside = self._activity.is_from_outside(atom)
        return self._widen(code, atom, type_of(atom)) if is_outside else atom

    def _widen(self, code: Builder, value: Atom, type_: Type) -> Atom:
        type_ = type_.find()
        if not self._is_widened(type_):
            return value
        if self._is_dense(type_):
            count = code.op("addi", code.op("length", value), Const(1))  # with its sum
            return code.tuple([value, code.apply(tape_library("spareSlots"), count)])
        if type_.kind == SEQUENCE and type(value) is Const and not value.value.parts:
            return value
        if type_.kind == RECORD:
            labels = tuple(type_.parts)
            fields = [(code.op("project", value, attr=label), label) for label in labels]
            widened = [self._widen_part(code, field, type_, label) for field, label in fields]
            return code.op("record", *widened, attr=labels)
        if type_ not in self._widenings:
            function = self._widenings[type_] = Function("widen", Block([], [], []))
            given = Var()
            function.body = code.block([given], lambda inner: self._rebuilt(inner, given, type_))
        return code.op("call", value, attr=self._widenings[type_])

    def _widen_part(self, code: Builder, value: Atom, whole: Type, key: object = ITEM) -> Atom:
        if part(whole, key) in self._active:
            return code.tuple([value, _NO_SLOT])
        return self._widen(code, value, whole.parts[key])

    def _rebuilt(self, code: Builder, value: Atom, type_: Type, case: int = 0) -> Atom:
        if type_.kind == REF:
            return code.op("ref", self._widen_part(code, code.op("deref", value), type_))
        if type_.kind in (SEQUENCE, BUFFER):
            items, index = value if type_.kind == SEQUENCE else code.op("freeze", value), Var()
            body = code.block(
                [index], lambda c: self._widen_part(c, c.op("itemAt", items, index), type_)
            )
            made = code.op("create", code.op("length", items), blocks=[body])
            return made if type_.kind == SEQUENCE else code.op("thaw", made)
        tag = list(type_.parts)[case]

        def this_case(inner: Builder) -> Atom:
            payload = self._widen_part(inner, inner.op("payload", value, attr=tag), type_, tag)
            return inner.op("construct", payload, attr=tag)

        if case == len(type_.parts) - 1:
            return this_case(code)
        is_this = code.op("is", value, attr=tag)
        return code.branch(is_this, this_case, lambda c: self._rebuilt(c, value, type_, case + 1))

    # Statements

    def block(self, block: Block, targets: list[Position | None] | None = None) -> Block:
        code = Builder(None)
        for stmt in block.stmts:
            code.span = stmt.span
            self._statement(code, stmt)
        moves = zip(block.results, targets or [None] * len(block.results), strict=True)
        results = [self._moved(code, atom, target) for atom, target in moves]
        return Block(block.params, code.stmts, results)

    def _moved(self, code: Builder, atom: Atom, target: Position | None) -> Atom:
        if not self._holds_pairs(target):
            return self._inside(code, atom)
        slot = self._slots.get(atom, _NO_SLOT)
        if slot is _NO_SLOT and atom in self._active:
            slot = code.op("newSlots", Const(1))
            code.op("tieSlot", atom, slot)
        return code.tuple([atom, slot])

    def _load(self, code: Builder, result: Var, value: Atom, slot: Atom) -> None:
        self._slots[result] = slot
        code.bind([result], [code.op("fromSlot", value, slot)])

    def _statement(self, code: Builder, stmt: Stmt) -> None:
        op, args = stmt.op, stmt.args
        if op == "happensToEqual" and not self._activity.varied.isdisjoint(args):
            code.bind(stmt.results, [Const(False)])
        elif op in _ONLY_READING and self._activity.is_from_outside(args[0]):
            code.stmts.append(stmt)
        elif op in _SHORTCUTS:
            if not self._is_widened(type_of(args[0])):
                code.stmts.append(stmt)
            elif self._is_dense(type_of(args[0])):
                self._remembered_sum(code, stmt)
            elif op == "recall":
                code.bind(stmt.results, [Const(math.nan)])
        elif op in ("length", "get", "itemAt", "slice") and self._is_dense(type_of(args[0])):
            self._read_dense(code, stmt)
        elif op in ("create", "sequence") and self._is_dense(stmt.results[0].type):
            self._make_dense(code, stmt)
        elif op in LOADS and self._holds_pairs(origins(stmt)[0]):
            self._load(code, stmt.results[0], *_halves(code, code.op(op, *args, attr=stmt.attr)))
        else:
            moves = zip(args, destinations(stmt), strict=True)
            args = [self._moved(code, arg, target) for arg, target in moves]
            blocks = [self.block(block, block_destinations(stmt)) for block in stmt.blocks]
            attr = self._copies.get(stmt.attr, stmt.attr) if op == "call" else stmt.attr
            self._append(code, replace(stmt, args=args, attr=attr, blocks=blocks))

    def _read_dense(self, code: Builder, stmt: Stmt) -> None:
        (items, first), rest = _halves(code, stmt.args[0]), stmt.args[1:]
        read: Atom = code.op(stmt.op, items, *rest)
        if stmt.op in LOADS:
            self._load(code, stmt.results[0], read, code.op("addi", first, rest[0]))
            return
        if stmt.op == "slice":
            read = code.tuple([read, code.op("addi", first, rest[0])])
        code.bind(stmt.results, [read])

    def _remembered_sum(self, code: Builder, stmt: Stmt) -> None:
        # A slice recalls nothing, so nothing is added to the slot after its last.
        items, first = _halves(code, stmt.args[0])
        if stmt.op == "recall":
            slot = code.op("addi", first, code.op("length", items))
            code.bind(stmt.results, [code.op("fromSlot", code.op("recall", items), slot)])
        else:
            code.stmts.append(replace(stmt, args=[items, *stmt.args[1:]]))

    def _make_dense(self, code: Builder, stmt: Stmt) -> None:
        type_, count = stmt.results[0].type, stmt.args[0] if stmt.blocks else Const(len(stmt.args))
        first = self._dense_slots(code, type_, count)
        made = replace(stmt, results=[Var()], blocks=list(map(self.block, stmt.blocks)))

        def tie(into: Builder, item: Atom, index: Atom) -> None:
            if item in self._active:
                into.op("tieSlot", item, into.op("addi", first, index))
                if type_.find() in self._summed:
                    into.op("tieSlot", item, into.op("addi", first, count))

        for body in made.blocks:
            tie(end := Builder(stmt.span), body.results[0], body.params[0])
            body.stmts += end.stmts
        for index, item in enumerate(() if made.blocks else made.args):
            tie(code, item, Const(index))
        self._append(code, made)
        code.bind(stmt.results, [code.tuple([made.results[0], first])])

    def _append(self, code: Builder, stmt: Stmt) -> None:
        if stmt.op in ("for", "create"):
            self._take_ahead(code, stmt, "newSlots")
            self._take_ahead(code, stmt, "takeCoordinates")
        code.stmts.append(stmt)

    def _take_ahead(self, code: Builder, loop: Stmt, op: str) -> None:
        """Takes for a whole loop at once what each step takes, so that it may vectorise."""
        body = loop.blocks[0]
        takers = [stmt for stmt in body.stmts if stmt.op == op and type(stmt.args[0]) is Const]
        others = [stmt for stmt in body.stmts if stmt not in takers]
        # Coordinates must stay in order.
        if not takers or (
            op == "takeCoordinates" and any(s.op == op for s in reached_from(others, self._run))
        ):
            return
        sizes = [arg.value for stmt in takers for arg in stmt.args if type(arg) is Const]
        first = code.op(
            op, code.apply(tape_library("forEachStep"), loop.args[0], Const(sum(sizes)))
        )
        start = Builder(loop.span)
        own = start.op("addi", first, start.op("muli", body.params[0], Const(sum(sizes))))
        for index, stmt in enumerate(takers):
            start.bind(stmt.results, [start.op("addi", own, Const(sum(sizes[:index])))])
        body.stmts = start.stmts + others

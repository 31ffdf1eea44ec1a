"""Splits a loop that cannot vectorise, so that its costly arithmetic can.

    for i: x = dot w (row i);   =>   for each chunk:
           weight (f x)                for i in it: xs[i] = dot w (row i)
                                       for i in it: weight (f xs[i])

The *serial* part has the recurrence, the inner loops and the aggregates. What that does not need
goes *after* it, and what does not need it goes *before*. Values pass between them on the tape.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum

from corepl.core.builder import Builder
from corepl.core.graph import FreeVariables, guards_memory, is_guard, reached_from
from corepl.core.ir import Atom, Block, Const, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import CONTRACTED, ROUNDINGS
from corepl.core.types import FLOAT, INT, SCALAR, SCALARS
from corepl.gradients.activity import Activity, gradient_run
from corepl.gradients.simple import (
    ARITHMETIC,
    COSTLY,
    HANDED_ON,
    is_handed_on,
    is_lookup,
    is_simple,
    is_simple_block,
    on_simple_paths,
)
from corepl.passes.coordinates import tape_library
from corepl.passes.manager import Compilation

_CHUNK, _FEWEST_STEPS, _MOST_STATEMENTS = 128, 16, 600


class _Part(IntEnum):
    BEFORE = 0
    SERIAL = 1
    AFTER = 2


def split_loops(compilation: Compilation) -> bool:
    """Splits the loops of the gradient run that gain by it, and lets its sums vectorise."""
    if (run := gradient_run(compilation.program)) is None:
        return False
    activity = Activity(run, has_slots=True)

    def visit(block: Block) -> None:
        stmts: list[Stmt] = []
        for stmt in (new for old in block.stmts for new in _without_weighing_create(old)):
            if _may_split(stmt) and (parts := _Parts(stmt, run, activity)).pay:
                stmts += parts.written(visit)
                continue
            for inner in stmt.blocks:
                visit(inner)
            stmts.append(stmt)
        block.stmts = stmts

    for stmt in walk(run.main):
        _sum_in_any_order(stmt, activity)
        if stmt.op in ("addf", "subf", "mulf") and stmt.attr is None:
            stmt.attr = CONTRACTED
    visit(run.main)
    return True


def _without_weighing_create(stmt: Stmt) -> list[Stmt]:
    """Has a `for` make the Floats of a sequence, where that also weighs."""
    if stmt.op != "create" or type_of((body := stmt.blocks[0]).results[0]).kind != FLOAT:
        return [stmt]
    if not _may_split(replace(stmt, op="for")) or all(s.op != "weight" for s in body.stmts):
        return [stmt]
    code, end, start, index = Builder(stmt.span), Builder(stmt.span), Builder(stmt.span), Var()
    words = code.apply(tape_library("reserveFrames"), stmt.args[0], Const(1))
    end.stmts.append(Stmt("addi", [place := Var("", SCALAR[INT])], [words, body.params[0]]))
    end.stmts.append(Stmt("writeTape", [], [body.results[0], place], "frames"))
    for tie in body.stmts[-1:]:  # of the item
        tie.attr = HANDED_ON if tie.op == "tieSlot" else tie.attr
    making = replace(body, stmts=body.stmts + end.stmts, results=[])
    item = start.op("readTape", start.op("addi", words, index), attr="frames")
    return [
        *code.stmts,
        Stmt("for", [], stmt.args, None, [making], stmt.span),
        replace(stmt, blocks=[Block([index], start.stmts, [item])]),
    ]


def _may_split(stmt: Stmt) -> bool:
    if stmt.op != "for" or (type(count := stmt.args[0]) is Const and count.value < _FEWEST_STEPS):
        return False
    return sum(1 for _ in walk(stmt.blocks[0])) <= _MOST_STATEMENTS


def _sum_in_any_order(loop: Stmt, activity: Activity) -> None:
    if loop.op == "for":
        body = loop.blocks[0]
        for total, end in zip(body.params[1:], body.results, strict=True):
            users = [stmt for stmt in walk(body) if total in stmt.args]
            if total in activity.active and [(s.op, s.results) for s in users] == [("addf", [end])]:
                users[0].op, users[0].attr = "addAnyOrder", None


class _Parts:
    """Where each statement of a loop goes."""

    def __init__(self, loop: Stmt, run: Program, activity: Activity) -> None:
        self._loop, self._body, self._active = loop, loop.blocks[0], activity.active
        self._run, free = run, FreeVariables()
        self._needs = {stmt: free.of(stmt) for stmt in self._body.stmts}
        self._makers: dict[Atom, Stmt] = {v: s for s in self._body.stmts for v in s.results}
        self._hoisted: list[Stmt] = []  # the same at every step
        self._repeated: list[Stmt] = []  # so cheap that each part has its own copy
        self._parts: dict[Stmt, _Part] = {}
        self._place_forwards()
        self._place_backwards()
        self._trim_before()
        self._is_stuck = bool(loop.results) or not is_simple_block(self._body)
        for part in _Part.BEFORE, _Part.AFTER:
            if not (self._is_stuck and any(map(_is_costly, self._of(part)))):
                self._parts |= dict.fromkeys(self._of(part), _Part.SERIAL)

    def _of(self, part: _Part) -> list[Stmt]:
        return [stmt for stmt, own in self._parts.items() if own is part]

    @property
    def pay(self) -> bool:
        """Whether there are several parts, or one that vectorises best in chunks."""
        if self._is_stuck:
            return len(self._of(_Part.SERIAL)) < len(self._parts)
        return any(map(is_handed_on, self._parts))

    def _is_movable(self, stmt: Stmt) -> bool:
        if not is_simple(stmt) or stmt.op == "tieSlot" or any(map(_is_aggregate, stmt.results)):
            return False
        # A slot that this loop ties must be read where it is tied.
        reads_slot = any(inner.op == "fromSlot" for inner in on_simple_paths([stmt]))
        others = [other for other in self._body.stmts if reads_slot and not is_simple(other)]
        return all(inner.op != "tieSlot" for inner in reached_from(others, self._run))

    def _place_forwards(self) -> None:
        index, *carried = self._body.params
        changing, late = {index, *carried}, set(carried)
        placed: set[Atom] = set(carried)
        is_guarded = False  # by a serial check, on which a read of memory may rely
        for stmt in self._body.stmts:
            needs = self._needs[stmt]
            may_move = not (is_guarded and any(s.op == "itemAt" for s in on_simple_paths([stmt])))
            is_cheap = is_lookup(stmt) or stmt.op in ("addi", "subi", "muli", "int2float")
            if changing.isdisjoint(needs) and placed.isdisjoint(needs) and may_move:
                if is_cheap or is_guard(stmt) or _is_arithmetic(stmt):
                    self._hoisted.append(stmt)
                    continue
            changing.update(stmt.results)
            if is_cheap and may_move and placed.isdisjoint(needs) and not self._has_guard():
                self._repeated.append(stmt)
                continue
            placed.update(stmt.results)
            is_early = may_move and late.isdisjoint(needs) and self._is_movable(stmt)
            self._parts[stmt] = _Part.BEFORE if is_early else _Part.SERIAL
            late.update(() if is_early else stmt.results)
            is_guarded |= guards_memory(stmt, self._makers)

    def _has_guard(self) -> bool:
        return any(guards_memory(stmt, self._makers) for stmt in self._parts)

    def _place_backwards(self) -> None:
        needed: set[Atom] = set(self._body.results)
        may_rely = False  # whether what stays behind may rely on a check of Floats
        for stmt in reversed(self._parts):
            is_tied = guards_memory(stmt, self._makers) or (is_guard(stmt) and may_rely)
            takes_aggregate = any(
                _is_aggregate(var)
                for var in self._needs[stmt]
                if var in self._body.params or self._makers.get(var) in self._parts
            )
            if self._is_movable(stmt) and needed.isdisjoint(stmt.results):
                if not (is_tied or takes_aggregate):
                    self._parts[stmt] = _Part.AFTER
                    continue
            needed.update(self._needs[stmt])
            may_rely |= any(s.op in ROUNDINGS for s in reached_from([stmt], self._run))

    def _trim_before(self) -> None:
        """Leaves before the serial part only what is costly, or leads to or follows from that."""
        leading: set[Atom] = set()
        kept: set[Stmt] = set()
        for stmt in reversed(self._of(_Part.BEFORE)):
            if _is_costly(stmt) or not leading.isdisjoint(stmt.results):
                kept.add(stmt)
                leading.update(self._needs[stmt])
        for stmt in self._of(_Part.BEFORE):
            makers = (self._makers.get(var) for var in self._needs[stmt])
            parts = {self._parts[maker] for maker in makers if maker in self._parts}
            if stmt not in kept and parts != {_Part.BEFORE}:
                self._parts[stmt] = _Part.SERIAL

    def _crossing(self) -> dict[Var, _Part]:
        """The variables that a later part needs, with the part that makes each."""
        made = dict.fromkeys(self._body.params[1:], _Part.SERIAL)
        made |= {var: part for stmt, part in self._parts.items() for var in stmt.results}
        needs = [(var, part) for stmt, part in self._parts.items() for var in self._needs[stmt]]
        needs += [(var, _Part.SERIAL) for var in self._body.results if type(var) is Var]
        return {var: made[var] for var, part in needs if made.get(var, part) < part}

    def written(self, improve: Callable[[Block], None]) -> list[Stmt]:
        """The loop over chunks. Its serial part is passed to `improve`."""
        loop, crossing, (index, *carried) = self._loop, self._crossing(), self._body.params
        code, chunk, outer = Builder(loop.span), Var(), [Var() for _ in carried]
        first = code.op("muli", chunk, Const(_CHUNK))
        left = code.op("subi", loop.args[0], first)
        steps = code.apply(tape_library("atMostSteps"), left, Const(_CHUNK))
        code.stmts += self._hoisted
        words = code.apply(tape_library("reserveFrames"), Const(_CHUNK), Const(len(crossing)))
        active = [var for var in crossing if var in self._active]
        slots = code.op("newSlots", Const(_CHUNK * len(active)))
        results: list[Atom] = []
        for part in filter(self._of, _Part):
            step, inner = Var(), Builder(loop.span)
            inner.bind([index], [inner.op("addi", first, step)])
            inner.stmts += self._repeated

            def place(start: Atom, column: int, inner: Builder = inner, step: Var = step) -> Var:
                return inner.op("addi", inner.op("addi", start, Const(column * _CHUNK)), step)

            taken: set[Atom] = {var for stmt in self._of(part) for var in self._needs[stmt]}
            taken.update(self._body.results if part is _Part.SERIAL else ())
            ends: dict[bool, list[tuple[int, Var]]] = defaultdict(list)
            for column, (var, maker) in enumerate(crossing.items()):
                if maker is part or (maker < part and var in taken):
                    ends[maker is part].append((column, var))
            for column, var in ends[False]:
                value = inner.apply(_on_tape("kept", var), place(words, column))
                if var in active:
                    value = inner.op("fromSlot", value, place(slots, active.index(var)))
                inner.bind([var], [value])
            inner.stmts += self._of(part)
            for column, var in ends[True]:
                inner.apply(_on_tape("keep", var), var, place(words, column))
                if var in active:
                    inner.op("tieSlot", var, place(slots, active.index(var)), attr=HANDED_ON)
            if part is _Part.SERIAL:
                results = list(given := [Var() for _ in carried])
                improve(body := Block([step, *carried], inner.stmts, self._body.results))
                code.stmts.append(Stmt("for", given, [steps, *outer], None, [body], loop.span))
            else:
                body = Block([step], inner.stmts, [])
                code.stmts.append(Stmt("for", [], [steps], None, [body], loop.span))
        if any(map(is_handed_on, self._parts)):  # then so does the chunk
            code.op("tieSlot", Const(0.0), Const(0), attr=HANDED_ON)
        start = Builder(loop.span)
        chunks = start.apply(tape_library("chunksFor"), loop.args[0], Const(_CHUNK))
        body = Block([chunk, *outer], code.stmts, results)
        whole = Stmt("for", loop.results, [chunks, *loop.args[1:]], None, [body], loop.span)
        return [*start.stmts, whole]


def _on_tape(verb: str, var: Var) -> Atom:
    return tape_library(verb + var.type.kind.title())


def _is_aggregate(var: Var) -> bool:
    return var.type.kind not in SCALARS


def _is_costly(stmt: Stmt) -> bool:
    return any(inner.op in COSTLY for inner in on_simple_paths([stmt]))


def _is_arithmetic(stmt: Stmt) -> bool:
    return all(inner.op == "if" or inner.op in ARITHMETIC for inner in walk(Block([], [stmt], [])))

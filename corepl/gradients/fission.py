"""Splits a loop that cannot vectorise, so that its costly arithmetic can.

    for i: x = dot w (row i);   =>   for each chunk:
           weight (f x)                for i in it: xs[i] = dot w (row i)
                                       for i in it: weight (f xs[i])

`parts.py` decides which statement goes in which of the loops. Values pass between them on the tape.
"""

from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Block, Const, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import CONTRACTED
from corepl.core.types import FLOAT, INT, SCALAR
from corepl.gradients.activity import Activity, gradient_run
from corepl.gradients.parts import Part, Parts
from corepl.gradients.simple import CHUNK, HANDED_ON, is_handed_on
from corepl.passes.coordinates import tape_library
from corepl.passes.guards import makers_in
from corepl.passes.manager import Compilation

_FEWEST_STEPS, _MOST_STATEMENTS = 16, 600


def split_loops(compilation: Compilation) -> bool:
    """Splits the loops of the gradient run that gain by it, and lets its sums vectorise."""
    if (run := gradient_run(compilation.program)) is None:
        return False
    activity = Activity(run, has_slots=True)
    for stmt in walk(run.main):
        _sum_in_any_order(stmt, activity)
        if stmt.op in ("addf", "subf", "mulf") and stmt.attr is None:
            stmt.attr = CONTRACTED
    _Splitter(run, activity).split_in(run.main, is_nested=False)
    return True


def _sum_in_any_order(loop: Stmt, activity: Activity) -> None:
    if loop.op == "for":
        body = loop.blocks[0]
        for total, end in zip(body.params[1:], body.results, strict=True):
            users = [stmt for stmt in walk(body) if total in stmt.args]
            if total in activity.active and [(s.op, s.results) for s in users] == [("addf", [end])]:
                users[0].op, users[0].attr = "addAnyOrder", None


def _may_split(stmt: Stmt) -> bool:
    if stmt.op != "for" or (type(count := stmt.args[0]) is Const and count.value < _FEWEST_STEPS):
        return False
    return sum(1 for _ in walk(stmt.blocks[0])) <= _MOST_STATEMENTS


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
    if body.stmts[-1].op == "tieSlot":  # of the item
        body.stmts[-1].attr = HANDED_ON
    making = replace(body, stmts=body.stmts + end.stmts, results=[])
    item = start.op("readTape", start.op("addi", words, index), attr="frames")
    return [
        *code.stmts,
        Stmt("for", [], stmt.args, None, [making], stmt.span),
        replace(stmt, blocks=[Block([index], start.stmts, [item])]),
    ]


class _Splitter:
    def __init__(self, run: Program, activity: Activity) -> None:
        self._run, self._active, self._makers = run, activity.active, makers_in(run.main)

    def split_in(self, block: Block, is_nested: bool) -> None:
        """Rewrites a block, which `is_nested` if a loop is around it."""
        stmts: list[Stmt] = []
        for stmt in (new for old in block.stmts for new in _without_weighing_create(old)):
            if _may_split(stmt) and (parts := Parts(stmt, self._run, self._makers)).pay:
                split = self._in_chunks(stmt, parts)
                may_be_short = is_nested and type(stmt.args[0]) is not Const
                stmts += _unless_short(stmt, split) if may_be_short else split
                continue
            for inner in stmt.blocks:
                self.split_in(inner, is_nested or stmt.op in ("for", "create"))
            stmts.append(stmt)
        block.stmts = stmts

    def _in_chunks(self, loop: Stmt, parts: Parts) -> list[Stmt]:
        """A loop over chunks, in each of which is a loop for each part."""
        (index, *carried), ends = loop.blocks[0].params, loop.blocks[0].results
        code, chunk, outer = Builder(loop.span), Var(), [Var() for _ in carried]
        first = code.op("muli", chunk, Const(CHUNK))
        left = code.op("subi", loop.args[0], first)
        steps = code.apply(tape_library("atMostSteps"), left, Const(CHUNK))
        code.stmts += parts.hoisted
        crossing, results = parts.crossing(), [Var() for _ in carried]
        columns = _Columns(code, list(crossing), [var for var in crossing if var in self._active])
        for part in Part:
            step, inner, needs = Var(), Builder(loop.span), parts.needs_of(part)
            inner.bind([index], [inner.op("addi", first, step)])
            inner.stmts += parts.repeated
            for var in (var for var, maker in crossing.items() if maker < part and var in needs):
                columns.read(inner, var, step)
            inner.stmts += parts.of(part)
            for var in (var for var, maker in crossing.items() if maker is part):
                columns.write(inner, var, step)
            # With no statements, the serial part may still pass carried values round.
            if part is Part.SERIAL and (carried or parts.of(part)):
                self.split_in(body := Block([step, *carried], inner.stmts, ends), is_nested=True)
                code.stmts.append(Stmt("for", results, [steps, *outer], None, [body], loop.span))
            elif parts.of(part):
                body = Block([step], inner.stmts, [])
                code.stmts.append(Stmt("for", [], [steps], None, [body], loop.span))
        if any(map(is_handed_on, parts.of(Part.SERIAL))):  # then so does the chunk
            code.op("tieSlot", Const(0.0), Const(0), attr=HANDED_ON)
        start = Builder(loop.span)
        chunks = start.apply(tape_library("chunksFor"), loop.args[0], Const(CHUNK))
        body = Block([chunk, *outer], code.stmts, list(results))
        whole = Stmt("for", loop.results, [chunks, *loop.args[1:]], None, [body], loop.span)
        return [*start.stmts, whole]


def _unless_short(loop: Stmt, split: list[Stmt]) -> list[Stmt]:
    """Leaves a few steps unsplit, as even one takes a whole chunk's room on the tape."""
    code = Builder(loop.span)
    is_short = code.op("lti", loop.args[0], Const(_FEWEST_STEPS))
    sides = [Block([], form, list(loop.results)) for form in ([loop], split)]
    return [*code.stmts, Stmt("if", loop.results, [is_short], None, sides, loop.span)]


class _Columns:
    """A chunk's words for the variables that pass between parts, and slots for the active ones."""

    def __init__(self, code: Builder, variables: list[Var], active: list[Var]) -> None:
        self._variables, self._active = variables, active
        self._words = code.apply(tape_library("reserveFrames"), Const(CHUNK), Const(len(variables)))
        self._slots = code.op("newSlots", Const(CHUNK * len(active)))

    def read(self, code: Builder, var: Var, step: Var) -> None:
        word = _place(code, self._words, self._variables.index(var), step)
        value = code.apply(tape_library("kept" + var.type.kind.title()), word)
        if var in self._active:
            slot = _place(code, self._slots, self._active.index(var), step)
            value = code.op("fromSlot", value, slot)
        code.bind([var], [value])

    def write(self, code: Builder, var: Var, step: Var) -> None:
        word = _place(code, self._words, self._variables.index(var), step)
        code.apply(tape_library("keep" + var.type.kind.title()), var, word)
        if var in self._active:
            slot = _place(code, self._slots, self._active.index(var), step)
            code.op("tieSlot", var, slot, attr=HANDED_ON)


def _place(code: Builder, start: Atom, column: int, step: Var) -> Var:
    return code.op("addi", code.op("addi", start, Const(column * CHUNK)), step)

"""Sequences that a loop changes at one end become linked lists until it ends, where that pays.

A flat sequence is copied whenever it grows from a state that has grown before: by all but one
offspring of a resampled particle, or by a push after a pop. A filter that records its path, or a
stack, would then be quadratic. The pass gives up on a sequence of which the loop reads more than
the length and the newest items.
"""

from functools import partial

from corepl.core.builder import Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.ir import Atom, Block, Const, Global, Stmt, walk
from corepl.core.primitives import CHECKPOINT
from corepl.passes.carried import Conversions, Thread, loops_of, threads_of
from corepl.passes.manager import Compilation

_CHANGING = {"snoc": 0, "cons": 1, "slice": 0}  # the position of the sequence among the arguments


def _library(name: str) -> Global:
    return Global("internal/paths.mc", name)


def share_paths(compilation: Compilation) -> bool:
    """Turns the sequences that a filter grows into linked lists, which offspring share."""
    program = compilation.program
    effects, conversions = Effects(program), Conversions()
    creates = {
        stmt
        for body in program.bodies()
        for stmt in walk(body)
        if stmt.op == "create" and effects.of(stmt) & CHECKPOINT
    }
    paths: list[tuple[Thread, Const]] = []
    for loop in loops_of(program):
        stops = effects.of_block(loop.body) & CHECKPOINT
        if not stops and all(stmt.op != "slice" for stmt in walk(loop.body)):
            continue
        for thread in threads_of(loop, partial(_reads_an_end, body=loop.body), _changed):
            changes = {stmt.op for stmt in thread.changers}
            at_front = Const("cons" in changes)
            if (
                changes != {"slice"}
                and (stops or "slice" in changes)
                and _keeps_to(thread, at_front.value)
                and conversions.add(thread, _start, partial(_items, at_front=at_front))
            ):
                paths.append((thread, at_front))
    conversions.write(program)
    for thread, at_front in paths:
        _use_library(thread, at_front)
    rewrite(program, lambda stmt: _created_as_path(stmt) if stmt in creates else None)
    return bool(paths or creates)


def _changed(stmt: Stmt) -> Atom | None:
    return stmt.args[_CHANGING[stmt.op]] if stmt.op in _CHANGING else None


def _reads_an_end(stmt: Stmt, body: Block) -> bool:
    """At a constant index, or a constant short of the length or of the loop's counter."""
    if stmt.op not in ("get", "itemAt"):
        return stmt.op == "length"
    index = stmt.args[1]
    ends: list[Atom] = [*body.params, *(s.results[0] for s in walk(body) if s.op == "length")]
    offsets = (s for s in walk(body) if s.op == "subi" and type(s.args[1]) is Const)
    near = any(s.results == [index] and s.args[0] in ends for s in offsets)
    return near or type(index) is Const or index in body.params


def _keeps_to(thread: Thread, front: bool) -> bool:
    indices = [stmt.args[1] for stmt in thread.readers if stmt.op != "length"]
    changes_there = all(
        _pops(stmt, thread, front) if stmt.op == "slice" else (stmt.op == "cons") == front
        for stmt in thread.changers
    )
    return changes_there and all((type(index) is Const) == front for index in indices)


def _pops(slicing: Stmt, thread: Thread, front: bool) -> bool:
    """Whether it keeps all but a constant number of items at that end."""
    sequence, start, count = slicing.args
    lengths = [s.results[0] for s in thread.readers if s.op == "length" and s.args == [sequence]]
    for stmt in walk(thread.loop.body):
        if stmt.op == "subi" and stmt.results == [count] and stmt.args[0] in lengths:
            dropped = stmt.args[1]
            if type(start) is Const and type(dropped) is Const:
                return bool(start.value == (dropped.value if front else 0))
    return False


def _start(code: Builder, items: Atom) -> Atom:
    return code.apply(_library("startPath"), items)


def _items(code: Builder, path: Atom, at_front: Const) -> Atom:
    return code.apply(_library("pathItems"), at_front, path)


def _use_library(thread: Thread, at_front: Const) -> None:
    for stmt in thread.changers:
        if stmt.op == "slice":
            stmt.args = [_library("shortenPath"), at_front, stmt.args[0], stmt.args[2]]
        else:
            stmt.args = [_library("extendPath"), *stmt.args[:: -1 if at_front.value else 1]]
    for stmt in thread.readers:
        reader = (
            [_library("pathLength")] if stmt.op == "length" else [_library("pathItem"), at_front]
        )
        stmt.args = [*reader, *stmt.args]
    for stmt in (*thread.changers, *thread.readers):
        stmt.op = "apply"


def _created_as_path(stmt: Stmt) -> list[Stmt]:
    code = Builder(stmt.span)
    item = code.op("lambda", attr="", blocks=stmt.blocks)
    code.bind(stmt.results, [code.apply(_library("createAcrossCheckpoints"), stmt.args[0], item)])
    return code.stmts

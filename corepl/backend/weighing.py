"""What lets a loop that only weighs run without branches, and so vectorise."""

from collections import ChainMap
from typing import NamedTuple

from corepl.backend.arithmetic import ARITHMETIC
from corepl.core.graph import bound_in, is_guard
from corepl.core.ir import Atom, Block, Const, Stmt, walk
from corepl.core.primitives import LOOSE, ROUNDINGS, TAPE_OPS
from corepl.core.types import SCALARS
from corepl.passes.guards import Makers, guards_memory, makers_in

_SAFE_ON_JUNK = (ARITHMETIC - {"divi", "modi"}) | {"if", "project", "length", "getGlobal", "weight"}
_SAFE_ON_JUNK |= {"columnLength", "isLocating"}
_STEPPING = frozenset({"addi", "subi", "muli", "columnLength"})


def _stepping(body: Block) -> set[Atom]:
    """The Ints of a loop that change by the same amount in every round."""
    inner, found = bound_in(body), set[Atom](body.params[:1])
    for stmt in body.stmts:
        is_linear = stmt.op != "muli" or any(type(arg) is Const for arg in stmt.args)
        if stmt.op in _STEPPING and is_linear:
            if all(arg in found or arg not in inner for arg in stmt.args):
                found.update(stmt.results)
    return found


def checks_at_the_ends(body: Block) -> list[Stmt]:
    """What must pass in a loop's first and last round before any of its checks may wait.

    An item's slot is only within the tape if its index is within the sequence.
    """
    stepping, inner = _stepping(body), bound_in(body)
    if not any(stmt.op in TAPE_OPS and stmt.attr == "slots" for stmt in walk(body)):
        return []
    return [
        stmt
        for stmt in body.stmts
        if not stepping.isdisjoint(stmt.results)
        or (stmt.op == "get" and stmt.args[0] not in inner and stmt.args[1] in stepping)
    ]


def _is_safe_on_junk(stmt: Stmt, stepping: set[Atom]) -> bool:
    # Of the tape's words, only a slot may be named by what the loop has read.
    is_safe_word = stmt.op in TAPE_OPS and (stmt.attr != "slots" or stmt.args[-1] in stepping)
    return stmt.op in _SAFE_ON_JUNK or is_safe_word


def checks_that_can_wait(body: Block, earlier: dict[Atom, Stmt]) -> set[Stmt]:
    """The checks that can wait until a loop ends.

    Nothing later in the round relies on them to stay within its memory. `earlier` has the
    statements that bind the variables from outside.
    """
    found, stepping = set(), _stepping(body)
    for stmt in reversed(body.stmts):
        if is_guard(stmt) or (stmt.op == "get" and stmt.results[0].type.kind in SCALARS):
            found.add(stmt)
        elif not all(_is_safe_on_junk(inner, stepping) for inner in walk(Block([], [stmt], []))):
            break
    if all(stmt.op not in ROUNDINGS for stmt in walk(body)):
        makers: Makers = ChainMap(makers_in(body), earlier)
        found.update(s for s in body.stmts if is_guard(s) and not guards_memory(s, makers))
    return found


class Gather(NamedTuple):
    """A read of a table, with the tests around it and the side of each that it is on."""

    read: Stmt
    tests: list[tuple[Atom, int]]


def gathers_under_branches(body: Block) -> dict[Stmt, Gather]:
    """In a loop that writes to the tape, the branches that do nothing but read a table.

    LLVM ignores the region of a read under a branch, so it would fear that a write overlaps.
    """
    if all(stmt.op != "writeTape" for stmt in body.stmts):
        return {}
    stepping = _stepping(body)
    found = {stmt: _gather(stmt) for stmt in body.stmts if stmt.op == "if"}
    return {s: each for s, each in found.items() if each and each.read.args[1] not in stepping}


def _gather(stmt: Stmt) -> Gather | None:
    if stmt.op == "itemAt" and stmt.results[0].type.kind in SCALARS:
        return Gather(stmt, [])
    inside = [(inner, side) for side, block in enumerate(stmt.blocks) for inner in block.stmts]
    if stmt.op != "if" or len(inside) != 1 or not (found := _gather(inside[0][0])):
        return None
    return Gather(found.read, [(stmt.args[0], inside[0][1]), *found.tests])


class Affine(NamedTuple):
    """A loop's only weight as scale * term + shift, so that only the terms need adding up."""

    weight: Stmt
    term: Atom
    scale: float
    shift: float


def affine_weight(body: Block) -> Affine | None:
    weights = [stmt for stmt in walk(body) if stmt.op == "weight"]
    if len(weights) != 1 or weights[0] not in body.stmts:
        return None
    definitions: dict[Atom, Stmt] = {s.results[0]: s for s in body.stmts if s.attr == LOOSE}
    term, scale, shift = weights[0].args[0], 1.0, 0.0
    while (stmt := definitions.get(term)) and stmt.op in ("addf", "subf", "mulf"):
        inner, constant = stmt.args
        if type(inner) is Const and stmt.op != "subf":
            inner, constant = constant, inner
        if type(constant) is not Const:
            break
        if stmt.op == "mulf":
            scale *= constant.value
        else:
            shift += scale * (constant.value if stmt.op == "addf" else -constant.value)
        term = inner
    return Affine(weights[0], term, scale, shift)

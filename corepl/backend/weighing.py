"""What lets a loop that only weighs run without branches, and so vectorise."""

from typing import NamedTuple

from corepl.backend.arithmetic import ARITHMETIC
from corepl.core.graph import bound_in, guards_memory, is_guard
from corepl.core.ir import Atom, Block, Const, Stmt, walk
from corepl.core.primitives import LOOSE, ROUNDINGS, TAPE_OPS
from corepl.core.types import SCALARS

_SAFE_ON_JUNK = (ARITHMETIC - {"divi", "modi"}) | {"if", "project", "length", "getGlobal", "weight"}
_SAFE_ON_JUNK |= {"columnLength", "isLocating"}
_STEPPING = frozenset({"addi", "subi", "muli", "columnLength"})


def _stepping(body: Block) -> set[Atom]:
    """The variables that are sums and products of a loop's index and of what is outside it."""
    inner, found = bound_in(body), set[Atom](body.params[:1])
    for stmt in body.stmts:
        if stmt.op in _STEPPING and all(arg in found or arg not in inner for arg in stmt.args):
            found.update(stmt.results)
    return found


def _is_safe_on_junk(stmt: Stmt, stepping: set[Atom]) -> bool:
    # Of the tape's words, only a slot may be named by what the loop has read.
    is_safe_word = stmt.op in TAPE_OPS and (stmt.attr != "slots" or stmt.args[-1] in stepping)
    return stmt.op in _SAFE_ON_JUNK or is_safe_word


def checks_that_can_wait(body: Block) -> set[Stmt]:
    """The checks that can wait until a loop ends.

    Nothing later in the round relies on them to stay within its memory.
    """
    found, stepping = set(), _stepping(body)
    for stmt in reversed(body.stmts):
        if is_guard(stmt) or (stmt.op == "get" and stmt.results[0].type.kind in SCALARS):
            found.add(stmt)
        elif not all(_is_safe_on_junk(inner, stepping) for inner in walk(Block([], [stmt], []))):
            break
    if all(stmt.op not in ROUNDINGS for stmt in walk(body)):
        makers: dict[Atom, Stmt] = {var: stmt for stmt in body.stmts for var in stmt.results}
        found.update(s for s in body.stmts if is_guard(s) and not guards_memory(s, makers))
    return found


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

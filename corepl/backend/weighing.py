"""What lets a loop that only weighs run without branches, and so vectorise."""

from typing import NamedTuple

from corepl.backend.arithmetic import ARITHMETIC
from corepl.core.graph import is_guard
from corepl.core.ir import Atom, Block, Const, Stmt, walk
from corepl.core.primitives import LOOSE, TAPE_OPS
from corepl.core.types import SCALARS

_SAFE_ON_JUNK = (ARITHMETIC - {"divi", "modi"}) | {"if", "project", "length", "getGlobal", "weight"}


def _is_safe_on_junk(stmt: Stmt) -> bool:
    # Of the tape's words, only a slot may be named by what the loop has read.
    return stmt.op in _SAFE_ON_JUNK or (stmt.op in TAPE_OPS and stmt.attr != "slots")


def checks_that_can_wait(body: Block) -> set[Stmt]:
    """The checks that can wait until a loop ends.

    Nothing later in the round relies on them to stay within its memory.
    """
    found = set()
    for stmt in reversed(body.stmts):
        if is_guard(stmt) or (stmt.op == "get" and stmt.results[0].type.kind in SCALARS):
            found.add(stmt)
        elif not all(map(_is_safe_on_junk, walk(Block([], [stmt], [])))):
            break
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

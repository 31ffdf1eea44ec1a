"""Turns the branches of a differentiated loop into choices between values.

A reverse repeats each branch of its loop. LLVM would join those copies, and then no longer see the
sums that let the loop vectorise.
"""

from dataclasses import replace

from corepl.core.graph import is_guard, reached_from
from corepl.core.ir import Block, Const, Stmt, walk
from corepl.core.types import BOOL, FLOAT, INT
from corepl.gradients.simple import ARITHMETIC, COSTLY, is_lookup
from corepl.passes.manager import Compilation

_ZEROS = {INT: Const(0), FLOAT: Const(0.0), BOOL: Const(False)}


def select_in_loops(compilation: Compilation) -> bool:
    """Rewrites each innermost loop that has costly arithmetic, and whose branches only compute."""
    program, has_changed = compilation.program, False
    for loop in list(reached_from(program.main.stmts, program)):
        if loop.op == "for" and _qualifies(body := loop.blocks[0]):
            body.stmts, has_changed = _flattened(body), True
    return has_changed


def _qualifies(body: Block) -> bool:
    ops = {stmt.op for stmt in walk(body)}
    is_innermost = ops.isdisjoint(("for", "create", "call", "weighed"))
    return is_innermost and not ops.isdisjoint(COSTLY) and any(map(_only_computes, body.stmts))


def _only_computes(stmt: Stmt) -> bool:
    if stmt.op != "if" or is_guard(stmt):
        return False
    return all(
        (inner.op in ARITHMETIC or inner.op == "if" or is_lookup(inner))
        and all(var.type.kind in _ZEROS for var in inner.results)
        for side in stmt.blocks
        for inner in walk(side)
        if inner.op not in ("once", "getGlobal")
    )


def _flattened(block: Block) -> list[Stmt]:
    stmts: list[Stmt] = []
    for stmt in block.stmts:
        if not _only_computes(stmt):
            stmts.append(stmt)
            continue
        for index, side in enumerate(stmt.blocks):
            stmts += [_under(stmt, index, inner) for inner in _flattened(side)]
        stmts.append(replace(stmt, blocks=[replace(side, stmts=[]) for side in stmt.blocks]))
    return stmts


def _under(branch: Stmt, side: int, stmt: Stmt) -> Stmt:
    """The statement, made safe outside its side of a branch: a read gives 0 on the other side."""
    if all(inner.op != "itemAt" for inner in walk(Block([], [stmt], []))):
        return stmt
    sides = [Block([], [], [_ZEROS[var.type.kind] for var in stmt.results])]
    sides.insert(side, Block([], [stmt], list(stmt.results)))
    return Stmt("if", stmt.results, branch.args, None, sides, stmt.span)

"""Cuts a long gradient run into functions.

Differentiation makes code several times longer, and LLVM is not asked to optimise a very long
function, which then runs several times slower.
"""

from dataclasses import replace

from corepl.core.builder import NOTHING, Builder
from corepl.core.ir import Atom, Block, Stmt, Var, walk
from corepl.core.primitives import VECTOR_MATH

_LONGEST_SWEEP, _LONGEST_LOOP = 1500, 500  # in statements
_INLINED = 30  # that a function such as `exp` may become


def outlined_if_long(sweep: list[Stmt]) -> list[Stmt]:
    """Open Core that does the same as these statements, none of whose results is used later."""
    if _size(sweep) <= _LONGEST_SWEEP:
        return sweep
    code = Builder(None)
    _call_apart(code, _with_loops_outlined(sweep), NOTHING)
    return code.stmts


def _size(stmts: list[Stmt]) -> int:
    return sum(_INLINED if stmt.op in VECTOR_MATH else 1 for stmt in walk(Block([], stmts, [])))


def _call_apart(code: Builder, stmts: list[Stmt], result: Atom) -> Var:
    function = code.op("lambda", attr="", blocks=[Block([Var()], stmts, [result])])
    return code.apply(code.apply("outlined", function), NOTHING)


def _with_loops_outlined(stmts: list[Stmt]) -> list[Stmt]:
    code = Builder(None)
    for stmt in stmts:
        is_long = stmt.op != "lambda" and _size([stmt]) > _LONGEST_LOOP
        for block in stmt.blocks if is_long else ():
            block.stmts = _with_loops_outlined(block.stmts)
        if is_long and stmt.op in ("for", "create"):
            code.span, inner = stmt.span, Builder(stmt.span)
            inner.stmts.append(loop := replace(stmt, results=[Var() for _ in stmt.results]))
            given = _call_apart(code, inner.stmts, inner.tuple(loop.results))
            for index, result in enumerate(stmt.results):
                code.bind([result], [code.op("project", given, attr=str(index))])
        else:
            code.stmts.append(stmt)
    return code.stmts

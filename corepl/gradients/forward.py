"""`diff`: forward-mode differentiation, which leaves ordinary arithmetic.

    beginDiff; x = perturb a v
    y = mulf x x                        =>    y = mulf a a
    r = tangentOf y; endDiff                  r = addf (mulf v a) (mulf v a)

The innermost `diff`s go first. An outer one then differentiates the code that they have become, so
their tangents cannot be confused. A recursion through `diff` is written out to a fixed depth.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from corepl.core.builder import copied, rewrite
from corepl.core.graph import blocks_in, reached_from
from corepl.core.ir import Block, Const, Function, Program, Stmt
from corepl.gradients.tangent_code import with_tangents
from corepl.passes.manager import Compilation
from corepl.specialise import specialise

# Each level may double the code.
DEEPEST_RECURSION = 4


class _Region(NamedTuple):
    """The statements of a block from a `beginDiff` up to its `endDiff`, with no other between."""

    block: Block
    start: int
    stop: int

    @property
    def stmts(self) -> list[Stmt]:
        return self.block.stmts[self.start + 1 : self.stop]


def uses_tangents(compilation: Compilation) -> bool:
    stmts = reached_from(compilation.program.main.stmts, compilation.program)
    return any(stmt.op in ("beginDiff", "tangentSize") for stmt in stmts)


def differentiate_forwards(compilation: Compilation) -> bool:
    """Replaces each `diff` by code that computes the derivative."""
    program = compilation.program
    while regions := list(_regions(program)):
        innermost = [region for region in regions if not _reaches_diff(region.stmts, program)]
        for region in reversed(innermost):
            run = Program(Block([], region.stmts, []), program.library)
            region.block.stmts[region.start : region.stop + 1] = with_tangents(run)
        if not innermost:
            _unroll_recursions(program)
        program = compilation.program = specialise(program)
    if not uses_tangents(compilation):
        return False
    rewrite(program, _without_tangents)
    return True


def _without_tangents(stmt: Stmt) -> list[Stmt] | None:
    return [replace(stmt, op="copy", args=[Const(0.0)])] if stmt.op == "tangentSize" else None


def _reaches_diff(stmts: list[Stmt], program: Program) -> bool:
    return any(stmt.op == "beginDiff" for stmt in reached_from(stmts, program))


def _regions(program: Program) -> Iterator[_Region]:
    for block in (block for body in program.bodies() for block in blocks_in(body)):
        start = None
        for index, stmt in enumerate(block.stmts):
            if stmt.op == "beginDiff":
                start = index
            elif stmt.op == "endDiff" and start is not None:
                yield _Region(block, start, index)
                start = None
        if start is not None:  # its function always fails
            yield _Region(block, start, len(block.stmts))


def _unroll_recursions(program: Program) -> None:
    """Copies the functions that reach a `diff`, once for each number of `diff`s around them."""
    nesting = {f for f in program.functions() if _reaches_diff(f.body.stmts, program)}
    copies: dict[tuple[Function, int], Function] = {}
    message = f"diff: a recursion may nest derivatives at most {DEEPEST_RECURSION} deep"

    def at_depth(body: Block, outer: int) -> Block:
        depths = dict(_depths(body, outer))

        def change(stmt: Stmt) -> list[Stmt] | None:
            if depths[stmt] > DEEPEST_RECURSION:
                return [Stmt("fail", stmt.results, [Const(message)], None, (), stmt.span)]
            if not isinstance(stmt.attr, Function) or stmt.attr not in nesting:
                return None
            key = stmt.attr, depths[stmt]
            if key not in copies:
                copies[key] = replace(stmt.attr)
                copies[key].body = at_depth(stmt.attr.body, depths[stmt])
            return [replace(stmt, attr=copies[key])]

        return copied(body, change)

    program.main = at_depth(program.main, 0)


def _depths(block: Block, depth: int) -> Iterator[tuple[Stmt, int]]:
    """Each statement at any level, with the number of `diff`s that it is part of."""
    for stmt in block.stmts:
        depth += stmt.op == "beginDiff"
        yield stmt, depth
        for inner in stmt.blocks:
            yield from _depths(inner, depth)
        depth -= stmt.op == "endDiff"

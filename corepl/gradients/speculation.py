"""Gives loops of the gradient run a second form, for the usual case, which LLVM does better with.

A density may call a slower formula for extreme values, and that stops its loop from vectorising.
So a first loop looks whether any step would. And a loop over two sequences, of which one has a
known length, is nearly always that long.
"""

from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.graph import blocks_in, is_guard
from corepl.core.ir import Atom, Block, Const, Stmt, Var
from corepl.core.primitives import ROUNDINGS
from corepl.core.types import FLOAT
from corepl.gradients.activity import gradient_run
from corepl.gradients.simple import COSTLY, is_simple_block, most_steps, on_simple_paths
from corepl.passes.guards import Makers, guards_memory, makers_in
from corepl.passes.manager import Compilation

_MOST_UNROLLED = 64  # steps


def speculate_in_loops(compilation: Compilation) -> bool:
    """Puts a choice between two forms in place of each loop that has a usual case."""
    if (run := gradient_run(compilation.program)) is None:
        return False
    makers = makers_in(run.main)
    for block in blocks_in(run.main):
        block.stmts = [new for stmt in block.stmts for new in _speculated(stmt, makers)]
    return True


def _speculated(loop: Stmt, makers: Makers) -> list[Stmt]:
    if loop.op != "for" or not is_simple_block(body := loop.blocks[0]):
        return [loop]
    code, usual = Builder(loop.span), list(on_simple_paths(body.stmts))
    if any(map(_rare_side, usual)):
        is_costly = any(stmt.op in COSTLY for stmt in usual)
        if loop.results or not is_costly or not _can_count(usual, makers):
            return [loop]
        # LLVM would not take these out of a branch.
        tables = [stmt for stmt in usual if stmt.op in ("once", "getGlobal")]
        code.stmts += tables
        is_usual = code.op("eqi", _rare_steps(code, loop), Const(0))
        quick = replace(loop, blocks=[_without_rare_sides(body, tables)])
    elif (most := most_steps(loop.args[0], makers.get)) and most.value <= _MOST_UNROLLED:
        is_usual = code.op("eqi", loop.args[0], most)
        quick = replace(loop, args=[most, *loop.args[1:]])
    else:
        return [loop]
    sides = [Block([], [form], list(loop.results)) for form in (quick, loop)]
    return [*code.stmts, Stmt("if", loop.results, [is_usual], None, sides, loop.span)]


def _rare_side(stmt: Stmt) -> Block | None:
    sides = stmt.blocks if stmt.op == "if" and not is_guard(stmt) else ()
    return next((side for side in sides if not is_simple_block(side)), None)


def _without_rare_sides(block: Block, tables: list[Stmt]) -> Block:
    code = Builder(None)
    for stmt in block.stmts:
        rare = _rare_side(stmt)
        sides = [_without_rare_sides(side, tables) for side in stmt.blocks if side is not rare]
        if rare:
            code.stmts += sides[0].stmts
            code.bind(stmt.results, sides[0].results)
        elif stmt not in tables:
            code.stmts.append(replace(stmt, blocks=sides))
    return replace(block, stmts=code.stmts)


def _rare_steps(code: Builder, loop: Stmt) -> Var:
    """Writes a loop that counts how often a rare side is taken, and does nothing else."""
    body, before = loop.blocks[0], Var()
    counting = _counting(replace(body, params=[*body.params, before]), before)
    return code.op("for", loop.args[0], Const(0), blocks=[counting])


def _counting(block: Block, count: Atom) -> Block:
    """A copy with no effects, whose last result is `count` plus the rare sides that it came to."""
    code = Builder(None)
    for stmt in (stmt for stmt in block.stmts if stmt.blocks or stmt.results):
        if not stmt.blocks:
            code.stmts.append(stmt)
        elif not is_guard(stmt):
            rare = _rare_side(stmt)
            taken = Block([], [], [*(Const(0.0) for _ in stmt.results), Const(1)])
            sides = [taken if side is rare else _counting(side, Const(0)) for side in stmt.blocks]
            code.stmts.append(replace(stmt, results=[*stmt.results, more := Var()], blocks=sides))
            count = code.op("addi", count, more)
    return Block(block.params, code.stmts, [*block.results, count])


def _can_count(usual: list[Stmt], makers: Makers) -> bool:
    """Whether a step is safe with no checks, and with zeros for what the rare sides give."""
    return all(
        stmt.op not in ROUNDINGS
        and not guards_memory(stmt, makers)
        and (not _rare_side(stmt) or all(var.type.kind == FLOAT for var in stmt.results))
        for stmt in usual
    )

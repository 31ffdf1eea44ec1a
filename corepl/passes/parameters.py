"""Finds a model's parameters for `smc-nested`, and moves them ahead of the particles.

    begin                                    let rate = fromChoices parameter 1.0 1.0 in
    let rate = assume (Gamma 1.0 1.0) in  => begin
    ... resample ...                         ... resample ...

A parameter is a continuous draw that every run makes, in a statement of the main block that holds
no checkpoint, and that depends on no other kind of draw. Each filter runs what precedes `begin`
once.
"""

from collections.abc import Iterator

from corepl.core.builder import rewrite
from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, begin_of, blocks_in
from corepl.core.ir import Block, Global, Program, Stmt, Var, walk
from corepl.core.primitives import CHECKPOINT, DRAW, IO, READ, WEIGHT, WRITE
from corepl.methods.draws import (
    bearing_on_weight,
    checked,
    from_choices,
    inner_blocks,
    is_continuous,
)
from corepl.passes.variation import Variation
from corepl.specialise import specialise


def lift_parameters(program: Program) -> tuple[Program, bool]:
    """Also says whether particles have anything left to draw that a weight depends on."""
    effects, main = Effects(program), program.main
    begin, relevant = begin_of(main), bearing_on_weight(main, effects)
    lifted = _movable(program, begin, relevant, effects)
    if not any(effects.of(stmt) & DRAW for stmt in lifted):
        lifted = []
    moved = set(lifted)
    own = [stmt for stmt in main.stmts[begin:] if stmt not in moved]
    parameters, latent = (
        {draw for _, draw in _draws(Block([], stmts, []), effects, set())}
        for stmts in (lifted, own)
    )
    needs_particles = any(effects.of(stmt) & DRAW for stmt in own if stmt in relevant)
    for block in blocks_in(Block([], lifted, [])):
        block.stmts[:] = [stmt for stmt in block.stmts if stmt.op != "resample"]
    main.stmts[begin:] = lifted + own

    def replace(stmt: Stmt) -> list[Stmt] | None:
        if stmt not in parameters:
            return None
        code = checked(stmt)
        name = "parameterOrDraw" if stmt in latent else "parameter"
        choose = Global("internal/methods/parameters.mc", name)
        code.bind(stmt.results, [from_choices(code, stmt, choose)])
        return code.stmts

    rewrite(program, replace)
    return specialise(program), needs_particles


def has_parameters(program: Program) -> bool:
    """Whether `smc-nested` would lift more than the first state of a chain."""
    effects, free, stmts = Effects(program), FreeVariables(), program.main.stmts
    begin, relevant = begin_of(program.main), bearing_on_weight(program.main, effects)
    moved, drawn = set(_movable(program, begin, relevant, effects)), set[Var]()
    for stmt in filter(relevant.__contains__, stmts):
        used = free.of_block(stmt.blocks[0]) if stmt.op == "for" else free.of(stmt)
        does, depends = effects.of(stmt), not drawn.isdisjoint(used)
        if stmt in moved and (depends or does & DRAW):
            drawn.update(stmt.results)
            depends = bool(does & WEIGHT)
        if depends:
            return True
    return False


def _movable(program: Program, begin: int, relevant: set[Stmt], effects: Effects) -> list[Stmt]:
    variation, free = Variation(program), FreeVariables()
    known = {var for stmt in program.main.stmts[:begin] for var in stmt.results}
    found, barred = [], CHECKPOINT | IO
    for stmt in program.main.stmts[begin + 1 :]:
        does = effects.of(stmt)
        if does & CHECKPOINT and _has_idle_checkpoints(stmt, effects):
            does &= ~CHECKPOINT
        if (
            stmt in relevant
            and not does & barred
            and stmt.op != "fail"
            and known.issuperset(free.of(stmt))
            and all(
                is_continuous(draw) and not variation.varies(block)
                for block, draw in _draws(Block([], [stmt], []), effects, set())
            )
        ):
            found.append(stmt)
            known.update(stmt.results)
        else:
            # Uses of cells keep their order.
            barred |= (READ | WRITE if does & WRITE else 0) | (WRITE if does & READ else 0)
    return found


def _has_idle_checkpoints(stmt: Stmt, effects: Effects) -> bool:
    """Such as a constraint on a parameter, which must stay ahead of the draws that it guards."""
    calls = (inner for inner in walk(Block([], [stmt], [])) if inner.op == "call")
    return not effects.of(stmt) & DRAW and not any(effects.of(call) & CHECKPOINT for call in calls)


def _draws(block: Block, effects: Effects, seen: set[Block]) -> Iterator[tuple[Block, Stmt]]:
    """Each draw that the block can reach, with the block that holds it."""
    seen.add(block)
    for stmt in block.stmts:
        if effects.of(stmt) & DRAW:
            inner = inner_blocks(stmt)
            if not inner:
                yield block, stmt
            for nested in inner:
                if nested not in seen:
                    yield from _draws(nested, effects, seen)

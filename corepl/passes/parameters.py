"""Finds a model's parameters, so that a sampler can move them while a filter makes the other draws.

    begin                                    let rate = assume (Gamma 1.0 1.0) in
    let rate = assume (Gamma 1.0 1.0) in  => begin
    ... resample ...                         ... resample ...

A parameter is a continuous draw that every run makes, in a statement of the main block that holds
no checkpoint, and that depends on no other kind of draw. Each filter runs what precedes `begin`
once.
"""

from collections.abc import Iterator

from corepl.core.dataflow import parts_of
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.graph import FreeVariables, begin_of, blocks_in, reached_from
from corepl.core.ir import DRAWS, Block, Program, Stmt, Var, walk
from corepl.core.primitives import CHECKPOINT, DRAW, IO, READ, WEIGHT, WRITE
from corepl.passes.draws import bearing_on_weight, inner_blocks, is_continuous
from corepl.passes.variation import Variation


def split_off_parameters(program: Program) -> tuple[list[Stmt], list[Stmt]]:
    """The main block's statements that can run once for a filter, and its other weighed draws."""
    effects, main = Effects(program), program.main
    begin, relevant = begin_of(main), bearing_on_weight(main, effects)
    lifted = _movable(program, begin, relevant, effects)
    if not any(effects.of(stmt) & DRAW for stmt in lifted):
        lifted = []
    rest = relevant.difference(lifted)
    return lifted, [s for s in main.stmts[begin + 1 :] if s in rest and effects.of(s) & DRAW]


def lift(program: Program, lifted: list[Stmt], first: list[Stmt]) -> None:
    """Moves statements ahead of `begin`, less their checkpoints and after `first`."""
    main, moved = program.main, set(lifted)
    begin, ahead = begin_of(main), Block([], list(lifted), [])
    for block in blocks_in(ahead):
        block.stmts[:] = [stmt for stmt in block.stmts if stmt.op != "resample"]
    main.stmts[begin:] = first + ahead.stmts + [s for s in main.stmts[begin:] if s not in moved]


def simulates_from_parameters(program: Program) -> bool:
    """Whether the law of a later draw depends on a parameter, so that neither moves well alone.

    Labels are left out, as they may be summed out, and otherwise change freely.
    """
    lifted, latent = split_off_parameters(program)
    parameters = (s.results[0] for s in reached_from(lifted, program) if s.op in DRAWS)
    causes = [cause for drawn in parameters for cause in (drawn, *parts_of(drawn))]
    affected = Variation(program, frozenset()).affected_by(*causes)
    return any(
        not affected.isdisjoint([arg, *parts_of(arg)])
        for stmt in reached_from(latent, program)
        if stmt.op in DRAWS and not FAMILIES[stmt.attr].is_label
        for arg in stmt.args
    )


def has_parameters(program: Program) -> bool:
    """Whether more than the first state of a chain would be lifted."""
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

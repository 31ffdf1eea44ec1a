"""Drops the checkpoints that were placed for variables that are now summed out.

Resampling with no draw before the next weight only adds noise.
"""

import math

from corepl.core.ir import Block, Program, Stmt, walk
from corepl.core.primitives import CHECKPOINT, DRAW
from corepl.passes.checkpoints import checkpoint_after, remove_checkpoints
from corepl.prune.choice import table_limit
from corepl.prune.flow import Flow
from corepl.prune.plates import Plates


def drop_idle_checkpoints(flow: Flow, keep_some: bool) -> bool:
    """Says whether the program changed. `keep_some` is for when the user asked for a filter."""
    program, effects, drawing = flow.program, flow.effects, _drawing(flow)

    def is_idle(stmts: list[Stmt]) -> bool:
        bodies = Program(Block([], stmts, []), program.library).bodies()
        return all(stmt not in drawing for body in bodies for stmt in walk(body))

    def thin(block: Block) -> bool:
        changed, stmts = False, []
        for stmt in block.stmts:
            stmts.append(stmt)
            if not effects.of(stmt) & CHECKPOINT:
                continue
            if stmt.op == "for" and effects.of(stmt) & DRAW and is_idle([stmt]):
                for inner in (b for s in walk(Block([], [stmt], [])) for b in s.blocks):
                    inner.stmts = [s for s in inner.stmts if s.op != "resample"]
                stmts.append(checkpoint_after(stmt))
                changed = True
            else:
                changed |= any(list(map(thin, stmt.blocks)))
        block.stmts = stmts
        return changed

    stmts = program.main.stmts
    first = next((i for i, stmt in enumerate(stmts) if effects.of(stmt) & CHECKPOINT), None)
    if first is not None and not keep_some and is_idle(stmts[first:]):
        remove_checkpoints(program)
        return True
    return any(list(map(thin, program.bodies())))


def _drawing(flow: Flow) -> set[Stmt]:
    """The statements that may still draw something before the last weight."""
    found = {stmt for stmt, used in flow.drawn if used}
    for stmt in flow.roles.keys() - flow.sources:
        if not stmt.blocks and stmt.op != "call" and flow.effects.of(stmt) & DRAW:
            found.add(stmt)
    # Draws are also made where a table would pass the limit.
    limit, unmarked = table_limit(flow), [s for s in flow.sources if s.op != "prune"]
    found.update(stmt for stmt in unmarked if flow.sizes.of(stmt) == math.inf)
    states = max((n for n in map(flow.sizes.of, flow.sources) if n < math.inf), default=2)
    in_plates = {stmt for loop in Plates(flow).loops for stmt in walk(loop.blocks[0])}
    for stmt, roots in flow.joined:
        # Variables that come from memory can form any graph.
        origins = (origin for root in roots for origin in flow.comes_from.get(root, ()))
        from_memory = any(isinstance(origin, tuple) for origin in origins)
        if stmt not in in_plates and (from_memory or states ** (len(roots) + 1) > limit):
            found.add(stmt)
    found.update(stmt for stmt, _ in flow.counted)
    return found - flow.last

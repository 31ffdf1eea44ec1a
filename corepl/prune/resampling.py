"""What pruning means for checkpoints.

Resampling with no draw before the next weight only adds noise, so such checkpoints go.
"""

import math

from corepl.core.abi import CROWDED_LIMIT, UNMARKED_LIMIT
from corepl.core.graph import begin_of, reached_from, recursive_functions
from corepl.core.ir import Block, Stmt, walk
from corepl.core.primitives import CHECKPOINT, DRAW, IO, WEIGHT
from corepl.passes.checkpoints import checkpoint_after, drop_resamples
from corepl.prune.flow import Flow
from corepl.prune.sizes import table_limit


def drop_idle_checkpoints(flow: Flow, keep_some: bool) -> bool:
    """Says whether the program changed. `keep_some` is for when the user asked for a filter."""
    program, effects = flow.program, flow.effects
    drawing = sure_to_draw(flow) | _may_pass_the_limit(flow)

    def thin(block: Block) -> bool:
        changed, stmts = False, []
        for stmt in block.stmts:
            stmts.append(stmt)
            if not effects.of(stmt) & CHECKPOINT:
                continue
            drew = stmt.op == "for" and effects.of(stmt) & DRAW
            if drew and drawing.isdisjoint(reached_from([stmt], flow.program)):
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
    if (
        first is not None
        and not keep_some
        and not _ends_within_weighing(flow)
        and drawing.isdisjoint(reached_from(stmts[first:], flow.program))
    ):
        drop_resamples(program)
        return True
    return any(list(map(thin, program.bodies())))


def made_while_resampling(flow: Flow) -> set[Stmt]:
    """The sources in loops and recursions that go on resampling particles that differ."""
    drawing = sure_to_draw(flow)
    if not drawing:
        return set()
    drawing |= _may_pass_the_limit(flow)
    recursive = recursive_functions(flow.program)
    found: set[Stmt] = set()
    for stmt in flow.roles:
        repeats = stmt.op in ("for", "create") or (stmt.op == "call" and stmt.attr in recursive)
        if repeats and flow.effects.of(stmt) & CHECKPOINT:
            inside = set(reached_from([stmt], flow.program))
            found |= inside & flow.sources if inside & drawing else set()
    return found


def sure_to_draw(flow: Flow) -> set[Stmt]:
    """The statements that still draw something before the last weight."""
    found = {stmt for stmt, used in flow.drawn if used}
    for stmt in flow.roles.keys() - flow.sources:
        if not stmt.blocks and stmt.op != "call" and flow.effects.of(stmt) & DRAW:
            found.add(stmt)
    return found - flow.last


def _ends_within_weighing(flow: Flow) -> bool:
    """Whether the last draws are inside the call or branch that adds the last weights.

    Without a checkpoint between them, each particle would do all the weighing again.
    """
    weighing = [stmt for stmt in flow.program.main.stmts if flow.effects.of(stmt) & WEIGHT]
    return any(
        stmt in flow.last and (flow.effects.of(stmt) & DRAW or flow.roots_of(flow.free.of(stmt)))
        for stmt in reached_from(weighing[-1:], flow.program)
    )


def may_be_crowded(flow: Flow) -> bool:
    """Whether each particle may make its own tables, and so be held to `CROWDED_LIMIT`."""
    model = flow.program.main.stmts[begin_of(flow.program.main) + 1 :]
    differ = sure_to_draw(flow) or any(flow.effects.of(stmt) & IO for stmt in model)
    return bool(differ) and table_limit(flow.sources) == UNMARKED_LIMIT


def crowding_note(flow: Flow) -> str:
    """What `explain` adds to the reason for pruning a variable that has parents or neighbours."""
    if not may_be_crowded(flow):
        return ""
    return (
        "; a filter draws it if each particle's network would need a table of over "
        f"{CROWDED_LIMIT} entries, which marking it prevents"
    )


def _may_pass_the_limit(flow: Flow) -> set[Stmt]:
    found = {s for s in flow.sources if s.op != "prune" and flow.sizes.of(s) == math.inf}
    found.update(stmt for stmt, _ in flow.counted)
    states = max((n for n in map(flow.sizes.of, flow.sources) if n < math.inf), default=2)
    limit = table_limit(flow.sources)
    if may_be_crowded(flow):
        limit = CROWDED_LIMIT
        children = (s for s in flow.sources if flow.comes_from.get((s, "parents")))
        found.update(stmt for stmt in children if flow.sizes.of(stmt) * states > limit)
    for stmt, roots in flow.joined:
        # Variables that come from memory can form any graph.
        origins = (origin for root in roots for origin in flow.comes_from.get(root, ()))
        from_memory = any(isinstance(origin, tuple) for origin in origins)
        if from_memory or states ** (len(roots) + 1) > limit:
            found.add(stmt)
    return found - flow.last

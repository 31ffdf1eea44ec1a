"""Sums out, on the spot, a variable that only the weights in its own block use.

    let z = assume (Categorical p) in           weight (summedOut (categoricalRow p) (lam z.
    observe x (Gaussian (get means z) 1.0)  =>    logObserve (Gaussian (get means z) 1.0) x))

That leaves plain arithmetic, so a mixture needs no network and its particles can run in lanes.
"""

from collections import defaultdict

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Block, Stmt, Var, walk
from corepl.core.primitives import CHECKPOINT, DRAW, READ, WRITE
from corepl.passes.checkpoints import checkpoint_after
from corepl.prune.choice import state_count
from corepl.prune.flow import Flow, Role
from corepl.prune.library import from_int, on_handles
from corepl.prune.tables import law, log_weight, without_checkpoints

_MOST_STATES = 1024
_MOST_STATEMENTS = 200


def sum_out_locals(flow: Flow) -> bool:
    """Says whether the program changed. If so it is open Core, and `flow` is out of date."""
    bodies = flow.program.bodies()
    blocks = [*bodies, *(block for body in bodies for stmt in walk(body) for block in stmt.blocks)]
    sums = {source: users for block in blocks for source, users in _locals_in(block, flow).items()}
    idle = {s for s in flow.roles if s.op == "for" and _draws_only(s, sums, flow)}
    last_users = {users[-1]: source for source, users in sums.items()}
    moved = {*sums, *(stmt for users in sums.values() for stmt in users)}
    for block in reversed(blocks):
        stmts: list[Stmt] = []
        for stmt in block.stmts:
            if source := last_users.get(stmt):
                stmts += _sum(source, sums[source], flow)
            elif stmt in idle:
                stmt.blocks = [without_checkpoints(stmt.blocks[0])]
                stmts += [stmt, checkpoint_after(stmt)]
            elif stmt not in moved:
                stmts.append(stmt)
        block.stmts = stmts
    return bool(sums)


def _locals_in(block: Block, flow: Flow) -> dict[Stmt, list[Stmt]]:
    """Each such variable, with the statements that depend on it."""
    positions: dict[Var, list[int]] = defaultdict(list)
    for position, stmt in enumerate(block.stmts):
        for root in flow.roots_of(flow.free.of(stmt)):
            positions[root].append(position)
    given = flow.roots_of(block.results)
    found: dict[Stmt, list[Stmt]] = {}
    taken: set[Stmt] = set()
    for start, source in reversed(list(enumerate(block.stmts))):
        if source not in flow.sources or flow.roles.get(source) is not Role.SOURCE:
            continue
        at = positions[source.results[0]]
        if at and source.results[0] not in given and at[-1] - start <= _MOST_STATEMENTS:
            users = [block.stmts[position] for position in at]
            span = block.stmts[start + 1 : at[-1] + 1]
            if taken.isdisjoint(users) and _can_sum(source, users, span, flow):
                found[source] = users
                taken.update((source, *users))
    return found


def _can_sum(source: Stmt, users: list[Stmt], span: list[Stmt], flow: Flow) -> bool:
    """`span` runs from the source to its last user, where the users are to be moved."""
    roles = [flow.roles[stmt] for stmt in users]
    if Role.FACTOR not in roles or not set(roles) <= {Role.FACTOR, Role.DEFERRED}:
        return False
    # Summing it out would tie together all that it is tied to.
    if len(flow.roots_of(var for stmt in (source, *users) for var in flow.free.of(stmt))) > 2:
        return False
    looping = any(s.op in ("for", "create", "call") for s in walk(Block([], users, [])))
    unknown = 0 if source.attr == "Categorical" and not looping else _MOST_STATES + 1
    if (state_count(source) or unknown) > _MOST_STATES:
        return False
    effects = flow.effects
    after_a_weight = span[span.index(users[roles.index(Role.FACTOR)]) :]
    reads = any(effects.of(stmt) & READ for stmt in users)
    return not (
        any(effects.of(stmt) & ~CHECKPOINT for stmt in after_a_weight if stmt not in users)
        or (reads and any(effects.of(stmt) & WRITE for stmt in span))
    )


def _draws_only(loop: Stmt, sums: dict[Stmt, list[Stmt]], flow: Flow) -> bool:
    """Whether its checkpoints are for draws that are gone. Resampling there would add noise."""
    draws = [s for s in walk(loop.blocks[0]) if not s.blocks and flow.effects.of(s) & DRAW]
    return bool(draws and flow.effects.of(loop) & CHECKPOINT) and all(s in sums for s in draws)


def _sum(source: Stmt, users: list[Stmt], flow: Flow) -> list[Stmt]:
    code, state, (variable,) = Builder(source.span), Var(), source.results

    def at_a_state(inner: Builder) -> Atom:
        inner.bind([variable], [from_int(inner, state, variable.type)])
        return log_weight(inner, users)

    row = law(code, source, flow)
    code.span = next(stmt.span for stmt in users if flow.roles[stmt] is Role.FACTOR)
    code.op("weight", on_handles(code, "summedOut", row, code.function([state], at_a_state)))
    return code.stmts

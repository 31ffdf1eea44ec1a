"""Which variables to prune, and what to tell the user about them."""

import math
from collections.abc import Hashable, Iterable, Sequence

from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.ir import Program, Stmt
from corepl.errors import Span
from corepl.fates import PRUNED, SAMPLED, Decision, Fate, random_variables
from corepl.prune.flow import Flow
from corepl.prune.places import Place
from corepl.prune.plates import Plates
from corepl.prune.resampling import crowding_note, made_while_resampling
from corepl.prune.sizes import FEW_STATES, MARKED_LIMIT, Sizes, table_limit

_FEW_JOINED = 6


def _is_candidate(stmt: Stmt, sizes: Sizes) -> bool:
    """A size that is known only at run time is checked there."""
    states = sizes.of(stmt)
    if stmt.op == "prune":
        return stmt.attr in ("Categorical", "UniformDiscrete") or states <= MARKED_LIMIT
    return 1 < states <= FEW_STATES or (stmt.attr == "Categorical" and states == math.inf)


def _reached(
    flow: Flow, uses: Iterable[tuple[Stmt, Sequence[Place]]], parents: bool = False
) -> dict[Hashable, Stmt]:
    """For each source whose handles reach one of the uses, the first such use."""
    found: dict[Hashable, Stmt] = {}
    for use, used in uses:
        pending = list(used)
        while pending:
            item = pending.pop()
            if item not in found:
                found[item] = use
                pending += flow.comes_from.get(item, ())
                if parents:
                    pending += flow.comes_from.get((item, "parents"), ())
    return found


def choose(program: Program, mode: str) -> Flow | None:
    """An unmarked variable stays if evidence reaches it, and nothing needs its value till then."""
    ops = {"off": (), "marked": ("prune",), "auto": ("prune", "assume")}[mode]
    drawn = [s for s, _, _ in random_variables(program) if s.op in ops and FAMILIES[s.attr].finite]
    if not drawn:
        return None
    effects, sizes = Effects(program), Sizes(program)
    sources = {stmt for stmt in drawn if _is_candidate(stmt, sizes)}
    while sources:
        flow = Flow(program, effects, sizes, sources)
        crowded = [use for use in flow.joined if len(use[1]) > _FEW_JOINED]
        costly = _reached(flow, (*flow.drawn, *flow.counted, *crowded))
        useful = _reached(flow, flow.weighed, parents=True)
        # A growing record of them would be copied at every checkpoint, unless it is a plate.
        hoarded = made_while_resampling(flow) & _reached(flow, flow.collected).keys()
        hoarded -= Plates(flow).whole_sources() if hoarded else set()
        gaining = {s for s in sources - hoarded if s in useful and s not in costly}
        kept = gaining | {s for s in sources if s.op == "prune"}
        if kept == sources:
            return flow
        sources = kept
    return None


def overridden(fates: list[Fate], flow: Flow) -> list[Fate]:
    """The fates, with what pruning does to the variables that were to be sampled."""
    drawn, joined = _reached(flow, flow.drawn), _reached(flow, flow.joined, parents=True)
    weighed = _reached(flow, flow.weighed, parents=True)

    def decision(stmt: Stmt) -> Decision:
        if stmt not in flow.sources:
            return Decision(SAMPLED, f"this {stmt.attr} has too many values to sum over", None)
        if stmt in drawn:
            reason = "its value is needed before the last weight, so it is drawn there"
            return Decision(SAMPLED, f"{reason} from its exact conditional", drawn[stmt].span)
        reason = "it is marked" if stmt.op == "prune" else "it has few values"
        reason += ", so it is summed out"
        if stmt in joined:
            limit = (
                f"if a table passes {table_limit(flow.sources):,} entries as the model runs, "
                f"the variables that it sums over are drawn{crowding_note(flow)}"
            )
            return Decision(PRUNED, f"{reason} jointly with others; {limit}", joined[stmt].span)
        reason += crowding_note(flow) if flow.comes_from.get((stmt, "parents")) else ""
        return Decision(PRUNED, reason, weighed[stmt].span if stmt in weighed else None)

    decisions: dict[Span, Decision] = {}
    for stmt, span, _ in random_variables(flow.program):
        # Of the copies that inlining made of one line, a pruned one speaks for all.
        is_open = span not in decisions or decisions[span].fate == SAMPLED
        if is_open and (stmt.op == "prune" or stmt in flow.sources):
            decisions[span] = decision(stmt)
    by_place = {span.place(): decided for span, decided in decisions.items()}
    return [
        Fate(old.name, old.place, new.fate, new.reason, new.at.place() if new.at else None)
        if old.fate == SAMPLED and (new := by_place.get(old.place))
        else old
        for old in fates
    ]

"""Which variables to prune, and what to tell the user about them."""

from collections.abc import Hashable, Iterable, Sequence

from corepl.core.effects import Effects
from corepl.core.ir import Const, Program, Stmt, walk
from corepl.core.values import Node
from corepl.fates import PRUNED, SAMPLED, Fate
from corepl.prune.flow import Flow
from corepl.prune.places import Place

# The most entries in any table. Unmarked variables are not worth as much.
MARKED_LIMIT, UNMARKED_LIMIT = 1 << 18, 1 << 10
_FEW_STATES = 64
_FEW_JOINED = 6


def table_limit(flow: Flow) -> int:
    return MARKED_LIMIT if any(s.op == "prune" for s in flow.sources) else UNMARKED_LIMIT


def _states(stmt: Stmt) -> int | None:
    """How many values it has, if the compiler knows."""
    known = [arg.value if type(arg) is Const else None for arg in stmt.args]
    match stmt.attr, known:
        case "Bernoulli", _:
            return 2
        case "Categorical", [Node() as weights]:
            return len(weights.parts)
        case "UniformDiscrete", [int(low), int(high)]:
            return high - low + 1
        case "Binomial" | "BetaBinomial", [int(trials), *_]:
            return trials + 1
    return None


def _is_candidate(stmt: Stmt, mode: str) -> bool:
    if stmt.op == "prune":
        any_size = stmt.attr in ("Categorical", "UniformDiscrete")
        return any_size or (_states(stmt) or MARKED_LIMIT) < MARKED_LIMIT
    if stmt.op != "assume" or mode != "auto":
        return False
    states = _states(stmt)
    return stmt.attr == "Categorical" if states is None else 1 < states <= _FEW_STATES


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
    """An unmarked variable is kept only if evidence reaches it, and nothing needs it before then."""
    stmts = (stmt for body in program.bodies() for stmt in walk(body))
    sources = {stmt for stmt in stmts if _is_candidate(stmt, mode)}
    effects = Effects(program) if sources else None
    while sources and effects:
        flow = Flow(program, effects, sources)
        crowded = [use for use in flow.joined if len(use[1]) > _FEW_JOINED]
        costly = _reached(flow, (*flow.drawn, *flow.counted, *crowded))
        useful = _reached(flow, flow.weighed, parents=True)
        kept = {s for s in sources if s.op == "prune" or (s in useful and s not in costly)}
        if kept == sources:
            return flow
        sources = kept
    return None


def fates_of(flow: Flow) -> list[Fate]:
    drawn, joined = _reached(flow, flow.drawn), _reached(flow, flow.joined, parents=True)
    weighed = _reached(flow, flow.weighed, parents=True)

    def decision(stmt: Stmt) -> tuple[str, str, Stmt | None]:
        if stmt not in flow.sources:
            return SAMPLED, f"this {stmt.attr} has no small, fixed set of values to sum over", None
        if stmt in drawn:
            reason = "its value is needed before the last weight, so it is drawn there"
            return SAMPLED, f"{reason} from its exact conditional", drawn[stmt]
        reason = (
            "it is summed out" if stmt.op == "prune" else "it has few values, so it is summed out"
        )
        if stmt in joined:
            limit = f"where a table would pass {table_limit(flow):,} entries, it is sampled instead"
            return PRUNED, f"{reason} jointly with others; {limit}", joined[stmt]
        return PRUNED, reason, weighed.get(stmt)

    fates = []
    for stmt in (stmt for body in flow.program.bodies() for stmt in walk(body)):
        if stmt.span and (stmt.op == "prune" or stmt in flow.sources):
            fate, reason, use = decision(stmt)
            where = use.span.place() if use and use.span else None
            fates.append(
                Fate(stmt.results[0].name or stmt.attr, stmt.span.place(), fate, reason, where)
            )
    # Of the copies that inlining made of one line, a sampled one has the last word.
    return sorted(fates, key=lambda fate: fate.fate == SAMPLED)

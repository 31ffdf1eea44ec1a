"""Which variables to prune, and what to tell the user about them."""

from collections.abc import Hashable, Iterable, Sequence

from corepl.core.effects import Effects
from corepl.core.ir import Const, Program, Stmt, walk
from corepl.core.values import Node
from corepl.errors import Span
from corepl.fates import PRUNED, SAMPLED, Decision, Fate, random_variables
from corepl.prune.flow import Flow
from corepl.prune.places import Place

# The most entries in any table. Unmarked variables are not worth as much.
MARKED_LIMIT, UNMARKED_LIMIT = 1 << 18, 1 << 10
_FEW_STATES = 64
_FEW_JOINED = 6


def table_limit(flow: Flow) -> int:
    return MARKED_LIMIT if any(s.op == "prune" for s in flow.sources) else UNMARKED_LIMIT


def state_count(stmt: Stmt) -> int | None:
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
        return any_size or (state_count(stmt) or MARKED_LIMIT) < MARKED_LIMIT
    if stmt.op != "assume" or mode != "auto":
        return False
    states = state_count(stmt)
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
            limit = f"it is sampled where a table would pass {table_limit(flow):,} entries"
            return Decision(PRUNED, f"{reason} jointly with others; {limit}", joined[stmt].span)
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

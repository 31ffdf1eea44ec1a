"""Says what pruning did with each finite variable, and why, in the user's terms."""

from collections.abc import Mapping

from corepl.core.graph import reached_from
from corepl.core.ir import Stmt, type_of, walk
from corepl.core.types import SEQUENCE
from corepl.errors import Place, Span
from corepl.fates import PRUNED, SAMPLED, Decision, Fate, random_variables
from corepl.prune.choice import FEW_JOINED, Choice, Why, reached
from corepl.prune.plates import Plates, sequence_read
from corepl.prune.resampling import crowding_note
from corepl.prune.sites.survey import Hindrance, Obstacle
from corepl.prune.sizes import FEW_STATES, table_limit

_MARK = "; mark it `prune` to overrule that"
_DECLINED = {
    Why.TIES_SITES: "a loop over a plate uses it at every site, so summing it out would split that"
    + _MARK,
    Why.NEEDED: "its value is needed before the last weight",
    Why.COUNTED: "it feeds a count, which could have too many values" + _MARK,
    Why.CROWDED: f"it meets over {FEW_JOINED - 1} others in one table" + _MARK,
    Why.UNOBSERVED: "no weight depends on it, so nothing would be gained",
    Why.ACCUMULATED: "each particle of the filter would keep tables for all its steps" + _MARK,
}

# What splits a plate, and what would keep it whole.
_HINDRANCES = {
    Hindrance.CARRIES: (
        "carries a value from one site to the next",
        "carry only a count, or a sum that goes straight to `weight`",
    ),
    Hindrance.DRAWS: ("draws a value at each site", "draw those values in a loop of their own"),
    Hindrance.WRITES: (
        "writes to a ref or a tensor, or prints, at each site",
        "make a sequence with `map` instead",
    ),
    Hindrance.BRANCHES: (
        "does more than weigh under a test that differs between sites",
        "move the variables and calls out of that test",
    ),
}
_TIED = "uses one pruned variable at every site", "draw that variable with `assume`"
_OUT_OF_STEP = "reads it at another index than its loop's", "read each site in its own step"
_MIXED_UP = (
    "computes from a site a value that no single weight takes",
    "use each site's value in `observe`, `cancel` or `weight`",
)
_ONE_SITE = "reads one site", "read single sites only after the last weight"
_IN_A_TENSOR = (
    "puts it in a tensor or array that is also used otherwise",
    "give it a sequence, or an array, of its own",
)
_BY_SITE = "keeps a sequence of states for each site", "keep a sequence of sites for each node"
_RESHAPED = (
    "cuts or joins the sequence",
    "make each part with `create` or `map`, at its full length",
)


class Reasons:
    def __init__(
        self, choice: Choice, mode: str, obstacles: Mapping[Span | None, Obstacle]
    ) -> None:
        self._choice, self._mode, self._obstacles = choice, mode, obstacles
        if plates := choice.plates:
            flow = plates.flow
            self._drawn = reached(flow, flow.drawn)
            self._joined = reached(flow, flow.joined, parents=True)
            self._weighed = reached(flow, flow.weighed, parents=True)
            self._makers = plates.makers()
            self._among_many = reached(flow, plates.tying_many())

    def decisions(self) -> dict[Place, Decision]:
        choice, found = self._choice, dict[Place, Decision]()
        for stmt, span, _ in random_variables(choice.program):
            # Of the copies that inlining made of one line, a pruned one speaks for all.
            if span.place() in found and found[span.place()].fate == PRUNED:
                continue
            if stmt in choice.declined:
                found[span.place()] = self._declined(stmt, *choice.declined[stmt])
            elif choice.plates and stmt in choice.plates.flow.sources:
                found[span.place()] = self._kept(stmt, choice.plates)
        return found

    def _declined(self, stmt: Stmt, why: Why, at: Stmt | None) -> Decision:
        span = at.span if at else None
        if why is Why.NOT_ASKED:
            cause = "pruning is off" if self._mode == "off" else "it is not marked `prune`"
        elif why is Why.TOO_MANY_VALUES:
            cause = f"this {stmt.attr} has too many values to sum over"
            if stmt.op != "prune":
                cause = f"this {stmt.attr} is not known to have from 2 to {FEW_STATES} values"
        elif why in (Why.ACCUMULATED, Why.NEEDED) and (split := self._split(stmt, why)):
            cause, span = split
        else:
            cause = _DECLINED[why]
        return Decision(SAMPLED, f"it is not pruned, since {cause}", span)

    def _kept(self, stmt: Stmt, plates: Plates) -> Decision:
        split = self._split(stmt, Why.NEEDED if stmt in self._drawn else Why.ACCUMULATED)
        if stmt in self._drawn:
            reason = f"{_DECLINED[Why.NEEDED]}, so it is drawn there from its exact conditional"
            if split:
                return Decision(SAMPLED, f"{reason}; {split[0]}", split[1])
            return Decision(SAMPLED, reason, self._drawn[stmt].span)
        reason = "it is marked" if stmt.op == "prune" else "it has few values"
        reason += ", so it is summed out"
        if split:
            return Decision(PRUNED, f"{reason}, but slowly, since {split[0]}", split[1])
        at = self._weighed[stmt].span if stmt in self._weighed else None
        if stmt in self._makers:
            reason += " as a whole plate"
            otherwise = "drawn" if self._choice.may_draw_plates else "split into single variables"
            if stmt not in self._among_many:
                unless = "a loop stops short of its end or the plates do not form a tree"
                return Decision(PRUNED, f"{reason}; it is {otherwise} if {unless}", at)
            warning = (
                "one table ties it to two or more others, and if that closes a cycle it is "
                f"{otherwise}; to keep it whole, make a value that all share, such as a site's "
                "rate, part of each state"
            )
            return Decision(PRUNED, f"{reason}; {warning}", self._among_many[stmt].span)
        if stmt in self._joined:
            limit = (
                f"if a table passes {table_limit(plates.flow.sources):,} entries as the model "
                "runs, the variables that it sums over are drawn"
            )
            reason, at = f"{reason} jointly with others; {limit}", self._joined[stmt].span
        if stmt in self._joined or plates.flow.comes_from.get((stmt, "parents")):
            reason += crowding_note(plates.flow)
        return Decision(PRUNED, reason, at)

    def _split(self, source: Stmt, why: Why) -> tuple[str, Span | None] | None:
        """Says what takes apart the plate of which the variable is a site, if it is one."""
        splitter = self._choice.splitters.get(source)
        if splitter is None:
            return None
        (cause, remedy), at = self._cause(splitter)
        if why is Why.NEEDED and (at is splitter or self._is_needed_beyond(source, at)):
            return None
        place = f"line {at.span.line}" if at.span else "the library"
        return f"{place} splits its plate: it {cause}; to keep it whole, {remedy}", at.span

    def _is_needed_beyond(self, source: Stmt, loop: Stmt) -> bool:
        """Whether what draws it lies outside the statement, which is then not the cause."""
        need = (
            self._choice.declined[source][1]
            if source in self._choice.declined
            else self._drawn[source]
        )
        return need not in set(reached_from([loop], self._choice.program))

    def _cause(self, splitter: Stmt) -> tuple[tuple[str, str], Stmt]:
        program, plates = self._choice.program, self._choice.plates
        stmts = (stmt for body in program.bodies() for stmt in walk(body))
        loops = [stmt for stmt in stmts if stmt.op in ("for", "create")]
        around = [loop for loop in loops if splitter in reached_from([loop], program)]
        if splitter.op in ("thaw", "bufferSet"):
            return _IN_A_TENSOR, splitter
        if splitter.op == "create" and type_of(splitter.blocks[0].results[0]).kind == SEQUENCE:
            return _BY_SITE, splitter
        if splitter.op not in ("get", "itemAt", "create"):
            return _RESHAPED, splitter
        own = [loop for loop in around if loop is splitter or sequence_read(splitter, loop)]
        if not own:
            return _OUT_OF_STEP if around else _ONE_SITE, splitter
        if obstacle := self._obstacles.get(own[0].span):
            return _HINDRANCES[obstacle.hindrance], obstacle.at
        if plates and not self._choice.declined.keys().isdisjoint(walk(own[0].blocks[0])):
            return _HINDRANCES[Hindrance.DRAWS], own[0]
        is_tied = plates and plates.flow.roots_of(plates.flow.free.of(own[0]))
        return _TIED if is_tied else _MIXED_UP, own[0]


def overridden(fates: list[Fate], *rounds: Mapping[Place, Decision]) -> list[Fate]:
    """The fates, with what pruning does to the variables that were to be sampled.

    A variable that one round has summed out on the spot is missing from the next.
    """
    decisions: dict[Place, Decision] = {}
    for later in rounds:
        for place, new in later.items():
            if new.fate == PRUNED or place not in decisions or decisions[place].fate != PRUNED:
                decisions[place] = new

    def changed(old: Fate, new: Decision) -> Fate:
        # Delay may have added what it does with the variable's parent.
        reason = "; ".join([new.reason, *old.reason.split("; ")[1:] * (new.fate == SAMPLED)])
        return Fate(old.name, old.place, new.fate, reason, new.at.place() if new.at else None)

    return [
        changed(old, decisions[old.place])
        if old.fate == SAMPLED and old.place in decisions
        else old
        for old in fates
    ]

"""Which variables to prune."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from corepl.core.dataflow import Position
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.ir import Program, Stmt, type_of, walk
from corepl.fates import random_variables
from corepl.prune.flow import Flow
from corepl.prune.plates import Plates, sequence_read
from corepl.prune.resampling import made_while_resampling, sure_to_draw
from corepl.prune.sizes import FEW_STATES, MARKED_LIMIT, Sizes
from corepl.prune.splits import splitters

FEW_JOINED = 6
BUT_SWITCHES = "but switches"  # a mode like "auto", in which `switches` are drawn
_OPS = {"off": (), "marked": ("prune",)} | dict.fromkeys(
    ("auto", BUT_SWITCHES), ("prune", "assume")
)


class Why(Enum):
    """Why a finite variable is not pruned."""

    NOT_ASKED = auto()
    TOO_MANY_VALUES = auto()
    TIES_SITES = auto()
    NEEDED = auto()
    COUNTED = auto()
    CROWDED = auto()
    UNOBSERVED = auto()
    ACCUMULATED = auto()


@dataclass
class Choice:
    program: Program
    plates: Plates | None = None
    """The plates, with the flow of the variables that are pruned; None if none is."""
    declined: dict[Stmt, tuple[Why, Stmt | None]] = field(default_factory=dict)
    """The other finite variables, each with the statement that decided it."""
    splitters: dict[Stmt, Stmt] = field(default_factory=dict)
    """For the variables that are sites of a sequence that is not whole, what takes it apart."""
    may_draw_plates: bool = False
    """Whether a plate that turns out not to be whole had better be drawn than split."""


def reached(
    flow: Flow, uses: Iterable[tuple[Stmt, Sequence[Position]]], parents: bool = False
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


def _has_few_values(stmt: Stmt, sizes: Sizes) -> bool:
    """Whether a variable has few enough values to prune.

    A size that is known only at run time is checked there.
    """
    states = sizes.of(stmt)
    if stmt.op == "prune":
        return stmt.attr in ("Categorical", "UniformDiscrete") or states <= MARKED_LIMIT
    return 1 < states <= FEW_STATES or (stmt.attr == "Categorical" and states == math.inf)


def _tying(flow: Flow) -> dict[Hashable, Stmt]:
    """The single variables that a loop over a plate uses at all its sites, where that loop would
    be run for many particles."""
    loops = [stmt for stmt in flow.roles if stmt.op in ("for", "create")]
    shared = {loop: flow.roots_of(flow.free.of(loop)) for loop in loops}
    plates = {
        loop.results[0].type.find()
        for loop in loops
        if loop.op == "create" and not shared[loop]
        if not flow.sources.isdisjoint(walk(loop.blocks[0]))
    }

    def reads_a_plate(loop: Stmt) -> bool:
        read = (sequence_read(stmt, loop) for stmt in walk(loop.blocks[0]))
        return any(sequence and type_of(sequence).find() in plates for sequence in read)

    uses = [(loop, roots) for loop, roots in shared.items() if roots and reads_a_plate(loop)]
    return reached(flow, uses) if uses and sure_to_draw(flow) else {}


def switches(program: Program) -> set[Stmt]:
    """The unmarked draws outside every loop and branch, which may choose between sub-models."""
    return {stmt for stmt in program.main.stmts if stmt.op == "assume"}


def candidates(choice: Choice, mode: str) -> Flow | None:
    """The flow of all variables that might be pruned."""
    program = choice.program
    drawn = (stmt for stmt, _, _ in random_variables(program))
    finite = [stmt for stmt in drawn if FAMILIES[stmt.attr].finite or stmt.op == "prune"]
    spared = switches(program) if mode == BUT_SWITCHES else set()
    unasked = (stmt for stmt in finite if stmt.op not in _OPS[mode] or stmt in spared)
    choice.declined = dict.fromkeys(unasked, (Why.NOT_ASKED, None))
    if len(choice.declined) == len(finite):
        return None
    effects, sizes = Effects(program), Sizes(program)
    for stmt in finite:
        if not (FAMILIES[stmt.attr].finite and _has_few_values(stmt, sizes)):
            choice.declined.setdefault(stmt, (Why.TOO_MANY_VALUES, None))
    while sources := set(finite) - choice.declined.keys():
        flow = Flow(program, effects, sizes, sources)
        if not _decline(choice, sources, {Why.TIES_SITES: _tying(flow)}):
            return flow
    return None


def _decline(choice: Choice, sources: set[Stmt], causes: dict[Why, dict[Hashable, Stmt]]) -> bool:
    count = len(choice.declined)
    for why, uses in causes.items():
        for source in sources:
            if source.op != "prune" and source in uses:
                choice.declined.setdefault(source, (why, uses[source]))
    return len(choice.declined) > count


def choose(program: Program, mode: str) -> Choice:
    """Chooses the variables to prune.

    An unmarked one is chosen if evidence reaches it, and nothing needs its value till then.
    """
    choice = Choice(program)
    flow = candidates(choice, mode)
    while flow:
        plates, sources = Plates(flow), flow.sources
        split = reached(flow, splitters(plates))
        choice.splitters |= {source: split[source] for source in sources if source in split}
        whole = plates.makers() - split.keys()
        useful = reached(flow, flow.weighed, parents=True)
        # Each particle would keep tables for a growing record of them, unless it is a plate.
        collected = reached(flow, flow.collected)
        accumulated = made_while_resampling(flow) & (collected.keys() | whole)
        causes: dict[Why, dict[Hashable, Stmt]] = {
            Why.NEEDED: reached(flow, flow.drawn),
            Why.COUNTED: reached(flow, flow.counted),
            Why.CROWDED: reached(flow, (use for use in flow.joined if len(use[1]) > FEW_JOINED)),
            Why.UNOBSERVED: {source: source for source in sources if source not in useful},
            Why.ACCUMULATED: {source: collected[source] for source in accumulated - whole},
        }
        if not _decline(choice, sources, causes):
            choice.plates = plates
            choice.may_draw_plates = bool(accumulated) and all(
                s.op != "prune" for s in plates.makers()
            )
            break
        sources = sources - choice.declined.keys()
        flow = Flow(program, flow.effects, flow.sizes, sources) if sources else None
    return choice

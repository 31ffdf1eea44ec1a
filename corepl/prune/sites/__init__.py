"""Brings loops over independent sites to one normal form, however they were written.

In that form a loop does one thing at each site: it weighs, or makes a pruned variable, or computes
a number. It carries nothing, and reads its sequences at its own index. `fission.py` is the main
step, and the others clear the way for it. Each keeps the meaning of the plain program.
"""

from dataclasses import dataclass, field

from corepl.core.builder import rewrite
from corepl.core.graph import reached_from
from corepl.core.ir import Program, Stmt, type_of, walk
from corepl.core.primitives import WEIGHT
from corepl.core.types import SEQUENCE
from corepl.errors import Span
from corepl.prune.choice import Choice, Why, candidates, choose
from corepl.prune.flow import Flow
from corepl.prune.plates import Plates
from corepl.prune.sites.arrays import arrays_as_sequences
from corepl.prune.sites.carried import drop_carried
from corepl.prune.sites.fission import distributed
from corepl.prune.sites.helpers import inline_helpers
from corepl.prune.sites.outline import Outline
from corepl.prune.sites.reads import read_directly
from corepl.prune.sites.recursions import count_recursions
from corepl.prune.sites.subsets import count_filters, fuse_filters, group_by_site
from corepl.prune.sites.sums import weigh_terms
from corepl.prune.sites.survey import Obstacle, Survey
from corepl.prune.sites.unzipping import unzip_sites
from corepl.specialise import specialise

_CLEARING = (
    count_recursions,
    inline_helpers,
    arrays_as_sequences,
    read_directly,
    weigh_terms,
    drop_carried,
    fuse_filters,
    count_filters,
    unzip_sites,
)
_MOST_STEPS = 40


Obstacles = dict[Span | None, Obstacle]


@dataclass
class _Attempt:
    program: Program
    left_alone: set[Span | None]
    """The loops not to take apart, known by their places in the source."""
    steps: int = 0
    distributed: dict[Span | None, set[Span | None]] = field(default_factory=dict)
    """The loops that were taken apart, each with the variables that it was taken to sum out."""
    obstacles: Obstacles = field(default_factory=dict)


def with_whole_plates(choice: Choice, mode: str) -> tuple[Choice, Obstacles]:
    """The choice for the program in normal form, or the one given if that would gain nothing.

    Taking a loop apart pays only if all its parts are then loops over plates. Otherwise it is left
    as it was written, which may keep fewer variables alive at a time.
    """
    left_alone: set[Span | None] = set()
    obstacles: Obstacles = {}
    while _may_have_plates(choice):
        attempt = _Attempt(specialise(choice.program), left_alone)
        _normalise(attempt, mode)
        obstacles |= attempt.obstacles
        if not attempt.steps:
            break
        normal = choose(attempt.program, mode)
        whole, drawn = _taken_whole(normal), {stmt.span for stmt in normal.declined}
        # A loop that draws after all needs the checkpoints that it has lost.
        if wasted := {
            at for at, own in attempt.distributed.items() if at not in whole or own & drawn
        }:
            left_alone |= wasted
        elif normal.plates and normal.plates.loops:
            return normal, obstacles
        else:
            break
    return choice, obstacles


def _may_have_plates(choice: Choice) -> bool:
    excluded = (Why.NOT_ASKED, Why.TOO_MANY_VALUES)
    finite = {stmt for stmt, (why, _) in choice.declined.items() if why not in excluded}
    finite |= choice.plates.flow.sources if choice.plates else set()
    repeated = [stmt for stmt in walk(choice.program.main) if stmt.op in ("for", "create", "call")]
    return bool(finite) and not finite.isdisjoint(reached_from(repeated, choice.program))


def _taken_whole(choice: Choice) -> set[Span | None]:
    """The places that have a loop over plates, and no loop that goes site by site."""
    if choice.plates is None:
        return set()
    plates, flow = choice.plates, choice.plates.flow
    slow = (
        loop
        for loop in Outline(flow).all_loops
        if loop not in flow.last
        and plates.loops.keys().isdisjoint(reached_from([loop], flow.program))
    )
    return {loop.span for loop in plates.loops} - {loop.span for loop in slow}


def _normalise(attempt: _Attempt, mode: str) -> None:
    while attempt.steps < _MOST_STEPS and (flow := candidates(Choice(attempt.program), mode)):
        outline = Outline(flow)
        is_cleared = any(step(outline) for step in _CLEARING)
        if not (is_cleared or _distribute(outline, attempt) or group_by_site(outline)):
            break
        attempt.program = specialise(attempt.program)
        attempt.steps += 1


def _distribute(outline: Outline, attempt: _Attempt) -> bool:
    """Takes apart the loops over sites, inner ones first, and says whether there were any.

    A loop around one that takes whole plates is not over sites.
    """
    flow, plates = outline.flow, Plates(outline.flow)
    taken = {loop for loop, its in plates.loops.items() if plates.held_in(its)}
    inside = {loop: set(outline.reached(loop)) for loop in outline.loops}
    changes: dict[Stmt, list[Stmt]] = {}
    for loop in sorted(inside, key=lambda loop: len(inside[loop])):
        only_gathers = loop.op == "create" and loop not in plates.loops and _gathers(loop, flow)
        is_around = not (taken | changes.keys()).isdisjoint(inside[loop] - {loop})
        if only_gathers or is_around or outline.reenters(loop) or loop.span in attempt.left_alone:
            continue
        try:
            stmts = distributed(Survey(loop, flow))
        except Obstacle as obstacle:
            attempt.obstacles[loop.span] = obstacle
            continue
        if stmts is not None:
            changes[loop] = stmts
            own = (stmt.span for stmt in inside[loop] & flow.sources)
            attempt.distributed.setdefault(loop.span, set()).update(own)
            attempt.obstacles.pop(loop.span, None)
    rewrite(outline.program, changes.get)
    return bool(changes)


def _gathers(loop: Stmt, flow: Flow) -> bool:
    """Whether it is what distributing a loop leaves, or would only be transposed by that."""
    is_nested = type_of(loop.blocks[0].results[0]).kind == SEQUENCE
    return flow.is_pure(loop) or (is_nested and not flow.effects.of(loop) & WEIGHT)

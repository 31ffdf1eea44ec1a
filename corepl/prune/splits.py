"""Finds the statements that take a sequence of pruned variables apart before the last weight."""

from collections import defaultdict

from corepl.core.ir import Stmt, type_of, walk
from corepl.passes.variation import part
from corepl.prune import places
from corepl.prune.flow import Flow
from corepl.prune.places import SEQUENCE_MAKERS, SEQUENCE_OPS, Place
from corepl.prune.plates import Plates


def splitters(plates: Plates) -> list[tuple[Stmt, list[Place]]]:
    """Each with the items of the sequence. Uses come first, since they say more than makers do."""
    flow = plates.flow
    whole = {stmt for loop in plates.loops for stmt in (loop, *walk(loop.blocks[0]))}
    made = [
        stmt
        for stmt in flow.roles
        if stmt.op == "create" and part(stmt.results[0].type) in flow.handles
        if not flow.is_pure(stmt) or flow.roots_of(stmt.blocks[0].results)
    ]
    # Data may share their flow class, and loses nothing by being taken apart.
    reached = _passed_on(flow, [stmt.results[0] for stmt in made])
    found: list[tuple[Stmt, list[Place]]] = []
    for stmt in flow.roles:
        if stmt.op in SEQUENCE_OPS - {"length", "create"} and not reached.isdisjoint(stmt.args):
            sequence = stmt.results[0] if stmt.op in SEQUENCE_MAKERS else stmt.args[0]
            found.append((stmt, [part(type_of(sequence))]))
    found += [(stmt, [part(stmt.results[0].type)]) for stmt in made]
    return [
        (stmt, items)
        for stmt, items in found
        if items[0] in flow.handles and stmt not in whole and stmt not in flow.last
    ]


def _passed_on(flow: Flow, starts: list[Place]) -> set[Place]:
    """The variables and places that these values can get to."""
    onward: dict[Place, list[Place]] = defaultdict(list)
    pairs = [
        pair
        for function in flow.program.functions()
        for pair in zip(function.body.results, places.result_places(function), strict=True)
    ]
    for stmt in (stmt for body in flow.program.bodies() for stmt in walk(body)):
        pairs += zip(stmt.args, places.destinations(stmt), strict=True)
        for block in stmt.blocks:
            pairs += zip(block.results, places.block_destinations(stmt), strict=False)
        for origin, result in zip(places.origins(stmt), stmt.results, strict=True):
            onward[origin].append(result)
    for atom, place in pairs:
        onward[atom].append(place)
    found, pending = set(starts), list(starts)
    while pending:
        new = [place for place in onward[pending.pop()] if place is not None and place not in found]
        found.update(new)
        pending += new
    return found

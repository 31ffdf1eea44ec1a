"""Finds the statements that take a sequence of pruned variables apart before the last weight."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from corepl.core.dataflow import Position, part
from corepl.core.graph import blocks_in
from corepl.core.ir import Atom, Stmt, Var, type_of, walk
from corepl.core.types import SEQUENCE
from corepl.prune.flow import Flow
from corepl.prune.plates import Plates, sequence_read
from corepl.prune.positions import SEQUENCE_MAKERS, SEQUENCE_OPS


def splitters(plates: Plates) -> list[tuple[Stmt, list[Position]]]:
    """Each with the items of the sequence. Causes come before what follows from them."""
    flow = plates.flow
    whole = {stmt for loop in plates.loops for stmt in (loop, *walk(loop.blocks[0]))}
    # The library says `seldom` where an array is written only in part.
    for block in (block for body in flow.program.bodies() for block in blocks_in(body)):
        whole.update(block.stmts if block.stmts and block.stmts[0].op == "seldom" else ())
    made = [
        stmt
        for stmt in flow.roles
        if stmt.op == "create" and part(stmt.results[0].type) in flow.handles
        if flow.roots_of(stmt.blocks[0].results)
    ]
    # Data may share their flow class, and loses nothing by being taken apart.
    reached = _passed_on(flow, [stmt.results[0] for stmt in made])
    found: list[tuple[Stmt, list[Position]]] = []
    for stmt in flow.roles:
        if stmt.op in SEQUENCE_OPS - {"length", "create"} and not reached.isdisjoint(stmt.args):
            sequence = stmt.results[0] if stmt.op in SEQUENCE_MAKERS else stmt.args[0]
            found.append((stmt, [part(type_of(sequence))]))
    indices = {stmt.blocks[0].params[0] for stmt in flow.roles if stmt.op in ("for", "create")}
    found.sort(key=lambda use: use[0].args[-1] in indices)
    found += [(stmt, [part(stmt.results[0].type)]) for stmt in made]
    return _never_whole(flow) + [
        (stmt, items)
        for stmt, items in found
        if items[0] in flow.handles and stmt not in whole and stmt not in flow.last
    ]


def _never_whole(flow: Flow) -> list[tuple[Stmt, list[Position]]]:
    """Where a loop's variables go one by one into an array, or into a sequence for each site."""
    found: list[tuple[Stmt, list[Position]]] = []
    for loop in (
        stmt for stmt in flow.roles if stmt.op in ("for", "create") and stmt not in flow.last
    ):
        stmts = loop.blocks[0].stmts
        made: list[Position] = [stmt.results[0] for stmt in stmts if stmt in flow.sources]
        found += [(s, [s.args[2]]) for s in stmts if s.op == "bufferSet" and s.args[2] in made]
        if loop.op == "create" and type_of(loop.blocks[0].results[0]).kind == SEQUENCE:
            read = (sequence_read(stmt, loop) for stmt in stmts)
            if any(rows and flow.holds(type_of(rows)) for rows in read):
                found.append((loop, made))
    return found


def _passed_on(flow: Flow, starts: Sequence[Atom]) -> set[Hashable]:
    """The variables that may hold one of these values, or have one inside."""
    onward: dict[Hashable, list[Hashable]] = defaultdict(list)

    def add(origins: Sequence[Atom], targets: Sequence[Hashable]) -> None:
        for atom in origins:
            if type(atom) is Var and flow.holds(atom.type):
                onward[atom] += targets

    for stmt in (stmt for body in flow.program.bodies() for stmt in walk(body)):
        inner = [stmt.attr.body] if stmt.op == "call" else stmt.blocks
        params = [param for block in inner for param in block.params]
        add(stmt.args, params if stmt.op == "call" else [*params, *stmt.results])
        for block in inner:
            add(block.results, [*stmt.results, *params * (stmt.op == "for")])
        if stmt.op in ("modref", "bufferSet"):
            add(stmt.args[-1:], [type_of(stmt.args[0]).find()])
        elif stmt.op in ("deref", "bufferGet", "freeze"):
            onward[type_of(stmt.args[0]).find()] += stmt.results
    found: set[Hashable] = set(starts)
    pending = list(found)
    while pending:
        new = set(onward[pending.pop()]) - found
        found |= new
        pending += new
    return found

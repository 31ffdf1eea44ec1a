"""The ways that a derivative can take between the positions of Floats."""

from collections import defaultdict
from collections.abc import Iterable

from corepl.core.dataflow import (
    COMPUTED,
    ROUTES,
    SLOT,
    Position,
    block_destinations,
    copied_items,
    destinations,
    origins,
    result_positions,
)
from corepl.core.ir import Atom, Program, Stmt, type_of
from corepl.core.types import FLOAT, ITEM
from corepl.gradients.rules import RULES

Edges = defaultdict[Position, list[Position]]


def _reached(edges: Edges, starts: Iterable[Position]) -> set[Position]:
    found, pending = set[Position](), list(starts)
    while pending:
        if (position := pending.pop()) not in found:
            found.add(position)
            pending += edges.get(position, ())
    return found


def makes_anew(stmt: Stmt) -> bool:
    """Whether its results are locally constant, or come from outside."""
    return stmt.op not in RULES and ROUTES[stmt.op].results in (COMPUTED, SLOT)


class FloatFlow:
    """The graph of a block and the functions that it calls, through those of their `stmts`."""

    def __init__(self, run: Program, stmts: Iterable[Stmt]) -> None:
        self._onward: Edges = defaultdict(list)
        self._back: Edges = defaultdict(list)
        for stmt in stmts:
            self._follow(stmt)
        for function in run.functions():
            self._move(function.body.results, result_positions(function.body))

    def depending_on(self, sources: Iterable[Position]) -> set[Position]:
        return _reached(self._onward, sources)

    def bearing_on(self, sinks: Iterable[Position]) -> set[Position]:
        return _reached(self._back, sinks)

    def _link(self, source: Position, target: Position) -> None:
        self._onward[source].append(target)
        self._back[target].append(source)

    def _move(self, atoms: list[Atom], targets: Iterable[Position | None]) -> None:
        for atom, target in zip(atoms, targets, strict=False):
            if target is not None and type_of(atom).kind == FLOAT:
                self._link(atom, target)

    def _follow(self, stmt: Stmt) -> None:
        if stmt.op in RULES:
            self._move(stmt.args, stmt.results * 2)
        elif not makes_anew(stmt):
            self._move(stmt.args, destinations(stmt))
            for block in stmt.blocks:
                self._move(block.results, block_destinations(stmt))
            for result, origin in zip(stmt.results, origins(stmt), strict=True):
                if origin is not None and result.type.kind == FLOAT:
                    self._link(origin, result)
            # Both copies must hold their items in the same way.
            if (copy := copied_items(stmt)) and stmt.results[0].type.parts[ITEM].kind == FLOAT:
                self._link(*copy)
                self._link(*copy[::-1])

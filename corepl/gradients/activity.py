"""Which Floats carry a derivative: those that depend on a coordinate and bear on a weight."""

from collections import defaultdict
from collections.abc import Iterable

from corepl.core.dataflow import (
    COMPUTED,
    LOADS,
    ROUTES,
    SLOT,
    Position,
    block_destinations,
    copied_items,
    destinations,
    origins,
    result_positions,
)
from corepl.core.graph import FreeVariables
from corepl.core.ir import Atom, Block, Const, Program, Stmt, type_of, walk
from corepl.core.types import FLOAT, ITEM, SCALARS
from corepl.gradients.rules import RULES

WEIGHTS = ("weight", "priorWeight")
_SOURCES, _SINKS = ("fromSlot", "weighed"), (*WEIGHTS, "tieSlot")

Edges = defaultdict[Position, list[Position]]


def _reached(edges: Edges, starts: Iterable[Position]) -> set[Position]:
    found, pending = set[Position](), list(starts)
    while pending:
        if (position := pending.pop()) not in found:
            found.add(position)
            pending += edges.get(position, ())
    return found


class Activity:
    """The analysis of one block and the functions that it calls.

    Positions inside aggregates are followed unless `has_slots`, as slots then carry what they hold.
    """

    def __init__(self, run: Program, has_slots: bool) -> None:
        self._has_slots = has_slots
        self._onward: Edges = defaultdict(list)
        self._back: Edges = defaultdict(list)
        # Aggregates that come from outside the run, and so hold no derivative whatever their class.
        self._outside: set[Atom] = set(FreeVariables().of_block(run.main))
        stmts = [stmt for body in run.bodies() for stmt in walk(body)]
        for stmt in stmts:
            self._follow(stmt)
        for function in run.functions():
            self._move(function.body.results, result_positions(function.body))
        self.varied = _reached(self._onward, (s.results[0] for s in stmts if s.op in _SOURCES))
        useful = _reached(self._back, (stmt.args[0] for stmt in stmts if stmt.op in _SINKS))
        self.active = self.varied & useful

    def is_from_outside(self, atom: Atom) -> bool:
        is_aggregate = type_of(atom).kind not in SCALARS
        return is_aggregate and (type(atom) is Const or atom in self._outside)

    def _link(self, source: Position, target: Position) -> None:
        self._onward[source].append(target)
        self._back[target].append(source)

    def _move(self, atoms: list[Atom], targets: Iterable[Position | None]) -> None:
        for atom, target in zip(atoms, targets, strict=False):
            if target is not None and type_of(atom).kind == FLOAT:
                self._link(atom, target)

    def _follow(self, stmt: Stmt) -> None:
        op = stmt.op
        if op in RULES:
            self._move(stmt.args, stmt.results * 2)
        elif ROUTES[op].results in (COMPUTED, SLOT) or (
            op in (*LOADS, "slice") and self.is_from_outside(stmt.args[0])
        ):
            self._outside.update(stmt.results)
        elif op in ("if", "for", "call") or not self._has_slots:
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


def gradient_run(program: Program) -> Program | None:
    """The block of `passes/coordinates.py` that is to be differentiated, as a program."""
    blocks: Iterable[Block] = (block for stmt in program.main.stmts for block in stmt.blocks)
    found = (block for block in blocks if any(stmt.op == "turnBack" for stmt in block.stmts))
    return next((Program(block, program.library) for block in found), None)

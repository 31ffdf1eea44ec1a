"""Which Floats carry a derivative: those that depend on a coordinate and bear on a weight."""

from collections.abc import Iterable

from corepl.core.dataflow import LOADS
from corepl.core.graph import FreeVariables
from corepl.core.ir import Atom, Block, Const, Program, type_of, walk
from corepl.core.types import SCALARS
from corepl.gradients.flow import FloatFlow, makes_anew
from corepl.gradients.rules import RULES

_SOURCES, _SINKS = ("fromSlot", "weighed"), ("weight", "tieSlot")


class Activity:
    """The analysis of one block and the functions that it calls.

    Positions inside aggregates are followed unless `has_slots`, as slots then carry what they hold.
    """

    def __init__(self, run: Program, has_slots: bool) -> None:
        # Aggregates that come from outside the run, and so hold no derivative whatever their class.
        self._outside: set[Atom] = set(FreeVariables().of_block(run.main))
        stmts = [stmt for body in run.bodies() for stmt in walk(body)]
        followed = []
        for stmt in stmts:
            op = stmt.op
            if makes_anew(stmt) or (op in (*LOADS, "slice") and self.is_from_outside(stmt.args[0])):
                self._outside.update(stmt.results)
            elif op in RULES or op in ("if", "for", "call") or not has_slots:
                followed.append(stmt)
        flow = FloatFlow(run, followed)
        self.varied = flow.depending_on(s.results[0] for s in stmts if s.op in _SOURCES)
        self.active = self.varied & flow.bearing_on(s.args[0] for s in stmts if s.op in _SINKS)

    def is_from_outside(self, atom: Atom) -> bool:
        is_aggregate = type_of(atom).kind not in SCALARS
        return is_aggregate and (type(atom) is Const or atom in self._outside)


def gradient_run(program: Program) -> Program | None:
    """The block of `passes/coordinates.py` that is to be differentiated, as a program."""
    blocks: Iterable[Block] = (block for stmt in program.main.stmts for block in stmt.blocks)
    found = (block for block in blocks if any(stmt.op == "turnBack" for stmt in block.stmts))
    return next((Program(block, program.library) for block in found), None)

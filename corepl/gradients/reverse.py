"""Reverse-mode differentiation of the gradient run, once `slots.py` has dealt with aggregates."""

from corepl.core.builder import Builder, rewrite
from corepl.core.ir import Block, Stmt
from corepl.gradients.activity import gradient_run
from corepl.gradients.loops import write_loop
from corepl.gradients.outlining import outlined_if_long
from corepl.gradients.sweeps import Reversal
from corepl.passes.coordinates import tape_library
from corepl.passes.manager import Compilation


def reverse_gradient_run(compilation: Compilation) -> bool:
    """Appends its reverse to the gradient run, which then adds the gradient to its slots."""
    if run := gradient_run(compilation.program):
        stmts = run.main.stmts
        end = next(index for index, stmt in enumerate(stmts) if stmt.op == "turnBack")
        frame = Reversal(run, write_loop).fused(Block([], stmts[:end], [])).reversed_at_once()
        both = frame.forward.stmts + outlined_if_long(frame.reverse.stmts)
        stmts[: end + 1] = outlined_if_long(both)
    rewrite(compilation.program, _lowered)
    return True


def _lowered(stmt: Stmt) -> list[Stmt] | None:
    """The plain statements for one that only had a meaning for differentiation."""
    code = Builder(stmt.span)
    if stmt.op in ("newSlots", "takeCoordinates"):
        name = "reserveSlots" if stmt.op == "newSlots" else "nextCoordinates"
        code.bind(stmt.results, [code.apply(tape_library(name), *stmt.args)])
    elif stmt.op == "fromSlot":
        code.bind(stmt.results, stmt.args[:1])
    elif stmt.op != "tieSlot":
        return None
    return code.stmts

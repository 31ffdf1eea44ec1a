"""Questions about a model's draws, which the choice of method and the tracing of draws share."""

from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.graph import FreeVariables, begin_of, reached_from
from corepl.core.ir import DRAWS, Block, Program, Stmt, Var
from corepl.core.primitives import DRAW, READ, WEIGHT, WRITE


def is_continuous(stmt: Stmt) -> bool:
    return stmt.op in DRAWS and FAMILIES[stmt.attr].continuous


def inner_blocks(stmt: Stmt) -> list[Block]:
    return [stmt.attr.body] if stmt.op == "call" else list(stmt.blocks)


def bearing_on_weight(block: Block, effects: Effects) -> set[Stmt]:
    """The statements that a weight depends on. Draws in the others are from their posterior."""
    free, reads_later = FreeVariables(), False
    found: set[Stmt] = set()
    needed: set[Var] = set()
    for stmt in reversed(block.stmts):
        does = effects.of(stmt)
        if does & WEIGHT or (reads_later and does & WRITE) or not needed.isdisjoint(stmt.results):
            found.add(stmt)
            needed.update(free.of(stmt))
            reads_later |= bool(does & READ)
    return found


def weighed_draws(program: Program) -> list[Stmt]:
    """The draws that a weight may depend on, by `assume` or by a function such as `randIntU`."""
    main, effects = program.main, Effects(program)
    bearing = bearing_on_weight(main, effects)
    own = [stmt for stmt in main.stmts[begin_of(main) + 1 :] if stmt in bearing]
    reached = reached_from(own, program)
    return [stmt for stmt in reached if effects.of(stmt) & DRAW and not inner_blocks(stmt)]

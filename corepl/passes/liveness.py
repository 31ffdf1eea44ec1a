"""What a particle still holds when it stops."""

from collections.abc import Callable

from corepl.core.graph import FreeVariables
from corepl.core.ir import Block, Program, Stmt, Var


def live_across(program: Program, stops: Callable[[Stmt], object]) -> set[Var]:
    """The variables that are needed after a statement that `stops`, or all through one.

    `stops` must also hold for the calls, branches and loops that lead to such a statement.
    """
    free, found = FreeVariables(), set[Var]()

    def visit(block: Block) -> None:
        # Those that are not yet in `found`.
        live = {atom for atom in block.results if type(atom) is Var}
        for stmt in reversed(block.stmts):
            live.difference_update(stmt.results)
            if stops(stmt):
                found.update(live, stmt.results if stmt.op == "create" else ())
                live.clear()
                for inner in stmt.blocks:
                    found.update(free.of_block(inner) if stmt.op != "if" else ())
                    visit(inner)
            live.update(free.of(stmt))

    for body in program.bodies():
        visit(body)
    return found

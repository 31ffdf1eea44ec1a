"""Finds the code after which no run can be weighted any more."""

from corepl.core.effects import Effects
from corepl.core.ir import Block, Function, Program, Stmt
from corepl.core.primitives import WEIGHT


def last_statements(program: Program, effects: Effects) -> set[Stmt | Block]:
    """Statements with no weight in or after them, and blocks with none after their end."""
    followed: set[Function] = set()
    last: set[Stmt | Block] = set()

    def visit(block: Block, weighted: bool) -> None:
        if not weighted:
            last.add(block)
        for stmt in reversed(block.stmts):
            weighs = bool(effects.of(stmt) & WEIGHT)
            if weighted and stmt.op == "call":
                followed.add(stmt.attr)
            for inner in stmt.blocks:
                visit(inner, weighted or (weighs and stmt.op != "if"))
            weighted |= weighs
            if not weighted:
                last.add(stmt)

    count = -1
    while count < (count := len(followed)):
        last.clear()
        visit(program.main, False)
        for function in program.functions():
            visit(function.body, function in followed)
    return last

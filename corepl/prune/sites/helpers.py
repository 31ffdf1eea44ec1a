"""Inlines the functions that a loop calls for one site, such as a closure that is data."""

from corepl.core.builder import Builder, rewrite
from corepl.core.graph import recursive_functions
from corepl.core.ir import Stmt, walk
from corepl.prune.sites.outline import Outline

_MOST_STATEMENTS = 500


def inline_helpers(outline: Outline) -> bool:
    """Inlines those calls, and says whether there were any."""
    flow, recursive = outline.flow, recursive_functions(outline.program)

    def is_helper(stmt: Stmt) -> bool:
        if stmt.op != "call" or stmt.attr in recursive or stmt.attr.apart:
            return False
        inside = set(outline.reached(stmt))
        return (
            (flow.touches(stmt) or not flow.is_pure(stmt))
            and len(inside) <= _MOST_STATEMENTS
            and inside.isdisjoint(outline.all_loops)
        )

    def inlined(stmt: Stmt) -> list[Stmt]:
        code, body = Builder(stmt.span), stmt.attr.body
        code.bind(body.params, stmt.args)
        code.stmts += body.stmts
        code.bind(stmt.results, body.results)
        return code.stmts

    calls = (stmt for loop in outline.loops for stmt in walk(loop.blocks[0]))
    changes = {stmt: inlined(stmt) for stmt in calls if is_helper(stmt)}
    rewrite(outline.program, changes.get)
    return bool(changes)

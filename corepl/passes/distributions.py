"""Replaces each construct on a distribution by its family's code in the library."""

from corepl.core.builder import Builder, rewrite
from corepl.core.families import FAMILIES, family_code
from corepl.core.ir import DISTRIBUTION_OPS, DRAWS, Atom, Global, Stmt
from corepl.passes.manager import Compilation

_CANCELLED = Global("internal/constructs.mc", "cancelled")


def expand_distributions(compilation: Compilation) -> bool:
    """Replaces `assume`, `observe` and their kin by calls into the library."""
    rewrite(
        compilation.program, lambda stmt: _expansion(stmt) if stmt.op in DISTRIBUTION_OPS else None
    )
    return True


def _expansion(stmt: Stmt) -> list[Stmt]:
    code = Builder(stmt.span)

    def call(function: str, args: list[Atom]) -> Atom:
        return code.apply(code.op("project", family_code(stmt.attr), attr=function), *args)

    call("check", stmt.args[: len(FAMILIES[stmt.attr].parameters)])
    if stmt.op in DRAWS:
        code.bind(stmt.results, [call("sample", stmt.args)])
    elif stmt.op == "expectation":
        code.bind(stmt.results, [call("mean", stmt.args)])
    elif stmt.op == "logObserve":
        code.bind(stmt.results, [call("logDensity", stmt.args)])
    else:
        code.apply("weight" if stmt.op == "observe" else _CANCELLED, call("logDensity", stmt.args))
    return code.stmts

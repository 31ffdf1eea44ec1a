"""Writes multivariate and log-normal statements as the scalar Gaussian ones that delay knows."""

from corepl.core.builder import Builder, rewrite
from corepl.core.ir import DRAWS, Stmt, walk
from corepl.delay.forms import library
from corepl.passes.manager import Compilation

_EXPANSIONS = {
    ("observe", "LogNormal"): "observeLogarithm",
    ("observe", "MultivariateGaussian"): "observeByEntries",
    **{(op, "MultivariateGaussian"): "assumeByEntries" for op in DRAWS},
}


def expand_to_gaussians(compilation: Compilation) -> bool:
    """Expands those statements, but only where there may be a Gaussian to delay."""
    program = compilation.program
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    drawn = {stmt.attr for stmt in stmts if stmt.op in DRAWS}
    if drawn.isdisjoint(("Gaussian", "MultivariateGaussian")) or not any(map(_expansion, stmts)):
        return False

    def replace(stmt: Stmt) -> list[Stmt] | None:
        if not (name := _expansion(stmt)):
            return None
        code = Builder(stmt.span)
        value = code.apply(library("expansions", name), *stmt.args)
        code.bind(stmt.results, [value][: len(stmt.results)])
        return code.stmts

    rewrite(program, replace)
    return True


def _expansion(stmt: Stmt) -> str | None:
    return _EXPANSIONS.get((stmt.op, stmt.attr)) if type(stmt.attr) is str else None

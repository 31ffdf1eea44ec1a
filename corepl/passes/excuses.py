"""Notes on each check and weight which invalid values are overflow, and so only end the run.

It comes last, so that no other pass sees the notes, and it changes no code where nothing is amiss.
"""

from functools import reduce
from operator import or_

from corepl.core.graph import FreeVariables, reached_from
from corepl.core.ir import Atom, Const, Program, Stmt, Var, walk
from corepl.core.overflow import ITS_WEIGHT, MARKS_MISTAKES, Excuse, Spoilt
from corepl.core.primitives import PRIMITIVES
from corepl.core.types import FLOAT
from corepl.fates import PRUNED
from corepl.inference.methods import PROGRAM
from corepl.passes.manager import Compilation
from corepl.passes.variation import SOURCES, Variation

_SCALING = frozenset({"mulf", "mulAnyOrder", "divf", "sqrt", "absf", "negf"})
# How far back a search goes, and how many of the values that it finds must be kept until the check.
_MOST_STEPS, _MOST_KEPT = 300, 6


def excuse_overflows(compilation: Compilation) -> bool:
    """Gives an `Excuse` to the statements at which `find_overflow_risks` found a risk."""
    program, (operands, partial_functions) = compilation.program, compilation.risks
    if not operands:
        return False
    stmts = _statements_of_models(program, compilation.method is PROGRAM)
    origins = _Origins(program, stmts)
    # Pruning adds up the weights of many statements, and checks them under the span of one.
    pooled = Spoilt(0)
    if any(fate.fate == PRUNED for fate in compilation.fates):
        pooled = reduce(or_, (s for (_, n), s in operands.items() if n == ITS_WEIGHT), pooled)
    for stmt in stmts:
        spoilt = None
        if stmt.op == "weight":
            spoilt = operands.get((stmt.span, ITS_WEIGHT), pooled) if stmt.span else pooled
        elif stmt.op == "suspect" and stmt.span:
            assert type(stmt.args[0]) is Const
            spoilt = operands.get((stmt.span, stmt.args[0].value))
        elif (stmt.span, stmt.op) in partial_functions:
            stmt.attr = MARKS_MISTAKES
        if spoilt and (stmt.op == "weight" or not origins.is_exact(stmt.args[-1])):
            value = stmt.args[-1]
            factors = origins.exact(value, only_factors=True) if stmt.op == "suspect" else ()
            stmt.attr = Excuse(spoilt, origins.exact(value, only_factors=False), factors)
    return False


def _statements_of_models(program: Program, is_plain: bool) -> list[Stmt]:
    """A plain program has no weight to lose, except in the models that it launches."""
    if not is_plain:
        return [stmt for body in program.bodies() for stmt in walk(body)]
    inner = (stmt for function in program.functions() for stmt in walk(function.body))
    return list(reached_from([stmt for stmt in inner if stmt.op == "particleCode"], program))


class _Origins:
    """Searches back from a value, within its function, for Floats that overflow cannot reach."""

    def __init__(self, program: Program, stmts: list[Stmt]) -> None:
        # A sampler may keep draws in raw memory, and `recall` gives NaN as a matter of course.
        self._variation = Variation(program, SOURCES | {"peek", "peekFloat", "recall"})
        self._definitions: dict[Atom, Stmt] = {var: stmt for stmt in stmts for var in stmt.results}
        self._free = FreeVariables()

    def is_exact(self, atom: Atom) -> bool:
        stmt = self._definitions.get(atom)
        return not self._variation.varies(atom) or (stmt is not None and stmt.op == "int2float")

    def exact(self, value: Atom, only_factors: bool) -> tuple[Var, ...]:
        reached, found = [value], []
        for atom in reached:
            stmt = self._definitions.get(atom)
            if type(atom) is not Var or atom.type.kind != FLOAT:
                continue
            if self.is_exact(atom):
                found.append(atom)
            elif stmt and len(reached) < _MOST_STEPS and _is_followed(stmt, only_factors):
                reached += [var for var in self._free.of(stmt) if var not in reached]
        return tuple(found[:_MOST_KEPT])


def _is_followed(stmt: Stmt, only_factors: bool) -> bool:
    if only_factors:
        return stmt.op in _SCALING
    return stmt.op == "if" or (stmt.op in PRIMITIVES and PRIMITIVES[stmt.op].fold is not None)

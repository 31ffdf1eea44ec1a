"""Finds the parameters and weights that overflow can spoil, by following Floats from their sources.

    let sd = exp x in observe y (Gaussian mean sd)        sd may be zero, infinite or NaN
    let sd = sqrt (rate * int2float count) in ...         a zero may well be a true one

It reads the model as written, before delay and pruning bring in arithmetic of their own. Where
a value can be invalid both by overflow and in truth, it stays an error.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Flag, auto
from functools import reduce
from operator import or_

from corepl.core.dataflow import (
    COMPUTED,
    ROUTES,
    Position,
    block_destinations,
    copied_items,
    destinations,
    origins,
    parts_of,
    result_positions,
)
from corepl.core.families import FAMILIES
from corepl.core.graph import components
from corepl.core.ir import DISTRIBUTION_OPS, DRAWS, Atom, Const, Program, Stmt, type_of, walk
from corepl.core.overflow import ANY_OPERAND, ITS_STEP, ITS_WEIGHT, Risks, Spoilt
from corepl.core.types import FLOAT
from corepl.core.values import Node, Value
from corepl.errors import Span
from corepl.passes.manager import Compilation
from corepl.passes.variation import Variation


class May(Flag):
    """What a Float may be."""

    EXTREME = auto()  # at or beyond the limits of a Float, because of a draw
    LOG_OF_EXTREME = auto()  # infinite although the true value is moderate
    UNSTABLE = auto()  # the state of a nonlinear recurrence, which can overshoot to any value
    ZERO = auto()  # truly so, as a count can be
    UNDEFINED = auto()  # truly NaN or plus infinity
    NEGATIVE = auto()


_NONE = May(0)
_HANDED_ON = May.EXTREME | May.LOG_OF_EXTREME | May.UNSTABLE | May.UNDEFINED
_PRODUCTS, _SUMS = ("mulf", "mulAnyOrder"), ("addf", "addAnyOrder", "addInOrder")
_PARTIAL_FUNCTIONS = ("sqrt", "log", "log1p", "pow")
# Of polynomials in the draws, in unrolled code. Only repeated squaring reaches the second.
_EXTREME_DEGREE, _UNSTABLE_DEGREE = 30, 1000


def find_overflow_risks(compilation: Compilation) -> bool:
    """Notes the risks in the compilation, for `excuse_overflows`."""
    compilation.risks = _Floats(compilation.program).risks()
    return False


def _union(flags: Iterator[May] | Sequence[May]) -> May:
    return reduce(or_, flags, _NONE)


def _of_constant(value: Value) -> May:
    if type(value) is Node:
        return _union([_of_constant(part) for part in value.parts])
    if type(value) is not float or 0 < value < math.inf:
        return _NONE
    return May.ZERO if value == 0 else May.NEGATIVE if value < 0 else May.UNDEFINED


def _floats_in(atom: Atom) -> list[Position]:
    if type(atom) is Const or type_of(atom).kind == FLOAT:
        return [atom]
    return parts_of(atom)


class _Floats:
    def __init__(self, program: Program) -> None:
        self._stmts = [stmt for body in program.bodies() for stmt in walk(body)]
        self._variation = Variation(program)
        self._sources: dict[Position, list[Position]] = defaultdict(list)
        self._makers: dict[Position, list[Stmt]] = defaultdict(list)
        for body in program.bodies():
            self._move(result_positions(body), body.results)
        for stmt in self._stmts:
            self._note(stmt)
        self._may: dict[Position, May] = {}
        self._degrees: dict[Position, int] = {}
        checked = (stmt for stmt in self._stmts if _is_checked(stmt))
        wanted = [place for stmt in checked for arg in stmt.args for place in _floats_in(arg)]
        for component in components(wanted, self._inputs):
            self._solve(component)

    def _move(self, targets: Sequence[Position | None], sources: Sequence[Position | None]) -> None:
        for target, source in zip(targets, sources, strict=True):
            if target is not None and source is not None:
                self._sources[target].append(source)
                if type(source) is Const and type(source.value) is Node:
                    for inner in source.type.reachable():
                        for key in inner.parts:
                            self._sources[inner, key].append(source)

    def _note(self, stmt: Stmt) -> None:
        if ROUTES[stmt.op].results == COMPUTED:
            for place in (place for result in stmt.results for place in _floats_in(result)):
                self._makers[place].append(stmt)
            return
        self._move(destinations(stmt), stmt.args)
        self._move(stmt.results, origins(stmt))
        if copy := copied_items(stmt):
            self._move([copy[1]], [copy[0]])
        for block in stmt.blocks:
            self._move(block_destinations(stmt), block.results)
        if stmt.args and type(table := stmt.args[0]) is Const and type(table.value) is Node:
            self._move(origins(stmt), [table] * len(stmt.results))

    def _inputs(self, place: Position) -> list[Position]:
        args = (arg for stmt in self._makers.get(place, ()) for arg in stmt.args)
        return [*self._sources.get(place, ()), *(p for arg in args for p in _floats_in(arg))]

    def _of(self, atom: Atom) -> May:
        return _union([self._may.get(place, _NONE) for place in _floats_in(atom)])

    def _solve(self, component: list[Position]) -> None:
        """Settles positions that feed one another, once all their other inputs are settled."""
        if type(constant := component[0]) is Const:
            self._may[constant] = _of_constant(constant.value)
            return
        growth = self._growth(component)
        is_settled = False
        while not is_settled:
            is_settled = True
            for place in reversed(component):
                before = self._may.get(place, _NONE)
                moved = [self._may.get(source, _NONE) for source in self._sources.get(place, ())]
                made = [self._made_by(stmt) for stmt in self._makers.get(place, ())]
                self._may[place] = _union([before, growth, *moved, *made])
                is_settled &= len(component) == 1 or self._may[place] == before

    def _growth(self, component: list[Position]) -> May:
        """What repeated multiplication may do to the positions."""
        members = set(component)
        stmts = [stmt for place in component for stmt in self._makers.get(place, ())]
        if not any(map(self._variation.varies, component)):
            return _NONE
        products = [stmt for stmt in stmts if stmt.op in (*_PRODUCTS, "divf", "pow")]
        degrees = [self._degrees.get(source, 0) for p in component for source in self._inputs(p)]
        degree = sum(degrees) if products and len(members) == 1 else max([1, *degrees])
        self._degrees.update(dict.fromkeys(component, min(degree, _UNSTABLE_DEGREE)))
        is_nonlinear = any(
            members.issuperset(stmt.args[:1] if stmt.op == "pow" else stmt.args)
            for stmt in products
            if stmt.op != "divf"
        )
        subtracts = any(stmt.op in ("subf", "negf") for stmt in stmts)
        if subtracts and (is_nonlinear or degree >= _UNSTABLE_DEGREE):
            return May.EXTREME | May.UNSTABLE
        repeats = products and len(members) > 1
        return May.EXTREME if repeats or degree >= _EXTREME_DEGREE else _NONE

    def _made_by(self, stmt: Stmt) -> May:
        op, given = stmt.op, [self._of(arg) for arg in stmt.args] or [_NONE]
        first, last, either = given[0], given[-1], _union(given)
        handed, varies = either & _HANDED_ON, self._variation.varies(stmt.results[0])
        extreme = May.EXTREME if varies else _NONE
        if op in DRAWS:
            return (
                May.EXTREME if FAMILIES[stmt.attr].positive else May.NEGATIVE | either & May.EXTREME
            )
        if op in _PRODUCTS:
            return either & ~May.NEGATIVE if stmt.args[0] is stmt.args[1] else either
        if op in _SUMS:
            return handed | either & May.NEGATIVE | first & last & May.ZERO
        match op:
            case "divf":
                return handed | either & May.NEGATIVE | first & May.ZERO | _at_a_pole(last)
            case "subf" | "negf":
                return handed | May.NEGATIVE | first & last & May.ZERO
            case "sqrt" | "absf":
                return either & ~May.NEGATIVE
            case "exp":
                return handed & ~May.LOG_OF_EXTREME | extreme
            case "pow":
                return handed | first | extreme
            case "expm1":
                return either | extreme
            case "log" | "log1p" | "lgamma" | "logObserve" if May.EXTREME in either:
                return handed | May.NEGATIVE | May.LOG_OF_EXTREME
            case "int2float" | "floorf" if varies:
                return handed | May.NEGATIVE | May.ZERO
        return handed | May.NEGATIVE

    def risks(self) -> Risks:
        operands: dict[tuple[Span, int], Spoilt] = {}
        for stmt in filter(_is_checked, self._stmts):
            for number, spoilt in self._spoilt_at(stmt):
                if stmt.span and spoilt:
                    key = stmt.span, number
                    operands[key] = operands.get(key, spoilt) | spoilt
        partial_functions = {
            (stmt.span, stmt.op)
            for stmt in self._stmts
            if operands and stmt.span and stmt.op in _PARTIAL_FUNCTIONS
            if May.NEGATIVE in self._of(stmt.args[0])
        }
        return Risks(operands, partial_functions)

    def _spoilt_at(self, stmt: Stmt) -> Iterator[tuple[int, Spoilt]]:
        given = [self._of(arg) for arg in stmt.args]
        either = _spoilt(_union(given))
        if stmt.op == "suspect":
            assert type(stmt.args[0]) is Const
            number = stmt.args[0].value
            yield number, Spoilt.ANYTHING if number == ITS_STEP else either
            return
        if stmt.op != "weight":
            yield from enumerate(map(_spoilt, given))
            yield ANY_OPERAND, either & ~Spoilt.ZERO
        if stmt.op in ("weight", "observe", "cancel"):
            # A weight that is truly too large for a Float must not be dropped.
            cause = May.LOG_OF_EXTREME if stmt.op == "weight" else May.EXTREME
            infinite = Spoilt.INFINITE if cause in given[-1] else Spoilt(0)
            yield ITS_WEIGHT, either & (Spoilt.NAN | Spoilt.ANYTHING | infinite)


def _is_checked(stmt: Stmt) -> bool:
    return stmt.op in DISTRIBUTION_OPS or stmt.op in ("weight", "suspect")


def _at_a_pole(divisor: May) -> May:
    return May.UNDEFINED if divisor & (May.ZERO | May.EXTREME) == May.ZERO else _NONE


def _spoilt(may: May) -> Spoilt:
    spoilt = Spoilt(0)
    if May.EXTREME in may and May.ZERO not in may:
        spoilt |= Spoilt.ZERO
    if May.EXTREME in may and May.UNDEFINED not in may:
        spoilt |= Spoilt.INFINITE | Spoilt.NAN
    return spoilt | Spoilt.ANYTHING if May.UNSTABLE in may else spoilt

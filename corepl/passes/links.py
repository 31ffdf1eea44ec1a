"""Computes a density from the logit or logarithm of a parameter, where the model shows one.

    let p = 1.0 / (1.0 + exp (negf x)) in   =>   let chance = logisticChance 1.0 x in
    observe y (Bernoulli p)                      weighMass (linkedMass chance y)

Written plainly, p rounds to 1 once x is above 37, and `false` then seems impossible. The pass
follows arithmetic and branches within a function, but not a value through a sequence or a ref.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from corepl.core.builder import Builder, rewrite
from corepl.core.families import CHANCE, FAMILIES, RATE, family_code
from corepl.core.ir import DISTRIBUTION_OPS, DRAWS, Atom, Const, Global, Program, Stmt, Var, walk
from corepl.passes.manager import Compilation

_USING_THE_MASS = {"observe": "weighMass", "cancel": "cancelMass", "logObserve": "logOfMass"}
_DEEPEST = 6


def _library(name: str) -> Global:
    return Global("internal/links.mc", name)


class _Term(NamedTuple):
    """One of the numbers that are multiplied together, or divided by if `sign` is -1."""

    atom: Atom
    sign: int
    rate: float = 0.0  # unless this is 0, the number is e^(rate * atom)


class _Exponential(NamedTuple):
    terms: list[_Term]


class _Logistic(NamedTuple):
    odds: list[_Term]
    is_fragile: bool  # whether the model's own formula can give inf / inf


class _Opposite(NamedTuple):
    of: Atom


class _Branches(NamedTuple):
    sides: list[Atom]


_Form = _Exponential | _Logistic | _Opposite | _Branches


def weigh_from_logarithms(compilation: Compilation) -> bool:
    """Rewrites the uses of each family that has a `link`, where its parameter has such a form."""
    return _Links(compilation.program).apply()


def _is_same(first: Atom, second: Atom) -> bool:
    if type(first) is Const and type(second) is Const:
        return bool(first.value == second.value)
    return first is second


def _is(atom: Atom, number: float) -> bool:
    return _is_same(atom, Const(number))


def _has_exp(terms: list[_Term]) -> bool:
    return any(term.rate for term in terms)


def _factor_and_exponent(code: Builder, terms: list[_Term]) -> tuple[Atom, Atom]:
    factor: Atom = Const(1.0)
    exponents: list[Atom] = []
    for atom, sign, rate in sorted(terms, key=lambda term: -term.sign):
        if not rate:
            factor = code.op("mulf" if sign > 0 else "divf", factor, atom)
        else:
            scaled = code.op("mulf", atom, Const(rate))
            exponents.append(scaled if sign > 0 else code.op("negf", scaled))
    exponent = exponents[0]
    for other in exponents[1:]:
        exponent = code.op("addf", exponent, other)
    return factor, exponent


class _Links:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._stmts = [stmt for body in program.bodies() for stmt in walk(body)]
        self._definitions: dict[Atom, Stmt] = {v: s for s in self._stmts for v in s.results}
        self._forms: dict[Atom, _Form | None] = {}
        self._chances: dict[Atom, Atom] = {}
        # A chance is computed beside its probability, and so no more often.
        self._beside: dict[Stmt, Builder] = defaultdict(lambda: Builder(None))

    def apply(self) -> bool:
        changes = {stmt: new for stmt in self._stmts if (new := self._replacement(stmt))}

        def changed(stmt: Stmt) -> list[Stmt] | None:
            return [stmt, *self._beside[stmt].stmts] if stmt in self._beside else changes.get(stmt)

        if changes:
            rewrite(self._program, changed)
        return bool(changes)

    # Recognising

    def _made_by(self, atom: Atom, op: str) -> list[Atom]:
        """The operands of its definition, if that has this op."""
        stmt = self._definitions.get(atom)
        return stmt.args if stmt and stmt.op == op else []

    def _terms(self, atom: Atom, sign: int = 1, depth: int = 0) -> list[_Term]:
        """The atom as a product. A part with no `exp` in it stays whole."""
        if args := self._made_by(atom, "exp"):
            return [_Term(args[0], sign, 1.0)]
        match self._made_by(atom, "pow"):
            case [Const(value=base), exponent] if 0 < base < math.inf and base != 1:
                return [_Term(exponent, sign, math.log(base))]
        for op, second in ("mulf", sign), ("divf", -sign):
            if depth < _DEEPEST and (args := self._made_by(atom, op)):
                terms = self._terms(args[0], sign, depth + 1) + self._terms(
                    args[1], second, depth + 1
                )
                if _has_exp(terms):
                    return terms
        return [_Term(atom, sign)]

    def _as_fraction(self, atom: Atom) -> list[Atom]:
        """Its numerator and denominator, if it has them."""
        if (args := self._made_by(atom, "pow")) and _is(args[1], -1.0):
            return [Const(1.0), args[0]]
        args = self._made_by(atom, "mulf")
        for above, other in zip(args, reversed(args), strict=True):
            if (inverse := self._made_by(other, "divf")) and _is(inverse[0], 1.0):
                return [above, inverse[1]]
        return self._made_by(atom, "divf")

    def _logistic(self, atom: Atom) -> _Logistic | None:
        """The form a / (a + b), where a or b has an `exp`."""
        if fraction := self._as_fraction(atom):
            addends = self._made_by(fraction[1], "addf")
            for part, rest in zip(addends, reversed(addends), strict=True):
                above = self._terms(part)
                if _is_same(part, fraction[0]) and _has_exp(odds := above + self._terms(rest, -1)):
                    return _Logistic(odds, _has_exp(above))
        return None

    def _form(self, atom: Atom) -> _Form | None:
        if atom not in self._forms:
            self._forms[atom] = self._new_form(atom)
        return self._forms[atom]

    def _new_form(self, atom: Atom) -> _Form | None:
        if (args := self._made_by(atom, "subf")) and _is(args[0], 1.0) and self._form(args[1]):
            return _Opposite(args[1])
        if self._made_by(atom, "if"):
            stmt = self._definitions[atom]
            index = next(i for i, result in enumerate(stmt.results) if result is atom)
            sides = [block.results[index] for block in stmt.blocks]
            fails = any(block.stmts and block.stmts[-1].op == "fail" for block in stmt.blocks)
            return _Branches(sides) if not fails and any(map(self._form, sides)) else None
        terms = self._terms(atom)
        # An `exp` over a sum may well overflow together with it.
        divides_by_sum = any(
            self._made_by(term.atom, "addf") for term in terms if term.sign < 0 and not term.rate
        )
        return self._logistic(atom) or (
            _Exponential(terms) if _has_exp(terms) and not divides_by_sum else None
        )

    def _leaves(self, atom: Atom) -> list[_Form | None]:
        match form := self._form(atom):
            case _Opposite(other):
                return self._leaves(other)
            case _Branches(sides):
                return [form, *(leaf for side in sides for leaf in self._leaves(side))]
        return [form]

    # Rewriting

    def _chance(self, atom: Atom) -> Atom:
        """The library's `Chance` for an atom that has a form."""
        if atom not in self._chances:
            stmt = self._definitions[atom]
            self._beside[stmt].span = stmt.span
            self._chances[atom] = self._new_chance(self._beside[stmt], atom, is_in_place=False)
        return self._chances[atom]

    def _new_chance(self, code: Builder, atom: Atom, is_in_place: bool) -> Atom:
        match self._form(atom):
            case _Logistic(odds):
                return code.apply(_library("logisticChance"), *_factor_and_exponent(code, odds))
            case _Exponential(terms):
                return code.apply(_library("exponentialChance"), *_factor_and_exponent(code, terms))
            case _Opposite(other):
                chance = self._new_chance(code, other, True) if is_in_place else self._chance(other)
                return code.apply(_library("oppositeChance"), chance)
            case _Branches(sides):
                return self._joined(atom, sides)
        return code.apply(_library("plainChance"), atom)

    def _joined(self, atom: Atom, sides: list[Atom]) -> Atom:
        """Makes the `if` that gives the atom give its chance too."""
        if atom not in self._chances:
            stmt, result = self._definitions[atom], Var()
            for block, side in zip(stmt.blocks, sides, strict=True):
                code = Builder(stmt.span)
                chance = (
                    self._chance(side) if self._form(side) else self._new_chance(code, side, True)
                )
                block.stmts += code.stmts
                block.results.append(chance)
            stmt.results.append(result)
            self._chances[atom] = result
        return self._chances[atom]

    def _replacement(self, stmt: Stmt) -> list[Stmt] | None:
        code = Builder(stmt.span)
        if stmt.op == "isLinked" and None not in self._leaves(stmt.args[0]):
            code.bind(stmt.results, [Const(True)])
        if stmt.op not in DISTRIBUTION_OPS or not (link := FAMILIES[stmt.attr].link):
            return code.stmts
        index, args = list(FAMILIES[stmt.attr].parameters).index(link.parameter), list(stmt.args)
        form = self._form(args[index])
        if form and stmt.op in DRAWS and link.type == CHANCE:
            if any(
                type(leaf) is _Logistic and leaf.is_fragile for leaf in self._leaves(args[index])
            ):
                args[index] = code.op("project", self._chance(args[index]), attr="value")
                code.stmts.append(Stmt(stmt.op, stmt.results, args, stmt.attr, (), stmt.span))
            return code.stmts
        if form and link.type == CHANCE:
            # Pruning keeps a `logObserve` for a rare path, off which the work is to stay.
            is_rare = stmt.op == "logObserve"
            args[index] = (
                self._new_chance(code, args[index], True) if is_rare else self._chance(args[index])
            )
        elif stmt.op in _USING_THE_MASS and link.type == RATE and type(form) is _Exponential:
            parts = _factor_and_exponent(code, form.terms)
            args[index] = code.apply(_library("exponentialRate"), *parts, args[index])
        else:
            return None
        mass = code.apply(code.op("project", family_code(stmt.attr), attr="linkedMass"), *args)
        result = code.apply(_library(_USING_THE_MASS[stmt.op]), mass)
        code.bind(stmt.results, [result][: len(stmt.results)])
        return code.stmts

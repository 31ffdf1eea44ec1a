"""Recognises a Float that is an `exp` or a logistic, in the ways that people write them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from corepl.core.ir import Atom, Const, Stmt, Var

_DEEPEST = 6


class Term(NamedTuple):
    """One of the numbers that are multiplied together, or divided by if `sign` is -1."""

    atom: Atom
    sign: int
    rate: float = 0.0  # unless this is 0, the number is e^(rate * atom)


class Exponential(NamedTuple):
    """A product with an `exp` in it."""

    terms: list[Term]


class Logistic(NamedTuple):
    """A probability whose odds are such a product."""

    odds: list[Term]
    is_fragile: bool  # whether the model's own formula can give inf / inf


class Opposite(NamedTuple):
    """One minus a number that has a form."""

    of: Atom


class Branches(NamedTuple):
    """The result of an `if`, of which at least one side has a form."""

    sides: list[Atom]


Form = Exponential | Logistic | Opposite | Branches


def _is_same(first: Atom, second: Atom) -> bool:
    if type(first) is Const and type(second) is Const:
        return bool(first.value == second.value)
    return first is second


def _is(atom: Atom, number: float) -> bool:
    return _is_same(atom, Const(number))


def _has_exp(terms: list[Term]) -> bool:
    return any(term.rate for term in terms)


class LinkForms:
    """Follows arithmetic and branches within a function, but not a sequence or a ref."""

    def __init__(self, definitions: Mapping[Var, Stmt]) -> None:
        self._definitions = definitions
        self._forms: dict[Atom, Form | None] = {}

    def _made_by(self, atom: Atom, op: str) -> list[Atom]:
        """The operands of its definition, if that has this op."""
        stmt = self._definitions.get(atom) if type(atom) is Var else None
        return stmt.args if stmt and stmt.op == op else []

    def _terms(self, atom: Atom, sign: int = 1, depth: int = 0) -> list[Term]:
        """The atom as a product. A part with no `exp` in it stays whole."""
        if args := self._made_by(atom, "exp"):
            return [Term(args[0], sign, 1.0)]
        match self._made_by(atom, "pow"):
            case [Const(value=base), exponent] if 0 < base < math.inf and base != 1:
                return [Term(exponent, sign, math.log(base))]
        for op, second in ("mulf", sign), ("divf", -sign):
            if depth < _DEEPEST and (args := self._made_by(atom, op)):
                terms = self._terms(args[0], sign, depth + 1) + self._terms(
                    args[1], second, depth + 1
                )
                if _has_exp(terms):
                    return terms
        return [Term(atom, sign)]

    def _as_fraction(self, atom: Atom) -> list[Atom]:
        """Its numerator and denominator, if it has them."""
        if (args := self._made_by(atom, "pow")) and _is(args[1], -1.0):
            return [Const(1.0), args[0]]
        args = self._made_by(atom, "mulf")
        for above, other in zip(args, reversed(args), strict=True):
            if (inverse := self._made_by(other, "divf")) and _is(inverse[0], 1.0):
                return [above, inverse[1]]
        return self._made_by(atom, "divf")

    def _logistic(self, atom: Atom) -> Logistic | None:
        """The form a / (a + b), where a or b has an `exp`."""
        if fraction := self._as_fraction(atom):
            addends = self._made_by(fraction[1], "addf")
            for part, rest in zip(addends, reversed(addends), strict=True):
                above = self._terms(part)
                if _is_same(part, fraction[0]) and _has_exp(odds := above + self._terms(rest, -1)):
                    return Logistic(odds, _has_exp(above))
        return None

    def of(self, atom: Atom) -> Form | None:
        if atom not in self._forms:
            self._forms[atom] = self._new_form(atom)
        return self._forms[atom]

    def _new_form(self, atom: Atom) -> Form | None:
        if (args := self._made_by(atom, "subf")) and _is(args[0], 1.0) and self.of(args[1]):
            return Opposite(args[1])
        if self._made_by(atom, "if"):
            assert type(atom) is Var
            stmt = self._definitions[atom]
            index = next(i for i, result in enumerate(stmt.results) if result is atom)
            sides = [block.results[index] for block in stmt.blocks]
            fails = any(block.stmts and block.stmts[-1].op == "fail" for block in stmt.blocks)
            return Branches(sides) if not fails and any(map(self.of, sides)) else None
        if logistic := self._logistic(atom):
            return logistic
        terms = self._terms(atom)
        # A share of a sum can be near 1 with both parts huge, which this form would not mend.
        divisors = (term.atom for term in terms if term.sign < 0 and not term.rate)
        is_share = any(self._made_by(divisor, "addf") for divisor in divisors)
        return Exponential(terms) if _has_exp(terms) and not is_share else None

    def leaves(self, atom: Atom) -> list[Form | None]:
        """The forms that its own is made of, with None for a plain branch."""
        match form := self.of(atom):
            case Opposite(other):
                return self.leaves(other)
            case Branches(sides):
                return [leaf for side in sides for leaf in self.leaves(side)]
        return [form]

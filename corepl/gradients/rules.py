"""The derivative of each primitive on Floats, for both directions of differentiation.

A rule multiplies a `change` by the derivative of the result in one operand. Forwards that change is
the operand's tangent, and backwards it is the result's adjoint.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Const, Global, Stmt
from corepl.core.primitives import LOOSE

ZERO, ONE = Const(0.0), Const(1.0)


class Primal(NamedTuple):
    """A statement's values, as a rule sees them. Only those that it asks for need to be kept."""

    code: Builder
    stmt: Stmt
    value: Callable[[Atom], Atom]

    @property
    def x(self) -> Atom:
        return self.value(self.stmt.args[0])

    @property
    def y(self) -> Atom:
        return self.value(self.stmt.args[1])

    @property
    def result(self) -> Atom:
        return self.value(self.stmt.results[0])

    def times(self, a: Atom, b: Atom) -> Atom:
        return self.code.op("mulf", a, b, attr=LOOSE)

    def over(self, a: Atom, b: Atom) -> Atom:
        return self.code.op("divf", a, b, attr=LOOSE)

    def minus(self, a: Atom) -> Atom:
        return self.code.op("negf", a)

    def library(self, name: str, *args: Atom) -> Atom:
        return self.code.apply(Global("internal/derivatives.mc", name), *args)

    def scaled(self, change: Atom, slope: Atom) -> Atom:
        """The product, which is 0 if nothing changes even where the slope is infinite."""
        return self.library("scaledChange", change, slope)


Rule = Callable[[Primal, Atom], Atom]


def _by_slope(name: str) -> Rule:
    """The rule for a function whose derivative has this name in the library."""
    return lambda p, change: p.scaled(change, p.library(name, p.x))


_SUM: tuple[Rule, ...] = (lambda _, change: change,) * 2
_PRODUCT: tuple[Rule, ...] = (
    lambda p, change: p.times(change, p.y),
    lambda p, change: p.times(change, p.x),
)

# A rule for each operand. Any other primitive's result is locally constant, or is not a Float.
RULES: dict[str, tuple[Rule, ...]] = {
    **dict.fromkeys(("addf", "addInOrder", "addAnyOrder"), _SUM),
    **dict.fromkeys(("mulf", "mulAnyOrder"), _PRODUCT),
    "subf": (_SUM[0], Primal.minus),
    "negf": (Primal.minus,),
    "divf": (
        lambda p, change: p.scaled(change, p.over(ONE, p.y)),
        lambda p, change: p.minus(p.scaled(change, p.times(p.result, p.over(ONE, p.y)))),
    ),
    "absf": (lambda p, change: p.library("signedLike", p.x, change),),
    "exp": (lambda p, change: p.scaled(change, p.result),),
    "expm1": (lambda p, change: p.scaled(change, p.code.op("addf", p.result, ONE)),),
    "log": (lambda p, change: p.scaled(change, p.over(ONE, p.x)),),
    "log1p": (lambda p, change: p.scaled(change, p.over(ONE, p.code.op("addf", p.x, ONE))),),
    "sqrt": (lambda p, change: p.scaled(change, p.over(Const(0.5), p.result)),),
    "sin": (lambda p, change: p.times(change, p.code.op("cos", p.x)),),
    "cos": (lambda p, change: p.minus(p.times(change, p.code.op("sin", p.x))),),
    "tan": (lambda p, change: p.times(change, p.library("onePlusSquare", p.result)),),
    "erfc": (
        lambda p, change: p.times(
            p.times(change, Const(-2 / math.sqrt(math.pi))),
            p.code.op("exp", p.minus(p.times(p.x, p.x))),
        ),
    ),
    "lgamma": (_by_slope("digamma"),),
    "positiveLgamma": (_by_slope("positiveDigamma"),),
    "pow": (
        lambda p, change: p.scaled(change, p.library("powerSlopeInBase", p.x, p.y)),
        lambda p, change: p.scaled(change, p.library("powerSlopeInExponent", p.x, p.result)),
    ),
    "atan2f": (
        lambda p, change: p.scaled(change, p.library("overSquaredLength", p.y, p.x)),
        lambda p, change: p.minus(p.scaled(change, p.library("overSquaredLength", p.x, p.y))),
    ),
}

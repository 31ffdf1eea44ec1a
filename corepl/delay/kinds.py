"""The kinds of delayed value, and the statements that can take one without drawing it."""

from collections.abc import Sequence
from typing import NamedTuple

from corepl.core.ir import DRAWS, Atom, Const, Stmt

KNOWN, BETA, DIRICHLET, GAUSSIAN = "Known", "DelayedBeta", "DelayedDirichlet", "DelayedGaussian"
GAMMA, INVERSE, ROOT, INVERSE_ROOT = "DelayedGamma", "InverseOf", "RootOf", "InverseRootOf"
# Each is a factor times this power of a Gamma variable.
POWERS = {GAMMA: 1.0, INVERSE: -1.0, ROOT: 0.5, INVERSE_ROOT: -0.5}
_OF_POWER = {power: kind for kind, power in POWERS.items()}
KINDS = (KNOWN, BETA, DIRICHLET, GAUSSIAN, *POWERS)

# What a rule's library function does, and so what it takes before the operands.
ARITHMETIC, PRIOR, CHILD, ITEM = "arithmetic", "prior", "child", "item"


class Rule(NamedTuple):
    """How a statement treats delayed operands.

    Those at `kept` stay delayed, and are passed first; the others are drawn.
    """

    role: str
    function: str
    kept: tuple[int, ...]
    gives: str = KNOWN
    observed: int | None = None


_PRIORS = {
    "Beta": ("prior", BETA),
    "Uniform": ("priorUniform", BETA),
    "Gamma": ("prior", GAMMA),
    "Exponential": ("priorExponential", GAMMA),
    "Chi2": ("priorChi2", GAMMA),
    "InverseGamma": ("priorInverse", INVERSE),
    "Dirichlet": ("prior", DIRICHLET),
    "Gaussian": ("prior", GAUSSIAN),
}
# The child's family: which parameter the parent is, its kind, and the pair's function.
PAIRS = {
    "Bernoulli": (0, BETA, "bernoulli"),
    "Binomial": (1, BETA, "binomial"),
    "Geometric": (0, BETA, "geometric"),
    "NegativeBinomial": (1, BETA, "negativeBinomial"),
    "Poisson": (0, GAMMA, "poisson"),
    "Exponential": (0, GAMMA, "exponential"),
    "Categorical": (0, DIRICHLET, "categorical"),
    "Multinomial": (1, DIRICHLET, "multinomial"),
    "Gaussian": (1, INVERSE_ROOT, "gaussianOfPrecision"),
}
SUMS, _PRODUCTS = ("addf", "addAnyOrder", "subf"), ("mulf", "mulAnyOrder")
ON_FLOATS = frozenset({*SUMS, *_PRODUCTS, "divf", "negf", "sqrt", "pow"})
_ON_SEQUENCES = frozenset({"length", "get", "itemAt"})


def _constant(atom: Atom) -> float | None:
    return atom.value if type(atom) is Const and type(atom.value) is float else None


def is_prior(stmt: Stmt) -> bool:
    """Whether it draws from a family that has conjugate children."""
    if stmt.op not in DRAWS or stmt.attr not in _PRIORS:
        return False
    return stmt.attr != "Uniform" or list(map(_constant, stmt.args)) == [0.0, 1.0]


def is_child(stmt: Stmt) -> bool:
    return (stmt.op == "observe" or stmt.op in DRAWS) and stmt.attr in PAIRS


def has_rules(stmt: Stmt) -> bool:
    return stmt.op in ON_FLOATS or stmt.op in _ON_SEQUENCES or is_prior(stmt) or is_child(stmt)


def prior_rule(stmt: Stmt, kinds: Sequence[str]) -> Rule:
    function, kind = _PRIORS[stmt.attr]
    kept = _gaussian_parents(kinds) if kind == GAUSSIAN else ()
    return Rule(PRIOR, "child" if 0 in kept else function, kept, kind)


def _gaussian_parents(kinds: Sequence[str]) -> tuple[int, ...]:
    return tuple(i for i, kind in enumerate((GAUSSIAN, INVERSE_ROOT)) if kinds[i] == kind)


def rule_for(stmt: Stmt, kinds: Sequence[str], younger: int) -> Rule | None:
    """The rule for operands of these kinds, or None if all must be drawn.

    Of two factors, that at `younger` stays delayed.
    """
    if stmt.op in ON_FLOATS:
        return _arithmetic(stmt, kinds, younger)
    if stmt.op in _ON_SEQUENCES:
        if kinds[0] != DIRICHLET:
            return None
        return Rule(ARITHMETIC, "size", (0,)) if stmt.op == "length" else Rule(ITEM, "item", (0,))
    if not is_child(stmt):
        return None
    observed = len(kinds) - 1 if stmt.op == "observe" else None
    if stmt.attr == "Gaussian" and observed and kinds[observed] == GAUSSIAN:
        # The density is symmetric in the value and the mean.
        kept = (observed, *_gaussian_parents(kinds))
        if 0 in kept:
            return Rule(CHILD, "gaussianGap", kept)
        return Rule(CHILD, "gaussian", kept, observed=0)
    if stmt.attr == "Gaussian" and kinds[0] == GAUSSIAN:
        return Rule(CHILD, "gaussian", _gaussian_parents(kinds), observed=observed)
    index, kind, function = PAIRS[stmt.attr]
    return Rule(CHILD, function, (index,), observed=observed) if kinds[index] == kind else None


def _arithmetic(stmt: Stmt, kinds: Sequence[str], younger: int) -> Rule | None:
    op, first, last = stmt.op, kinds[0], kinds[-1]

    def rule(function: str, gives: str | None, *kept: int) -> Rule | None:
        return Rule(ARITHMETIC, function, kept, gives) if gives else None

    if op in SUMS:
        subtracts = op == "subf"
        if first == last == GAUSSIAN:
            return rule("difference" if subtracts else "sum", GAUSSIAN, 0, 1)
        if first == GAUSSIAN:
            return rule("minus" if subtracts else "plus", GAUSSIAN, 0)
        if last == GAUSSIAN:
            return rule("subtractedFrom" if subtracts else "plus", GAUSSIAN, 1)
        if subtracts and last == BETA and _constant(stmt.args[0]) == 1.0:
            return rule("complement", BETA, 1)
    elif op in _PRODUCTS:
        for wanted in ((GAUSSIAN,), POWERS):
            for index in (younger, 1 - younger):
                if kinds[index] in wanted:
                    return rule("times", kinds[index], index)
    elif op == "divf":
        if first == GAUSSIAN or first in POWERS:
            return rule("over", first, 0)
        if last in POWERS:
            return rule("inverted", _OF_POWER[-POWERS[last]], 1)
    elif op == "negf":
        return rule("negated", GAUSSIAN if first == GAUSSIAN else None, 0)
    elif first in POWERS:
        exponent = 0.5 if op == "sqrt" else _constant(stmt.args[1]) or 0.0
        return rule(
            "root" if op == "sqrt" else "raised", _OF_POWER.get(POWERS[first] * exponent), 0
        )
    return None

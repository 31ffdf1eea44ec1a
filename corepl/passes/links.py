"""Computes a density from the logit or logarithm of a parameter, where the model shows one.

    let p = 1.0 / (1.0 + exp (negf x)) in   =>   let chance = logisticChance 1.0 x in
    observe y (Bernoulli p)                      weighMass (linkedMass chance y)

Written plainly, p rounds to 1 once x is above 37, and `false` then seems impossible.
"""

from dataclasses import replace

from corepl.core.builder import Builder, rewrite
from corepl.core.families import CHANCE, FAMILIES, Link, family_code
from corepl.core.ir import DISTRIBUTION_OPS, DRAWS, Atom, Const, Global, Program, Stmt, Var, walk
from corepl.core.link_forms import Branches, Exponential, LinkForms, Logistic, Opposite, Term
from corepl.passes.manager import Compilation

# What the library makes of the mass, for each op that needs one.
_USES = {"observe": "weighMass", "cancel": "cancelMass", "logObserve": "logOfMass"}
# The functions of Bernoulli's file that pruning's primitives stand for.
_FOR_PRUNING = {
    "linkedCheck": "checkBernoulliChance",
    "linkedValue": "bernoulliValue",
    "linkedFactor": "bernoulliFactor",
    "linkedExponent": "bernoulliExponent",
}


def weigh_from_logarithms(compilation: Compilation) -> bool:
    """Rewrites the uses of each family that has a `link`, where its parameter has such a form."""
    return _Links(compilation.program).apply()


def _library(name: str) -> Global:
    return Global("internal/links.mc", name)


def _factor_and_exponent(code: Builder, terms: list[Term]) -> tuple[Atom, Atom]:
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
        self._definitions = {var: stmt for stmt in self._stmts for var in stmt.results}
        self._forms = LinkForms(self._definitions)
        self._chances: dict[Atom, Atom] = {}
        # A chance is computed beside its probability, and so no more often.
        self._beside: dict[Stmt, Builder] = {}

    def apply(self) -> bool:
        changes = {stmt: new for stmt in self._stmts if (new := self._replacement(stmt))}

        def changed(stmt: Stmt) -> list[Stmt] | None:
            return [stmt, *self._beside[stmt].stmts] if stmt in self._beside else changes.get(stmt)

        if changes:
            rewrite(self._program, changed)
        return bool(changes)

    def _replacement(self, stmt: Stmt) -> list[Stmt] | None:
        code, args = Builder(stmt.span), list(stmt.args)
        if stmt.op in _FOR_PRUNING:
            function = Global(family_code("Bernoulli").file, _FOR_PRUNING[stmt.op])
            result = code.apply(function, self._chance(code, args[0]), *args[1:])
        elif stmt.op in DISTRIBUTION_OPS and (link := FAMILIES[stmt.attr].link):
            index = list(FAMILIES[stmt.attr].parameters).index(link.parameter)
            if (parameter := self._parameter(code, stmt.op, link, args[index])) is None:
                return None
            args[index] = parameter
            if stmt.op in DRAWS:
                return [*code.stmts, replace(stmt, args=args)]
            mass = code.apply(code.op("project", family_code(stmt.attr), attr="linkedMass"), *args)
            result = code.apply(_library(_USES[stmt.op]), mass)
        else:
            return None
        code.bind(stmt.results, [result][: len(stmt.results)])
        return code.stmts

    def _parameter(self, code: Builder, op: str, link: Link, atom: Atom) -> Atom | None:
        """What is to take the parameter's place, if anything."""
        form = self._forms.of(atom)
        if op in DRAWS:
            # A draw needs no logarithm, only a probability that is not inf / inf.
            leaves = self._forms.leaves(atom)
            if link.type == CHANCE and any(type(f) is Logistic and f.is_fragile for f in leaves):
                return code.apply(_library("probabilityOf"), self._chance(code, atom))
        elif form and link.type == CHANCE:
            return self._chance(code, atom)
        elif type(form) is Exponential:
            parts = _factor_and_exponent(code, form.terms)
            return code.apply(_library("exponentialRate"), *parts, atom)
        return None

    def _chance(self, user: Builder, atom: Atom) -> Atom:
        """The library's `Chance` for a probability."""
        form = self._forms.of(atom)
        if form is None:
            return user.apply(_library("plainChance"), atom)
        if atom not in self._chances:
            assert type(atom) is Var
            stmt = self._definitions[atom]
            code = self._beside.setdefault(stmt, Builder(stmt.span))
            match form:
                case Logistic(terms) | Exponential(terms):
                    maker = "logisticChance" if type(form) is Logistic else "exponentialChance"
                    chance = code.apply(_library(maker), *_factor_and_exponent(code, terms))
                case Opposite(other):
                    chance = code.apply(_library("oppositeChance"), self._chance(code, other))
                case Branches(sides):
                    chance = self._joined(stmt, sides)
            self._chances[atom] = chance
        return self._chances[atom]

    def _joined(self, branch: Stmt, sides: list[Atom]) -> Var:
        """Makes an `if` give the chance of each side too."""
        for block, side in zip(branch.blocks, sides, strict=True):
            code = Builder(branch.span)
            block.results.append(self._chance(code, side))
            block.stmts += code.stmts
        branch.results.append(Var())
        return branch.results[-1]

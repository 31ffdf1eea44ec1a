"""Weighs by the terms of a sum where they are computed, so that no number has to leave a loop.

    weight (foldl (lam sum. lam x. sum + score x) 0.0 xs)   =>   iter (lam x. weight (score x)) xs

The sum may be a count, and may be multiplied by something that depends on no pruned variable.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from corepl.core.builder import Builder, copied, rewrite
from corepl.core.ir import Atom, Block, Const, Function, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT, FAULT, IO, WEIGHT
from corepl.core.types import INT
from corepl.prune.library import call
from corepl.prune.sites.outline import Outline

# The sign of each operand.
_SUMS = {
    **dict.fromkeys(("addf", "addAnyOrder", "addi"), (1, 1)),
    **dict.fromkeys(("subf", "subi"), (1, -1)),
    **dict.fromkeys(("negf", "negi"), (-1,)),
    "int2float": (1,),
}
_WEIGHING = frozenset({"weight", "if", "for", "call"})


def weigh_terms(outline: Outline) -> bool:
    """Says whether the program changed."""
    flow, sums = outline.flow, _Sums(outline)
    in_loops = {stmt for loop in outline.loops for stmt in outline.reached(loop)}
    changes: dict[Stmt, list[Stmt]] = {}
    for stmt in (stmt for stmt in outline.stmts if stmt.op == "weight"):
        stmts = outline.block_of[stmt].stmts
        ties_many = stmt in in_loops and len(flow.roots_of(stmt.args)) > 2
        if ties_many or sums.has_terms(stmt.args[0]):
            at = _Weighing(Builder(stmt.span), stmts[: stmts.index(stmt)], {})
            sums.weigh(at, stmt.args[0], _Scale(), is_only_use=True)
            is_new = at.changes or [s.op for s in at.code.stmts if s.op in _WEIGHING] != ["weight"]
            if is_new and changes.keys().isdisjoint(at.changes):
                changes |= at.changes | {stmt: at.code.stmts}
    rewrite(outline.program, changes.get)
    return bool(changes)


class _Scale(NamedTuple):
    sign: int = 1
    factors: tuple[Atom, ...] = ()


class _Weighing(NamedTuple):
    """The code for one weight, what precedes it in its block, and what some of that becomes."""

    code: Builder
    before: list[Stmt]
    changes: dict[Stmt, list[Stmt]]


class _Sums:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._effects = outline, outline.flow.effects
        self._functions: dict[tuple[Function, int, _Scale], Function] = {}
        self._has_terms: dict[Atom, bool] = {}

    def has_terms(self, atom: Atom) -> bool:
        """Whether it is linear in something that leaves a branch, a loop or a call."""
        if atom not in self._has_terms:
            maker = self._outline.made_by.get(atom)
            if maker and (maker.op in _SUMS or maker.op in ("mulf", "divf")):
                operands = maker.args[:1] if maker.op == "divf" else maker.args
                self._has_terms[atom] = any(map(self.has_terms, operands))
            else:
                self._has_terms[atom] = bool(maker) and self._is_compound(maker, atom)
        return self._has_terms[atom]

    def _is_compound(self, maker: Stmt | None, atom: Atom) -> bool:
        if not (maker and maker.op in ("if", "for", "call") and self._outline.has_variables(maker)):
            return False
        # A branch that chooses a law, or is in a table already, would then have to draw its test.
        if maker.blocks and self._outline.flow.roots_of(maker.args[:1]):
            return False
        return maker.op != "for" or self._only_adds(maker, _result_number(atom, maker))

    def weigh(self, at: _Weighing, atom: Atom, scale: _Scale, is_only_use: bool) -> None:
        outline, code = self._outline, at.code
        maker = outline.made_by.get(atom)
        is_only_use &= len(outline.users.get(atom, ())) == 1
        if maker and maker.op in _SUMS and (is_only_use or self.has_terms(atom)):
            for operand, sign in zip(maker.args, _SUMS[maker.op], strict=True):
                self.weigh(at, operand, scale._replace(sign=scale.sign * sign), is_only_use)
        elif maker and (product := self._as_product(maker, code)):
            factors = (*scale.factors, product[1])
            self.weigh(at, product[0], scale._replace(factors=factors), is_only_use)
        elif not (maker and self.has_terms(atom) and self._within(at, atom, scale, is_only_use)):
            term = code.op("int2float", atom) if type_of(atom).kind == INT else atom
            for factor in scale.factors:
                term = call(code, "loops", "scaledTerm", factor, term)
            code.op("weight", term if scale.sign > 0 else code.op("negf", term))

    def _as_product(self, maker: Stmt, code: Builder) -> tuple[Atom, Atom] | None:
        """A sum, and its factor."""
        pairs = {"mulf": [maker.args, maker.args[::-1]], "divf": [maker.args]}.get(maker.op, [])
        for total, factor in pairs:
            is_plain = not (self.has_terms(factor) or self._outline.flow.roots_of([factor]))
            if self.has_terms(total) and is_plain:
                return total, factor if maker.op == "mulf" else code.op("divf", Const(1.0), factor)
        return None

    def _within(self, at: _Weighing, atom: Atom, scale: _Scale, is_only_use: bool) -> bool:
        """Weighs inside the statement that makes the atom, or inside a copy, if it can."""
        maker = self._outline.made_by[atom]
        is_constant = all(type(factor) is Const for factor in scale.factors)
        # A function is copied for each scale, of which a recursion could have ever more.
        if not self._is_compound(maker, atom) or (maker.op == "call" and scale.factors):
            return False
        number = _result_number(atom, maker)
        if is_only_use and is_constant and self._can_weigh_early(maker, at):
            at.changes[maker] = [self._weighing(maker, number, scale)]
        elif not self._effects.of(maker) & ~FAULT:
            again = self._weighing(maker, number, scale)
            at.code.stmts.append(replace(again, results=[Var() for _ in maker.results]))
            is_only_use = False
        else:
            return False
        if maker.op == "for":
            self.weigh(at, maker.args[1 + number], scale, is_only_use)
        return True

    def _can_weigh_early(self, maker: Stmt, at: _Weighing) -> bool:
        if maker in at.changes or maker not in at.before:
            return False
        # A term may be infinite where another weight has made the particle's zero.
        passed = at.before[at.before.index(maker) :]
        return not any(self._effects.of(stmt) & (WEIGHT | CHECKPOINT | IO) for stmt in passed)

    def _weighing(self, maker: Stmt, number: int, scale: _Scale) -> Stmt:
        if maker.op == "call":
            return replace(maker, attr=self._function(maker.attr, number, scale))
        blocks = [self._block(block, number, scale) for block in maker.blocks]
        if maker.op == "for":
            code, body = Builder(maker.span), blocks[0]
            code.bind([body.params[1 + number]], [body.results[number]])
            body.params[1 + number], body.stmts = Var(), [*code.stmts, *body.stmts]
        return replace(maker, blocks=blocks)

    def _block(self, block: Block, number: int, scale: _Scale) -> Block:
        """A copy that weighs by one of its results, and gives zero for it."""
        span = next((stmt.span for stmt in reversed(block.stmts) if stmt.span), None)
        at, results = _Weighing(Builder(span), block.stmts, {}), list(block.results)
        self.weigh(at, results[number], scale, is_only_use=True)
        results[number] = Const(0 if type_of(results[number]).kind == INT else 0.0)
        stmts = [*copied(block, at.changes.get).stmts, *at.code.stmts]
        return Block(list(block.params), stmts, results)

    def _function(self, function: Function, number: int, scale: _Scale) -> Function:
        key = function, number, scale
        if key not in self._functions:
            made = self._functions[key] = Function(function.name, Block([], [], []))
            made.body = self._block(function.body, number, scale)
        return self._functions[key]

    def _only_adds(self, loop: Stmt, number: int) -> bool:
        """Whether each step adds to the carried value something that does not depend on it."""
        made_by, body = self._outline.made_by, loop.blocks[0]
        dependent: set[Atom] = {body.params[1 + number]}
        for stmt in walk(body):
            if not dependent.isdisjoint(self._outline.flow.free.of(stmt)):
                dependent.update(stmt.results)
        met = Counter[Atom]()

        def is_total(atom: Atom) -> bool:
            met[atom] += 1
            if atom not in dependent:
                return False
            if met[atom] > 1 or atom is body.params[1 + number]:
                return True
            maker = made_by[atom]
            if maker.op in _SUMS:
                signs = zip(maker.args, _SUMS[maker.op], strict=True)
                terms = [(operand, sign) for operand, sign in signs if operand in dependent]
                return len(terms) == 1 and terms[0][1] > 0 and is_total(terms[0][0])
            index = _result_number(atom, maker)
            if maker.op == "if":
                return all(is_total(block.results[index]) for block in maker.blocks)
            is_loop = maker.op == "for" and self._only_adds(maker, index)
            return is_loop and is_total(maker.args[1 + index])

        users = self._outline.users
        return is_total(body.results[number]) and all(len(users[a]) == met[a] for a in met)


def _result_number(result: Atom, stmt: Stmt) -> int:
    return next(index for index, var in enumerate(stmt.results) if var is result)

"""Weighs by the terms of a sum where they are computed, so that no Float has to leave a loop.

weight (foldl (lam sum. lam x. sum + score x) 0.0 xs)   =>   iter (lam x. weight (score x)) xs
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from corepl.core.builder import Builder, rewrite
from corepl.core.graph import blocks_in
from corepl.core.ir import Atom, Block, Const, Function, Stmt, Var, walk
from corepl.core.primitives import CHECKPOINT, IO, WEIGHT
from corepl.prune.sites.outline import Outline
from corepl.prune.tables import copied

_ZERO = Const(0.0)
# The sign of each operand.
_SUMS = {"addf": (1, 1), "addAnyOrder": (1, 1), "subf": (1, -1), "negf": (-1,)}


def weigh_terms(outline: Outline) -> bool:
    """Says whether the program changed."""
    flow, sums = outline.flow, _Sums(outline)
    in_loops = {stmt for loop in outline.loops for stmt in outline.reached(loop)}
    changes: dict[Stmt, list[Stmt]] = {}
    for block in (block for body in outline.program.bodies() for block in blocks_in(body)):
        for position, stmt in enumerate(block.stmts):
            if stmt.op == "weight":
                found: dict[Stmt, list[Stmt]] = {}
                code = Builder(stmt.span)
                sums.weigh(code, stmt.args[0], 1, _Before(block.stmts, position, found))
                ties_many = stmt in in_loops and len(flow.roots_of(stmt.args)) > 2
                is_split = sum(s.op == "weight" for s in code.stmts) > 1
                if (found or (ties_many and is_split)) and changes.keys().isdisjoint(found):
                    changes |= found | {stmt: code.stmts}
    rewrite(outline.program, changes.get)
    return bool(changes)


class _Before(NamedTuple):
    """The statements of a block up to a weight, and what some of them are to be replaced by."""

    stmts: list[Stmt]
    end: int
    changes: dict[Stmt, list[Stmt]]


class _Sums:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._effects = outline, outline.flow.effects
        self._functions: dict[tuple[Function, int, int], Function] = {}

    def weigh(self, code: Builder, atom: Atom, sign: int, before: _Before) -> None:
        outline = self._outline
        maker = outline.made_by.get(atom) if len(outline.users.get(atom, ())) == 1 else None
        if maker and maker.op in _SUMS:
            for operand, own in zip(maker.args, _SUMS[maker.op], strict=True):
                self.weigh(code, operand, sign * own, before)
        elif maker and self._can_weigh_within(maker, atom, before):
            at = _position(atom, maker)
            before.changes[maker] = [self._weighing(maker, at, sign)]
            if maker.op == "for":
                self.weigh(code, maker.args[1 + at], sign, before)
        else:
            code.op("weight", atom if sign > 0 else code.op("negf", atom))

    def _can_weigh_within(self, maker: Stmt, atom: Atom, before: _Before) -> bool:
        if maker.op not in ("if", "for", "call") or maker in before.changes:
            return False
        if maker not in before.stmts or not self._outline.has_variables(maker):
            return False
        # A term may be infinite where another weight has made the particle's zero.
        passed = before.stmts[before.stmts.index(maker) : before.end]
        if any(self._effects.of(stmt) & (WEIGHT | CHECKPOINT | IO) for stmt in passed):
            return False
        return maker.op != "for" or self._only_adds(maker, _position(atom, maker))

    def _weighing(self, maker: Stmt, at: int, sign: int) -> Stmt:
        if maker.op == "call":
            return replace(maker, attr=self._function(maker.attr, at, sign))
        blocks = [self._block(block, at, sign) for block in maker.blocks]
        if maker.op == "for":
            code, body = Builder(maker.span), blocks[0]
            code.bind([body.params[1 + at]], [_ZERO])
            body.params[1 + at], body.stmts = Var(), [*code.stmts, *body.stmts]
        return replace(maker, blocks=blocks)

    def _block(self, block: Block, at: int, sign: int) -> Block:
        """A copy that weighs by one of its results, and gives zero for it."""
        changes: dict[Stmt, list[Stmt]] = {}
        code = Builder(next((stmt.span for stmt in reversed(block.stmts) if stmt.span), None))
        self.weigh(code, block.results[at], sign, _Before(block.stmts, len(block.stmts), changes))
        results = [*block.results[:at], _ZERO, *block.results[at + 1 :]]
        return Block(list(block.params), [*copied(block, changes.get).stmts, *code.stmts], results)

    def _function(self, function: Function, at: int, sign: int) -> Function:
        if (function, at, sign) not in self._functions:
            made = self._functions[function, at, sign] = Function(function.name, Block([], [], []))
            made.body = self._block(function.body, at, sign)
        return self._functions[function, at, sign]

    def _only_adds(self, loop: Stmt, at: int) -> bool:
        """Whether each step adds to the carried value something that does not depend on it."""
        made_by, body = self._outline.made_by, loop.blocks[0]
        dependent: set[Atom] = {body.params[1 + at]}
        for stmt in walk(body):
            if not dependent.isdisjoint(self._outline.flow.free.of(stmt)):
                dependent.update(stmt.results)
        met = Counter[Atom]()

        def is_total(atom: Atom) -> bool:
            met[atom] += 1
            if met[atom] > 1 or atom is body.params[1 + at]:
                return True
            if atom not in dependent:
                return False
            maker = made_by[atom]
            if maker.op in _SUMS:
                signs = zip(maker.args, _SUMS[maker.op], strict=True)
                terms = [(operand, sign) for operand, sign in signs if operand in dependent]
                return len(terms) == 1 and terms[0][1] > 0 and is_total(terms[0][0])
            index = _position(atom, maker)
            if maker.op == "if":
                return all(is_total(block.results[index]) for block in maker.blocks)
            is_loop = maker.op == "for" and self._only_adds(maker, index)
            return is_loop and is_total(maker.args[1 + index])

        users = self._outline.users
        return is_total(body.results[at]) and all(len(users[atom]) == met[atom] for atom in met)


def _position(result: Atom, stmt: Stmt) -> int:
    return next(index for index, var in enumerate(stmt.results) if var is result)

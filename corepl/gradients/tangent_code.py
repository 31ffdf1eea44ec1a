"""Writes the code under one `diff` again, with statements that compute each value's shadow."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress

from corepl.core.builder import NOTHING, Builder
from corepl.core.dataflow import TOP, WRITTEN, operand_uses, result_positions
from corepl.core.graph import FreeVariables, uses
from corepl.core.ir import (
    DISTRIBUTION_OPS,
    Atom,
    Block,
    Const,
    Function,
    Global,
    Program,
    Stmt,
    Var,
    type_of,
)
from corepl.core.primitives import LOOSE
from corepl.core.types import FLOAT, ITEM, SEQUENCE, Type
from corepl.gradients.flow import makes_anew
from corepl.gradients.rules import RULES, ZERO, Primal
from corepl.gradients.shadows import Shadows, library, shadow_constructor

# The ops that would lose a derivative, and how a message names them. Any other op without a rule,
# such as a comparison, is locally constant.
_REFUSING = {
    **{op: f"`{op}`" for op in (*DISTRIBUTION_OPS, "weight", "floatBits")},
    **dict.fromkeys(("launch", "pokeFloat", "spill", "publish"), "`infer`"),
}


def with_tangents(run: Program) -> list[Stmt]:
    """Open Core for the statements of `run.main`, which are those of one `diff`."""
    return _Writer(run).region(run.main)


class _Writer:
    def __init__(self, run: Program) -> None:
        self._shadows = Shadows(run)
        self._has_shadow = self._shadows.of
        self._written: dict[Atom, Atom] = {}
        self._functions: dict[Function, Function] = {}
        self._users = {atom: users for body in run.bodies() for atom, users in uses(body).items()}

    def region(self, block: Block) -> list[Stmt]:
        code = Builder(next((stmt.span for stmt in block.stmts), None))
        self._start_at_zero(code, FreeVariables().of_block(block))
        return code.stmts + self._block(block, []).stmts

    # Shadows of atoms

    def _start_at_zero(self, code: Builder, variables: Sequence[Var]) -> None:
        if mixed := list(filter(self._has_shadow, variables)):
            self._written.update(zip(mixed, self._shadows.zeros(code, mixed), strict=True))

    def _shadow(self, code: Builder, atom: Atom) -> Atom:
        if atom in self._written:
            return self._written[atom]
        return ZERO if type_of(atom).kind == FLOAT else self._shadows.zeros(code, [atom])[0]

    def _and_shadows(self, code: Builder, atoms: list[Atom], wanted: list[bool]) -> list[Atom]:
        return [*atoms, *(self._shadow(code, atom) for atom in compress(atoms, wanted))]

    def _and_binders(self, variables: list[Var]) -> list[Var]:
        shadows = {var: Var() for var in variables if self._has_shadow(var)}
        self._written.update(shadows.items())
        return [*variables, *shadows.values()]

    # Control

    def _block(self, block: Block, wanted: list[bool]) -> Block:
        """The block, which then also gives the shadows of the results that are `wanted`."""
        params, code = self._and_binders(block.params), Builder(None)
        for stmt in block.stmts:
            code.span = stmt.span
            if stmt.blocks or stmt.op == "call":
                self._control(code, stmt)
            else:
                self._simple(code, stmt)
        return Block(params, code.stmts, self._and_shadows(code, block.results, wanted))

    def _function(self, function: Function) -> Function:
        if function not in self._functions:
            copy = self._functions[function] = replace(function)
            body = function.body
            wanted = map(self._shadows.at, result_positions(body), map(type_of, body.results))
            copy.body = self._block(body, list(wanted))
        return self._functions[function]

    def _control(self, code: Builder, stmt: Stmt) -> None:
        wanted = list(map(self._has_shadow, stmt.results))
        blocks = [self._block(block, wanted) for block in stmt.blocks]
        args, attr = stmt.args, stmt.attr
        if stmt.op == "create" and any(wanted):
            self._create(code, stmt, blocks[0])
            return
        if stmt.op == "for":
            args = self._and_shadows(code, args, [False, *wanted])
        elif stmt.op == "call":
            taken = list(map(self._has_shadow, attr.body.params))
            if any(taken) or any(wanted):
                args, attr = self._and_shadows(code, args, taken), self._function(attr)
        results = self._and_binders(stmt.results)
        code.stmts.append(Stmt(stmt.op, results, args, attr, blocks, stmt.span))

    def _create(self, code: Builder, stmt: Stmt, body: Block) -> None:
        """Makes pairs and takes them apart, as an item and its shadow come from one evaluation."""
        end = Builder(stmt.span)
        pair = end.tuple(body.results)
        pairs = Block(body.params, body.stmts + end.stmts, [pair])
        both = code.apply(Global("seq.mc", "unzip"), code.op("create", *stmt.args, blocks=[pairs]))
        code.bind(self._and_binders(stmt.results), [code.op("project", both, attr=k) for k in "01"])

    # Statements without blocks

    def _simple(self, code: Builder, stmt: Stmt) -> None:
        op, carrying = stmt.op, list(filter(self._has_shadow, stmt.args))
        if op == "perturb":
            code.bind(self._and_binders(stmt.results), stmt.args)
        elif op == "tangentOf":
            code.bind(stmt.results, [self._shadow(code, stmt.args[0])])
        elif op == "tangentSize" and carrying:
            tangent = self._shadow(code, stmt.args[0])
            outer = [code.op(op, atom) for atom in (stmt.args[0], tangent)]
            code.bind(stmt.results, [_sum(code, [code.op("absf", tangent), *outer])])
        elif op in ("happensToEqual", "recall") and carrying:
            # These are shortcuts to a value, which would leave its derivative behind.
            code.bind(stmt.results, [Const(float("nan") if op == "recall" else False)])
        else:
            if op in _REFUSING and not self._only_rounds(stmt):
                for atom in carrying:
                    self._refuse(code, atom, _REFUSING[op])
            code.stmts.append(stmt)
            self._follow(code, stmt)

    def _follow(self, code: Builder, stmt: Stmt) -> None:
        """Does to the shadows what the statement has done to the values."""
        if WRITTEN in operand_uses(stmt):
            if self._has_shadow(stmt.args[0]):
                self._move(code, stmt)
        elif makes_anew(stmt) or stmt.op == "fail":
            self._start_at_zero(code, stmt.results)
        elif any(map(self._has_shadow, stmt.results)):
            write = self._differentiate if stmt.op in RULES else self._move
            self._written[stmt.results[0]] = write(code, stmt)

    def _differentiate(self, code: Builder, stmt: Stmt) -> Atom:
        primal = Primal(code, stmt, lambda atom: atom)
        rules = zip(RULES[stmt.op], stmt.args, strict=True)
        return _sum(
            code, [rule(primal, self._written[x]) for rule, x in rules if self._has_shadow(x)]
        )

    def _move(self, code: Builder, stmt: Stmt) -> Atom:
        op, attr = stmt.op, stmt.attr
        if op in ("record", "update"):
            updated = stmt.args[: len(stmt.args) - len(attr)]
            kept = [self._shadows.of_part(stmt.results[0].type, label) for label in attr]
            args = [*updated, *compress(stmt.args[len(updated) :], kept)]
            shadows = [self._shadow(code, arg) for arg in args]
            attr = tuple(compress(attr, kept))
            return code.op(op, *shadows, attr=attr) if attr else shadows[0]
        if op in ("construct", "payload"):
            attr = shadow_constructor(attr)
        if op == "construct" and not self._shadows.of_part(stmt.results[0].type, stmt.attr):
            return code.op(op, NOTHING, attr=attr)
        # An operand whose top alone is read is the aggregate or cell itself, or else an index.
        args = [
            arg if use == TOP and index else self._shadow(code, arg)
            for index, (arg, use) in enumerate(zip(stmt.args, operand_uses(stmt), strict=True))
        ]
        return code.op("itemAt" if op == "get" else op, *args, attr=attr)

    def _only_rounds(self, stmt: Stmt) -> bool:
        """Whether it takes a Float's bits only to drop the last of them."""
        return stmt.op == "floatBits" and all(
            user and user.op == "srli" and isinstance(by := user.args[1], Const) and by.value % 64
            for user in self._users.get(stmt.results[0], ())
        )

    def _refuse(self, code: Builder, atom: Atom, what: str) -> None:
        """Writes a fault for the case that the value really has a tangent."""
        message = Const(f"diff: a number that is being differentiated cannot be given to {what}")

        def check(type_: Type) -> Atom:
            if type_.kind == SEQUENCE:
                return code.apply(Global("builtin.mc", "iter"), check(type_.parts[ITEM]))
            if type_.kind == FLOAT:
                return code.apply(library("requireNoTangent"), message)
            return code.function([], lambda inner: inner.op("fail", message))

        code.apply(check(type_of(atom)), self._shadow(code, atom))


def _sum(code: Builder, terms: list[Atom]) -> Atom:
    return reduce(lambda total, term: code.op("addf", total, term, attr=LOOSE), terms)

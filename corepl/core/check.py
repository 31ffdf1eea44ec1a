"""Checks that closed Core is well formed. The tests run it after every pass.

Types must be the very same flow class wherever a value flows, since the analyses rely on that.
"""

from collections.abc import Sequence
from typing import Any

from corepl.core.dataflow import ROUTES
from corepl.core.families import FAMILIES
from corepl.core.ir import DISTRIBUTION_OPS, Atom, Block, Const, Program, Stmt, Var, type_of
from corepl.core.primitives import CONTAINER_LETTERS, PRIMITIVES, SCALAR_LETTERS, SEQUENCE_LETTERS
from corepl.core.types import (
    BOOL,
    INT,
    ITEM,
    RECORD,
    SCALAR,
    SCALARS,
    SEQUENCE,
    VARIANT,
    Type,
)

_BLOCKS = {"if": 2, "for": 1, "create": 1, "weighed": 1}
_ONE_RESULT = frozenset({"external", "is", "addressOf", "particleCode", "weighed", "launch"})


class MalformedCore(AssertionError):
    """A bug in the compiler, not in the model."""


def check(program: Program) -> None:
    checker = _Checker()
    for body in program.bodies():
        checker.block(body)


class _Checker:
    def __init__(self) -> None:
        self._bound: set[Var] = set()
        self._visible: set[Var] = set()
        self._slots: dict[object, Type] = {}
        self._stmt = Stmt("main", [], [])

    def _require(self, holds: object, what: str) -> None:
        if not holds:
            span = self._stmt.span
            raise MalformedCore(f"{self._stmt.op}{f' at {span.place()}' if span else ''}: {what}")

    def _bind(self, variables: list[Var]) -> None:
        for var in variables:
            self._require(var not in self._bound, f"{var.name or 'a variable'} is bound twice")
            self._require(hasattr(var, "type"), "a variable has no type")
            self._bound.add(var)
            self._visible.add(var)

    def _use(self, atoms: list[Atom]) -> None:
        for atom in atoms:
            self._require(type(atom) is Const or atom in self._visible, "an operand is not bound")

    def _same(self, first: Type, second: Type) -> None:
        same_scalar = first.kind == second.kind and first.kind in SCALARS
        self._require(
            same_scalar or first.find() is second.find(),
            f"a {first.kind} meets a {second.kind} of another class",
        )

    def _agree(self, first: Sequence[Atom], second: Sequence[Atom]) -> None:
        self._require(len(first) == len(second), f"{len(first)} values meet {len(second)}")
        for left, right in zip(first, second, strict=True):
            self._same(type_of(left), type_of(right))

    def _part(self, whole: Atom, kind: str, key: Any = ITEM) -> Type:
        found = type_of(whole)
        self._require(found.kind == kind and key in found.parts, f"not a {kind} with {key}")
        return found.parts[key]

    def block(self, block: Block) -> None:
        self._bind(block.params)
        for stmt in block.stmts:
            for inner in stmt.blocks:
                self.block(inner)
            self._stmt = stmt
            self._use(stmt.args)
            self._bind(stmt.results)
            self._require(stmt.op in ROUTES, "it has no row in the table of `core/dataflow.py`")
            self._require(len(stmt.blocks) == _BLOCKS.get(stmt.op, 0), "wrong number of blocks")
            if stmt.op == "fail":
                self._require(stmt is block.stmts[-1], "it is not last")
                self._agree(stmt.results, block.results)
            elif stmt.op in PRIMITIVES:
                self._primitive(stmt)
            else:
                self._statement(stmt)
        self._use(block.results)
        self._visible.difference_update(block.params, *(stmt.results for stmt in block.stmts))

    def _primitive(self, stmt: Stmt) -> None:
        primitive = PRIMITIVES[stmt.op]
        self._require(len(stmt.args) == len(primitive.params), "wrong number of operands")
        self._require(len(stmt.results) == len(primitive.result), "wrong number of results")
        seen: dict[str, Type] = {}
        atoms = [*stmt.args, *stmt.results]
        for letter, atom in zip(primitive.params + primitive.result, atoms, strict=True):
            if letter in SCALAR_LETTERS:
                self._same(type_of(atom), SCALAR[SCALAR_LETTERS[letter]])
            elif letter in SEQUENCE_LETTERS:
                self._same(self._part(atom, SEQUENCE), SCALAR[SEQUENCE_LETTERS[letter]])
            else:
                self._same(seen.setdefault(letter, type_of(atom)), type_of(atom))
                if letter in CONTAINER_LETTERS:
                    item = self._part(atom, CONTAINER_LETTERS[letter])
                    self._same(seen.setdefault("a", item), item)

    def _statement(self, stmt: Stmt) -> None:
        op, args, results = stmt.op, stmt.args, stmt.results
        if op == "if":
            self._same(type_of(args[0]), SCALAR[BOOL])
            for block in stmt.blocks:
                self._agree(block.params, [])
                self._agree(block.results, results)
        elif op in ("for", "create"):
            (body,) = stmt.blocks
            self._same(type_of(args[0]), SCALAR[INT])
            self._agree(args, body.params)
            if op == "for":
                self._agree(args[1:], results)
                self._agree(body.results, results)
            else:
                self._same(type_of(body.results[0]), self._part(results[0], SEQUENCE))
        elif op in ("call", "once"):
            self._agree(args, stmt.attr.body.params)
            self._agree(results, stmt.attr.body.results)
        elif op in ("record", "update"):
            self._agree(args[: len(args) - len(stmt.attr)], results if op == "update" else [])
            for label, field in zip(stmt.attr, args[len(args) - len(stmt.attr) :], strict=True):
                self._same(type_of(field), self._part(results[0], RECORD, label))
            if op == "record":
                self._require(len(results[0].type.parts) == len(args), "a field is missing")
        elif op in ("project", "payload"):
            kind = RECORD if op == "project" else VARIANT
            self._same(results[0].type, self._part(args[0], kind, stmt.attr))
        elif op == "construct":
            self._same(type_of(args[0]), self._part(results[0], VARIANT, stmt.attr))
        elif op == "sequence":
            for item in args:
                self._same(type_of(item), self._part(results[0], SEQUENCE))
        elif op in ("setGlobal", "getGlobal", "setStore", "getStore"):
            (stored,) = map(type_of, [*args, *results])
            self._same(self._slots.setdefault(stmt.attr, stored), stored)
        elif op in DISTRIBUTION_OPS:
            scores = op in ("observe", "cancel", "logObserve")
            wanted = len(FAMILIES[stmt.attr].parameters) + scores
            self._require(len(args) == wanted, "wrong number of operands")
            self._require(len(results) == (op not in ("observe", "cancel")), "wrong results")
        else:
            self._require(op in _ONE_RESULT, "this is not a statement of closed Core")
            self._require(len(results) == 1, "wrong number of results")

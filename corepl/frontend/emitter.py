"""Appends open Core statements for one file."""

from collections.abc import Callable, Sequence
from typing import Any

from corepl.core.ir import Atom, Block, Builtin, Const, Stmt, Var
from corepl.errors import Source, Span
from corepl.syntax.tree import Node

# Primitives whose place among a program's effects cannot be seen.
_PURE = frozenset(
    {f"{op}{kind}" for op in ("add", "sub", "mul", "div", "neg") for kind in "if"}
    | {f"{op}{kind}" for op in ("eq", "neq", "lt", "leq", "gt", "geq") for kind in "if"}
    | {"modi", "pow", "exp", "log", "sqrt", "absf", "int2float", "eqc"}
    | {"length", "get", "itemAt", "slice", "cons", "snoc", "concat"}
)


class Emitter:
    """Collects open Core statements.

    `source` is None for the library. `effects` counts the statements that may have one.
    """

    def __init__(self, source: Source | None) -> None:
        self.source = source
        self.stmts: list[Stmt] = []
        self.effects = 0

    def span(self, at: Node) -> Span | None:
        return Span(self.source, at.start, at.end) if self.source else None

    def op(
        self, op: str, args: list[Atom], at: Node, attr: Any = None, blocks: Sequence[Block] = ()
    ) -> Var:
        result = Var()
        self.stmts.append(Stmt(op, [result], args, attr, blocks, self.span(at)))
        return result

    def apply(self, function: Atom | str, args: Sequence[Atom], at: Node) -> Var:
        if isinstance(function, str):
            function = Builtin(function)
        if not (isinstance(function, Builtin) and function.name in _PURE):
            self.effects += 1
        return self.op("apply", [function, *args], at)

    def block(self, fill: Callable[[], Atom | list[Atom]], params: Sequence[Var] = ()) -> Block:
        """The statements that `fill` emits, giving what it returns."""
        outer, self.stmts = self.stmts, []
        results = fill()
        inner, self.stmts = self.stmts, outer
        return Block(list(params), inner, results if isinstance(results, list) else [results])

    def choose(self, test: Atom, then: Block, otherwise: Block, at: Node) -> Var:
        return self.op("if", [test], at, None, [then, otherwise])

    def inverse(self, test: Atom, at: Node) -> Var:
        return self.choose(test, giving(False), giving(True), at)

    def fail(self, message: str, at: Node) -> Var:
        return self.op("fail", [Const(message)], at)


def giving(value: bool | tuple[()]) -> Block:
    return Block([], [], [Const(value)])

"""Writing open Core, for passes that replace statements by calls into the library."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from corepl.core.ir import Atom, Block, Builtin, Const, Program, Stmt, Var
from corepl.core.values import tuple_labels
from corepl.errors import Span

NOTHING = Const(())


class Builder:
    def __init__(self, span: Span | None) -> None:
        self.span = span
        self.stmts: list[Stmt] = []

    def op(self, op: str, *args: Atom, attr: Any = None, blocks: Sequence[Block] = ()) -> Var:
        result = Var()
        self.stmts.append(Stmt(op, [result], list(args), attr, blocks, self.span))
        return result

    def apply(self, function: Atom | str, *args: Atom) -> Var:
        return self.op("apply", Builtin(function) if isinstance(function, str) else function, *args)

    def tuple(self, items: Sequence[Atom]) -> Var:
        return self.op("record", *items, attr=tuple_labels(len(items)))

    def block(self, params: Sequence[Var], body: "Callable[[Builder], Atom]") -> Block:
        inner = Builder(self.span)
        result = body(inner)
        return Block(list(params), inner.stmts, [result])

    def function(self, params: Sequence[Var], body: "Callable[[Builder], Atom]") -> Var:
        """Writes a lambda; with no parameters, it takes the unit."""
        return self.op("lambda", attr="", blocks=[self.block(params or [Var()], body)])

    def branch(
        self, test: Atom, then: "Callable[[Builder], Atom]", otherwise: "Callable[[Builder], Atom]"
    ) -> Var:
        return self.op("if", test, blocks=[self.block((), then), self.block((), otherwise)])

    def bind(self, results: Sequence[Var], values: Sequence[Atom]) -> None:
        """Gives existing variables their values; the specialiser removes the copy."""
        self.stmts.append(Stmt("copy", list(results), list(values), None, (), self.span))


def copied(block: Block, change: Callable[[Stmt], list[Stmt] | None]) -> Block:
    """A copy of the block with statements replaced at any depth; None keeps one."""
    stmts: list[Stmt] = []
    for stmt in block.stmts:
        if (changed := change(stmt)) is not None:
            stmts += changed
        elif stmt.blocks:
            stmts.append(replace(stmt, blocks=[copied(inner, change) for inner in stmt.blocks]))
        else:
            stmts.append(stmt)
    return replace(block, stmts=stmts)


def rewrite(program: Program, change: Callable[[Stmt], list[Stmt] | None]) -> None:
    """Replaces statements in place, inner ones first; None keeps a statement."""

    def rewrite_block(block: Block) -> None:
        stmts: list[Stmt] = []
        for stmt in block.stmts:
            for inner in stmt.blocks:
                rewrite_block(inner)
            replacement = change(stmt)
            stmts += [stmt] if replacement is None else replacement
        block.stmts = stmts

    for body in program.bodies():
        rewrite_block(body)

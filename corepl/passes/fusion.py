"""Computes the items of a sequence where they are used, if one loop uses them, once each.

foldl addf 0.0 (map f xs)   =>   foldl (lam sum. lam x. addf sum (f x)) 0.0 xs
"""

from collections.abc import Iterator

from corepl.core.effects import Effects
from corepl.core.graph import blocks_in, uses
from corepl.core.ir import Atom, Block, Const, Stmt, walk
from corepl.passes.manager import Compilation


def fuse_loops(compilation: Compilation) -> bool:
    """Computes where it is read each item of a sequence that one loop reads once."""
    program = compilation.program
    effects = Effects(program)
    pairs: list[tuple[Stmt, Stmt]] = []
    for body in program.bodies():
        users = uses(body)
        lengths: set[Atom] = {stmt.results[0] for stmt in walk(body) if stmt.op == "length"}
        for block in blocks_in(body):
            for producer, reader in _read_once(block, users):
                count = producer.args[0]
                # Making it must not be what reports a negative length.
                checked = (
                    type(count) is Const
                    or count in lengths
                    or _is_least_length(count, block, lengths)
                )
                if checked and not effects.of_block(producer.blocks[0]):
                    pairs.append((producer, reader))
    # The sequence becomes the function that gives its items.
    for producer, reader in pairs:
        producer.op, producer.args, producer.attr = "lambda", [], ""
        reader.op = "apply"
    return bool(pairs)


def _is_least_length(count: Atom, block: Block, lengths: set[Atom]) -> bool:
    """As `zipWith` computes it."""
    return any(
        stmt.op == "if"
        and stmt.results == [count]
        and all(
            type(b.results[0]) is Const and b.results[0].value >= 0 or b.results[0] in lengths
            for b in stmt.blocks
        )
        for stmt in block.stmts
    )


def _read_once(block: Block, users: dict[Atom, list[Stmt | None]]) -> Iterator[tuple[Stmt, Stmt]]:
    made = {stmt.results[0]: stmt for stmt in block.stmts if stmt.op == "create"}
    for loop in block.stmts:
        if loop.op in ("for", "create"):
            for stmt in loop.blocks[0].stmts:
                in_step = stmt.op == "itemAt" and stmt.args[1] is loop.blocks[0].params[0]
                if in_step and stmt.args[0] in made and users[stmt.args[0]] == [stmt]:
                    yield made[stmt.args[0]], stmt

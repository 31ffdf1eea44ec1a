"""Counts the statements that a traced model runs, so that work can be sized without a clock.

The count is rough. Both arms of a branch are counted, and a vector instruction as all its items.
"""

from corepl.backend.writer import Operand, Writer, integer
from corepl.core.abi import Fault
from corepl.core.ir import Block, Const, Stmt

_LOOPS = ("for", "create")


def _repeats(loop: Stmt) -> int | None:
    count = loop.args[0]
    return max(count.value, 0) if type(count) is Const else None


def _size(block: Block) -> int:
    """The statements of a block, less those of loops whose length is known only at run time."""
    total = len(block.stmts)
    for stmt in block.stmts:
        repeats = (_repeats(stmt) or 0) if stmt.op in _LOOPS else 1
        total += repeats * sum(map(_size, stmt.blocks))
    return min(total, 2**40)


def count_block(out: Writer, block: Block, repeats: Operand | None = None) -> None:
    if out.module.counts_work:
        size = integer(_size(block))
        added = size if repeats is None else out.binary("mul", repeats, size)
        total = out.binary("add", out.get("statements"), added)
        out.set("statements", total)
        # Unsigned, so that a limit of 0 is none.
        most = out.binary("sub", out.get("mostStatements"), 1)
        out.fault_if(out.binary("icmp ugt", total, most), Fault.NONE)


def count_loop(out: Writer, loop: Stmt, repeats: Operand) -> None:
    """Counts a loop once, ahead of it, so that its body can still be vectorised."""
    if _repeats(loop) is None:
        count_block(out, loop.blocks[0], repeats)

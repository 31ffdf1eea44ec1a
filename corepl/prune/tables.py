"""Turns statements into the pure code that the library runs for each state."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.families import family_code
from corepl.core.graph import ends
from corepl.core.ir import Atom, Block, Const, Global, Stmt, Var, type_of, walk
from corepl.prune.flow import WEIGHING, Flow
from corepl.prune.library import on_handles, to_int

_IMPOSSIBLE = Const(-math.inf)
_CANCELLING = Global("internal/constructs.mc", "cancelling")
_ROWS = {
    "Categorical": "categoricalRow",
    "Bernoulli": "bernoulliRow",
    "UniformDiscrete": "uniformRow",
}


def copied(block: Block, change: Callable[[Stmt], list[Stmt] | None]) -> Block:
    """With statements replaced at any depth; None keeps one."""
    stmts: list[Stmt] = []
    for stmt in block.stmts:
        if (changed := change(stmt)) is not None:
            stmts += changed
        elif stmt.blocks:
            stmts.append(replace(stmt, blocks=[copied(inner, change) for inner in stmt.blocks]))
        else:
            stmts.append(stmt)
    return replace(block, stmts=stmts)


def log_weight(code: Builder, stmts: Sequence[Stmt]) -> Atom:
    """What the statements would add to the weight. Nothing runs after it has become zero."""
    for index, stmt in enumerate(stmts):
        if not _weighs(stmt):
            code.stmts.append(stmt)
        elif stmt.op != "resample":
            first, rest = _own_log_weight(code, stmt), stmts[index + 1 :]
            return _added(code, first, rest) if rest else first
    return Const(0.0)


def _weighs(stmt: Stmt) -> bool:
    return any(s.op in WEIGHING or s.op == "resample" for s in walk(Block([], [stmt], [])))


def _added(code: Builder, first: Atom, rest: Sequence[Stmt]) -> Atom:
    return code.branch(
        code.op("eqf", first, _IMPOSSIBLE),
        lambda _: first,
        lambda inner: inner.op("addf", first, log_weight(inner, rest)),
    )


def _own_log_weight(code: Builder, stmt: Stmt) -> Atom:
    code.span = stmt.span
    if stmt.op == "weight":
        return stmt.args[0]
    if stmt.op == "if":
        then, otherwise = stmt.blocks
        return code.branch(
            stmt.args[0],
            lambda inner: log_weight(inner, then.stmts),
            lambda inner: log_weight(inner, otherwise.stmts),
        )
    if stmt.op == "for":
        body, total = stmt.blocks[0], Var()
        step = code.block([*body.params, total], lambda inner: _added(inner, total, body.stmts))
        return code.op("for", stmt.args[0], Const(0.0), blocks=[step])
    density = code.op("logObserve", *stmt.args, attr=stmt.attr)
    return density if stmt.op == "observe" else code.apply(_CANCELLING, density)


def law(code: Builder, stmt: Stmt, flow: Flow) -> Atom:
    """The library's `Row` for a source."""
    code.span = stmt.span
    if stmt.op == "if":
        then, otherwise = stmt.blocks
        return code.branch(
            stmt.args[0],
            lambda inner: law_of_block(inner, then, flow),
            lambda inner: law_of_block(inner, otherwise, flow),
        )
    family = family_code(stmt.attr)
    code.apply(code.op("project", family, attr="check"), *stmt.args)
    if stmt.attr in _ROWS:
        return on_handles(code, _ROWS[stmt.attr], *stmt.args)
    log_mass = code.apply(code.op("project", family, attr="logDensity"), *stmt.args)
    return on_handles(code, "countsRow", stmt.args[0], log_mass)


def law_of_block(code: Builder, block: Block, flow: Flow) -> Atom:
    last = ends(block)
    if last is not None and not flow.is_pure(last):
        code.stmts += block.stmts[:-1]
        return law(code, last, flow)
    code.stmts += block.stmts
    return on_handles(code, "certainRow", to_int(code, block.results[0], type_of(block.results[0])))

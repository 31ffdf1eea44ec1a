"""Plates: sequences of pruned variables with one prior, and the loops that weigh all their sites.

iter2 (lam base. lam x.                        weighSites ancestor bases (lam base. lam x.
  observe base (Categorical (get p x)))   =>     logObserve (Categorical (get p x)) base)
  bases ancestor
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from corepl.core.builder import NOTHING, Builder
from corepl.core.graph import ends
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of, walk
from corepl.core.primitives import WEIGHT
from corepl.core.types import INT, ITEM
from corepl.prune.flow import Flow, Role
from corepl.prune.library import from_int, on_plates
from corepl.prune.tables import log_weight


@dataclass
class PlateLoop:
    """`invariants` are the statements at the top of its body that find its sequences."""

    loop: Stmt
    invariants: list[Stmt]
    plates: list[Var]
    keys: Atom | None
    """The Ints through which alone it depends on the site, if there are such."""


class Plates:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        makers = [stmt for stmt in flow.roles if self._makes_a_plate(stmt)]
        self.classes = {stmt.results[0].type.find() for stmt in makers}
        found = (self._as_plate_loop(stmt) for stmt in flow.roles if stmt.op == "for")
        self.loops = {loop.loop: loop for loop in found if loop}
        self.classes = {p.type.find() for loop in self.loops.values() for p in loop.plates}
        """The flow classes whose sequences are represented as plates."""
        self.makers = {stmt for stmt in makers if stmt.results[0].type.find() in self.classes}

    def _is_on_its_own(self, stmt: Stmt) -> bool:
        flow = self._flow
        return flow.roles[stmt] is Role.ORDINARY and not flow.roots_of(flow.free.of(stmt))

    def _makes_a_plate(self, stmt: Stmt) -> bool:
        if stmt.op != "create" or not self._is_on_its_own(stmt):
            return False
        flow, body = self._flow, stmt.blocks[0]
        return (
            ends(body) in flow.sources
            and all(flow.is_pure(s) and not flow.touches(s) for s in body.stmts[:-1])
            and all(body.params[0] not in flow.free.of(s) for s in body.stmts)
        )

    def _as_plate_loop(self, loop: Stmt) -> PlateLoop | None:
        flow, body = self._flow, loop.blocks[0]
        if not (
            self._is_on_its_own(loop) and flow.effects.of(loop) & WEIGHT and flow.only_weighs(loop)
        ):
            return None
        outside = set(flow.free.of(loop))
        invariants = []
        for stmt in body.stmts:
            if (
                stmt.op == "project"
                and stmt.args[0] in outside
                and stmt.results[0] not in flow.roots
            ):
                invariants.append(stmt)
                outside.add(stmt.results[0])
        plates: dict[Var, None] = {}
        others: dict[Atom | None, None] = {}
        for stmt in walk(body):
            source = _sequence_read(stmt, loop)
            if type(source) is Var and source in outside and source.type.find() in self.classes:
                plates[source] = None
            elif flow.touches_itself(stmt):
                return None
            elif source is not None and (type(source) is Const or source in outside):
                others[source if type_of(source).parts[ITEM].kind == INT else None] = None
            elif body.params[0] in (
                *stmt.args,
                *(a for block in stmt.blocks for a in block.results),
            ):
                others[None] = None
        if len(plates) == 1 or (len(plates) == 2 and not others):
            return PlateLoop(
                loop, invariants, list(plates), next(iter(others)) if len(others) == 1 else None
            )
        return None

    def weigh(self, code: Builder, found: PlateLoop, one_by_one: Callable[[Builder], None]) -> None:
        """Writes the loop as one operation, and `one_by_one` for when its plates are not whole."""
        count, index = found.loop.args[0], found.loop.blocks[0].params[0]
        values = {plate: Var() for plate in found.plates}
        key = index if found.keys is None else Var()

        def entry(inner: Builder) -> Atom:
            reads: dict[Atom, Atom] = {} if found.keys is None else {found.keys: key}
            for plate, value in values.items():
                reads[plate] = from_int(inner, value, plate.type.parts[ITEM])
            stmts = _with_reads(found.loop.blocks[0], found.loop, reads).stmts
            return log_weight(inner, [s for s in stmts if s not in found.invariants])

        def at_once(inner: Builder) -> Atom:
            if len(found.plates) == 2:
                return on_plates(
                    inner, "weighPairs", *values, inner.function([*values.values()], entry)
                )
            keys = found.keys or on_plates(inner, "siteNumbers", count)
            return on_plates(
                inner, "weighSites", *values, keys, inner.function([key, *values.values()], entry)
            )

        def otherwise(inner: Builder) -> Atom:
            one_by_one(inner)
            return NOTHING

        code.stmts += found.invariants
        whole: Atom = on_plates(code, "areWhole" if len(values) == 2 else "isWhole", count, *values)
        if found.keys is not None:
            enough = code.op("leqi", count, code.op("length", found.keys))
            whole = code.branch(whole, lambda _: enough, lambda _: Const(False))
        code.branch(whole, at_once, otherwise)


def _sequence_read(stmt: Stmt, loop: Stmt) -> Atom | None:
    """The sequence, if the statement takes from it the item at the loop's index."""
    at_index = stmt.op in ("get", "itemAt") and stmt.args[1] is loop.blocks[0].params[0]
    return stmt.args[0] if at_index else None


def _with_reads(block: Block, loop: Stmt, reads: dict[Atom, Atom]) -> Block:
    """A copy in which the items of those sequences are the given values."""

    def replaced(stmt: Stmt) -> Stmt:
        source = _sequence_read(stmt, loop)
        if source is not None and source in reads:
            return replace(stmt, op="copy", args=[reads[source]])
        if not stmt.blocks:
            return stmt
        return replace(stmt, blocks=[_with_reads(inner, loop, reads) for inner in stmt.blocks])

    return Block(block.params, list(map(replaced, block.stmts)), block.results)

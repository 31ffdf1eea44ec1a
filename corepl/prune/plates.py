"""Plates: sequences of pruned variables with one prior, and the loops that weigh all their sites.

iter2 (lam base. lam x.                        weighSites ancestor bases (lam base. lam x.
  observe base (Categorical (get p x)))   =>     logObserve (Categorical (get p x)) base)
  bases ancestor
"""

from dataclasses import dataclass

from corepl.core.builder import Builder
from corepl.core.graph import ends
from corepl.core.ir import Atom, Const, Stmt, Var, type_of, walk
from corepl.core.primitives import WEIGHT
from corepl.core.types import INT, ITEM
from corepl.prune.flow import Flow, Role
from corepl.prune.library import from_int, on_plates
from corepl.prune.tables import copied, log_weight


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

    def weigh(self, code: Builder, found: PlateLoop, limit: Atom) -> None:
        count, body = found.loop.args[0], found.loop.blocks[0]
        site, x, y = Var(), Var(), Var()
        code.stmts += found.invariants
        first: Atom | None = found.plates[0] if len(found.plates) == 2 else found.keys
        second = found.plates[-1]

        def read(stmt: Stmt) -> list[Stmt] | None:
            sequence, inner = _sequence_read(stmt, found.loop), Builder(stmt.span)
            if sequence is None or sequence not in (first, second):
                return None
            if stmt.op == "get":
                is_plate = sequence in found.plates
                length = (
                    on_plates(inner, "plateLength", sequence)
                    if is_plate
                    else inner.op("length", sequence)
                )
                on_plates(inner, "checkSite", length, site)
            inner.bind(
                stmt.results,
                [from_int(inner, y if sequence is second else x, stmt.results[0].type)],
            )
            return inner.stmts

        def entry(inner: Builder) -> Atom:
            if first is None:
                inner.bind(body.params, [x])
            return log_weight(
                inner, [s for s in copied(body, read).stmts if s not in found.invariants]
            )

        function = "weighPairs" if len(found.plates) == 2 else "weighSites"
        items = first or on_plates(code, "siteNumbers", count)
        on_plates(code, function, limit, count, items, second, code.function([site, x, y], entry))


def _sequence_read(stmt: Stmt, loop: Stmt) -> Atom | None:
    """The sequence, if the statement takes from it the item at the loop's index."""
    at_index = stmt.op in ("get", "itemAt") and stmt.args[1] is loop.blocks[0].params[0]
    return stmt.args[0] if at_index else None

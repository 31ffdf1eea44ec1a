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
from corepl.prune.library import call, from_int
from corepl.prune.places import SEQUENCE_MAKERS, SEQUENCE_OPS
from corepl.prune.tables import copied, law_of_block, weight_product


@dataclass
class PlateLoop:
    """`invariants` are the statements at the top of its body that find its sequences."""

    loop: Stmt
    invariants: list[Stmt]
    plates: list[Var]
    reads_site: bool
    """Whether it depends on the site, other than through the plates."""
    keys: Atom | None
    """The Ints through which alone it depends on the site, if there are such."""


class Plates:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        makers = [stmt for stmt in flow.roles if self._makes_a_plate(stmt)]
        self.classes = {stmt.results[0].type.find() for stmt in makers}
        self.loops: dict[Stmt, PlateLoop] = {}
        """Those that weigh plates, and those that make one plate from another."""
        count = -1
        while count < (count := len(self.classes)):
            found = map(self._as_plate_loop, flow.roles)
            self.loops = {loop.loop: loop for loop in found if loop}
            self.classes.update(var.type.find() for loop in self.loops for var in loop.results)
        used = (var for loop in self.loops.values() for var in (*loop.plates, *loop.loop.results))
        self.classes = {var.type.find() for var in used}
        """The flow classes whose sequences are represented as plates."""
        self.makers = {stmt for stmt in makers if stmt.results[0].type.find() in self.classes}

    def whole_sources(self) -> set[Stmt]:
        """The pruned variables in plates that nothing takes apart before the last weight."""
        whole = {*self.makers, *self.loops}
        others = self._flow.roles.keys() - self._flow.last - whole
        others -= {stmt for loop in self.loops for stmt in walk(loop.blocks[0])}
        split = {
            type_of(atom).find()
            for stmt in others
            if stmt.op in SEQUENCE_OPS and stmt.op != "length"
            for atom in (stmt.results if stmt.op in SEQUENCE_MAKERS else stmt.args[:1])
        }
        made = (stmt for stmt in whole if stmt.op == "create")
        return {s.blocks[0].stmts[-1] for s in made if s.results[0].type.find() not in split}

    def _is_on_its_own(self, stmt: Stmt) -> bool:
        flow = self._flow
        return flow.roles[stmt] is Role.ORDINARY and not flow.roots_of(flow.free.of(stmt))

    def _creates_variables(self, stmt: Stmt) -> bool:
        return (
            stmt.op == "create"
            and ends(stmt.blocks[0]) in self._flow.sources
            and all(map(self._flow.is_pure, stmt.blocks[0].stmts[:-1]))
        )

    def _makes_a_plate(self, stmt: Stmt) -> bool:
        if not (self._creates_variables(stmt) and self._is_on_its_own(stmt)):
            return False
        flow, body = self._flow, stmt.blocks[0]
        return not any(flow.touches(s) or body.params[0] in flow.free.of(s) for s in body.stmts)

    def _as_plate_loop(self, loop: Stmt) -> PlateLoop | None:
        if loop.op not in ("for", "create") or not self._is_on_its_own(loop):
            return None
        flow, body = self._flow, loop.blocks[0]
        weighs = loop.op == "for" and flow.effects.of(loop) & WEIGHT and flow.only_weighs(loop)
        if not (weighs or self._creates_variables(loop)):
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
        if (len(plates) == 1 and weighs) or (len(plates) == (2 if weighs else 1) and not others):
            keys = next(iter(others)) if len(others) == 1 else None
            return PlateLoop(loop, invariants, list(plates), bool(others), keys)
        return None

    def write(self, code: Builder, found: PlateLoop, limit: Atom) -> None:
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
                    call(inner, "blocks", "plateLength", sequence)
                    if is_plate
                    else inner.op("length", sequence)
                )
                call(inner, "blocks", "checkSite", length, site)
            inner.bind(
                stmt.results,
                [from_int(inner, y if sequence is second else x, stmt.results[0].type)],
            )
            return inner.stmts

        each_site = copied(body, lambda stmt: [] if stmt in found.invariants else read(stmt))
        if found.loop.op == "create":
            row = code.function([site, y], lambda inner: law_of_block(inner, each_site, self._flow))
            code.bind(
                found.loop.results, [call(code, "plates", "childPlate", limit, count, second, row)]
            )
            return

        def entry(inner: Builder) -> Atom:
            if first is None:
                inner.bind(body.params, [x])
            return weight_product(inner, each_site.stmts)

        function = "weighPairs" if len(found.plates) == 2 else "weighSites"
        numbering = "siteNumbers" if found.reads_site else "equalKeys"
        items = first or call(code, "plates", numbering, count)
        call(
            code,
            "plates",
            function,
            limit,
            count,
            items,
            second,
            code.function([site, x, y], entry),
        )


def _sequence_read(stmt: Stmt, loop: Stmt) -> Atom | None:
    """The sequence, if the statement takes from it the item at the loop's index."""
    at_index = stmt.op in ("get", "itemAt") and stmt.args[1] is loop.blocks[0].params[0]
    return stmt.args[0] if at_index else None

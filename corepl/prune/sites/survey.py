"""Finds what differs between the sites of a loop, and what each of its statements is to become.

A position that differs holds a *column*: a sequence with its value at each site. Positions only
ever turn into columns, until nothing changes.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto

from corepl.core.dataflow import (
    STORES,
    Position,
    block_destinations,
    destinations,
    origins,
    part,
    result_positions,
)
from corepl.core.ir import Atom, Block, Function, Stmt, Var, type_of, walk
from corepl.core.primitives import DRAW, IO, NEW_CELL, WRITE
from corepl.core.types import BOOL, INT, SCALARS, SEQUENCE
from corepl.prune.dependence import WEIGHING, Dependence, Role
from corepl.prune.flow import Flow
from corepl.prune.plates import sequence_read
from corepl.prune.positions import STRUCTURAL, Holdings, is_discrete


class Hindrance(Enum):
    """Why the sites of a loop cannot be taken at once."""

    CARRIES = auto()
    DRAWS = auto()
    WRITES = auto()
    BRANCHES = auto()


class Obstacle(Exception):
    def __init__(self, hindrance: Hindrance, at: Stmt) -> None:
        self.hindrance, self.at = hindrance, at


class Survey(Dependence):
    """Its roots are the loop's index, the items read at that index, and the columns.

    Raises `Obstacle` if the sites depend on each other.
    """

    def __init__(self, loop: Stmt, flow: Flow) -> None:
        super().__init__(flow.effects, flow.free, flow.sources)
        self.loop, self._flow = loop, flow
        self.columns = Holdings()
        self.functions: list[Function] = []
        """Those that are to be run for all sites at once."""
        self._outer = {t for var in self.free.of(loop) for t in var.type.reachable()}
        self._drawing = {stmt for stmt, roots in flow.drawn if roots}
        self._eager: set[Stmt] = set()
        if loop.op == "for" and loop.results:
            raise Obstacle(Hindrance.CARRIES, loop)
        if self.effects.of(loop) & NEW_CELL and any(map(self._reaches_a_cell, loop.results)):
            raise Obstacle(Hindrance.WRITES, loop)
        size = -1
        while size < (size := len(self.columns) + len(self._eager)):
            self._survey()

    def _survey(self) -> None:
        self.start_over()
        self.columns.refresh()
        self.opened: set[Stmt] = set()
        """The ordinary statements that deal with columns, or have something to do at each site."""
        self.read: set[Var] = set()
        """The roots that are items of other sequences."""
        body = self.loop.blocks[0]
        self.roots[body.params[0]] = (body.params[0],)
        self._block(body, [], self.loop)
        for function in self.functions:
            self._bind(function.body.params, function.body.params)
            self._block(function.body, result_positions(function.body), self.loop)

    def holds(self, atom: Atom) -> bool:
        """Whether it is the same at all sites but for columns inside it."""
        return atom not in self.roots and bool(self.columns.within(type_of(atom)))

    def roots_of(self, atoms: Iterable[Atom]) -> tuple[Var, ...]:
        variables = [atom for atom in atoms if type(atom) is Var]
        return tuple(dict.fromkeys((*super().roots_of(variables), *filter(self.holds, variables))))

    def _reaches_a_cell(self, var: Var) -> bool:
        return not self.effects.written.isdisjoint(var.type.reachable())

    # Roles

    def _is_controlled(self, stmt: Stmt) -> bool:
        """Whether it uses, and does not just pass on, a value that differs between sites."""
        if stmt.op not in STRUCTURAL or stmt.op == "fail":
            return bool(self.roots_of(stmt.args))
        targets = destinations(stmt)
        return any(a in self.roots and to is None for a, to in zip(stmt.args, targets, strict=True))

    def _role(self, stmt: Stmt) -> Role:
        if stmt in self.sources:
            return Role.SOURCE
        if stmt.op in WEIGHING:
            return Role.FACTOR
        if sequence_read(stmt, self.loop) and not self.roots_of(stmt.args[:1]):
            return Role.DERIVED
        controlled = self._is_controlled(stmt)
        if self.is_pure(stmt):
            return Role.DEFERRED if controlled or self._can_wait(stmt) else Role.ORDINARY
        if controlled and self.chooses_a_law(stmt):
            return Role.SOURCE
        if controlled and self.only_weighs(stmt):
            return Role.FACTOR
        effects = self.effects.of(stmt)
        if stmt.blocks or stmt.op == "call":
            if controlled or stmt.op == "weighed":
                raise Obstacle(Hindrance.BRANCHES, stmt)
        elif effects & DRAW:
            raise Obstacle(Hindrance.DRAWS, stmt)
        elif (
            controlled
            or effects & IO
            or (stmt.op not in STRUCTURAL and stmt.op != "resample")
            or (effects & WRITE and type_of(stmt.args[0]).find() in self._outer)
        ):
            raise Obstacle(Hindrance.WRITES, stmt)
        return Role.ORDINARY

    def _can_wait(self, stmt: Stmt) -> bool:
        """Whether pure code that takes the same course at all sites is better run where used."""
        used = self.free.of(stmt)
        if stmt in self._eager or not any(var in self.roots for var in used):
            return False
        if stmt.op in STORES:
            made = stmt.results[0].type
            return not (made.kind == SEQUENCE and self._flow.holds(made) and self._may_hold(stmt))
        if stmt.op == "if" and not all(map(is_discrete, stmt.results)):
            # A Float that depends on a plate can only be computed within a table.
            if not self._drawing.isdisjoint(walk(Block([], [stmt], []))):
                return True
        gives_plates = any(self._flow.holds(var.type) for var in stmt.results)
        return not (self._flow.touches(stmt) or gives_plates or any(map(self.holds, used)))

    def _may_hold(self, stmt: Stmt) -> bool:
        """Whether it could make its aggregates once, with columns in them."""
        return (
            (stmt.op in STORES or bool(stmt.blocks) or stmt.op == "call")
            and not self._is_controlled(stmt)
            and not any(var.type.find() in self._outer for var in self._aggregates(stmt))
        )

    def _aggregates(self, stmt: Stmt) -> list[Var]:
        return [var for var in stmt.results if var.type.kind not in SCALARS]

    # The survey

    def _block(self, block: Block, given: Sequence[Position | None], owner: Stmt) -> None:
        for index, stmt in enumerate(block.stmts):
            role = self.roles[stmt] = self._role(stmt)
            if role is Role.ORDINARY:
                self._ordinary(stmt)
                continue
            roots = self.roots_of(self.free.of(stmt))
            if any(map(self._reaches_a_cell, filter(self.holds, roots))):
                raise Obstacle(Hindrance.WRITES, stmt)
            if role is not Role.DEFERRED:
                self.roots.update((var, (var,)) for var in stmt.results)
                self.read.update(stmt.results if role is Role.DERIVED else ())
            elif self.is_stale(block, index):
                raise Obstacle(Hindrance.WRITES, stmt)
            else:
                self.defer(stmt, roots)
        if given:
            self._pass(block.results, given, owner)

    def _ordinary(self, stmt: Stmt) -> None:
        if stmt.op not in STRUCTURAL or (
            self.is_pure(stmt) and not self.roots_of(self.free.of(stmt))
        ):
            return
        self.opened.add(stmt)
        self._pass(stmt.args, destinations(stmt), stmt)
        if stmt.op == "call" and stmt.attr not in self.functions:
            self.functions.append(stmt.attr)
        if stmt.op in ("thaw", "freeze"):
            items = part(stmt.results[0].type), part(type_of(stmt.args[0]))
            for item in items if not self.columns.isdisjoint(items) else ():
                self._make_column(item, stmt)
        for block in stmt.blocks:
            self._bind(block.params, block.params)
            self._block(block, block_destinations(stmt), stmt)
        self._bind(stmt.results, origins(stmt))

    def _bind(self, variables: Sequence[Var], origins: Sequence[Position | None]) -> None:
        for var, origin in zip(variables, origins, strict=True):
            if origin in self.columns:
                self.roots[var] = (var,)

    def _pass(self, atoms: Sequence[Atom], targets: Sequence[Position | None], stmt: Stmt) -> None:
        for atom, target in zip(atoms, targets, strict=True):
            if type(atom) is not Var or atom not in self.roots:
                continue
            maker = self.deferred.get(atom)
            if maker and maker not in self._eager and _has_numbers(atom) and self._may_hold(maker):
                self._eager.add(maker)
            else:
                self._make_column(target, stmt)

    def _make_column(self, position: Position, stmt: Stmt) -> None:
        if isinstance(position, tuple) and position[0] in self._outer:
            raise Obstacle(Hindrance.CARRIES, stmt)
        self.columns.add(position)


def _has_numbers(var: Var) -> bool:
    """Whether it is an aggregate that might have sites or states in it."""
    return var.type.kind not in SCALARS and any(t.kind in (INT, BOOL) for t in var.type.reachable())

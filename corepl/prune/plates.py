"""Finds the plates, and the loops that can take all their sites at once.

Such a loop does one thing at each site, and `sites/` brings other loops to that form:

    iter2 (lam base. lam x.                      weighSites [bases, ancestor] (lam site. lam at.
      observe base (Categorical (p x)))     =>     logObserve (Categorical (p (at 1))) (at 0))
      bases ancestor
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from corepl.core.dataflow import Position, part
from corepl.core.graph import bound_in
from corepl.core.ir import Atom, Block, Stmt, Var, type_of, walk
from corepl.core.primitives import PRIMITIVES
from corepl.core.types import ITEM, Type
from corepl.prune.dependence import Role
from corepl.prune.flow import Flow
from corepl.prune.positions import DISCRETE, LOOKS, READS, is_discrete

_FINDING = LOOKS - {"slice"} | {"deref", "sameRef", "bufferGet", "bufferLength"}


class Work(Enum):
    """What a loop does at each site."""

    WEIGHS = auto()
    DRAWS = auto()
    COMPUTES = auto()


@dataclass
class PlateLoop:
    loop: Stmt
    work: Work
    reads: dict[Stmt, Atom] = field(default_factory=dict)
    """The statements that take a number from a sequence at the site, and that sequence."""
    made_by: dict[Atom, Stmt] = field(default_factory=dict)
    """For the variables of the body that are the same at all sites, and cheap to find before."""
    keys: list[Var] = field(default_factory=list)
    """Numbers that `key_code` computes from the site, and through which alone it matters."""
    key_code: list[Stmt] = field(default_factory=list)
    reads_site: bool = False
    """Whether it depends on the site in yet another way."""

    @property
    def body(self) -> Block:
        return self.loop.blocks[0]

    @property
    def sequences(self) -> list[Atom]:
        return list(dict.fromkeys(self.reads.values()))


def sequence_read(stmt: Stmt, loop: Stmt) -> Atom | None:
    """The sequence, if the statement takes from it the item at the loop's index."""
    at_index = stmt.op in READS and stmt.args[1] is loop.blocks[0].params[0]
    return stmt.args[0] if at_index else None


class Plates:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        found = [loop for loop in map(self._as_plate_loop, flow.roles) if loop]
        makers = [loop for loop in found if loop.work is not Work.WEIGHS]
        self.classes: set[Type] = set()
        """The flow classes whose sequences are held as plates."""
        self._find_classes(makers)
        # A sequence of variables that no such loop reads gains nothing from being a plate.
        read = {type_of(s).find() for loop in found if self._fits(loop) for s in self.held_in(loop)}
        made = {_class_made(loop) for loop in makers if self._fits(loop) and self.held_in(loop)}
        self.classes &= read | made
        self.loops = {
            loop.loop: loop for loop in found if self._fits(loop) and self._uses_any(loop)
        }
        for loop in self.loops.values():
            flow.tabulate_whole(loop.loop, self._items_read(loop))

    def is_plate(self, atom: Atom) -> bool:
        return not self.flow.plain.has(atom) and type_of(atom).find() in self.classes

    def held_in(self, loop: PlateLoop) -> list[Atom]:
        """The sequences of handles that it reads."""
        flow = self.flow
        return [s for s in loop.sequences if not flow.plain.has(s) and flow.holds(type_of(s))]

    def _fits(self, loop: PlateLoop) -> bool:
        return all(map(self.is_plate, self.held_in(loop)))

    def _uses_any(self, loop: PlateLoop) -> bool:
        if loop.work is Work.WEIGHS:
            return bool(self.held_in(loop))
        return _class_made(loop) in self.classes

    def _find_classes(self, makers: list[PlateLoop]) -> None:
        """A recursion may make a plate from one of its own class, so all start out as plates."""
        self.classes = {_class_made(m) for m in makers if m.work is Work.DRAWS or self.held_in(m)}
        while self.classes != (
            kept := {_class_made(m) for m in makers if self._fits(m)} & self.classes
        ):
            self.classes = kept

    def makers(self) -> set[Stmt]:
        """The pruned variables that are made as plates."""
        return {stmt for loop in self.loops for stmt in walk(loop.blocks[0])} & self.flow.sources

    def tying_many(self) -> list[tuple[Stmt, list[Position]]]:
        """The loops that have three or more plates in one table, and the items of those."""
        return [
            (loop.loop, self._items_read(loop))
            for loop in self.loops.values()
            if len(self.held_in(loop)) + (loop.work is Work.DRAWS) > 2
        ]

    def _items_read(self, loop: PlateLoop) -> list[Position]:
        return [part(type_of(sequence)) for sequence in self.held_in(loop)]

    def _work_of(self, loop: Stmt) -> Work | None:
        flow = self.flow
        is_on_its_own = flow.roles[loop] is Role.ORDINARY and not flow.roots_of(flow.free.of(loop))
        if loop in flow.plain.stmts or not is_on_its_own:
            return None
        if loop.op == "for":
            return Work.WEIGHS if flow.only_weighs(loop) else None
        body = loop.blocks[0]
        if not (is_discrete(body.results[0]) and part(loop.results[0].type) in flow.handles):
            return None
        if flow.is_pure(loop):
            return Work.COMPUTES
        return Work.DRAWS if flow.gives_a_law(body) else None

    def _as_plate_loop(self, loop: Stmt) -> PlateLoop | None:
        work = self._work_of(loop) if loop.op in ("for", "create") else None
        if work is None:
            return None
        flow, found = self.flow, PlateLoop(loop, work)
        inner = bound_in(found.body)

        def is_invariant(atom: Atom) -> bool:
            return atom not in inner or atom in found.made_by

        for stmt in walk(found.body):
            sequence = sequence_read(stmt, loop)
            is_cheap = stmt.op in _FINDING or (
                stmt.op in PRIMITIVES and PRIMITIVES[stmt.op].fold and not flow.effects.of(stmt)
            )
            if (
                sequence
                and is_invariant(sequence)
                and type_of(sequence).parts[ITEM].kind in DISCRETE
            ):
                found.reads[stmt] = sequence
            elif is_cheap and all(map(is_invariant, stmt.args)) and not flow.roots_of(stmt.results):
                found.made_by[stmt.results[0]] = stmt
            elif flow.touches_itself(stmt) and stmt.op != "length":
                return None
        self._find_keys(found)
        return found

    def _find_keys(self, found: PlateLoop) -> None:
        flow, site = self.flow, found.body.params[0]

        def uses_site(stmts: list[Stmt], results: list[Atom]) -> bool:
            others = (s for s in walk(Block([], stmts, [])) if s not in found.reads)
            given = (
                a for s in others for a in (*s.args, *(r for b in s.blocks for r in b.results))
            )
            return site in (*results, *given)

        if not uses_site(found.body.stmts, found.body.results):
            return
        held, hidden = self.held_in(found), set[Var]()
        by_site, rest, has_weighed, is_too_late = {site}, [], False, False
        for stmt in found.body.stmts:
            # What may fail must not overtake a weight that may be zero.
            has_weighed |= not flow.is_pure(stmt)
            is_too_late |= has_weighed and flow.is_pure(stmt) and bool(flow.effects.of(stmt))
            used = flow.free.of(stmt)
            reads_plate = any(found.reads.get(s) in held for s in walk(Block([], [stmt], [])))
            if is_too_late or reads_plate or not flow.is_pure(stmt) or not hidden.isdisjoint(used):
                hidden.update(stmt.results)
                rest.append(stmt)
            else:
                found.key_code.append(stmt)
                by_site.update(stmt.results if not by_site.isdisjoint(used) else ())
        used = flow.free.of_block(Block([], rest, found.body.results))
        keys = [var for var in used if var in by_site and var is not site]
        if uses_site(rest, found.body.results) or any(
            var.type.kind not in DISCRETE for var in keys
        ):
            found.reads_site, found.key_code = True, []
        else:
            found.keys = keys


def _class_made(loop: PlateLoop) -> Type:
    return loop.loop.results[0].type.find()

"""Shares out the statements of a loop among the loops into which `fission.py` splits it.

The *serial* part has the recurrence, the inner loops, the cells and the aggregates. What that does
not need goes *after* it, and what does not need it goes *before*. Checks may thus fail in another
order, which does no harm, as any fault only kills a gradient run.
"""

from enum import IntEnum

from corepl.core.graph import FreeVariables, is_guard, reached_from
from corepl.core.ir import Atom, Block, Program, Stmt, Var, walk
from corepl.core.primitives import (
    FAULT,
    OTHER_EFFECTS,
    PRIMITIVES,
    ROUNDINGS,
    TAPE,
    TAPE_OPS,
    WEIGHT,
)
from corepl.core.types import SCALARS
from corepl.gradients.simple import (
    ARITHMETIC,
    COSTLY,
    is_handed_on,
    is_lookup,
    is_simple,
    is_simple_block,
    on_simple_paths,
)
from corepl.passes.guards import Makers, guards_memory

_CHEAP = frozenset({"addi", "subi", "muli", "int2float"})
_UNCHECKED = frozenset({"itemAt", "slice", "payload"})
_EFFECTS = {op: primitive.effects for op, primitive in PRIMITIVES.items()} | OTHER_EFFECTS
# What must keep its place among the others, as it uses a cell or takes the next coordinate.
_ORDERED = {op for op, effects in _EFFECTS.items() if effects & ~(FAULT | WEIGHT | TAPE)}
_ORDERED -= {*TAPE_OPS, "newSlots", "recall", "columnLength", "isLocating"}


class Part(IntEnum):
    BEFORE = 0
    SERIAL = 1
    AFTER = 2


class Parts:
    """Where each statement of a loop goes. `makers` are those of the whole run."""

    def __init__(self, loop: Stmt, run: Program, makers: Makers) -> None:
        self._body, free = loop.blocks[0], FreeVariables()
        stmts = self._body.stmts
        self._needs = {stmt: free.of(stmt) for stmt in stmts}
        self._makers: dict[Atom, Stmt] = {var: stmt for stmt in stmts for var in stmt.results}
        self._ops = {stmt: {inner.op for inner in reached_from([stmt], run)} for stmt in stmts}
        self._memory_guards = {stmt for stmt in stmts if guards_memory(stmt, makers)}
        self._movable = self._find_movable()
        self.hoisted: list[Stmt] = []  # the same at every step
        self.repeated: list[Stmt] = []  # so cheap that each part has its own copy
        self._parts: dict[Stmt, Part] = {}
        self._place_forwards()
        self._place_backwards()
        self._trim_before()
        self._is_stuck = bool(loop.results) or not is_simple_block(self._body)
        for part in Part.BEFORE, Part.AFTER:
            if not (self._is_stuck and any(map(_is_costly, self.of(part)))):
                self._parts |= dict.fromkeys(self.of(part), Part.SERIAL)

    def of(self, part: Part) -> list[Stmt]:
        return [stmt for stmt, own in self._parts.items() if own is part]

    @property
    def pay(self) -> bool:
        """Whether there are several parts, or one that vectorises best in chunks."""
        if self._is_stuck:
            return len(self.of(Part.SERIAL)) < len(self._parts)
        return any(map(is_handed_on, self._parts))

    def needs_of(self, part: Part) -> set[Atom]:
        given = self._body.results if part is Part.SERIAL else []
        return {*given, *(var for stmt in self.of(part) for var in self._needs[stmt])}

    def crossing(self) -> dict[Var, Part]:
        """The variables that a later part needs, with the part that makes each."""
        made = dict.fromkeys(self._body.params[1:], Part.SERIAL)
        made |= {var: part for stmt, part in self._parts.items() for var in stmt.results}
        last_need = {var: part for part in Part for var in self.needs_of(part)}
        return {var: part for var, part in made.items() if last_need.get(var, part) > part}

    def _find_movable(self) -> set[Stmt]:
        """Those that vectorise and give only scalars, and whose rare sides need no order either."""
        movable = {
            stmt
            for stmt, ops in self._ops.items()
            if is_simple(stmt) and stmt.op != "tieSlot" and ops.isdisjoint(_ORDERED)
            if not any(map(_is_aggregate, stmt.results))
        }
        others = (stmt for stmt in self._ops if stmt not in movable and not is_handed_on(stmt))
        # A slot that this loop ties must be read where it is tied.
        if any("tieSlot" in self._ops[stmt] for stmt in others):
            return {stmt for stmt in movable if "fromSlot" not in _own_ops(stmt)}
        return movable

    def _place_forwards(self) -> None:
        """Puts before the serial part all that can go there."""
        index, *carried = self._body.params
        changing: set[Atom] = {index, *carried}  # from step to step
        placed: set[Atom] = set(carried)  # made in just one part
        late: set[Atom] = set(carried)  # made in the serial one
        is_guarded = False  # by a check in some part, on which a read of memory may rely
        for stmt in self._body.stmts:
            needs = self._needs[stmt]
            may_move = not is_guarded or self._ops[stmt].isdisjoint(_UNCHECKED)
            is_cheap = is_lookup(stmt) or stmt.op in _CHEAP
            if changing.isdisjoint(needs) and may_move:
                if is_cheap or is_guard(stmt) or _own_ops(stmt) <= ARITHMETIC | {"if"}:
                    self.hoisted.append(stmt)
                    continue
            changing.update(stmt.results)
            if is_cheap and placed.isdisjoint(needs) and not is_guarded:
                self.repeated.append(stmt)
                continue
            placed.update(stmt.results)
            is_early = may_move and late.isdisjoint(needs) and stmt in self._movable
            self._parts[stmt] = Part.BEFORE if is_early else Part.SERIAL
            late.update(() if is_early else stmt.results)
            is_guarded |= stmt in self._memory_guards

    def _place_backwards(self) -> None:
        """Moves after the serial part all that can go there."""
        needed: set[Atom] = set(self._body.results)
        may_rely = False  # whether what stays behind may rely on a check of Floats
        for stmt in reversed(self._parts):
            is_tied = stmt in self._memory_guards or (is_guard(stmt) and may_rely)
            takes_aggregate = any(
                _is_aggregate(var)
                for var in self._needs[stmt]
                if var in self._body.params or self._makers.get(var) in self._parts
            )
            if stmt in self._movable and needed.isdisjoint(stmt.results):
                if not (is_tied or takes_aggregate):
                    self._parts[stmt] = Part.AFTER
                    continue
            needed.update(self._needs[stmt])
            may_rely |= not self._ops[stmt].isdisjoint(ROUNDINGS)

    def _trim_before(self) -> None:
        """Leaves before the serial part only what is costly, or leads to or follows from that."""
        leading: set[Atom] = set()
        kept: set[Stmt] = set()
        for stmt in reversed(self.of(Part.BEFORE)):
            if _is_costly(stmt) or not leading.isdisjoint(stmt.results):
                kept.add(stmt)
                leading.update(self._needs[stmt])
        for stmt in self.of(Part.BEFORE):
            makers = (self._makers.get(var) for var in self._needs[stmt])
            parts = {self._parts[maker] for maker in makers if maker in self._parts}
            if stmt not in kept and parts != {Part.BEFORE}:
                self._parts[stmt] = Part.SERIAL


def _is_aggregate(var: Var) -> bool:
    return var.type.kind not in SCALARS


def _is_costly(stmt: Stmt) -> bool:
    return any(inner.op in COSTLY for inner in on_simple_paths([stmt]))


def _own_ops(stmt: Stmt) -> set[str]:
    return {inner.op for inner in walk(Block([], [stmt], []))}

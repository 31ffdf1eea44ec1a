"""Which values, and which paths through the program, can differ between particles.

A variable varies if the words that it is held in do. What lies behind a pointer or inside a record
is tracked apart, per flow class, so a sequence of fixed length may have varying items.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from corepl.core.dataflow import (
    COMPUTED,
    LOADED,
    MEASURED,
    ROUTES,
    WHOLE,
    WRITTEN,
    block_destinations,
    copied_items,
    destinations,
    operand_uses,
    origins,
    parts_of,
    result_positions,
)
from corepl.core.ir import Block, Program, Stmt
from corepl.core.primitives import DRAW, IO, OTHER_EFFECTS, PRIMITIVES

SOURCES = frozenset(
    {name for name, primitive in PRIMITIVES.items() if primitive.effects & (DRAW | IO)}
    | {name for name, effects in OTHER_EFFECTS.items() if effects & DRAW}
    | {"weighed", "freshInt"}
)
_ALWAYS = "always"


class Variation:
    def __init__(
        self,
        program: Program,
        sources: frozenset[str] = SOURCES,
        also: Iterable[tuple[Hashable, Hashable]] = (),
    ) -> None:
        """Analyses a program.

        `sources` are the ops whose results differ to begin with. `also` holds further pairs of a
        cause and what varies if it does.
        """
        self._sources = sources
        self._affects: dict[Hashable, list[Hashable]] = defaultdict(list)
        for body in program.bodies():
            self._block(body)
            self._flow_each(result_positions(body), body.results)
        for cause, target in also:
            self._flow(target, cause)
        self._varying = self.affected_by(_ALWAYS)

    def affected_by(self, *causes: Hashable) -> set[Hashable]:
        """Everything that varies if one of the causes does."""
        found: set[Hashable] = set()
        pending = list(causes)
        while pending:
            item = pending.pop()
            if item not in found:
                found.add(item)
                pending += self._affects.get(item, ())
        return found

    def varies(self, item: Hashable) -> bool:
        """Whether an atom or a `part` varies; of a block, whether some particles may skip it."""
        return item in self._varying

    def _flow(self, target: Hashable, *sources: Hashable) -> None:
        for source in sources:
            self._affects[source].append(target)

    def _block(self, block: Block) -> None:
        for stmt in block.stmts:
            for inner in stmt.blocks:
                self._flow(inner, block, *stmt.args[:1])
                self._block(inner)
            self._statement(stmt, block)

    def _statement(self, stmt: Stmt, block: Block) -> None:
        source = ROUTES[stmt.op].results
        if source == COMPUTED:
            # A drawn sequence is as long as its parameters say, but that is not worth knowing.
            read: list[Hashable] = [_ALWAYS] if stmt.op in self._sources else list(stmt.args)
            read += [inner for arg in stmt.args for inner in parts_of(arg)]
        elif source in (LOADED, MEASURED):  # these move no operand
            read = [*stmt.args, *filter(None, origins(stmt))]
        else:
            read = self._moves(stmt, block)
        for cause in read:
            self._affects[cause] += stmt.results

    def _moves(self, stmt: Stmt, block: Block) -> list[Hashable]:
        """Follows the values that the statement moves, and gives those that it reads."""
        read: list[Hashable] = []
        for arg, use, target in zip(stmt.args, operand_uses(stmt), destinations(stmt), strict=True):
            if target is None:
                read += [arg, *parts_of(arg)] if use == WHOLE else [arg]
            elif use == WRITTEN:  # it also matters whether and where it is written
                self._flow(target, block, *stmt.args)
            else:
                self._flow(target, arg)
        if stmt.op == "call":
            self._flow(stmt.attr.body, block)
        if copy := copied_items(stmt):
            self._flow(copy[1], copy[0])
        for inner in stmt.blocks:
            self._flow_each(block_destinations(stmt), inner.results)
        self._flow_each(stmt.results, origins(stmt))
        return read

    def _flow_each(self, targets: Sequence[Hashable], sources: Sequence[Hashable]) -> None:
        for target, source in zip(targets, sources, strict=True):
            if source is not None:
                self._affects[source].append(target)

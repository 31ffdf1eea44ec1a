"""How many values each finite variable can have."""

import math
from collections.abc import Iterator, Sequence

from corepl.core.abi import UNMARKED_LIMIT
from corepl.core.families import FAMILIES
from corepl.core.graph import blocks_in
from corepl.core.ir import DISTRIBUTION_OPS, Const, Program, Stmt, type_of, walk
from corepl.core.types import ITEM, SCALARS, SEQUENCE, Type
from corepl.core.values import Node, Value
from corepl.prune.positions import SEQUENCE_MAKERS, STRUCTURAL

# The most entries in any table. Unmarked variables are not worth as much.
MARKED_LIMIT = 1 << 18
FEW_STATES = 64
_LENGTHENING = SEQUENCE_MAKERS - {"slice"}


def table_limit(sources: set[Stmt]) -> int:
    return MARKED_LIMIT if any(stmt.op == "prune" for stmt in sources) else UNMARKED_LIMIT


def constants(program: Program) -> list[Const]:
    blocks = [block for body in program.bodies() for block in blocks_in(body)]
    atoms = [atom for block in blocks for stmt in block.stmts for atom in stmt.args]
    atoms += [atom for block in blocks for atom in block.results]
    return list(dict.fromkeys(atom for atom in atoms if type(atom) is Const))


def sequences_in(value: Value, type_: Type) -> Iterator[tuple[Sequence[Value], Type]]:
    """The items and the flow class of each sequence in a constant."""
    pending = [(value, type_)]
    while pending:
        value, type_ = pending.pop()
        if type(value) is Node and value.kind == SEQUENCE:
            yield value.parts, type_
            if value.parts and type_.parts[ITEM].kind not in SCALARS:
                pending += [(item, type_.parts[ITEM]) for item in value.parts]
        elif type(value) is Node:
            keys = value.tag if isinstance(value.tag, tuple) else [value.tag]
            pending += zip(value.parts, map(type_.parts.__getitem__, keys), strict=True)


class Sizes:
    def __init__(self, program: Program) -> None:
        # For each flow class of sequences: lengths, or other classes that it is as long as.
        self._lengths: dict[Type, set[float | Type]] = {}
        for stmt in (stmt for body in program.bodies() for stmt in walk(body)):
            self._note(stmt)
        for constant in constants(program):
            for items, type_ in sequences_in(constant.value, constant.type):
                self._add(type_, len(items))

    def _add(self, type_: Type, length: float | Type) -> None:
        self._lengths.setdefault(type_.find(), set()).add(length)

    def _note(self, stmt: Stmt) -> None:
        if stmt.op == "sequence":
            self._add(stmt.results[0].type, len(stmt.args))
        elif stmt.op == "create" and type(stmt.args[0]) is Const:
            self._add(stmt.results[0].type, stmt.args[0].value)
        elif stmt.attr == "Dirichlet" and stmt.results:
            self._add(stmt.results[0].type, type_of(stmt.args[0]).find())
        elif stmt.op in _LENGTHENING:
            self._add(stmt.results[0].type, math.inf)
        elif stmt.op not in STRUCTURAL:
            for inner in (t for result in stmt.results for t in result.type.reachable()):
                self._add(inner, math.inf)

    def _longest(self, type_: Type, seen: frozenset[Type] = frozenset()) -> float:
        lengths = self._lengths.get(type_, {math.inf}) - seen
        bounds = (self._longest(n, seen | {type_}) if isinstance(n, Type) else n for n in lengths)
        return max(bounds, default=0)

    def of(self, source: Stmt) -> float:
        """A bound, which is infinite if the compiler knows none."""
        if source.op not in DISTRIBUTION_OPS:
            return math.inf
        if source.attr == "Categorical":
            return self._longest(type_of(source.args[0]).find())
        match FAMILIES[source.attr].bounds_given(source.args):
            case [Const(value=low), Const(value=high)]:
                return int(high - low + 1)
        return math.inf

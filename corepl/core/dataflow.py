"""How values flow through each op of closed Core: the table that the flow analyses share.

A *position* is somewhere a value can be: a variable, a slot, one result of a function, or one
`part` of every aggregate in a flow class. An op either *moves* values between positions without
looking at the numbers in them, or *computes* from them. An analysis that runs backwards, as
reverse-mode differentiation does, follows the moves in reverse, and needs a rule of its own only
for the ops that compute.
"""

from collections.abc import Hashable
from typing import NamedTuple

from corepl.core.ir import DISTRIBUTION_OPS, Atom, Block, Stmt, Var, type_of
from corepl.core.primitives import CONTAINER_LETTERS, PRIMITIVES
from corepl.core.types import ITEM, SCALARS, Type

Position = Hashable

# What an op does with an operand.
WHOLE = "whole"  # reads all of it, however deep
TOP = "top"  # reads only its top: a scalar, a length, a constructor or an address
SHARED = "shared"  # reads its top, and the result, which is of its flow class, keeps its parts
COPIED = "copied"  # reads its top, and copies its items into the result, which is of another class
STORED = "stored"  # makes it a part of the result
WRITTEN = "written"  # makes it an item of the first operand
PASSED = "passed"  # gives it to a parameter of the loop or function, or to the slot

# Where its results come from.
COMPUTED = "computed"  # from whole operands, or from outside the program
MEASURED = "measured"  # from the tops of the operands
BUILT = "built"  # a new top over parts that were moved, by operands or by the op's block
LOADED = "loaded"  # from a part of the first operand
BRANCH = "branch"  # from the block that ran
CARRIED = "carried"  # from the loop's parameters, which each step's results replace
CALLEE = "callee"  # from the function's results
SLOT = "slot"  # from the slot
NOWHERE = "nowhere"  # it gives none


class Route(NamedTuple):
    """A row of the table. The last of `operands` also stands for any further ones."""

    operands: tuple[str, ...]
    results: str


_COMPUTES = Route((WHOLE,), COMPUTED)
_GENERIC_LETTERS = {"a", *CONTAINER_LETTERS}

ROUTES: dict[str, Route] = {
    "record": Route((STORED,), BUILT),
    "update": Route((SHARED, STORED), BUILT),
    "project": Route((TOP,), LOADED),
    "construct": Route((STORED,), BUILT),
    "is": Route((TOP,), MEASURED),
    "payload": Route((TOP,), LOADED),
    "sequence": Route((STORED,), BUILT),
    "create": Route((TOP,), BUILT),
    "cons": Route((STORED, SHARED), BUILT),
    "snoc": Route((SHARED, STORED), BUILT),
    "concat": Route((SHARED, SHARED), BUILT),
    "slice": Route((SHARED, TOP, TOP), BUILT),
    "length": Route((TOP,), MEASURED),
    "get": Route((TOP, TOP), LOADED),
    "itemAt": Route((TOP, TOP), LOADED),
    "ref": Route((STORED,), BUILT),
    "deref": Route((TOP,), LOADED),
    "modref": Route((TOP, WRITTEN), NOWHERE),
    "sameRef": Route((TOP, TOP), MEASURED),
    "thaw": Route((COPIED,), BUILT),
    "freeze": Route((COPIED,), BUILT),
    "bufferLength": Route((TOP,), MEASURED),
    "bufferGet": Route((TOP, TOP), LOADED),
    "bufferSet": Route((TOP, TOP, WRITTEN), NOWHERE),
    "opaque": Route((SHARED,), BUILT),
    "if": Route((TOP,), BRANCH),
    "for": Route((TOP, PASSED), CARRIED),
    "call": Route((PASSED,), CALLEE),
    "fail": Route((WHOLE,), NOWHERE),
    **dict.fromkeys(("setGlobal", "getGlobal", "setStore", "getStore"), Route((PASSED,), SLOT)),
    **dict.fromkeys(DISTRIBUTION_OPS, _COMPUTES),
    **dict.fromkeys(("external", "once", "weighed"), _COMPUTES),
    **dict.fromkeys(("launch", "addressOf", "particleCode"), _COMPUTES),
    **dict.fromkeys(("recall", "remember", "publish", "tally"), _COMPUTES),
    **dict.fromkeys(("host", "pureHost", "hostFloat", "spill", "peekItem"), _COMPUTES),
    "copy": _COMPUTES,  # open Core, but `delay/reuse.py` marks with it where a variable is drawn
    # A primitive that neither takes nor gives values of any type has nothing to move.
    **{
        name: _COMPUTES
        for name, primitive in PRIMITIVES.items()
        if _GENERIC_LETTERS.isdisjoint(primitive.params + primitive.result)
    },
}

# The ops that move values within one run, and never look at the numbers in an aggregate.
MOVING = frozenset(op for op, route in ROUTES.items() if route.results not in (COMPUTED, SLOT))
LOADS = frozenset(op for op, route in ROUTES.items() if route.results == LOADED)
STORES = frozenset(op for op, route in ROUTES.items() if STORED in route.operands)

_ON_FIELDS = frozenset({"record", "update"})
_KEYED_BY_ATTR = frozenset({"project", "construct", "payload"})


def part(type_: Type, key: Hashable = ITEM) -> Position:
    """The position of one field, one constructor's payload, or the items, of a flow class."""
    return (type_.find(), key)


def parts_inside(type_: Type) -> list[Position]:
    """Every position within a value of the type, however deep."""
    if type_.kind in SCALARS:
        return []
    return [(inner, key) for inner in type_.reachable() for key in inner.parts]


def parts_of(atom: Atom) -> list[Position]:
    """Every position within a variable; a constant has none."""
    return parts_inside(atom.type) if type(atom) is Var else []


def result_positions(body: Block) -> list[Position]:
    """The positions through which a function gives its results to every caller."""
    return [(body, index) for index in range(len(body.results))]


def operand_uses(stmt: Stmt) -> tuple[str, ...]:
    """What the statement does with each of its operands."""
    uses, count = ROUTES[stmt.op].operands, len(stmt.args)
    return uses[:count] + uses[-1:] * (count - len(uses))


def destinations(stmt: Stmt) -> list[Position | None]:
    """The position that each operand moves to, or None if it is only read."""
    route = ROUTES[stmt.op]
    moved: list[Position]
    if route.results == CALLEE:
        moved = list(stmt.attr.body.params)
    elif route.results == CARRIED:
        moved = list(stmt.blocks[0].params[1:])
    elif route.results == SLOT:
        moved = [stmt.attr] * len(stmt.args)
    elif WRITTEN in route.operands:
        moved = [part(type_of(stmt.args[0]))]
    elif stmt.op in _ON_FIELDS:
        moved = [part(stmt.results[0].type, label) for label in stmt.attr]
    elif stmt.op in STORES:
        stored = _part_named(stmt, stmt.results[0])
        return [stored if use == STORED else None for use in operand_uses(stmt)]
    else:
        return [None] * len(stmt.args)
    return [*[None] * (len(stmt.args) - len(moved)), *moved]


def origins(stmt: Stmt) -> list[Position | None]:
    """The position that each result moves from, or None if the statement makes it."""
    source = ROUTES[stmt.op].results
    if source == LOADED:
        return [_part_named(stmt, stmt.args[0])]
    if source == BRANCH:
        return list(stmt.results)
    if source == CARRIED:
        return list(stmt.blocks[0].params[1:])
    if source == CALLEE:
        return list(result_positions(stmt.attr.body))
    return [stmt.attr if source == SLOT else None] * len(stmt.results)


def block_destinations(stmt: Stmt) -> list[Position | None]:
    """The positions that the results of each of its blocks move to; none if they are only read."""
    source = ROUTES[stmt.op].results
    if source in (BRANCH, CARRIED):
        return origins(stmt)
    return [part(stmt.results[0].type)] if source == BUILT and stmt.blocks else []


def copied_items(stmt: Stmt) -> tuple[Position, Position] | None:
    """The positions from which and to which it copies items, if it has a `COPIED` operand."""
    if COPIED not in ROUTES[stmt.op].operands:
        return None
    return part(type_of(stmt.args[0])), part(stmt.results[0].type)


def _part_named(stmt: Stmt, aggregate: Atom) -> Position:
    return part(type_of(aggregate), stmt.attr if stmt.op in _KEYED_BY_ATTR else ITEM)

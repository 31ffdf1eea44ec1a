"""Where each statement puts its arguments, and where it takes its results from."""

from collections.abc import Hashable

from corepl.core.ir import Atom, Function, Stmt, type_of
from corepl.core.types import BOOL, CHAR, INT, Type
from corepl.passes.variation import part

Place = Hashable
"""A variable, a `part` of a flow class, or one result of a function."""

DISCRETE = (INT, BOOL, CHAR)
STORES = frozenset({"record", "update", "construct", "sequence", "ref", "cons", "snoc"})
SEQUENCE_MAKERS = frozenset({"sequence", "create", "cons", "snoc", "concat", "slice", "freeze"})
SEQUENCE_OPS = SEQUENCE_MAKERS | {"length", "get", "itemAt", "thaw"}
READS = frozenset({"get", "itemAt"})
_ITEM_LOADS = READS | {"deref", "bufferGet"}
# These look into their first argument.
LOOKS = frozenset({"get", "itemAt", "project", "payload", "is", "length", "slice"})
# These are safe only after the guards that precede them.
UNCHECKED = frozenset({"bufferGet", "payload", "slice"})
# These move aggregates about without looking at the numbers in them. All others need plain values.
STRUCTURAL = (
    STORES
    | SEQUENCE_OPS
    | _ITEM_LOADS
    | {"project", "payload", "is", "modref", "bufferSet", "bufferLength", "sameRef"}
    | {"if", "for", "call", "fail"}
)


class Holdings(set[Place]):
    """The places that hold roots. It only grows."""

    def __init__(self) -> None:
        super().__init__()
        self._within: dict[Type, list[Place]] = {}

    def within(self, type_: Type) -> list[Place]:
        """Those inside a value of the type, as they were when `refresh` was last called."""
        type_ = type_.find()
        if type_ not in self._within:
            parts = (part(inner, key) for inner in type_.reachable() for key in inner.parts)
            self._within[type_] = [place for place in parts if place in self]
        return self._within[type_]

    def refresh(self) -> None:
        self._within.clear()


def is_discrete(atom: Atom) -> bool:
    """Whether a handle can stand for it."""
    return type_of(atom).kind in DISCRETE


def result_places(function: Function) -> list[Place]:
    return [(function, index) for index in range(len(function.body.results))]


def destinations(stmt: Stmt) -> list[Place | None]:
    """For each argument; None where it is used, not passed on."""
    match stmt.op:
        case "record" | "update":
            fields = [part(stmt.results[0].type, label) for label in stmt.attr]
            return [*[None] * (len(stmt.args) - len(fields)), *fields]
        case "construct":
            return [part(stmt.results[0].type, stmt.attr)]
        case "sequence" | "ref":
            return [part(stmt.results[0].type)] * len(stmt.args)
        case "cons":
            return [part(stmt.results[0].type), None]
        case "snoc":
            return [None, part(stmt.results[0].type)]
        case "modref" | "bufferSet":
            return [*[None] * (len(stmt.args) - 1), part(type_of(stmt.args[0]))]
        case "call":
            return list(stmt.attr.body.params)
        case "for":
            return [None, *stmt.blocks[0].params[1:]]
    return [None] * len(stmt.args)


def origins(stmt: Stmt) -> list[Place | None]:
    """For each result; None where it is computed."""
    if stmt.op in ("project", "payload"):
        return [part(type_of(stmt.args[0]), stmt.attr)]
    if stmt.op in _ITEM_LOADS:
        return [part(type_of(stmt.args[0]))]
    if stmt.op == "call":
        return list(result_places(stmt.attr))
    if stmt.op == "for":
        return list(stmt.blocks[0].params[1:])
    return list(stmt.results) if stmt.op == "if" else [None] * len(stmt.results)


def block_destinations(stmt: Stmt) -> list[Place | None]:
    """For the results of each of its blocks."""
    if stmt.op == "create":
        return [part(stmt.results[0].type)]
    return origins(stmt) if stmt.op in ("if", "for") else []

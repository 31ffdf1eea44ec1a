"""Core's monomorphic types, found by unification while specialising.

Two aggregates have the same `Type` object only if values flow between them, so a type is also a
flow class: a variant lists just the constructors that can reach it.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from corepl.errors import Span

UNKNOWN, INT, FLOAT, BOOL, CHAR = "unknown", "int", "float", "bool", "char"
RECORD, SEQUENCE, VARIANT, REF, BUFFER = "record", "sequence", "variant", "ref", "buffer"
SCALARS = frozenset({INT, FLOAT, BOOL, CHAR})
ITEM = "item"


@dataclass(frozen=True)
class Constructor:
    """A variant's constructor.

    `identity` tells apart declarations of one name, and is stable between compilations.
    """

    name: str
    type_name: str
    identity: str


class Type:
    """A type, and a flow class.

    `parts` maps a record's labels, a variant's constructors, or `ITEM`, to types.

    A record is `complete` once one has been made; until then it has just the fields that are read.
    """

    __slots__ = ("_complete", "_kind", "_link", "_parts")

    def __init__(
        self, kind: str = UNKNOWN, parts: "dict[Any, Type] | None" = None, complete: bool = False
    ) -> None:
        self._kind, self._complete = kind, complete
        self._parts: dict[Any, Type] = {} if parts is None else parts
        self._link: Type | None = None

    def find(self) -> "Type":
        root = self
        while root._link is not None:
            root = root._link
        step = self
        while step._link is not None:
            step._link, step = root, step._link
        return root

    @property
    def kind(self) -> str:
        return self._kind if self._link is None else self.find()._kind

    @property
    def parts(self) -> "dict[Any, Type]":
        return self._parts if self._link is None else self.find()._parts

    def part(self, kind: str, key: Any = ITEM) -> "Type":
        """The type of one part, taking this to be a `kind` that has it."""
        root = self.find()
        if root._kind == UNKNOWN:
            root._kind = kind
        elif root._kind != kind:
            raise Clash(root._kind, kind)
        found = root._parts.get(key)
        if found is None:
            if root._complete:
                raise Clash(kind, key)
            found = root._parts[key] = Type()
        return found.find()

    def reachable(self) -> "list[Type]":
        """This type and every type inside it, once each."""
        found = [self.find()]
        seen = set(found)
        for outer in found:
            for inner in outer._parts.values():
                if (root := inner.find()) not in seen:
                    seen.add(root)
                    found.append(root)
        return found

    def copy(self) -> "Type":
        """The same structure in flow classes of its own."""
        copies = {old: SCALAR.get(old._kind) or Type(old._kind) for old in self.reachable()}
        for old, new in copies.items():
            new._parts.update((key, copies[part.find()]) for key, part in old._parts.items())
        return copies[self.find()]


class Clash(Exception):
    """Raised when one run-time value is used at two types."""

    span: Span | None = None


SCALAR = {kind: Type(kind) for kind in SCALARS}


def tuple_type(parts: Iterable[Type]) -> Type:
    return Type(RECORD, {str(index): part for index, part in enumerate(parts)})


def unify(first: Type, second: Type) -> None:
    pending = [] if first is second else [(first, second)]
    while pending:
        kept, merged = pending.pop()
        kept, merged = kept.find(), merged.find()
        if kept is merged:
            continue
        if kept._kind == UNKNOWN:
            kept, merged = merged, kept
        if merged._kind not in (UNKNOWN, kept._kind):
            raise Clash(kept._kind, merged._kind)
        if kept._kind == RECORD:
            for whole, other in ((kept, merged), (merged, kept)):
                if whole._complete and not other._parts.keys() <= whole._parts.keys():
                    raise Clash(RECORD, RECORD)
            kept._complete |= merged._complete
        merged._link = kept
        for key, part in merged._parts.items():
            pending.append((kept._parts.setdefault(key, part), part))


def fingerprint(type_: Type) -> Hashable:
    """A key that is equal only for types that are certainly the same in the source."""
    if type_.kind == SEQUENCE and all(t.kind in (SEQUENCE, *SCALARS) for t in type_.reachable()):
        return tuple(t.kind for t in type_.reachable())
    return type_.find()

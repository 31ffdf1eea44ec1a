"""Aggregates whose structure the compiler knows."""

import functools
from typing import Any

from corepl.core.ir import Char, Var
from corepl.core.types import BOOL, CHAR, FLOAT, INT, RECORD, SEQUENCE, Constructor

CLOSURE = "closure"
FUNCTION_TYPE, DISTRIBUTION_TYPE = "Function", "Dist"
SCALAR_KINDS: dict[type, str] = {int: INT, float: FLOAT, bool: BOOL, Char: CHAR}


class Node:
    """A record (tagged with its sorted labels), sequence, variant (its constructor) or closure.

    Parts are nodes, Python scalars or, while specialising, variables.
    """

    __slots__ = ("constant", "kind", "parts", "size", "tag")

    def __init__(self, kind: str, tag: Any, parts: "tuple[Value, ...]") -> None:
        self.kind, self.tag, self.parts = kind, tag, parts
        # `constant` means that it can be laid out as data, which a closure cannot.
        constant, size = kind != CLOSURE, 1
        for part in parts:
            if type(part) is Node:
                constant &= part.constant
                size += part.size
            else:
                constant &= type(part) in SCALAR_KINDS
                size += 1
        self.constant: bool = constant
        self.size: int = size


Value = Node | Var | int | float | Char


def kind_of(value: Value) -> str:
    if type(value) is Var:
        return value.type.kind
    return value.kind if type(value) is Node else SCALAR_KINDS[type(value)]


def label_order(label: str) -> tuple[int, str]:
    """The key by which labels sort, which puts a tuple's tenth field after its second."""
    return (len(label), label) if label.isdigit() else (1 << 30, label)


@functools.lru_cache(maxsize=64)
def tuple_labels(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def make_tuple(parts: "list[Any] | tuple[Any, ...]") -> Node:
    return Node(RECORD, tuple_labels(len(parts)), tuple(parts))


def make_record(fields: "dict[str, Value]") -> Node:
    labels = tuple(sorted(fields, key=label_order))
    return Node(RECORD, labels, tuple([fields[label] for label in labels]))


def make_string(text: str) -> Node:
    # The tag gives even an empty string its type.
    return Node(SEQUENCE, CHAR, tuple(map(Char, text)))


def constant_text(value: object) -> str | None:
    if type(value) is Node and value.kind == SEQUENCE and all(type(c) is Char for c in value.parts):
        return "".join(map(str, value.parts))
    return None


def family_constructor(family: str) -> Constructor:
    return Constructor(family, DISTRIBUTION_TYPE, f"internal/family:{family}")


UNIT = make_tuple(())

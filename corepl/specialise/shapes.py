"""Shapes: values with holes, which say what stays known across a join, a loop or a call."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

from corepl.core.ir import Var
from corepl.core.types import RECORD, REF, SEQUENCE, VARIANT
from corepl.core.values import CLOSURE, Node, Value, constant_text, kind_of

HOLE = Var("hole")
# Sequences up to this long stay in registers.
SHORT = 16
# Larger constants are told apart by identity, and larger aggregates are not taken apart.
_SMALL = 128
_SELECTING_CODE = ("internal/family:", "internal/delay/", "internal/prune/")


def is_sticky(node: Node) -> bool:
    """Whether knowing the constructor selects code: closures, distributions, delayed values."""
    return node.kind == CLOSURE or (
        node.kind == VARIANT and node.tag.identity.startswith(_SELECTING_CODE)
    )


def key(value: Value) -> Hashable:
    if type(value) is Node:
        if value.constant and value.size > _SMALL:
            return value
        return (value.kind, value.tag, *map(key, value.parts))
    # 1, 1.0 and True are equal in Python, as are 0.0 and -0.0.
    return value if type(value) is Var else repr(value)


def _with_parts(node: Node, change: Callable[[Value], Value]) -> Node:
    return Node(node.kind, node.tag, tuple(map(change, node.parts)))


def _is_open(node: Node) -> bool:
    """Whether it is worth carrying part by part."""
    if node.kind == SEQUENCE:
        return 0 < len(node.parts) <= SHORT and node.size <= _SMALL and not constant_text(node)
    return node.kind in (RECORD, CLOSURE) or node.size <= _SMALL


def common(first: Value, second: Value, wary: bool) -> Value:
    """The most detailed shape that both have. If `wary`, closures must be the same to be kept."""
    if first is second:
        return first
    if type(first) is not Node or type(second) is not Node:
        return first if type(first) is type(second) and key(first) == key(second) else HOLE
    if first.kind != second.kind or first.tag != second.tag:
        return HOLE
    if len(first.parts) != len(second.parts) or (first.parts and not _is_open(first)):
        return HOLE
    if wary and first.kind == CLOSURE and key(first) != key(second):
        return HOLE
    parts = (common(a, b, wary) for a, b in zip(first.parts, second.parts, strict=True))
    return Node(first.kind, first.tag, tuple(parts))


def exact(value: Value) -> Value:
    """The shape with all that is known of a value, for what a call cannot change."""
    if type(value) is Var:
        return HOLE
    if type(value) is not Node or value.constant:
        return value
    return _with_parts(value, exact) if _is_open(value) else HOLE


def code_only(value: Value, apart: tuple[str, ...] = (REF,)) -> Value:
    """The shape with only what selects code, for an argument that changes from call to call.

    Fields of the kinds in `apart` are passed by themselves, so that later passes can follow them.
    """
    if type(value) is not Node:
        return HOLE
    if value.kind == CLOSURE:
        return exact(value)
    if value.size <= _SMALL and (value.kind == RECORD or is_sticky(value)):
        shape = _with_parts(value, lambda part: code_only(part, apart))
        is_split = any(kind_of(part) in apart for part in value.parts)
        if value.kind != RECORD or is_split or any(part is not HOLE for part in shape.parts):
            return shape
    return HOLE


def is_plain(shape: Value) -> bool:
    """Whether every value of its type has this shape."""
    if type(shape) is Node:
        return shape.kind == RECORD and all(map(is_plain, shape.parts))
    return shape is HOLE


def carried(value: Value) -> Value:
    """A first guess at the shape that a loop leaves unchanged."""
    if type(value) is Var:
        return value if value.type.kind == REF else HOLE
    if type(value) is not Node:
        return value if type(value) is bool else HOLE
    if value.kind == CLOSURE:
        return value
    if _is_open(value) and (value.kind != VARIANT or is_sticky(value)):
        return _with_parts(value, carried)
    return HOLE


def leaves(shape: Value, value: Any) -> Iterator[Value]:
    """The parts of a value that fall in the shape's holes."""
    if shape is HOLE:
        yield value
    elif type(shape) is Node and not shape.constant:
        for inner, part in zip(shape.parts, value.parts, strict=True):
            yield from leaves(inner, part)


def fill(shape: Value, fillings: Iterator[Value]) -> Value:
    if shape is HOLE:
        return next(fillings)
    if type(shape) is Node and not shape.constant:
        parts = tuple([fill(part, fillings) for part in shape.parts])
        if any(new is not old for new, old in zip(parts, shape.parts, strict=True)):
            return Node(shape.kind, shape.tag, parts)
    return shape

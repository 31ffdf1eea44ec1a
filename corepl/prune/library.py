"""Calls into `stdlib/internal/prune`, whose handles all stand for Ints."""

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Const, Global, Var
from corepl.core.types import BOOL, CHAR, Type


def call(code: Builder, file: str, name: str, *args: Atom) -> Var:
    return code.apply(Global(f"internal/prune/{file}.mc", name), *args)


def to_int(code: Builder, value: Atom, type_: Type) -> Atom:
    if type_.kind == CHAR:
        return code.op("char2int", value)
    if type_.kind != BOOL:
        return value
    return code.branch(value, lambda _: Const(1), lambda _: Const(0))


def from_int(code: Builder, number: Atom, type_: Type) -> Atom:
    if type_.kind == CHAR:
        return code.op("int2char", number)
    return code.op("eqi", number, Const(1)) if type_.kind == BOOL else number


def lifted(code: Builder, value: Atom, type_: Type) -> Atom:
    return call(code, "handles", "known", to_int(code, value, type_))


def drawn(code: Builder, handle: Atom, type_: Type, limit: Atom | None) -> Atom:
    """Writes a draw of the handle's value.

    With no limit on tables, it is for when no evidence follows.
    """
    if limit is None:
        return from_int(code, call(code, "handles", "drawLast", handle), type_)
    return from_int(code, call(code, "handles", "draw", limit, handle), type_)

"""The Core types of `external` data."""

from collections.abc import Hashable

from corepl.checker import types
from corepl.checker.display import show
from corepl.checker.scope import DeclaredConstructor
from corepl.checker.types import Type
from corepl.core import types as core
from corepl.errors import CompileError, Span

_SCALARS = {"Int": core.INT, "Float": core.FLOAT, "Bool": core.BOOL, "Char": core.CHAR}
MAX_PARTS = 20_000


def data_type(declared: Type, constructors: list[DeclaredConstructor], span: Span) -> core.Type:
    """The Core type of an `external`.

    A variant in it has every constructor that the program declares for it.
    """
    variants: dict[Hashable, core.Type] = {}
    room = MAX_PARTS

    def spend() -> None:
        nonlocal room
        room -= 1
        if room < 0:
            raise CompileError(f"the type of data may have at most {MAX_PARTS:,} parts", span)

    def key(type: Type) -> Hashable:
        spend()
        type = type.find()
        return type.head, frozenset([(label, key(part)) for label, part in type.parts.items()])

    def convert(type: Type) -> core.Type:
        spend()
        type = type.find()
        if type.head in _SCALARS:
            return core.SCALAR[_SCALARS[type.head]]
        if type.head == types.SEQUENCE:
            return core.Type(core.SEQUENCE, {core.ITEM: convert(type.parts[0])})
        if type.head == types.RECORD:
            fields = {label: convert(part) for label, part in type.parts.items()}
            return core.Type(core.RECORD, fields)
        identity = key(type)
        if identity not in variants:
            payloads = _payloads(type, constructors)
            if not payloads or type.head == "builtin.mc:Tensor":
                raise CompileError(f"data cannot hold {_description(type)}", span)
            variant = variants[identity] = core.Type(core.VARIANT)
            for constructor, payload in payloads.items():
                variant.parts[constructor] = convert(payload)
        return variants[identity]

    return convert(declared)


def _payloads(variant: Type, known: list[DeclaredConstructor]) -> dict[core.Constructor, Type]:
    payloads = {}
    for constructor, scheme in known:
        if scheme.parts[1].head == variant.head:
            payload, result = types.instantiate(scheme, 0).parts.values()
            try:
                types.unify(result, types.instantiate(variant, 0))
            except types.Mismatch:
                continue
            payloads[constructor] = payload
    return payloads


def _description(type: Type) -> str:
    if type.head in (types.VARIABLE, types.RIGID):
        return "a value of unknown type; write the whole type"
    if type.head == types.FUNCTION:
        return "a function"
    return f"{show(type)}; use numbers, strings, sequences, records and types with constructors"

"""Types the constructs on a distribution whose family is known."""

from corepl.core.families import FAMILIES
from corepl.core.ir import type_of
from corepl.core.types import FLOAT, ITEM, SCALAR, SEQUENCE, Type, tuple_type, unify
from corepl.core.values import UNIT, Node, Value
from corepl.specialise.emitter import Emitter


def _parse(text: str, anything: Type) -> Type:
    """One of the few forms of type that the table of families uses."""
    if text[0] == "[":
        return Type(SEQUENCE, {ITEM: _parse(text[1:-1], anything)})
    if text[0] == "(":
        return tuple_type(_parse(part, anything) for part in text[1:-1].split(", "))
    return SCALAR.get(text.lower(), anything)


def emit_distribution_op(emitter: Emitter, op: str, name: str, values: list[Value]) -> Value:
    family, anything = FAMILIES[name], Type()
    args = [emitter.reify(value) for value in values]
    for arg, text in zip(args, (*family.parameters.values(), family.value), strict=False):
        unify(type_of(arg), _parse(text, anything))
    if op in ("observe", "cancel"):
        emitter.emit(op, [], args, name)
        return UNIT
    result = (
        SCALAR[FLOAT] if op in ("logObserve", "expectation") else _parse(family.value, anything)
    )
    (value,) = emitter.emit(op, [result], args, name)
    vector = next((v for v in values if type(v) is Node), None)
    if family.vector and result.kind == SEQUENCE and vector:
        emitter.lengths[value] = len(vector.parts)
    return value

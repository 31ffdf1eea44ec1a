"""Converts whole aggregates between their plain form and the form that holds handles."""

from collections.abc import Callable, Hashable

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Block, Const, Function, Var
from corepl.core.types import BUFFER, ITEM, RECORD, SEQUENCE, VARIANT, Constructor, Type
from corepl.core.values import Node
from corepl.passes.variation import part
from corepl.prune.flow import Flow
from corepl.prune.library import call, drawn, lifted

_LIFTING = "lifting"


class Conversions:
    def __init__(self, flow: Flow, plates: set[Type]) -> None:
        self._flow, self._plates = flow, plates
        self._functions: dict[Hashable, Function] = {}

    def lifted(self, code: Builder, value: Atom, type_: Type) -> Atom:
        if type(value) is Const and type(value.value) is Node and not value.value.parts:
            return self.as_stored(code, value, type_)
        return self._converted(code, value, type_, _LIFTING)

    def drawn(self, code: Builder, value: Atom, type_: Type, limit: Const | None) -> Atom:
        return self._converted(code, value, type_, limit)

    def as_sequence(self, code: Builder, value: Atom, type_: Type) -> Atom:
        return call(code, "blocks", "handlesOf", value) if type_.find() in self._plates else value

    def as_stored(self, code: Builder, value: Atom, type_: Type) -> Atom:
        return call(code, "blocks", "plateOf", value) if type_.find() in self._plates else value

    def _converted(self, code: Builder, value: Atom, type_: Type, how: Const | str | None) -> Atom:
        if not self._flow.holds(type_):
            return value
        key = (type_.find(), how)
        if key not in self._functions:
            function = self._functions[key] = Function("converted", Block([], [], []))
            given = Var()
            function.body = Builder(code.span).block(
                [given], lambda c: self._copy(c, given, type_, how)
            )
        return code.op("call", value, attr=self._functions[key])

    def _copy(self, code: Builder, value: Atom, type_: Type, how: Const | str | None) -> Atom:
        def convert(code: Builder, key: Hashable, inner: Atom) -> Atom:
            if part(type_, key) not in self._flow.handles:
                return self._converted(code, inner, type_.parts[key], how)
            if isinstance(how, str):
                return lifted(code, inner, type_.parts[key])
            return drawn(code, inner, type_.parts[key], how)

        def constructed(code: Builder, case: Constructor, payload: Atom) -> Atom:
            return code.op("construct", convert(code, case, payload), attr=case)

        def mapped(items: Atom) -> Atom:
            index = Var()
            item = code.block([index], lambda c: convert(c, ITEM, c.op("itemAt", items, index)))
            return code.op("create", code.op("length", items), blocks=[item])

        if type_.kind == RECORD:
            fields = [
                convert(code, key, code.op("project", value, attr=key)) for key in type_.parts
            ]
            return code.op("record", *fields, attr=tuple(type_.parts))
        if type_.kind == VARIANT:
            return by_case(code, value, list(type_.parts), constructed)
        if type_.kind == SEQUENCE and how == _LIFTING:
            return self.as_stored(code, mapped(value), type_)
        if type_.kind == SEQUENCE:
            return mapped(self.as_sequence(code, value, type_))
        if type_.kind == BUFFER:
            return code.op("thaw", mapped(code.op("freeze", value)))
        return code.op("ref", convert(code, ITEM, code.op("deref", value)))


def by_case(
    code: Builder,
    value: Atom,
    cases: list[Constructor],
    use: Callable[[Builder, Constructor, Atom], Atom],
) -> Atom:
    """Takes a variant apart; `use` gets its constructor and payload."""

    def first(inner: Builder) -> Atom:
        return use(inner, cases[0], inner.op("payload", value, attr=cases[0]))

    if len(cases) == 1:
        return first(code)
    test = code.op("is", value, attr=cases[0])
    return code.branch(test, first, lambda inner: by_case(inner, value, cases[1:], use))

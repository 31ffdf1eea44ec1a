"""Converts whole aggregates between their plain form and the form that holds roots."""

from collections.abc import Callable, Hashable, Sequence

from corepl.core.builder import Builder
from corepl.core.dataflow import part
from corepl.core.ir import Atom, Block, Const, Function, Var
from corepl.core.types import BUFFER, INT, ITEM, RECORD, SEQUENCE, VARIANT, Constructor, Type
from corepl.core.values import Node
from corepl.prune.flow import Flow
from corepl.prune.library import call, drawn, lifted, to_int
from corepl.prune.positions import Holdings

Step = Callable[[Builder, Atom, Type], Atom]


class Conversion:
    """Writes code that copies a value, with `leaf` applied to the parts that are among `positions`.

    `leaf` may use the variables in `context`, which must be in scope wherever this is called.
    """

    is_inlined = False

    def __init__(self, positions: Holdings, leaf: Step, context: Sequence[Var] = ()) -> None:
        self._positions, self._leaf, self._context = positions, leaf, context
        self._functions: dict[Type, Function] = {}

    def __call__(self, code: Builder, value: Atom, type_: Type) -> Atom:
        type_ = type_.find()
        if not self._positions.within(type_):
            return value
        if self.is_inlined and not is_recursive(type_):
            return self._copy(code, value, type_)
        if type_ not in self._functions:
            function = self._functions[type_] = Function("converted", Block([], [], []))
            given = Var()
            function.body = Builder(code.span).block(
                [given, *self._context], lambda c: self._copy(c, given, type_)
            )
        return code.op("call", value, *self._context, attr=self._functions[type_])

    def _part(self, code: Builder, value: Atom, type_: Type, key: Hashable) -> Atom:
        convert = self._leaf if part(type_, key) in self._positions else self
        return convert(code, value, type_.parts[key])

    def _sequence(self, code: Builder, items: Atom, type_: Type) -> Atom:
        return mapped(code, items, lambda c, item: self._part(c, item, type_, ITEM))

    def _copy(self, code: Builder, value: Atom, type_: Type) -> Atom:
        def constructed(code: Builder, case: Constructor, payload: Atom) -> Atom:
            return code.op("construct", self._part(code, payload, type_, case), attr=case)

        if type_.kind == RECORD:
            fields = [
                self._part(code, code.op("project", value, attr=key), type_, key)
                for key in type_.parts
            ]
            return code.op("record", *fields, attr=tuple(type_.parts))
        if type_.kind == VARIANT:
            return by_case(code, value, list(type_.parts), constructed)
        if type_.kind == SEQUENCE:
            return self._sequence(code, value, type_)
        if type_.kind == BUFFER:
            return code.op("thaw", self._sequence(code, code.op("freeze", value), type_))
        return code.op("ref", self._part(code, code.op("deref", value), type_, ITEM))


class Lifting(Conversion):
    """Makes handles of plain values. `plates` are the flow classes that are held as plates."""

    def __init__(self, flow: Flow, plates: set[Type]) -> None:
        super().__init__(flow.handles, lifted)
        self._plates = plates

    def __call__(self, code: Builder, value: Atom, type_: Type) -> Atom:
        is_empty = type(value) is Const and type(value.value) is Node and not value.value.parts
        if is_empty and type_.find() not in self._plates:
            return value
        return super().__call__(code, value, type_)

    def _sequence(self, code: Builder, items: Atom, type_: Type) -> Atom:
        if type_ in self._plates:
            return plain_plate(code, items, type_)
        return super()._sequence(code, items, type_)


class Drawing(Conversion):
    """Draws the handles. With no limit on tables, it is for when no evidence follows."""

    def __init__(self, flow: Flow, plates: set[Type], limit: Const | None) -> None:
        super().__init__(flow.handles, lambda code, value, type_: drawn(code, value, type_, limit))
        self._plates = plates

    def _sequence(self, code: Builder, items: Atom, type_: Type) -> Atom:
        handles = call(code, "blocks", "handlesOf", items) if type_ in self._plates else items
        return super()._sequence(code, handles, type_)


def is_recursive(type_: Type) -> bool:
    """Whether its values can nest without end."""
    return any(t in inner.reachable() for t in type_.reachable() for inner in t.parts.values())


def mapped(code: Builder, items: Atom, change: Callable[[Builder, Atom], Atom]) -> Atom:
    index = Var()
    item = code.block([index], lambda inner: change(inner, inner.op("itemAt", items, index)))
    return code.op("create", code.op("length", items), blocks=[item])


def plain_plate(code: Builder, items: Atom, type_: Type) -> Atom:
    item = type_.parts[ITEM]
    if item.kind != INT:
        items = mapped(code, items, lambda inner, value: to_int(inner, value, item))
    return call(code, "blocks", "plainPlate", items)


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

"""Structural equality, written out for the types that are compared."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from corepl.core.ir import Block, Builtin, Function, Global, Var, type_of
from corepl.core.types import (
    BOOL,
    RECORD,
    REF,
    SCALAR,
    SCALARS,
    SEQUENCE,
    UNKNOWN,
    VARIANT,
    Constructor,
    Type,
)
from corepl.core.values import (
    CLOSURE,
    DISTRIBUTION_TYPE,
    FUNCTION_TYPE,
    Node,
    Value,
    kind_of,
    make_string,
)
from corepl.errors import Span
from corepl.specialise.calls import Calls, Copy
from corepl.specialise.folding import Folding

_EQUAL = Node(CLOSURE, (Builtin("equal"), None), ())


class Equality:
    """Writes tests of equality.

    More fields and constructors may yet reach a variable, so its test is written last.
    """

    def __init__(
        self,
        folding: Folding,
        calls: Calls,
        apply: Callable[[Value, Sequence[Value]], Value],
        library: Callable[[Global], Value],
    ) -> None:
        self._folding, self._calls, self._apply, self._library = folding, calls, apply, library
        self._emitter, self._branch = folding.emitter, folding.control.branch
        self._tests: dict[tuple[Type, ...], Copy] = {}
        self._unwritten: list[tuple[Copy, list[Var], Span | None]] = []

    def equal(self, left: Value, right: Value) -> Value:
        if type(left) is Var and type(right) is not Var:
            left, right = right, left
        kind = kind_of(left)
        if kind == BOOL:
            return self._branch(
                left, lambda: right, lambda: self._branch(right, lambda: False, lambda: True)
            )
        if kind in SCALARS:
            return self._folding.primitive(f"eq{kind[0]}", [left, right])
        if kind == SEQUENCE:
            return self._in_library("seq.mc", "eqSeq", left, right)
        if type(left) is Node and kind == RECORD:
            return self._fields(left.tag, left, right)
        return self._call_test(left, right)

    def finish(self) -> None:
        while self._unwritten:
            copy, params, span = self._unwritten.pop()
            self._calls.define(copy, params, span, partial(self._test, *params))

    def _in_library(self, file: str, name: str, left: Value, right: Value) -> Value:
        return self._apply(self._library(Global(file, name)), [_EQUAL, left, right])

    def _call_test(self, left: Value, right: Value) -> Var:
        args = [self._emitter.reify(left), self._emitter.reify(right)]
        types = tuple(type_of(arg).find() for arg in args)
        if types not in self._tests:
            copy = Copy(Function("equal", Block([], [], [])), [SCALAR[BOOL]])
            self._tests[types] = copy
            self._unwritten.append((copy, [Var("", type_) for type_ in types], self._emitter.span))
        return self._emitter.emit("call", [SCALAR[BOOL]], args, self._tests[types].function)[0]

    def _test(self, left: Var, right: Var) -> list[Value]:
        kind, shared = left.type.kind, [key for key in left.type.parts if key in right.type.parts]
        if UNKNOWN in (kind, right.type.kind):  # no value has such a type
            return [True]
        if kind == RECORD:
            return [self._fields(shared, left, right)]
        if kind == REF:
            return [self.equal(*(self._folding.primitive("deref", [r]) for r in (left, right)))]
        if kind != VARIANT:
            return [self.equal(left, right)]
        names = {constructor.type_name for constructor in left.type.parts}
        if names & {FUNCTION_TYPE, DISTRIBUTION_TYPE}:
            raise self._emitter.fail(make_string("functions and distributions cannot be compared"))
        if any(constructor.name == "TensorView" for constructor in shared):
            return [self._in_library("builtin.mc", "tensorEq", left, right)]
        return [self._cases(shared, left, right)]

    def _fields(self, labels: Iterable[str], left: Value, right: Value) -> Value:
        def field(label: str) -> Value:
            return self.equal(*(self._emitter.project(side, label) for side in (left, right)))

        same: Value = True
        for label in labels:
            same = self._branch(same, partial(field, label), lambda: False)
        return same

    def _cases(self, constructors: list[Constructor], left: Var, right: Var) -> Value:
        if not constructors:
            return False
        folding, (case, *others) = self._folding, constructors

        def payloads() -> Value:
            return self.equal(folding.payload(left, case), folding.payload(right, case))

        return self._branch(
            folding.is_case(left, case),
            lambda: self._branch(folding.is_case(right, case), payloads, lambda: False),
            lambda: self._cases(others, left, right),
        )

"""Calls that are not inlined: copies of recursive functions, and calls of unknown closures."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from corepl.core.ir import Atom, Block, Function, Stmt, Var, type_of
from corepl.core.types import (
    BOOL,
    RECORD,
    REF,
    SCALAR,
    SEQUENCE,
    UNKNOWN,
    VARIANT,
    Constructor,
    Type,
    unify,
)
from corepl.core.values import CLOSURE, Node, Value, label_order, make_string, make_tuple
from corepl.errors import Span
from corepl.specialise import shapes
from corepl.specialise.code import Code
from corepl.specialise.emitter import Diverged, Emitter

_MOST_COPIES = 8


@dataclass
class Copy:
    function: Function
    result_types: list[Type]
    argument_shapes: Sequence[Value] = ()


class Copies:
    """The copies made of one group of functions, which its recursive calls return to."""

    def __init__(self) -> None:
        self.by_shape: dict[Hashable, list[tuple[Copy, list[int]]]] = {}
        self.counts: dict[Code, int] = {}
        self.unfinished: dict[Code, Copy] = {}


@dataclass
class _Dispatcher:
    """A function with one arm for each constructor that reaches its first parameter."""

    function: Function
    result_type: Type
    handle: Callable[[Node, list[Value]], Value]
    span: Span | None
    arms: dict[Constructor, Block] = field(default_factory=dict)


class Calls:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._dispatchers: list[_Dispatcher] = []
        self._closure_functions: dict[Constructor, list[tuple[Type, Copy]]] = {}

    def define(
        self, copy: Copy, params: list[Var], span: Span | None, body: Callable[[], Sequence[Value]]
    ) -> None:
        copy.function.body.params = params
        block = self._block(copy.result_types, span, body)
        copy.function.body.stmts, copy.function.body.results = block.stmts, block.results

    def _block(
        self, result_types: list[Type], span: Span | None, body: Callable[[], Sequence[Value]]
    ) -> Block:
        emitter = self._emitter
        with emitter.new_function() as scope:
            emitter.span = span
            try:
                results = [emitter.reify(value) for value in body()]
                for result, expected in zip(results, result_types, strict=True):
                    unify(type_of(result), expected)
            except Diverged:
                results = emitter.close_diverged(scope, result_types)
        return Block([], scope.stmts, results)

    def _emit_call(self, copy: Copy, args: list[Atom]) -> list[Var]:
        for param, arg in zip(copy.function.body.params, args, strict=True):
            unify(param.type, type_of(arg))
        return self._emitter.emit("call", copy.result_types, args, copy.function)

    def call_copy(
        self,
        code: Code,
        copies: Copies,
        values: Sequence[Value],
        span: Span | None,
        run: Callable[[list[Value]], Sequence[Value]],
    ) -> list[Var]:
        """Calls the copy of a function that fits `values`: what it captures, then its arguments."""
        first = len(code.captures)
        crowded = copies.counts.get(code, 0) >= _MOST_COPIES
        unchanging = () if crowded else code.unchanging
        fixed = [i < first or i - first in unchanging for i in range(len(values))]
        apart = (REF, SEQUENCE) if code.recursive else (REF,)
        known = [
            shapes.exact(value) if is_fixed else shapes.code_only(value, apart)
            for value, is_fixed in zip(values, fixed, strict=True)
        ]
        # An argument whose shape changes in the recursion might change for ever.
        caller, values = copies.unfinished.get(code), list(values)
        for i in (i for i, is_fixed in enumerate(fixed) if not is_fixed):
            before = caller.argument_shapes[i] if caller else known[i]
            if crowded or (caller and self._emitter.wary):
                known[i] = shapes.HOLE
            elif shapes.key(before) != shapes.key(known[i]):
                known[i] = before if shapes.is_plain(before) else shapes.HOLE
                values[i] = self._unpacked(known[i], values[i])
        keys = [shapes.key(shape) for shape in known]

        args: list[Atom] = []
        positions: list[int] = []
        passed: dict[int, int] = {}
        for shape, value, is_fixed in zip(known, values, fixed, strict=True):
            captured = is_fixed or (type(shape) is Node and shape.kind == CLOSURE)
            for leaf in shapes.leaves(shape, value):
                position = passed.setdefault(id(leaf), len(args)) if captured else len(args)
                positions.append(position)
                if position == len(args):
                    args.append(self._emitter.reify(leaf))

        candidates = copies.by_shape.setdefault((code, *keys), [])
        for copy, its_positions in candidates:
            # It serves unless it takes as one parameter what are two values here.
            pairs = sorted(set(zip(its_positions, positions, strict=True)))
            given, params = [args[position] for _, position in pairs], copy.function.body.params
            if len(given) == len(params) and (crowded or all(map(_may_unify, params, given))):
                return self._emit_call(copy, given)
        copy = Copy(
            Function(code.name, Block([], [], []), code.apart),
            [Type() for _ in code.body.results],
            known,
        )
        candidates.append((copy, positions))
        copies.counts[code] = copies.counts.get(code, 0) + 1
        copies.unfinished[code] = copy
        params = [Var("", type_of(arg)) for arg in args]
        fillings = iter([params[position] for position in positions])
        inner = [shapes.fill(shape, fillings) for shape in known]
        self.define(copy, params, span, lambda: run(inner))
        if caller:
            copies.unfinished[code] = caller
        else:
            del copies.unfinished[code]
        return self._emit_call(copy, args)

    def _unpacked(self, shape: Value, value: Value) -> Value:
        """The value with its fields apart wherever a plain shape has them so."""
        if type(shape) is not Node:
            return value
        fields = (self._emitter.project(value, label) for label in shape.tag)
        return Node(RECORD, shape.tag, tuple(map(self._unpacked, shape.parts, fields)))

    def dispatch(
        self, subject: Var, values: Sequence[Value], handle: Callable[[Node, list[Value]], Value]
    ) -> Var:
        """Emits `handle(subject, values)` for whichever constructor the subject has."""
        args = [subject, *map(self._emitter.reify, values)]
        params = [Var("", type_of(arg)) for arg in args]
        function = Function("dispatch", Block(params, [], []))
        dispatcher = _Dispatcher(function, Type(), handle, self._emitter.span)
        self._dispatchers.append(dispatcher)
        return self._emitter.emit("call", [dispatcher.result_type], args, function)[0]

    def call_unknown(
        self, closure: Var, argument: Value, apply: Callable[[Value, Value], Value]
    ) -> Var:
        def call_case(case: Node, values: list[Value]) -> Value:
            # One function per constructor and flow class, so that recursion through closures ends.
            payload = closure.type.part(VARIANT, case.tag)
            captured = case.parts[0]
            assert type(captured) is Node
            args = [self._emitter.reify(value) for value in (*captured.parts, *values)]
            made = self._closure_functions.setdefault(case.tag, [])
            for known_payload, copy in made:
                if known_payload.find() is payload:
                    return self._emit_call(copy, args)[0]
            copy = Copy(Function("closure", Block([], [], [])), [Type()])
            made.append((payload, copy))
            params = [Var("", type_of(arg)) for arg in args]
            shape, positions = self._emitter.closure_shapes[case.tag]
            function = shapes.fill(shape, iter([params[position] for position in positions]))
            self.define(copy, params, self._emitter.span, lambda: [apply(function, params[-1])])
            return self._emit_call(copy, args)[0]

        return self.dispatch(closure, [argument], call_case)

    def finish(self) -> None:
        """Writes the dispatchers; an arm may send new constructors to any of them."""
        growing = True
        while growing:
            growing = False
            for dispatcher in self._dispatchers:
                for constructor in list(dispatcher.function.body.params[0].type.parts):
                    if constructor not in dispatcher.arms:
                        dispatcher.arms[constructor] = self._arm(dispatcher, constructor)
                        growing = True
        for dispatcher in self._dispatchers:
            self._join_arms(dispatcher)

    def _arm(self, dispatcher: _Dispatcher, constructor: Constructor) -> Block:
        subject, *others = dispatcher.function.body.params

        def body() -> list[Value]:
            record = subject.type.part(VARIANT, constructor)
            payload = self._emitter.pure("payload", record, [subject], constructor)
            labels = sorted(record.parts, key=label_order)
            fields = [self._emitter.project(payload, label) for label in labels]
            case = Node(VARIANT, constructor, (make_tuple(fields),))
            return [dispatcher.handle(case, list(others))]

        return self._block([dispatcher.result_type], dispatcher.span, body)

    def _join_arms(self, dispatcher: _Dispatcher) -> None:
        def unreachable() -> list[Value]:
            raise self._emitter.fail(make_string("no value can reach this point"))

        body, arms = dispatcher.function.body, list(dispatcher.arms.items())
        rest = arms.pop()[1] if arms else self._block([dispatcher.result_type], None, unreachable)
        for constructor, arm in reversed(arms):
            test, result = Var("", SCALAR[BOOL]), Var("", dispatcher.result_type)
            stmts = [
                Stmt("is", [test], [body.params[0]], constructor, (), dispatcher.span),
                Stmt("if", [result], [test], None, [arm, rest], dispatcher.span),
            ]
            rest = Block([], stmts, [result])
        body.stmts, body.results = rest.stmts, rest.results


def _may_unify(param: Var, arg: Atom) -> bool:
    kinds = {param.type.kind, type_of(arg).kind}
    return len(kinds) == 1 or UNKNOWN in kinds

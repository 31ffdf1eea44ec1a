"""What applying a builtin does, once it has all its arguments."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from corepl.core.abi import ABI, ADDRESS_ARGUMENTS
from corepl.core.families import WIENER
from corepl.core.graph import is_guard
from corepl.core.ir import (
    DISTRIBUTION_OPS,
    DRAWS,
    Atom,
    Block,
    Builtin,
    Const,
    Function,
    Global,
    Var,
    type_of,
)
from corepl.core.primitives import LOOSE, NAMED, PRIMITIVES
from corepl.core.types import FLOAT, INT, SCALAR, Type
from corepl.core.values import (
    CLOSURE,
    UNIT,
    Node,
    Value,
    constant_text,
    make_string,
)
from corepl.specialise import inference, shapes, structs
from corepl.specialise.calls import Calls, Copies, Copy
from corepl.specialise.code import Code
from corepl.specialise.distributions import emit_distribution_op
from corepl.specialise.emitter import Diverged
from corepl.specialise.equality import Equality
from corepl.specialise.folding import Folding

_ARITIES = {name: max(1, len(p.params)) + (name in NAMED) for name, p in PRIMITIVES.items()} | {
    **dict.fromkeys(("assume", "prune", "delay", "expectation", "error", "show", "weighed"), 1),
    **dict.fromkeys(("outlined", "once", "isConstant", "unsafeCoerce", "abi", "addressOf"), 1),
    **dict.fromkeys(("observe", "cancel", "logObserve", "create"), 2),
    **inference.ARITIES,
    **structs.ARITIES,
    **dict.fromkeys(("equal", "particleCode"), 2),
    "loop": 3,
}
_MAY_BE_LOOSE = frozenset({"addf", "subf", "mulf", "divf", "log", "exp"})


def closure(code: Code | Builtin, copies: Copies | None, parts: Sequence[Value]) -> Node:
    """A closure, whose parts are what it captures and then the arguments that it has been given."""
    return Node(CLOSURE, (code, copies), tuple(parts))


def missing(function: Node) -> int:
    """How many more arguments a function takes."""
    code = function.tag[0]
    if type(code) is Builtin:
        return _ARITIES[code.name] - len(function.parts)
    return len(code.captures) + len(code.body.params) - len(function.parts)


class Builtins:
    def __init__(
        self,
        folding: Folding,
        calls: Calls,
        inferring: inference.Inference,
        equality: Equality,
        apply: Callable[[Value, Sequence[Value]], Value],
    ) -> None:
        self.emitter, self.control = folding.emitter, folding.control
        self.folding, self.calls, self.inference, self.apply = folding, calls, inferring, apply
        self.equality, self.structs = equality, structs.Structs(folding)
        self.shared: dict[Code, Copies] = {}
        self.onces: dict[Hashable, Copy] = {}

    def run(self, name: str, args: list[Value], in_library: bool) -> Value:
        if name in NAMED:
            return self.folding.primitive(name, args[1:], constant_text(args[0]))
        if name in PRIMITIVES:
            attr = LOOSE if in_library and name in _MAY_BE_LOOSE else None
            return self.folding.primitive(name, args[: len(PRIMITIVES[name].params)], attr)
        if name == "logObserve" or name in ("observe", "cancel"):
            return self.with_distribution(name, args[1], args[:1])
        if name in DISTRIBUTION_OPS:
            return self.with_distribution(name, args[0], [])
        if name in inference.ARITIES:
            return self.inference.builtin(name, args)
        if name in structs.ARITIES:
            return self.structs.builtin(name, args)
        return self.special(name, args)

    def special(self, name: str, args: list[Value]) -> Value:
        first = args[0]
        match name:
            case "loop":
                return self.control.loop(first, args[1], lambda *given: self.apply(args[2], given))
            case "create":
                return self.control.create(first, lambda index: self.apply(args[1], [index]))
            case "error":
                raise self.emitter.fail(first)
            case "show":
                return self.folding.primitive("pureHost", args, "show")
            case "weighed":
                return self.weighed(lambda: self.apply(first, [UNIT]))
            case "once":
                return self.once(shapes.key(first), lambda: self.apply(first, [UNIT]))
            case "outlined":
                assert type(first) is Node
                code = first.tag[0]
                code.apart = not code.is_users
                return closure(code, self.shared.setdefault(code, Copies()), first.parts)
            case "equal":
                return self.equality.equal(first, args[1])
            case "abi":
                return ABI[constant_text(first) or ""]
            case "addressOf":
                assert type(first) is Node
                integers = [SCALAR[INT]] * ADDRESS_ARGUMENTS
                return self.entry("addressOf", first, [], integers, SCALAR[INT])
            case "particleCode":
                state = self.emitter.reify(first)
                return self.entry(
                    "particleCode", args[1], [state], [type_of(state)], type_of(state)
                )
            case "isConstant":
                return first.constant if type(first) is Node else type(first) is not Var
            case "unsafeCoerce":
                return first
        raise NotImplementedError(name)

    def with_distribution(self, op: str, distribution: Value, rest: list[Value]) -> Value:
        if type(distribution) is Var:
            return self.calls.dispatch(
                distribution, rest, lambda case, inner: self.with_distribution(op, case, inner)
            )
        assert type(distribution) is Node
        family, packed = distribution.tag.name, distribution.parts[0]
        if family == WIENER:
            return self.with_wiener(op)
        assert isinstance(packed, Node | Var)
        labels = packed.tag if isinstance(packed, Node) else sorted(packed.type.parts, key=int)
        parameters = [self.emitter.project(packed, label) for label in labels]
        return emit_distribution_op(self.emitter, op, family, [*parameters, *rest])

    def with_wiener(self, op: str) -> Value:
        if op not in DRAWS:
            raise self.emitter.fail(make_string("a Wiener path has no density"))
        return self.inference.call(Global("internal/wiener.mc", "wienerPath"), UNIT)

    def weighed(self, run: Callable[[], Value]) -> Value:
        emitter = self.emitter
        scope = emitter.new_scope()
        try:
            with emitter.inside(scope):
                run()
        except Diverged:
            emitter.scope.stmts += scope.stmts
            raise
        weights = [stmt for stmt in scope.stmts if stmt.op not in PRIMITIVES or stmt.op == "weight"]
        if any(stmt.op != "weight" and not is_guard(stmt) for stmt in weights):
            block = Block([], scope.stmts, [])
            return emitter.emit("weighed", [SCALAR[FLOAT]], [], None, [block])[0]
        # In straight-line code it is a plain sum.
        emitter.scope.stmts += [stmt for stmt in scope.stmts if stmt.op != "weight"]
        total: Value = 0.0
        for stmt in weights:
            if stmt.op == "weight":
                (atom,) = stmt.args
                amount: Any = atom.value if type(atom) is Const else atom
                total = self.folding.primitive("addf", [total, amount], LOOSE)
        return total

    def entry(
        self, op: str, code: Value, args: list[Atom], params: list[Type], result: Type
    ) -> Var:
        """The address of native code made from a function that captures no variable."""
        identity = (op, shapes.key(code), *args)
        copy = self.onces.get(identity)
        if copy is None:
            copy = self.onces[identity] = Copy(Function(op, Block([], [], [])), [result])
            variables = [Var("", param) for param in params]
            assert type(code) is Node
            given = variables if op != "addressOf" else variables[: missing(code)]
            self.calls.define(copy, variables, None, lambda: [self.apply(code, given)])
        return self.emitter.pure(op, SCALAR[INT], args, copy.function)

    def once(self, identity: Hashable, compute: Callable[[], Value]) -> Value:
        copy = self.onces.get(identity)
        if copy is None:
            copy = self.onces[identity] = Copy(Function("once", Block([], [], [])), [Type()])
            self.calls.define(copy, [], None, lambda: [compute()])
        return self.emitter.pure("once", copy.result_types[0], [], copy.function)

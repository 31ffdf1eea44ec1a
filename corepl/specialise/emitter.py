"""Writes closed Core: types each statement, shares repeated ones, and puts values on the heap."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from corepl.core import types
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of
from corepl.core.primitives import (
    CONTAINER_LETTERS,
    FAULT,
    PRIMITIVES,
    SCALAR_LETTERS,
    SEQUENCE_LETTERS,
)
from corepl.core.types import ITEM, RECORD, SCALAR, SEQUENCE, VARIANT, Constructor, Type, unify
from corepl.core.values import CLOSURE, FUNCTION_TYPE, SCALAR_KINDS, UNIT, Node, Value, make_tuple
from corepl.errors import CompileError, Span
from corepl.specialise import shapes

_ON_SCALARS = {
    name: [SCALAR[SCALAR_LETTERS[letter]] for letter in primitive.params + primitive.result]
    for name, primitive in PRIMITIVES.items()
    if primitive.fold
}

# What a statement counts for when deciding whether to copy code; most count 1.
_COSTS = {
    "for": 25,
    "create": 25,
    "call": 10,
    "assume": 15,
    "observe": 15,
    "prune": 100,  # so that a plate of them stays one
    "resample": 100,
    "launch": 1000,
}

# A recursion may make closures over new flow classes for ever.
_MOST_TYPINGS = 32
# Records are flat, so each level of pairs of pairs doubles their size.
_WIDEST_RECORD = 20_000

_closure_numbers = itertools.count()


class Diverged(Exception):
    """Raised when the block being written has ended in `fail`."""


class Scope:
    """A block being written."""

    __slots__ = ("depth", "shared", "stmts")

    def __init__(self, depth: int) -> None:
        self.depth = depth  # how many loops enclose it
        self.stmts: list[Stmt] = []
        self.shared: list[Hashable] = []


class Emitter:
    """Writes the statements of closed Core.

    If `wary`, two closures of one lambda are not taken to capture values of the same types.

    They need not, as `compose f g` hides the type between its functions, but nearly always do.
    """

    def __init__(self, wary: bool) -> None:
        self.wary = wary
        self._typings: dict[Hashable, list[Hashable]] = {}
        self.span: Span | None = None
        self.cost = 0
        self.definitions: dict[Var, Stmt] = {}
        self.lengths: dict[Var, Value] = {}
        # The shape, and which part of the payload fills each of its holes.
        self.closure_shapes: dict[Constructor, tuple[Value, list[int]]] = {}
        self._closure_constructors: dict[Hashable, Constructor] = {}
        self._large_constants: dict[Node, Const] = {}
        self._depths: dict[Var, int] = {}
        self._scopes = [Scope(0)]
        self._shared: dict[Hashable, Var] = {}

    # Scopes

    @property
    def scope(self) -> Scope:
        return self._scopes[-1]

    def new_scope(self, loop: bool = False) -> Scope:
        return Scope(self._scopes[-1].depth + loop)

    def inside(self, scope: Scope) -> "Emitter":
        """For a `with` statement, whose body writes into the scope."""
        self._scopes.append(scope)
        return self

    # Spelled out, as `contextmanager` would add a twentieth to the time of specialising.
    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        scope = self._scopes.pop()
        for shared in scope.shared:
            self._shared.pop(shared, None)
        scope.shared.clear()

    @contextmanager
    def new_function(self) -> Iterator[Scope]:
        outer = self._scopes, self._shared, self.span, self.cost
        self._scopes, self._shared = [Scope(0)], {}
        try:
            yield self.scope
        except types.Clash as clash:
            clash.span = clash.span or self.span
            raise
        except RecursionError:
            raise CompileError("calls are nested too deeply here to inline", self.span) from None
        finally:
            self._scopes, self._shared, self.span, self.cost = outer

    def variable(self, type: Type | None = None, name: str = "") -> Var:
        var = Var(name, type or Type())
        if depth := self._scopes[-1].depth:
            self._depths[var] = depth
        return var

    # Statements

    def emit(
        self,
        op: str,
        result_types: Sequence[Type],
        args: list[Atom],
        attr: Any = None,
        blocks: Sequence[Block] = (),
    ) -> list[Var]:
        results = [self.variable(result_type) for result_type in result_types]
        stmt = Stmt(op, results, args, attr, blocks, self.span)
        self._scopes[-1].stmts.append(stmt)
        self.cost += _COSTS.get(op, 1)
        if results:
            self.definitions[results[0]] = stmt
        return list(results)

    def pure(self, op: str, result_type: Type, args: list[Atom], attr: Any = None) -> Var:
        identity = (op, attr, *[a if type(a) is Var else _constant_key(a) for a in args])
        result = self._shared.get(identity)
        if result is None:
            result = self._shared[identity] = self.variable(result_type)
            stmt = self.definitions[result] = Stmt(op, [result], args, attr, (), self.span)
            scope = self._scopes[-1]
            scope.stmts.append(stmt)
            scope.shared.append(identity)
            self.cost += 1
        elif result.type is not result_type:
            unify(result.type, result_type)
        return result

    def primitive(self, name: str, values: Sequence[Value], attr: Any = None) -> Value:
        args = [value if type(value) is Var else self.reify(value) for value in values]
        if scalars := _ON_SCALARS.get(name):  # most statements, so worth a short cut
            for arg, scalar in zip(args, scalars, strict=False):
                if (given := type_of(arg)) is not scalar:
                    unify(given, scalar)
            return self.pure(name, scalars[-1], args, attr)
        primitive = PRIMITIVES[name]
        item = Type()
        # Results share their arguments' class, except where they are copies of another kind.
        containers: dict[str, Type] = {"a": item}

        def letter_type(letter: str) -> Type:
            if letter in SCALAR_LETTERS:
                return SCALAR[SCALAR_LETTERS[letter]]
            if letter in SEQUENCE_LETTERS:
                return Type(SEQUENCE, {ITEM: SCALAR[SEQUENCE_LETTERS[letter]]})
            if letter not in containers:
                containers[letter] = Type(CONTAINER_LETTERS[letter], {ITEM: item})
            return containers[letter]

        for letter, arg in zip(primitive.params, args, strict=True):
            unify(type_of(arg), letter_type(letter))
        if not primitive.result:
            self.emit(name, [], args, attr)
            return UNIT
        if primitive.effects & ~FAULT:
            return self.emit(name, [letter_type(primitive.result)], args, attr)[0]
        return self.pure(name, letter_type(primitive.result), args, attr)

    def project(self, record: Value, label: str) -> Value:
        if type(record) is Node:
            return record.parts[record.tag.index(label)]  # type: ignore[no-any-return]
        assert type(record) is Var
        return self.pure("project", record.type.part(RECORD, label), [record], label)

    def fail(self, message: Value) -> Diverged:
        text = self.reify(message)
        unify(type_of(text).part(SEQUENCE), SCALAR[types.CHAR])
        self.emit("fail", [], [text])
        return Diverged()

    def close_diverged(self, scope: Scope, result_types: Sequence[Type]) -> list[Atom]:
        """Lets the `fail` that ends a scope stand for the results that it never gives."""
        scope.stmts[-1].results = [Var("", result_type) for result_type in result_types]
        return list(scope.stmts[-1].results)

    # Values

    def reify(self, value: Value) -> Atom:
        """The atom that holds a value at run time."""
        if type(value) is Var:
            return value
        if type(value) is not Node:
            return Const(value, SCALAR[SCALAR_KINDS[type(value)]])
        if value.size > _WIDEST_RECORD and _is_too_wide(value):
            message = f"a record here has over {_WIDEST_RECORD:,} fields in all; use a sequence"
            raise CompileError(message, self.span)
        if value.constant:
            return self._constant(value)
        if value.kind == CLOSURE:
            value = self._closure_as_variant(value)
            if value.constant:
                return self._constant(value)
        if value.kind == RECORD:
            fields = [self.reify(part) for part in value.parts]
            record = Type(
                RECORD, dict(zip(value.tag, map(type_of, fields), strict=True)), complete=True
            )
            return self.emit("record", [record], fields, value.tag)[0]
        return self._shared.get(value) or self._allocate(value)

    def _allocate(self, node: Node) -> Var:
        """Builds an aggregate at run time, outside every loop that it does not depend on."""
        depth = self._depth(node)
        outer = self._scopes
        self._scopes = [scope for scope in outer if scope.depth <= depth]
        parts = [self.reify(part) for part in node.parts]
        if node.kind == VARIANT:
            variant = Type(VARIANT, {node.tag: type_of(parts[0])})
            (result,) = self.emit("construct", [variant], parts, node.tag)
        else:
            for part in parts[1:]:
                unify(type_of(parts[0]), type_of(part))
            (result,) = self.emit("sequence", [Type(SEQUENCE, {ITEM: type_of(parts[0])})], parts)
            self.lengths[result] = len(parts)
        self._shared[node] = result
        self.scope.shared.append(node)
        self._scopes = outer
        return result

    def _depth(self, value: Value) -> int:
        if type(value) is Var:
            return self._depths.get(value, 0)
        if type(value) is not Node or value.constant or not self.scope.depth:
            return 0
        if value.size > 256:
            return self.scope.depth
        return max(map(self._depth, value.parts), default=0)

    def _closure_as_variant(self, closure: Node) -> Node:
        shape = shapes.exact(closure)
        leaves = list(shapes.leaves(shape, closure))
        captured = {id(leaf): leaf for leaf in leaves}
        numbers = {identity: number for number, identity in enumerate(captured)}
        positions = [numbers[id(leaf)] for leaf in leaves]
        identity: Hashable = (shapes.key(shape), *positions)
        if self.wary:
            typing = [types.fingerprint(type_of(self.reify(leaf))) for leaf in captured.values()]
            typings = self._typings.setdefault(identity, [])
            if tuple(typing) not in typings and len(typings) < _MOST_TYPINGS:
                typings.append(tuple(typing))
            identity = (identity, tuple(typing) if tuple(typing) in typings else None)
        if identity not in self._closure_constructors:
            name = f"Closure{len(self._closure_constructors)}"
            # Constructors from earlier rounds of specialising are still in the program.
            constructor = Constructor(name, FUNCTION_TYPE, f"closure:{next(_closure_numbers)}")
            self._closure_constructors[identity] = constructor
            self.closure_shapes[constructor] = shape, positions
        return Node(
            VARIANT, self._closure_constructors[identity], (make_tuple(list(captured.values())),)
        )

    def _constant(self, node: Node) -> Const:
        """The atom for a constant aggregate.

        Each use of a small one has its own type, since `[]` and `None ()` have many.
        """
        constant = self._large_constants.get(node)
        if constant is None:
            constant = Const(node, Type())
            _describe(constant.type, node, set())
            if node.size > 64:
                self._large_constants[node] = constant
        return constant


def _is_too_wide(node: Node) -> bool:
    fields: list[Value] = [node]
    for field in fields:
        if type(field) is Node and field.kind == RECORD:
            fields += field.parts
            if len(fields) > _WIDEST_RECORD:
                return True
    return False


def _constant_key(atom: Atom) -> Hashable:
    """A key for comparing constants.

    Those that may have many types, such as `[]` and `None ()`, are never the same.
    """
    assert isinstance(atom, Const)
    if type(atom.value) is Node and any(
        part.kind in (VARIANT, types.UNKNOWN) for part in atom.type.reachable()
    ):
        return atom
    return shapes.key(atom.value)


def _describe(type_: Type, value: Value, seen: set[tuple[Type, Node]]) -> None:
    """Makes the type one that the constant has."""
    if type(value) is not Node:
        if type_ is not (scalar := SCALAR[SCALAR_KINDS[type(value)]]):
            unify(type_, scalar)
        return
    if value.size > 64:
        if (type_.find(), value) in seen:
            return
        seen.add((type_.find(), value))
    if value.kind == RECORD:
        if type_.kind != RECORD or len(type_.parts) != len(value.tag):
            unify(type_, Type(RECORD, {label: Type() for label in value.tag}, complete=True))
        for label, part in zip(value.tag, value.parts, strict=True):
            _describe(type_.part(RECORD, label), part, seen)
    elif value.kind == VARIANT:
        _describe(type_.part(VARIANT, value.tag), value.parts[0], seen)
    else:
        item = type_.part(SEQUENCE)
        if value.tag is not None:
            unify(item, SCALAR[value.tag])
        # One number tells as much as all those of its kind.
        for part in {p if type(p) is Node else type(p): p for p in value.parts}.values():
            _describe(item.find(), part, seen)

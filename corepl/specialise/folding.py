"""Primitives on values that are partly known."""

from typing import Any

from corepl.core.ir import Var
from corepl.core.link_forms import LinkForms
from corepl.core.primitives import LOOSE, PRIMITIVES
from corepl.core.types import BOOL, SCALAR, SEQUENCE, VARIANT, Constructor
from corepl.core.values import UNIT, Node, Value, make_string
from corepl.specialise import shapes
from corepl.specialise.control import Control
from corepl.specialise.emitter import Emitter

# The operand that changes nothing, and whether it commutes.
_NEUTRAL: dict[str, tuple[Any, bool]] = {
    "addi": (0, True),
    "subi": (0, False),
    "muli": (1, True),
    "divi": (1, False),
    "mulf": (1.0, True),
    "mulAnyOrder": (1.0, True),
    "addAnyOrder": (0.0, True),
    "divf": (1.0, False),
}
_LOOSELY_NEUTRAL = _NEUTRAL | {"addf": (0.0, True), "subf": (0.0, False)}
_INVERSES = {"log": "exp", "exp": "log"}
# Joining longer known sequences would make repeated joins quadratic.
_LONGEST_JOINED = 256
_MOST_CHOICES = 8


def _sequence(parts: tuple[Value, ...], like: Node | None = None) -> Node:
    return Node(SEQUENCE, like.tag if like else None, parts)


class Folding:
    def __init__(self, emitter: Emitter, control: Control) -> None:
        self.emitter, self.control = emitter, control

    def is_case(self, variant: Value, constructor: Constructor) -> Value:
        if type(variant) is Node:
            return bool(variant.tag == constructor)
        assert type(variant) is Var
        return self.emitter.pure("is", SCALAR[BOOL], [variant], constructor)

    def payload(self, variant: Value, constructor: Constructor) -> Value:
        if type(variant) is Node:
            if variant.tag != constructor:
                raise self.emitter.fail(make_string("no value can reach this point"))
            return variant.parts[0]
        assert type(variant) is Var
        payload = variant.type.part(VARIANT, constructor)
        return self.emitter.pure("payload", payload, [variant], constructor)

    def primitive(self, name: str, args: list[Value], attr: Any = None) -> Value:
        fold = PRIMITIVES[name].fold
        if fold is None:
            special = getattr(self, f"_{name}", None)
            folded = special(*args) if special else None
        elif type(args[0]) is Var or type(args[-1]) is Var:
            folded = self._simplified(name, args, attr == LOOSE)
        else:
            try:
                folded = fold(*args)
            except (ArithmeticError, ValueError):
                folded = None
        return self.emitter.primitive(name, args, attr) if folded is None else folded

    def _simplified(self, name: str, args: list[Value], loose: bool) -> Value | None:
        neutral, commutes = (_LOOSELY_NEUTRAL if loose else _NEUTRAL).get(name, (None, False))
        if args[-1] == neutral:
            return args[0]
        if commutes and args[0] == neutral:
            return args[1]
        if name == "pow" and args[1] == 2.0:
            return self.primitive("mulf", [args[0], args[0]])
        if loose and name in _INVERSES and type(args[0]) is Var:
            inner = self.emitter.definitions.get(args[0])
            if inner is not None and inner.op == _INVERSES[name] and type(inner.args[0]) is Var:
                return inner.args[0]
        return None

    def _length(self, sequence: Value) -> Value | None:
        if type(sequence) is Node:
            return len(sequence.parts)
        assert type(sequence) is Var
        return self.emitter.lengths.get(sequence)

    def _get(self, sequence: Value, index: Value) -> Value | None:
        length = self._length(sequence)
        if type(index) is int and type(length) is int and 0 <= index < length:
            return self.primitive("itemAt", [sequence, index])
        if type(index) is Var and self._is_few(sequence):
            assert type(length) is int
            # `get` on as many units checks the index, with the usual message.
            self.emitter.primitive("get", [_sequence((UNIT,) * length), index])
            return self._itemAt(sequence, index)
        return self._row_of("get", sequence, index)

    def _itemAt(self, sequence: Value, index: Value) -> Value | None:
        if type(sequence) is Node and type(index) is int:
            if not 0 <= index < len(sequence.parts):
                raise self.emitter.fail(make_string("no value can reach this point"))
            return sequence.parts[index]
        if type(index) is Var and type(sequence) is Node and self._is_few(sequence):
            return self.control.choose(index, sequence.parts)
        return self._row_of("itemAt", sequence, index)

    def _is_few(self, sequence: Value) -> bool:
        return (
            type(sequence) is Node
            and not sequence.constant
            and len(sequence.parts) <= _MOST_CHOICES
            and sequence.size <= 4 * _MOST_CHOICES
        )

    def _row_of(self, name: str, table: Value, index: Value) -> Value:
        """Keeps the length that all rows of a known table have."""
        row = self.emitter.primitive(name, [table, index])
        if type(table) is Node and table.parts and type(row) is Var and row.type.kind == SEQUENCE:
            lengths = set(map(self._length, table.parts))
            if len(lengths) == 1 and type(length := lengths.pop()) is int:
                self.emitter.lengths[row] = length
        return row

    def _slice(self, sequence: Value, start: Value, count: Value) -> Value | None:
        if type(sequence) is Node and type(start) is int and type(count) is int:
            return _sequence(sequence.parts[start : start + count], sequence)
        part = self.emitter.primitive("slice", [sequence, start, count])
        assert type(part) is Var
        self.emitter.lengths[part] = count
        return part

    def _cons(self, item: Value, rest: Value) -> Value | None:
        return self._concat(_sequence((item,)), rest) if type(rest) is Node else None

    def _snoc(self, rest: Value, item: Value) -> Value | None:
        return self._concat(rest, _sequence((item,))) if type(rest) is Node else None

    def _concat(self, left: Value, right: Value) -> Value | None:
        if type(left) is Node and type(right) is Node:
            if len(left.parts) + len(right.parts) <= _LONGEST_JOINED:
                return _sequence(left.parts + right.parts, left if left.tag else right)
        elif self._length(left) == 0:
            return right
        elif self._length(right) == 0:
            return left
        elif type(left) is Node and len(left.parts) == 1:
            return self.emitter.primitive("cons", [left.parts[0], right])
        elif type(right) is Node and len(right.parts) == 1:
            return self.emitter.primitive("snoc", [left, right.parts[0]])
        return None

    def _recall(self, sequence: Value) -> Value | None:
        return float("nan") if self._is_in_registers(sequence) else None

    def _remember(self, sequence: Value, _: Value) -> Value | None:
        return UNIT if self._is_in_registers(sequence) else None

    def _is_in_registers(self, sequence: Value) -> bool:
        return type(sequence) is Node and len(sequence.parts) <= shapes.SHORT

    def _isLinked(self, p: Value) -> Value:
        return type(p) is Var and LinkForms(self.emitter.definitions).of(p) is not None

    def _weight(self, amount: Value) -> Value | None:
        return UNIT if amount == 0.0 else None

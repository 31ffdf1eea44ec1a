"""Checks patterns, and brings the names that they bind into scope."""

from corepl.checker import types
from corepl.checker.constructs import CALCULUS, CONSTRUCTS
from corepl.checker.context import Context
from corepl.checker.scope import Binding
from corepl.checker.types import Type
from corepl.core.ir import Char
from corepl.syntax import tree

_LITERAL_TYPES = {
    int: types.INT,
    float: types.FLOAT,
    bool: types.BOOL,
    Char: types.CHAR,
    str: types.STRING,
}
_SUBJECT = " (the type of the value being matched)"

# For each name, its type and the places that bind it. None stands for "not on every path".
_Bound = dict[str, tuple[Type | None, list[tree.Binder]]]


def literal_type(literal: tree.Literal) -> Type:
    return _LITERAL_TYPES[type(literal.value)]


def bind(context: Context, binder: tree.Binder, type: Type | None) -> Binding:
    binding = context.facts.bindings[binder] = Binding(binder.name or "", type)
    if binder.name in CONSTRUCTS and binder.name not in CALCULUS and context.library_file is None:
        message = (
            f"`{binder.name}` is part of the language and cannot be bound; choose another name"
        )
        raise context.error(message, binder)
    if binder.name is not None:
        context.scope.define(context.scope.values, binder.name, binding)
    return binding


def bind_pattern(context: Context, pattern: tree.Pattern, subject: Type) -> None:
    bound: _Bound = {}
    _check(context, pattern, subject, bound)
    for type, binders in bound.values():
        binding = bind(context, binders[0], type)
        context.facts.bindings.update(dict.fromkeys(binders, binding))


def _note(context: Context, bound: _Bound, type: Type | None, binders: list[tree.Binder]) -> None:
    name = binders[0].name
    if name in bound:
        raise context.error(f"`{name}` appears twice in this pattern", binders[0])
    if name is not None:
        bound[name] = type, binders


def _check(context: Context, pattern: tree.Pattern, subject: Type, bound: _Bound) -> None:
    match pattern:
        case tree.Binder():
            _note(context, bound, subject, [pattern])
        case tree.Literal():
            context.unify(subject, literal_type(pattern), pattern, _SUBJECT)
        case tree.ConstructorPattern(name=name):
            if name not in context.scope.constructors:
                raise context.unknown("constructor", name, context.scope.constructors, pattern)
            payload, variant = context.constructor(pattern).parts.values()
            context.unify(subject, variant, pattern, _SUBJECT)
            _check(context, pattern.payload, payload, bound)
        case tree.RecordPattern(fields=fields):
            parts = {field.label: context.fresh() for field in fields}
            # `{}` asks for no field, so any record has it; but it says that an unknown type is ().
            if parts or subject.find().head == types.RECORD or subject.find().parts:
                wanted = Type(types.VARIABLE, dict(parts), context.level)
            else:
                wanted = types.UNIT
            context.unify(subject, wanted, pattern, _SUBJECT)
            for field in fields:
                _check(context, field.value, parts[field.label], bound)
        case tree.SequencePattern(prefix=prefix, middle=middle, suffix=suffix):
            item = context.fresh()
            context.unify(subject, types.sequence(item), pattern, _SUBJECT)
            for inner in prefix + suffix:
                _check(context, inner, item, bound)
            if middle is not None:
                _check(context, middle, subject, bound)
        case tree.BothPattern(left=left, right=right):
            _check(context, left, subject, bound)
            _check(context, right, subject, bound)
        case tree.EitherPattern():
            _check_either(context, pattern, subject, bound)
        case tree.NotPattern(pattern=inner):
            _check(context, inner, subject, {})


def _check_either(
    context: Context, pattern: tree.EitherPattern, subject: Type, bound: _Bound
) -> None:
    left: _Bound = {}
    right: _Bound = {}
    _check(context, pattern.left, subject, left)
    _check(context, pattern.right, subject, right)
    for name in left | right:
        left_type, left_binders = left.get(name, (None, []))
        right_type, right_binders = right.get(name, (None, []))
        if left_type and right_type:
            context.unify(left_type, right_type, right_binders[0], " (as on the left of `|`)")
        _note(context, bound, left_type and right_type, left_binders + right_binders)

"""Builds the tree as the parser reduces. A rule's function gets its offsets, then its parts."""

from collections.abc import Iterable
from typing import Any, TypeVar

from corepl.core.ir import Char
from corepl.core.notation import COMPARISONS, PRECEDENCE, RIGHT_ASSOCIATIVE
from corepl.syntax import tree
from corepl.syntax.tree import Binder, Expression, Field, Malformed, Pattern, TypeSyntax

T = TypeVar("T")

# An operand or operator with its offsets, which for an operand include its parentheses.
Term = tuple[int, int, Any]

include = tree.Include
let = tree.Let
effect = tree.Effect
utest = tree.Utest
binder = tree.Binder
steps = tree.Steps
function = tree.Lambda
conditional = tree.If
case = tree.Case
name = tree.Name
upper = tree.Upper
literal = tree.Literal
never = tree.Never
projection = tree.Projection
field = tree.Field
either_pattern = tree.EitherPattern
both_pattern = tree.BothPattern
not_pattern = tree.NotPattern
constructor_pattern = tree.ConstructorPattern
all_type = tree.AllType
function_type = tree.FunctionType
variable_type = tree.VariableType
sequence_type = tree.SequenceType


def file(start: int, end: int, *parts: Any) -> tuple[Any, ...]:
    return parts


def absent(start: int, end: int) -> None:
    return None


def no_items(start: int, end: int) -> list[Any]:
    return []


def one_item(start: int, end: int, *items: T) -> list[T]:
    return list(items)


two_items = one_item


def more_items(start: int, end: int, items: list[T], *more: T) -> list[T]:
    items += more
    return items


def _distinct(fields: Iterable[Field[T]]) -> list[Field[T]]:
    by_label: dict[str, Field[T]] = {}
    for entry in fields:
        if by_label.setdefault(entry.label, entry) is not entry:
            raise Malformed(f"the field `{entry.label}` appears twice", entry.start, entry.end)
    return list(by_label.values())


def _numbered(first: Any, rest: Iterable[Any]) -> list[Field[Any]]:
    return [Field(item.start, item.end, str(i), item) for i, item in enumerate((first, *rest))]


# Declarations


def wildcard(start: int, end: int) -> Binder:
    return Binder(start, end, None)


def recursive(start: int, end: int, functions: list[tree.Let]) -> tree.Recursive:
    for definition in functions:
        if not isinstance(definition.value, tree.Lambda):
            message = "`recursive` defines only functions: expected `lam`"
            raise Malformed(message, definition.value.start, definition.value.end)
    return tree.Recursive(start, end, functions)


def alias(
    start: int, end: int, new: Binder, parameters: list[str], definition: TypeSyntax | None = None
) -> tree.TypeDeclaration:
    return tree.TypeDeclaration(new.start, new.end, str(new.name), parameters, definition)


variant = alias


def constructor(start: int, end: int, new: Binder, type: TypeSyntax) -> tree.ConstructorDeclaration:
    return tree.ConstructorDeclaration(new.start, new.end, str(new.name), type)


def external(
    start: int, end: int, new: Binder, effect: None, type: TypeSyntax
) -> tree.ExternalDeclaration:
    return tree.ExternalDeclaration(start, end, new, type)


# Expressions


def constant_function(start: int, end: int, body: Expression) -> tree.Lambda:
    return tree.Lambda(start, end, Binder(start, end, None), None, body)


def match(
    start: int,
    end: int,
    subject: Expression,
    pattern: Pattern,
    body: Expression,
    otherwise: Expression | None = None,
) -> tree.Match:
    only_case = tree.Case(pattern.start, body.end, pattern, body)
    return tree.Match(start, end, subject, [only_case], otherwise)


def switch(start: int, end: int, subject: Expression, cases: list[tree.Case]) -> tree.Match:
    return tree.Match(start, end, subject, cases, None)


def term(start: int, end: int, value: Any) -> Term:
    return start, end, value


def minus(start: int, end: int) -> Term:
    return start, end, "-"


def concatenation(start: int, end: int) -> Term:
    return start, end, "++"


def operation(start: int, end: int, pending: list[Term], last: Term) -> Expression:
    """`pending` alternates operands and operators."""
    operands: list[Term] = []
    operators: list[str] = []

    def combine() -> None:
        (_, stop, right), (first, _, left) = operands.pop(), operands.pop()
        operands.append((first, stop, tree.Operation(first, stop, operators.pop(), [left, right])))

    for operand, (at, after, operator) in zip(pending[::2], pending[1::2], strict=True):
        operands.append(operand)
        yields_to = PRECEDENCE[operator] + (operator in RIGHT_ASSOCIATIVE)
        while operators and PRECEDENCE[operators[-1]] >= yields_to:
            if operator in COMPARISONS and operators[-1] in COMPARISONS:
                raise Malformed("comparisons do not chain; write `a < b && b < c`", at, after)
            combine()
        operators.append(operator)
    operands.append(last)
    while operators:
        combine()
    result: Expression = operands[0][2]
    return result


def negation(start: int, end: int, operand: Expression) -> tree.Operation:
    return tree.Operation(start, end, "-", [operand])


def inversion(start: int, end: int, operand: Expression) -> tree.Operation:
    return tree.Operation(start, end, "!", [operand])


def application(start: int, end: int, atoms: list[Expression]) -> tree.Application:
    head = atoms[0]
    if isinstance(head, tree.Application):
        head.arguments += atoms[1:]
        return tree.Application(start, end, head.function, head.arguments)
    return tree.Application(start, end, head, atoms[1:])


def character(start: int, end: int, value: str) -> tree.Literal:
    return tree.Literal(start, end, Char(value))


def true(start: int, end: int) -> tree.Literal:
    return tree.Literal(start, end, True)


def false(start: int, end: int) -> tree.Literal:
    return tree.Literal(start, end, False)


def sequence(start: int, end: int, items: Iterable[Expression] = ()) -> tree.Sequence:
    return tree.Sequence(start, end, list(items))


def record(start: int, end: int, fields: Iterable[Field[Expression]] = ()) -> tree.Record:
    return tree.Record(start, end, _distinct(fields))


def tuple_(start: int, end: int, first: Expression, rest: Iterable[Expression] = ()) -> tree.Record:
    return tree.Record(start, end, _numbered(first, rest))


def update(start: int, end: int, old: Expression, fields: list[Field[Expression]]) -> tree.Update:
    return tree.Update(start, end, old, _distinct(fields))


# Patterns


def float_pattern(start: int, end: int, value: float) -> Pattern:
    raise Malformed("a Float cannot be a pattern; compare it with `==`", start, end)


def characters(start: int, end: int, text: str) -> list[Pattern]:
    return [character(start, end, letter) for letter in text]


def sequence_pattern(
    start: int,
    end: int,
    prefix: list[Pattern],
    middle: Binder | None = None,
    suffix: Iterable[Pattern] = (),
) -> Pattern:
    return tree.SequencePattern(start, end, prefix, middle, list(suffix))


def suffix_pattern(start: int, end: int, middle: Binder, suffix: list[Pattern]) -> Pattern:
    return tree.SequencePattern(start, end, [], middle, suffix)


def record_pattern(start: int, end: int, fields: Iterable[Field[Pattern]] = ()) -> Pattern:
    return tree.RecordPattern(start, end, _distinct(fields))


def tuple_pattern(start: int, end: int, first: Pattern, rest: Iterable[Pattern] = ()) -> Pattern:
    return tree.RecordPattern(start, end, _numbered(first, rest))


# Types


def named_type(start: int, end: int, name: str) -> TypeSyntax:
    return tree.NamedType(start, end, name, [])


def applied_type(start: int, end: int, atoms: list[TypeSyntax]) -> TypeSyntax:
    parts: list[TypeSyntax] = []
    for atom in atoms:
        match parts[-1:], atom:
            case [tree.NamedType(name="Tensor", arguments=[]) as tensor], tree.SequenceType():
                parts[-1] = tree.NamedType(tensor.start, atom.end, "Tensor", [atom.item])
            case _:
                parts.append(atom)
    head, *arguments = parts
    if not arguments:
        return head
    if not isinstance(head, tree.NamedType):
        raise Malformed("only a named type takes arguments; is a `->` missing?", start, end)
    return tree.NamedType(start, end, head.name, head.arguments + arguments)


def record_type(start: int, end: int, fields: Iterable[Field[TypeSyntax]] = ()) -> TypeSyntax:
    return tree.RecordType(start, end, _distinct(fields))


def tuple_type(
    start: int, end: int, first: TypeSyntax, rest: Iterable[TypeSyntax] = ()
) -> TypeSyntax:
    return tree.RecordType(start, end, _numbered(first, rest))

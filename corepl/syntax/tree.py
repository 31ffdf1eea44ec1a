"""The syntax tree. Nodes are compared and hashed by identity."""

from dataclasses import dataclass
from typing import Generic, TypeVar, dataclass_transform

from corepl.errors import Source

T = TypeVar("T")


@dataclass_transform(eq_default=False)
def node(cls: type[T]) -> type[T]:
    return dataclass(slots=True, eq=False, repr=False)(cls)


class Malformed(Exception):
    """A syntax error between two offsets, raised where the source is not at hand."""

    def __init__(self, message: str, start: int, end: int) -> None:
        self.message, self.start, self.end = message, start, end


@node
class Node:
    start: int
    end: int


@node
class Field(Node, Generic[T]):
    label: str
    value: T


# Types


@node
class NamedType(Node):
    name: str
    arguments: "list[TypeSyntax]"


@node
class VariableType(Node):
    name: str


@node
class SequenceType(Node):
    item: "TypeSyntax"


@node
class RecordType(Node):
    fields: "list[Field[TypeSyntax]]"


@node
class FunctionType(Node):
    parameter: "TypeSyntax"
    result: "TypeSyntax"


@node
class AllType(Node):
    variable: str
    body: "TypeSyntax"


TypeSyntax = NamedType | VariableType | SequenceType | RecordType | FunctionType | AllType


# Patterns


@node
class Binder(Node):
    """A name being bound, or None for `_`."""

    name: str | None


@node
class Literal(Node):
    """A literal. A `str` is a string, unless it is a `corepl.core.ir.Char`."""

    value: int | float | bool | str


@node
class ConstructorPattern(Node):
    name: str
    payload: "Pattern"


@node
class RecordPattern(Node):
    fields: "list[Field[Pattern]]"


@node
class SequencePattern(Node):
    """A pattern for a sequence. Without a `middle`, the sequence is exactly the prefix."""

    prefix: "list[Pattern]"
    middle: Binder | None
    suffix: "list[Pattern]"


@node
class BothPattern(Node):
    left: "Pattern"
    right: "Pattern"


@node
class EitherPattern(Node):
    left: "Pattern"
    right: "Pattern"


@node
class NotPattern(Node):
    pattern: "Pattern"


Pattern = (
    Binder
    | Literal
    | ConstructorPattern
    | RecordPattern
    | SequencePattern
    | BothPattern
    | EitherPattern
    | NotPattern
)


# Expressions


@node
class Name(Node):
    name: str


@node
class Upper(Node):
    """A constructor, a distribution family or an inference method."""

    name: str


@node
class Never(Node):
    pass


@node
class Application(Node):
    function: "Expression"
    arguments: "list[Expression]"


@node
class Operation(Node):
    """A use of an operator. A prefix one has one operand, and an infix one two."""

    operator: str
    operands: "list[Expression]"


@node
class Lambda(Node):
    parameter: Binder
    annotation: TypeSyntax | None
    body: "Expression"


@node
class If(Node):
    condition: "Expression"
    then: "Expression"
    otherwise: "Expression"


@node
class Case(Node):
    pattern: Pattern
    body: "Expression"


@node
class Match(Node):
    """Either form of `match`, or a `switch`."""

    subject: "Expression"
    cases: list[Case]
    otherwise: "Expression | None"


@node
class Sequence(Node):
    items: "list[Expression]"


@node
class Record(Node):
    fields: "list[Field[Expression]]"


@node
class Update(Node):
    record: "Expression"
    fields: "list[Field[Expression]]"


@node
class Projection(Node):
    record: "Expression"
    label: str


@node
class Steps(Node):
    """A run of `... in` and `...;`, kept flat, and the expression that ends it."""

    steps: "list[Step]"
    result: "Expression"


Expression = (
    Literal
    | Name
    | Upper
    | Never
    | Application
    | Operation
    | Lambda
    | If
    | Match
    | Sequence
    | Record
    | Update
    | Projection
    | Steps
)


# Declarations


@node
class Let(Node):
    binder: Binder
    annotation: TypeSyntax | None
    value: Expression


@node
class Recursive(Node):
    functions: list[Let]


@node
class TypeDeclaration(Node):
    """A declaration of a type: an alias if it has a `definition`, else a new open variant."""

    name: str
    parameters: list[str]
    definition: TypeSyntax | None


@node
class ConstructorDeclaration(Node):
    name: str
    type: TypeSyntax


@node
class ExternalDeclaration(Node):
    binder: Binder
    type: TypeSyntax


@node
class Utest(Node):
    left: Expression
    right: Expression
    using: Expression | None
    report: Expression | None


@node
class Effect(Node):
    value: Expression


Step = (
    Let
    | Recursive
    | TypeDeclaration
    | ConstructorDeclaration
    | ExternalDeclaration
    | Utest
    | Effect
)


@node
class Include(Node):
    path: str


@node
class File:
    """A parsed file. Offsets count in `source`, which has no byte-order mark and no CRLF."""

    source: Source
    includes: list[Include]
    declarations: list[Step]
    body: Expression | None

"""Source-level types, with unification and let-polymorphism by levels.

A variable's level counts the `let`s whose right side it was made in. Any other type's level is at
least that of every variable inside it, so a walk can skip the parts that cannot concern it.
"""

from typing import Any

VARIABLE = "?"  # its parts are fields that it must have, which gives row polymorphism
NUMBER = "?number"  # Int or Float, not yet known; never generalised
RIGID = "?rigid"  # bound by `all`
FUNCTION, SEQUENCE, RECORD = "->", "[]", "{}"
GROUND, GENERIC = -1, 1 << 30
MAX_TYPE_SIZE = 20_000


class Type:
    """A source-level type.

    `head` is one of the constants above, or the identity of a declared type.
    """

    __slots__ = ("head", "level", "link", "name", "parts")

    def __init__(self, head: str, parts: "dict[Any, Type]", level: int, name: str = "") -> None:
        self.head = head
        self.parts = parts
        self.level = level
        self.name = name
        self.link: Type | None = None

    def find(self) -> "Type":
        if self.link is None:
            return self
        self.link = self.link.find()
        return self.link

    def __reduce__(self) -> tuple[Any, ...]:
        root = self.find()
        if root is not self:
            return Type.find, (root,)
        return Type, (self.head, self.parts, self.level, self.name)


class Mismatch(Exception):
    """Raised when two types cannot be unified.

    The argument, if any, says more than showing them does.
    """


class TooLarge(Exception):
    pass


def compound(head: str, parts: dict[Any, Type], name: str = "") -> Type:
    level = GROUND
    for part in parts.values():
        level = max(level, part.find().level)
    return Type(head, parts, level, name)


def named(name: str, *arguments: Type) -> Type:
    return compound(name, dict(enumerate(arguments)), name)


def variable(level: int) -> Type:
    return Type(VARIABLE, {}, level)


def function(parameter: Type, result: Type) -> Type:
    return compound(FUNCTION, {0: parameter, 1: result})


def sequence(item: Type) -> Type:
    return compound(SEQUENCE, {0: item})


INT, FLOAT, BOOL, CHAR = named("Int"), named("Float"), named("Bool"), named("Char")
STRING = sequence(CHAR)
UNIT = compound(RECORD, {})


def unify(expected: Type, found: Type, done: set[tuple[Type, Type]] | None = None) -> None:
    expected, found = expected.find(), found.find()
    if expected is found:
        return
    if found.head == VARIABLE:
        _bind(found, expected)
    elif expected.head == VARIABLE:
        _bind(expected, found)
    elif NUMBER in (expected.head, found.head):
        number, other = (found, expected) if found.head == NUMBER else (expected, found)
        if other.head not in (NUMBER, INT.head, FLOAT.head):
            raise Mismatch
        number.link = other
    elif expected.head != found.head or expected.head == RIGID:
        raise Mismatch
    elif expected.parts.keys() != found.parts.keys():
        raise Mismatch(_field_difference(expected, found))
    elif expected.parts:
        # Types share parts, so without `done` this could take exponential time.
        done = done or set()
        if (expected, found) not in done:
            done.add((expected, found))
            for key, part in expected.parts.items():
                unify(part, found.parts[key], done)


def look_alike(first: Type, second: Type) -> bool:
    """Whether they may be one type, as far as their outermost forms show."""
    first, second = first.find(), second.find()
    heads = {first.head, second.head}
    if VARIABLE in heads or (NUMBER in heads and heads <= {NUMBER, INT.head, FLOAT.head}):
        return True
    return len(heads) == 1 and first.parts.keys() == second.parts.keys()


def _field_difference(expected: Type, found: Type) -> str:
    missing = [label for label in expected.parts if label not in found.parts]
    extra = [label for label in found.parts if label not in expected.parts]
    if not expected.parts or not found.parts or (missing + extra)[0].isdigit():
        return ""
    notes = [f"the field `{label}` is missing" for label in missing[:1]]
    return " and ".join(notes + [f"the field `{label}` is not expected" for label in extra[:1]])


def _bind(unknown: Type, other: Type) -> None:
    _admit(other, unknown, set())
    if unknown.parts and other.head not in (VARIABLE, RECORD):
        raise Mismatch
    for label, part in unknown.parts.items():
        if label in other.parts:
            unify(part, other.parts[label])
        elif other.head == VARIABLE:
            _admit(part, other, set())
            other.parts[label] = part
        else:
            raise Mismatch("" if label.isdigit() else f"the field `{label}` is missing")
    unknown.link = other


def _admit(part: Type, unknown: Type, seen: set[Type]) -> int:
    """Prepares `part` to become a part of `unknown`, and gives its level."""
    part = part.find()
    if part.level < unknown.level or part in seen:
        return part.level
    if part is unknown:
        raise Mismatch("a type cannot contain itself")
    if part.head == RIGID:
        if part.level > unknown.level:
            raise Mismatch(
                f"`{part.name}` stands for any type, so nothing outside can depend on it"
            )
        return part.level
    seen.add(part)
    level = unknown.level if part.head in (VARIABLE, NUMBER) else GROUND
    for inner in part.parts.values():
        level = max(level, _admit(inner, unknown, seen))
    part.level = level
    return level


def generalise(type: Type, level: int, to: int = GENERIC) -> int:
    """Moves the variables deeper than `level` to `to`, and gives the type's own new level."""
    type = type.find()
    if level < type.level < GENERIC:
        highest = to if type.head in (VARIABLE, RIGID) else GROUND
        for part in type.parts.values():
            highest = max(highest, generalise(part, level, to))
        type.level = highest
    return type.level


def instantiate(scheme: Type, level: int, copies: dict[Type, Type] | None = None) -> Type:
    """A fresh instance of a scheme.

    `copies` may give some of the generic variables their values.
    """
    scheme = scheme.find()
    if scheme.level != GENERIC:
        return scheme
    if copies is None:
        copies = {}
    copy = copies.get(scheme)
    if copy is None:
        parts = {key: instantiate(part, level, copies) for key, part in scheme.parts.items()}
        if scheme.head in (VARIABLE, RIGID):
            copy = Type(VARIABLE, parts, level)
        else:
            copy = compound(scheme.head, parts, scheme.name)
        copies[scheme] = copy
        if len(copies) > MAX_TYPE_SIZE:
            raise TooLarge
    return copy

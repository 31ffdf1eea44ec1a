"""Pieces of CorePPL text that know when they need parentheses, and names that do not clash."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from corepl.core.ir import Char
from corepl.core.notation import (
    COMPARISONS,
    ESCAPES,
    KEYWORDS,
    PRECEDENCE,
    RIGHT_ASSOCIATIVE,
    UNSUPPORTED_WORDS,
)

WIDTH = 88
# How tightly a text binds. The infix operators lie between the first two.
OPEN, PREFIXED, APPLIED, ATOM = -1, 10, 11, 12

RESERVED = KEYWORDS | UNSUPPORTED_WORDS.keys()
_SHAPES = {"var": "[a-z_]", "con": "[A-Z]", "type": "[A-Z]", "label": "[A-Za-z_]"}
_ESCAPED = {meaning: f"\\{letter}" for letter, meaning in ESCAPES.items() if letter not in "?'\""}


class Text(NamedTuple):
    text: str
    binds: int = ATOM

    def at(self, least: int) -> str:
        return self.text if self.binds >= least else f"({self.text})"


def applied(function: str, *arguments: Text) -> Text:
    return Text(" ".join([function, *[argument.at(ATOM) for argument in arguments]]), APPLIED)


def prefixed(operator: str, operand: Text) -> Text:
    return Text(operator + operand.at(APPLIED), PREFIXED)


def infix(left: Text, operator: str, right: Text) -> Text:
    level, rightwards = PRECEDENCE[operator], operator in RIGHT_ASSOCIATIVE
    first = left.at(level + (rightwards or operator in COMPARISONS))
    return Text(f"{first} {operator} {right.at(level + (not rightwards))}", level)


def _filled(items: Sequence[str], margin: str) -> str:
    """The items between commas, on as few lines as hold them."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    return f"\n{margin}  ".join([line[:-1] for line in lines]).removesuffix(",")


def sequence(items: Sequence[Text], margin: str = "") -> Text:
    return Text(f"[{_filled([item.text for item in items], margin)}]")


def grouped(items: Sequence[Text], margin: str = "") -> Text:
    """One item as it is, or any other number as a tuple."""
    if len(items) == 1:
        return items[0]
    return Text(f"({_filled([item.text for item in items], margin)})")


def fields(labels: Iterable[str], values: Sequence[Text], sign: str, margin: str = "") -> str:
    pairs = zip(labels, values, strict=True)
    return _filled([f"{spelled('label', key)} {sign} {value.text}" for key, value in pairs], margin)


def record(
    labels: Sequence[str], values: Sequence[Text], sign: str = "=", margin: str = ""
) -> Text:
    """The text of a record or tuple: a value or, with the sign `:`, a type."""
    by_label = dict(zip(labels, values, strict=True))
    if not all(str(index) in by_label for index in range(len(labels))):
        return Text(f"{{{fields(labels, values, sign, margin)}}}")
    if len(values) == 1:
        return Text(f"({values[0].text},)")
    return grouped([by_label[str(index)] for index in range(len(labels))], margin)


def _quoted(text: str, quote: str) -> str:
    return quote + text.translate(str.maketrans(_ESCAPED | {quote: f"\\{quote}"})) + quote


def literal(value: int | float | str) -> Text:
    if isinstance(value, str):
        if all(letter.isprintable() or letter in _ESCAPED for letter in value):
            return Text(_quoted(value, "'" if isinstance(value, Char) else '"'))
        if isinstance(value, Char):
            return Text(f"int2char {ord(value)}", APPLIED)
        return sequence([literal(Char(letter)) for letter in value])
    if value == -math.inf:
        return Text("-inf", PREFIXED)
    digits = repr(value).lower()
    return Text(digits, PREFIXED if digits.startswith("-") else ATOM)


def spelled(kind: str, name: str) -> str:
    """A name as the lexer reads it, quoted if need be.

    `kind` is "var", "con", "type" or "label".
    """
    plain = re.fullmatch(rf"{_SHAPES[kind]}\w*", name, re.ASCII) and name not in RESERVED
    return name if plain else f"#{kind}" + _quoted(name, '"')


class Namer:
    """Gives out each name once; a local one is free again after `forget_locals`."""

    def __init__(self, kind: str, taken: Iterable[str]) -> None:
        self._kind = kind
        self._taken = set(taken)
        self._next: dict[str, int] = {}
        self._locals: dict[str, str] = {}

    def fresh(self, wanted: str, numbered: bool = False, local: bool = False) -> str:
        stem = wanted + "_" * wanted[-1:].isdigit()
        name = wanted
        while name in self._taken or (numbered and name == wanted):
            number = self._next.get(stem, 1 if numbered else 2)
            self._next[stem] = number + 1
            name = f"{stem}{number}"
        self._taken.add(name)
        if local:
            self._locals[name] = stem
        return spelled(self._kind, name)

    def forget_locals(self) -> None:
        while self._locals:
            name, stem = self._locals.popitem()
            self._taken.remove(name)
            self._next.pop(stem, None)

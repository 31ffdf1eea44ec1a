"""Reads the cells of a table as numbers, truth values or text."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "?"})
_SPELLINGS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0"))
SPELLING = {word: pair for pair in _SPELLINGS for word in pair}  # the words for true and false
_NAMES = {".": "point", ",": "comma"}
_SPACES = " \u00a0\u202f\u2009'\u2019"


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping}{_SPACES}]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"(?ai)[+−-]?(?:{digits}(?:e[+−-]?\d+)?|inf|infinity)")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {".": str.maketrans("", "", "," + _SPACES), ",": str.maketrans(",", ".", "." + _SPACES)}


class CellType(NamedTuple):
    kind: str  # "int", "float", "bool", "char" or "string"
    optional: bool

    @property
    def is_text(self) -> bool:
        return self.kind in ("char", "string")

    def __str__(self) -> str:
        return "Option " * self.optional + self.kind.capitalize()


Column = tuple[Sequence[str], CellType]


class BadCell(Exception):
    """Raised for a cell that cannot be read, with its column, its row and the problem."""


def could_be(cell: str, wanted: CellType) -> bool:
    """Whether a cell could be data of the wanted type, rather than a heading or a title."""
    cell = cell.strip().lower()
    if wanted.is_text or cell in MISSING:
        return True
    return cell in SPELLING if wanted.kind == "bool" else bool(_marks(cell))


def _marks(cell: str) -> list[str]:
    """The decimal marks under which this is a number."""
    return [mark for mark, form in _NUMBERS.items() if form.fullmatch(cell)]


def convert(columns: list[Column], delimiter: str) -> list[Any]:
    """Reads the cells of each column as its type. One decimal mark holds for all the columns."""
    numeric = {i: c for i, c in enumerate(columns) if c[1].kind in ("int", "float")}
    mark = _decimal_mark(numeric, delimiter)
    converted = []
    for index, (cells, wanted) in enumerate(columns):
        values = _plain_numbers(cells, wanted, mark) if index in numeric else None
        if values is None:
            meanings = dict.fromkeys(cells)
            for cell in meanings:
                try:
                    meanings[cell] = _read(cell.strip(), wanted, mark)
                except ValueError as error:
                    raise BadCell(index, cells.index(cell), str(error)) from None
            values = list(map(meanings.__getitem__, cells))
        converted.append(values)
    return converted


def _plain_numbers(cells: Sequence[str], wanted: CellType, mark: str) -> Any:
    """Reads a column of plain, finite numbers at once; None if each cell needs a look."""
    if not (joined := "".join(cells)).isascii() or "_" in joined or (mark == "," and "." in joined):
        return None
    texts = (cell.replace(",", ".") for cell in cells) if mark == "," else cells
    with suppress(ValueError, OverflowError):
        parse, dtype = (int, np.int64) if wanted.kind == "int" else (float, np.float64)
        numbers = np.fromiter(map(parse, texts), dtype, len(cells))
        return numbers if np.isfinite(numbers).all() else None
    return None


def _decimal_mark(columns: dict[int, Column], delimiter: str) -> str:
    """The table's decimal mark. A cell that can be read only one way settles those like 1,234."""
    # Semicolons are chosen because the comma is taken by the numbers.
    usual, doubt = "," if delimiter == ";" else ".", None
    for index, (cells, wanted) in columns.items():
        # Whoever writes 850 for a whole number does not pad another to 1.250.
        is_unpadded = delimiter != "," and any(map(str.isdigit, cells))
        for cell in (cell for cell in cells if "," in cell or "." in cell):
            text, is_int = cell.strip(), wanted.kind == "int"
            marks, is_round = _marks(text), text.endswith("000" if is_int else "0")
            if len(marks) == 1 or (marks and is_int and usual not in text and not is_round):
                return marks[0] if len(marks) == 1 else usual
            if marks and not doubt and (usual not in text or is_round and (is_int or is_unpadded)):
                repair = f"{text[:-4] if is_int else text + '0'} or {text[:-4] + text[-3:]}"
                cause = f"the {_NAMES[text[-4]]} may mark decimals or thousands; write {repair}"
                doubt = BadCell(index, cells.index(cell), f"{text!r} is ambiguous, as {cause}")
    if doubt:
        raise doubt
    return usual


def _read(text: str, wanted: CellType, mark: str) -> Any:
    if wanted.optional and (text in ("", "NA") if wanted.is_text else text.lower() in MISSING):
        return None
    if wanted.is_text:
        if wanted.kind == "string" or len(text) == 1:
            return text
    elif text.lower() in MISSING:
        found = repr(text) if text else "an empty cell"
        advice = f"declare it Option {wanted} if it may be missing"
        raise ValueError(f"expected {wanted}, found {found}; {advice}")
    elif wanted.kind == "bool":
        if pair := SPELLING.get(text.lower()):
            return text.lower() == pair[0]
    elif (number := _number(text, wanted.kind, mark)) is not None:
        return number
    elif _marks(text) and mark not in _marks(text):
        raise ValueError(f"found {text!r}, but other cells have a decimal {_NAMES[mark]}")
    raise ValueError(f"expected {wanted}, found {text[:60]!r}")


def _number(text: str, kind: str, mark: str) -> int | float | None:
    if not _NUMBERS[mark].fullmatch(text):
        return None
    text = text.translate(_PLAIN[mark]).replace("−", "-")
    if kind == "float":
        return float(text)
    if not abs(float(text)) <= 2**63 or len(text) > 40:
        return None
    exact = Decimal(text)
    return int(exact) if exact == int(exact) and -(2**63) <= exact < 2**63 else None

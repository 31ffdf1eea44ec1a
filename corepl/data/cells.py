"""Reads the cells of a table as numbers, truth values or text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", ".", "-", "?"})
_SPELLINGS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("1", "0"))
_TRUTHS = {word: word == pair[0] for pair in _SPELLINGS for word in pair}
_NAMES = {".": "point", ",": "comma"}
_SPACES = " \u00a0\u202f\u2009'\u2019"


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping}{_SPACES}]\d{{3}})+"
    digits = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"[+-]?(?:{digits}(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}


class CellType(NamedTuple):
    kind: str  # "int", "float", "bool", "char" or "string"
    optional: bool

    def __str__(self) -> str:
        return "Option " * self.optional + self.kind.capitalize()


class Column(NamedTuple):
    cells: Sequence[str]
    type: CellType


class BadCell(Exception):
    def __init__(self, column: int, row: int, problem: str) -> None:
        self.column, self.row, self.problem = column, row, problem


def _tidy(cell: str) -> str:
    return cell.strip().replace("\u2212", "-")


def could_be(cell: str, kind: str) -> bool:
    """Tells data from a heading or a title."""
    cell = _tidy(cell)
    if kind in ("char", "string") or cell.lower() in MISSING:
        return True
    if kind == "bool":
        return cell.lower() in _TRUTHS
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def spelling(cell: str) -> tuple[str, str] | None:
    """The words for true and false, of which this cell is one."""
    return next((pair for pair in _SPELLINGS if cell.strip().lower() in pair), None)


def convert(columns: list[Column], delimiter: str) -> list[Any]:
    """One decimal mark holds for all the columns."""
    numeric = {i: c for i, c in enumerate(columns) if c.type.kind in ("int", "float")}
    used = "".join("".join(column.cells) for column in numeric.values())
    doubtful = "," in used or (delimiter == ";" and "." in used)
    mark = _decimal_mark(numeric, delimiter) if doubtful else "."
    converted = []
    for index, column in enumerate(columns):
        values = _plain_numbers(column, mark) if index in numeric else None
        if values is None:
            read = _reader(column.type, mark)
            meanings = dict.fromkeys(column.cells)
            for cell in meanings:
                try:
                    meanings[cell] = read(cell)
                except ValueError as error:
                    raise BadCell(index, column.cells.index(cell), str(error)) from None
            values = list(map(meanings.__getitem__, column.cells))
        converted.append(values)
    return converted


def _plain_numbers(column: Column, mark: str) -> Any:
    """The common case, without a look at each cell."""
    joined = "".join(column.cells)
    if not joined.isascii() or "_" in joined or (mark == "," and "." in joined):
        return None
    cells = (cell.replace(",", ".") for cell in column.cells) if mark == "," else column.cells
    with suppress(ValueError, OverflowError):
        parse, dtype = (int, np.int64) if column.type.kind == "int" else (float, np.float64)
        numbers = np.fromiter(map(parse, cells), dtype, len(column.cells))
        return numbers if np.isfinite(numbers).all() else None
    return None


def _decimal_mark(columns: dict[int, Column], delimiter: str) -> str:
    """Some cell that can be read only one way settles how to read those like 1,234."""
    open_cases = []
    for index, column in columns.items():
        for cell in column.cells:
            if "," not in cell and "." not in cell:
                continue
            marks = [mark for mark, form in _NUMBERS.items() if form.fullmatch(_tidy(cell))]
            if len(marks) == 1:
                return marks[0]
            if marks:
                open_cases.append((index, column, cell))
    # Semicolons are chosen because the comma is taken by the numbers.
    usual = "," if delimiter == ";" else "."
    for index, column, cell in open_cases:
        used, other = (",", ".") if "," in cell else (".", ",")
        if used != usual and column.type.kind == "int":
            return other
        if used != usual:
            decimal, whole = cell.strip() + "0", cell.strip().replace(used, "")
            problem = (
                f"{cell.strip()!r} is ambiguous, as the {_NAMES[used]} may mark decimals or "
                f"thousands; write {decimal} or {whole}"
            )
            raise BadCell(index, column.cells.index(cell), problem)
    return usual


def _reader(wanted: CellType, mark: str) -> Callable[[str], Any]:
    def read(cell: str) -> Any:
        text = cell.strip()
        if wanted.kind in ("string", "char"):
            if wanted.optional and text in ("", "NA"):
                return None
            if wanted.kind == "string" or len(text) == 1:
                return text
        elif text.lower() in MISSING:
            if wanted.optional:
                return None
            found = repr(text) if text else "an empty cell"
            advice = f"declare it Option {wanted} if it may be missing"
            raise ValueError(f"expected {wanted}, found {found}; {advice}")
        elif wanted.kind == "bool":
            if text.lower() in _TRUTHS:
                return _TRUTHS[text.lower()]
        elif (number := _number(_tidy(text), wanted.kind, mark)) is not None:
            return number
        elif any(form.fullmatch(text) for other, form in _NUMBERS.items() if other != mark):
            if not _NUMBERS[mark].fullmatch(text):
                raise ValueError(f"found {text!r}, but other cells have a decimal {_NAMES[mark]}")
        raise ValueError(f"expected {wanted}, found {text[:60]!r}")

    return read


def _number(text: str, kind: str, mark: str) -> int | float | None:
    if not _NUMBERS[mark].fullmatch(text):
        return None
    text = text.translate(_PLAIN[mark])
    if kind == "float":
        return float(text)
    if not abs(float(text)) <= 2**63 or len(text) > 40:
        return None
    exact = Decimal(text)
    return int(exact) if exact == int(exact) and -(2**63) <= exact < 2**63 else None

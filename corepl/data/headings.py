"""Finds a table's delimiter, headings and columns. The declared type says what to look for."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from corepl.data.cells import CellType, could_be, spelling
from corepl.errors import DataError, Source
from corepl.runtime.encode import fold_label

DELIMITERS = ("\t", ";", "|", ",", " ")
HEAD = 50  # the rows among which the headings are sought
MOST_COMMENTS = 2000  # among those


class Row(NamedTuple):
    line: int  # where it ends
    cells: list[str]  # up to the last that holds something
    padded_width: int


class Plan(NamedTuple):
    delimiter: str
    skipped: int  # lines before the data
    width: int
    positions: list[int]
    headings: list[str]


def reader(lines: Iterator[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_comment(cells: list[str]) -> bool:
    """A spreadsheet's errors, such as #DIV/0!, are not."""
    return bool(cells and re.match(r"#(?![A-Z/0]+[!?]$|N/A$)", cells[0]))


def filled(cells: list[str]) -> list[str]:
    """Spreadsheets pad rows with empty cells."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return cells[:width]


def listed(cells: list[str]) -> str:
    return ", ".join(repr(cell.strip()[:30]) for cell in cells[:12]) + ", ..." * (len(cells) > 12)


def _head(source: Source, delimiter: str) -> list[Row]:
    """The first rows that hold something, with the comments among them."""
    records = reader((line[0] for line in re.finditer(".*\n|.+", source.text)), delimiter)
    rows: list[Row] = []
    comments = 0
    with suppress(csv.Error):  # a wrong delimiter can do this; with the right one it recurs later
        for record in records:
            if cells := filled(record):
                rows.append(Row(records.line_num, cells, len(record)))
                comments += is_comment(cells)
            if len(rows) == HEAD + min(comments, MOST_COMMENTS):
                break
    return rows


class _Header(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]
    matches: list[list[int]]  # for each label, the columns that it could name
    is_comment: bool


def _headers(source: Source, labels: list[str]) -> Iterator[_Header]:
    """Each row that might hold the headings. NumPy writes them as a comment."""
    for delimiter in DELIMITERS:
        if delimiter == "," or delimiter in source.text:
            for line, cells, _ in _head(source, delimiter):
                marked = is_comment(cells)
                cells = cells[1:] if delimiter == " " and cells[0] == "#" else cells
                yield _Header(delimiter, line, cells, _matches(labels, cells), marked)


def _without_unit(heading: str) -> str:
    return fold_label(re.split(r"[(\[]", heading)[0])


def _matches(labels: list[str], headings: list[str]) -> list[list[int]]:
    """By the strictest form that gives a label any."""
    forms: list[Callable[[str], str]] = [str.strip, fold_label, _without_unit]
    found: list[list[int]] = [[] for _ in labels]
    for form in forms:
        columns: dict[str, list[int]] = {}
        for index, heading in enumerate(headings):
            columns.setdefault(form(heading), []).append(index)
        found = [f or columns.get(form(label), []) for f, label in zip(found, labels, strict=True)]
    return found


def _by_name(source: Source, labels: list[str]) -> Plan | None:
    complete = [header for header in _headers(source, labels) if all(header.matches)]
    # A title may name the columns too, but in a comment, as words or in one cell.
    complete.sort(key=lambda h: (h.is_comment, h.delimiter == " ", len(h.cells) == 1))
    for delimiter, line, cells, matches, _ in complete:
        if delimiter == " ":
            rows = [row for row in _head(source, " ") if row.line > line]
            widths = {len(row.cells) for row in [r for r in rows if not is_comment(r.cells)][:5]}
            if widths != {len(cells)}:
                continue
        for label, found in zip(labels, matches, strict=True):
            if len(found) > 1:
                raise DataError(f"{source.path}:{line}: {len(found)} columns are named '{label}'")
        return Plan(delimiter, line, len(cells), [found[0] for found in matches], cells)
    return None


def _no_header(source: Source, labels: list[str]) -> NoReturn:
    def fit(header: _Header) -> tuple[int, bool, bool, int]:
        matched = sum(map(bool, header.matches))
        return matched, not header.is_comment, header.delimiter != " ", len(header.cells)

    best = max(_headers(source, labels), key=fit, default=None)
    if best is None:
        raise DataError(f"{source.path}: the file is empty; expected columns {', '.join(labels)}")
    pairs = zip(labels, best.matches, strict=True)
    if absent := " or ".join(f"'{label}'" for label, at in pairs if not at):
        problem = f"no column is named {absent}; found {listed(best.cells)}"
    else:
        problem = f"the rows below these {len(best.cells)} headings have another number of cells"
    raise DataError(f"{source.path}:{best.line}: {problem}")


def by_name(source: Source, labels: list[str]) -> Plan:
    return _by_name(source, labels) or _no_header(source, labels)


def _first_data(rows: list[Row], width: int, types: list[CellType]) -> int:
    """The first row that looks like data, below any title and headings."""

    def is_data(index: int, cells: list[str]) -> bool:
        """A row of data with a fault must be reported, not taken for the headings."""
        below = [row.cells for row in rows[index + 1 :]]
        if not cells[0] and _counts(cells[1:]) and below and below[0][0] == "0":
            return False  # pandas numbers its rows and columns
        below_headings = index > 0 and len(rows[index - 1].cells) == width == 1
        number = r"(^|\s)[+-]?\d|^#" if below_headings else r"^\s*[+-]?\.?\d\S*\s*$"
        if len(cells) == width and any(re.search(number, cell) for cell in cells):
            return True
        typed = list(zip(cells, itertools.cycle(types)))
        numeric = any(wanted.kind not in ("char", "string") for _, wanted in typed)
        if not (numeric or len(cells) == width) or not all(could_be(c, t.kind) for c, t in typed):
            return False
        # Above ones and zeros, "y" is a heading.
        letters = {spelling(c) for c, t in typed if t.kind == "bool" and len(c.strip()) == 1}
        letters -= {None, spelling("1")}
        later = {spelling(cell) for row in below for cell in row} - {None} if letters else set()
        return not later or bool(letters & later)

    found = (index for index, row in enumerate(rows) if is_data(index, row.cells))
    return next(found, min(1, len(rows) - 1))


def _counts(cells: list[str]) -> bool:
    return cells == list(map(str, range(len(cells))))


def _split_by(source: Source, delimiter: str, types: list[CellType]) -> Plan | None:
    rows = [row for row in _head(source, delimiter) if not is_comment(row.cells)]
    if not rows:
        return None
    width = max(len(row.cells) for row in rows[len(rows) // 2 :])
    first = _first_data(rows, width, types)
    if delimiter != " ":  # the last columns may be empty further down
        used = max(len(row.cells) for row in rows[max(first - 1, 0) :])
        width = max(width, min(used, rows[first].padded_width))
    line, headings, _ = rows[first - 1] if first else Row(0, [], 0)
    if not first and len(rows) > 1 < width == len(rows[0].cells) and _counts(rows[0].cells):
        if all("." in cell for row in rows[1:] for cell in row.cells):
            problem = f"{listed(rows[0].cells)} may be headings; delete them, or write 0.0"
            raise DataError(f"{source.path}:{rows[0].line}: {problem}")
    # R and pandas write the rows' labels first, under an empty heading.
    is_labelled = len(headings) == width > 1 and not headings[0] and width != len(types)
    return Plan(delimiter, line, width, list(range(is_labelled, width)), headings)


def by_position(source: Source, types: list[CellType]) -> Plan:
    """With the first delimiter that splits the rows; `types` repeat across the columns."""
    has_text = any(wanted.kind == "string" for wanted in types)
    for delimiter in DELIMITERS:
        if delimiter in source.text and not (delimiter == " " and has_text):
            if (plan := _split_by(source, delimiter, types)) and plan.width > 1:
                return plan
    padded = (mark for mark in ",;" if source.text.rstrip("\n").endswith(mark))
    if plan := _split_by(source, next(padded, "\t"), types):
        return plan
    raise DataError(f"{source.path}: the file has no rows")


def one_column(source: Source, name: str, cell: CellType) -> Plan:
    plan = _by_name(source, [name]) or by_position(source, [cell])
    if len(plan.positions) == 1:
        return plan
    if plan.delimiter in ", " and len(plan.headings) == 1:
        return Plan("\t", plan.skipped, 1, [0], plan.headings)  # those are part of the numbers
    raise DataError(
        f"{source.path}:{max(plan.skipped, 1)}: expected one column of {cell}, or one named "
        f"'{name}', but found {listed(plan.headings) or f'{plan.width} with no headings'}. "
        f"Name the external after its column, or declare it [{{column : {cell}}}]"
    )

"""CSV and TSV files. The declared type says which columns to find, and so where the header is."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from corepl.data.cells import BadCell, CellType, Column, convert, could_be
from corepl.errors import DataError, Source
from corepl.runtime.encode import Columns, fold_label
from corepl.runtime.image import Layout
from corepl.runtime.layouts import NUMBERS, SCALARS, fields, is_string, is_tuple, option_content

DELIMITERS = ("\t", ";", "|", ",", " ")
HEAD = 50  # the rows among which the header is sought

Row = tuple[int, list[str]]  # the line where it ends, and its cells


class _Plan(NamedTuple):
    delimiter: str
    skipped: int  # lines before the data
    width: int
    positions: list[int]
    headings: list[str]


def read(source: Source, name: str, layouts: list[Layout], layout: Layout) -> Any:
    """None if no table could hold this type."""
    if layout["kind"] == "record":
        columns = {label: layouts[field] for label, field, _ in fields(layouts, layout)}
        if any(column["kind"] != "sequence" for column in columns.values()):
            return None
        types = {label: _cell_type(layouts, column["item"]) for label, column in columns.items()}
        found = _records(source, types, is_tuple(layout))
        return found and (list(found.values()) if is_tuple(layout) else found)
    if layout["kind"] != "sequence":
        return None
    item = layouts[layout["item"]]
    if cell := _cell_type(layouts, layout["item"]):
        return _columns(source, _one_column(source, name, cell), [cell])[0]
    if item["kind"] == "record":
        types = {label: _cell_type(layouts, field) for label, field, _ in fields(layouts, item)}
        found = _records(source, types, is_tuple(item))
    elif item["kind"] == "sequence" and (cell := _cell_type(layouts, item["item"])):
        plan = _by_position(source, [cell])
        found = dict(enumerate(_columns(source, plan, [cell] * plan.width)))
    else:
        return None
    return found and Columns(found, len(next(iter(found.values()))))


def _cell_type(layouts: list[Layout], type_index: int) -> CellType | None:
    content = option_content(layouts[type_index])
    layout = layouts[type_index if content is None else content]
    if is_string(layouts, layout):
        return CellType("string", content is not None)
    return CellType(layout["kind"], content is not None) if layout["kind"] in SCALARS else None


def _records(
    source: Source, types: dict[str, CellType | None], positional: bool
) -> dict[Any, Any] | None:
    cells = [cell for cell in types.values() if cell]
    if not cells or len(cells) < len(types):
        return None
    if positional:
        plan = _by_position(source, cells)
        if plan.width != len(cells):
            problem = f"expected {len(cells)} columns ({', '.join(map(str, cells))})"
            raise DataError(f"{source.path}:{plan.skipped + 1}: {problem}, found {plan.width}")
    else:
        plan = _by_name(source, list(types)) or _no_header(source, list(types))
    return dict(zip(types, _columns(source, plan, cells), strict=True))


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _is_comment(cells: list[str]) -> bool:
    """A spreadsheet's errors, such as #DIV/0!, are not."""
    return bool(cells and re.match(r"#(?![A-Z/0]+[!?]$|N/A$)", cells[0]))


def _filled(cells: list[str]) -> list[str]:
    """Spreadsheets pad rows with empty cells."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return cells[:width]


def _head(source: Source, delimiter: str) -> list[Row]:
    """The first rows that hold something."""
    reader = _reader(source.text[:1_000_000], delimiter)
    rows: list[Row] = []
    with suppress(csv.Error):  # a wrong delimiter can do this; with the right one it recurs later
        for cells in itertools.islice(filter(None, map(_filled, reader)), HEAD):
            rows.append((reader.line_num, cells))
    return rows


def _headers(source: Source, labels: list[str]) -> Iterator[tuple[str, Row, list[list[int]]]]:
    """Each row that might be the header, with the columns that match each label."""
    for delimiter in DELIMITERS:
        if delimiter == "," or delimiter in source.text:
            for line, cells in _head(source, delimiter):
                yield delimiter, (line, cells), [_matches(label, cells) for label in labels]


def _without_unit(heading: str) -> str:
    return fold_label(re.split(r"[(\[]", heading)[0])


def _matches(label: str, headings: list[str]) -> list[int]:
    forms: list[Callable[[str], str]] = [str.strip, fold_label, _without_unit]
    for form in forms:
        if found := [i for i, heading in enumerate(headings) if form(heading) == form(label)]:
            return found
    return []


def _by_name(source: Source, labels: list[str]) -> _Plan | None:
    complete = [header for header in _headers(source, labels) if all(header[2])]
    # A title may name the columns too, but as words or in one cell, so such rows come last.
    complete.sort(key=lambda header: (header[0] == " ", len(header[1][1]) == 1))
    for delimiter, (line, cells), matches in complete:
        below = [row for at, row in _head(source, delimiter) if at > line and not _is_comment(row)]
        if delimiter == " " and {len(row) for row in below[:5]} != {len(cells)}:
            continue
        for label, found in zip(labels, matches, strict=True):
            if len(found) > 1:
                raise DataError(f"{source.path}:{line}: {len(found)} columns are named '{label}'")
        return _Plan(delimiter, line, len(cells), [found[0] for found in matches], cells)
    return None


def _no_header(source: Source, labels: list[str]) -> NoReturn:
    headers = (header for header in _headers(source, labels) if header[0] != " ")
    best = max(headers, key=lambda h: (sum(map(bool, h[2])), len(h[1][1])), default=None)
    if best is None:
        raise DataError(f"{source.path}: the file is empty; expected columns {', '.join(labels)}")
    _, (line, cells), matches = best
    absent = " or ".join(f"'{label}'" for label, at in zip(labels, matches, strict=True) if not at)
    raise DataError(f"{source.path}:{line}: no column is named {absent}; found {_listed(cells)}")


def _listed(cells: list[str]) -> str:
    return ", ".join(repr(cell.strip()[:30]) for cell in cells[:12]) + ", ..." * (len(cells) > 12)


def _layout_of(source: Source, delimiter: str, types: list[CellType]) -> _Plan:
    """The data start at the first row that looks like data, below any title and headings."""
    rows = [row for row in _head(source, delimiter) if not _is_comment(row[1])]
    if not rows:
        raise DataError(f"{source.path}: the file is empty")
    width = max(len(cells) for _, cells in rows[len(rows) // 2 :])

    def is_data(index: int, cells: list[str]) -> bool:
        """A row of data with a fault must be reported, not taken for the headings."""
        below_headings = index > 0 and len(rows[index - 1][1]) == width == 1
        number = r"(^|\s)[+-]?\d|^#" if below_headings else r"^\s*[+-]?\.?\d\S*\s*$"
        if len(cells) == width and any(re.search(number, cell) for cell in cells):
            return True
        typed = list(zip(cells, itertools.cycle(types)))
        numeric = any(wanted.kind not in ("char", "string") for _, wanted in typed)
        return (numeric or len(cells) == width) and all(could_be(c, t.kind) for c, t in typed)

    first = next(
        (i for i, (_, cells) in enumerate(rows) if is_data(i, cells)), min(1, len(rows) - 1)
    )
    line, headings = rows[first - 1] if first else (0, [])
    return _Plan(delimiter, line, width, list(range(width)), headings)


def _by_position(source: Source, types: list[CellType]) -> _Plan:
    """With the first delimiter that splits the rows; `types` repeat across the columns."""
    for delimiter in DELIMITERS:
        if delimiter != " " or all(wanted.kind != "string" for wanted in types):
            if (plan := _layout_of(source, delimiter, types)).width > 1:
                return plan
    padded = (mark for mark in ",;" if source.text.rstrip("\n").endswith(mark))
    return _layout_of(source, next(padded, "\t"), types)


def _one_column(source: Source, name: str, cell: CellType) -> _Plan:
    plan = _by_name(source, [name]) or _by_position(source, [cell])
    if len(plan.positions) == 1:
        return plan
    if plan.delimiter in ", " and len(plan.headings) == 1:
        return _Plan("\t", plan.skipped, 1, [0], plan.headings)  # those are part of the numbers
    raise DataError(
        f"{source.path}:{max(plan.skipped, 1)}: expected one column of {cell}, or one named "
        f"'{name}', but found {_listed(plan.headings) or f'{plan.width} with no headings'}. "
        f"Name the external after its column, or declare it [{{column : {cell}}}]"
    )


def _rows(source: Source, plan: _Plan, types: list[CellType]) -> Iterator[Row]:
    reader = _reader(source.text, plan.delimiter)
    gaps_look_blank = len(types) == plan.width and all(wanted.optional for wanted in types)
    lone_number = plan.width == 1 and types[0].kind in NUMBERS
    gap = 0
    lines = cache(lambda: source.text.split("\n"))
    try:
        for cells in reader:
            line = reader.line_num
            if line <= plan.skipped or cells == plan.headings != []:
                continue
            if len(cells) != plan.width or cells[0][:1] in "# ":
                if _is_comment(cells) and (len(cells) != plan.width or lone_number):
                    continue
                # In a file of one column, "" is how a missing value is told from a blank row.
                if not _filled(cells) and (plan.width > 1 or lines()[line - 1] != '""'):
                    if gaps_look_blank and (len(cells) > 1 or plan.width == 1):
                        gap = gap or line
                    continue
                if not len(_filled(cells)) <= plan.width <= len(cells):
                    advice = "; quote a cell that holds a comma" * (len(cells) > plan.width)
                    problem = f"expected {plan.width} cells, found {len(cells)}: {_listed(cells)}"
                    raise DataError(f"{source.path}:{line}: {problem}{advice}")
            if gap:
                problem = "this blank row may be a missing value; write NA in it, or delete it"
                raise DataError(f"{source.path}:{gap}: {problem}")
            yield line, cells
    except csv.Error as error:
        raise DataError(f"{source.path}:{reader.line_num}: {error}; is a quote open?") from None


def _is_summary(cell: str, plan: _Plan) -> bool:
    return 0 not in plan.positions and cell.strip().lower() in ("total", "sum", "mean", "average")


def _tidy_numbers(source: Source, plan: _Plan, types: list[CellType]) -> list[Any] | None:
    """NumPy reads a large, clean table of numbers many times faster. None for any other."""
    if plan.delimiter == " " or (plan.delimiter == ";" and "." in source.text):
        return None
    if any(t.kind not in ("int", "float") for t in types) or all(t.optional for t in types):
        return None
    lines = source.text.split("\n")[plan.skipped :]
    # Unused columns are read too, so that a row of the wrong width is noticed.
    row = np.dtype([("", "f8" if at in plan.positions else "U12") for at in range(plan.width)])
    if not any(lines) or source.text.count('"') % 2:
        return None
    try:
        table = np.loadtxt(lines, row, None, plan.delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    columns = []
    for at, wanted in zip(plan.positions, types, strict=True):
        column, is_whole = table[f"f{at}"], wanted.kind == "int"
        if not np.abs(column).max() < (2**53 if is_whole else np.inf):
            return None
        columns.append(column.astype(np.int64 if is_whole else np.float64))
        if is_whole and not np.array_equal(columns[-1], column):
            return None
    return None if _is_summary(str(table[-1][0]), plan) else columns


def _columns(source: Source, plan: _Plan, types: list[CellType]) -> list[Any]:
    if columns := _tidy_numbers(source, plan, types):
        return columns
    # Flat, since a million small lists would keep the garbage collector busy.
    flat: list[str] = []
    line, last = 0, [""]
    for line, last in _rows(source, plan, types):  # noqa: B007
        flat += last[: plan.width]
    if _is_summary(last[0], plan):
        raise DataError(f"{source.path}:{line}: this row sums up the others; delete it")
    pairs = zip(plan.positions, types, strict=True)
    try:
        return convert([Column(flat[at :: plan.width], cell) for at, cell in pairs], plan.delimiter)
    except BadCell as bad:
        line, _ = next(itertools.islice(_rows(source, plan, types), bad.row, None))
        at = plan.positions[bad.column]
        column = repr(plan.headings[at].strip()) if len(plan.headings) == plan.width else at + 1
        raise DataError(
            f"{source.path}:{line}: row {bad.row + 1}, column {column}: {bad.problem}"
        ) from None

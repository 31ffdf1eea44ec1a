"""CSV and TSV files, read as the columns of a declared type."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from corepl.data import headings
from corepl.data.cells import BadCell, CellType, convert, could_be
from corepl.data.headings import Plan, filled, is_comment, listed
from corepl.errors import DataError, Source
from corepl.runtime.encode import Columns
from corepl.runtime.image import Layout
from corepl.runtime.layouts import SCALARS, fields, is_string, is_tuple, option_content

_SUMMARY = re.compile(r" *(?:((?:grand )?totals?)|sum|mean|average|median)[ :]*", re.IGNORECASE)
_FOOT = 6  # the last rows, among which those that sum up are sought

Row = tuple[int, list[str]]  # the line where it ends, and its cells


def read(source: Source, name: str, layouts: list[Layout], layout: Layout) -> Any:
    """Reads a table as the given type; None if no table could hold that type."""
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
        return _columns(source, headings.one_column(source, name, cell), [cell])[0]
    if item["kind"] == "record":
        types = {label: _cell_type(layouts, field) for label, field, _ in fields(layouts, item)}
        found = _records(source, types, is_tuple(item))
    elif item["kind"] == "sequence" and (cell := _cell_type(layouts, item["item"])):
        plan = headings.by_position(source, [cell])
        found = dict(enumerate(_columns(source, plan, [cell] * len(plan.positions))))
    else:
        return None
    return found and Columns(found, len(next(iter(found.values()))))


def _cell_type(layouts: list[Layout], type_index: int) -> CellType | None:
    content = option_content(layouts[type_index])
    layout = layouts[type_index if content is None else content]
    if is_string(layouts, layout):
        return CellType("string", content is not None)
    return CellType(layout["kind"], content is not None) if layout["kind"] in SCALARS else None


def _records(source: Source, types: dict[str, Any], positional: bool) -> dict[Any, Any] | None:
    if not (cells := list(types.values())) or None in cells:
        return None
    plan = headings.by_position(source, cells) if positional else headings.by_name(source, types)
    if isinstance(plan, DataError):
        raise plan
    if len(plan.positions) != len(cells):
        problem = f"expected {len(cells)} columns ({', '.join(map(str, cells))})"
        raise DataError(f"{source.path}:{plan.skipped + 1}: {problem}, found {plan.width}")
    return dict(zip(types, _columns(source, plan, cells), strict=True))


def _split(source: Source, plan: Plan) -> Iterator[tuple[int, list[str], str]]:
    """Each record below the headings: its last line, its cells, and the text of its first line."""
    lines = source.text.split("\n")
    rest = (line + "\n" for line in itertools.islice(lines, plan.skipped, None))
    reader, start = headings.reader(rest, plan.delimiter), plan.skipped
    try:
        for cells in reader:
            end = plan.skipped + reader.line_num
            # An open quote would swallow rows, and R's \" would end a cell.
            if end > start + 1 or '\\"' in lines[start]:
                list(headings.reader(iter(lines[start:end]), plan.delimiter, strict=True))
            yield end, cells, lines[start]
            start = end
    except csv.Error:
        problem = 'this row has no end; is a quote open? Inside a cell, write a quote as ""'
        raise DataError(f"{source.path}:{start + 1}: {problem}") from None


def _rows(source: Source, plan: Plan, types: list[CellType]) -> Iterator[Row]:
    gaps_look_blank = len(types) == plan.width and all(wanted.optional for wanted in types)
    first = dict(zip(plan.positions, types, strict=True)).get(0)
    gap, label = 0, None
    marked: list[Row] = []  # comments, unless the first column holds labels such as #12
    for line, cells, text in _split(source, plan):
        if cells == plan.headings and len(cells) > 1:  # alone, it may be a word for no value
            continue
        if len(cells) != plan.width or cells[0][:1] in "# ":
            if is_comment(cells) and len(cells) != plan.width:
                continue
            if is_comment(cells) and (first is None or not first.is_text):
                marked.append((line, cells))
                continue
            # In a file of one column, "" is how a missing value is told from a blank row.
            if not filled(cells) and (plan.width > 1 or text != '""'):
                if gaps_look_blank and (len(cells) > 1 or plan.width == 1):
                    gap = gap or line
                continue
            if not len(filled(cells)) <= plan.width <= len(cells):
                advice = "; quote delimiters, give each column a heading, and put # before a title"
                problem = f"expected {plan.width} cells, found {len(cells)}: {listed(cells)}"
                raise DataError(f"{source.path}:{line}: {problem}{advice}")
        if gap:
            problem = "this blank row may be a missing value; write NA in it, or delete it"
            raise DataError(f"{source.path}:{gap}: {problem}")
        label = cells[0]
        yield line, cells
    if label is None:
        yield from marked
    elif marked and first is None and not could_be(label, CellType("float", False)):
        problem = "this row may be a comment or data; delete it, or its #"
        raise DataError(f"{source.path}:{marked[0][0]}: {problem}")


def _tidy_numbers(source: Source, plan: Plan, types: list[CellType]) -> list[Any] | None:
    """Reads a clean table of numbers with NumPy, which is many times faster; None for any other."""
    if plan.delimiter == " " or (plan.delimiter == ";" and "." in source.text):
        return None
    if any(t.kind not in ("int", "float") for t in types) or all(t.optional for t in types):
        return None
    lines = list(filter(None, source.text.split("\n")[plan.skipped :]))
    # Unused columns are read too, so that a row of the wrong width is noticed.
    used = set(plan.positions)
    row = np.dtype([("", "f8" if at in used else "U12") for at in range(plan.width)])
    if not lines or (0 not in used and any("#" in line[:3] for line in lines)):
        return None
    try:
        table = np.loadtxt(lines, row, None, plan.delimiter, quotechar='"', ndmin=1)
    except ValueError:
        return None
    if len(table) < len(lines) or any(_SUMMARY.fullmatch(str(x)) for x in table["f0"][-_FOOT:]):
        return None
    if re.search(r"\.\d\d0\b", source.text):  # 1.250 is in doubt unless all rows are padded alike
        pairs = zip(plan.positions, types, strict=True)
        top = [lines[0].split(plan.delimiter)[at] for at, wanted in pairs if wanted.kind == "int"]
        is_csv = plan.delimiter == "," and plan.width > 1  # whose Floats are never in doubt
        if "." in "".join(top) or (not is_csv and len({line.count(".") for line in lines}) > 1):
            return None
    columns = []
    for at, wanted in zip(plan.positions, types, strict=True):
        column, is_whole = table[f"f{at}"], wanted.kind == "int"
        if not np.abs(column).max() < (2**53 if is_whole else np.inf):
            return None
        columns.append(column.astype(np.int64 if is_whole else np.float64))
        if is_whole and not np.array_equal(columns[-1], column):
            return None
    return columns


def _columns(source: Source, plan: Plan, types: list[CellType]) -> list[Any]:
    if columns := _tidy_numbers(source, plan, types):
        return columns
    # Flat, since a million small lists would keep the garbage collector busy.
    flat: list[str] = []
    lines = []
    for line, cells in _rows(source, plan, types):
        flat += cells[: plan.width]
        lines.append(line)
    for line, label in zip(lines[-_FOOT:], flat[-_FOOT * plan.width :: plan.width], strict=True):
        # In a column that is read, a word such as "mean" is likely to be data.
        is_last = line == lines[-1] and plan.width > 1
        if (word := _SUMMARY.fullmatch(label)) and (0 not in plan.positions or word[1] and is_last):
            raise DataError(f"{source.path}:{line}: this row sums up the others; delete it")
    delimiter = "\t" if (plan.delimiter, plan.width) == (",", 1) else plan.delimiter
    pairs = zip(plan.positions, types, strict=True)
    try:
        return convert([(flat[at :: plan.width], cell) for at, cell in pairs], delimiter)
    except BadCell as bad:
        index, row, problem = bad.args
        name = (at := plan.positions[index]) - plan.width + len(plan.headings)
        column = repr(plan.headings[name].strip()) if 0 <= name < len(plan.headings) else at + 1
        where = f"{source.path}:{lines[row]}: row {row + 1}, column {column}"
        raise DataError(f"{where}: {problem}") from None

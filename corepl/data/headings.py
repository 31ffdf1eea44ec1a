"""Finds a table's delimiter, headings and columns. The declared type says what to look for."""

import csv
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from corepl.data.cells import MISSING, SPELLING, CellType, could_be
from corepl.errors import DataError, Source
from corepl.runtime.encode import fold_label

DELIMITERS = ("\t", ";", "|", ",", " ")
HEAD = 50  # the rows among which the headings are sought, comments apart

# A number, a limit or a laboratory's "not detected", which is no heading even if it is no value.
_VALUE = re.compile(r"\s*([<>≤≥]|\W*\d\S*\s*$|[^\w%]*-$|(n\.?d\.?|bdl)\s*$|#.+)", re.IGNORECASE)
# What a row looks like if the delimiter has split one of its numbers or texts.
_SPLIT = {
    ",": r"[^\W\d], ?[^\W\d]|^(?!.*\.).*\d,\d|\b\d{1,3},\d{3}\.",
    " ": r"[^\W\d] [^\W\d]|^-?\d{1,3} \d{3}\b\S*$",
}


class Row(NamedTuple):
    line: int  # where it ends
    text: str  # of that line
    cells: list[str]  # up to the last that holds something
    padded_width: int


class Plan(NamedTuple):
    delimiter: str
    skipped: int  # lines before the data
    width: int
    positions: list[int]
    headings: list[str]  # of the last columns, as row labels may have none


def reader(lines: Iterator[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_comment(cells: list[str]) -> bool:
    """Whether a row is a comment.

    A spreadsheet's "sep=" line is, but not errors such as #DIV/0!.
    """
    return bool(cells and re.match(r"#(?![¡¿A-Z/0]+[!?]$|N/?[ADV]$)|sep=.?$", cells[0]))


def filled(cells: list[str]) -> list[str]:
    """The row without the empty cells with which spreadsheets pad its end."""
    return list(itertools.dropwhile(lambda cell: not cell.strip(), reversed(cells)))[::-1]


def listed(cells: list[str]) -> str:
    return ", ".join(repr(cell.strip()[:30]) for cell in cells[:12]) + ", ..." * (len(cells) > 12)


def _head(source: Source, delimiter: str) -> list[Row]:
    """The first rows that hold something, with the comments among them."""
    text, comments = "", 0
    records = reader((text := line[0] for line in re.finditer(".*\n|.+", source.text)), delimiter)
    rows: list[Row] = []
    with suppress(csv.Error):  # a wrong delimiter can do this; with the right one it recurs later
        for record in records:
            if cells := filled(record):
                rows.append(Row(records.line_num, text.strip(), cells, len(record)))
                comments += is_comment(cells)
            if len(rows) == HEAD + min(comments, 2000):
                break
    return rows


def _counts(cells: list[str], start: int) -> bool:
    return cells == list(map(str, range(start, start + len(cells))))


def _has_row_labels(heading: Row, below: list[Row], delimiter: str, is_text: bool) -> bool:
    """Whether the rows start with a label that has no heading, as R writes them.

    A cell that the delimiter splits must not pass for one.
    """
    width, labels = len(heading.cells) + 1, [row.cells[0] for row in below]
    if not below or any(row.padded_width <= heading.padded_width for row in below):
        return False
    is_quoted, widest = all(r.text[0] == '"' for r in below), max(len(r.cells) for r in below)
    if widest != width:  # the last column may be empty
        return widest < width and is_quoted and _counts(labels, 1)
    if is_quoted or (delimiter == " " and _counts(labels, 1)):
        return True
    if delimiter in _SPLIT and all(re.search(_SPLIT[delimiter], row.text) for row in below):
        return False
    is_data = (is_text and width == 2) or any(re.fullmatch(r"-?\d*\.\d+", x) for x in labels)
    return _counts(labels, 1) or not is_data


def _matches(labels: list[str], headings: list[str]) -> list[list[int]]:
    """For each label the columns that it could name, by the strictest form that gives it any."""
    found: list[list[int]] = [[] for _ in labels]
    # The last form is without the unit.
    for form in str.strip, fold_label, lambda text: fold_label(re.split(r"[(\[]", text)[0]):
        columns: dict[str, list[int]] = {}
        for index, heading in enumerate(headings):
            columns.setdefault(form(heading), []).append(index)
        found = [f or columns.get(form(label), []) for f, label in zip(found, labels, strict=True)]
    return found


def by_name(source: Source, types: dict[str, CellType]) -> Plan | DataError:
    """Finds columns by their headings, in the row that names most.

    Failing that, it gives the complaint about that row.
    """
    is_text = any(wanted.is_text for wanted in types.values())
    candidates = []
    for delimiter in (mark for mark in DELIMITERS if mark == "," or mark in source.text):
        rows = _head(source, delimiter)
        data = [row for row in rows if not is_comment(row.cells)]
        for row in rows:
            marked, below = is_comment(row.cells), [r for r in data if r.line > row.line]
            cells = row.cells[1:] if delimiter == " " and row.cells[0] == "#" else row.cells
            matches, count = _matches(list(types), cells), len(cells)
            width = count + (all(matches) and _has_row_labels(row, below, delimiter, is_text))
            fits = delimiter != " " or {len(r.cells) for r in below[:5]} == {width}
            # A title may name the columns too, but in a comment, as words or in one cell.
            rank = -sum(map(bool, matches)), not fits, marked, delimiter == " " and count > 1
            is_whole = row.padded_width == width == 1 and any(r.cells[1:] for r in below)
            plan = Plan("\t" if is_whole else delimiter, row.line, width, [], cells)
            candidates.append(((*rank, count == 1, width == 1, -count * (not all(matches))), plan))
    if not candidates:
        return DataError(f"{source.path}: the file is empty; expected columns {', '.join(types)}")
    (_, misfit, *_), plan = min(candidates, key=lambda candidate: candidate[0])
    found = dict(zip(types, _matches(list(types), plan.headings), strict=True))
    where, count = f"{source.path}:{plan.skipped}", len(plan.headings)
    if absent := " or ".join(f"'{label}'" for label, at in found.items() if not at):
        return DataError(f"{where}: no column is named {absent}; found {listed(plan.headings)}")
    if misfit:
        return DataError(f"{where}: the rows below {count} headings have another number of cells")
    if twice := next((label for label, at in found.items() if len(at) > 1), None):
        raise DataError(f"{where}: {len(found[twice])} columns are named '{twice}'")
    return plan._replace(positions=[at[0] + plan.width - count for at in found.values()])


def _is_data(rows: list[Row], index: int, width: int, types: list[CellType]) -> bool:
    """Whether a row is data. One with a fault must be reported, not taken for the headings."""
    cells, below = rows[index].cells, [row.cells for row in rows[index + 1 :]]
    if not cells[0] and _counts(cells[1:], 0) and below:  # pandas numbers its columns
        return types[0].optional and below[0][0] != "0"
    if len(cells) == width and any(map(_VALUE.match, cells)):
        return True
    typed = list(zip(cells, itertools.cycle(types)))
    if all(wanted.is_text for _, wanted in typed):
        return len(cells) == width and bool(cells[0] or types[0].optional or len(types) == width)
    # Above ones and zeros, "y" is a heading.
    letters = {SPELLING.get(c.lower()) for c, t in typed if t.kind == "bool" and c.isalpha()}
    later = {SPELLING.get(cell.lower()) for row in below for cell in row if letters} - {None}
    is_heading = later and not letters & later and any(len(cell) == 1 for cell in cells)
    return not is_heading and all(could_be(cell, wanted) for cell, wanted in typed)


def _is_numbered(rows: list[Row], types: list[CellType]) -> bool:
    """Whether the first row has numbers unlike those below: years, or whole above fractions."""
    typed = (zip(row.cells, itertools.cycle(types)) for row in rows)
    top, *below = ([cell.strip() for cell, t in row if not t.is_text] for row in typed)
    later = [cell.lstrip("-") for row in below for cell in row if cell.lower() not in MISSING]
    are_fractions = bool(later) and not any(map(str.isdigit, later))
    if all(re.fullmatch(r"(18|19|20)\d\d", cell) for cell in top) and later:
        return (are_fractions or len(top) > 1) and not any(re.match(r"\d{4}", x) for x in later)
    return are_fractions and len(top) > 1 and len(below) > 2 and all(map(str.isdigit, top))


def _doubt(rows: list[Row], first: int, types: list[CellType], delimiter: str) -> str | None:
    """Why the top of the table can be read in two ways, if it can."""
    top, later = rows[0], [cell for row in rows[1:] for cell in row.cells]
    above, width, is_quoted = rows[first - 1], len(rows[first].cells), rows[first].text[0] == '"'
    is_second = first > 1 and rows[first - 2].line + 1 == above.line
    if first and width == 1 and (is_second or re.match(r"-?\d{1,3}([.,]\d+)? ", above.text)):
        return f"{listed(above.cells)} may be a value; mend it, or put # before titles"
    short = width - 1 if is_quoted or len(above.cells) != width else 0  # as R's headings are
    if first:
        *earlier, last = (len(r.cells) == (short if r.cells[0] else width) for r in rows[:first])
        is_hidden = any(earlier) and not last and width != len(types)
        return "the rows may have labels; leave only the headings above them" if is_hidden else None
    whole = all(re.fullmatch(r"\s*-?\d+\s*", cell) or cell.lower() in MISSING for cell in later)
    quoted = [re.match(rf'"\d+"($|[{delimiter}][^"])?', row.text) for row in rows]
    if all(match and match[1] for match in quoted) and len(types) != len(top.cells):
        return "the first column may hold R's row labels; write the table with its headings"
    by_pandas = _counts(top.cells, 0) and (len(top.cells) > 1 or not whole)
    by_r = re.match(r'("?x"?$|"?V1\b)', top.text) and types[0].kind == "string"
    by_r = by_r or (quoted[0] and not any(quoted[1:]))
    numbered = not top.cells[0] and not types[0].optional and "".join(top.cells).isdigit()
    if by_pandas or by_r or numbered or _is_numbered(rows, types):
        return f"{listed(top.cells)} may be headings or data; delete the row, or put headings above"
    return None


def by_position(source: Source, types: list[CellType]) -> Plan:
    """Finds columns by their order, with the first delimiter that splits the rows.

    `types` repeat across the columns.
    """
    is_text = all(wanted.kind == "string" for wanted in types)
    usable = [mark for mark in DELIMITERS if mark in source.text and not (is_text and mark == " ")]
    if re.match(r'"[^"\\]*" [^,;|\s]', source.text.rstrip().rpartition("\n")[2]):  # as R writes
        usable = [" "]
    padding = next((mark for mark in ",;" if source.text.rstrip("\n").endswith(mark)), "\t")
    for delimiter in [*usable, padding]:
        rows = [row for row in _head(source, delimiter) if not is_comment(row.cells)]
        if (width := max((len(row.cells) for row in rows[len(rows) // 2 :]), default=0)) > 1:
            break
    if not rows:
        raise DataError(f"{source.path}: the file has no rows")
    data = (index for index in range(len(rows)) if _is_data(rows, index, width, types))
    first = next(data, min(1, len(rows) - 1))
    if rows[1:] and (doubt := _doubt(rows, first, types, delimiter)):
        raise DataError(f"{source.path}:{rows[max(first - 1, 0)].line}: {doubt}")
    if delimiter != " ":  # the last columns may be empty further down
        used = max(len(row.cells) for row in rows[max(first - 1, 0) :])
        width = max(width, min(used, rows[first].padded_width))
    above = rows[first - 1] if first else Row(0, "", [], 0)
    line, headings, labels = above.line, above.cells, 0
    is_prose = (width == 2 or delimiter in ", ") and not above.text.startswith('"')
    is_title = not headings or (is_prose and line + 1 < rows[first].line)
    if len(headings) == width != len(types):  # R and pandas put row labels under empty headings
        labels = next((i for i, name in enumerate(headings) if name not in ("", "Unnamed: 0")), 0)
    elif len(headings) + 1 == width != len(types) and not is_title:
        firsts = [row.cells[0] for row in rows[first:]]
        is_doubtful = is_prose and "".join(firsts).isdigit() and not _counts(firsts, 1)
        labels = int(not is_doubtful and _has_row_labels(above, rows[first:], delimiter, is_text))
        width -= not labels  # so that the first row is refused
    return Plan(delimiter, line, width, list(range(labels, width)), headings)


def one_column(source: Source, name: str, cell: CellType) -> Plan:
    if isinstance(plan := by_name(source, {name: cell}), Plan):
        return plan
    plan = by_position(source, [cell])
    is_split = any(row.cells[1:] for row in _head(source, plan.delimiter))
    if len(plan.headings) == 1 and plan.positions[0] == 0 and plan.delimiter in ", " and is_split:
        return Plan("\t", plan.skipped, 1, [0], plan.headings)  # those are part of the numbers
    if len(plan.positions) == 1:
        return plan
    raise DataError(
        f"{source.path}:{max(plan.skipped, 1)}: expected one column of {cell}, or one named "
        f"'{name}', but found {listed(plan.headings) or f'{plan.width} with no headings'}. "
        f"Name the external after its column, or declare it [{{column : {cell}}}]"
    )

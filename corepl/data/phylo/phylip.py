"""PHYLIP alignments. A file does not say which dialect it is in, so its sizes must.

DendroPy's reader takes neither dots for the first row's letters nor notes after the last row.
"""

import itertools
import re
from typing import NamedTuple

from corepl.data.phylo.common import Matrix, fault
from corepl.errors import Source, quote

# A name ends at a space, after ten characters, or at two spaces as in PAML.
_NAMES = tuple(map(re.compile, (r"\s*\S+", r".{1,10}", r"\s*\S+(?: \S+)*")))
_NOT_A_SITE = re.compile(r"[^A-Za-z0-9?*.-]")

Line = tuple[int, str]


class _Reading(NamedTuple):
    rows: tuple[tuple[str, str], ...]
    lines: int  # that it takes


class _Misfit(Exception):
    """Raised when a dialect does not fit, with the rows that did, the line and the problem."""


def read(source: Source) -> Matrix:
    numbered = enumerate(source.text.split("\n"), 1)
    (top, heading), *lines = [(number, text.rstrip()) for number, text in numbered if text.strip()]
    taxa, sites = map(int, re.findall(r"\d+", heading)[:2])
    options = re.sub(r"^\s*\d+\s+\d+|\s", "", heading).upper()
    if options not in ("", "I", "S"):
        problem = f"the option {quote(options)} is not supported; delete it and the lines it adds"
        raise fault(source, top, problem)
    if not 0 < taxa <= len(lines) or not sites:
        problem = f"the first line promises {taxa} sequences of {sites} sites"
        raise fault(source, top, f"{problem}, but {len(lines)} lines follow")
    readings, misfits = set(), []
    for name, order in itertools.product(_NAMES, options or "IS"):
        try:
            reading = (_interleaved if order == "I" else _sequential)(lines, name, taxa, sites)
            _check_notes(lines, reading)
            readings.add(reading)
        except _Misfit as misfit:
            misfits.append(misfit.args)
    if not readings:
        _, line, problem = max(misfits, key=lambda misfit: misfit[0])
        raise fault(source, line, f"{problem}; the first line promises {taxa} of {sites} sites")
    most = max(reading.lines for reading in readings)
    rows, *others = (reading.rows for reading in readings if reading.lines == most)
    if others:
        advice = "put each name and its whole sequence on one line, with two spaces between"
        raise fault(source, top, f"this fits more than one of PHYLIP's layouts; {advice}")
    return Matrix([(name, _undotted(source, sequence, rows[0])) for name, sequence in rows])


def _split(text: str, name: re.Pattern[str]) -> tuple[str, str]:
    end = found.end() if (found := name.match(text)) else 0
    return text[:end].strip(), "".join(text[end:].split())


def _checked(index: int, line: int, name: str, sequence: str, sites: int) -> tuple[str, str]:
    if odd := _NOT_A_SITE.search(sequence):
        raise _Misfit(index, line, f"the sequence {quote(name)} holds {quote(odd[0])}")
    if len(sequence) != sites or not name:
        raise _Misfit(index, line, f"the sequence {quote(name)} has {len(sequence)} sites")
    return name, sequence


def _sequential(lines: list[Line], pattern: re.Pattern[str], taxa: int, sites: int) -> _Reading:
    rows, at = [], 0
    for index in range(taxa):
        if at == len(lines):
            raise _Misfit(index, lines[-1][0], f"the file ends after {index} sequences")
        line, (name, sequence) = lines[at][0], _split(lines[at][1], pattern)
        at += 1
        while at < len(lines) and len(sequence + (more := "".join(lines[at][1].split()))) <= sites:
            sequence, at = sequence + more, at + 1
        rows.append(_checked(index, line, name, sequence, sites))
    return _Reading(tuple(rows), at)


def _interleaved(lines: list[Line], pattern: re.Pattern[str], taxa: int, sites: int) -> _Reading:
    rows = [_split(text, pattern) for _, text in lines[:taxa]]
    at = taxa
    while len(rows[0][1]) < sites and at + taxa <= len(lines):
        block = [text for _, text in lines[at : at + taxa]]
        if all(text.startswith(f"{name} ") for text, (name, _) in zip(block, rows, strict=True)):
            block = [text[len(name) :] for text, (name, _) in zip(block, rows, strict=True)]
        pieces = ("".join(text.split()) for text in block)
        rows = [(name, start + more) for (name, start), more in zip(rows, pieces, strict=True)]
        at += taxa
    return _Reading(tuple(_checked(i, lines[i][0], *row, sites) for i, row in enumerate(rows)), at)


def _check_notes(lines: list[Line], reading: _Reading) -> None:
    """Checks that what follows the last row is set apart, and does not look like more rows."""
    if not (rest := lines[reading.lines : reading.lines + 2]) or rest[0][1].startswith("//"):
        return
    letters = set().union(*(sequence for _, sequence in reading.rows))
    ends = (text.split(None, 1)[-1].replace(" ", "") for _, text in rest)
    sites = len(reading.rows[0][1])
    is_more = any(set(end) <= letters or (len(end) == sites and end.isupper()) for end in ends)
    if is_more or rest[0][0] == lines[reading.lines - 1][0] + 1:
        problem = "more follows the last sequence (put // before notes)"
        raise _Misfit(len(reading.rows), rest[0][0], problem)


def _undotted(source: Source, sequence: str, first: tuple[str, str]) -> str:
    if "." in first[1]:
        problem = f"a dot copies the first sequence, but {quote(first[0])} has one; write - or ?"
        raise fault(source, None, problem)
    return re.sub(r"\.+", lambda dots: first[1][dots.start() : dots.end()], sequence).upper()

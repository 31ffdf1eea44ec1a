"""A NEXUS `matrix`, read as its `format` says.

DendroPy's reader of matrices passes over `transpose`, `equate`, `nolabels` and mixed datatypes.
"""

import itertools
import re
import string
from collections.abc import Iterator

from corepl.data.phylo.common import CODES, folded
from corepl.data.phylo.nexus_words import Command, Items, Word
from corepl.errors import quote

Row = tuple[Word, list[str]]

_DATATYPES = {
    **dict.fromkeys(("dna", "rna", "nucleotide", "nucleotides"), "dna"),
    **dict.fromkeys(("standard", "restriction", "binary"), "standard"),
    "protein": "protein",
}
_KNOWN = """datatype missing gap symbols equate matchchar respectcase labels nolabels transpose
interleave notokens""".split()
_DEFAULTS = {("items", "states"), ("statesformat", "statespresent"), ("tokens", "no")}
_SITE = re.compile(r"[({][^(){}]*[)}]|.")


class Format:
    def __init__(self, command: Command) -> None:
        self.command, self.settings = command, command.settings()
        for key, value in self.settings.items():
            is_default = (key, value.strip("() ").lower()) in _DEFAULTS
            if not is_default and key not in _KNOWN:
                setting = quote(f"{key}={value}".rstrip("="))
                raise command.fault(f"the format {setting} is not supported")
        self.gap, self.missing = self.settings.get("gap", "-"), self.settings.get("missing", "?")
        spelt = "".join(self.settings.get("symbols", "").split())
        self.symbols = re.sub(r"(.)~(.)", _expanded, spelt)
        taken = (self.gap, self.missing, *self.symbols)
        self.match = self.settings.get("matchchar", "" if "." in taken else ".")
        if self.match and self.match in taken:
            raise command.fault(f"{quote(self.match)} is the matchchar and a state too; change one")
        pairs = re.findall(r"(\S)\s*=\s*([({][^)}]*[)}]|\S)", self.settings.get("equate", ""))
        self.equates = {
            key.swapcase(): value for key, value in pairs if not self.has("respectcase")
        }
        self.equates |= dict(pairs)

    def has(self, switch: str) -> bool:
        return self.settings.get(switch, "no").lower() not in ("no", "n", "false")

    def datatypes(self, sites: int) -> list[str]:
        """The datatype of each site, or '' if nothing says that the letters are not DNA."""
        declared = self.settings.get("datatype", "").lower()
        if not declared.startswith("mixed"):
            if declared in ("", "standard") and set(self.symbols.upper()) <= set("ACGTU"):
                return ["standard" if declared and not self.symbols else ""] * sites
            return [self._datatype(declared or "standard")] * sites
        found: list[str | None] = [None] * sites
        for name, listed in re.findall(r"(\w+)\s*:([^,)]*)", declared):
            for site in Items(sites).select(self.command, listed.split()):
                found[site] = self._datatype(name)
        if None in found:
            raise self.command.fault(f"the mixed datatype leaves out site {found.index(None) + 1}")
        return list(filter(None, found))

    def _datatype(self, name: str) -> str:
        if name not in _DATATYPES:
            choices = "use dna, rna, protein or standard, or give numbers in a table"
            raise self.command.fault(f"the datatype {quote(name)} is not supported; {choices}")
        return _DATATYPES[name]

    def states(self, site: str, datatype: str, equates: bool = True) -> str:
        """The letters that a site stands for, - for a gap, ? if missing, or '' if it is bad."""
        if len(site) > 1:
            members = re.sub(r"(.)~(.)", _expanded, re.sub(r"[\s,/]", "", site[1:-1]))
            found = [self.states(member, datatype, equates) for member in members]
            return "".join(sorted(set("".join(found)))) if all(found) else ""
        if equates and site in self.equates:
            return self.states(self.equates[site], datatype, equates=False)
        is_cased = self.has("respectcase") and datatype not in CODES
        fold = str if is_cased else str.upper
        letter = fold(site)
        if letter == fold(self.gap):
            return "-"
        if letter == fold(self.missing) and (datatype, letter) not in (
            ("dna", "N"),
            ("protein", "X"),
        ):
            return "?"
        usual = CODES.get(datatype) or string.digits + string.ascii_letters * (not self.symbols)
        return letter if letter in usual or letter in fold(self.symbols) + "-?" else ""


def _expanded(ends: re.Match[str]) -> str:
    return "".join(map(chr, range(ord(ends[1]), ord(ends[2]) + 1)))


def read(
    matrix: Command, form: Format, taxa: list[str], count: int | None, sites: int
) -> dict[str, list[str]]:
    """Each taxon's sites. `taxa` are the names declared, and `count` the rows, if it is known."""
    if form.has("transpose"):
        if not (count := count or len(taxa)):
            raise matrix.fault("a transposed matrix needs dimensions with ntax")
        columns = [cells for _, cells in _rows(matrix, form, [], sites, count)]
        names = taxa if len(taxa) == count else [str(index + 1) for index in range(count)]
        cells = map(list, zip(*columns, strict=True))
        rows = [(Word(name, matrix.line), row) for name, row in zip(names, cells, strict=True)]
    else:
        rows = _rows(matrix, form, taxa, count, sites)
    datatypes, first = form.datatypes(sites), rows[0][1]
    is_mixed = len(set(datatypes)) > 1
    found = {}
    for label, row in rows:
        if (matches := {form.match.lower(), form.match.upper()} & set(row)) and row is not first:
            row = [a if b in matches else b for a, b in zip(first, row, strict=True)]
        pairs = (
            set(zip(row, datatypes, strict=True))
            if is_mixed
            else itertools.product(set(row), datatypes[:1])
        )
        meanings = {pair: form.states(*pair) for pair in pairs}
        states = found[label.text] = list(
            map(meanings.__getitem__, zip(row, datatypes, strict=True))
        )
        if not all(meanings.values()):
            at = states.index("")
            problem = f"{quote(row[at])} is not among the states that the format declares"
            raise matrix.fault(f"row {quote(label.text)}, site {at + 1}: {problem}", label)
    return {name: found[name] for name in [*taxa, *found] if name in found}


def _rows(
    matrix: Command, form: Format, names: list[str], count: int | None, width: int
) -> list[Row]:
    words = list(_with_sets_joined(matrix))
    lines = [list(line) for _, line in itertools.groupby(words, lambda word: word.line)]
    is_labelled = not form.has("nolabels") and ("labels" not in form.settings or form.has("labels"))
    expected = count or len(names)
    if form.has("interleave") or len(lines) == expected:
        pieces = [(line[0], _sites(line[is_labelled:])) for line in lines]
    else:
        pieces = _wrapped(matrix, words, is_labelled, width)
    spellings = {str(number): name for number, name in enumerate(names, 1)}
    spellings |= {folded(name): name for name in names}
    rows: dict[str, Row] = {}
    for index, (label, cells) in enumerate(pieces):
        name = label.text if is_labelled else str(index % (expected or len(pieces)) + 1)
        name = spellings.setdefault(folded(name), name)
        if name in rows and not form.has("interleave"):
            raise matrix.fault(f"two rows are named {quote(name)}", label)
        rows.setdefault(name, (Word(name, label.line), []))[1].extend(cells)
    for label, cells in rows.values():
        if len(cells) != width:
            raise _wrong_width(matrix, label, len(cells), width)
        if names and not count and label.text not in names:
            raise matrix.fault(f"the row {quote(label.text)} is not among the taxlabels", label)
    if not rows or len(rows) != (count or len(rows)):
        raise matrix.fault(f"the matrix has {len(rows)} rows, but its dimensions say {expected}")
    return list(rows.values())


def _wrong_width(matrix: Command, label: Word, found: int, width: int) -> Exception:
    problem = f"the row {quote(label.text)} has {found} sites, but the dimensions say {width}"
    return matrix.fault(problem, label)


def _with_sets_joined(matrix: Command) -> Iterator[Word]:
    words = iter(matrix.words)
    for word in words:
        if word.text in ("(", "{"):
            inside = itertools.takewhile(lambda member: member.text not in (")", "}"), words)
            word = Word("{" + "".join(member.text for member in inside) + "}", word.line)
        yield word


def _sites(words: list[Word]) -> list[str]:
    text = "".join(word.text for word in words)
    return _SITE.findall(text) if "{" in text else list(text)


def _wrapped(matrix: Command, words: list[Word], is_labelled: bool, width: int) -> list[Row]:
    """Rows that end when they are full, whatever the lines."""
    rows: list[Row] = []
    line = before_line = 0
    suspect = None  # a row that the next one's name may have filled up
    for word in words:
        if not rows or len(rows[-1][1]) == width:
            if before_line and word.line == line:
                suspect = suspect or _wrong_width(matrix, rows[-1][0], before_line, width)
            rows.append((word, []))
            line = before_line = 0
            if is_labelled:
                continue
        label, cells = rows[-1]
        if word.line != line:
            line, before_line = word.line, len(cells)
        cells += _sites([word])
        if len(cells) > width:  # this line is likely to start the next row
            raise suspect or _wrong_width(matrix, label, before_line or len(cells), width)
    if suspect and len(rows[-1][1]) < width:
        raise suspect
    return rows

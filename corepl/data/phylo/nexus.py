"""The alignment of a NEXUS file: the chosen part, without the sites and taxa that it excludes."""

import re
from dataclasses import dataclass, field

from corepl.data.phylo import nexus_matrix
from corepl.data.phylo.common import Matrix, fault, folded
from corepl.data.phylo.nexus_matrix import Format
from corepl.data.phylo.nexus_words import Command, Items, commands
from corepl.errors import Source, quote, suggestion

_EDITING_BLOCKS = ("sets", "assumptions", "paup", "mrbayes")
# Programs take a command's first letters for the whole.
_EDITS = """exclude include delete undelete restore weights wts reweight assume charset taxset
exset wtset options""".split()


@dataclass(eq=False)
class _Characters:
    """One matrix, and what later commands say of it."""

    title: str
    rows: dict[str, list[str]]
    datatypes: list[str]
    sites: Items
    eliminated: set[int] = field(default_factory=set)  # which `include` cannot bring back
    excluded: set[int] = field(default_factory=set)

    def parts(self) -> list[str]:
        mixed = list(dict.fromkeys(self.datatypes))
        return [self.title, *self.sites.sets, *(mixed if len(mixed) > 1 else [])]

    def part(self, name: str) -> set[int]:
        if name == folded(self.title):
            return set(range(self.sites.count))
        if name in self.sites.sets:
            return self.sites.select(*self.sites.sets[name], (name,))
        return {site for site, datatype in enumerate(self.datatypes) if datatype == name}


class _File:
    def __init__(self, wants_dna: bool) -> None:
        self.wants_dna = wants_dna
        self.matrices: list[_Characters] = []
        self.taxa: dict[str, list[str]] = {}  # by their block's title
        self.taxsets: dict[str, tuple[Command, list[str]]] = {}
        self.deleted: set[str] = set()
        self.block: dict[str, Command] = {}  # its commands so far

    def obey(self, command: Command) -> None:
        self.block = {} if command.name == "begin" else self.block | {command.name: command}
        if command.block == "taxa" and command.name == "taxlabels":
            self.taxa[folded(self._title())] = command.texts
        elif command.block in ("data", "characters"):
            if command.name == "matrix":
                self.matrices.append(self._characters(command))
            if "matrix" in self.block and (eliminate := self.block.get("eliminate")):
                matrix = self.matrices[-1]
                matrix.eliminated |= matrix.sites.select(eliminate, eliminate.texts)
        elif command.block in _EDITING_BLOCKS and len(command.name) > 2:
            if verb := next((name for name in _EDITS if name.startswith(command.name)), None):
                self._edit(command, verb)

    def _title(self) -> str:
        return " ".join(self.block["title"].texts) if "title" in self.block else ""

    def _linked(self, kind: str) -> str | None:
        texts = [folded(text) for text in self.block["link"].texts] if "link" in self.block else []
        return next((texts[i + 2] for i in range(len(texts) - 2) if texts[i] == kind), None)

    def _characters(self, matrix: Command) -> _Characters:
        dimensions = self.block.get("dimensions", matrix._replace(words=[]))
        sizes = dimensions.settings()
        for key in {"nchar"} | {"ntax"} & sizes.keys():
            if not re.fullmatch(r"0*[1-9]\d{0,17}", sizes.get(key, "")):
                raise dimensions.fault(f"the matrix needs dimensions with a positive {key} first")
        latest = next(reversed(self.taxa.values()), [])
        taxa = self.taxa.get(self._linked("taxa") or "", latest)
        taxa = self.block["taxlabels"].texts if "taxlabels" in self.block else taxa
        count, sites = int(sizes["ntax"]) if "ntax" in sizes else None, int(sizes["nchar"])
        form = Format(self.block.get("format", matrix._replace(words=[])))
        rows = nexus_matrix.read(matrix, form, taxa, count, sites)
        title = self._title() or str(len(self.matrices) + 1)
        return _Characters(title, rows, form.datatypes(sites), Items(sites))

    def _edit(self, command: Command, verb: str) -> None:
        head, qualifiers, listed = _definition(command.texts)
        if verb in ("exset", "wtset") and not head.startswith("*"):
            return  # only the starred set is in force
        if self._is_unsupported(command, verb, listed if "vector" in qualifiers else []):
            problem = f"{quote(command.name)} would change the data, and is not supported"
            raise command.fault(f"{problem}; delete it, or put it in [ ]")
        if "vector" in qualifiers:
            listed = [str(number) for number, bit in enumerate("".join(listed), 1) if bit == "1"]
        if verb == "taxset":
            self.taxsets[folded(head)] = command, listed
        elif verb in ("delete", "undelete", "restore"):
            taxa = list(self._target(command, []).rows)
            items = Items(len(taxa), {folded(name): i for i, name in enumerate(taxa)}, self.taxsets)
            named = {taxa[index] for index in items.select(command, command.texts)}
            self.deleted = self.deleted | named if verb == "delete" else self.deleted - named
        elif verb == "charset":
            self._target(command, qualifiers).sites.sets[folded(head.lstrip("*"))] = command, listed
        elif verb in ("exset", "exclude", "include"):
            matrix = self._target(command, qualifiers)
            sites = matrix.sites.select(command, listed if verb == "exset" else command.texts)
            before = set() if verb == "exset" else matrix.excluded
            matrix.excluded = before - sites if verb == "include" else before | sites

    def _is_unsupported(self, command: Command, verb: str, vector: list[str]) -> bool:
        text = " ".join(command.texts).lower()
        if verb in ("weights", "wts", "wtset"):
            weights = list("".join(vector)) + re.findall(r"(\S+) :", text)
            return not all(re.fullmatch(r"1(\.0*)?", weight) for weight in weights)
        if verb == "options":  # the bits of a site have no room for a fifth state
            return self.wants_dna and "gapmode = newstate" in text
        return verb == "reweight" or (verb == "assume" and bool(re.search("exset|wtset", text)))

    def _target(self, command: Command, qualifiers: list[str]) -> _Characters:
        """The matrix that a command names or its block is linked to, else the latest."""
        title = qualifiers[-1] if "characters" in qualifiers else self._linked("characters")
        is_named = title and len(self.matrices) > 1
        found = [m for m in self.matrices if not is_named or folded(m.title) == title]
        if not found:
            raise command.fault(f"{quote(command.name)} must follow the matrix that it is about")
        return found[-1]


def _definition(texts: list[str]) -> tuple[str, list[str], list[str]]:
    """The three pieces of `* name (qualifiers) = list`."""
    is_inside, head = False, ""
    qualifiers: list[str] = []
    for index, text in enumerate(texts):
        if text == "=" and not is_inside:
            return head, qualifiers, texts[index + 1 :]
        if text in ("(", ")"):
            is_inside = text == "("
        elif is_inside:
            qualifiers.append(folded(text))
        else:
            head += text
    return head, qualifiers, []


def read(source: Source, part: str, wants_dna: bool) -> Matrix:
    """Reads a NEXUS alignment. `part` is a matrix's title or number, a charset or a datatype."""
    file = _File(wants_dna)
    for command in commands(source):
        file.obey(command)
    if not file.matrices:
        raise fault(source, None, "expected an alignment, found no data block with a matrix")
    matrix, sites = _chosen(source, file.matrices, part, wants_dna)
    kept = sorted(sites - matrix.eliminated - matrix.excluded)
    datatypes = sorted({matrix.datatypes[site] for site in kept})
    rows = ((name, row) for name, row in matrix.rows.items() if name not in file.deleted)
    if not kept:
        raise fault(source, None, "the file excludes every site")
    return Matrix(
        [(name, [row[site] for site in kept]) for name, row in rows], " and ".join(datatypes)
    )


def _chosen(
    source: Source, matrices: list[_Characters], part: str, wants_dna: bool
) -> tuple[_Characters, set[int]]:
    def having(name: str) -> list[tuple[_Characters, set[int]]]:
        numbered = [m for number, m in enumerate(matrices, 1) if str(number) == name]
        found = [(m, m.part(folded(m.title) if m in numbered else name)) for m in matrices]
        return [(matrix, sites) for matrix, sites in found if sites]

    names = list(dict.fromkeys(name for matrix in matrices for name in matrix.parts()))
    if part and not (found := having(folded(part))):
        raise fault(source, None, f"no part is named {quote(part)}{suggestion(part, names)}")
    if not part:
        found = having("dna") if wants_dna else []
        found = found or [(matrix, set(range(matrix.sites.count))) for matrix in matrices]
    if len(found) > 1:
        titles = ", ".join(quote(matrix.title) for matrix, _ in found)
        advice = f"choose one, as in {source.path}#{found[0][0].title}"
        raise fault(source, None, f"there are {len(found)} alignments, {titles}; {advice}")
    return found[0]

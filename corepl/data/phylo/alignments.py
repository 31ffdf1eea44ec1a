"""Alignments in FASTA, NEXUS and PHYLIP, with their sites as bits, letters or sets of letters."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corepl.data.phylo import nexus, phylip
from corepl.data.phylo.common import CODES, Matrix, fault, folded, is_nexus
from corepl.data.phylo.trees import Forest
from corepl.errors import Source
from corepl.runtime.decode import Variant

_BITS = {code: sum(1 << "ACGT".index(b) for b in bases) for code, bases in CODES["dna"].items()}
_BITS |= dict.fromkeys("?-", 15)
_AS_LETTERS = "declare [{name : String, sites : String}]"
_AS_SETS = "declare [{name : String, sites : [String]}]"


class Alignment(list[dict[str, Any]]):
    """Rows that came from a file, whose names `match_names` may adjust."""


def read_alignment(source: Source, part: str, label: str, declared: str) -> Alignment:
    """Reads an alignment as rows whose field for the sites is `label : declared`."""
    rows, datatype = _matrix(source, part, wants_dna=declared == "[Int]")
    if not rows:
        raise fault(source, None, "expected an alignment, found no sequences")
    first, sites = rows[0]
    seen = set()
    for name, sequence in rows:
        if name in seen:
            raise fault(source, None, f"two sequences are named {name!r}")
        if len(sequence) != len(sites):
            sizes = f"{name!r} has {len(sequence)} sites and {first!r} has {len(sites)}"
            raise fault(source, None, f"the sequences are not aligned: {sizes}")
        seen.add(name)
    if declared == "[Int]" and datatype not in ("", "dna"):
        advice = f"{_AS_LETTERS}, or sites : [String] if it holds sets of states"
        raise fault(source, None, f"expected DNA, but the datatype is {datatype}; {advice}")
    alignment = Alignment()
    for name, sequence in rows:
        distinct, indices = _indexed(sequence)
        meanings = []
        for site in distinct:
            try:
                meanings.append(_meaning(site, declared, datatype))
            except ValueError as error:
                where = f"sequence {name!r}, site {sequence.index(site) + 1}"
                raise fault(source, None, f"{where}: {error}") from None
        found: Any = np.array(meanings, np.int64 if declared == "[Int]" else object).take(indices)
        if declared != "[Int]":
            found = "".join(found.tolist()) if declared == "String" else found.tolist()
        alignment.append({"name": name, label: found})
    return alignment


def _indexed(sequence: Sequence[str]) -> tuple[list[str], NDArray[np.integer]]:
    """The distinct sites in order of appearance, and which of them each site is."""
    if isinstance(sequence, str) and sequence.isascii():  # without a look at each site
        distinct = sorted((c for c in map(chr, range(128)) if c in sequence), key=sequence.find)
        numbers = bytes.maketrans("".join(distinct).encode(), bytes(range(len(distinct))))
        return distinct, np.frombuffer(sequence.encode().translate(numbers), np.uint8)
    index = {site: number for number, site in enumerate(dict.fromkeys(sequence))}
    return list(index), np.fromiter(map(index.__getitem__, sequence), np.int64, len(sequence))


def _meaning(site: str, declared: str, datatype: str) -> int | str:
    if declared == "[Int]":
        if not set(site) <= _BITS.keys():
            problem = f"expected a DNA or IUPAC code, found {site!r}"
            raise ValueError(f"{problem}; for other alphabets {_AS_LETTERS}")
        return int(np.bitwise_or.reduce([_BITS[letter] for letter in site]))
    if declared == "[String]" or len(site) == 1:
        return site
    codes = CODES.get(datatype, {})
    states = frozenset().union(*(codes.get(letter, letter) for letter in site))
    if code := next((code for code, members in codes.items() if members == states), None):
        return code
    raise ValueError(f"no letter stands for the set {{{site}}}; {_AS_SETS}")


def _matrix(source: Source, part: str, wants_dna: bool) -> Matrix:
    if is_nexus(source):
        return nexus.read(source, part, wants_dna)
    if part:
        raise fault(source, None, f"only a NEXUS alignment has parts; leave out #{part}")
    if re.match(r"\s*+(?:;.*+\s*+)*+>", source.text):
        records = re.split(r"\n[ \t]*>", re.sub(r"\n;.*", "", "\n" + source.text))
        parts = (record.partition("\n") for record in records[1:])
        return Matrix([(name.strip(), "".join(body.split()).upper()) for name, _, body in parts])
    if re.match(r"\s*\d{1,18}[ \t]+\d{1,18}\b", source.text):
        return phylip.read(source)
    start = source.text.strip().partition("\n")[0][:40]
    found = f"it starts with {start!r}" if start else "it is empty"
    raise fault(source, None, f"expected an alignment in FASTA, NEXUS or PHYLIP, but {found}")


def match_names(values: Iterable[Any]) -> None:
    """Gives each sequence its tip's spelling.

    Newick writes a space as an underscore, and FASTA lets a description follow the name.
    """
    values = list(values)
    pending = [value for value in values if isinstance(value, Variant)]
    pending += (tree for value in values if isinstance(value, Forest) for tree in value)
    tips = set()
    for node in pending:
        if node.name == "Leaf":
            tips.add(node.payload["name"])
        elif node.name == "Node":
            pending += node.payload["children"]
    for alignment in (value for value in values if isinstance(value, Alignment)):
        free = {folded(tip): tip for tip in sorted(tips - {row["name"] for row in alignment})}
        for row in alignment:
            for spelling in [row["name"], *row["name"].split()[:1]]:
                if row["name"] not in tips and folded(spelling) in free:
                    row["name"] = free.pop(folded(spelling))

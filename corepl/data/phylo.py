"""Trees and alignments, read by DendroPy, as the types of the library's `phylo/`."""

import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import dendropy
import numpy as np

from corepl.errors import DataError, Source
from corepl.runtime.decode import Variant

DEEPEST_TREE = 200_000
# Rounded branch lengths leave living tips at slightly different depths.
ROUNDING = 1e-5

_BASES = {"A": 1, "C": 2, "G": 4, "T": 8}
_CODES = {
    **{base: base for base in _BASES},
    **{"U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG"},
    **dict.fromkeys("NX?-", "ACGT"),
}
_SITES = np.zeros(256, np.int64)
_SITES[list(map(ord, _CODES))] = [sum(map(_BASES.__getitem__, bases)) for bases in _CODES.values()]

_recursion_lock = threading.Lock()


@contextmanager
def _parsing(source: Source, what: str) -> Iterator[None]:
    """DendroPy recurses once for each level of a tree, and fails in many ways on a bad file."""
    with _recursion_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + DEEPEST_TREE)
        try:
            yield
        except RecursionError:
            raise DataError(f"{source.path}: the tree is over {DEEPEST_TREE:,} deep") from None
        except (DataError, MemoryError):
            raise
        except Exception as error:
            line = getattr(error, "line_num", None)
            where = f"{source.path}:{line}" if line else source.path
            problem = " ".join(str(getattr(error, "message", None) or error).split())
            if "Duplicate" in type(error).__name__:
                problem = "two tips have the same name, " + problem.rpartition(": ")[2]
            raise DataError(f"{where}: this is not valid {what}: {problem[:200]}") from None
        finally:
            sys.setrecursionlimit(limit)


def _is_nexus(source: Source) -> bool:
    return source.text.lstrip()[:6].upper() == "#NEXUS"


class Forest(list[Variant]):
    """Marks trees that came from a file, whose tips `match_names` consults."""


def read_trees(source: Source) -> Forest:
    nexus = _is_nexus(source)
    text = source.text.strip()
    none = DataError(f"{source.path}: expected a tree in Newick or NEXUS, found none")
    if not nexus and "(" not in text:
        raise none
    options = {} if nexus else {"case_sensitive_taxon_labels": True}
    with _parsing(source, "NEXUS" if nexus else "Newick"):
        trees = dendropy.TreeList.get(
            data=source.text if text.endswith(";") or nexus else source.text + ";",
            schema="nexus" if nexus else "newick",
            taxon_namespace=dendropy.TaxonNamespace(is_case_sensitive=not nexus),
            preserve_underscores=True,
            extract_comment_metadata=False,
            **options,
        )
    if not len(trees):
        raise none
    return Forest(_dated(source, tree) for tree in trees)


def read_tree(source: Source) -> Variant:
    trees = read_trees(source)
    if len(trees) > 1:
        advice = "declare it [Tree] to read them all"
        raise DataError(f"{source.path}: expected one tree, found {len(trees)}; {advice}")
    return trees[0]


def _dated(source: Source, tree: Any) -> Variant:
    nodes = list(tree.preorder_node_iter())
    depths = {nodes[0]: 0.0}
    for node in nodes[1:]:
        length = node.edge.length
        if length is None or not 0 <= length < np.inf:
            tip = next(node.leaf_iter()).taxon
            which = "to" if node.is_leaf() else "to a clade that holds"
            found = "no length" if length is None else f"length {length}"
            branch = f"the branch {which} {tip.label!r}" if tip else "a branch"
            raise DataError(f"{source.path}: {branch} has {found}; ages need lengths of 0 or more")
        depths[node] = depths[node.parent_node] + length
    height = max(depths.values())
    built: dict[Any, Variant] = {}
    for node in reversed(nodes):
        age = height - depths[node]
        if children := [built.pop(child) for child in node.child_node_iter()]:
            built[node] = Variant("Node", {"age": age, "children": children})
        else:
            name = node.taxon.label if node.taxon else ""
            built[node] = Variant("Leaf", {"name": name, "age": age * (age > ROUNDING * height)})
    return built[nodes[0]]


class Alignment(list[dict[str, Any]]):
    """Marks rows that came from a file, whose names `match_names` may adjust."""


def read_alignment(source: Source, label: str, letters: bool) -> Alignment:
    rows = _sequences(source)
    if not rows:
        raise DataError(f"{source.path}: expected an alignment, found no sequences")
    first, sites = rows[0]
    seen = set()
    for name, sequence in rows:
        if name in seen:
            raise DataError(f"{source.path}: two sequences are named {name!r}")
        if len(sequence) != len(sites):
            sizes = f"{name!r} has {len(sequence)} sites and {first!r} has {len(sites)}"
            raise DataError(f"{source.path}: the sequences are not aligned: {sizes}")
        seen.add(name)
    return Alignment(
        {"name": name, label: sequence if letters else _bit_sets(source, name, sequence)}
        for name, sequence in rows
    )


def _bit_sets(source: Source, name: str, sequence: str) -> Any:
    sites = _SITES[np.frombuffer(sequence.encode("ascii", "replace").replace(b"?", b"N"), np.uint8)]
    if not sites.all() or not sequence.isascii():
        index, letter = next((i, c) for i, c in enumerate(sequence) if c not in _CODES)
        raise DataError(
            f"{source.path}: sequence {name!r}, site {index + 1}: expected a DNA or IUPAC code, "
            f"found {letter!r}; for other alphabets declare [{{name : String, sites : String}}]"
        )
    return sites


def _sequences(source: Source) -> list[tuple[str, str]]:
    if _is_nexus(source):
        return _nexus_sequences(source)
    if re.match(r"\s*+(?:;.*+\s*+)*+>", source.text):
        records = re.split(r"^[ \t]*>", re.sub(r"(?m)^;.*", "", source.text), flags=re.MULTILINE)
        parts = (record.partition("\n") for record in records[1:])
        return [(name.strip(), "".join(body.split()).upper()) for name, _, body in parts]
    if re.match(r"\s*\d+[ \t]+\d+", source.text):
        return _phylip_sequences(source)
    raise DataError(f"{source.path}: expected an alignment in FASTA, NEXUS or PHYLIP")


def _letter(state: Any) -> str:
    """NEXUS may spell an ambiguity as a set, such as {AG}."""
    if state.symbol:
        return str(state.symbol).upper()
    bases = set(state.fundamental_symbols)
    return next((code for code, members in _CODES.items() if set(members) == bases), "?")


def _rows(matrix: Any) -> list[tuple[str, str]]:
    return [(taxon.label, "".join(map(_letter, states))) for taxon, states in matrix.items()]


def _nexus_sequences(source: Source) -> list[tuple[str, str]]:
    with _parsing(source, "NEXUS"):
        matrices = dendropy.DataSet.get(
            data=source.text, schema="nexus", preserve_underscores=True, exclude_trees=True
        ).char_matrices
        if len(matrices) != 1:
            raise DataError(f"{source.path}: expected one alignment, found {len(matrices)}")
        return _rows(matrices[0])


def _phylip_sequences(source: Source) -> list[tuple[str, str]]:
    """The file does not say which of PHYLIP's dialects it is, but its sizes fit only one."""
    lines = [line for line in source.text.strip().split("\n") if line.strip()]
    taxa, sites = map(int, lines[0].split()[:2])
    text = "\n".join([f"{taxa} {sites}", *lines[1:], "", ""])
    complaints = []
    for name in "Dna", "Rna", "Protein", "Standard":
        alphabet = getattr(dendropy, f"{name}CharacterMatrix")
        for strict, interleaved in (False, True), (False, False), (True, True), (True, False):
            try:
                with _parsing(source, "PHYLIP"):
                    options = {"strict": strict, "interleaved": interleaved}
                    rows = _rows(alphabet.get(data=text, schema="phylip", **options))
            except DataError as error:
                complaints.append(error)
                continue
            if [len(sequence) for _, sequence in rows] == [sites] * taxa:
                return rows
            sizes = f"the first line promises {taxa} sequences of {sites} sites"
            odd = next((f"{n!r} has {len(s)}" for n, s in rows if len(s) != sites), len(rows))
            complaints.append(DataError(f"{source.path}: {sizes}, but found {odd}"))
    raise complaints[0]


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
        free = {_folded(tip): tip for tip in sorted(tips - {row["name"] for row in alignment})}
        for row in alignment:
            for spelling in [row["name"], *row["name"].split()[:1]]:
                if row["name"] not in tips and _folded(spelling) in free:
                    row["name"] = free.pop(_folded(spelling))


def _folded(name: str) -> str:
    return name.replace(" ", "_").casefold()

"""Trees in Newick and NEXUS, read by DendroPy."""

import io
import math
import re
from collections import Counter
from typing import Any

import dendropy
from dendropy.dataio.newickreader import NewickReader
from dendropy.dataio.nexusreader import NexusReader

from corepl.data.phylo.common import fault, folded, is_nexus, parsing
from corepl.errors import Source, quote, suggestion
from corepl.runtime.decode import Variant
from corepl.runtime.encode import UNKNOWN

# Rounded branch lengths leave living tips at slightly different depths, and zeros below zero.
ROUNDING = 1e-5

_WORD = re.compile(r"""'[^']*'|\[[^\]]*\]|"([^"\n]*)"|([^\s(),:;\[]+)""")

# As in `a:0.1:95`, of which DendroPy would keep the last.
_SECOND_LENGTH = re.compile(r":[\d\s.eE+-]*+:[\d\s.eE+:-]*+[,)]")


class Forest(list[Variant]):
    """Trees that came from a file, whose tips `match_names` consults."""


class _Taxa(dendropy.TaxonNamespace):  # type: ignore[misc]
    """Taxa that match with spaces or underscores, as `translate` and `taxlabels` may differ so."""

    def require_taxon(self, label: str, is_case_sensitive: bool | None = None) -> Any:
        spellings = dict.fromkeys((label, label.replace("_", " "), label.replace(" ", "_")))
        known = next(filter(None, map(self.get_taxon, spellings)), None)
        return known or super().require_taxon(label, is_case_sensitive)


class _NexusReader(NexusReader):  # type: ignore[misc]
    """A reader that skips `link`, as DendroPy never returns from one that it does not know."""

    def _parse_link_statement(self) -> dict[str, str]:
        return {}  # all trees share one set of taxa


def read_trees(source: Source, part: str) -> Forest:
    """Reads all the file's trees, or the one whose name or number is `part`."""
    trees = _parse(source)
    if not trees:
        raise fault(source, None, "expected a tree in Newick or NEXUS, found none")
    if part:
        chosen = [
            t for i, t in enumerate(trees, 1) if folded(part) in (str(i), folded(t.label or ""))
        ]
        if not chosen:
            names = [tree.label or str(number) for number, tree in enumerate(trees, 1)]
            raise fault(source, None, f"no tree is named {quote(part)}{suggestion(part, names)}")
        trees = chosen
    return Forest(_dated(source, tree) for tree in trees)


def read_tree(source: Source, part: str) -> Variant:
    trees = read_trees(source, part)
    if len(trees) > 1:
        advice = f"declare it [Tree] to read them all, or choose one, as in {source.path}#1"
        raise fault(source, None, f"expected one tree, found {len(trees)}; {advice}")
    return trees[0]


def _quoted(word: re.Match[str]) -> str:
    """Quotes a Newick name that has marks at which DendroPy, like NEXUS, would split it."""
    name = word[1] or word[2]
    if name and (word[1] or re.search(r'[={}\\"]', name)):
        return "'" + name.replace("'", "''") + "'"
    return word[0]


def _mended(nexus: str) -> str:
    """Mends NEXUS text for DendroPy, which skips a `utree` and hangs on an unfinished block."""
    nexus = re.sub(r"(?i)(?<=[;\n\]])([ \t]*)u(?=tree\s)", r"\1", nexus)
    return nexus + "]" * (nexus.count("[") - nexus.count("]")) + ";end;"


def _parse(source: Source) -> list[Any]:
    options = {"preserve_underscores": True, "extract_comment_metadata": False}
    if is_nexus(source):
        schema, text, reader = "NEXUS", _mended(source.text), _NexusReader(**options)
    elif "(" in source.text:
        schema, text = "Newick", source.text + "\n;" * (not source.text.rstrip().endswith(";"))
        text = _WORD.sub(_quoted, text) if re.search(r'[={}\\"]', text) else text
        # In NEXUS a tip may be a taxon's number. Newick's names are kept as written.
        reader = NewickReader(suppress_leaf_node_taxa=True, **options)
    else:
        return []
    if twice := _SECOND_LENGTH.search(re.sub(r"'[^']*'|\[[^\]]*\]", "", text)):
        advice = "keep one, or put a name that holds a colon in single quotes"
        raise fault(source, None, f"a branch has several lengths, {quote(twice[0][:-1])}; {advice}")
    trees = dendropy.TreeList(taxon_namespace=_Taxa())
    with parsing(source, schema):
        reader.read_tree_lists(
            io.StringIO(text), lambda *_, **__: trees.taxon_namespace, lambda *_, **__: trees
        )
    return list(trees)


def _name(tip: Any) -> str:
    return (tip.taxon.label if tip.taxon else tip.label) or ""


def _depths(source: Source, nodes: list[Any]) -> dict[Any, float]:
    depths = {nodes[0]: 0.0}
    for node in nodes[1:]:
        depths[node] = depths[node.parent_node] + max(node.edge.length or 0.0, 0.0)
    least = -ROUNDING * max(depths.values())
    for node in nodes[1:]:
        length = node.edge.length
        if length is None or not least <= length < math.inf:
            which = "to" if node.is_leaf() else "to a clade that holds"
            name = _name(next(node.leaf_iter()))
            branch = f"the branch {which} {name!r}" if name else "a branch"
            found = "no length" if length is None else f"length {length}"
            advice = "give every branch a length of 0 or more, or none any"
            raise fault(source, None, f"{branch} has {found}; {advice}")
    return depths


def _ages(source: Source, nodes: list[Any]) -> dict[Any, float]:
    if all(node.edge.length is None for node in nodes[1:]):
        return dict.fromkeys(nodes, UNKNOWN)
    depths = _depths(source, nodes)
    height = max(depths.values())
    ages = {node: height - depth for node, depth in depths.items()}
    return ages | {n: 0.0 for n, age in ages.items() if age <= ROUNDING * height and n.is_leaf()}


def _dated(source: Source, tree: Any) -> Variant:
    nodes = list(tree.preorder_node_iter())
    names = Counter(_name(node) for node in nodes if node.is_leaf())
    if len(nodes) == 1:
        raise fault(source, None, f"{quote(_name(nodes[0]))} is not a tree; delete it")
    if twice := next((name for name, count in names.items() if name and count > 1), None):
        raise fault(source, None, f"two tips have the same name, {quote(twice)}")
    ages = _ages(source, nodes)
    built: dict[Any, Variant] = {}
    for node in reversed(nodes):
        if children := [built.pop(child) for child in node.child_node_iter()]:
            built[node] = Variant("Node", {"age": ages[node], "children": children})
        else:
            built[node] = Variant("Leaf", {"name": _name(node), "age": ages[node]})
    return built[nodes[0]]

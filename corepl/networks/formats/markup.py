"""The two XML formats: XMLBIF 0.3, and GeNIe's XDSL."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from corepl.errors import Source, quote
from corepl.networks.definition import Builder, Definition, Family
from corepl.networks.document import Word, fault, words_of

_XDSL_KINDS = {"noisymax": "noisy-MAX", "noisyadder": "noisy-adder"}


@dataclass
class _Element:
    """An XML element. Tags and attribute names are in lower case, as writers differ."""

    tag: Word
    attributes: dict[str, str]
    children: list["_Element"] = field(default_factory=list)
    pieces: list[Word] = field(default_factory=list)

    def all(self, *tags: str) -> list["_Element"]:
        return [child for child in self.children if child.tag.text in tags]

    def text(self) -> Word:
        at = self.pieces[0].at if self.pieces else self.tag.at
        return Word("".join(piece.text for piece in self.pieces).strip(), at)

    def lines(self) -> list[Word]:
        """The element's text by lines.

        The parser may split it even inside a number; this mends it.
        """
        lines: list[list[Word]] = []
        for piece in self.pieces:
            if not lines or lines[-1][-1].text[-1].isspace():
                lines.append([])
            lines[-1].append(piece)
        return [Word("".join(piece.text for piece in line), line[0].at) for line in lines]

    def words(self, tag: str) -> list[Word]:
        return [
            word for child in self.all(tag) for line in child.lines() for word in words_of(line)
        ]


def read(source: Source, data: bytes) -> Definition:
    root = _parse(source, data)
    builder = Builder(source)
    if root.tag.text == "bif":
        _read_xmlbif(builder, _only(builder, root, "network"))
    elif root.tag.text == "smile":
        _read_xdsl(builder, _only(builder, root, "nodes"), _is_by_agrum(source, root))
    else:
        message = f"expected <BIF> (XMLBIF) or <smile> (XDSL), but found {quote(root.tag.text)}"
        raise builder.fault(message, root.tag)
    return builder.finish()


def _parse(source: Source, data: bytes) -> _Element:
    """Parses XML with expat directly, as ElementTree keeps no places in the text."""
    line_starts = [0, *(match.end() for match in re.finditer("\n", source.text))]
    parser = expat.ParserCreate()
    open_elements = [_Element(Word("", 0), {})]

    def here(text: str) -> Word:
        line = min(parser.CurrentLineNumber, len(line_starts))
        return Word(text, min(line_starts[line - 1] + parser.CurrentColumnNumber, len(source.text)))

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = _Element(here(tag.lower()), {k.lower(): v for k, v in attributes.items()})
        open_elements[-1].children.append(element)
        open_elements.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].pieces.append(here(text))
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise fault(source, f"not valid XML: {expat.ErrorString(error.code)}", here("")) from None
    except (LookupError, ValueError) as error:
        raise fault(source, f"cannot read this encoding: {quote(str(error))}", here("")) from None
    return open_elements[0].children[0]


def _only(builder: Builder, parent: _Element, tag: str) -> _Element:
    found = parent.all(tag)
    if len(found) != 1:
        message = f"this element needs one <{tag}>, but has {len(found)}"
        raise builder.fault(message, parent.tag)
    return found[0]


def _refuse(builder: Builder, name: Word, kind: str) -> None:
    message = f"{quote(name.text)} is a {quote(kind)} node; only plain chance nodes are supported"
    raise builder.fault(message, name)


def _add_table(builder: Builder, family: Family, tables: list[_Element]) -> None:
    if not tables:
        raise builder.fault(f"the variable {family.name} has no table", family.child)
    builder.add_listed(family, [line for table in tables for line in table.lines()])


def _read_xmlbif(builder: Builder, network: _Element) -> None:
    for variable in network.all("variable"):
        name = _only(builder, variable, "name").text()
        kind = variable.attributes.get("type", "nature").lower()
        if kind not in ("nature", "chance", "discrete"):
            _refuse(builder, name, kind)
        builder.declare(name, [outcome.text() for outcome in variable.all("outcome")])
    for definition in network.all("definition", "probability"):
        parents = [given.text() for given in definition.all("given")]
        family = builder.family(_only(builder, definition, "for").text(), parents)
        _add_table(builder, family, definition.all("table"))


def _identifier(builder: Builder, element: _Element) -> Word:
    if "id" not in element.attributes:
        raise builder.fault("this element has no 'id'", element.tag)
    return Word(element.attributes["id"], element.tag.at)


def _is_by_agrum(source: Source, root: _Element) -> bool:
    genies = (genie for extensions in root.all("extensions") for genie in extensions.all("genie"))
    writers = [genie.attributes.get("app", "") for genie in genies]
    writers += re.findall(r"created by (\w+)", source.text[: root.tag.at])
    return any("agrum" in writer.lower() for writer in writers)


def _read_xdsl(builder: Builder, nodes: _Element, is_by_agrum: bool) -> None:
    for node in nodes.children:
        name = _identifier(builder, node)
        if node.tag.text not in ("cpt", "deterministic"):
            _refuse(builder, name, _XDSL_KINDS.get(node.tag.text, node.tag.text))
        if "dynamic" in node.attributes:
            _refuse(builder, name, "temporal")
        builder.declare(name, [_identifier(builder, state) for state in node.all("state")])
    for node in nodes.children:
        family = builder.family(_identifier(builder, node), node.words("parents"))
        if is_by_agrum:
            builder.check_agrum_order(family.parents, "this file was written by")
        if node.tag.text == "cpt":
            _add_table(builder, family, node.all("probabilities"))
        else:
            _add_function(builder, family, node.words("resultingstates"))


def _add_function(builder: Builder, family: Family, results: list[Word]) -> None:
    builder.check_count(family, len(results), family.rows)
    rows = np.zeros((family.rows, family.columns))
    rows[range(family.rows), [builder.state_index(family.child, state) for state in results]] = 1
    builder.add(family, rows, results.__getitem__)

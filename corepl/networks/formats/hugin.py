"""Hugin's NET language, for discrete chance nodes."""

import re

from corepl.errors import Source, quote
from corepl.networks.definition import Builder, Definition
from corepl.networks.document import Word, blank, words_of
from corepl.networks.formats.grammar import Node, branches, parse, tokens, unquote

_COMMENT = r"%[^\n]*"
_QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'

_GRAMMAR = rf"""
start: _item* | "class" NAME "{{" (_item | attribute)* "}}"
_item: net | node | potential
net: "net" _attributes
node: kind NAME _attributes
!kind: ("discrete" | "continuous")? ("node" | "decision" | "utility" | "function")
potential: "potential" "(" NAME parents? ")" _attributes
parents: "|" NAME*
_attributes: "{{" attribute* "}}"
attribute: NAME "=" VALUE ";"

NAME: /[^\s(){{}}|=;%"]+/
VALUE: /(?![\s%])(?:{_QUOTED}|{_COMMENT}|[<>=!]=|[^;"%={{}}])++/
COMMENT: /{_COMMENT}/
SPACE: /\s+/
%ignore COMMENT
%ignore SPACE
"""

_LABEL = re.compile(rf'{_COMMENT}|{_QUOTED}|[^\s(),"%]+')
_LAYOUT = re.compile(rf"{_COMMENT}|[(),]+")
_ESCAPE = re.compile(r'\\(["\\])')


def read(source: Source) -> Definition:
    tree = parse(source, _GRAMMAR, "Hugin NET")
    builder = Builder(source)
    for node in branches(tree, "node"):
        (name,) = tokens(node)
        kind = " ".join(word.text for word in tokens(branches(node, "kind")[0]))
        if kind not in ("node", "discrete node"):
            message = f"{quote(name.text)} is a {kind}; only discrete chance nodes are supported"
            raise builder.fault(message, name)
        builder.declare(name, _states(_attributes(node)))
    for potential in branches(tree, "potential"):
        parents = [word for listed in branches(potential, "parents") for word in tokens(listed)]
        family = builder.family(tokens(potential)[0], parents)
        data = _attributes(potential).get("data")
        if data is None:
            raise builder.fault(f"the potential of {family.name} has no 'data' table", family.child)
        builder.add_listed(family, [Word(blank(_LAYOUT, data.text), data.at)])
    return builder.finish()


def _attributes(node: Node) -> dict[str, Word]:
    return {name.text: value for name, value in map(tokens, branches(node, "attribute"))}


def _labels(value: Word | None) -> list[Word]:
    words = words_of(value, _LABEL) if value else []
    labels = [unquote(word) for word in words if not word.text.startswith("%")]
    return [Word(_ESCAPE.sub(r"\1", label.text), label.at) for label in labels]


def _states(attributes: dict[str, Word]) -> list[Word]:
    """The names of a node's states.

    One with an empty label goes by its value, or else its index.
    """
    labels = _labels(attributes.get("states"))
    values = _labels(attributes.get("state_values"))
    if len(values) != len(labels):
        values = [Word(str(index), label.at) for index, label in enumerate(labels)]
    return [label if label.text else value for label, value in zip(labels, values, strict=True)]

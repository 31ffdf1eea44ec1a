"""The Bayesian Interchange Format, as bnlearn, JavaBayes and aGrUM write it."""

import re

import numpy as np

from corepl.errors import Source, quote
from corepl.networks.definition import Builder, Definition, Family
from corepl.networks.document import Numbers, Word, words_of
from corepl.networks.formats.grammar import Node, branches, parse, tokens, unquote

_COMMENT = r"\/\/[^\n]*|\/\*[\s\S]*?\*\/"
_QUOTED = r'"[^"\n]*"'
_PLAIN_SLASH = r"\/(?![\/*])"

_GRAMMAR = rf"""
start: (network | variable | probability)*
network: "network" NAME* "{{" _PROPERTY* "}}"
variable: "variable" NAME "{{" _PROPERTY* type _PROPERTY* "}}"
type: "type" "discrete" "[" COUNT "]" STATES ";"?
probability: "probability" "(" NAME "|"? (NAME | ",")* ")" "{{" (_entry | _PROPERTY)* "}}"
_entry: row | table | default
row: PARENT_STATES NUMBERS* ";"
table: "table" NUMBERS* ";"
default: "default" NUMBERS* ";"

NAME: /{_QUOTED}|(?:[^\s,;(){{}}|"\/]|{_PLAIN_SLASH})++/
COUNT: /[0-9]{{1,18}}/
STATES: /\{{(?:{_QUOTED}|{_COMMENT}|{_PLAIN_SLASH}|[^{{}}";\/])*+\}}/
PARENT_STATES: /\((?:{_QUOTED}|{_COMMENT}|{_PLAIN_SLASH}|[^(){{}}";\/])*+\)/
NUMBERS: /[^\s;(){{}}\/][^;(){{}}\/]*/
_PROPERTY: /property\b(?:"[^"]*"|[^;"])*+;/
COMMENT: /{_COMMENT}/
SPACE: /\s+/
%ignore COMMENT
%ignore SPACE
"""

_BARE = rf'(?:[^\s,"/]|{_PLAIN_SLASH})++'
_LABEL = re.compile(rf"{_COMMENT}|{_QUOTED}|{_BARE}")
_SPACED_LABEL = re.compile(rf"{_COMMENT}|{_QUOTED}|{_BARE}(?: +{_BARE})*")
_OTHER_ROWS = -1


def read(source: Source) -> Definition:
    tree = parse(source, _GRAMMAR, "BIF")
    builder = Builder(source)
    for variable in branches(tree, "variable"):
        name = unquote(tokens(variable)[0])
        count, listed = tokens(branches(variable, "type")[0])
        states = _labels(listed, int(count.text))
        if len(states) != int(count.text):
            message = f"{quote(name.text)} declares {count.text} states, but lists {len(states)}"
            raise builder.fault(message, count)
        builder.declare(name, states)
    for block in branches(tree, "probability"):
        child, *parents = map(unquote, tokens(block))
        family = builder.family(child, parents)
        entries = branches(block, "row", "table", "default")
        if not branches(block, "table"):
            _add_rows(builder, family, entries)
        elif len(entries) == 1:
            _add_table(builder, family, entries[0])
        else:
            raise builder.fault(f"{family.name} has a 'table' and other entries too", child)
    return builder.finish()


def _labels(bracketed: Word, wanted: int) -> list[Word]:
    """Splits a list of states.

    Commas are optional, so a bare label holds spaces only if the count demands it.
    """
    inside = Word(bracketed.text[1:-1], bracketed.at + 1)

    def split(pattern: re.Pattern[str]) -> list[Word]:
        words = words_of(inside, pattern)
        return [unquote(word) for word in words if not word.text.startswith(("//", "/*"))]

    labels = split(_LABEL)
    if len(labels) > wanted and ("," in inside.text or wanted == 1):
        return split(_SPACED_LABEL)
    return labels


def _without_commas(stretches: list[Word]) -> list[Word]:
    return [Word(stretch.text.replace(",", " "), stretch.at) for stretch in stretches]


def _add_table(builder: Builder, family: Family, table: Node) -> None:
    """Adds a `table` entry, in which the child varies slowest, unlike in every other format."""
    numbers = Numbers(builder.source, family.name, _without_commas(tokens(table)))
    builder.check_count(family, len(numbers.values), family.rows * family.columns)
    builder.add(family, numbers.values.reshape(family.columns, family.rows).T, numbers.word)


def _add_rows(builder: Builder, family: Family, entries: list[Node]) -> None:
    if not entries:
        raise builder.fault(f"the variable {family.name} has no table", family.child)
    entry_of: dict[int, int] = {}
    stretches: list[Word] = []
    for index, entry in enumerate(entries):
        words = tokens(entry)
        place = words[0] if words else family.child
        row = _row_index(builder, family, words.pop(0)) if entry.data == "row" else _OTHER_ROWS
        if entry_of.setdefault(row, index) != index:
            raise builder.fault(f"this row of {family.name} is given twice", place)
        words = _without_commas(words)
        found = sum(len(word.text.split()) for word in words)
        if found != family.columns:
            message = f"this row of {family.name} has {found} entries, but needs {family.columns}"
            raise builder.fault(message, place)
        stretches += words
    choice = np.full(family.rows, entry_of.pop(_OTHER_ROWS, -1))
    choice[list(entry_of)] = list(entry_of.values())
    if choice.min() < 0:
        missing = builder.describe_row(family, int(choice.argmin()))
        raise builder.fault(f"the table of {family.name} has no row{missing}", family.child)
    numbers = Numbers(builder.source, family.name, stretches)
    rows = numbers.values.reshape(len(entries), family.columns)[choice]
    builder.add(family, rows, lambda row: numbers.word(int(choice[row]) * family.columns))


def _row_index(builder: Builder, family: Family, heading: Word) -> int:
    labels = _labels(heading, len(family.parents))
    if len(labels) != len(family.parents):
        message = (
            f"this row names {len(labels)} states, "
            f"but {family.name} has {len(family.parents)} parents"
        )
        raise builder.fault(message, heading)
    row = 0
    for parent, label in zip(family.parents, labels, strict=True):
        row = row * builder.size(parent) + builder.state_index(parent, label)
    return row

"""What the two Lark-based readers share.

Their grammars take a whole list of numbers or labels as one token: a file may hold millions.
"""

import functools

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from corepl.errors import Source, quote
from corepl.networks.document import WORD, Word, fault

Node = Tree[Token]


@functools.cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr")


def parse(source: Source, grammar: str, format_name: str) -> Node:
    parser = _parser(grammar)
    try:
        return parser.parse(source.text)
    except UnexpectedCharacters as error:
        at, expected = error.pos_in_stream or 0, error.allowed
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        at, expected = len(source.text) if ended else error.pos_in_stream or 0, error.expected
    patterns = {terminal.name: terminal.pattern for terminal in parser.terminals}
    choices = sorted(
        quote(patterns[name].value)
        if patterns[name].type == "str"
        else name.strip("_").lower().replace("_", " ")
        for name in expected
        if name in patterns and name not in parser.ignore_tokens
    )
    match = WORD.search(source.text, at)
    word = Word(match[0], match.start()) if match else Word("", len(source.text.rstrip()))
    found = quote(word.text) if match else "the end of the file"
    message = f"not valid {format_name}: expected {' or '.join(choices)}, but found {found}"
    raise fault(source, message, word)


def tokens(node: Node) -> list[Word]:
    return [Word(str(c), c.start_pos or 0) for c in node.children if isinstance(c, Token)]


def branches(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree) and child.data in kinds]


def unquote(word: Word) -> Word:
    return Word(word.text[1:-1], word.at + 1) if word.text.startswith('"') else word

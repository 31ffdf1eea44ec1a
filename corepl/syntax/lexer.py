"""Tokens. Comments nest and `t.0.1` holds no float, so the grammar's terminals cannot do this."""

import re
from collections.abc import Iterator
from typing import Any

from corepl.core.notation import ESCAPES, KEYWORDS, UNSUPPORTED_WORDS
from corepl.syntax.tree import Malformed

# Kind, value, start, end. A keyword or punctuation mark is its own kind.
Token = tuple[str, Any, int, int]
END = "$END"

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(
    rf"""(?:[ \t\r\n\f]++|--[^\n]*+)*+
    (?: (?P<NAME>[a-z_]\w*+)
      | (?P<FLOAT>-?\d++(?:\.\d*+(?:[eE][+-]?\d++)?|[eE][+-]?\d++))
      | (?P<INT>-?\d++)
      | (?P<UPPER>[A-Z]\w*+)
      | (?P<comment>/-)
      | (?P<OPERATOR>[=!<>]=|&&|\|\||[*/%<>]|\+(?!\+))
      | (?P<mark>[()\[\]{{}},;:=|&!]|->|-|\+\+)
      | (?P<dot>\.)
      | (?P<STRING>{_QUOTED})
      | (?P<CHAR>'(?:[^\\]|\\.)')
      | (?P<quoted>\#(?:var|con|type|label){_QUOTED})
      | (?P<stray>.)
      | (?P<end>\Z) )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_FIELD = re.compile(rf"\s*+(?:(\d++|[A-Za-z_]\w*+)|#label({_QUOTED}))", re.DOTALL | re.ASCII)
_AFTER_LABEL = re.compile(r"\s*+(?::|=(?!=))")
_COMMENT_EDGE = re.compile(r"/-|-/")
_QUOTED_KINDS = {"#var": "NAME", "#con": "UPPER", "#type": "UPPER", "#label": "LABEL"}


def tokens(text: str) -> Iterator[Token]:
    end = 0
    open_binders = 0  # each `lam` and `all` awaits a dot; any other dot projects
    while found := _TOKEN.match(text, end):
        kind = found.lastgroup
        assert kind is not None
        start, end = found.span(kind)
        value: Any = text[start:end]
        if kind == "mark":
            kind = value
        elif kind == "NAME":
            if value in KEYWORDS or value in UNSUPPORTED_WORDS:
                kind = _reserved_kind(text, start, end)
                open_binders += kind in ("lam", "all")
        elif kind == "FLOAT":
            value = float(value)
        elif kind == "INT":
            value = _integer(value, start)
        elif kind == "dot":
            kind = "."
            if open_binders:
                open_binders -= 1
            elif field := _FIELD.match(text, end):
                kind, end = "FIELD", field.end()
                value = field[1] or _unquoted(field[2], field.start(2))
        elif kind in ("STRING", "CHAR"):
            value = _unquoted(value, start)
        elif kind == "quoted":
            quote = value.index('"')
            kind, value = _QUOTED_KINDS[value[:quote]], _unquoted(value[quote:], start + quote)
        elif kind == "comment":
            end = _comment_end(text, start)
            continue
        elif kind == "stray":
            raise Malformed(_stray_message(text, start), start, end)
        elif kind == "end":
            break
        yield kind, value, start, end
    yield END, None, end, end


def _reserved_kind(text: str, start: int, end: int) -> str:
    word = text[start:end]
    if word != "_" and _AFTER_LABEL.match(text, end):
        return "LABEL"
    if word in UNSUPPORTED_WORDS:
        raise Malformed(f"`{word}` {UNSUPPORTED_WORDS[word]}", start, end)
    return word


def _integer(digits: str, start: int) -> int:
    if len(digits) < 100 and -(2**63) <= (value := int(digits)) < 2**63:
        return value
    raise Malformed("this number does not fit in a 64-bit Int", start, start + len(digits))


def _unquoted(quoted: str, start: int) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        if escape[1] in ESCAPES:
            return ESCAPES[escape[1]]
        known = " ".join(f"\\{letter}" for letter in ESCAPES)
        at = start + 1 + escape.start()
        raise Malformed(f"unknown escape; the escapes are {known}", at, at + 2)

    return re.sub(r"(?s)\\(.)", unescaped, quoted[1:-1])


def _comment_end(text: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/-" else -1
        if depth == 0:
            return edge.end()
    raise Malformed("this comment has no closing `-/`", start, start + 2)


def _stray_message(text: str, at: int) -> str:
    stray = text[at]
    if text.startswith("#frozen", at):
        return "`#frozen` is not supported"
    if stray == '"':
        return 'this string has no closing `"`'
    if stray == "'":
        return "expected one character between single quotes; a string takes double quotes"
    shown = f"`{stray}`" if stray.isprintable() else f"U+{ord(stray):04X}"
    advice = {"#": "; a comment starts with `--`", "^": "; for a power write `pow x y`"}
    return f"unexpected character {shown}{advice.get(stray, '')}"

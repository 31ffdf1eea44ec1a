"""Words a syntax error: what could have come next, what did, and the likely cause."""

import re

from corepl.core.notation import KEYWORDS
from corepl.errors import Source, Span
from corepl.syntax.lexer import END, Token
from corepl.syntax.tables import tables
from corepl.syntax.tree import Malformed
from corepl.syntax.wording import alternatives, suggestion

# A phrase, and the tokens whose being acceptable together shows that one may start here.
_PHRASES = (
    ("an expression", {"lam"}),
    ("an operand", {"never", "-", "!"}),
    ("a pattern", {"_", "INT"}),
    ("a declaration", {"con"}),
)
_TOKEN_NAMES = {
    "NAME": "a name",
    "UPPER": "a capitalised name",
    "STRING": "a string",
    END: "the end of the file",
}
_CLOSERS = (")", "]", "}", "in", "then", "else", "with", "end", "case", ",", "=", ":", ".")
_OPENERS = {
    ")": r"\(",
    "]": r"\[",
    "}": r"\{",
    "in": r"(let|recursive|match|type|con|utest|external)\b",
    "then": r"(if|match|case)\b",
    "else": r"(if|match)\b",
    "with": r"(match|utest)\b",
    "end": r"(switch|recursive)\b",
}


def unexpected(
    source: Source, token: Token, previous_end: int, states: list[int], starts: list[int]
) -> Malformed:
    """The error for a token that the parser could not take.

    `states` and `starts` are its stacks.
    """
    kind, _, start, end = token
    actions = tables().actions
    acceptable = {next_kind for next_kind in actions[states[-1]] if _accepts(states, next_kind)}
    written = source.text[start:end]
    found = "a string" if kind == "STRING" else f"`{written[:40]}`"
    if kind == END:
        start, end, found = previous_end, previous_end, _TOKEN_NAMES[END]
    if kind == "LABEL" and not written.startswith("#") and written in acceptable:
        return Malformed(f"`{written}` is a reserved word", start, end)
    expected = _expected(acceptable)
    advice = _advice(kind, written, acceptable, source.text[max(0, start - 80) : start])
    if not advice and expected[0].strip("`") in _OPENERS:
        advice = _unfinished(source, expected[0].strip("`"), starts, start)
    return Malformed(f"expected {alternatives(expected)}, found {found}{advice}", start, end)


def _accepts(states: list[int], kind: str) -> bool:
    """Whether the parser would take this token next.

    A state's row may list tokens that only some other context of it allows.
    """
    actions, rules, _, last_state = tables()
    stack = list(states)
    while (action := actions[stack[-1]].get(kind)) is not None and action < 0:
        rule = rules[~action]
        del stack[len(stack) - rule.size :]
        stack.append(actions[stack[-1]][rule.symbol])
        if stack[-1] == last_state:
            return True
    return action is not None


def _expected(acceptable: set[str]) -> list[str]:
    phrases = [phrase for phrase, signs in _PHRASES if signs <= acceptable][:1]
    closers = [f"`{closer}`" for closer in _CLOSERS if closer in acceptable]
    if END in acceptable:
        return [*phrases, "`mexpr`"] if "mexpr" in acceptable else [_TOKEN_NAMES[END]]
    if "LABEL" in acceptable:
        return ["a field name", *closers]
    if phrases:
        return phrases + closers
    if "<type_atom>" in acceptable and not closers or "all" in acceptable:
        return ["a type", *closers]
    if "<binder>" in acceptable:
        return ["a name", *closers]
    named = [name for kind, name in _TOKEN_NAMES.items() if kind in acceptable]
    return closers or named or [f"`{kind}`" for kind in sorted(acceptable & KEYWORDS)] or ["more"]


def _advice(kind: str, written: str, acceptable: set[str], before: str) -> str:
    if kind == "FIELD" and written[1:].isdigit():
        return f"; write 0{written}"
    if kind == "include":
        return "; includes come first in a file"
    if kind == "in" and "mexpr" in acceptable:
        return "; is `mexpr` missing above? Declarations before it take no `in`"
    if kind == "=" and "OPERATOR" in acceptable:
        return "; to compare, write `==`"
    if kind == "OPERATOR" and before.endswith(("*", "/")):
        return "; a power is `pow x y`, and a comment starts with `--`"
    if kind in ("lam", "if", "match") and "OPERATOR" in acceptable:
        return f"; put parentheses around this `{kind}`, or a `;` before it"
    if "<binder>" in acceptable and "INT" not in acceptable:
        if kind in ("(", "[", "{"):
            return "; to take a value apart, write `match value with pattern in`"
        if kind == "UPPER":
            return "; a variable's name starts in lower case"
        if written in KEYWORDS:
            return ", which is a reserved word"
    if kind == "NAME":
        if re.search(r"\blet\s+\w+\s+$", before):
            return "; a function is written `let f = lam x. ...`"
        return suggestion(written, acceptable & KEYWORDS)
    return ""


def _unfinished(source: Source, closer: str, starts: list[int], at: int) -> str:
    """Points back to the construct that `closer` would end, if it is on an earlier line."""
    opener = re.compile(_OPENERS[closer])
    # The last symbol is complete, except that a declaration still needs its `in`.
    for start in reversed(starts if closer == "in" else starts[:-1]):
        if found := opener.match(source.text, start):
            if source.text.find("\n", start, at) < 0:
                break
            return f"; the `{found[0]}` on line {Span(source, start, start).line} is unfinished"
    return ""

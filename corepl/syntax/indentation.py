"""Finds statements that the grammar puts inside an arm, but their indentation outside it.

    if m < 100.0 then () else weight (negf inf);
    observe y (Gaussian m 1.0)

An `else` and a `case` reach as far right as they can, so this observes only in the `else`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from corepl.errors import CompileError, Source, Span
from corepl.syntax import tree
from corepl.syntax.lexer import tokens
from corepl.syntax.tree import Expression

# A line's indentation, and what else may stand before the statement that starts it.
_MARGIN = re.compile(r"([ \t]*+)[;( \t]*+")

_Outside = Iterator[tuple[tree.Effect, CompileError]]


class Stray(NamedTuple):
    """A statement that seems to be outside its arm."""

    first_arm: Expression
    after: tree.Effect  # with which the last arm seems to end
    error: CompileError


def strays(node: tree.If | tree.Match, source: Source) -> list[Stray]:
    if isinstance(node, tree.Match) and not node.cases:
        return []
    found = *_after_else(node, source), *_after_last_case(node, source)
    return [Stray(_first_arm(node), *outside) for outside in found]


def _after_else(node: tree.If | tree.Match, source: Source) -> _Outside:
    first, arm = _first_arm(node), node.otherwise
    if arm is None or _is_guard(node) or not _may_swallow(arm, node, source):
        return
    between = tokens(source.text[first.end : arm.start])
    at = first.end + next(start for kind, _, start, _ in between if kind == "else")
    is_chained = _is_after("else", node.start, source)
    edge = _indentation(node.start, source) if is_chained else _column(node.start, source)
    whole = "if" if isinstance(node, tree.If) else "match"
    word, repair = Span(source, at, at + len("else")), f"put the whole `{whole}` in parentheses"
    yield from _first_outside(arm, min(edge, _column(at, source)), word, repair)


def _after_last_case(node: tree.If | tree.Match, source: Source) -> _Outside:
    if isinstance(node, tree.If) or not source.text.startswith("switch", node.start):
        return
    if _may_swallow((last := node.cases[-1]).body, last, source):
        word = Span(source, last.start, last.start + len("case"))
        edge = _column(last.start, source)
        yield from _first_outside(last.body, edge, word, "put the `end` before it")


def _first_outside(arm: Expression, edge: int, word: Span, repair: str) -> _Outside:
    """Finds an arm's first statement that is left of its others, and not right of `edge`."""
    source = word.source
    level = _column(arm.start, source)
    if _starts_line(arm.start, source):
        level = _indentation(arm.start, source)
    for statement, before in _later_statements(arm, source):
        if not _starts_line(statement.start, source):
            continue
        column = _indentation(statement.start, source)
        if not isinstance(before, tree.Effect):  # the arm could have ended only at a `;`
            level = min(level, column)
        elif column < level and column <= edge:
            problem = (
                f"this is inside the `{source.text[word.start : word.end]}` on line {word.line}, "
                f"but indented as if it were outside; {repair}, or indent this to show that it "
                "belongs inside"
            )
            yield before, CompileError(problem, Span(source, statement.start, statement.end))
            return


def _may_swallow(arm: Expression, holder: tree.Node, source: Source) -> bool:
    """Whether it goes on over several lines, with no parentheses to show how far."""
    later = _later_statements(arm, source)
    return arm.end == holder.end and any(_starts_line(s.start, source) for s, _ in later)


def _later_statements(arm: Expression, source: Source) -> Iterator[tuple[tree.Node, object]]:
    """An arm's statements after the first, each with the step before it, if any."""
    end = arm.end
    while arm.end == end:
        if isinstance(arm, tree.Steps):
            following: list[tree.Node] = [*arm.steps[1:], arm.result]
            yield from zip(following, arm.steps, strict=True)
            arm = arm.result
        elif isinstance(arm, tree.Match) and _is_binding(arm, source):
            arm = arm.cases[0].body
            yield arm, None
        elif isinstance(arm, tree.If | tree.Match) and arm.otherwise and _is_guard(arm):
            arm = arm.otherwise
            yield arm, None
        else:
            return


def _is_binding(node: tree.Match, source: Source) -> bool:
    """Whether it is a `match ... in`."""
    return node.otherwise is None and source.text.startswith("match", node.start)


def _first_arm(node: tree.If | tree.Match) -> Expression:
    return node.then if isinstance(node, tree.If) else node.cases[0].body


def _is_guard(node: tree.If | tree.Match) -> bool:
    """Whether its first arm never returns, so that it is all one where its `else` ends."""
    arm = _first_arm(node)
    while isinstance(arm, tree.Steps):
        arm = arm.result
    if isinstance(arm, tree.Application) and isinstance(arm.function, tree.Name):
        return arm.function.name in ("error", "exit")
    return isinstance(arm, tree.Never)


def _line_start(at: int, source: Source) -> int:
    return at - Span(source, at, at).column + 1


def _margin(at: int, source: Source) -> re.Match[str]:
    margin = _MARGIN.match(source.text, _line_start(at, source))
    assert margin is not None
    return margin


def _starts_line(at: int, source: Source) -> bool:
    return _margin(at, source).end() >= at


def _indentation(at: int, source: Source) -> int:
    return _column(_margin(at, source).end(1), source)


def _column(at: int, source: Source) -> int:
    return len(source.text[_line_start(at, source) : at].expandtabs())


def _is_after(word: str, at: int, source: Source) -> bool:
    while at and source.text[at - 1].isspace():
        at -= 1
    return source.text.endswith(word, 0, at)

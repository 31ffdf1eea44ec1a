"""What the compiler did with a random variable."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from corepl.core.ir import DRAWS, Block, Program, Stmt
from corepl.errors import Place, Span

SAMPLED, PRUNED = "sampled", "pruned"
DELAYED_STATICALLY, DELAYED_DYNAMICALLY = "delayed statically", "delayed dynamically"
DELAYED = DELAYED_STATICALLY, DELAYED_DYNAMICALLY

_LONGEST_NAME = 40
_OPEN_LET = re.compile(r"\blet (\w+) =\s+(?:create|mapi?)\b(?:(?!\b(?:let|in)\b)[^;])*\Z")


class Fate(NamedTuple):
    name: str
    place: Place
    fate: str
    reason: str
    decided_at: Place | None


class Obstacle(NamedTuple):
    """A reason why a model has no gradient."""

    place: Place | None
    reason: str


class Explanation(NamedTuple):
    """What `explain` says of a file's model, or of those that it launches."""

    fates: list[Fate]
    obstacles: list[Obstacle]


class Decision(NamedTuple):
    """The fate of one statement; a variable in the source may have been copied into several."""

    fate: str
    reason: str
    at: Span | None


def excerpt(span: Span) -> str:
    text = " ".join(span.source.text[span.start : min(span.end, span.start + 200)].split())
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..."


def _enclosing_let(span: Span) -> str:
    """The name in `let name = create n (lam. assume ...)`, which unrolling the loop loses."""
    found = _OPEN_LET.search(span.source.text, max(0, span.start - 200), span.start)
    return found[1] if found else ""


def random_variables(program: Program) -> Iterator[tuple[Stmt, Span, str]]:
    """Each statement of closed Core that draws a variable of the source, with its name there."""

    def within(block: Block, outer: str) -> Iterator[tuple[Stmt, Span, str]]:
        for stmt in block.stmts:
            name = stmt.results[0].name if len(stmt.results) == 1 else ""
            name = name or (outer if stmt.results == block.results else "")
            if stmt.op in DRAWS and stmt.span:
                yield stmt, stmt.span, name or _enclosing_let(stmt.span)
            for inner in stmt.blocks:
                yield from within(inner, name)

    for body in program.bodies():
        yield from within(body, "")


def fates_of(program: Program, decide: Callable[[Stmt], Decision]) -> list[Fate]:
    """The fate of each variable in the source, in order.

    Of several copies, one that is not just sampled speaks for all.
    """
    decisions: dict[Span, Decision] = {}
    names: dict[Span, str] = {}
    for stmt, span, name in random_variables(program):
        names[span] = names.get(span) or name
        if span not in decisions:
            decisions[span] = decide(stmt)
        elif decisions[span].fate == SAMPLED and (other := decide(stmt)).fate != SAMPLED:
            decisions[span] = other
    return [
        Fate(names[span] or excerpt(span), span.place(), fate, reason, at.place() if at else None)
        for span in sorted(decisions, key=lambda span: (span.source.path, span.start))
        for fate, reason, at in [decisions[span]]
    ]

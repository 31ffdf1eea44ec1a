"""The faults that users see, the places where they arise, and how they quote users' text."""

import sys
from bisect import bisect_left
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

LONGEST_QUOTE = 80
# A whole program or table may stand on one line, and compiled models store a line for each place.
_LONGEST_EXCERPT = 240


def printable(text: str, kept: str = "") -> str:
    """Spells out control characters, which a terminal would otherwise obey."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in kept else c.encode("unicode_escape").decode() for c in text
    )


def quote(text: str) -> str:
    return f"'{printable(text[:LONGEST_QUOTE])}{'...' * (len(text) > LONGEST_QUOTE)}'"


def nearest(wrong: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that may have been meant."""
    import difflib

    folded = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(wrong[:LONGEST_QUOTE].casefold(), folded, 1, likeness)
    return folded[near[0]] if near else None


def suggestion(wrong: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name in users' data."""
    if near := nearest(wrong, known):
        return f"; did you mean {quote(near)}?"
    if 0 < len(known) <= 10:
        return f"; the choices are {', '.join(map(quote, known))}"
    return ""


class Source(NamedTuple):
    path: str
    text: str


@lru_cache(maxsize=32)
def _line_ends(text: str) -> list[int]:
    """The offset at which each line ends, starting with -1 for a line before the first."""
    return list(accumulate((len(line) + 1 for line in text.split("\n")), initial=-1))


class Span(NamedTuple):
    """A stretch of a source, as offsets in code points; `end` is exclusive."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        ends = _line_ends(self.source.text)
        return bisect_left(ends, self.start, 1, len(ends) - 1)

    @property
    def column(self) -> int:
        return self.start - _line_ends(self.source.text)[self.line - 1]

    def place(self) -> "Place":
        path, text = self.source
        line, column = self.line, self.column
        first, last = self.start - column + 1, _line_ends(text)[line]
        skipped = max(column - LONGEST_QUOTE, 0) if last - first > _LONGEST_EXCERPT else 0
        last = min(last, first + skipped + _LONGEST_EXCERPT)
        width = max(min(self.end, last) - self.start, 1)
        return Place(path, line, column, width, text[first + skipped : last], skipped)


class Place(NamedTuple):
    """A span that no longer needs its file, as compiled models store it."""

    path: str
    line: int
    column: int
    width: int
    text: str  # the line, or the stretch of a long one that holds the place
    skipped: int = 0  # characters of the line before `text`

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        margin = " " * len(str(self.line))
        # Blanks and tabs keep the underline in its column.
        shown = "".join(c if c.isprintable() or c == "\t" else " " for c in self.text)
        indent = "".join(c if c == "\t" else " " for c in shown[: self.column - 1 - self.skipped])
        return f" {self.line} | {shown}\n {margin} | {indent}{'^' * self.width}"


class CoreplError(Exception):
    """A fault in a model or its data."""

    def __init__(self, message: str, where: Span | Place | None = None) -> None:
        self.message = message
        self.place = where.place() if isinstance(where, Span) else where
        super().__init__(message, self.place)

    def __str__(self) -> str:
        text = self.message
        if self.place is not None:
            text = f"{self.place}: {text}\n{self.place.excerpt()}"
        return printable(text, kept="\n\t")


class CompileError(CoreplError):
    """The model is not valid CorePPL, or is past one of the compiler's limits."""


class DataError(CoreplError):
    """A data or network file does not hold what the model or query needs."""


class ModelFault(CoreplError):
    """The model went wrong while it ran."""


class OutOfMemory(ModelFault):
    """A run needs more memory than there is."""


class FailedTests(ModelFault):
    """Raised with the `utest`s that failed, and any fault that then ended the run."""

    def __init__(self, faults: list[ModelFault]) -> None:
        super().__init__(faults[0].message, faults[0].place)
        self.faults, self.args = faults, (faults,)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def refuse_windows() -> None:
    if sys.platform == "win32":
        raise CoreplError("corepl does not run on Windows itself; install it under WSL")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run that was working until it settled. `result` is what it had by then."""

    def __init__(self, result: Any) -> None:
        self.result = result


class UsageError(ValueError):
    """The options do not go together."""

"""The faults that users see, and the places in their files where they arise."""

from bisect import bisect_left
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple


class Source(NamedTuple):
    path: str
    text: str


@lru_cache(maxsize=32)
def _line_ends(text: str) -> list[int]:
    return list(accumulate((len(line) + 1 for line in text.split("\n")), initial=-1))[1:]


class Span(NamedTuple):
    """Code point offsets into a source; `end` is exclusive."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect_left(_line_ends(self.source.text), self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def place(self) -> "Place":
        text = self.source.text
        first = text.rfind("\n", 0, self.start) + 1
        last = text.find("\n", self.start)
        line = text[first:] if last < 0 else text[first:last]
        width = min(self.end, first + len(line)) - self.start
        return Place(self.source.path, self.line, self.column, max(width, 1), line)


class Place(NamedTuple):
    """A span that no longer needs its file, as compiled models store it."""

    path: str
    line: int
    column: int
    width: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        margin = " " * len(str(self.line))
        underline = " " * (self.column - 1) + "^" * self.width
        return f" {self.line} | {self.text}\n {margin} | {underline}"


class CoreplError(Exception):
    """A fault in a model or its data."""

    def __init__(self, message: str, where: Span | Place | None = None) -> None:
        self.message = message
        self.place = where.place() if isinstance(where, Span) else where
        super().__init__(message, self.place)

    def __str__(self) -> str:
        if self.place is None:
            return self.message
        return f"{self.place}: {self.message}\n{self.place.excerpt()}"


class CompileError(CoreplError):
    """The model is not valid CorePPL, or is past one of the compiler's limits."""


class DataError(CoreplError):
    """A data or network file does not hold what the model or query needs."""


class ModelFault(CoreplError):
    """The model went wrong while it ran."""

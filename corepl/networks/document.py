"""The text of a network file, and faults located in it."""

import difflib
import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.errors import DataError, Source, Span

Floats = NDArray[np.float64]

WORD = re.compile(r"\S+")
_LONGEST_QUOTE = 80


class Word(NamedTuple):
    """A stretch of text, and its offset in the file."""

    text: str
    at: int


def printable(text: str) -> str:
    """Spells out control characters, which a terminal would otherwise obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quote(text: str) -> str:
    return f"'{printable(text[:_LONGEST_QUOTE])}{'...' * (len(text) > _LONGEST_QUOTE)}'"


def suggestion(wrong: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    folded = {name.casefold(): name for name in known}
    if near := difflib.get_close_matches(wrong.casefold(), folded, n=1):
        return f"; did you mean {quote(folded[near[0]])}?"
    if 0 < len(known) <= 10:
        return f"; the choices are {', '.join(map(quote, known))}"
    return ""


def fault(source: Source, message: str, word: Word) -> DataError:
    place = Span(source, word.at, word.at + min(len(word.text), _LONGEST_QUOTE)).place()
    # A whole table may stand on one line. Blanks keep the underline in its column.
    shown = place.text[: place.column + _LONGEST_QUOTE]
    return DataError(
        message, place._replace(text="".join(c if c.isprintable() else " " for c in shown).rstrip())
    )


def blank(pattern: re.Pattern[str], text: str) -> str:
    """Overwrites the matches with spaces, so that offsets stay true."""
    return pattern.sub(lambda match: " " * len(match[0]), text)


def words_of(stretch: Word, pattern: re.Pattern[str] = WORD) -> list[Word]:
    return [Word(match[0], stretch.at + match.start()) for match in pattern.finditer(stretch.text)]


class Numbers:
    """The white-space separated entries of one variable's table, in the order written."""

    def __init__(self, source: Source, owner: str, stretches: Sequence[Word]) -> None:
        self._stretches = stretches
        entries = " ".join(stretch.text for stretch in stretches).split()
        self.values: Floats = np.fromiter(map(_number, entries), np.float64, len(entries))
        for wrong, problem in (
            (~np.isfinite(self.values), "is not a finite number"),
            (self.values < 0, "is negative"),
        ):
            if wrong.any():
                word = self.word(int(wrong.argmax()))
                message = f"the entry {quote(word.text)} in the table of {owner} {problem}"
                raise fault(source, message, word)

    def word(self, index: int) -> Word:
        every = itertools.chain.from_iterable(map(words_of, self._stretches))
        return next(itertools.islice(every, index, None))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")

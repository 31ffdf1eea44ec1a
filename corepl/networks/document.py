"""The text of a network file, and faults located in it."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.errors import DataError, Source, Span, quote

Floats = NDArray[np.float64]

WORD = re.compile(r"\S+")


class Word(NamedTuple):
    """A stretch of text, and its offset in the file."""

    text: str
    at: int


def fault(source: Source, message: str, word: Word) -> DataError:
    return DataError(message, Span(source, word.at, word.at + len(word.text)))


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

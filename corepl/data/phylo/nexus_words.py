"""A NEXUS file as commands, split into words by DendroPy."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dendropy.dataio.nexusprocessing import NexusTokenizer

from corepl.data.phylo.common import fault, folded, parsing
from corepl.errors import DataError, Source, quote

_RANGE = re.compile(r"(\d{1,9}|\.)(?:-(\d{1,9}|\.))?(?:\\(\d{1,9}))?")


class Word(NamedTuple):
    text: str
    line: int


class Command(NamedTuple):
    source: Source
    block: str  # in lower case, as is the name
    name: str
    line: int
    words: list[Word]

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    def fault(self, problem: str, word: Word | None = None) -> DataError:
        return fault(self.source, word.line if word else self.line, problem)

    def settings(self) -> dict[str, str]:
        """The settings in `a b=c d="e f" g=h(i)`, with keys in lower case.

        A key alone has the value ''.
        """
        found = re.findall(
            r'([^\s=]+)(?:\s*=\s*(?:"([^"]*)"|((?:\w+\s*)?\([^)]*\)|\S*)))?', " ".join(self.texts)
        )
        return {key.lower(): (quoted or bare).strip() for key, quoted, bare in found}


@dataclass
class Items:
    """The sites or the taxa, with the names that a list may use for them."""

    count: int
    positions: dict[str, int] = field(default_factory=dict)
    sets: dict[str, tuple[Command, list[str]]] = field(default_factory=dict)

    def select(self, command: Command, texts: list[str], within: tuple[str, ...] = ()) -> set[int]:
        """The positions from 0 that a list such as `1-.\\3 7 name` gives."""
        found: set[int] = set()
        for item in filter(None, re.sub(r"\n?([-\\])\n?", r"\1", "\n".join(texts)).split("\n")):
            name = folded(item)
            if name in self.sets and name not in within:
                found |= self.select(*self.sets[name], (*within, name))
            elif name in self.positions:
                found.add(self.positions[name])
            elif match := _RANGE.fullmatch("1-." if name == "all" else item):
                ends = (match[1], match[2] or match[1])
                first, last = (self.count if end == "." else int(end) for end in ends)
                if not 1 <= first <= last <= self.count or int(match[3] or 1) == 0:
                    raise command.fault(f"{quote(item)} is not a range within 1-{self.count}")
                found.update(range(first - 1, last, int(match[3] or 1)))
            else:
                raise command.fault(f"no set is named {quote(item)}; list its members by number")
        return found


def commands(source: Source) -> Iterator[Command]:
    """The commands inside blocks, with each block's `begin`."""
    block = ""
    for first, *words in filter(None, _statements(source)):
        name, starts = first.text.lower(), [w.text.lower() for w in (first, *words[-2:])]
        if name == "begin" or not block:  # any text may stand between blocks
            name, block = "begin", starts[-1] if "begin" in starts[-2:-1] else ""
        if name in ("end", "endblock"):
            block = ""
        elif block:
            yield Command(source, block, name, first.line, words)


def _statements(source: Source) -> list[list[Word]]:
    tokens = NexusTokenizer(io.StringIO(source.text), preserve_unquoted_underscores=True)
    tokens.capture_comments = False
    tokens.set_capture_eol(True)
    statements: list[list[Word]] = [[]]
    with parsing(source, "NEXUS"):
        for text in tokens:
            if text == ";" and not tokens.is_token_quoted:
                statements.append([])
            elif text != "\n":
                statements[-1].append(Word(text, tokens.token_line_num))
    return statements

"""A program's machine code: object files that were compiled apart, and how to link them.

The first piece exports `DATA` and `SETUP`, and each of the others `ENTRY`. A piece that has links
also exports `LINKS`, a table with a word for each.
"""

import json
from typing import NamedTuple

DATA, SETUP, ENTRY, LINKS = "data", "setup", "entry", "links"


class Link(NamedTuple):
    """A number, plus the address of the first piece's `DATA` or of another's `ENTRY`."""

    piece: int | None
    offset: int = 0


class CompiledPiece(NamedTuple):
    code: bytes
    links: list[Link]


def pack(pieces: list[CompiledPiece]) -> bytes:
    header = json.dumps([(len(piece.code), piece.links) for piece in pieces])
    return b"".join([header.encode(), b"\n", *(piece.code for piece in pieces)])


def unpack(bundle: bytes) -> list[CompiledPiece]:
    start = bundle.index(b"\n") + 1
    pieces = []
    for size, links in json.loads(bundle[:start]):
        pieces.append(CompiledPiece(bundle[start : start + size], [Link(*link) for link in links]))
        start += size
    return pieces

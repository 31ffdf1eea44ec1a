"""The layouts of the structs that the library declares; see `stdlib/internal/structs.mc`."""

import re
from functools import cache
from typing import NamedTuple

from corepl.paths import STDLIB

WORD = 8

_FILES = ("internal/abi.mc", "internal/driver/*.mc", "internal/inference/*.mc")
_COMMENT = re.compile(r"--.*")
_DECLARATION = re.compile(r"^type (\w+) = Struct \{([^}]*)\}", re.MULTILINE)


class Field(NamedTuple):
    """`type` is as declared: "Int", "Team", "Inline Cursor" or "Array Float"."""

    offset: int
    type: str


class Struct(NamedTuple):
    fields: dict[str, Field]
    size: int


@cache
def _declarations() -> dict[str, str]:
    texts = (file.read_text("utf-8") for pattern in _FILES for file in STDLIB.glob(pattern))
    return dict(found for text in texts for found in _DECLARATION.findall(_COMMENT.sub("", text)))


@cache
def struct(name: str) -> Struct:
    """Fields lie in the order of their declaration."""
    fields, size = {}, 0
    for declared in _declarations()[name].split(","):
        label, type_ = map(str.strip, declared.split(":"))
        fields[label] = Field(size, type_)
        size += size_of(type_.removeprefix("Inline ")) if type_.startswith("Inline ") else WORD
    return Struct(fields, size)


def is_struct(name: str) -> bool:
    return name in _declarations()


def size_of(name: str) -> int:
    """The bytes of a struct, or of an Int, Float or Bool."""
    return WORD if name in ("Int", "Float", "Bool") else struct(name).size

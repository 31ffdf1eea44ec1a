"""From a path to a `Definition`, by the file's suffix."""

import gzip
import zlib
from pathlib import Path

from corepl.errors import DataError, Source
from corepl.networks.definition import Definition
from corepl.networks.formats import bif, hugin, markup, uai

MOST_BYTES = 2**28

_TEXT_READERS = {".bif": bif.read, ".net": hugin.read, ".hugin": hugin.read, ".uai": uai.read}
_XML_SUFFIXES = (".xml", ".bifxml", ".xmlbif", ".xbif", ".xdsl")
SUFFIXES = (*_TEXT_READERS, *_XML_SUFFIXES)


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        problem = getattr(error, "strerror", None) or error
        raise DataError(f"{path}: cannot read it: {problem}") from None
    if len(data) > MOST_BYTES:
        raise DataError(f"{path} passes the limit of {MOST_BYTES >> 20} MiB")
    return data


def source_of(path: Path, data: bytes) -> Source:
    # Descriptions are often in some other encoding. In a name, such bytes stay distinct, as \xe9.
    text = data.decode("utf-8-sig", errors="backslashreplace")
    return Source(str(path), text.replace("\r\n", "\n").replace("\r", "\n"))


def parse_definition(path: Path, data: bytes) -> Definition:
    suffix, source = format_suffix(path), source_of(path, data)
    if suffix in _XML_SUFFIXES:
        return markup.read(source, data)
    if suffix in _TEXT_READERS:
        return _TEXT_READERS[suffix](source)
    raise DataError(
        f"cannot tell the format of {source.path}: "
        f"its name should end in one of {', '.join(SUFFIXES)}, with or without .gz"
    )


def read_definition(path: Path) -> Definition:
    return parse_definition(path, read_bytes(path))

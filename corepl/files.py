"""Reading users' text files, and writing files whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from corepl.errors import CoreplError

PathLike = str | os.PathLike[str]

_PIECE = 1 << 22


class FileError(CoreplError):
    """A file cannot be read or written."""


@contextmanager
def _reported(action: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot {action} it: {error.strerror or error}") from None


def split_part(path: PathLike) -> tuple[str, str]:
    """Splits FILE#PART into the file and the part, unless a file has that whole name."""
    whole, _, part = os.fspath(path).rpartition("#")
    return (
        (os.fspath(path), "")
        if os.path.exists(path) or not os.path.isfile(whole)
        else (whole, part)
    )


def read_bytes(path: PathLike) -> bytes:
    with _reported("read", path), open(path, "rb") as file:
        return file.read()


def read_text(path: PathLike, longest: int = 2**31) -> str:
    pieces: list[str] = []
    try:
        with _reported("read", path), open(path, encoding="utf-8-sig") as file:
            for piece in iter(lambda: file.read(_PIECE), ""):
                pieces.append(piece)
                if len(pieces) * _PIECE > longest + _PIECE:
                    raise FileError(f"{path}: the file is over {longest:,} characters long")
        return "".join(pieces)
    except UnicodeDecodeError as error:
        line = sum(p.count("\n") for p in pieces) + error.object.count(b"\n", 0, error.start) + 1
        raise FileError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def _is_stream(path: PathLike) -> bool:
    """Whether a path is written in place: a device, a pipe, or /dev/stdout whatever it leads to."""
    return os.path.exists(path) and (
        not os.path.isfile(path) or os.path.dirname(os.path.abspath(path)) in ("/dev", "/dev/fd")
    )


def _new_draft(path: PathLike) -> str:
    """Makes an empty file beside `path`, with the permissions of the file that it will replace."""
    target, mode = os.path.realpath(path), None
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(os.stat(target).st_mode)
    draft = os.path.join(os.path.dirname(target), f".corepl-{os.urandom(6).hex()}.part")
    with open(draft, "x") as file:
        if mode is not None:
            os.fchmod(file.fileno(), mode)
    return draft


def check_writable(path: PathLike) -> None:
    """Raises if the file could not be written, so that no work is done in vain."""
    if os.path.isdir(path) or os.fspath(path).endswith(os.sep):
        raise FileError(f"{path}: cannot write it: it is a folder")
    if not os.path.isdir(folder := os.path.dirname(path) or os.curdir):
        raise FileError(f"{path}: cannot write it: there is no folder {folder}")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise FileError(f"{path}: cannot write it: permission denied")
    if not _is_stream(path):
        with _reported("write", path):
            os.unlink(_new_draft(path))


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Gives a file to write, which takes the place of `path` if all goes well."""
    check_writable(path)
    with _reported("write", path):
        if _is_stream(path):
            with open(path, "ab") as stream:
                yield stream
            return
        draft = _new_draft(path)
        try:
            with open(draft, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, os.path.realpath(path))
        finally:
            with suppress(OSError):
                os.unlink(draft)


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_text(path: PathLike, pieces: Iterable[str]) -> None:
    with replacing(path) as file:
        file.writelines(piece.encode(errors="replace") for piece in pieces)

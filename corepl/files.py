"""Reading users' text files, and writing files whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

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


def check_writable(path: PathLike) -> None:
    """Fails before the work whose result could not be kept."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        raise FileError(f"{path}: cannot write it: it is a folder")
    if not os.path.isdir(folder):
        raise FileError(f"{path}: cannot write it: there is no folder {os.path.dirname(path)}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise FileError(f"{path}: cannot write it: permission denied")


@contextmanager
def replacing(path: PathLike) -> Iterator[str]:
    """Gives a path to write to, which takes the place of `path` if all goes well."""
    with _reported("write", path):
        if os.path.exists(path) and not os.path.isfile(path):
            yield os.fspath(path)  # a device or pipe must not be replaced
            return
        target = os.path.realpath(path)
        draft = os.path.join(os.path.dirname(target), f".corepl-{os.urandom(6).hex()}.part")
        try:
            yield draft
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            os.replace(draft, target)
        finally:
            with suppress(OSError):
                os.unlink(draft)


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(content)


def write_text(path: PathLike, pieces: Iterable[str]) -> None:
    with replacing(path) as draft, open(draft, "w", encoding="utf-8", errors="replace") as file:
        file.writelines(pieces)

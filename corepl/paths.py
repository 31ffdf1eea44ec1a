"""Where the library and the cache are, and what a cache entry's validity depends on."""

import contextlib
import functools
import hashlib
import os
import stat
import zlib
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
STDLIB = PACKAGE / "stdlib" if (PACKAGE / "stdlib").is_dir() else PACKAGE.parent / "stdlib"

_SOURCE_SUFFIXES = (".py", ".lark", ".mc")
_SLOTS = 16


def digest(*roots: Path) -> str:
    """A hash of the source files at or below `roots`, wherever those are installed."""
    hasher = hashlib.sha256()
    for root in roots:
        below = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
        for path in [str(root)] if root.is_file() else sorted(below):
            if path.endswith(_SOURCE_SUFFIXES):
                with open(path, "rb") as file:
                    hasher.update(f"\0{path.removeprefix(str(root))}\0".encode() + file.read())
    return hasher.hexdigest()


@functools.cache
def fingerprint() -> str:
    """A hash that changes whenever the compiler or the library does."""
    return digest(PACKAGE, STDLIB)


def cache_folder() -> Path | None:
    """The cache's folder; None unless this user alone can write it, as cached files are code."""
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("COREPL_CACHE") or os.path.join(shared, "corepl"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    private = status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return folder if private else None


def cache_slot(stem: str, key: str) -> str:
    """The name of one of a few entries, chosen by the key.

    Versions and processors that share a cache then seldom evict each other, and cannot fill it.
    """
    return f"{stem}-{zlib.crc32(key.encode()) % _SLOTS}"


def read_cache(name: str, key: str = "") -> bytes | None:
    """What `write_cache` stored under this name and key. Anything else is a miss."""
    folder = cache_folder()
    if folder is None:
        return None
    try:
        stored = (folder / name).read_bytes()
    except OSError:
        return None
    seal, _, content = stored.partition(b"\n")
    if seal != _seal(key, content):
        return None
    with contextlib.suppress(OSError):
        os.utime(folder / name)  # for `trim_cache`
    return content


def write_cache(name: str, content: bytes, key: str = "") -> None:
    """Replaces the entry whole, or does nothing if the cache cannot be written."""
    import tempfile

    folder = cache_folder()
    if folder is None:
        return
    with contextlib.suppress(OSError):
        handle, draft = tempfile.mkstemp(dir=folder, prefix=".draft-")
        try:
            with open(handle, "wb") as file:
                file.write(_seal(key, content) + b"\n" + content)
            os.replace(draft, folder / name)
        finally:
            Path(draft).unlink(missing_ok=True)


def trim_cache(prefix: str, most: int) -> None:
    """Leaves at most this many entries whose names start so, dropping the least recently used."""
    folder = cache_folder()
    if folder is None:
        return
    with contextlib.suppress(OSError):
        entries = [entry for entry in os.scandir(folder) if entry.name.startswith(prefix)]
        if len(entries) > most:
            entries.sort(key=_last_use)
            # An eighth more, so that a full cache is not sorted at every call.
            for entry in entries[: len(entries) - most + most // 8]:
                Path(entry).unlink(missing_ok=True)


def _last_use(entry: "os.DirEntry[str]") -> int:
    try:
        return entry.stat().st_mtime_ns
    except FileNotFoundError:  # another process has dropped it
        return 0


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{key}\0".encode() + content).hexdigest().encode()

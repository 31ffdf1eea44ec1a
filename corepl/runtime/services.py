"""What compiled programs ask of Python through `host`, `pureHost` and `hostFloat`."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corepl.errors import ModelFault
from corepl.runtime.decode import float_text

_FLOAT = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.I | re.ASCII)


def _string_to_float(text: str) -> float:
    if not _FLOAT.fullmatch(text):
        raise ModelFault(f"string2float: {text[:40]!r} is not a number")
    return float(text)


@contextmanager
def _file(path: str, action: str) -> Iterator[Path]:
    try:
        yield Path(path)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ModelFault(f"cannot {action} {path!r}: {reason}") from None


def _read_file(path: str) -> str:
    with _file(path, "read") as file:
        return file.read_bytes().decode()


def _write_file(path_and_text: tuple[str, str]) -> None:
    path, text = path_and_text
    with _file(path, "write") as file:
        file.write_bytes(text.encode())


def _delete_file(path: str) -> None:
    with _file(path, "delete") as file:
        file.unlink(missing_ok=True)


def _effect(action: Callable[[Any], object]) -> Callable[[Any], str]:
    def service(argument: Any) -> str:
        action(argument)
        return ""

    return service


SERVICES: dict[str, Callable[[Any], str | float]] = {
    "float2string": float_text,
    "string2float": _string_to_float,
    "stringIsFloat": lambda text: float(_FLOAT.fullmatch(text) is not None),
    "print": _effect(lambda text: sys.stdout.write(text)),
    "printError": _effect(lambda text: sys.stderr.write(text)),
    "flushStdout": _effect(lambda _: sys.stdout.flush()),
    "flushStderr": _effect(lambda _: sys.stderr.flush()),
    "readLine": lambda _: sys.stdin.readline().removesuffix("\n"),
    "readFile": _read_file,
    "writeFile": _effect(_write_file),
    "deleteFile": _effect(_delete_file),
    "fileExists": lambda path: float(os.path.exists(path)),
    "wallTimeMs": lambda _: time.time() * 1000,
    "exit": sys.exit,
}

"""Where a command's results and messages go, so that none is lost and no input overwritten."""

import os
import sys
from collections.abc import Callable, Iterable

from corepl import files
from corepl.errors import UsageError, printable

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
INTERRUPTED = 130  # the exit status after Ctrl-C


def _identity(path: str) -> object:
    """A key that is equal for two names of one file, even on a disk that ignores case."""
    if not os.path.isfile(path):
        return os.path.realpath(path)
    status = os.stat(path)
    return status.st_dev, status.st_ino


def check(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Checks before any work that each output can be written, and overwrites no input or output."""
    taken = dict.fromkeys(map(_identity, inputs), "is an input, and would be overwritten")
    for path in filter(None, outputs):
        if problem := taken.get(_identity(path)):
            raise UsageError(f"{path} {problem}")
        taken[_identity(path)] = "is named for two outputs"
        files.check_writable(path)


def deliver(*steps: Callable[[], object]) -> None:
    """Takes every step though one fails, as on a closed pipe or a full disk, and then says so."""
    failures = []
    for step in steps:
        try:
            step()
        except Exception as failure:
            failures.append(failure)
    if failures:
        failures.sort(key=lambda failure: not isinstance(failure, BrokenPipeError))
        for other in failures[:-1]:
            if isinstance(other, files.FileError):
                tell(str(other))
        raise failures[-1]


def tell(message: str) -> None:
    print(printable(message, kept="\n\t"), file=sys.stderr)


def warn(messages: list[str]) -> None:
    """Prints warnings, after the results if both go to one terminal or file."""
    try:
        sys.stdout.flush()
    finally:
        for message in messages:
            tell(f"warning: {message}")

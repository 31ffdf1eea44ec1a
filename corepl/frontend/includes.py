"""Finds the file that an `include` names."""

import os
import re

from corepl.errors import CompileError, Source, Span
from corepl.paths import STDLIB
from corepl.syntax.tree import Include
from corepl.syntax.wording import suggestion

PRIMITIVES, BUILTIN, PRELUDE = "internal/primitives.mc", "builtin.mc", "prelude.mc"
_LIBRARY_PREFIX = "stdlib::"


def is_internal(file: str) -> bool:
    return file.startswith("internal/")


def library_files() -> list[str]:
    return sorted(path.relative_to(STDLIB).as_posix() for path in STDLIB.rglob("*.mc"))


def library_name(path: str) -> str | None:
    """The name below `stdlib/` of the file at `path`, if it is there."""
    real, root = os.path.realpath(path), f"{STDLIB}{os.sep}"
    return real.removeprefix(root) if real.startswith(root) and os.path.isfile(real) else None


def provider(name: str) -> str | None:
    """The public library file that defines a name at its top level."""
    definition = re.compile(rf"^(?:recursive )?(?:let|type|con) {re.escape(name)}\b", re.MULTILINE)
    for file in library_files():
        if not is_internal(file) and definition.search((STDLIB / file).read_text("utf-8")):
            return file
    return None


def locate(include: Include, includer: Source) -> str:
    """The path of the included file."""
    name = include.path
    folder = os.path.dirname(includer.path)
    beside = os.path.normpath(os.path.join(folder, name))
    in_library = os.path.normpath(STDLIB / name.removeprefix(_LIBRARY_PREFIX))
    if name.startswith(_LIBRARY_PREFIX):
        candidates = [in_library]
    elif name.startswith(("./", "../")) or os.path.isabs(name):
        candidates = [beside]
    else:
        candidates = [beside, in_library]
    found = [path for path in candidates if os.path.isfile(path)]
    span = Span(includer, include.start, include.end)
    if not found:
        near = [file for file in library_files() if not is_internal(file)]
        if os.path.isdir(neighbours := os.path.dirname(beside) or "."):
            near += [os.path.join(os.path.dirname(name), file) for file in _listing(neighbours)]
        advice = suggestion(name.removeprefix(_LIBRARY_PREFIX), near)
        raise CompileError(f"there is no file `{name}` to include{advice}", span)
    # Programs written for Miking cannot know of the files that only this library has.
    ours_alone = name in (BUILTIN, PRELUDE, "ode.mc") or name.startswith(("internal/", "phylo/"))
    if len(found) == 2 and not ours_alone and not os.path.samefile(*found):
        raise CompileError(
            f"`{name}` is both beside this file and in the library; "
            f'write "./{name}" or "{_LIBRARY_PREFIX}{name}"',
            span,
        )
    return found[0]


def _listing(folder: str) -> list[str]:
    return [name for name in next(os.walk(folder), ("", [], []))[2] if name.endswith(".mc")]


def cycle(include: Include, includer: Source) -> CompileError:
    message = f"`{include.path}` includes this file, directly or through others"
    return CompileError(message, Span(includer, include.start, include.end))

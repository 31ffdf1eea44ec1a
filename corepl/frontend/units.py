"""The library's files, each checked and desugared once and then kept in the cache."""

import functools
import pickle
import threading
import zlib
from functools import partial
from typing import NamedTuple

from corepl import files, paths
from corepl.checker.context import Context, Facts
from corepl.checker.expressions import Checker
from corepl.checker.families import check_family_file
from corepl.checker.scope import Names, Scope
from corepl.core.ir import Block, Global
from corepl.errors import CompileError, Source
from corepl.frontend import includes
from corepl.frontend.deep import deep_call
from corepl.frontend.desugar import Desugarer
from corepl.frontend.emitter import Emitter
from corepl.frontend.includes import BUILTIN, PRIMITIVES, is_internal
from corepl.syntax import tree
from corepl.syntax.parser import parse


class Unit(NamedTuple):
    """A checked library file.

    `names` are its own, and `code` holds each definition's pickled block.
    """

    includes: list[str]
    names: Names
    code: dict[str, bytes]


_lock = threading.RLock()
_units: dict[str, Unit] = {}
_compiling: list[str] = []


@functools.cache
def library(name: Global) -> Block:
    """The block that computes a definition. It is shared, so it must not be changed."""
    block: Block = pickle.loads(unit(name.file).code[name.name])
    return block


def unit(file: str) -> Unit:
    if file not in _units:
        deep_call(partial(_fetch, file))
    return _units[file]


def _fetch(file: str) -> None:
    # Two installations may share the cache folder.
    entry = f"library-{zlib.crc32(bytes(paths.STDLIB)):08x}-{file.replace('/', '+')}"
    with _lock:
        if file in _units:
            return
        stored = paths.read_cache(entry, paths.fingerprint())
        if stored is None:
            if file not in (PRIMITIVES, BUILTIN) and BUILTIN not in _compiling:
                unit(BUILTIN)  # first, as it may include this very file
            stored = pickle.dumps(_units.get(file) or _compile(file))
            paths.write_cache(entry, stored, paths.fingerprint())
        _units.setdefault(file, pickle.loads(stored))


def splice(file: str, scope: Scope, spliced: set[str]) -> None:
    """Adds what including `file` gives, less the files in `spliced`."""
    if file not in spliced:
        spliced.add(file)
        found = unit(file)
        for included in found.includes:
            if is_internal(file) or not is_internal(included):
                splice(included, scope, spliced)
        scope.add(found.names)


def _reaches(file: str, target: str) -> bool:
    return file == target or any(_reaches(other, target) for other in unit(file).includes)


def library_scope(name: str, file: tree.File) -> tuple[Scope, list[str]]:
    """What a library file sees before its first declaration, and the files that it includes."""
    scope, spliced, included = Scope(), {name}, []
    splice(PRIMITIVES, scope, spliced)
    if name != PRIMITIVES and BUILTIN not in _compiling and not _reaches(BUILTIN, name):
        splice(BUILTIN, scope, spliced)
    for include in file.includes:
        other = includes.library_name(includes.locate(include, file.source))
        if other is None or other in _compiling:
            raise includes.cycle(include, file.source)
        included.append(other)
        splice(other, scope, spliced)
    return scope, included


def read_library_file(name: str) -> Source:
    return Source(str(paths.STDLIB / name), files.read_text(paths.STDLIB / name))


def _compile(name: str) -> Unit:
    _compiling.append(name)
    try:
        file = parse(read_library_file(name))
        scope, included = library_scope(name, file)
    finally:
        _compiling.pop()
    checker = Checker(Context(file.source, scope, name))
    for step in file.declarations:
        checker.top_level(step)
    check_family_file(checker.context, file)
    facts = checker.context.facts
    code = {}
    for step in file.declarations:
        for key, block in define_globals(step, name, scope, facts).items():
            code[key] = pickle.dumps(block)
    return Unit(included, scope.own(), code)


def define_globals(step: tree.Step, file: str, scope: Scope, facts: Facts) -> dict[str, Block]:
    """Makes the names that a library file's declaration binds stand for globals.

    `scope` is the one at the file's end. Gives each global's block.
    """
    match step:
        case tree.ExternalDeclaration() if step in facts.data:
            raise CompileError("the library cannot declare data", facts.data[step][1])
        case tree.Let() | tree.ExternalDeclaration():
            binders = [step.binder]
        case tree.Recursive():
            binders = [let.binder for let in step.functions]
        case _:
            return {}
    emitter = Emitter(None)
    Desugarer(emitter, facts, {}).step(step)
    blocks = {}
    for binder in binders:
        binding = facts.bindings[binder]
        is_last = scope.values.get(binding.name) is binding
        key = binding.name if is_last else f"{binding.name}@{binder.start}"
        blocks[key] = Block([], emitter.stmts, [binding.atom])
        if not isinstance(step, tree.ExternalDeclaration):
            binding.atom = Global(file, key)
    return blocks

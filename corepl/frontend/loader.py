"""Loads a program: splices its includes, checks it whole, then desugars it."""

import os
from typing import NamedTuple

from corepl import files
from corepl.checker.context import Context
from corepl.checker.data import data_type
from corepl.checker.expressions import Checker
from corepl.checker.scope import Scope
from corepl.core.ir import Block, Builtin, Const, External, Program, Stmt, Var
from corepl.errors import CompileError, Source
from corepl.frontend import calculus, includes, units
from corepl.frontend.deep import deep_call
from corepl.frontend.desugar import Desugarer
from corepl.frontend.emitter import Emitter
from corepl.syntax import tree
from corepl.syntax.parser import MAX_SOURCE_SIZE, parse, too_large


class Loaded(NamedTuple):
    """A checked program as open Core.

    `sources` are the user's files as read, the main one first.
    """

    program: Program
    sources: list[Source]
    uses_infer: bool
    only_calculates: bool = False  # it uses `diff` or `solveode`, and never weighs


def load(source: Source, *, test: bool = False) -> Loaded:
    """Checks and desugars a file with its includes.

    With `test`, the main file's `utest`s are checked and become part of the program.
    """
    return deep_call(lambda: _Loader(source, test).load())


def check_library() -> list[str]:
    """Checks every library file with its tests, and gives their names."""
    names = includes.library_files()
    for name in names:
        load(units.read_library_file(name), test=True)
    return names


class _Loader:
    def __init__(self, source: Source, test: bool) -> None:
        self._main = parse(source)
        self._test = test
        self._library_file = includes.library_name(source.path)
        self._sources = [source]
        self._checked: list[tree.File] = []
        self._spliced: set[str] = set()
        # By real path, whether each of the user's files has been spliced to its end.
        self._finished = {os.path.realpath(source.path): False}
        if self._library_file:
            self._scope, _ = units.library_scope(self._library_file, self._main)
        else:
            self._scope = Scope()
            for implicit in (includes.PRIMITIVES, includes.BUILTIN, includes.PRELUDE):
                units.splice(implicit, self._scope, self._spliced)
        self._context = Context(source, self._scope, self._library_file, includes.provider)
        self._checker = Checker(self._context)

    def load(self) -> Loaded:
        if not self._library_file:
            self._splice_includes(self._main)
        self._checker.testing = self._test
        self._check(self._main)
        if self._main.body:
            self._checker.infer(self._main.body)
        self._checker.default_numbers()
        externals = self._externals()
        program = Program(self._desugar(externals), units.library, list(externals.values()))
        facts = self._context.facts
        only_calculates = facts.uses_calculus and not calculus.mentions_weights(program)
        return Loaded(program, self._sources, facts.uses_infer, only_calculates)

    def _splice_includes(self, file: tree.File) -> None:
        for include in file.includes:
            path = includes.locate(include, file.source)
            real_path = os.path.realpath(path)
            if name := includes.library_name(path):
                units.splice(name, self._scope, self._spliced)
            elif real_path not in self._finished:
                self._finished[real_path] = False
                included = parse(self._read(path))
                self._splice_includes(included)
                self._check(included)
                self._finished[real_path] = True
            elif not self._finished[real_path]:
                raise includes.cycle(include, file.source)

    def _read(self, path: str) -> Source:
        if os.path.getsize(path) > 4 * MAX_SOURCE_SIZE:
            raise too_large(path)
        self._sources.append(Source(path, files.read_text(path)))
        return self._sources[-1]

    def _check(self, file: tree.File) -> None:
        self._context.source = file.source
        for step in file.declarations:
            self._checker.top_level(step)
        self._checked.append(file)

    def _externals(self) -> dict[tree.ExternalDeclaration, External]:
        externals = {}
        names = set()
        for declaration, (declared, span) in self._context.facts.data.items():
            name = declaration.binder.name or "_"
            if name in names:
                raise CompileError(f"the data `{name}` is declared twice", span)
            names.add(name)
            externals[declaration] = External(
                name, data_type(declared, self._scope.variants, span), span
            )
        return externals

    def _desugar(self, externals: dict[tree.ExternalDeclaration, External]) -> Block:
        facts = self._context.facts
        emitter = Emitter(None)
        desugarer = Desugarer(emitter, facts, externals)
        for file in self._checked:
            emitter.source = file.source
            if file is self._main:
                emitter.stmts.append(Stmt("begin", [], []))
            for step in file.declarations:
                if self._library_file and not isinstance(step, tree.Utest):
                    units.define_globals(step, self._library_file, self._scope, facts)
                else:
                    desugarer.step(step)
        result = desugarer.value(self._main.body) if self._main.body else Const(())
        if facts.tests:
            ending = Stmt("apply", [Var()], [Builtin("host"), Const("endTests"), Const(())])
            emitter.stmts.append(ending)
        return Block([], emitter.stmts, [result])

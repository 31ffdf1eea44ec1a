"""Finds the data that tells the sites of plates apart, so that equal sites can share their work.

That is safe if every loop over a plate depends on the site only through a sequence of Ints that
is part of a constant or an external. All those sequences are then compared before the run.
"""

from collections.abc import Hashable

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Block, Function, Program, Var, type_of, walk
from corepl.core.types import ITEM, RECORD, SEQUENCE, Type
from corepl.prune import places
from corepl.prune.conversion import by_case
from corepl.prune.library import call
from corepl.prune.plates import Plates
from corepl.prune.sizes import constants


def pattern_finder(program: Program, plates: Plates) -> Function | None:
    """A function for `once` that gives the library's patterns."""
    loops = [loop for loop in plates.loops.values() if loop.reads_site]
    classes = {type_of(loop.keys).find() for loop in loops if loop.keys}
    if not classes or not all(loop.keys for loop in loops):
        return None
    collector, code = _Collector(classes), Builder(None)
    # Each use of a small constant has its own type, in which other parts may be keys.
    given = {
        (id(c.value), c.type.find()): c for c in constants(program) if collector.reaches(c.type)
    }
    data: list[tuple[Atom, Type]] = [(atom, atom.type) for atom in given.values()]
    for stmt in (stmt for body in program.bodies() for stmt in walk(body)):
        if not any(collector.reaches(var.type) for var in stmt.results):
            continue
        if stmt.op == "external" and stmt.attr in program.externals:
            data.append((code.op("external", attr=stmt.attr), stmt.results[0].type))
        elif stmt.op not in places.STRUCTURAL or (
            stmt.op in places.SEQUENCE_MAKERS and stmt.results[0].type.find() in classes
        ):
            return None
    found: Atom = code.op("sequence")
    for value, type_ in data:
        found = collector.added(code, found, value, type_)
    patterns = call(code, "patterns", "findPatterns", found)
    return Function("once", Block([], code.stmts, [patterns]))


class _Collector:
    """Writes code that lists the sequences of some flow classes that lie inside a value."""

    def __init__(self, classes: set[Type]) -> None:
        self._classes = classes
        self._functions: dict[Type, Function] = {}

    def reaches(self, type_: Type) -> bool:
        return not self._classes.isdisjoint(type_.reachable())

    def added(self, code: Builder, found: Atom, value: Atom, type_: Type) -> Atom:
        type_ = type_.find()
        if not self.reaches(type_):
            return found
        if type_ not in self._functions:
            function = self._functions[type_] = Function("collect", Block([], [], []), apart=True)
            earlier, given = Var(), Var()
            function.body = code.block(
                [earlier, given], lambda inner: self._inside(inner, earlier, given, type_)
            )
        return code.op("call", found, value, attr=self._functions[type_])

    def _inside(self, code: Builder, found: Atom, value: Atom, type_: Type) -> Atom:
        def part(code: Builder, key: Hashable, inner: Atom) -> Atom:
            return self.added(code, found, inner, type_.parts[key])

        code.op("seldom")
        if type_ in self._classes:
            return code.op("snoc", found, value)
        if type_.kind == RECORD:
            for key in type_.parts:
                found = part(code, key, code.op("project", value, attr=key))
            return found
        if type_.kind != SEQUENCE:
            return by_case(code, value, list(type_.parts), part)
        initial, index, found = found, Var(), Var()
        step = code.block([index, found], lambda c: part(c, ITEM, c.op("itemAt", value, index)))
        return code.op("for", code.op("length", value), initial, blocks=[step])

"""Finds the data that tells the sites of plates apart, so that equal sites can share their work.

Before the run, the sequences that loops over plates may read are compared site by site. Those that
the model computes as it runs are missed, so the library checks each table against the result.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable

from corepl.core.builder import Builder
from corepl.core.graph import blocks_in, reached_from, uses
from corepl.core.ir import Atom, Block, Const, Function, Stmt, Var, type_of, walk
from corepl.core.primitives import FAULT, IO
from corepl.core.types import FLOAT, INT, ITEM, RECORD, SCALARS, SEQUENCE, VARIANT, Type
from corepl.prune.conversion import by_case, mapped
from corepl.prune.flow import Flow
from corepl.prune.library import call, to_int
from corepl.prune.plates import Plates
from corepl.prune.positions import LOOKS, READS, SEQUENCE_MAKERS
from corepl.prune.sizes import constants

Visit = Callable[[Builder, Atom, Atom, Type], Atom]


def pattern_finder(plates: Plates) -> Function | None:
    """A function for `once` that gives the library's patterns."""
    flow, code, classes = plates.flow, Builder(None), _classes_read(plates)
    hashing = _Fold(lambda type_: type_.kind in SCALARS, _mixed_in)

    def listed(code: Builder, found: Atom, items: Atom, type_: Type) -> Atom:
        item = type_.parts[ITEM]
        if item.kind != INT:
            items = mapped(code, items, lambda c, value: hashing.over(c, Const(0), value, item))
        return code.op("snoc", found, items)

    listing = _Fold(classes.__contains__, listed)
    # Each use of a small constant has its own type, in which other parts may be read.
    given = {(id(c.value), c.type.find()): c for c in constants(flow.program)}
    data: list[Const | Var] = list(given.values())
    stmts = (stmt for body in flow.program.bodies() for stmt in walk(body))
    for external, stmt in {s.attr: s for s in stmts if s.op == "external"}.items():
        if external in flow.program.externals:
            code.stmts.append(stmt)
            data += stmt.results
    computed = _computed_from_data(flow, listing.reaches)
    code.stmts += computed
    data += [var for stmt in computed if _is_news(stmt) for var in stmt.results]
    data = [atom for atom in data if listing.reaches(atom.type)]
    if not data:
        return None
    found: Atom = code.op("sequence")
    for atom in data:
        found = listing.over(code, found, atom, atom.type)
    patterns = call(code, "patterns", "findPatterns", found)
    return Function("once", Block([], code.stmts, [patterns]))


def _is_news(stmt: Stmt) -> bool:
    """Whether it may give sequences that are not among those that it was given."""
    if stmt.op == "create":
        return stmt.blocks[0].params[0] in uses(stmt.blocks[0])
    return stmt.op not in LOOKS - {"slice"} | {"external"}


def _classes_read(plates: Plates) -> set[Type]:
    """Those that loops over plates read, and those that such sequences are computed from."""
    program = plates.flow.program

    def read_by(stmts: list[Stmt]) -> set[Type]:
        return {
            type_of(stmt.args[0]).find()
            for stmt in reached_from(stmts, program)
            if stmt.op == "slice" or (stmt.op in READS and type(stmt.args[1]) is Var)
        }

    sources: dict[Type, list[Stmt]] = defaultdict(list)
    for block in (block for body in program.bodies() for block in blocks_in(body)):
        for stmt in block.stmts:
            if stmt.op in SEQUENCE_MAKERS:
                sources[stmt.results[0].type.find()] += [stmt] if stmt.blocks else block.stmts
    found = pending = read_by(list(plates.loops))
    while pending := read_by([stmt for type_ in pending for stmt in sources[type_]]) - found:
        found = found | pending
    return found


def _computed_from_data(flow: Flow, is_wanted: Callable[[Type], bool]) -> list[Stmt]:
    """The pure top-level statements that need only data, as far as they lead to a wanted type."""
    known: set[Var] = set()
    stmts = []
    for stmt in flow.program.main.stmts:
        effects = flow.effects.of(stmt)
        if effects & IO and stmt.op != "begin":
            break  # a fault must not overtake output
        if effects & ~FAULT or not known.issuperset(flow.free.of(stmt)):
            continue
        # A function that deals with handles is about to be rewritten.
        if not any(
            (s.op == "call" and flow.touches(s))
            or (s.op == "external" and s.attr not in flow.program.externals)
            for s in reached_from([stmt], flow.program)
        ):
            stmts.append(stmt)
            known.update(stmt.results)
    needed: set[Var] = set()
    kept: list[Stmt] = []
    for stmt in reversed(stmts):
        # A guard has no results, and may be what makes a later statement safe.
        is_guard = bool(kept) and not stmt.results
        if is_guard or any(var in needed or is_wanted(var.type) for var in stmt.results):
            kept.append(stmt)
            needed.update(flow.free.of(stmt))
    return kept[::-1]


def _mixed_in(code: Builder, hash_: Atom, value: Atom, type_: Type) -> Atom:
    number = code.op("floatBits", value) if type_.kind == FLOAT else to_int(code, value, type_)
    return call(code, "patterns", "mixedIn", hash_, number)


class _Fold:
    """Writes code that folds `visit` over the parts of a value whose types are wanted."""

    def __init__(self, is_wanted: Callable[[Type], bool], visit: Visit) -> None:
        self._is_wanted, self._visit = is_wanted, visit
        self._functions: dict[Type, Function] = {}

    def reaches(self, type_: Type) -> bool:
        return any(map(self._is_wanted, type_.reachable()))

    def over(self, code: Builder, so_far: Atom, value: Atom, type_: Type) -> Atom:
        type_ = type_.find()
        if not self.reaches(type_):
            return so_far
        if type_ not in self._functions:
            function = self._functions[type_] = Function("collect", Block([], [], []), apart=True)
            earlier, given = Var(), Var()
            function.body = code.block(
                [earlier, given], lambda inner: self._inside(inner, earlier, given, type_)
            )
        return code.op("call", so_far, value, attr=self._functions[type_])

    def _inside(self, code: Builder, so_far: Atom, value: Atom, type_: Type) -> Atom:
        def part(code: Builder, key: Hashable, inner: Atom) -> Atom:
            return self.over(code, so_far, inner, type_.parts[key])

        code.op("seldom")
        if self._is_wanted(type_):
            so_far = self._visit(code, so_far, value, type_)
        if type_.kind == RECORD:
            for key in type_.parts:
                so_far = part(code, key, code.op("project", value, attr=key))
            return so_far
        if type_.kind == VARIANT:
            return by_case(code, value, list(type_.parts), part)
        if type_.kind != SEQUENCE:
            return so_far
        initial, index, so_far = so_far, Var(), Var()
        step = code.block([index, so_far], lambda c: part(c, ITEM, c.op("itemAt", value, index)))
        return code.op("for", code.op("length", value), initial, blocks=[step])

"""Keeps sequences as tuples where all of a flow class have the same small length.

A `[[Float]]` whose rows are all made with four items is then one flat buffer, and loops over its
rows unroll.
"""

from corepl.core.builder import Builder, rewrite
from corepl.core.ir import Atom, Const, Program, Stmt, type_of, walk
from corepl.core.types import ITEM, SEQUENCE, Type
from corepl.core.values import Node, Value, make_tuple, tuple_labels
from corepl.passes.manager import Compilation

_LONGEST = 8
_READERS = frozenset({"length", "get", "itemAt", "recall", "remember", "thaw"})
# These pass a sequence on without looking at it, or only hold it as an item.
_CARRIERS = frozenset(
    {"if", "for", "call", "record", "project", "update", "construct", "is", "payload", "opaque"}
    | {"ref", "deref", "modref", "sameRef", "getGlobal", "setGlobal", "once", "bufferLength"}
    | {"bufferGet", "bufferSet", *_READERS}
)
_RESIZERS = frozenset({"create", "slice", "cons", "snoc", "concat", "freeze"})


def flatten_short_sequences(compilation: Compilation) -> bool:
    """Turns into tuples the sequences that always have the same small length."""
    program = compilation.program
    short = _short_classes(program)
    if not short:
        return False

    def constant(atom: Atom) -> Atom:
        if type(atom) is Const and not short.keys().isdisjoint(atom.type.reachable()):
            return Const(_flattened(atom.value, atom.type, short), atom.type)
        return atom

    def replace(stmt: Stmt) -> list[Stmt] | None:
        stmt.args = list(map(constant, stmt.args))
        for block in stmt.blocks:
            block.results = list(map(constant, block.results))
        if stmt.op == "sequence" and stmt.results[0].type.find() in short:
            stmt.op, stmt.attr = "record", tuple_labels(len(stmt.args))
        elif stmt.op in _READERS and (length := short.get(type_of(stmt.args[0]).find())):
            code = Builder(stmt.span)
            items = [code.op("project", stmt.args[0], attr=label) for label in tuple_labels(length)]
            stmt.args[0] = code.op("sequence", *items)
            return [*code.stmts, stmt]
        return None

    for body in program.bodies():
        body.results = list(map(constant, body.results))
    rewrite(program, replace)
    return True


def _short_classes(program: Program) -> dict[Type, int]:
    lengths: dict[Type, set[int]] = {}
    allocated: set[Type] = set()
    fixed = set(type_of(program.main.results[0]).reachable())
    atoms: list[Atom] = []
    for body in program.bodies():
        atoms += body.results
        for stmt in walk(body):
            atoms += [*stmt.args, *(atom for block in stmt.blocks for atom in block.results)]
            if stmt.op == "sequence":
                allocated.add(stmt.results[0].type.find())
                lengths.setdefault(stmt.results[0].type.find(), set()).add(len(stmt.args))
            elif stmt.op in _RESIZERS:
                fixed.add(stmt.results[0].type.find())
            elif stmt.op not in _CARRIERS:
                seen = stmt.args if stmt.op == "fail" else (*stmt.args, *stmt.results)
                fixed.update(inner for atom in seen for inner in type_of(atom).reachable())
    candidates = allocated - fixed
    for atom in dict.fromkeys(atoms):
        if type(atom) is Const and not candidates.isdisjoint(atom.type.reachable()):
            _measure(atom.value, atom.type, lengths)
    return {
        found: min(lengths[found])
        for found in candidates
        if len(lengths[found]) == 1
        and min(lengths[found]) <= _LONGEST
        and found not in found.parts[ITEM].reachable()
    }


def _part_types(value: Node, type_: Type) -> list[Type]:
    keys = [ITEM] * len(value.parts) if value.kind == SEQUENCE else value.tag
    return [type_.parts[key] for key in (keys if isinstance(keys, list | tuple) else [keys])]


def _measure(value: Value, type_: Type, lengths: dict[Type, set[int]]) -> None:
    if type(value) is Node:
        if value.kind == SEQUENCE:
            lengths.setdefault(type_.find(), set()).add(len(value.parts))
        for part, part_type in zip(value.parts, _part_types(value, type_), strict=True):
            _measure(part, part_type, lengths)


def _flattened(value: Value, type_: Type, short: dict[Type, int]) -> Value:
    if type(value) is not Node:
        return value
    pairs = zip(value.parts, _part_types(value, type_), strict=True)
    parts = tuple(_flattened(part, part_type, short) for part, part_type in pairs)
    return make_tuple(parts) if type_.find() in short else Node(value.kind, value.tag, parts)

"""Holds a sequence of records or constructors with pruned values as a sequence of each field.

    [Seen Int | Hidden PruneInt]   =>   (cases : [Int], seen : [Int], hidden : [PruneInt])

A field of a case that an item does not have holds a blank.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from corepl.core.builder import Builder, rewrite
from corepl.core.dataflow import part
from corepl.core.graph import blocks_in
from corepl.core.ir import Atom, Char, Const, Stmt, Var, type_of
from corepl.core.types import (
    BOOL,
    CHAR,
    FLOAT,
    INT,
    ITEM,
    RECORD,
    SEQUENCE,
    VARIANT,
    Constructor,
    Type,
)
from corepl.core.values import Node, Value, make_tuple
from corepl.prune.conversion import by_case, is_recursive, mapped
from corepl.prune.plates import sequence_read
from corepl.prune.positions import SEQUENCE_MAKERS, SEQUENCE_OPS
from corepl.prune.sites.outline import Outline

_BLANKS: dict[str, Value] = {
    INT: 0,
    BOOL: False,
    FLOAT: 0.0,
    CHAR: Char(" "),
    SEQUENCE: Node(SEQUENCE, None, ()),
}
_MOST_FIELDS = 16


def unzip_sites(outline: Outline) -> bool:
    """Says whether the program changed."""
    found = next(filter(lambda type_: _can_unzip(type_, outline), _classes_read(outline)), None)
    if found is None:
        return False
    for block in (block for body in outline.program.bodies() for block in blocks_in(body)):
        block.results = [_constant(atom, found) for atom in block.results]
    rewrite(outline.program, lambda stmt: _unzipped(stmt, found))
    return True


def _classes_read(outline: Outline) -> Iterator[Type]:
    """A sequence whose maker is at hand needs no unzipping, as its reads can be inlined."""
    for loop in outline.loops:
        for stmt in outline.reached(loop):
            sequence = sequence_read(stmt, loop)
            maker = outline.made_by.get(sequence) if sequence else None
            if sequence and not (maker and maker.op == "create"):
                yield type_of(sequence).find()


def _can_unzip(sequence: Type, outline: Outline) -> bool:
    item = sequence.parts[ITEM].find()
    if item.kind not in (RECORD, VARIANT) or is_recursive(sequence):
        return False
    fields = _fields(item)
    if len(fields) > _MOST_FIELDS or any(field.kind not in _BLANKS for field in fields):
        return False
    copies = (s for s in outline.stmts if s.op in ("thaw", "freeze"))
    in_arrays = any(sequence in type_of(s.args[0]).reachable() for s in copies)
    return sequence not in outline.seen_whole and not in_arrays and _has_handles(item, outline)


def _has_handles(type_: Type, outline: Outline) -> bool:
    return type_.kind in (RECORD, VARIANT) and any(
        part(type_, key) in outline.flow.handles or _has_handles(inner, outline)
        for key, inner in type_.parts.items()
    )


def _fields(type_: Type) -> list[Type]:
    if type_.kind not in (RECORD, VARIANT):
        return [type_]
    inner = [field for part in type_.parts.values() for field in _fields(part)]
    return [Type(INT), *inner] if type_.kind == VARIANT else inner


# Items and their fields


def _in_case(type_: Type, case: Constructor, own: list[Atom]) -> list[Atom]:
    fields: list[Atom] = [Const(list(type_.parts).index(case))]
    for other, payload in type_.parts.items():
        fields += own if other == case else [Const(_BLANKS[f.kind]) for f in _fields(payload)]
    return fields


def _taken_apart(code: Builder, value: Atom, type_: Type) -> list[Atom]:
    if type_.kind == RECORD:
        parts = ((code.op("project", value, attr=key), inner) for key, inner in type_.parts.items())
        return [field for atom, inner in list(parts) for field in _taken_apart(code, atom, inner)]
    if type_.kind != VARIANT:
        return [value]

    def of_case(inner: Builder, case: Constructor, payload: Atom) -> Atom:
        return inner.tuple(_in_case(type_, case, _taken_apart(inner, payload, type_.parts[case])))

    return _items(code, by_case(code, value, list(type_.parts), of_case), len(_fields(type_)))


def _put_together(code: Builder, fields: Iterator[Atom], type_: Type) -> Atom:
    if type_.kind not in (RECORD, VARIANT):
        return next(fields)
    tag = next(fields) if type_.kind == VARIANT else None
    parts = {key: _put_together(code, fields, inner) for key, inner in type_.parts.items()}
    if tag is None:
        return code.op("record", *parts.values(), attr=tuple(parts))

    def from_case(inner: Builder, number: int) -> Atom:
        case = list(parts)[number]
        made = inner.op("construct", parts[case], attr=case)
        if number == len(parts) - 1:
            return made
        is_it = inner.op("eqi", tag, Const(number))
        return inner.branch(is_it, lambda _: made, lambda other: from_case(other, number + 1))

    return from_case(code, 0)


def _items(code: Builder, values: Atom, count: int) -> list[Atom]:
    return [code.op("project", values, attr=str(index)) for index in range(count)]


# Statements and constants


def _unzipped(stmt: Stmt, sequence: Type) -> list[Stmt] | None:
    types = [type_of(atom).find() for atom in (*stmt.args, *stmt.results)]
    args = [_constant(atom, sequence) for atom in stmt.args]
    own = types[-1] if stmt.op in SEQUENCE_MAKERS else types[0] if stmt.op in SEQUENCE_OPS else None
    if own is not sequence:
        stmt.args = args
        return None
    code, item = Builder(stmt.span), sequence.parts[ITEM].find()
    count = len(_fields(item))
    if stmt.op == "create":
        code.stmts.append(replace(stmt, results=[whole := Var()]))
        columns = [mapped(code, whole, _field_at(index, item)) for index in range(count)]
    else:
        operands = [
            _items(code, arg, count)
            if type_ is sequence
            else _taken_apart(code, arg, item)
            if type_ is item
            else [arg] * count
            for arg, type_ in zip(args, types, strict=False)
        ]
        columns = [code.op(stmt.op, *(each[at] for each in operands)) for at in range(count)]
    if stmt.op in SEQUENCE_MAKERS:
        made: Atom = code.tuple(columns)
    else:
        made = columns[0] if stmt.op == "length" else _put_together(code, iter(columns), item)
    code.bind(stmt.results, [made])
    return code.stmts


def _field_at(index: int, item: Type) -> Callable[[Builder, Atom], Atom]:
    return lambda code, value: _taken_apart(code, value, item)[index]


def _constant(atom: Atom, sequence: Type) -> Atom:
    if type(atom) is not Const or sequence not in atom.type.reachable():
        return atom
    return Const(_value(atom.value, atom.type, sequence))


def _value(value: Value, type_: Type, sequence: Type) -> Value:
    if type(value) is not Node or sequence not in type_.reachable():
        return value
    if type_.find() is sequence:
        item = sequence.parts[ITEM]
        rows = [_constant_fields(each, item) for each in value.parts]
        columns = (tuple(row[at] for row in rows) for at in range(len(_fields(item))))
        return make_tuple([Node(SEQUENCE, None, column) for column in columns])
    keys = {RECORD: value.tag, VARIANT: [value.tag]}.get(value.kind, [ITEM] * len(value.parts))
    parts = zip(value.parts, keys, strict=True)
    return Node(value.kind, value.tag, tuple(_value(p, type_.parts[k], sequence) for p, k in parts))


def _constant_fields(value: Value, type_: Type) -> list[Value]:
    if type(value) is not Node or value.kind == SEQUENCE:
        return [value]
    if value.kind == RECORD:
        parts = dict(zip(value.tag, value.parts, strict=True))
        return [
            f for key, inner in type_.parts.items() for f in _constant_fields(parts[key], inner)
        ]
    own: list[Atom] = list(map(Const, _constant_fields(value.parts[0], type_.parts[value.tag])))
    return [atom.value for atom in _in_case(type_, value.tag, own) if type(atom) is Const]

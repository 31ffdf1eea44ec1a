"""How each type lies in words; `runtime/image.py` states the format."""

from itertools import zip_longest

from corepl.core.graph import cycles
from corepl.core.types import (
    BUFFER,
    FLOAT,
    ITEM,
    RECORD,
    REF,
    SCALARS,
    SEQUENCE,
    UNKNOWN,
    VARIANT,
    Constructor,
    Type,
)
from corepl.core.values import DISTRIBUTION_TYPE, FUNCTION_TYPE, label_order
from corepl.runtime.image import Layout

INTEGER, DOUBLE = "i64", "double"
# Wider variants are boxed, unless they have one constructor.
_WIDEST_UNION = 24
# What a particle keeps at a checkpoint may be wider, since a box would keep it out of lanes.
_WIDEST_KEPT = 64

Words = tuple[str, ...]


def _inline_parts(type_: Type) -> list[Type]:
    return [part.find() for part in type_.parts.values()] if type_.kind in (RECORD, VARIANT) else []


def _shared_buffers(type_: Type) -> list[Type]:
    """The buffers in a page of `internal/store.mc`, which copies them itself before it writes."""
    cases = type_.parts.items() if type_.kind == VARIANT else ()
    pages = [page for case, page in cases if case.identity.startswith("internal/store.mc")]
    return [field for page in pages for field in _inline_parts(page)]


def _is_internal(constructor: Constructor) -> bool:
    return constructor.identity.startswith("internal/")


class Layouts:
    def __init__(self, cells: set[Type]) -> None:
        self._cells = cells
        self._words: dict[Type, Words] = {}
        self._boxed: dict[Type, bool] = {}
        self._kept: set[Type] = set()
        self._reaches_cell: dict[Type, bool] = {}
        self._tags: dict[Type, dict[Constructor, int]] = {}
        self._numbers: dict[Type, int] = {}
        self.described: list[Layout] = []

    def note_particle_state(self, state: Type) -> None:
        self._boxed[state.find()] = False
        self._kept.update(_inline_parts(state))

    def words(self, type_: Type) -> Words:
        type_ = type_.find()
        known = self._words.get(type_)
        if known is None:
            known = self._words[type_] = self._lay_out(type_)
        return known

    def _lay_out(self, type_: Type) -> Words:
        if type_.kind == RECORD:
            return tuple(word for _, field in self.fields(type_) for word in self.words(field))
        if type_.kind == VARIANT and not self.is_boxed(type_):
            return self.union_words(type_)
        sizes = {FLOAT: (DOUBLE,), SEQUENCE: (INTEGER,) * 3, UNKNOWN: ()}
        return sizes.get(type_.kind, (INTEGER,))

    def union_words(self, variant: Type) -> Words:
        """The words of an unboxed variant: the tag, then room for any payload."""
        columns = zip_longest(*map(self.words, variant.parts.values()), fillvalue=DOUBLE)
        return (INTEGER, *(INTEGER if INTEGER in column else DOUBLE for column in columns))

    def is_boxed(self, variant: Type) -> bool:
        variant = variant.find()
        if variant not in self._boxed:
            for member in cycles([variant], _inline_parts):
                if member.kind == VARIANT:
                    self._boxed.setdefault(member, True)
        if variant not in self._boxed:
            widest = _WIDEST_KEPT if variant in self._kept else _WIDEST_UNION
            self._boxed[variant] = (
                len(self.union_words(variant)) > widest and len(variant.parts) > 1
            )
        return self._boxed[variant]

    def fields(self, record: Type) -> list[tuple[str, Type]]:
        return sorted(record.parts.items(), key=lambda field: label_order(field[0]))

    def field_range(self, record: Type, label: str) -> slice:
        start = 0
        for name, field in self.fields(record):
            size = len(self.words(field))
            if name == label:
                return slice(start, start + size)
            start += size
        raise KeyError(label)

    def tags(self, variant: Type) -> dict[Constructor, int]:
        """The library's own constructors are sorted, so that its code does not depend on which of
        them a model happens to make first."""
        variant = variant.find()
        if variant not in self._tags:
            cases = sorted(variant.parts, key=lambda c: c.name if _is_internal(c) else "")
            self._tags[variant] = {case: tag for tag, case in enumerate(cases)}
        return self._tags[variant]

    def tag(self, variant: Type, constructor: Constructor) -> int:
        return self.tags(variant)[constructor]

    def has_pointers(self, type_: Type) -> bool:
        if type_.kind == RECORD or (type_.kind == VARIANT and not self.is_boxed(type_)):
            return any(map(self.has_pointers, type_.parts.values()))
        return type_.kind not in SCALARS and type_.kind != UNKNOWN

    def reaches_cell(self, type_: Type) -> bool:
        type_ = type_.find()
        if type_ not in self._reaches_cell:
            inside = type_.reachable()
            cells = self._cells.intersection(inside).difference(*map(_shared_buffers, inside))
            self._reaches_cell[type_] = bool(cells)
        return self._reaches_cell[type_]

    def number(self, type_: Type) -> int:
        """The type's index in `described`, by which Python reads and writes its values."""
        type_ = type_.find()
        if type_ not in self._numbers:
            self._numbers[type_] = len(self.described)
            layout: Layout = {"kind": type_.kind, "words": len(self.words(type_))}
            self.described.append(layout)
            if type_.kind in (RECORD, UNKNOWN):
                fields = [[label, self.number(field)] for label, field in self.fields(type_)]
                layout.update(kind=RECORD, fields=fields)
            elif type_.kind in (SEQUENCE, REF, BUFFER):
                layout.update(item=self.number(type_.parts[ITEM]))
            elif type_.kind == VARIANT:
                name = next(iter(type_.parts)).type_name
                cases = [[case.name, self.number(type_.parts[case])] for case in self.tags(type_)]
                layout.update(name=name, cases=cases, boxed=self.is_boxed(type_))
                if name in (FUNCTION_TYPE, DISTRIBUTION_TYPE):
                    layout.update(kind="function")
        return self._numbers[type_]

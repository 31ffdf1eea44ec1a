"""Moves hoarded cells into a store that resampled particles share until they write.

    let cell = ref x in          let key = newEntry store (Cell x) in
    modref cell y;         =>    setEntry store key (Cell y);
    deref cell                   match entryAt store key with Cell z in z

What held the cells now holds numbers, so resampling need not copy it. The store is in
`internal/store.mc`. While a particle runs, its thread knows its store, so that only the innermost
frame holds it at a checkpoint. A loop that makes entries frees those that it has dropped.
"""

from collections.abc import Sequence
from functools import partial

from corepl.core.builder import NOTHING, Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, reached_from
from corepl.core.ir import Atom, Block, Function, Global, Program, Slot, Stmt, Var, type_of
from corepl.core.types import BUFFER, ITEM, RECORD, REF, SEQUENCE, VARIANT, Constructor, Type
from corepl.core.values import label_order
from corepl.passes.carried import Loop, loops_of, taken_by
from corepl.passes.hoards import CELL_OPS, hoarded_cells
from corepl.passes.manager import Compilation

_MAKING = ("ref", "thaw")
# After these the thread may have run another particle, or another model's.
_INTERRUPTIONS = ("begin", "resample", "launch")


def _library(name: str) -> Global:
    return Global("internal/store.mc", name)


def share_cells(compilation: Compilation) -> bool:
    """Moves cells into a store, where a filter's particles hold many."""
    program = compilation.program
    effects = Effects(program)
    cells = hoarded_cells(program, effects)
    if not cells:
        return False
    store = _Store(cells)
    loops = [loop for loop in loops_of(program) if store.can_collect(loop, program, effects)]
    ahead: dict[Stmt, Builder] = {}
    for loop in loops:
        store.collect_in(loop, ahead)

    def replace(stmt: Stmt) -> list[Stmt]:
        code = ahead.get(stmt, Builder(stmt.span))
        store.write(code, stmt)
        return code.stmts

    rewrite(program, replace)
    code = Builder(None)
    store.make_current(code, code.apply(_library("newStore"), NOTHING))
    program.main.stmts[:0] = code.stmts
    return True


def _cell_of(stmt: Stmt) -> Type | None:
    if stmt.op not in CELL_OPS:
        return None
    return type_of(stmt.results[0] if stmt.op in _MAKING else stmt.args[0]).find()


class _Store:
    def __init__(self, cells: Sequence[Type]) -> None:
        self._cases = {
            cell: Constructor(f"Cell{number}", "Entry", f"stores:{number}")
            for number, cell in enumerate(cells)
        }
        self._slot = Slot("store")
        self._visitors: dict[Type, Function] = {}

    def make_current(self, code: Builder, store: Atom) -> None:
        code.stmts.append(Stmt("setStore", [], [store], self._slot, (), code.span))

    def _call(self, code: Builder, name: str, *args: Atom) -> Var:
        return code.apply(_library(name), code.op("getStore", attr=self._slot), *args)

    def write(self, code: Builder, stmt: Stmt) -> None:
        cell = _cell_of(stmt)
        if cell is not None and cell in self._cases:
            result = self._on_cell(code, stmt, self._cases[cell])
            code.bind(stmt.results, [result][: len(stmt.results)])
        elif stmt.op in _INTERRUPTIONS:
            store = code.op("getStore", attr=self._slot)
            code.stmts.append(stmt)
            self.make_current(code, store)
        else:
            code.stmts.append(stmt)

    def _on_cell(self, code: Builder, stmt: Stmt, case: Constructor) -> Atom:
        first, *others = stmt.args

        def put(inner: Builder, content: Atom) -> Atom:
            return self._call(inner, "setEntry", first, inner.op("construct", content, attr=case))

        if stmt.op in _MAKING:
            content = code.apply(_library("leafOf"), first) if stmt.op == "thaw" else first
            return self._call(code, "newEntry", code.op("construct", content, attr=case))
        if stmt.op == "sameRef":
            return code.op("eqi", *stmt.args)
        if stmt.op == "modref":
            return put(code, *others)
        content = code.op("payload", self._call(code, "entryAt", first), attr=case)
        if stmt.op == "deref":
            return content
        if stmt.op == "bufferSet":
            copy = Var()
            replacing = code.function([copy], lambda inner: put(inner, copy))
            buffer = code.apply(_library("writableBuffer"), content, replacing)
        else:
            buffer = code.apply(_library("bufferIn"), content)
        return code.apply(stmt.op, buffer, *others)

    # Freeing entries

    def _has_keys(self, type_: Type) -> bool:
        return not self._cases.keys().isdisjoint(type_.reachable())

    def can_collect(self, loop: Loop, program: Program, effects: Effects) -> bool:
        """Whether it makes entries, and no ordinary cell can carry their keys to its next round."""
        stmts = reached_from(loop.body.stmts, program)
        if not any(stmt.op in _MAKING and _cell_of(stmt) in self._cases for stmt in stmts):
            return False
        used = [*loop.params, *FreeVariables().of_block(loop.body)]
        cells = {t for var in used for t in effects.written.intersection(var.type.reachable())}
        return not any(map(self._has_keys, cells - self._cases.keys()))

    def collect_in(self, loop: Loop, ahead: dict[Stmt, Builder]) -> None:
        """Has it carry a schedule of collections. `ahead` gets what must precede its entries."""
        schedule, reach, entry = Var("", Type()), Var(), Var()
        code = Builder(loop.entries[0].span)
        roots = [(param, param.type) for param in loop.params]
        in_roots = code.function([reach], partial(self._visit_all, values=roots, reach=reach))
        reach = Var()
        contents = {case: partial(self._visit_content, cell=c) for c, case in self._cases.items()}
        in_entry = code.function([reach, entry], lambda c: _by_case(c, entry, contents, reach))
        following = self._call(code, "collectIfDue", schedule, in_roots, in_entry)
        loop.body.stmts[:0] = code.stmts
        loop.body.params = [*loop.body.params, schedule]
        for repeat in loop.repeats:
            taken_by(repeat).append(following)
        for start in loop.entries:
            before = ahead.setdefault(start, Builder(start.span))
            start.args = [*start.args, self._call(before, "startCollecting")]
            start.results = [*start.results, Var()] if start.op == "for" else start.results

    def _visit_all(self, code: Builder, values: Sequence[tuple[Atom, Type]], reach: Atom) -> Atom:
        """A list's link comes last, so that following it takes no stack."""
        result: Atom = NOTHING
        for value, type_ in sorted(values, key=lambda pair: pair[1].kind == VARIANT):
            result = self._visit(code, value, reach, type_) if self._has_keys(type_) else result
        return result

    def _visit_content(self, code: Builder, content: Atom, reach: Atom, cell: Type) -> Atom:
        item = cell.parts[ITEM]
        if not self._has_keys(item):
            return NOTHING
        if cell.kind == REF:
            return self._visit(code, content, reach, item)
        return self._visit_items(code, code.apply(_library("itemsIn"), content), reach, item)

    def _visit_items(self, code: Builder, items: Atom, reach: Atom, type_: Type) -> Atom:
        item = Var()
        visit = code.function([item], lambda inner: self._visit(inner, item, reach, type_))
        return code.apply(_library("eachItem"), items, visit)

    def _visit(self, code: Builder, value: Atom, reach: Atom, type_: Type) -> Atom:
        """Calls `reach` on each key in a value that has some."""
        type_ = type_.find()
        if type_ in self._cases:
            return code.apply(reach, value)
        if type_.kind == RECORD:
            labels = sorted(type_.parts, key=label_order)
            fields = [(code.op("project", value, attr=key), type_.parts[key]) for key in labels]
            return self._visit_all(code, fields, reach)
        if type_.kind == REF:
            return self._visit(code, code.apply("deref", value), reach, type_.parts[ITEM])
        if type_.kind in (SEQUENCE, BUFFER):
            items = code.apply("freeze", value) if type_.kind == BUFFER else value
            return self._visit_items(code, items, reach, type_.parts[ITEM])
        if type_ not in self._visitors:
            function = self._visitors[type_] = Function("visit", Block([], [], []))
            subject, its_reach = Var(), Var()
            cases = {
                case: partial(self._visit, type_=payload)
                for case, payload in type_.parts.items()
                if self._has_keys(payload)
            }
            function.body = code.block(
                [subject, its_reach], lambda inner: _by_case(inner, subject, cases, its_reach)
            )
        return code.op("call", value, reach, attr=self._visitors[type_])


def _by_case(
    code: Builder, variant: Atom, visits: dict[Constructor, partial[Atom]], reach: Atom
) -> Atom:
    if not visits:
        return NOTHING
    (case, visit), *others = visits.items()
    return code.branch(
        code.op("is", variant, attr=case),
        lambda inner: visit(inner, inner.op("payload", variant, attr=case), reach),
        lambda inner: _by_case(inner, variant, dict(others), reach),
    )

"""Holds an array of pruned variables as a ref to a sequence, if only whole loops write it.

    repeati (lam i. arrSetExn a i (f i)) n   =>   modref a (create n f)

Every read of such arrays in a loop that writes one must be at the loop's index too.
"""

from corepl.core.builder import NOTHING, Builder, copied, rewrite
from corepl.core.dataflow import part
from corepl.core.graph import bound_in
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of, walk
from corepl.core.primitives import READ
from corepl.core.types import BUFFER, Type
from corepl.prune.library import call
from corepl.prune.sites.outline import Outline

_ON_ARRAYS = frozenset({"freeze", "bufferGet", "bufferSet", "bufferLength"})


def arrays_as_sequences(outline: Outline) -> bool:
    """Says whether the program changed."""
    if offsets := _zero_offsets(outline):
        rewrite(outline.program, offsets.get)
        return True
    made = (stmt.results[0].type.find() for stmt in outline.stmts if stmt.op == "thaw")
    for array in dict.fromkeys(made):
        if part(array) in outline.flow.handles and (changes := _Arrays(array, outline).changes()):
            rewrite(outline.program, changes.get)
            return True
    return False


def _zero_offsets(outline: Outline) -> dict[Stmt, list[Stmt]]:
    """A tensor's offset is added to its index, and is 0 unless one of its class is a view."""
    changes = {}
    for stmt in outline.stmts:
        view = type_of(stmt.args[0]).find() if stmt.op == "project" else None
        if not (view and stmt.attr == "offset" and "items" in view.parts):
            continue
        items = view.parts["items"]
        if items.kind == BUFFER and part(items) in outline.flow.handles:
            stored = outline.stored[part(view, "offset")]
            are_zero = all(type(atom) is Const and repr(atom.value) == "0" for atom in stored)
            if are_zero and view not in outline.seen_whole:
                changes[stmt] = [Stmt("copy", stmt.results, [Const(0)])]
    return changes


class _Arrays:
    """Those of one flow class."""

    def __init__(self, array: Type, outline: Outline) -> None:
        self._array, self._outline, self._effects = array, outline, outline.flow.effects
        self._uses = [stmt for stmt in outline.stmts if self._is_use(stmt)]

    def _is_use(self, stmt: Stmt) -> bool:
        if stmt.op == "thaw":
            return stmt.results[0].type.find() is self._array
        return stmt.op in _ON_ARRAYS and type_of(stmt.args[0]).find() is self._array

    def changes(self) -> dict[Stmt, list[Stmt]]:
        outline = self._outline
        if self._array in outline.seen_whole:
            return {}
        loops = {stmt.blocks[0]: stmt for stmt in outline.stmts if stmt.op == "for"}
        writing = {loops.get(outline.block_of[s]) for s in self._uses if s.op == "bufferSet"}
        changes = {stmt: self._plain(stmt) for stmt in self._uses if stmt.op != "bufferSet"}
        for loop in writing:
            if (
                loop is None
                or outline.reenters(loop)
                or not (stmts := self._writing(loop, changes))
            ):
                return {}
            changes[loop] = stmts
        return changes

    def _plain(self, stmt: Stmt) -> list[Stmt]:
        code = Builder(stmt.span)
        value = code.op("ref" if stmt.op == "thaw" else "deref", stmt.args[0])
        if stmt.op == "bufferGet":
            value = code.op("itemAt", value, stmt.args[1])
        code.bind(stmt.results, [code.op("length", value) if stmt.op == "bufferLength" else value])
        return code.stmts

    def _invariants(self, loop: Stmt) -> list[Stmt]:
        """The statements of its body that can as well run after the loop."""
        flow, body = self._outline.flow, loop.blocks[0]
        writes = (s for s in self._outline.reached(loop) if s.op in ("modref", "bufferSet"))
        may_read = all(map(self._is_use, writes))
        changing: set[Atom] = set(body.params)
        found = []
        for stmt in body.stmts:
            reads = flow.effects.of(stmt) & READ and (
                not may_read or any(map(self._is_use, self._outline.reached(stmt)))
            )
            if reads or not flow.is_pure(stmt) or not changing.isdisjoint(flow.free.of(stmt)):
                changing.update(stmt.results)
            else:
                found.append(stmt)
        return found

    def _writing(self, loop: Stmt, changes: dict[Stmt, list[Stmt]]) -> list[Stmt]:
        """The loop collects what it would have written, which is stored after it."""
        outline, body = self._outline, loop.blocks[0]
        own = set(walk(body))
        uses = [s for s in outline.reached(loop) if self._is_use(s) and s.op != "bufferLength"]
        writes = [stmt for stmt in body.stmts if stmt.op == "bufferSet" and stmt in uses]
        invariants = self._invariants(loop)
        changing = bound_in(body) - {var for stmt in invariants for var in stmt.results}
        at_site = all(
            stmt in own
            and (stmt.op == "bufferGet" or stmt in writes)
            and outline.linear.of(stmt.args[1]) == {body.params[0]: 1}
            for stmt in uses
        )
        if not at_site or any(write.args[0] in changing for write in writes):
            return []

        code, stmts, earlier = Builder(loop.span), [], list[Stmt]()

        def read(stmt: Stmt) -> list[Stmt] | None:
            if stmt.op != "bufferGet" or stmt not in uses:
                return changes.get(stmt)
            inner = Builder(stmt.span)
            value: Atom = inner.op("itemAt", inner.op("deref", stmt.args[0]), body.params[0])
            for write in earlier:
                is_same = inner.op("sameRef", write.args[0], stmt.args[0])
                value = inner.op(
                    "if", is_same, blocks=[Block([], [], [v]) for v in (write.args[2], value)]
                )
            inner.bind(stmt.results, [value])
            return inner.stmts

        for stmt in body.stmts:
            if stmt in writes:
                earlier.append(stmt)
            else:
                stmts += copied(Block([], [stmt], []), read).stmts
        so_far, made, growing = [Var() for _ in writes], [Var() for _ in writes], Builder(loop.span)
        grown = [
            growing.op("snoc", items, w.args[2]) for items, w in zip(so_far, writes, strict=True)
        ]
        step = Block([*body.params, *so_far], [*stmts, *growing.stmts], [*body.results, *grown])
        starts = [*loop.args, *(code.op("sequence") for _ in writes)]
        code.stmts.append(Stmt("for", [*loop.results, *made], starts, None, [step], loop.span))

        def store(inner: Builder) -> Atom:
            inner.stmts += copied(Block([], invariants, []), changes.get).stmts
            for write, items in zip(writes, made, strict=True):
                call(inner, "loops", "overwrite", write.args[0], items)
            return NOTHING

        code.branch(code.op("gti", loop.args[0], Const(0)), store, lambda _: NOTHING)
        return code.stmts

"""Lowers functions and calls.

Functions that reach each other by tail calls become one LLVM function in which those calls are
jumps, so no tail call grows the stack without bound.
"""

from collections.abc import Sequence
from typing import NamedTuple

from corepl.backend.call_graph import CallGraph
from corepl.backend.control import Control
from corepl.backend.heap import Value
from corepl.backend.layout import INTEGER
from corepl.backend.work import count_block
from corepl.backend.writer import CONTEXT, Operand, Writer, integer, zeros
from corepl.core.graph import tail_calls
from corepl.core.ir import Function, Stmt, walk
from corepl.core.types import tuple_type
from corepl.runtime.bundle import Link

_CACHE_LINE, _LINES_PER_PAGE = 64, 64


class Entry(NamedTuple):
    """Where a function starts, where jumps to it go, and its parameters."""

    start: str
    again: str
    parameters: list[Operand]


def _struct(types: Sequence[str]) -> str:
    return "{" + ", ".join(types) + "}"


class Functions(Control):
    def __init__(self, out: Writer, graph: CallGraph) -> None:
        super().__init__(out, graph)
        self.jumps: set[Stmt] = set()
        self.entries: dict[Function, Entry] = {}
        self._cycle: Sequence[Function] = ()

    def _shared_parameters(self, group: list[Function]) -> list[str]:
        """The types of parameters that have room for the arguments of any function in the group."""
        lists = [self.word_types(function.body.params) for function in group]
        kinds = dict.fromkeys(word_type for types in lists for word_type in types)
        return [kind for kind in kinds for _ in range(max(types.count(kind) for types in lists))]

    def _positions(self, function: Function) -> list[int]:
        shared = self._shared_parameters(self.graph.group_of[function])
        free = {kind: iter([i for i, s in enumerate(shared) if s == kind]) for kind in shared}
        return [next(free[word_type]) for word_type in self.word_types(function.body.params)]

    def result_types(self, function: Function) -> list[str]:
        return self.word_types(function.body.results)

    def _callee(self, group: list[Function]) -> str:
        """An operand for the group's LLVM function, which may be in another piece."""
        out, (apart, large) = self.out, self.out.module.split
        is_linked = group[0] in apart or (group[0] in large and out.piece.root is not None)
        if self.in_lanes or group is out.piece.root or not is_linked:
            return out.piece.name(group, self.in_lanes)
        return out.linked(Link(out.module.piece_for(group).number), "ptr").text

    def call(self, function: Function, args: Value, *hidden: Operand) -> Value:
        out, group = self.out, self.graph.group_of[function]
        if self.graph.fails_without_a_line(function):
            out.blame()
        shared = zeros(self._shared_parameters(group))
        for position, arg in zip(self._positions(function), args, strict=True):
            shared[position] = out.fitted(arg, shared[position].type)
        if len(group) > 1:
            shared.append(integer(group.index(function)))
        types, name = self.result_types(function), self._callee(group)
        operands = ", ".join([CONTEXT, *map(str, (*shared, *hidden))])
        # LLVM would make a loop of an endless recursion, which the stack's limit could not end.
        kind = "notail call" if function in self._cycle else "call"
        result = out.let(
            _struct(types), f"{kind} fastcc {_struct(types)} {name}({operands}) nounwind"
        )
        return [out.let(t, f"extractvalue {result}, {i}") for i, t in enumerate(types)]

    def op_call(self, stmt: Stmt, *args: Value) -> Value:
        words = [word for value in args for word in value]
        if stmt not in self.jumps:
            return self.call(stmt.attr, words)
        self.out.assign(self.entries[stmt.attr].parameters, words)
        self.out.stop(f"br label %{self.entries[stmt.attr].again}")
        return zeros(self.word_types(stmt.results))

    def op_addressOf(self, stmt: Stmt, *_: Value) -> Value:
        return [Operand(INTEGER, f"ptrtoint (ptr {self.graph.entry_name(stmt.attr)} to i64)")]

    op_particleCode = op_addressOf

    def give_back(self, function: Function, words: Value) -> None:
        out, types = self.out, self.result_types(function)
        result = Operand(_struct(types), "poison")
        for index, word in enumerate(map(out.fitted, words, types)):
            result = out.let(result.type, f"insertvalue {result}, {word}, {index}")
        out.do(f"ret {result}")

    def lower_body(self, function: Function) -> None:
        count_block(self.out, function.body)
        self.give_back(function, self.block(function.body))

    def define(self, group: list[Function], *hidden: Operand) -> None:
        out = self.out
        shared = [Operand(word_type, out.name()) for word_type in self._shared_parameters(group)]
        calls = [stmt for function in group for stmt in walk(function.body) if stmt.op == "call"]
        self.jumps = {call for f in group for call in tail_calls(f.body) if call.attr in group}
        cycle = self._cycle = self.graph.recursive.get(group[0], ())
        recursions = [call for call in calls if call not in self.jumps and call.attr in cycle]
        if recursions:
            out.span = recursions[0].span
            self.poll()
        collector = self.collector([function.body for function in group]) if self.jumps else None
        for function in group:
            parameters = out.variables([shared[position] for position in self._positions(function)])
            self.entries[function] = Entry(out.label(), out.label(), parameters)
        self.prepare(group)
        cases = " ".join(f"i64 {i}, label %{self.entries[f].start}" for i, f in enumerate(group))
        selector = "%which" if len(group) > 1 else "0"
        out.do(f"switch i64 {selector}, label %{self.entries[group[0]].start} [{cases}]")
        for function in group:
            entry = self.entries[function]
            out.start(entry.again)
            # A loop that has no line is the library's, and ends.
            out.span = next((call.span for call in calls if call in self.jumps and call.span), None)
            if out.span:
                self.poll()
            if collector:
                kept = tuple_type(param.type for param in function.body.params)
                collector.keep_variables(entry.parameters, kept)
            out.jump(entry.start)
            out.start(entry.start)
            self.bind(function.body.params, out.read(entry.parameters))
            self.lower_body(function)
        selectors = [Operand(INTEGER, "%which")] * (len(group) > 1)
        header = ", ".join([CONTEXT, *map(str, (*shared, *selectors, *hidden))])
        result = _struct(self.result_types(group[0]))
        name = out.piece.name(group, self.in_lanes)
        attributes = "nounwind noinline" if any(f.apart for f in group) else "nounwind"
        if self.graph.often_run.isdisjoint(group):
            attributes = "nounwind noinline optnone"
        linkage = "internal"
        if group is out.piece.root:
            # Each piece is loaded at the start of a page, where all would compete for the same
            # few lines of the processor's caches. Padding of an arbitrary length spreads them.
            padding = out.length % _LINES_PER_PAGE * _CACHE_LINE
            linkage, attributes = "dso_local", f"{attributes} prefix [{padding} x i8] undef"
        out.finish(f"define {linkage} fastcc {result} {name}({header}) {attributes}")

    def prepare(self, group: list[Function]) -> None:
        """Writes what must precede the first of the group's bodies."""

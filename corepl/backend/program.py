"""Lowers a whole program. It exports `data`, and `setup`, which stores main's result."""

from contextlib import suppress
from typing import NamedTuple

from corepl.backend.call_graph import CallGraph
from corepl.backend.functions import Functions
from corepl.backend.lanes import (
    Declined,
    Forms,
    LaneFunctions,
    define_advance_in_lanes,
    may_suit_lanes,
)
from corepl.backend.layout import Layouts
from corepl.backend.particles import define_advance
from corepl.backend.splitting import ENTRY_OPS, plan_split
from corepl.backend.support import ARGUMENTS, ENTRY_PARAMETERS, define_support
from corepl.backend.writer import Module, Writer
from corepl.core.abi import WORD
from corepl.core.graph import components
from corepl.core.ir import Block, Function, Program, Stmt, walk
from corepl.errors import Span
from corepl.runtime.bundle import SETUP, Link

# Longer vector code takes LLVM more time than it is likely to save.
_MOST_LINES_PER_MODEL = 20_000


class Lowered(NamedTuple):
    pieces: list[tuple[str, list[Link]]]  # the IR and the links of each; see `pieces.py`
    layouts: Layouts
    externals: dict[str, int]  # in the order in which their words are passed
    spans: list[Span | None]
    global_words: int


def lower(
    program: Program,
    polls: bool = True,
    lanes: bool = False,
    splits: bool = False,
    counts_work: bool = False,
) -> Lowered:
    """Turns closed Core into LLVM IR.

    With `lanes`, particles run several to a vector instruction if the program allows it. With
    `splits`, the library's functions are pieces of their own. For `counts_work`, see `work.py`.
    """
    models = [s for body in program.bodies() for s in walk(body) if s.op == "particleCode"]
    in_lanes = {stmt.attr: stmt for stmt in models if lanes and may_suit_lanes(program, stmt)}
    while True:
        with suppress(Declined):
            lowered = _lowered(program, Module(program, polls, counts_work), in_lanes, splits)
            lines = sum(text.count("\n") for text, _ in lowered.pieces)
            if not in_lanes or lines <= _MOST_LINES_PER_MODEL * len(models):
                return lowered
            in_lanes.clear()


def _lowered(
    program: Program, module: Module, in_lanes: dict[Function, Stmt], splits: bool
) -> Lowered:
    """Makes one attempt at lowering.

    A model that is `Declined` is first taken out of `in_lanes`.
    """
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    entries = {stmt.attr: stmt.op for stmt in stmts if stmt.op in ENTRY_OPS}
    for function, op in entries.items():
        if op == "particleCode":
            module.layouts.note_particle_state(function.body.params[0].type)
    externals = _place_externals(module, program, stmts)
    graph = CallGraph(program, module.layouts, module.effects)
    if splits:
        module.split = plan_split(program, graph, module.layouts)
    math: dict[str, str] = {}

    def code() -> Functions:
        return Functions(Writer(module), graph)

    def write_callees(forms: Forms | None) -> None:
        while module.piece.unwritten:
            group, wide = module.piece.unwritten.pop()
            (LaneFunctions(forms) if wide and forms else code()).define(group)

    for function, op in entries.items():
        if op == "addressOf":
            _define_entry(code(), function, graph.entry_name(function))
        elif function in in_lanes:
            launch = in_lanes.pop(function)
            forms = Forms(program, launch, module, graph, math)
            define_advance_in_lanes(LaneFunctions(forms), function, graph.entry_name(function))
            write_callees(forms)
            module.piece.forget_lanes()
            in_lanes[function] = launch
        else:
            define_advance(code(), function, graph.entry_name(function))
    _define_setup(code(), program, {stmt.attr for stmt in stmts if stmt.op == "once"})
    for piece in module.pieces:  # writing one may add others
        module.piece = piece
        write_callees(None)
        define_support(module)
    module.pieces[0].definitions.insert(0, module.data.definition())
    pieces = [(piece.text(), piece.links) for piece in module.pieces]
    spans = list(module.places)
    return Lowered(pieces, module.layouts, externals, spans, module.global_words)


def _place_externals(module: Module, program: Program, stmts: list[Stmt]) -> dict[str, int]:
    used = {stmt.attr.name: stmt.results[0].type for stmt in stmts if stmt.op == "external"}
    types = {
        external.name: used.get(external.name, external.type) for external in program.externals
    }
    offset = 0
    for name, type_ in types.items():
        module.external_offsets[name] = offset
        offset += WORD * len(module.layouts.words(type_))
    return {name: module.layouts.number(type_) for name, type_ in types.items()}


def _define_entry(code: Functions, function: Function, name: str) -> None:
    code.out.do(f"ret {code.call(function, list(ARGUMENTS))[0]}")
    code.out.finish(f"define internal i64 {name}({ENTRY_PARAMETERS}) nounwind")


def _define_setup(code: Functions, program: Program, tables: set[Function]) -> None:
    def mentioned(body: Block) -> list[Function]:
        return [stmt.attr for stmt in walk(body) if isinstance(stmt.attr, Function)]

    for component in components(program.functions(), lambda function: mentioned(function.body)):
        for function in component:
            if function in tables:
                code.store_global(function, code.call(function, []))
    code.out.store(ARGUMENTS[0], code.block(program.main), None)
    code.out.do("ret i64 0")
    code.out.finish(f"define i64 @{SETUP}({ENTRY_PARAMETERS}) nounwind")

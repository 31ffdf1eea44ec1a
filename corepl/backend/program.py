"""Lowers a whole program. It exports `data`, and `setup`, which stores main's result."""

from typing import NamedTuple

from corepl.backend.functions import CallGraph, Functions
from corepl.backend.layout import Layouts
from corepl.backend.particles import define_advance
from corepl.backend.support import ARGUMENTS, ENTRY_PARAMETERS, define_support
from corepl.backend.writer import Module
from corepl.core.abi import WORD
from corepl.core.graph import components
from corepl.core.ir import Block, Function, Program, Stmt, walk
from corepl.errors import Span


class Lowered(NamedTuple):
    text: str
    layouts: Layouts
    externals: dict[str, int]  # in the order in which their words are passed
    spans: list[Span | None]
    global_words: int


def lower(program: Program, polls: bool = True) -> Lowered:
    module = Module(program, polls)
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    for stmt in stmts:
        if stmt.op == "particleCode":
            module.layouts.keep_unboxed(stmt.attr.body.params[0].type)
    externals = _place_externals(module, program, stmts)
    graph = CallGraph(program, module.layouts)
    define_support(module)
    for group in graph.groups:
        Functions(module, graph).define(group)
    for op, function in dict.fromkeys(
        (s.op, s.attr) for s in stmts if s.op in ("addressOf", "particleCode")
    ):
        define = define_advance if op == "particleCode" else _define_entry
        define(Functions(module, graph), function, graph.names[function])
    _define_setup(Functions(module, graph), program, {s.attr for s in stmts if s.op == "once"})
    return Lowered(
        module.text(), module.layouts, externals, list(module.places), module.global_words
    )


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
    code.out.finish(f"define internal i64 {name}.entry({ENTRY_PARAMETERS}) nounwind")


def _define_setup(code: Functions, program: Program, tables: set[Function]) -> None:
    def mentioned(body: Block) -> list[Function]:
        return [stmt.attr for stmt in walk(body) if isinstance(stmt.attr, Function)]

    for component in components(program.functions(), lambda function: mentioned(function.body)):
        for function in component:
            if function in tables:
                code.store_global(function, code.call(function, []))
    code.out.store(ARGUMENTS[0], code.block(program.main), None)
    code.out.do("ret i64 0")
    code.out.finish(f"define i64 @setup({ENTRY_PARAMETERS}) nounwind")

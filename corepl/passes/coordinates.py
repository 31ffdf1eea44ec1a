"""Adds to a traced model its *gradient run*, which `gradients/` later differentiates.

It is a copy of what bears on the weight. There each real choice that every run makes is a
*coordinate*, read from a flat vector, and the other choices are held at their values in a trace.
Its weight is the whole log density of the coordinates.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from corepl.core.builder import NOTHING, Builder
from corepl.core.dataflow import WRITTEN, operand_uses, parts_of
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES, family_code
from corepl.core.graph import FreeVariables, begin_of, blocks_in, reached_from, uses
from corepl.core.ir import DRAWS, Atom, Block, Const, Function, Global, Program, Stmt, Var, type_of
from corepl.core.primitives import DRAW, IO, WRITE
from corepl.core.types import Type
from corepl.errors import Span
from corepl.passes.draws import bearing_on_weight, inner_blocks, is_continuous
from corepl.passes.variation import Variation


def tape_library(name: str) -> Global:
    return Global("internal/inference/tape.mc", name)


def _library(name: str) -> Global:
    return Global("internal/inference/coordinates.mc", name)


def bearing_statements(program: Program, effects: Effects) -> list[Stmt]:
    main = program.main
    bearing = bearing_on_weight(main, effects)
    return [stmt for stmt in main.stmts[begin_of(main) + 1 :] if stmt in bearing]


def _making_cells(program: Program, effects: Effects) -> list[Stmt]:
    """What makes and fills, before the model begins, the cells that its weights may change.

    The gradient run does that again, as the cells that it changes must hold derivatives.
    """
    main, free = program.main, FreeVariables()
    before = main.stmts[: begin_of(main)]

    def cells_of(variables: list[Var]) -> set[Type]:
        return effects.written & {inner for var in variables for inner in var.type.reachable()}

    own = reached_from(bearing_statements(program, effects), program)
    cells = {type_of(stmt.args[0]).find() for stmt in own if WRITTEN in operand_uses(stmt)}
    touched = {
        stmt: cells_of(stmt.results + (free.of(stmt) if effects.of(stmt) & WRITE else []))
        for stmt in before
    }
    while True:
        found = [stmt for stmt in before if touched[stmt] & cells]
        seen = cells_of([var for stmt in found for var in (*stmt.results, *free.of(stmt))])
        if seen <= cells:
            return found
        cells |= seen


def obstacles(program: Program) -> Iterator[tuple[Span | None, str]]:
    """Where and why a model has no gradient."""
    effects = Effects(program)
    for stmt in _making_cells(program, effects):
        if effects.of(stmt) & (DRAW | IO):
            yield stmt.span, "it changes a ref or an array that is filled by chance or from a file"
    for stmt, span in _located(bearing_statements(program, effects)):
        if stmt.op == "launch":
            yield span, "the weight depends on an `infer`"
        elif effects.of(stmt) & DRAW and stmt.op not in DRAWS and not inner_blocks(stmt):
            yield span, "the weight depends on random numbers that no `assume` draws"
        elif stmt.op == "weighed":
            if any(inner.op in DRAWS for inner in reached_from([stmt], program)):
                yield span, "it draws inside `weighed`"


def _located(stmts: list[Stmt]) -> Iterator[tuple[Stmt, Span | None]]:
    """All that they run. A statement of the library has the span of one that leads to it."""
    pending, seen = [(stmt, stmt.span) for stmt in reversed(stmts)], set[Stmt]()
    while pending:
        stmt, span = pending.pop()
        if stmt not in seen:
            seen.add(stmt)
            yield stmt, span
            inner = [each for block in inner_blocks(stmt) for each in block.stmts]
            pending += [(each, each.span or span) for each in reversed(inner)]


def folded_draws(program: Program) -> set[Stmt]:
    """The draws from a law symmetric about 0 of which only the size is used."""
    found = set()
    for body in program.bodies():
        for atom, users in uses(body).items():
            if all(user and user.op == "absf" for user in users):
                found.add(atom)
    return {
        stmt
        for stmt in reached_from(program.main.stmts, program)
        if stmt.op in DRAWS and stmt.results[0] in found and (name := FAMILIES[stmt.attr].centre)
        for centre in [stmt.args[list(FAMILIES[stmt.attr].parameters).index(name)]]
        if type(centre) is Const and centre.value == 0
    }


def lower_bounds(program: Program) -> dict[Stmt, Const]:
    """The located draws that their block then holds above a constant, by a weight of zero."""
    found = {}
    for block in (block for body in program.bodies() for block in blocks_in(body)):
        makers: dict[Atom, Stmt] = {var: stmt for stmt in block.stmts for var in stmt.results}
        weighed = {stmt.args[0] for stmt in block.stmts if stmt.op == "weight"}
        for branch in (stmt for stmt in block.stmts if stmt.op == "if"):
            test = makers.get(branch.args[0])
            if test is None or test.op not in ("ltf", "leqf", "gtf", "geqf"):
                continue
            holds_if_low = test.op.startswith("l") == (type(test.args[1]) is Const)
            side = branch.blocks[0 if holds_if_low else 1]
            weights = [stmt.args[0] for stmt in side.stmts if stmt.op == "weight"]
            given = zip(branch.results, side.results, strict=False)
            weights += [atom for var, atom in given if var in weighed]
            value, bound = sorted(test.args, key=lambda atom: type(atom) is Const)
            draw = makers.get(value)
            if draw and draw.op in DRAWS and FAMILIES[draw.attr].centre and type(bound) is Const:
                if math.isfinite(bound.value) and any(map(is_zero_weight, weights)):
                    found[draw] = bound
    return found


def is_zero_weight(log_weight: Atom) -> bool:
    return type(log_weight) is Const and log_weight.value == -math.inf


def drawn_from_choices(code: Builder, draw: Stmt, choose: Atom, is_folded: bool) -> Atom:
    """Writes a draw as its family's function of the choices that `choose` makes."""

    def call(function: str, *args: Atom) -> Atom:
        return code.apply(code.op("project", family_code(draw.attr), attr=function), *args)

    call("check", *draw.args)
    if is_folded:
        choose = code.apply(Global("internal/choices.mc", "folded"), choose)
    return call("fromChoices", choose, *draw.args)


def _renamed(block: Block, names: dict[Atom, Var]) -> Block:
    """A copy that binds variables of its own."""

    def bound(variables: list[Var]) -> list[Var]:
        return [names.setdefault(var, Var(var.name)) for var in variables]

    def read(atoms: list[Atom]) -> list[Atom]:
        return [names.get(atom, atom) for atom in atoms]

    params, stmts = bound(block.params), []
    for stmt in block.stmts:
        args, blocks = read(stmt.args), [_renamed(inner, names) for inner in stmt.blocks]
        stmts.append(replace(stmt, results=bound(stmt.results), args=args, blocks=blocks))
    return Block(params, stmts, read(block.results))


def gradient_run(
    program: Program, aligned: set[Stmt], folded: set[Stmt], site_of: Callable[[Stmt], int]
) -> list[Stmt]:
    """The statements that, put at the start of the model, make this run when it is asked for."""
    effects, variation = Effects(program), Variation(program)
    functions: dict[Function, Function] = {}
    bounds = lower_bounds(program)
    used = {atom for body in program.bodies() for atom in uses(body)}

    def choices(code: Builder, draw: Stmt) -> Atom:
        site = Const(site_of(draw))
        if draw not in aligned or not is_continuous(draw):
            return code.apply(_library("heldChoices"), site)
        if draw in bounds:
            return code.apply(_library("boundedChoices"), bounds[draw])
        given = (position for arg in draw.args for position in (arg, *parts_of(arg)))
        is_hierarchical = FAMILIES[draw.attr].vector or any(map(variation.varies, given))
        return code.apply(_library("coordinateChoices"), Const(is_hierarchical))

    def copied(stmts: list[Stmt]) -> list[Stmt]:
        code = Builder(None)
        for stmt in stmts:
            code.span = stmt.span
            if stmt.op in DRAWS:
                value = drawn_from_choices(code, stmt, choices(code, stmt), stmt in folded)
                code.bind(stmt.results, [value])
            elif stmt.op == "host" and stmt.results[0] not in used:  # the other run prints
                code.bind(stmt.results, [Const("")])
            else:
                attr = function(stmt.attr) if stmt.op == "call" else stmt.attr
                code.stmts.append(replace(stmt, attr=attr, blocks=list(map(block, stmt.blocks))))
        return code.stmts

    def block(original: Block) -> Block:
        return replace(original, stmts=copied(original.stmts))

    def function(original: Function) -> Function:
        if original not in functions:
            functions[original] = replace(original)
            functions[original].body = block(original.body)
        return functions[original]

    def run(code: Builder) -> Atom:
        stmts = copied(_making_cells(program, effects) + bearing_statements(program, effects))
        code.stmts += _renamed(Block([], stmts, []), {}).stmts
        code.op("turnBack")
        code.op("resample")
        return code.op("fail", Const("a gradient run does not go on"))

    code = Builder(None)
    code.branch(code.apply(tape_library("isGradientRun"), NOTHING), run, lambda _: NOTHING)
    return code.stmts

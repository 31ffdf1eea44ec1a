"""Sends each draw through the trace of a Markov chain.

    let x = assume (Gamma k s) in   =>   let x = viaGamma (tracedCoordinate 0 true) k s in

Draws that no weight depends on are left alone: made afresh at every step, they are exact.
One checkpoint precedes the first draw, and the chain starts each step from there.
"""

import itertools

from corepl.core.builder import NOTHING, Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.ir import Atom, Block, Const, Program, Stmt, walk
from corepl.core.primitives import DRAW, IO
from corepl.methods.draws import (
    DRAWS,
    bearing_on_weight,
    checked,
    family_function,
    from_coordinates,
    is_continuous,
)
from corepl.passes.variation import Variation
from corepl.specialise import specialise
from corepl.specialise.inference import FORMS, trace_library


def _constant(stmt: Stmt, value: int) -> list[Stmt]:
    code = Builder(stmt.span)
    code.bind(stmt.results, [Const(value)])
    return code.stmts


def settle_kernels(program: Program, used: bool) -> Program:
    """Where its kernel is not used, an `assumeDrift` becomes a plain `assume`."""
    if all(stmt.op != "usesKernels" for body in program.bodies() for stmt in walk(body)):
        return program
    rewrite(program, lambda stmt: _constant(stmt, used) if stmt.op == "usesKernels" else None)
    return specialise(program)


def trace_draws(program: Program, notes_prior: bool) -> tuple[Program, int]:
    """Also gives the number of sites."""
    effects, variation = Effects(program), Variation(program)
    aligned: set[Stmt] = set()
    stretches: set[Stmt] = set()

    def survey(block: Block) -> None:
        if variation.varies(block):
            return
        for stmt in block.stmts:
            inner = [stmt.attr.body] if stmt.op == "call" else stmt.blocks
            if effects.of(stmt) & DRAW and any(map(variation.varies, inner)):
                stretches.add(stmt)
            elif is_continuous(stmt):
                is_vector = FAMILIES[stmt.attr].value != "Float"
                if not (is_vector and variation.varies(stmt.args[0])):
                    aligned.add(stmt)
            for nested in stmt.blocks:
                survey(nested)

    for body in program.bodies():
        survey(body)
    bearing = bearing_on_weight(program.main, effects)
    idle = [stmt for stmt in program.main.stmts if stmt not in bearing]
    untraced = set() if notes_prior else set(walk(Block([], idle, [])))
    _pause_before_draws(program.main, effects)
    sites = itertools.count()

    def replace(stmt: Stmt) -> list[Stmt] | None:
        if stmt.op == "driftSite":
            return _constant(stmt, next(sites))
        if stmt in stretches:
            code = Builder(stmt.span)
            code.apply(trace_library("beginStretch"), NOTHING)
            return [*code.stmts, stmt]
        if stmt.op not in DRAWS or stmt in untraced:
            return None
        return _traced(stmt, Const(next(sites)), stmt in aligned, notes_prior)

    rewrite(program, replace)
    return specialise(program), next(sites)


def _pause_before_draws(main: Block, effects: Effects) -> None:
    stmts = main.stmts
    begin = next((i for i, stmt in enumerate(stmts) if stmt.op == "begin"), len(stmts))
    for index in range(begin + 1, len(stmts) + 1):
        if (
            index == len(stmts)
            or effects.of(stmts[index]) & (DRAW | IO)
            or stmts[index].op == "fail"
        ):
            stmts.insert(index, Stmt("resample", [], []))
            return


def _traced(draw: Stmt, site: Atom, is_aligned: bool, notes_prior: bool) -> list[Stmt]:
    code = checked(draw)
    if draw.attr == "Empirical":
        code.bind(draw.results, [code.apply(trace_library("tracedEmpirical"), site, *draw.args)])
        return code.stmts
    density = code.apply(family_function(code, draw, "logDensity"), *draw.args)
    if is_continuous(draw):
        coordinate = code.apply(trace_library("tracedCoordinate"), site, Const(is_aligned))
        value = from_coordinates(code, draw, coordinate)
    else:
        form = trace_library(FORMS[FAMILIES[draw.attr].value])
        sample = code.function(
            (), lambda c: c.apply(family_function(c, draw, "sample"), *draw.args)
        )
        value = code.apply(trace_library("tracedValue"), site, form, sample, density)
    if notes_prior:
        code.apply(trace_library("notePrior"), code.apply(density, value))
    code.bind(draw.results, [value])
    return code.stmts

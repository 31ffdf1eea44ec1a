"""Sends each draw through the trace of a Markov chain.

    let x = assume (Gamma k s) in   =>   let x = fromChoices (tracedChoices 0 true) k s in

Draws that no weight depends on are left alone: made afresh at every step, they are exact.
One checkpoint precedes the first draw, and the chain starts each step from there.
"""

import itertools

from corepl.core.builder import NOTHING, Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.graph import begin_of, blocks_in, reached_from
from corepl.core.ir import DRAWS, Atom, Block, Const, Program, Stmt, walk
from corepl.core.primitives import DRAW, IO
from corepl.methods.draws import (
    bearing_on_weight,
    checked,
    family_function,
    from_choices,
    inner_blocks,
    is_continuous,
)
from corepl.passes.variation import Variation
from corepl.specialise import specialise
from corepl.specialise.inference import trace_library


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


def trace_draws(program: Program, shows_weights: bool) -> tuple[Program, int]:
    """Also gives the number of sites."""
    effects, main = Effects(program), program.main
    own = main.stmts[begin_of(main) + 1 :]
    bearing = set(own) if shows_weights else bearing_on_weight(main, effects)
    traced = set(reached_from([stmt for stmt in own if stmt in bearing], program))
    # These may share a function with the others.
    suspended = {stmt for stmt in own if stmt not in bearing and effects.of(stmt) & DRAW}
    aligned, stretches = _alignment(program, effects)
    _pause_before_draws(main, effects)
    sites = itertools.count()

    def replace(stmt: Stmt) -> list[Stmt] | None:
        code = Builder(stmt.span)
        if stmt.op == "driftSite":
            return _constant(stmt, next(sites))
        if stmt in suspended and stmt.op not in DRAWS:
            chain = code.apply(trace_library("suspendTrace"), NOTHING)
            code.stmts.append(stmt)
            code.apply(trace_library("resumeTrace"), chain)
            return code.stmts
        if stmt not in traced:
            return None
        if stmt in stretches:
            code.apply(trace_library("beginStretch"), NOTHING)
            return [*code.stmts, stmt]
        if stmt.op in DRAWS:
            return _traced(stmt, Const(next(sites)), stmt in aligned, shows_weights)
        return None

    rewrite(program, replace)
    return specialise(program), next(sites)


def _alignment(program: Program, effects: Effects) -> tuple[set[Stmt], set[Stmt]]:
    """The continuous draws that every run makes, and the statements whose draws may differ."""
    variation = Variation(program)
    aligned: set[Stmt] = set()
    stretches: set[Stmt] = set()
    for block in (block for body in program.bodies() for block in blocks_in(body)):
        for stmt in () if variation.varies(block) else block.stmts:
            if effects.of(stmt) & DRAW and any(map(variation.varies, inner_blocks(stmt))):
                # Not a sampler's loop, which a run skips if it reuses the value.
                if any(s.op in DRAWS or s.op == "driftSite" for s in reached_from([stmt], program)):
                    stretches.add(stmt)
            elif is_continuous(stmt):
                is_vector = FAMILIES[stmt.attr].value != "Float"
                if not (is_vector and variation.varies(stmt.args[0])):
                    aligned.add(stmt)
    return aligned, stretches


def _pause_before_draws(main: Block, effects: Effects) -> None:
    stmts = main.stmts
    for index in range(begin_of(main) + 1, len(stmts) + 1):
        if (
            index == len(stmts)
            or effects.of(stmts[index]) & (DRAW | IO)
            or stmts[index].op == "fail"
        ):
            stmts.insert(index, Stmt("resample", [], []))
            return


def _traced(draw: Stmt, site: Atom, is_aligned: bool, shows_weights: bool) -> list[Stmt]:
    code = checked(draw)
    choose = code.apply(trace_library("tracedChoices"), site, Const(is_aligned))
    value = from_choices(code, draw, choose)
    if shows_weights and FAMILIES[draw.attr].has_density:
        density = code.apply(family_function(code, draw, "logDensity"), *draw.args, value)
        code.apply(trace_library("notePrior"), density)
    code.bind(draw.results, [value])
    return code.stmts

"""Sends a model's draws through a trace, which is what lets a sampler `evaluate` it.

    let x = assume (Gamma k s) in   =>   let x = fromChoices (tracedChoices 0 true) k s in

Either all draws are traced, and each run starts from one checkpoint ahead of the first. Or only the
parameters are, and they move ahead of the particles that make the rest; see `parameters.py`.
Draws that no weight depends on are left alone: made afresh in every run, they are exact.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from corepl.core.builder import NOTHING, Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES, family_code
from corepl.core.graph import begin_of, blocks_in, reached_from
from corepl.core.ir import DRAWS, Atom, Block, Const, Program, Stmt, walk
from corepl.core.primitives import DRAW, FAULT, IO, READ, WEIGHT
from corepl.inference.methods import Traced
from corepl.passes import parameters
from corepl.passes.checkpoints import filtering_helps, remove_checkpoints
from corepl.passes.coordinates import (
    drawn_from_choices,
    folded_draws,
    gradient_run,
    is_zero_weight,
    obstacles,
)
from corepl.passes.draws import bearing_on_weight, inner_blocks, is_continuous
from corepl.passes.manager import Compilation
from corepl.passes.variation import Variation
from corepl.specialise.inference import trace_library


def _constant(stmt: Stmt, value: int) -> list[Stmt]:
    code = Builder(stmt.span)
    code.bind(stmt.results, [Const(value)])
    return code.stmts


def _call(name: str, near: Stmt | None) -> list[Stmt]:
    code = Builder(near.span if near else None)
    code.apply(trace_library(name), NOTHING)
    return code.stmts


def settle_kernels(compilation: Compilation) -> bool:
    """Makes an `assumeDrift` a plain `assume` where its kernel is not used."""
    program, used = compilation.program, compilation.settings.uses_kernels
    if all(stmt.op != "usesKernels" for body in program.bodies() for stmt in walk(body)):
        return False
    rewrite(program, lambda stmt: _constant(stmt, used) if stmt.op == "usesKernels" else None)
    return True


def mark_last_weight(compilation: Compilation) -> bool:
    """Marks it before pruning, after which a draw from a plate looks like a weight."""
    main, effects = compilation.program.main, Effects(compilation.program)
    weighing = (i for i, stmt in enumerate(main.stmts) if effects.of(stmt) & WEIGHT)
    main.stmts.insert(max([begin_of(main), *weighing]) + 1, Stmt("lastWeight", [], []))
    return False


def end_at_last_weight(compilation: Compilation) -> bool:
    """Drops the result and all after the mark, where pruned variables are drawn exactly.

    It comes after delay and pruning, since code that only the result needs can force a draw early.
    """
    main = compilation.program.main
    main.stmts = list(itertools.takewhile(lambda stmt: stmt.op != "lastWeight", main.stmts))
    main.results = [NOTHING for _ in main.results]
    return True


def needs_filter_inside(program: Program) -> bool:
    """Whether a path is simulated from the parameters, so that moves on a whole trace mix badly."""
    return filtering_helps(program) and parameters.simulates_from_parameters(program)


def choose_what_to_trace(compilation: Compilation) -> bool:
    has_filter = not compilation.options.traces_all and needs_filter_inside(compilation.program)
    compilation.traced = Traced.PARAMETERS if has_filter else Traced.ALL
    return False


def trace_draws(compilation: Compilation) -> bool:
    """Traces the parameters, or else all the draws that a weight depends on."""
    program, shows_weights = compilation.program, compilation.settings.shows_weights
    if compilation.traced is Traced.PARAMETERS:
        lifted, latent = parameters.split_off_parameters(program)
        if not latent:  # nothing is left for a filter to do
            compilation.traced = Traced.ALL
            remove_checkpoints(compilation)
    effects, main = Effects(program), program.main
    aligned, stretches = _alignment(program, effects)
    suspended: set[Stmt] = set()
    sites: dict[Stmt, int] = defaultdict(itertools.count().__next__)
    folded, first = set[Stmt](), list[Stmt]()
    if compilation.differentiates:
        folded = folded_draws(program)
        first = gradient_run(program, aligned, folded, sites.__getitem__)
    if compilation.traced is Traced.PARAMETERS:
        traced = set(reached_from(lifted, program))
        parameters.lift(program, lifted, _call("beginParameters", None))
    else:
        own = main.stmts[begin_of(main) + 1 :]
        bearing = set(own) if shows_weights else bearing_on_weight(main, effects)
        traced = set(reached_from([stmt for stmt in own if stmt in bearing], program))
        # These may share a function with the others.
        suspended = {stmt for stmt in own if stmt not in bearing and effects.of(stmt) & DRAW}
        drawn = (stmt for stmt in traced if stmt.op in DRAWS)
        are_coordinates = all(stmt in aligned and is_continuous(stmt) for stmt in drawn)
        compilation.is_smooth = are_coordinates and not any(obstacles(program))
        _pause_before_draws(main, effects)
    constraints = set(_constraints(program))

    def replace(stmt: Stmt) -> list[Stmt] | None:
        if stmt.op == "driftSite":
            return _constant(stmt, sites[stmt])
        if stmt in suspended and stmt.op not in DRAWS:
            code = Builder(stmt.span)
            tracer = code.apply(trace_library("suspendTrace"), NOTHING)
            code.stmts.append(stmt)
            code.apply(trace_library("resumeTrace"), tracer)
            return code.stmts
        if stmt not in traced:
            return None
        if stmt.op in DRAWS:
            return _traced(stmt, Const(sites[stmt]), stmt in aligned, stmt in folded, shows_weights)
        before = _call("beginStretch", stmt) if stmt in stretches else []
        after = _call("passConstraint", stmt) if stmt in constraints else []
        return [*before, stmt, *after]

    if compilation.differentiates:
        _let_weights_be_skipped(main, main.stmts[: begin_of(main)], effects)
    rewrite(program, replace)
    main.stmts[begin_of(main) + 1 : begin_of(main) + 1] = first
    compilation.sites = [stmt.span for stmt in sites]
    return True


def _let_weights_be_skipped(block: Block, exempt: list[Stmt], effects: Effects) -> None:
    """Puts each loop that only weighs in a branch, as a gradient run has already weighed."""
    code = Builder(None)
    for stmt in block.stmts:
        only_weighs = not stmt.results and effects.of(stmt) & ~(FAULT | READ) == WEIGHT
        if stmt.op == "for" and only_weighs and stmt not in exempt:
            wanted = code.apply(trace_library("wantsWeights"), NOTHING)
            sides = [Block([], [stmt], []), Block([], [], [])]
            code.stmts.append(Stmt("if", [], [wanted], None, sides, stmt.span))
            continue
        for inner in () if stmt.op == "weighed" or stmt in exempt else stmt.blocks:
            _let_weights_be_skipped(inner, [], effects)
        code.stmts.append(stmt)
    block.stmts = code.stmts


def _constraints(program: Program) -> Iterator[Stmt]:
    """The statements that plainly may end a run, by which tempering tells how far one came."""
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    may_be_zero = {
        stmt.results[0]
        for stmt in stmts
        if stmt.op == "if" and any(b.results and is_zero_weight(b.results[0]) for b in stmt.blocks)
    }
    for stmt in stmts:
        branches = (inner for block in stmt.blocks for inner in block.stmts if stmt.op == "if")
        if (
            (stmt.op == "weight" and stmt.args[0] in may_be_zero)
            or (stmt.op == "observe" and FAMILIES[stmt.attr].is_flat)
            or any(inner.op == "weight" and is_zero_weight(inner.args[0]) for inner in branches)
        ):
            yield stmt


def _alignment(program: Program, effects: Effects) -> tuple[set[Stmt], set[Stmt]]:
    """The draws that every run makes, and the statements whose draws may differ."""
    variation = Variation(program)
    aligned: set[Stmt] = set()
    stretches: set[Stmt] = set()
    for block in (block for body in program.bodies() for block in blocks_in(body)):
        for stmt in () if variation.varies(block) else block.stmts:
            if effects.of(stmt) & DRAW and any(map(variation.varies, inner_blocks(stmt))):
                # Not a sampler's loop, which a run skips if it reuses the value.
                if any(s.op in DRAWS or s.op == "driftSite" for s in reached_from([stmt], program)):
                    stretches.add(stmt)
            elif stmt.op in DRAWS:
                if not (FAMILIES[stmt.attr].vector and variation.varies(stmt.args[0])):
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


def _traced(
    draw: Stmt, site: Atom, is_aligned: bool, is_folded: bool, shows_weights: bool
) -> list[Stmt]:
    code = Builder(draw.span)
    choose = code.apply(trace_library("tracedChoices"), site, Const(is_aligned))
    value = drawn_from_choices(code, draw, choose, is_folded)
    if shows_weights and FAMILIES[draw.attr].has_density:
        density = code.op("project", family_code(draw.attr), attr="logDensity")
        code.apply(trace_library("notePrior"), code.apply(density, *draw.args, value))
    code.bind(draw.results, [value])
    return code.stmts

"""The passes, in order."""

import os
import textwrap
from collections.abc import Callable
from typing import NamedTuple

from corepl import paths
from corepl.backend import Lowered, lower
from corepl.core.graph import begin_of
from corepl.core.ir import Program, Stmt, type_of, walk
from corepl.core.types import Type
from corepl.delay import delay_sampling
from corepl.errors import Source
from corepl.fates import Fate
from corepl.frontend import Loaded, deep_call, load
from corepl.holders import Holders
from corepl.linking import link
from corepl.methods.lightweight import settle_kernels, trace_draws
from corepl.methods.models import (
    Detached,
    attach_models,
    detach_models,
    forbid_weights,
    keep_dead_runs,
    launches,
)
from corepl.methods.parameters import has_parameters, lift_parameters
from corepl.options import CompileOptions
from corepl.passes.beginning import gather_model, ignore_seeds
from corepl.passes.cells import promote_cells
from corepl.passes.checkpoints import (
    filtering_helps,
    pause_before_first_draws,
    place_checkpoints,
    remove_checkpoints,
)
from corepl.passes.distributions import expand_distributions
from corepl.passes.fusion import fuse_loops
from corepl.passes.hoisting import hoist_invariants
from corepl.passes.in_place import update_in_place
from corepl.passes.paths import share_paths
from corepl.passes.plates import improve_plates
from corepl.passes.short_sequences import flatten_short_sequences
from corepl.passes.stores import share_cells
from corepl.passes.suspension import Suspension
from corepl.prune import prune
from corepl.runtime import jit
from corepl.runtime.image import Image
from corepl.specialise import specialise
from corepl.specialise.inference import ModelSettings

__all__ = ["Fate", "build", "emit", "explain"]

_FILTERS = ("auto", "smc-bpf", "smc-apf", "smc-nested", "pmcmc-pimh")
_IN_LANES = ("is-lw", "smc-bpf", "smc-nested", "pmcmc-pimh")


class _Prepared(NamedTuple):
    """Open Core that launches a model, and what the engine must know to run it."""

    program: Program
    method: str
    sites: int = 0
    needs_particles: bool = True
    has_parameters: bool = False
    holders: tuple[str, ...] = ()


def _transformed(loaded: Loaded, options: CompileOptions) -> list[tuple[Program, list[Fate]]]:
    """The model, or that of each `infer`, with its variables delayed and pruned."""
    program = specialise(loaded.program, options.method)
    if not _is_plain_program(loaded, options):
        return [_transform_model(program, options, uses_kernels=False)]
    return [
        _transform_model(model.program, model.options(options), model.settings.uses_kernels)
        for model in detach_models(program)
    ]


def _transform_model(
    program: Program, options: CompileOptions, uses_kernels: bool
) -> tuple[Program, list[Fate]]:
    gather_model(program)
    if ignore_seeds(program):
        program = specialise(program)
    program = settle_kernels(program, uses_kernels)
    if promote_cells(program):
        program = specialise(program)
    if options.method in _FILTERS:
        place_checkpoints(program, options.resample)
    else:
        remove_checkpoints(program)
    program, fates = delay_sampling(program, options)
    return prune(program, options, fates)


def _is_plain_program(loaded: Loaded, options: CompileOptions) -> bool:
    return loaded.uses_infer or options.test


def _prepare_model(
    program: Program, options: CompileOptions, settings: ModelSettings, hoists: bool = True
) -> _Prepared:
    holders = Holders(program)
    program, fates = _transform_model(program, options, settings.uses_kernels)
    method, sites, needs_particles = options.method, 0, True
    parametric = has_parameters(program)  # for the remedy that a warning gives
    if method == "auto":
        method = "smc-bpf" if filtering_helps(program) else "is-lw"
    elif method == "mcmc-lightweight":
        program, sites = trace_draws(program, settings.shows_weights)
    elif method == "smc-nested":
        program, needs_particles = lift_parameters(program)
    if not settings.stops_early:
        program = keep_dead_runs(program)
    program = _for_particles(program, method, hoists)
    return _Prepared(program, method, sites, needs_particles, parametric, holders.described(fates))


def _prepare(loaded: Loaded, options: CompileOptions) -> _Prepared:
    program = specialise(loaded.program, options.method)
    if not _is_plain_program(loaded, options):
        settings = ModelSettings(options.method, uses_kernels=options.method == "mcmc-lightweight")
        return _prepare_model(program, options, settings)

    holders: list[str] = []

    def prepare(model: Detached) -> tuple[Program, int]:
        # Hoisted values have one place for all threads, which nested runs would fight over.
        inner = _prepare_model(
            model.program, model.options(options), model.settings, not model.is_nested
        )
        holders.extend(inner.holders)
        return inner.program, inner.sites

    detach_models(program)
    if loaded.uses_infer:
        program = forbid_weights(program)
    program = _for_particles(settle_kernels(program, False), "program", hoists=False)
    attach_models(program, prepare)
    return _Prepared(program, "program", holders=tuple(holders))


def _for_particles(program: Program, method: str, hoists: bool) -> Program:
    """Leaves open Core."""
    if method in ("is-lw", "program"):
        remove_checkpoints(program)
    if share_paths(program):
        program = specialise(program)
    hoist_invariants(program, hoists)
    if method not in ("mcmc-lightweight", "program"):
        pause_before_first_draws(program)
    if method in _FILTERS and share_cells(program):
        program = specialise(program)
    expand_distributions(program)
    program = specialise(program)
    for improve in update_in_place, flatten_short_sequences, fuse_loops:
        if improve(program):
            program = specialise(program)
    if method not in _IN_LANES:
        program.main.stmts.insert(begin_of(program.main) + 1, Stmt("oneByOne", [], []))
    suspension = Suspension(program)
    improve_plates(program)
    suspension.apply()
    return program


def _lowered(loaded: Loaded, options: CompileOptions) -> tuple[Lowered, Type, _Prepared]:
    prepared = _prepare(loaded, options)
    program = specialise(prepared.program)
    launch = next(stmt for stmt in walk(program.main) if stmt.op == "particleCode")
    lanes = os.environ.get("COREPL_LANES") != "0"
    return lower(program, lanes=lanes, splits=True), type_of(launch.args[0]), prepared


def _driver(cpu: str) -> bytes:
    key = paths.fingerprint() + cpu
    name = paths.cache_slot("driver", key)
    code = paths.read_cache(name, key)
    if code is None:
        path = paths.STDLIB / "internal/driver/main.mc"
        program = specialise(load(Source(str(path), path.read_text("utf-8"))).program)
        program.main.stmts = [stmt for stmt in program.main.stmts if stmt.op != "begin"]
        code = link(lower(program, polls=False), cpu)
        paths.write_cache(name, code, key)
    return code


def build(loaded: Loaded, options: CompileOptions) -> Image:
    def make_image() -> Image:
        lowered, state, prepared = _lowered(loaded, options)
        cpu, layouts = jit.host_cpu(), lowered.layouts
        result = next((part for case, part in state.parts.items() if case.name == "Done"), Type())
        code = link(lowered, cpu)
        return Image(
            code=code + _driver(cpu),
            cpu=cpu,
            method=prepared.method,
            result=layouts.number(result),
            layouts=layouts.described,
            externals=lowered.externals,
            external_places={e.name: e.span.place() for e in loaded.program.externals if e.span},
            places=[span.place() if span else None for span in lowered.spans],
            sizes={
                "modelBytes": len(code),
                "globalWords": lowered.global_words,
                "stateWords": len(layouts.words(state)),
                "sites": prepared.sites,
                "needsParticles": int(prepared.needs_particles),
                "hasParameters": int(prepared.has_parameters),
                "filterDeclined": int(options.method == "is-lw"),
            },
            holders=list(prepared.holders),
        )

    return deep_call(make_image)


def emit(loaded: Loaded, options: CompileOptions, what: str) -> str:
    def transformed() -> str:
        from corepl.core.pretty import pretty

        models = [model for model, _ in _transformed(loaded, options)]
        if not _is_plain_program(loaded, options):
            return pretty(models[0])
        # Closed Core has no way to spell an `infer`, so these can only be shown beside it.
        title = "\nThe model of an `infer`, rewritten. What it uses from outside is `captured`.\n\n"
        shown = "".join(title + pretty(model) for model in models if not launches(model))
        return pretty(loaded.program) + textwrap.indent(shown, "-- ")

    def network() -> str:
        from corepl.delay.network import network_as_dot

        program = specialise(loaded.program, options.method)
        plain = _is_plain_program(loaded, options)
        models = [model.program for model in detach_models(program)] if plain else [program]
        return network_as_dot(models, explain(loaded, options))

    writers: dict[str, Callable[[], str]] = {
        "transformed": transformed,
        "network": network,
        "llvm": lambda: "\n".join(
            jit.optimise_ir(text) for text, _ in _lowered(loaded, options)[0].pieces
        ),
    }
    return deep_call(writers[what])


def explain(loaded: Loaded, options: CompileOptions) -> list[Fate]:
    return deep_call(lambda: [fate for _, fates in _transformed(loaded, options) for fate in fates])

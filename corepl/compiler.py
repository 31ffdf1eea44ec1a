"""The passes, in order."""

import zlib
from collections.abc import Callable

from corepl import paths
from corepl.backend import Lowered, lower
from corepl.core.ir import Program, type_of, walk
from corepl.core.types import Type
from corepl.errors import Source
from corepl.fates import Fate
from corepl.frontend import Loaded, deep_call, load
from corepl.options import CompileOptions
from corepl.passes.checkpoints import (
    filtering_helps,
    pause_before_first_draws,
    place_checkpoints,
    remove_checkpoints,
)
from corepl.passes.distributions import expand_distributions
from corepl.passes.fusion import fuse_loops
from corepl.passes.hoisting import hoist_invariants
from corepl.passes.plates import improve_plates
from corepl.passes.short_sequences import flatten_short_sequences
from corepl.passes.suspension import Suspension, collect_across_checkpoints
from corepl.runtime import jit
from corepl.runtime.image import Image
from corepl.specialise import specialise

__all__ = ["Fate", "build", "emit", "explain"]

_FILTERS = ("auto", "smc-bpf", "smc-apf", "smc-nested", "pmcmc-pimh")
# Versions and processors that share a cache seldom evict each other, and cannot fill it.
_KEPT_DRIVERS = 16


def transform(loaded: Loaded, options: CompileOptions) -> tuple[Program, list[Fate]]:
    """The model with its variables delayed and pruned; still a program with the same Z."""
    program = specialise(loaded.program)
    fates: list[Fate] = []
    if options.method in _FILTERS and not _is_plain_program(loaded, options):
        place_checkpoints(program, options.resample)
    else:
        remove_checkpoints(program)
    return program, fates


def _is_plain_program(loaded: Loaded, options: CompileOptions) -> bool:
    return loaded.uses_infer or options.test


def _method(program: Program, loaded: Loaded, options: CompileOptions) -> str:
    if _is_plain_program(loaded, options):
        return "program"
    if options.method == "auto":
        return "smc-bpf" if filtering_helps(program) else "is-lw"
    return options.method


def _for_particles(program: Program, method: str) -> Program:
    if method == "is-lw":
        remove_checkpoints(program)
    if collect_across_checkpoints(program):
        program = specialise(program)
    hoist_invariants(program)
    pause_before_first_draws(program)
    expand_distributions(program)
    program = specialise(program)
    if flatten_short_sequences(program):
        program = specialise(program)
    if fuse_loops(program):
        program = specialise(program)
    suspension = Suspension(program)
    improve_plates(program)
    suspension.apply()
    return specialise(program)


def _lowered(loaded: Loaded, options: CompileOptions) -> tuple[Lowered, Type, str]:
    program, _ = transform(loaded, options)
    method = _method(program, loaded, options)
    program = _for_particles(program, method)
    launch = next(stmt for stmt in walk(program.main) if stmt.op == "particleCode")
    return lower(program), type_of(launch.args[0]), method


def _driver(cpu: str) -> bytes:
    stages = [
        paths.PACKAGE / stage for stage in ("core", "specialise", "backend", "runtime/jit.py")
    ]
    parts = ("driver", "raw.mc", "machine.mc", "vector_math.mc")
    key = paths.digest(*stages, *(paths.STDLIB / "internal" / part for part in parts)) + cpu
    name = f"driver-{zlib.crc32(key.encode()) % _KEPT_DRIVERS}.o"
    code = paths.read_cache(name, key)
    if code is None:
        path = paths.STDLIB / "internal/driver/main.mc"
        program = specialise(load(Source(str(path), path.read_text("utf-8"))).program)
        program.main.stmts = [stmt for stmt in program.main.stmts if stmt.op != "begin"]
        code = jit.compile_ir(lower(program, polls=False).text, cpu)
        paths.write_cache(name, code, key)
    return code


def build(loaded: Loaded, options: CompileOptions) -> Image:
    def make_image() -> Image:
        lowered, state, method = _lowered(loaded, options)
        cpu, layouts = jit.host_cpu(), lowered.layouts
        result = next((part for case, part in state.parts.items() if case.name == "Done"), Type())
        code = jit.compile_ir(lowered.text, cpu)
        return Image(
            code=code + _driver(cpu),
            cpu=cpu,
            method=method,
            result=layouts.number(result),
            layouts=layouts.described,
            externals=lowered.externals,
            external_places={e.name: e.span.place() for e in loaded.program.externals if e.span},
            places=[span.place() if span else None for span in lowered.spans],
            sizes={
                "modelBytes": len(code),
                "globalWords": lowered.global_words,
                "stateWords": len(layouts.words(state)),
            },
        )

    return deep_call(make_image)


def emit(loaded: Loaded, options: CompileOptions, what: str) -> str:
    def transformed() -> str:
        from corepl.core.pretty import pretty

        return pretty(transform(loaded, options)[0])

    writers: dict[str, Callable[[], str]] = {
        "transformed": transformed,
        "llvm": lambda: jit.optimise_ir(_lowered(loaded, options)[0].text),
    }
    return deep_call(writers[what])


def explain(loaded: Loaded, options: CompileOptions) -> list[Fate]:
    return deep_call(lambda: transform(loaded, options)[1])

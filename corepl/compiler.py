"""The compiler's entry points: from a loaded file to object code, or to what `--emit` shows."""

import os
import textwrap
from collections.abc import Callable
from dataclasses import replace

from corepl import pipeline
from corepl.backend import Lowered, lower
from corepl.core.ir import type_of, walk
from corepl.core.types import Type
from corepl.fates import DELAYED, Explanation, Obstacle
from corepl.frontend import Loaded, deep_call
from corepl.inference.methods import Traced
from corepl.linking import driver_code, link, optimised_ir
from corepl.options import CompileOptions
from corepl.passes.coordinates import obstacles
from corepl.passes.manager import Compilation, timed
from corepl.passes.models import (
    detach_models,
    launches,
)
from corepl.runtime import jit
from corepl.runtime.image import Image
from corepl.specialise import specialise

__all__ = ["build", "emit", "explain"]


def _transformed(loaded: Loaded, options: CompileOptions) -> list[Compilation]:
    """The model, or that of each `infer`, with its variables delayed and pruned."""
    models = [whole := pipeline.of_whole_file(loaded, options)]
    if pipeline.is_plain_program(loaded, options):
        models = [pipeline.of_launched_model(m, options) for m in detach_models(whole.program)]
    else:
        # Shown with plain draws in place of `assumeDrift`, whatever the method.
        whole.settings = replace(whole.settings, uses_kernels=False)
    for model in models:
        pipeline.transform(model)
    return models


def _lowered(loaded: Loaded, options: CompileOptions) -> tuple[Lowered, Type, Compilation]:
    """The file as LLVM IR, the type of a particle's state, and what the passes found."""
    compilation = pipeline.of_whole_file(loaded, options)
    pipeline.run_all(compilation)
    program = compilation.program
    launch = next(stmt for stmt in walk(program.main) if stmt.op == "particleCode")
    lanes = os.environ.get("COREPL_LANES") != "0"
    with timed("lower"):
        counts_work = compilation.traced is Traced.ALL and compilation.method.gives_log_z
        counts_work |= compilation.differentiates
        lowered = lower(program, lanes=lanes, splits=True, counts_work=counts_work)
        return lowered, type_of(launch.args[0]), compilation


def build(loaded: Loaded, options: CompileOptions) -> Image:
    def make_image() -> Image:
        lowered, state, compilation = _lowered(loaded, options)
        cpu, layouts = jit.host_cpu(), lowered.layouts
        result = next((part for case, part in state.parts.items() if case.name == "Done"), Type())
        with timed("LLVM"):
            code = link(lowered, cpu)
        return Image(
            code=code + driver_code(cpu),
            cpu=cpu,
            method=compilation.method.name,
            result=layouts.number(result),
            layouts=layouts.described,
            externals=lowered.externals,
            external_places={e.name: e.span.place() for e in loaded.program.externals if e.span},
            places=[span.place() if span else None for span in lowered.spans],
            sizes={
                "modelBytes": len(code),
                "globalWords": lowered.global_words,
                "stateWords": len(layouts.words(state)),
                "sites": len(compilation.sites),
                "hasFilterInside": int(compilation.traced is not Traced.ALL),
                "isSmooth": int(compilation.is_smooth),
                "hasGradient": int(compilation.differentiates),
                "weighsDraws": int(compilation.weighs_draws),
                "samples": int(compilation.samples),
                "samplesLabels": int(compilation.samples_labels),
                "prunesSwitch": int(compilation.prunes_switch),
                "delays": int(any(fate.fate in DELAYED for fate in compilation.fates)),
                "hasParameters": int(compilation.has_parameters),
                "simulatesFromParameters": int(compilation.simulates_from_parameters),
                "hasWrittenParameters": int(compilation.has_written_parameters),
            },
            holders=compilation.holders,
            sites=[span.place() if span else None for span in compilation.sites],
        )

    return deep_call(make_image)


def emit(loaded: Loaded, options: CompileOptions, what: str) -> str:
    def transformed() -> str:
        from corepl.core.pretty import pretty

        models = [model.program for model in _transformed(loaded, options)]
        if not pipeline.is_plain_program(loaded, options):
            return pretty(models[0])
        # Closed Core has no way to spell an `infer`, so these can only be shown beside it.
        title = "\nThe model of an `infer`, rewritten. What it uses from outside is `captured`.\n\n"
        shown = "".join(title + pretty(model) for model in models if not launches(model))
        return pretty(loaded.program) + textwrap.indent(shown, "-- ")

    def network() -> str:
        from corepl.delay.network import network_as_dot

        program = specialise(loaded.program, options.method)
        plain = pipeline.is_plain_program(loaded, options)
        models = [model.program for model in detach_models(program)] if plain else [program]
        return network_as_dot(models, explain(loaded, options).fates)

    writers: dict[str, Callable[[], str]] = {
        "transformed": transformed,
        "network": network,
        "llvm": lambda: optimised_ir(_lowered(loaded, options)[0]),
    }
    return deep_call(writers[what])


def explain(loaded: Loaded, options: CompileOptions) -> Explanation:
    def explanation() -> Explanation:
        models = _transformed(loaded, options)
        found = (
            Obstacle(span.place() if span else None, reason)
            for model in models
            for span, reason in obstacles(model.program)
        )
        return Explanation([fate for m in models for fate in m.fates], list(dict.fromkeys(found)))

    return deep_call(explanation)

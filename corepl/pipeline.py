"""The list of passes, and the methods that each is for. `passes/manager.py` runs them."""

from corepl.core.families import FAMILIES
from corepl.core.ir import DRAWS, Program
from corepl.delay import delay_sampling, expand_to_gaussians, number_choices
from corepl.errors import CompileError
from corepl.fates import SAMPLED
from corepl.frontend import Loaded
from corepl.gradients.fission import split_loops
from corepl.gradients.forward import differentiate_forwards, uses_tangents
from corepl.gradients.reverse import reverse_gradient_run
from corepl.gradients.selects import select_in_loops
from corepl.gradients.slots import assign_slots
from corepl.gradients.speculation import speculate_in_loops
from corepl.holders import Holders
from corepl.inference.methods import AUTO, BOOTSTRAP, METHODS, PROGRAM, TEMPERED, WEIGHTING, Traced
from corepl.options import CompileOptions
from corepl.passes import models, parameters
from corepl.passes.beginning import gather_model, ignore_seeds
from corepl.passes.cells import promote_cells
from corepl.passes.checkpoints import (
    filtering_helps,
    pause_before_first_draws,
    place_checkpoints,
    remove_checkpoints,
)
from corepl.passes.coordinates import obstacles
from corepl.passes.data_loops import tally_data_loops
from corepl.passes.distributions import expand_distributions
from corepl.passes.draws import weighed_draws
from corepl.passes.excuses import excuse_overflows
from corepl.passes.fusion import fuse_loops
from corepl.passes.hoisting import hoist_invariants
from corepl.passes.in_place import update_in_place
from corepl.passes.links import weigh_from_logarithms
from corepl.passes.manager import Compilation, Pass, run_passes, timed
from corepl.passes.overflow_risks import find_overflow_risks
from corepl.passes.paths import share_paths
from corepl.passes.short_sequences import flatten_short_sequences
from corepl.passes.stores import share_cells
from corepl.passes.suspension import forbid_lanes, split_at_checkpoints
from corepl.passes.tracing import (
    choose_what_to_trace,
    end_at_last_weight,
    mark_last_weight,
    needs_filter_inside,
    settle_kernels,
    trace_draws,
)
from corepl.prune import prune
from corepl.specialise import specialise
from corepl.specialise.inference import ModelSettings


def passes() -> list[Pass]:
    """Every pass, in order, with the test of whether it applies."""
    return [
        Pass(_detach_models, _is_program),
        Pass(differentiate_forwards, uses_tangents),
        Pass(gather_model, _is_model),
        Pass(ignore_seeds, _is_model),
        Pass(settle_kernels),
        Pass(promote_cells, _is_model),
        Pass(find_overflow_risks, _is_model),
        # Delay and pruning take account of where particles stop.
        Pass(place_checkpoints, _is_filter),
        Pass(choose_what_to_trace, lambda c: c.traced is Traced.EITHER),
        Pass(remove_checkpoints, lambda c: not _is_filter(c)),
        Pass(_note_written_parameters, _is_filter),
        Pass(expand_to_gaussians, lambda c: _is_model(c) and c.options.delay != "none"),
        Pass(delay_sampling, _is_model),
        Pass(number_choices, lambda c: c.delays_statically),
        Pass(promote_cells, lambda c: c.delays_statically),
        Pass(mark_last_weight, lambda c: c.options.weights_only),
        Pass(prune, _is_model),
        Pass(end_at_last_weight, lambda c: c.options.weights_only),
        # `explain` and `--emit transformed` stop here.
        Pass(_choose_method, _is_model),
        Pass(weigh_from_logarithms),
        Pass(_choose_whether_to_differentiate, _is_model),
        # A gradient run lies in a branch, out of which nothing would be hoisted.
        Pass(hoist_invariants, _differentiates),
        Pass(trace_draws, lambda c: c.traced is not Traced.NOTHING),
        Pass(_keep_dead_runs, lambda c: not c.settings.stops_early),
        Pass(remove_checkpoints, lambda c: c.method is WEIGHTING),
        Pass(share_paths),
        Pass(hoist_invariants, lambda c: not _differentiates(c)),
        Pass(pause_before_first_draws, lambda c: _is_model(c) and c.traced is not Traced.ALL),
        Pass(share_cells, _is_filter),
        # From here on a distribution is arithmetic, which the next three improve like any other.
        Pass(expand_distributions),
        Pass(update_in_place),
        Pass(flatten_short_sequences),
        Pass(fuse_loops),
        Pass(tally_data_loops, _differentiates),
        Pass(assign_slots, _differentiates),
        Pass(split_loops, _differentiates),
        Pass(speculate_in_loops, _differentiates),
        Pass(reverse_gradient_run, _differentiates),
        Pass(select_in_loops, _differentiates),
        Pass(forbid_lanes, lambda c: not c.method.has_lanes or c.traced is Traced.ALL),
        Pass(_split_and_link, lambda c: not c.is_launched),
        Pass(excuse_overflows, lambda c: not c.is_launched),
    ]


# What the passes ask about the method.


def _is_program(compilation: Compilation) -> bool:
    return compilation.method is PROGRAM


def _is_model(compilation: Compilation) -> bool:
    return not _is_program(compilation)


def _is_filter(compilation: Compilation) -> bool:
    return compilation.method.has_checkpoints and compilation.traced is not Traced.ALL


def _differentiates(compilation: Compilation) -> bool:
    return compilation.differentiates


def _choose_whether_to_differentiate(compilation: Compilation) -> bool:
    if compilation.method.needs_gradient:
        for span, reason in obstacles(compilation.program):
            raise CompileError(f"this model has no gradient, as {reason}", span)
        compilation.differentiates = True
    elif compilation.method is TEMPERED and compilation.traced is Traced.ALL:
        may = compilation.options.may_differentiate
        compilation.differentiates = may and not any(obstacles(compilation.program))
    return False


def _note_written_parameters(compilation: Compilation) -> bool:
    """Notes parameters before any is delayed or pruned: particles then inherit their posteriors."""
    program = compilation.program
    compilation.has_written_parameters = parameters.has_parameters(program)
    if compilation.method is AUTO and compilation.has_written_parameters:
        compilation.simulates_from_parameters = needs_filter_inside(program)
    return False


def _choose_method(compilation: Compilation) -> bool:
    """Chooses the method with which `auto` starts, and notes what it needs to choose the next."""
    program = compilation.program
    compilation.has_parameters = parameters.has_parameters(program)
    if compilation.method is AUTO:
        compilation.method = BOOTSTRAP if filtering_helps(program) else WEIGHTING
        drawn = weighed_draws(program)
        compilation.weighs_draws = bool(drawn)
        compilation.samples = any(fate.fate == SAMPLED for fate in compilation.fates) or any(
            stmt.op not in DRAWS for stmt in drawn
        )
        compilation.samples_labels = any(s.op in DRAWS and FAMILIES[s.attr].finite for s in drawn)
    return False


# Starting and running a compilation.


def is_plain_program(loaded: Loaded, options: CompileOptions) -> bool:
    """Whether a file runs once, launching any models by `infer`, rather than being a model."""
    return loaded.uses_infer or loaded.only_calculates or options.test


def of_whole_file(loaded: Loaded, options: CompileOptions) -> Compilation:
    """The compilation of a file, which starts by specialising it."""
    with timed("specialise"):
        program = specialise(loaded.program, options.method)
    method = PROGRAM if is_plain_program(loaded, options) else METHODS[options.method]
    settings = ModelSettings(method.name, uses_kernels=method.uses_kernels)
    return Compilation(program, options, settings, method, loaded.uses_infer)


def of_launched_model(model: models.Detached, outer: CompileOptions) -> Compilation:
    """The compilation of the model of an `infer`."""
    options = model.options(outer)
    return Compilation(
        model.program,
        options,
        model.settings,
        METHODS[options.method],
        is_launched=True,
        is_nested=model.is_nested,
    )


def transform(compilation: Compilation) -> None:
    """Runs the passes up to pruning, after which a model still prints as CorePPL."""
    every = passes()
    run_passes(every[: [each.run for each in every].index(prune) + 1], compilation)


def run_all(compilation: Compilation) -> None:
    """Runs every pass."""
    holders = Holders(compilation.program) if _is_model(compilation) else None
    run_passes(passes(), compilation)
    if holders:
        compilation.holders += holders.described(compilation.fates)


# The rewrites of `passes/models.py`, as passes.


def _detach_models(compilation: Compilation) -> bool:
    """Sets the model of each `infer` aside. Weighing outside those becomes a fault."""
    models.detach_models(compilation.program)
    if compilation.uses_infer:
        compilation.program = models.forbid_weights(compilation.program)
    return False


def _keep_dead_runs(compilation: Compilation) -> bool:
    compilation.program = models.keep_dead_runs(compilation.program)
    return False


def _split_and_link(compilation: Compilation) -> bool:
    """Splits the program at its checkpoints, and compiles into it the model of each `infer`."""

    def compiled(model: models.Detached) -> tuple[Program, int]:
        inner = of_launched_model(model, compilation.options)
        run_all(inner)
        split_at_checkpoints(inner.program)  # specialised later, as part of its launcher
        compilation.holders += inner.holders
        compilation.fates += inner.fates
        compilation.risks.add(inner.risks)
        return inner.program, len(inner.sites)

    split_at_checkpoints(compilation.program)
    if _is_program(compilation):
        models.attach_models(compilation.program, compiled)
    return True

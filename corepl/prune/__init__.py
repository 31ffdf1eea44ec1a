"""Sums out finite random variables.

    let x = prune (Categorical p) in          let x = rootWith (categoricalRow p) in
    let mean = get levels (pruned x) in  =>   factor [x] (lam value.
    observe y (Gaussian mean 1.0)               logObserve (Gaussian (get levels (value 0)) 1.0) y)

Such a variable becomes a *handle* on a network that `stdlib/internal/prune` keeps at run time. Pure
code that depends on handles is put off, and run for each of their states where it meets a weight or
another prior. Any other use draws the variables from their exact conditional law.
"""

from corepl.inference.methods import METHODS
from corepl.options import CompileOptions
from corepl.passes.manager import Compilation
from corepl.prune.choice import BUT_SWITCHES, Choice, choose, switches
from corepl.prune.local import sum_out_locals
from corepl.prune.reasons import Reasons, overridden
from corepl.prune.resampling import drop_idle_checkpoints
from corepl.prune.rewrite import rewrite_pruned
from corepl.prune.sites import with_whole_plates
from corepl.specialise import specialise

__all__ = ["prune"]


def prune(compilation: Compilation) -> bool:
    """Sums out the variables that it can, and revises the fates that delay gave them."""
    program, options = compilation.program, compilation.options
    mode = BUT_SWITCHES if options.draws_switches else options.prune
    choice = choose(program, mode)
    as_written = Reasons(choice, mode, {}).decisions()
    compilation.prunes_switch = bool(
        choice.plates and switches(program) & choice.plates.flow.sources
    )
    choice = _without_idle_checkpoints(choice, options, mode)
    if choice.plates and sum_out_locals(choice.plates.flow):
        choice = choose(specialise(program), mode)
    normal, obstacles = with_whole_plates(choice, mode)
    decisions = Reasons(normal, mode, obstacles).decisions()
    compilation.fates = overridden(compilation.fates, as_written, decisions)
    if normal is not choice:
        choice = _without_idle_checkpoints(normal, options, mode)
    compilation.program = choice.program
    if choice.plates is None:
        return False
    rewrite_pruned(choice.plates, choice.may_draw_plates)
    return True


def _without_idle_checkpoints(choice: Choice, options: CompileOptions, mode: str) -> Choice:
    keep_some = METHODS[options.method].is_one_filter
    if choice.plates and drop_idle_checkpoints(choice.plates.flow, keep_some):
        return choose(choice.program, mode)
    return choice

"""Sums out finite random variables.

    let x = prune (Categorical p) in          let x = rootWith (categoricalRow p) in
    let mean = get levels (pruned x) in  =>   factor [x] (lam value.
    observe y (Gaussian mean 1.0)               logObserve (Gaussian (get levels (value 0)) 1.0) y)

Such a variable becomes a *handle* on a network that `stdlib/internal/prune` keeps at run time. Pure
code that depends on handles is put off, and run for each of their states where it meets a weight or
another prior. Any other use draws the variables from their exact conditional law.
"""

from corepl.core.ir import Program
from corepl.fates import Fate
from corepl.options import CompileOptions
from corepl.prune.choice import choose, overridden
from corepl.prune.local import sum_out_locals
from corepl.prune.resampling import drop_idle_checkpoints
from corepl.prune.rewrite import rewrite_pruned
from corepl.specialise import specialise

__all__ = ["prune"]


def prune(
    program: Program, options: CompileOptions, fates: list[Fate]
) -> tuple[Program, list[Fate]]:
    """Takes and gives closed Core. The fates given are those of earlier passes."""
    flow = choose(program, options.prune)
    if flow:
        fates = overridden(fates, flow)
    if flow and drop_idle_checkpoints(flow, keep_some=options.method in ("smc-bpf", "smc-apf")):
        flow = choose(program, options.prune)
    if flow and sum_out_locals(flow):
        program = specialise(program)
        flow = choose(program, options.prune)
    if flow:
        rewrite_pruned(program, flow)
        program = specialise(program)
    return program, fates

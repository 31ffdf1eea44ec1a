"""Sums out finite random variables.

    let x = prune (Categorical p) in          let x = root p in
    let mean = get levels (pruned x) in  =>   factor [x] (lam value.
    observe y (Gaussian mean 1.0)               logObserve (Gaussian (get levels (value 0)) 1.0) y)

Such a variable becomes a *handle* on a network that `stdlib/internal/prune` keeps at run time. Pure
code that depends on handles is put off, and run for each of their states where it meets a weight or
another prior. Any other use draws the variables from their exact conditional law.
"""

from corepl.core.ir import Program
from corepl.fates import Fate
from corepl.prune.choice import choose, overridden
from corepl.prune.local import sum_out_locals
from corepl.prune.rewrite import rewrite_pruned
from corepl.specialise import specialise

__all__ = ["prune"]


def prune(program: Program, mode: str, fates: list[Fate]) -> tuple[Program, list[Fate]]:
    """Takes and gives closed Core. The fates given are those of earlier passes."""
    flow = choose(program, mode) if mode != "off" else None
    if flow is None:
        return program, fates
    fates = overridden(fates, flow)
    if sum_out_locals(flow):
        program = specialise(program)
        flow = choose(program, mode)
    if flow is not None:
        rewrite_pruned(program, flow)
        program = specialise(program)
    return program, fates

"""Delayed sampling: a variable with conjugate children is carried as its posterior's parameters.

    let p = assume (Beta a b) in          observe flip (Bernoulli (a / (a + b)));
    observe flip (Bernoulli p);     =>    if flip then assume (Beta (a + 1) b)
    p                                     else assume (Beta a (b + 1))

Any use that no rule of `kinds.py` covers draws the variable from its posterior so far, and later
uses see that value. The pairs themselves are in `stdlib/internal/delay/`.
"""

from corepl.core.ir import Program, walk
from corepl.delay.choices import number_choices
from corepl.delay.expansion import expand_to_gaussians
from corepl.delay.kinds import is_child, is_prior
from corepl.delay.plan import Plan
from corepl.delay.reasons import Reasons, sampled_plainly
from corepl.delay.reuse import keep_cells_together, reuse_draws
from corepl.delay.rewriter import Rewriter
from corepl.fates import SAMPLED, Decision, Fate, fates_of
from corepl.options import CompileOptions
from corepl.passes.cells import promote_cells
from corepl.specialise import specialise

__all__ = ["delay_sampling"]

# Each becomes a call into the library, and more would take too long to compile.
MOST_STATEMENTS = 5_000


def delay_sampling(program: Program, options: CompileOptions) -> tuple[Program, list[Fate]]:
    """Takes and gives closed Core. There is a fate for each variable in the source."""
    delaying = options.delay != "none"
    if delaying and expand_to_gaussians(program):
        program = specialise(program)
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    if not (delaying and any(map(is_prior, stmts)) and any(map(is_child, stmts))):
        return program, fates_of(program, lambda stmt: sampled_plainly(stmt, delaying))
    if sum(is_prior(stmt) or is_child(stmt) for stmt in stmts) > MOST_STATEMENTS:
        reason = f"over {MOST_STATEMENTS:,} statements could be delayed; write them as loops"
        return program, fates_of(program, lambda _: Decision(SAMPLED, reason, None))
    plan = Plan(program, options)
    if reuses := reuse_draws(plan.flow):
        plan = Plan(program, options)
    if reuses and keep_cells_together(plan.flow):
        plan = Plan(program, options)
    fates = fates_of(program, Reasons(plan).decision)
    if plan.flow.sites or reuses:
        Rewriter(plan).apply()
        program = specialise(program)
        for improve in (number_choices, promote_cells) if options.delay != "dynamic" else ():
            if improve(program):
                program = specialise(program)
    return program, fates

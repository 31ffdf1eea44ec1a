"""Delayed sampling: a variable with conjugate children is carried as its posterior's parameters.

    let p = assume (Beta a b) in          observe flip (Bernoulli (a / (a + b)));
    observe flip (Bernoulli p);     =>    if flip then assume (Beta (a + 1) b)
    p                                     else assume (Beta a (b + 1))

Any use that no rule of `kinds.py` covers draws the variable from its posterior so far, and later
uses see that value. The pairs themselves are in `stdlib/internal/delay/`.
"""

from corepl.core.ir import walk
from corepl.delay.choices import number_choices
from corepl.delay.expansion import expand_to_gaussians
from corepl.delay.kinds import is_child, is_prior
from corepl.delay.plan import Plan
from corepl.delay.reasons import Reasons, sampled_plainly
from corepl.delay.reuse import keep_cells_together, reuse_draws
from corepl.delay.rewriter import Rewriter
from corepl.fates import SAMPLED, Decision, fates_of
from corepl.passes.manager import Compilation

__all__ = ["delay_sampling", "expand_to_gaussians", "number_choices"]

# Each becomes a call into the library, and more would take too long to compile.
MOST_STATEMENTS = 5_000


def delay_sampling(compilation: Compilation) -> bool:
    """Delays the variables that it can, and notes the fate of each variable in the source."""
    program, options = compilation.program, compilation.options
    delaying = options.delay != "none"
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    if not (delaying and any(map(is_prior, stmts)) and any(map(is_child, stmts))):
        compilation.fates = fates_of(program, lambda stmt: sampled_plainly(stmt, delaying))
        return False
    if sum(is_prior(stmt) or is_child(stmt) for stmt in stmts) > MOST_STATEMENTS:
        reason = f"over {MOST_STATEMENTS:,} statements could be delayed; write them as loops"
        compilation.fates = fates_of(program, lambda _: Decision(SAMPLED, reason, None))
        return False
    plan = Plan(program, options)
    if reuses := reuse_draws(plan.flow):
        plan = Plan(program, options)
    if reuses and keep_cells_together(plan.flow):
        plan = Plan(program, options)
    compilation.fates = fates_of(program, Reasons(plan).decision)
    if not (plan.flow.sites or reuses):
        return False
    Rewriter(plan).apply()
    compilation.delays_statically = options.delay != "dynamic"
    return True

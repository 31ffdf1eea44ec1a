"""Where `auto` draws Gaussian variables if updating them turns out to cost too much.

`stdlib/internal/delay/credit.mc` keeps the count. The cost can grow with the data only where many
variables are made first and used later, as in crossed effects, and matters only once a draw makes
each particle do the work for itself.
"""

from corepl.core.ir import DRAWS, Block, Stmt
from corepl.delay.flow import Flow
from corepl.delay.gaussians import NETWORKS, TREE, Group


def budgeted_children(
    flow: Flow, forms: dict[Group, str], drawn_before: dict[Stmt, int]
) -> set[Stmt]:
    """The observations and draws before which their parents may be drawn."""
    wiring = flow.wiring
    samples = any(stmt.op in DRAWS and stmt not in flow.sites for stmt in wiring.statements)
    if not samples and not any(drawn_before[stmt] for stmt in flow.used):
        return set()

    def outermost_loop(stmt: Stmt) -> Block | None:
        repeated = [b for b in wiring.around(stmt) if wiring.exits[b] in wiring.repeated]
        return repeated[-1] if repeated else None

    found = set()
    for group in (group for group, form in forms.items() if form in (TREE, *NETWORKS)):
        made_in: dict[Block, int] = {}
        for stmt in group.statements:
            if stmt in flow.sites and (loop := outermost_loop(stmt)):
                made_in[loop] = made_in.get(loop, 0) | flow.sites[stmt]
        many = sum(made_in.values())
        for stmt in group.statements:
            loop = None if stmt in flow.sites else outermost_loop(stmt)
            if loop and flow.used[stmt] & many & ~made_in.get(loop, 0):
                found.add(stmt)
    return found

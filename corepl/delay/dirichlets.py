"""Which delayed Dirichlet variables can be kept in registers."""

from corepl.core.dataflow import LOADS
from corepl.core.ir import Const, Stmt
from corepl.delay.flow import Flow
from corepl.delay.kinds import DIRICHLET

# With their total, they must fit what `passes/short_sequences.py` makes a tuple of.
_MOST_ENTRIES = 7


def short_dirichlets(flow: Flow) -> int:
    """Sites with few entries that are never read from the heap, nor meet any that are."""

    def is_short(stmt: Stmt) -> bool:
        shapes = stmt.args[0]
        if type(shapes) is Const:
            return len(shapes.value.parts) <= _MOST_ENTRIES
        made = flow.wiring.definitions.get(shapes)
        return made is not None and made.op == "sequence" and len(made.args) <= _MOST_ENTRIES

    short = sum(site for s, site in flow.sites.items() if s.attr == "Dirichlet" and is_short(s))
    for stmt in flow.wiring.statements:
        if stmt.op in LOADS:
            short &= ~flow.sites_of(stmt.results[0])
    met = {held[DIRICHLET] for held in flow.contents.values() if DIRICHLET in held}
    while mixed := [sites for sites in met if sites & short and sites & ~short]:
        short &= ~mixed[0]
    return short

"""Which functions get a piece of their own. Any other is copied into each piece that calls it."""

from collections import Counter
from typing import NamedTuple

from corepl.backend.call_graph import CallGraph
from corepl.backend.layout import Layouts
from corepl.core.graph import callees, components
from corepl.core.ir import Function, Program, type_of, walk

# These take the address of a function, which only the model's piece can do.
ENTRY_OPS = ("addressOf", "particleCode")
# In statements, with those of the functions that would be copied along with it.
_MOST_COPIED = 200


class Split(NamedTuple):
    """Every caller links to a function that is `apart`. One that is `large` is copied only into
    the model's piece, so that the code cannot grow as its size times its callers."""

    apart: set[Function]
    large: set[Function]


def plan_split(program: Program, graph: CallGraph, layouts: Layouts) -> Split:
    called = {function: set(callees(function.body)) for function in program.functions()}
    callers = Counter(callee for function in called for callee in called[function] - {function})
    # Inlining these is forbidden, or would gain nothing, as only `setup` calls a table's function.
    never_inlined = {f for f in called if f.apart or f not in graph.often_run}
    never_inlined.update(s.attr for body in program.bodies() for s in walk(body) if s.op == "once")
    split = Split(set(), set())
    in_model: set[Function] = set()
    sizes: dict[Function, int] = {}
    for component in components(called, lambda function: callees(function.body)):
        stmts = [stmt for function in component for stmt in walk(function.body)]
        below = set().union(*(called[function] for function in component)) - set(component)
        if any(stmt.op in ENTRY_OPS for stmt in stmts) or not below.isdisjoint(in_model):
            in_model.update(component)
            continue
        size = len(stmts) + sum(sizes[function] for function in below - split.apart - split.large)
        for function in component:
            group, sizes[function] = graph.group_of[function], size
            if not never_inlined.isdisjoint(group) and _passes_pointers(group, layouts):
                split.apart.add(function)
            elif size > _MOST_COPIED and callers[function] > 1:
                split.large.update(group)
    return split


def _passes_pointers(group: list[Function], layouts: Layouts) -> bool:
    """Whether it works on more than numbers. A numerical function stays with its callers, where
    LLVM can see constant arguments and that it has no effects."""
    passed = (atom for f in group for atom in (*f.body.params, *f.body.results))
    return any(layouts.has_pointers(type_of(atom)) for atom in passed)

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
            sizes[function] = size
            if _is_worth_caching(graph.group_of[function], graph, layouts):
                split.apart.add(function)
            elif size > _MOST_COPIED and callers[function] > 1:
                split.large.update(graph.group_of[function])
    return split


def _is_worth_caching(group: list[Function], graph: CallGraph, layouts: Layouts) -> bool:
    """Whether it is never inlined, and works on more than numbers. A numerical function stays with
    its callers, where LLVM can see constant arguments and that it has no effects."""
    never_inlined = any(function.apart for function in group) or graph.often_run.isdisjoint(group)
    passed = (atom for f in group for atom in (*f.body.params, *f.body.results))
    return never_inlined and any(layouts.has_pointers(type_of(atom)) for atom in passed)

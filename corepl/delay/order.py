"""What can happen to a delayed variable before or after a statement."""

from collections import defaultdict
from collections.abc import Callable

from corepl.core.graph import FreeVariables, callees, components
from corepl.core.ir import Block, Stmt, Var
from corepl.delay.flow import Flow, bits
from corepl.delay.kinds import ON_FLOATS, SUMS
from corepl.delay.wiring import Wiring

# With more variables than this alive, all sites are taken to be.
_MOST_ALIVE = 64


class _Totals:
    """A mask of sites for each statement, joined with those of all that it runs."""

    def __init__(self, wiring: Wiring, own: dict[Stmt, int]) -> None:
        self._wiring, self._own = wiring, own
        self._blocks: dict[Block, int] = {}
        self._bodies: dict[Block, int] = defaultdict(int)
        for cycle in components(wiring.bodies, lambda body: [f.body for f in callees(body)]):
            total = 0
            for body in cycle:
                total |= self._of_block(body)
            self._bodies.update(dict.fromkeys(cycle, total))
            self._blocks.clear()

    def _of_block(self, block: Block) -> int:
        if block not in self._blocks:
            total = 0
            for stmt in self._wiring.steps(block):
                total |= self.of(stmt)
            self._blocks[block] = total
        return self._blocks[block]

    def of(self, stmt: Stmt) -> int:
        total = self._own.get(stmt, 0) | (self._bodies[stmt.attr.body] if stmt.op == "call" else 0)
        for block in stmt.blocks:
            total |= self._of_block(block)
        return total


def _until_calls_agree(
    wiring: Wiring, visit: Callable[[Block, int, dict[Block, int]], object]
) -> None:
    """Visits the bodies until their masks reach a fixed point.

    `visit(body, mask, masks)` adds to the masks of the bodies that it calls.
    """
    masks = dict.fromkeys(wiring.bodies, 0)
    visited: dict[Block, int] = {}
    while visited != masks:
        for body in wiring.bodies:
            if visited.get(body) != masks[body]:
                visited[body] = masks[body]
                visit(body, masks[body], masks)


def drawn_before(flow: Flow) -> dict[Stmt, int]:
    """The sites with a variable that may have been drawn when the statement needs it."""
    wiring, totals = flow.wiring, _Totals(flow.wiring, flow.drawn)
    found: dict[Stmt, int] = {}

    def visit(block: Block, drawn: int, masks: dict[Block, int]) -> None:
        for stmt in wiring.steps(block):
            own = flow.drawn.get(stmt, 0)
            operands = [(flow.sites_of(arg), flow.sites_inside(arg)) for arg in stmt.args if own]
            several = sum(bool(top) for top, _ in operands) > 1 or any(
                inner for _, inner in operands
            )
            found[stmt] = drawn | own if several else drawn
            if stmt.op == "call":
                masks[stmt.attr.body] |= drawn | own
            for inner in stmt.blocks:
                visit(inner, drawn if stmt.op == "if" else drawn | totals.of(stmt), masks)
            drawn |= totals.of(stmt)

    _until_calls_agree(wiring, visit)
    return found


def drawn_at_once(flow: Flow) -> dict[int, Stmt]:
    """The sites whose variable is drawn before it has any conjugate child, and where."""
    wiring, uses = flow.wiring, _Totals(flow.wiring, flow.used)
    found: dict[int, Stmt] = {}
    sources: dict[object, int] = defaultdict(int)
    # While its parents learn nothing, drawing a child early loses nothing.
    children = sum(site for stmt, site in flow.sites.items() if stmt in flow.used)

    def visit(block: Block, childless: int) -> int:
        for stmt in wiring.steps(block):
            operands = 0
            for arg in stmt.args:
                operands |= sources[arg]
            drawn = operands & childless & flow.drawn.get(stmt, 0)
            found.update(dict.fromkeys(bits(drawn), stmt))
            childless &= ~drawn
            for inner in stmt.blocks:
                left = visit(inner, 0 if stmt.op == "if" else childless)
                childless &= -1 if stmt.op == "if" else left
            if used := uses.of(stmt):
                childless &= ~(used | children)
            if stmt in flow.sites:
                sources[stmt.results[0]] = flow.sites[stmt]
                childless |= flow.sites[stmt]
            elif stmt.op in ON_FLOATS:
                sources[stmt.results[0]] = operands & flow.sites_of(stmt.results[0])
        return childless

    for body in wiring.bodies:
        visit(body, 0)
    return found


def alive_after(flow: Flow) -> dict[Stmt, int]:
    """For each site and sum, the sites of the other variables that the program may still use."""
    wiring, free = flow.wiring, FreeVariables()
    found: dict[Stmt, int] = {}

    def holding(variables: list[Var]) -> dict[Var, int]:
        held = {var: flow.sites_of(var) | flow.sites_inside(var) for var in variables}
        return {var: sites for var, sites in held.items() if sites}

    def joined(alive: dict[Var, int]) -> int:
        if len(alive) > _MOST_ALIVE:
            return -1
        total = 0
        for sites in alive.values():
            total |= sites
        return total

    def visit(block: Block, outside: int, masks: dict[Block, int]) -> None:
        alive: dict[Var, int] = {}
        for stmt in reversed(wiring.steps(block)):
            for result in stmt.results:
                alive.pop(result, None)
            if stmt in flow.sites or stmt.op in SUMS:
                found[stmt] = outside | joined(alive)
            elif stmt.op == "call":
                masks[stmt.attr.body] |= outside | joined(alive)
            for inner in stmt.blocks:
                again = [] if stmt.op == "if" else free.of_block(inner)
                made = stmt.results if stmt.op == "create" else []
                visit(inner, outside | joined(alive) | joined(holding([*again, *made])), masks)
            alive.update(holding(free.of(stmt)))

    _until_calls_agree(wiring, visit)
    return found

"""Sums of delayed Gaussian variables that add noise to a state, as in `x + sd * assume (...)`."""

from collections import defaultdict

from corepl.core.dataflow import Position
from corepl.core.graph import cycles
from corepl.core.ir import Atom, Block, Stmt
from corepl.delay.flow import Flow
from corepl.delay.kinds import GAUSSIAN, ON_FLOATS, SUMS
from corepl.delay.wiring import EXIT, Wiring

# These pass a value on without storing it.
_PASSING = frozenset({EXIT, "call", "for", *ON_FLOATS})


def _round_of(wiring: Wiring, stmt: Stmt) -> Block:
    """The body of the innermost loop or function that it is in."""
    owners = wiring.owners
    return next(b for b in wiring.around(stmt) if b not in owners or owners[b].op != "if")


def noise_operand(flow: Flow, stmt: Stmt) -> int | None:
    """Which operand of a sum comes from a new variable that nothing else has seen."""
    wiring = flow.wiring

    def is_noise(atom: Atom) -> bool:
        while (made := wiring.definitions.get(atom)) and len(wiring.uses[atom]) == 1:
            if made in flow.sites:
                return made not in flow.used and _round_of(wiring, made) is _round_of(wiring, stmt)
            operands = [arg for arg in made.args if flow.sites_of(arg, GAUSSIAN)]
            if made.op not in ON_FLOATS or len(operands) != 1:
                break
            atom = operands[0]
        return False

    return next((i for i in (1, 0) if stmt.op in SUMS and is_noise(stmt.args[i])), None)


def running_sums(flow: Flow) -> set[Stmt]:
    """Those that feed themselves and are stored or used on the way, unlike a dot product's."""
    wiring = flow.wiring
    onward: dict[Position, list[Position]] = defaultdict(list)
    readers: dict[Position, list[tuple[Stmt, Position]]] = defaultdict(list)
    for stmt in wiring.statements:
        for arg, target in zip(stmt.args, wiring.targets[stmt], strict=True):
            if flow.sites_of(arg, GAUSSIAN):
                goal = wiring.of(stmt.results[0]) if stmt.op in ON_FLOATS else target
                onward[wiring.of(arg)].append(goal)
                readers[wiring.of(arg)].append((stmt, goal))
    cycle_of = cycles(list(onward), lambda position: onward.get(position, ()))

    def loop_of(stmt: Stmt) -> Block:
        owners = wiring.owners
        return next(b for b in wiring.around(stmt) if b not in owners or owners[b].op == "for")

    def is_running(stmt: Stmt) -> bool:
        cycle, loop = cycle_of.get(wiring.of(stmt.results[0]), []), loop_of(stmt)
        return any(
            reader.op not in _PASSING
            if cycle_of.get(goal) is cycle
            else reader.op != EXIT and loop in wiring.around(reader)
            for position in cycle
            for reader, goal in readers[position]
        )

    repeated = sum(site for stmt, site in flow.sites.items() if stmt in wiring.repeated)
    return {
        stmt
        for stmt in wiring.statements
        if stmt.op in SUMS
        and all(flow.sites_of(arg, GAUSSIAN) & repeated for arg in stmt.args)
        and is_running(stmt)
    }

"""Waiting times whose value is forgotten when they are too long.

    let wait = assume (Exponential rate) in
    if wait > left then stop () else go (left - wait)

On the first path the rate need only learn that the wait exceeded `left`. Learning its whole
heavy-tailed value would be as correct, but would set the particles further apart.
"""

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Stmt, Var
from corepl.delay.flow import Flow

# Whether the comparison holds for a large first operand.
_COMPARISONS = {"gtf": True, "geqf": True, "ltf": False, "leqf": False}
_CHEAP = frozenset({"addf", "subf", "mulf", "divf", "negf", "project"})
_DEEPEST = 4


class Censoring:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._wiring = flow, flow.wiring
        self._uses = flow.wiring.uses

    def horizon(self, code: Builder, wait: Var) -> Atom | None:
        """Writes code for a time beyond which nothing reads the wait's value.

        It runs before the wait is drawn.
        """
        for step in self._uses[wait]:
            if step.op in _COMPARISONS and self._decides(step, wait, True, self._uses[wait]):
                return self._other(code, step, wait, wait)
            if step.op not in ("addf", "subf"):
                continue
            time, counts_down = step.results[0], step.op == "subf" and step.args[1] is wait
            uses = [use for use in (*self._uses[wait], *self._uses[time]) if use is not step]
            for test in self._uses[time]:
                if test.op in _COMPARISONS and self._decides(test, time, not counts_down, uses):
                    start = self._other(code, step, wait, wait)
                    end = self._other(code, test, time, wait)
                    if start is None or end is None:
                        return None
                    if counts_down:
                        return code.op("subf", start, end)
                    return code.op("subf" if step.op == "addf" else "addf", end, start)
        return None

    def _decides(self, test: Stmt, time: Var, rises: bool, uses: list[Stmt]) -> bool:
        """Whether every other use is on the side that a short wait takes."""
        holds_when_long = _COMPARISONS[test.op] == ((test.args[0] is time) == rises)
        sides = {
            branch.blocks[int(holds_when_long)]
            for branch in self._uses[test.results[0]]
            if branch.op == "if"
        }
        return all(use is test or not sides.isdisjoint(self._wiring.around(use)) for use in uses)

    def _other(self, code: Builder, stmt: Stmt, operand: Var, wait: Var) -> Atom | None:
        return self._early(code, stmt.args[int(stmt.args[0] is operand)], wait, _DEEPEST)

    def _early(self, code: Builder, atom: Atom, wait: Var, depth: int) -> Atom | None:
        """The atom's value, if that is plain and can be had before the wait."""
        if type(atom) is not Var:
            return atom
        if self._flow.sites_of(atom) or self._flow.sites_inside(atom):
            return None
        if self._wiring.births[atom] < self._wiring.births[wait]:
            return atom
        stmt = self._wiring.definitions.get(atom)
        if stmt is None or stmt.op not in _CHEAP or not depth:
            return None
        args = [self._early(code, arg, wait, depth - 1) for arg in stmt.args]
        known = [arg for arg in args if arg is not None]
        return code.op(stmt.op, *known, attr=stmt.attr) if len(known) == len(args) else None

"""The code that a block has put off, and the ways to run it: for every state, or for a drawn one.

A variable of the program always names its plain value. A handle has a variable of its own, and
code that was put off is simply written again, under the same names, wherever it is needed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from corepl.core.builder import NOTHING, Builder
from corepl.core.ir import Atom, Const, Stmt, Var
from corepl.core.primitives import FAULT
from corepl.prune.flow import Flow
from corepl.prune.library import call, drawn, from_int, to_int
from corepl.prune.sizes import table_limit
from corepl.prune.tables import log_weight

# Each merged factor nests the next one deeper.
_MOST_MERGED = 16


class Names:
    """What all blocks of one program share."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.limit = Const(float(table_limit(flow.sources)))
        self.order = {stmt: position for position, stmt in enumerate(flow.roles)}
        self.handle_of: dict[Var, Var] = defaultdict(Var)
        self.computed: set[Var | Stmt] = set()
        """The handles that are drawn, and the statements that have run, at this point."""


class Pending:
    def __init__(self, names: Names, code: Builder) -> None:
        self._names, self._flow, self._code = names, names.flow, code
        self._computed: list[Var | Stmt] = []
        # Statements that may fail must run for every possible state, even if nothing uses them.
        self._unchecked: list[Stmt] = []
        self._factors: list[Stmt] = []

    def close(self) -> None:
        self._names.computed.difference_update(self._computed)

    def _uses(self, stmts: Iterable[Stmt]) -> list[Atom]:
        return [var for stmt in stmts for var in self._flow.free.of(stmt)]

    def hidden_roots(self, atoms: Iterable[Atom]) -> list[Var]:
        return [root for root in self._flow.roots_of(atoms) if root not in self._names.computed]

    def _slice(self, atoms: Sequence[Atom], also: Sequence[Stmt] = ()) -> list[Stmt]:
        """Those statements, and all that were put off and that they or the atoms need, in order."""
        found, pending = set(also), [*atoms, *self._uses(also)]
        while pending:
            atom = pending.pop()
            stmt = self._flow.deferred.get(atom) if type(atom) is Var else None
            if stmt is not None and stmt not in found and stmt not in self._names.computed:
                found.add(stmt)
                pending += self._flow.free.of(stmt)
        return sorted(found, key=self._names.order.__getitem__)

    def _checks_within(self, roots: Sequence[Var]) -> list[Stmt]:
        """Takes the checks that need only these handles. Those that need others too run first."""
        needs = {stmt: set(self.hidden_roots(self._uses([stmt]))) for stmt in self._unchecked}
        if any(not need <= set(roots) and not need.isdisjoint(roots) for need in needs.values()):
            self.check()
        taken = [stmt for stmt in self._unchecked if needs[stmt] <= set(roots)]
        self._unchecked = [stmt for stmt in self._unchecked if stmt not in taken]
        return taken

    # Putting off

    def defer(self, stmt: Stmt) -> None:
        if self._flow.effects.of(stmt) & FAULT:
            self._unchecked.append(stmt)

    def has_guards(self) -> bool:
        return any(stmt.op == "if" for stmt in self._unchecked)

    def add_factor(self, stmt: Stmt) -> None:
        """Neighbours over the same handles share one table."""
        earlier = set(self.hidden_roots(self._uses(self._factors)))
        own = set(self.hidden_roots(self._uses([stmt])))
        if len(self._factors) == _MOST_MERGED or not (own <= earlier or earlier <= own):
            self.weigh()
        self._factors.append(stmt)

    # Running for every state

    def _tabulate(
        self, function: str, roots: Sequence[Var], entry: Callable[[Builder], Atom]
    ) -> Var:
        code, value = self._code, Var()

        def at_a_state(inner: Builder) -> Atom:
            for column, root in enumerate(roots):
                inner.bind([root], [from_int(inner, inner.apply(value, Const(column)), root.type)])
            return entry(inner)

        handles = code.op("sequence", *(self._names.handle_of[root] for root in roots))
        return call(
            code,
            "handles",
            function,
            self._names.limit,
            handles,
            code.function([value], at_a_state),
        )

    def tabulate(
        self, function: str, atoms: Sequence[Atom], entry: Callable[[Builder], Atom]
    ) -> Var:
        """Calls the library with `entry`, which may use the plain values of the atoms."""
        self.weigh()
        roots = self.hidden_roots(atoms)
        stmts = self._slice(atoms, self._checks_within(roots))

        def after_the_slice(inner: Builder) -> Atom:
            inner.stmts += stmts
            return entry(inner)

        return self._tabulate(function, roots, after_the_slice)

    def derive(self, value: Var) -> Var:
        return self.tabulate("derived", [value], lambda inner: to_int(inner, value, value.type))

    def weigh(self) -> None:
        factors, self._factors = self._factors, []
        if not factors:
            return
        # A check that follows a factor must not run at the states that the factor rules out.
        position = self._names.order[factors[0]]
        later = [stmt for stmt in self._unchecked if self._names.order[stmt] > position]
        self._unchecked = [stmt for stmt in self._unchecked if stmt not in later]
        roots = self.hidden_roots(self._uses(factors))
        within = [
            stmt for stmt in later if set(self.hidden_roots(self._uses([stmt]))) <= set(roots)
        ]
        stmts = self._slice([], [*factors, *within, *self._checks_within(roots)])
        self._unchecked += [stmt for stmt in later if stmt not in within]
        span, self._code.span = self._code.span, factors[0].span
        if roots:
            self._tabulate("factor", roots, lambda inner: log_weight(inner, stmts))
        else:
            self._code.stmts += stmts
        self._code.span = span

    def check(self) -> None:
        groups: dict[tuple[Var, ...], list[Stmt]] = defaultdict(list)
        for stmt in self._unchecked:
            groups[tuple(self.hidden_roots(self._uses([stmt])))].append(stmt)
        self._unchecked = []
        for roots, checks in groups.items():
            stmts = self._slice([], checks)
            if roots:
                self._tabulate("check", roots, _running(stmts))
            else:
                self._run(stmts)

    def finish(self) -> None:
        self.weigh()
        self.check()

    # Running once

    def compute(self, atoms: Sequence[Atom], is_last: bool) -> None:
        """Gives the atoms their plain values, by drawing all that they depend on."""
        if not self._flow.roots_of(atoms):
            return
        self.weigh()
        roots = self.hidden_roots(atoms)
        checks = self._checks_within(roots)
        for root in roots:
            limit = None if is_last else self._names.limit
            self._code.bind(
                [root], [drawn(self._code, self._names.handle_of[root], root.type, limit)]
            )
        self._note(roots)
        self._run(self._slice(atoms, checks))

    def _run(self, stmts: Sequence[Stmt]) -> None:
        self._code.stmts += stmts
        self._note(stmts)

    def _note(self, items: Sequence[Var | Stmt]) -> None:
        new = [item for item in items if item not in self._names.computed]
        self._names.computed.update(new)
        self._computed += new


def _running(stmts: Sequence[Stmt]) -> Callable[[Builder], Atom]:
    def run(code: Builder) -> Atom:
        code.stmts += stmts
        return NOTHING

    return run

"""Runs the code that depends on handles: for every state, or for a drawn one."""

from collections.abc import Callable, Sequence

from corepl.core.builder import NOTHING, Builder
from corepl.core.ir import Atom, Const, Stmt, Var
from corepl.prune.library import call, drawn, from_int, to_int
from corepl.prune.postponed import Names, Postponed
from corepl.prune.tables import log_weight


class Pending(Postponed):
    def __init__(self, names: Names, code: Builder, limit: Const) -> None:
        super().__init__(names, code)
        self._limit = limit
        self._computed: list[Var | Stmt] = []

    def close(self) -> None:
        self._names.computed.difference_update(self._computed)

    # Running for every state

    def _tabulate(
        self, function: str, roots: Sequence[Var], entry: Callable[[Builder], Atom]
    ) -> Var:
        code, value = self._code, Var()

        def at_a_state(inner: Builder) -> Atom:
            for column, root in enumerate(roots):
                inner.bind([root], [from_int(inner, inner.apply(value, Const(column)), root.type)])
            return entry(inner)

        handles = code.op("sequence", *(self._names.stand_in[root] for root in roots))
        return call(
            code, "handles", function, self._limit, handles, code.function([value], at_a_state)
        )

    def tabulate(
        self, function: str, atoms: Sequence[Atom], entry: Callable[[Builder], Atom]
    ) -> Var:
        """Calls the library with `entry`, which may use the plain values of the atoms."""
        roots, stmts = self.needs_of(atoms)

        def after_the_slice(inner: Builder) -> Atom:
            inner.stmts += stmts
            return entry(inner)

        return self._tabulate(function, roots, after_the_slice)

    def derive(self, value: Var) -> Var:
        return self.tabulate("derived", [value], lambda inner: to_int(inner, value, value.type))

    def _weigh_over(self, roots: Sequence[Var], stmts: Sequence[Stmt]) -> None:
        if roots:
            self._tabulate("factor", roots, lambda inner: log_weight(inner, stmts))
        else:
            self._code.stmts += stmts

    def _check_over(self, roots: Sequence[Var], stmts: Sequence[Stmt]) -> None:
        if roots:
            self._tabulate("check", roots, _running(stmts))
        else:
            self._run(stmts)

    # Running once

    def compute(self, atoms: Sequence[Atom], is_last: bool) -> None:
        """Gives the atoms their plain values, by drawing all that they depend on."""
        if not self._flow.roots_of(atoms):
            return
        self.weigh()
        roots = self.hidden_roots(atoms)
        checks = self._checks_within(roots)
        for root in roots:
            limit = None if is_last else self._limit
            self._code.bind(
                [root], [drawn(self._code, self._names.stand_in[root], root.type, limit)]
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

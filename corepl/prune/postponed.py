"""The code that a block has put off because it depends on roots, and the order in which it runs.

A variable of the program always names its plain value. A root has a variable of its own, and
code that was put off is simply written again, under the same names, wherever it is needed.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Stmt, Var
from corepl.core.primitives import FAULT
from corepl.prune.dependence import PURE, Dependence
from corepl.prune.positions import UNCHECKED

# Each merged factor nests the next one deeper.
_MOST_MERGED = 16


class Names:
    """What all blocks share."""

    def __init__(self, dependence: Dependence) -> None:
        self.dependence = dependence
        self.order = {stmt: number for number, stmt in enumerate(dependence.roles)}
        self.stand_in: dict[Var, Var] = defaultdict(Var)
        """The variable that holds each root."""
        self.computed: set[Var | Stmt] = set()
        """The roots that have their values, and the statements that have run, at this point."""


class Postponed(ABC):
    def __init__(self, names: Names, code: Builder) -> None:
        self._names, self._flow, self._code = names, names.dependence, code
        # Statements that may fail must run for every possible state, even if nothing uses them.
        self._unchecked: list[Stmt] = []
        self._factors: list[Stmt] = []

    @abstractmethod
    def _weigh_over(self, roots: Sequence[Var], stmts: Sequence[Stmt]) -> None:
        """Writes code that weighs by the statements, for all values of the roots."""

    @abstractmethod
    def _check_over(self, roots: Sequence[Var], stmts: Sequence[Stmt]) -> None:
        """Likewise for statements whose only effect is that they may fail."""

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
        """Takes the checks that need only these roots. Those that need others too run first."""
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

    def add_factor(self, stmt: Stmt) -> None:
        """Neighbours over the same roots share one table."""
        earlier = set(self.hidden_roots(self._uses(self._factors)))
        own = set(self.hidden_roots(self._uses([stmt])))
        if len(self._factors) == _MOST_MERGED or not (own <= earlier or earlier <= own):
            self.weigh()
        self._factors.append(stmt)

    # Catching up

    def needs_of(self, atoms: Sequence[Atom]) -> tuple[list[Var], list[Stmt]]:
        """The roots and the statements that give the atoms their plain values."""
        self.weigh()
        roots = self.hidden_roots(atoms)
        return roots, self._slice(atoms, self._checks_within(roots))

    def prepare_for(self, stmt: Stmt, has_roots_within: bool) -> None:
        """Runs what must not be overtaken by an ordinary statement."""
        effects = self._flow.effects.of(stmt)
        if effects or has_roots_within:
            self.weigh()
        if has_roots_within or effects & ~PURE:
            self.check()
        elif stmt.op in UNCHECKED:
            self.check_guards()

    def check_guards(self) -> None:
        """For before a statement that is safe only if they pass."""
        if any(stmt.op == "if" for stmt in self._unchecked):
            self.check()

    def weigh(self) -> None:
        factors, self._factors = self._factors, []
        if not factors:
            return
        # A check that follows a factor must not run at the states that the factor rules out.
        number = self._names.order[factors[0]]
        later = [stmt for stmt in self._unchecked if self._names.order[stmt] > number]
        self._unchecked = [stmt for stmt in self._unchecked if stmt not in later]
        roots = self.hidden_roots(self._uses(factors))
        within = [
            stmt for stmt in later if set(self.hidden_roots(self._uses([stmt]))) <= set(roots)
        ]
        stmts = self._slice([], [*factors, *within, *self._checks_within(roots)])
        self._unchecked += [stmt for stmt in later if stmt not in within]
        span, self._code.span = self._code.span, factors[0].span
        self._weigh_over(roots, stmts)
        self._code.span = span

    def check(self) -> None:
        groups: dict[tuple[Var, ...], list[Stmt]] = defaultdict(list)
        for stmt in self._unchecked:
            groups[tuple(self.hidden_roots(self._uses([stmt])))].append(stmt)
        self._unchecked = []
        for roots, checks in groups.items():
            self._check_over(roots, self._slice([], checks))

    def finish(self) -> None:
        self.weigh()
        self.check()

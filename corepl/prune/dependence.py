"""Which variables depend on values that the code does not have, and what such code may do."""

from collections.abc import Iterable
from enum import Enum, auto

from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, ends
from corepl.core.ir import Atom, Block, Stmt, Var
from corepl.core.primitives import FAULT, READ, WRITE

PURE = FAULT | READ
WEIGHING = frozenset({"observe", "cancel", "weight"})


class Role(Enum):
    ORDINARY = auto()
    """It stays where it is, with its values in the form that its positions demand."""
    DEFERRED = auto()
    """Pure code on roots, which runs only within the statements that use it."""
    DERIVED = auto()
    """Pure code on roots, whose result is a root."""
    SOURCE = auto()
    """A pruned variable, or a branch that chooses its law."""
    FACTOR = auto()
    """Its only effect is on the weight."""


class Dependence:
    """A *root* stands for a value that is not at hand. `sources` are the statements to prune."""

    def __init__(self, effects: Effects, free: FreeVariables, sources: set[Stmt]) -> None:
        self.effects, self.free, self.sources = effects, free, sources
        self.start_over()

    def start_over(self) -> None:
        self.roles: dict[Stmt, Role] = {}
        self.roots: dict[Var, tuple[Var, ...]] = {}
        """The roots that a variable depends on; a root's is itself."""
        self.deferred: dict[Var, Stmt] = {}

    def is_root(self, atom: Atom) -> bool:
        return atom in self.roots and atom not in self.deferred

    def roots_of(self, atoms: Iterable[Atom]) -> tuple[Var, ...]:
        found = (self.roots.get(atom, ()) for atom in atoms if type(atom) is Var)
        return tuple(dict.fromkeys(root for roots in found for root in roots))

    def defer(self, stmt: Stmt, roots: tuple[Var, ...]) -> None:
        self.roots.update(dict.fromkeys(stmt.results, roots))
        self.deferred.update(dict.fromkeys(stmt.results, stmt))

    def is_pure(self, stmt: Stmt) -> bool:
        return not self.effects.of(stmt) & ~PURE

    def only_weighs(self, stmt: Stmt) -> bool:
        """Whether it can be turned into pure code that gives a log-weight, less its checkpoints."""
        if stmt.op in WEIGHING or stmt.op == "resample":
            return True
        inner = (s for block in stmt.blocks for s in block.stmts)
        return (
            stmt.op in ("if", "for")
            and not stmt.results
            and all(self.is_pure(s) or self.only_weighs(s) for s in inner)
        )

    def chooses_a_law(self, stmt: Stmt) -> bool:
        """Whether it is pure but for the pruned variables that its branches give."""
        if stmt.op != "if" or len(stmt.results) != 1:
            return stmt in self.sources
        return all(map(self.gives_a_law, stmt.blocks))

    def gives_a_law(self, block: Block) -> bool:
        return all(
            self.is_pure(s) or (s is ends(block) and self.chooses_a_law(s)) for s in block.stmts
        )

    def is_stale(self, block: Block, index: int) -> bool:
        """What reads a cell cannot be put off past a write, nor can what uses its results."""
        if not self.effects.of(block.stmts[index]) & READ:
            return False
        dependent: set[Atom] = set(block.stmts[index].results)
        written = False
        for stmt in block.stmts[index + 1 :]:
            written |= bool(self.effects.of(stmt) & WRITE)
            if not dependent.isdisjoint(self.free.of(stmt)):
                if written:
                    return True
                if self.is_pure(stmt):
                    dependent.update(stmt.results)
        return written and not dependent.isdisjoint(block.results)

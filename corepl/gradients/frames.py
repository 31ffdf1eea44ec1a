"""How the reverse of a block gets at the values that the block computed.

What is cheap to compute again from values at hand is. Any other scalar is *kept*: a branch gives it
as a further result, and a loop or a function writes it to a frame on the tape. No pointer is kept,
as the collector could not see it.
"""

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of
from corepl.core.types import BOOL, FLOAT, INT, SCALAR, SCALARS
from corepl.passes.coordinates import tape_library

_CHEAP = frozenset(
    {"addi", "subi", "muli", "negi", "int2float", "addf", "subf", "mulf", "negf", "absf"}
    | {name + kind for name in ("eq", "neq", "lt", "leq", "gt", "geq") for kind in "if"}
    | {"project", "is", "payload", "length", "get", "itemAt", "slice", "fromSlot"}
    | {"getGlobal", "external", "once"}
)
_NOTHING_KEPT = {INT: Const(0), FLOAT: Const(0.0), BOOL: Const(False)}


class Frame:
    """A block whose reverse follows it in the same scope, so that nothing need be kept."""

    is_in_scope = True

    def __init__(self, block: Block, parent: "Frame | None") -> None:
        self.parent = parent
        self.forward = Builder(None)
        self.reverse = Builder(None)
        self.written = Block(block.params, self.forward.stmts, list(block.results))
        self._definitions: dict[Atom, Stmt | None] = dict.fromkeys(block.params)
        self._recalled: dict[Atom, Atom] = {}
        self._cheap: dict[tuple[Atom, bool], bool] = {}
        self.note(block.stmts)

    def note(self, stmts: list[Stmt]) -> None:
        """Takes the results of these statements as its own."""
        self._definitions.update((var, stmt) for stmt in stmts for var in stmt.results)

    def new(self, kind: str) -> Var:
        """A further scalar variable of the block."""
        var = Var("", SCALAR[kind])
        self._definitions[var] = None
        return var

    def owns(self, atom: Atom) -> bool:
        return atom in self._definitions

    def recall(self, atom: Atom) -> Atom:
        """An atom by which the reverse has the value of one of this block's, or an outer one's."""
        if not self.owns(atom):
            return self.parent.recall(atom) if self.parent else atom
        if self.is_in_scope:
            return atom
        if atom not in self._recalled:
            stmt = self._definitions[atom]
            if stmt and (self._is_free(atom, True) or type_of(atom).kind not in SCALARS):
                args, op = map(self.recall, stmt.args), "itemAt" if stmt.op == "get" else stmt.op
                self._recalled[atom] = self.reverse.op(op, *args, attr=stmt.attr)
            else:
                self._recalled[atom] = self._keep(atom)
        return self._recalled[atom]

    def is_invariant(self, atom: Atom) -> bool:
        """Whether it is cheaply computed from values of outer blocks."""
        stmt = self._definitions.get(atom)
        return not self.owns(atom) or (
            stmt is not None and stmt.op in _CHEAP and all(map(self.is_invariant, stmt.args))
        )

    def _is_free(self, atom: Atom, is_strict: bool) -> bool:
        """Whether it can be recalled; if `is_strict`, without this frame keeping anything more."""
        if not self.owns(atom):
            return self.parent is None or self.parent._is_free(atom, False)
        is_scalar = type_of(atom).kind in SCALARS
        if self.is_in_scope or atom in self._recalled or (is_scalar and not is_strict):
            return True
        if (atom, is_strict) not in self._cheap:
            stmt = self._definitions[atom]
            self._cheap[atom, is_strict] = (
                stmt is not None
                and stmt.op in _CHEAP
                and all(self._is_free(arg, is_strict) for arg in stmt.args)
            )
        return self._cheap[atom, is_strict]

    def _keep(self, atom: Atom) -> Atom:
        raise NotImplementedError


class BranchFrame(Frame):
    """One side of an `if`, which gives what is kept to the block around it."""

    is_in_scope = False
    branch: Stmt

    def _keep(self, atom: Atom) -> Atom:
        assert self.parent is not None
        kind = type_of(atom).kind
        self.branch.results.append(given := self.parent.new(kind))
        for side in self.branch.blocks:
            side.results.append(atom if side is self.written else _NOTHING_KEPT[kind])
        return self.parent.recall(given)


class TapedFrame(Frame):
    """The body of a loop or a function. `address` is where the reverse finds what was kept."""

    is_in_scope = False

    def __init__(self, block: Block, parent: Frame | None) -> None:
        super().__init__(block, parent)
        self.address, self.size = Var(), Const(0)
        self._kept: list[Atom] = []

    def count_steps(self) -> Var:
        """The variable that stands, in the reverse of a loop, for the loop's index."""
        index = self._recalled[self.written.params[0]] = Var()
        return index

    def _keep(self, atom: Atom) -> Atom:
        offset = self.reverse.op("addi", self.address, Const(len(self._kept)))
        self._kept.append(atom)
        self.size.value = len(self._kept)
        return self.reverse.apply(tape_library(f"kept{type_of(atom).kind.title()}"), offset)

    def write_kept(self, address: Atom) -> None:
        """Ends the block by writing its frame there."""
        for index, atom in enumerate(self._kept):
            offset = self.forward.op("addi", address, Const(index))
            self.forward.apply(tape_library(f"keep{type_of(atom).kind.title()}"), atom, offset)

"""How the reverse of a block gets at the values that the block computed.

What is cheap to compute again from values at hand is. Any other scalar is *kept*: a branch gives it
as a further result, and a loop or a function writes it to a frame on the tape. No pointer is kept,
as the collector could not see it.
"""

from collections.abc import Callable
from typing import NamedTuple

from corepl.core.builder import Builder
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of
from corepl.core.types import BOOL, FLOAT, INT, SCALAR, SCALARS
from corepl.gradients.simple import is_lookup
from corepl.passes.coordinates import tape_library

_CHEAP = frozenset(
    {"addi", "subi", "muli", "negi", "int2float", "addf", "subf", "mulf", "negf", "absf"}
    | {name + kind for name in ("eq", "neq", "lt", "leq", "gt", "geq") for kind in "if"}
    | {"project", "is", "payload", "length", "get", "itemAt", "slice", "fromSlot"}
    | {"getGlobal", "external", "once"}
)
_NOTHING_KEPT = {INT: Const(0), FLOAT: Const(0.0), BOOL: Const(False)}
_MOST_COLUMNS = 24  # of a loop's frames; more would compete for the cache


def _is_cheap(stmt: Stmt) -> bool:
    return stmt.op in _CHEAP or is_lookup(stmt)


def _again(code: Builder, stmt: Stmt, value: Callable[[Atom], Atom]) -> Var:
    """Repeats a cheap statement, whose check has passed."""
    op = "itemAt" if stmt.op == "get" else stmt.op
    return code.op(op, *map(value, stmt.args), attr=stmt.attr)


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
        self._invariant: dict[Atom, bool] = {}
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

    def maker_of(self, atom: Atom) -> Stmt | None:
        if self.parent and not self.owns(atom):
            return self.parent.maker_of(atom)
        return self._definitions.get(atom)

    def recall(self, atom: Atom) -> Atom:
        """An atom by which the reverse has the value of one of this block's, or an outer one's."""
        if not self.owns(atom):
            return self.parent.recall(atom) if self.parent else atom
        if self.is_in_scope:
            return atom
        if atom not in self._recalled:
            stmt = self._definitions[atom]
            if stmt and (self._is_cheap(atom, True) or type_of(atom).kind not in SCALARS):
                self._recalled[atom] = _again(self.reverse, stmt, self.recall)
            else:
                self._recalled[atom] = self._keep(atom)
        return self._recalled[atom]

    def is_invariant(self, atom: Atom) -> bool:
        """Whether it is cheaply computed from values of outer blocks."""
        if self.owns(atom) and atom not in self._invariant:
            stmt = self._definitions[atom]
            self._invariant[atom] = (
                stmt is not None and _is_cheap(stmt) and all(map(self.is_invariant, stmt.args))
            )
        return self._invariant.get(atom, True)

    def _is_free(self, atom: Atom, is_strict: bool) -> bool:
        """Whether it can be recalled; if `is_strict`, without this frame keeping anything more."""
        if not self.owns(atom):
            return self.parent is None or self.parent._is_free(atom, False)
        is_scalar = type_of(atom).kind in SCALARS
        if self.is_in_scope or atom in self._recalled or (is_scalar and not is_strict):
            return True
        return self._is_cheap(atom, is_strict)

    def _is_cheap(self, atom: Atom, is_strict: bool) -> bool:
        """Whether it is cheaply computed from values that are free."""
        if (atom, is_strict) not in self._cheap:
            stmt = self._definitions[atom]
            self._cheap[atom, is_strict] = (
                stmt is not None
                and _is_cheap(stmt)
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
    """The body of a function. The reverse finds what was kept from `address` on."""

    is_in_scope = False

    def __init__(self, block: Block, parent: Frame | None) -> None:
        super().__init__(block, parent)
        self.address, self.size = Var(), Const(0)
        self._stride: Atom = Const(1)
        self._kept: list[Atom] = []

    def _keep(self, atom: Atom) -> Atom:
        word = _word(self.reverse, self.address, Const(len(self._kept)), self._stride)
        self._kept.append(atom)
        self.size.value = len(self._kept)
        return self.reverse.apply(tape_library(f"kept{type_of(atom).kind.title()}"), word)

    def write_kept(self, address: Atom, stride: Atom) -> None:
        """Ends the block by writing its frame there."""
        for index, atom in enumerate(self._kept):
            word = _word(self.forward, address, Const(index), stride)
            self.forward.apply(tape_library(f"keep{type_of(atom).kind.title()}"), atom, word)


def _word(code: Builder, first: Atom, index: Atom, stride: Atom) -> Var:
    return code.op("addi", first, code.op("muli", index, stride))


class Frames(NamedTuple):
    """Where the frames of a loop begin, and how many steps it takes."""

    first: Atom
    steps: Atom


class LoopFrame(TapedFrame):
    """The body of a loop. In the reverse, `index` stands for the loop's own."""

    def __init__(self, block: Block, parent: Frame | None, is_innermost: bool) -> None:
        super().__init__(block, parent)
        self.index = self._recalled[block.params[0]] = Var()
        self._stride = self._own_stride = Var()
        self._is_innermost = is_innermost
        self._outcome = Stmt("if", [], [], None, [Block([], [], []), Block([], [], [])])
        self._repeated: dict[Atom, Atom] = {}

    def after_loop(self, code: Builder, steps: Atom) -> None:
        """Writes what gives the outer block the kept values that are the same in every step."""
        self._outcome.args = [code.op("gti", steps, Const(0))]
        code.stmts.append(self._outcome)

    def lay_out(self, forward: Frames, reverse: Frames, start: Builder) -> None:
        """Has each step write its frame, and `start` find it for the reverse."""
        # With a column for each kept value, a loop can vectorise without scattering.
        in_columns = self._is_innermost and len(self._kept) <= _MOST_COLUMNS

        def place(code: Builder, frames: Frames, step: Atom) -> list[Atom]:
            pitch, stride = (Const(1), frames.steps) if in_columns else (self.size, Const(1))
            return [_word(code, frames.first, step, pitch), stride]

        self.write_kept(*place(self.forward, forward, self.written.params[0]))
        start.bind([self.address, self._own_stride], place(start, reverse, self.index))

    def _is_kept_once(self, atom: Atom) -> bool:
        return self.parent is not None and type_of(atom).kind in SCALARS and self.is_invariant(atom)

    def _is_free(self, atom: Atom, is_strict: bool) -> bool:
        return self._is_kept_once(atom) or super()._is_free(atom, is_strict)

    def _keep(self, atom: Atom) -> Atom:
        if self.parent is None or not self._is_kept_once(atom):
            return super()._keep(atom)
        kind, (some_steps, none) = type_of(atom).kind, self._outcome.blocks
        some_steps.results.append(self._after_loop(atom))
        none.results.append(_NOTHING_KEPT[kind])
        self._outcome.results.append(given := self.parent.new(kind))
        return self.parent.recall(given)

    def _after_loop(self, atom: Atom) -> Atom:
        if (stmt := self._definitions.get(atom)) and atom not in self._repeated:
            self._repeated[atom] = _again(code := Builder(None), stmt, self._after_loop)
            self._outcome.blocks[0].stmts += code.stmts
        return self._repeated.get(atom, atom)

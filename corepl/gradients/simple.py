"""Which statements of a loop LLVM can vectorise, once their rare branches are set aside."""

from collections.abc import Callable, Iterator

from corepl.core.graph import is_guard
from corepl.core.ir import Atom, Block, Const, Stmt
from corepl.core.primitives import PRIMITIVES, TAPE_OPS, VECTOR_MATH

_SCALAR_ONLY = {"sin", "cos", "tan", "pow", "atan2f", "expm1", "lgamma", "erfc"}
ARITHMETIC = frozenset(
    name
    for name, primitive in PRIMITIVES.items()
    if not primitive.effects and primitive.params and set(primitive.params) <= set("IFB")
) - {*_SCALAR_ONLY, "fromSlot"}
_LOOKUPS = {"project", "length", "itemAt", "getGlobal", "once", "columnLength", "isLocating"}
_STEADY_PARTS = "observed", "frames"  # of the tape
CHUNK = 128  # the steps of a split loop that each of its parts takes in turn
HANDED_ON = "handedOn"  # the attr of a `tieSlot` whose slot only a later loop reads
COSTLY = frozenset({*VECTOR_MATH, "sqrt"})
_SIMPLE = ARITHMETIC | _LOOKUPS | TAPE_OPS | {"get", "weight", "fromSlot"}


def is_simple(stmt: Stmt) -> bool:
    """Whether it vectorises, or is a branch of which one side does."""
    if stmt.op == "if":
        return is_guard(stmt) or any(map(is_simple_block, stmt.blocks))
    return stmt.op in _SIMPLE or is_handed_on(stmt)


def is_handed_on(stmt: Stmt) -> bool:
    """Whether it ties a slot for a later loop, whose reverse must come before this one's."""
    return stmt.op == "tieSlot" and stmt.attr == HANDED_ON


def is_lookup(stmt: Stmt) -> bool:
    """Whether it reads what stays the same through a gradient run."""
    return stmt.op in _LOOKUPS or (stmt.op.startswith("readTape") and stmt.attr in _STEADY_PARTS)


def most_steps(count: Atom, maker_of: Callable[[Atom], Stmt | None]) -> Const | None:
    """The constant of at most `CHUNK`, where a count is the lesser of that and something else."""
    choice = maker_of(count)
    if choice is None or choice.op != "if" or len(choice.results) != 1:
        return None
    test, given = maker_of(choice.args[0]), [side.results[0] for side in choice.blocks]
    if test is None or test.op not in ("lti", "leqi") or _values(test.args) != _values(given):
        return None
    return next((atom for atom in given if type(atom) is Const and atom.value <= CHUNK), None)


def _values(atoms: list[Atom]) -> list[object]:
    return [atom.value if type(atom) is Const else atom for atom in atoms]


def is_simple_block(block: Block) -> bool:
    return all(map(is_simple, block.stmts))


def on_simple_paths(stmts: list[Stmt]) -> Iterator[Stmt]:
    """These statements and those inside them, less guards' failures and branches' rare sides."""
    for stmt in stmts:
        yield stmt
        for block in () if is_guard(stmt) else filter(is_simple_block, stmt.blocks):
            yield from on_simple_paths(block.stmts)

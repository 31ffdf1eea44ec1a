"""The positions that hold roots, and the classes of ops that pruning tells apart."""

from corepl.core.dataflow import LOADS, MOVING, Position, parts_inside
from corepl.core.ir import Atom, type_of
from corepl.core.types import BOOL, CHAR, INT, Type

DISCRETE = (INT, BOOL, CHAR)
# Handles may pass through these. All others need plain values.
STRUCTURAL = MOVING - {"opaque"}
SEQUENCE_MAKERS = frozenset({"sequence", "create", "cons", "snoc", "concat", "slice", "freeze"})
READS = frozenset({"get", "itemAt"})
SEQUENCE_OPS = SEQUENCE_MAKERS | READS | {"length", "thaw"}
# These look into their first operand, which is not a cell.
LOOKS = LOADS - {"deref", "bufferGet"} | {"is", "length", "slice"}
# These are safe only after the guards that precede them.
UNCHECKED = frozenset({"bufferGet", "payload", "slice"})


class Holdings(set[Position]):
    """The positions that hold roots. It only grows."""

    def __init__(self) -> None:
        super().__init__()
        self._within: dict[Type, list[Position]] = {}

    def within(self, type_: Type) -> list[Position]:
        """Those inside a value of the type, as they were when `refresh` was last called."""
        type_ = type_.find()
        if type_ not in self._within:
            self._within[type_] = [inner for inner in parts_inside(type_) if inner in self]
        return self._within[type_]

    def refresh(self) -> None:
        self._within.clear()


def is_discrete(atom: Atom) -> bool:
    """Whether a handle can stand for it."""
    return type_of(atom).kind in DISCRETE

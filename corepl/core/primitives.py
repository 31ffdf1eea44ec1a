"""The primitives of closed Core: their types, their effects and their values on constants."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from corepl.core.abi import bits_float, float_bits
from corepl.core.ir import Char, Global
from corepl.core.types import BOOL, BUFFER, CHAR, FLOAT, INT, REF, SEQUENCE

# What the letters in a primitive's type stand for; those of sequences give the kind of item.
SCALAR_LETTERS = {"I": INT, "F": FLOAT, "B": BOOL, "C": CHAR}
CONTAINER_LETTERS = {"s": SEQUENCE, "r": REF, "b": BUFFER}
SEQUENCE_LETTERS = {"T": CHAR, "N": INT}

# Effects, as bits.
FAULT, READ, WRITE, NEW_CELL, DRAW, WEIGHT, CHECKPOINT, IO, TAPE = (1 << bit for bit in range(9))


class Primitive(NamedTuple):
    """A primitive's type, effects and value on constants.

    Types are letters: Int, Float, Bool, Char, Unit, Text, Numbers.

    `a` is any type, and `s`, `r` and `b` its sequence, ref and buffer. `fold` raises where there
    is no value.
    """

    params: str
    result: str
    effects: int = 0
    fold: Callable[..., Any] | None = None


def wrap(number: int) -> int:
    return (number + (1 << 63)) % (1 << 64) - (1 << 63)


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _log(x: float) -> float:
    return math.log(x) if x else -math.inf


def _whole(rounding: Callable[[float], int]) -> Callable[[float], int]:
    return lambda x: max(-(1 << 63), min((1 << 63) - 1, rounding(x)))


def _round_away(x: float) -> int:
    whole = math.trunc(x)
    return whole + (int(math.copysign(1, x)) if abs(x - whole) >= 0.5 else 0)


def _on_ints(fold: Callable[[int, int], int], effects: int = 0) -> Primitive:
    return Primitive("II", "I", effects, lambda a, b: wrap(fold(a, b)))


_COMPARISONS = {"eq": "eq", "neq": "ne", "lt": "lt", "leq": "le", "gt": "gt", "geq": "ge"}
_MATH = ("exp", "sqrt", "sin", "cos", "tan", "log1p", "expm1", "lgamma", "erfc")

PRIMITIVES: dict[str, Primitive] = {
    "addi": _on_ints(operator.add),
    "subi": _on_ints(operator.sub),
    "muli": _on_ints(operator.mul),
    "divi": _on_ints(_quotient, FAULT),
    "modi": _on_ints(lambda a, b: a - b * _quotient(a, b), FAULT),
    "andi": _on_ints(operator.and_),
    "ori": _on_ints(operator.or_),
    "xori": _on_ints(operator.xor),
    "slli": _on_ints(lambda a, b: a << (b & 63)),
    "srli": _on_ints(lambda a, b: a % (1 << 64) >> (b & 63)),
    "srai": _on_ints(lambda a, b: a >> (b & 63)),
    "negi": Primitive("I", "I", 0, lambda a: wrap(-a)),
    **{
        name + kind.lower(): Primitive(kind * 2, "B", 0, getattr(operator, python_name))
        for name, python_name in _COMPARISONS.items()
        for kind in "IF"
    },
    "happensToEqual": Primitive("FF", "B", 0, operator.eq),
    "addf": Primitive("FF", "F", 0, operator.add),
    "subf": Primitive("FF", "F", 0, operator.sub),
    "mulf": Primitive("FF", "F", 0, operator.mul),
    "divf": Primitive("FF", "F", 0, _divide),
    "addInOrder": Primitive("FF", "F", 0, operator.add),
    "addAnyOrder": Primitive("FF", "F", 0, operator.add),
    "mulAnyOrder": Primitive("FF", "F", 0, operator.mul),
    "pow": Primitive("FF", "F", 0, math.pow),
    "atan2f": Primitive("FF", "F", 0, math.atan2),
    "negf": Primitive("F", "F", 0, operator.neg),
    "absf": Primitive("F", "F", 0, abs),
    "log": Primitive("F", "F", 0, _log),
    "floorf": Primitive("F", "F", 0, lambda x: float(math.floor(x))),
    **{name: Primitive("F", "F", 0, getattr(math, name)) for name in _MATH},
    "positiveLgamma": Primitive("F", "F", 0, math.lgamma),
    "floorfi": Primitive("F", "I", 0, _whole(math.floor)),
    "ceilfi": Primitive("F", "I", 0, _whole(math.ceil)),
    "roundfi": Primitive("F", "I", 0, _whole(_round_away)),
    "int2float": Primitive("I", "F", 0, float),
    "floatBits": Primitive("F", "I", 0, float_bits),
    "bitsFloat": Primitive("I", "F", 0, bits_float),
    "eqc": Primitive("CC", "B", 0, operator.eq),
    "char2int": Primitive("C", "I", 0, ord),
    "int2char": Primitive("I", "C", 0, lambda n: Char(chr(n))),
    "length": Primitive("s", "I"),
    "get": Primitive("sI", "a", FAULT),
    "itemAt": Primitive("sI", "a"),
    "slice": Primitive("sII", "s"),
    "cons": Primitive("as", "s"),
    "snoc": Primitive("sa", "s"),
    "concat": Primitive("ss", "s"),
    # A remembered number is only ever a shortcut, so keeping it is not a write.
    "recall": Primitive("s", "F", READ),
    "remember": Primitive("sF", "", FAULT),
    "tally": Primitive("s", "N"),
    "ref": Primitive("a", "r", NEW_CELL),
    "deref": Primitive("r", "a", READ),
    "modref": Primitive("ra", "", WRITE),
    "publish": Primitive("ra", "", FAULT),  # likewise only a shortcut
    "oneByOne": Primitive("", "", WRITE),  # keeps a model out of vector lanes
    "inLanes": Primitive("", "B"),
    # For pruning; `passes/links.py` fills in all but the first.
    "isLinked": Primitive("F", "B"),
    "linkedCheck": Primitive("F", "", FAULT),
    **dict.fromkeys(("linkedValue", "linkedFactor", "linkedExponent"), Primitive("FB", "F")),
    "seldom": Primitive("", "", FAULT),
    "sameRef": Primitive("rr", "B"),
    "thaw": Primitive("s", "b", NEW_CELL),
    "freeze": Primitive("b", "s", READ),
    "bufferLength": Primitive("b", "I"),
    "bufferGet": Primitive("bI", "a", READ),
    "bufferSet": Primitive("bIa", "", WRITE),
    "opaque": Primitive("a", "a"),
    "randomBits": Primitive("", "I", DRAW),
    "reseed": Primitive("I", "", DRAW),
    "freshInt": Primitive("", "I", NEW_CELL),
    "isCrowded": Primitive("", "B", READ),
    "isFiltered": Primitive("", "B", READ),
    "weight": Primitive("F", "", WEIGHT | FAULT),
    # Names an operand of a check that has failed; see `core/overflow.py`.
    "suspect": Primitive("IF", "", FAULT),
    "resample": Primitive("", "", CHECKPOINT),
    "begin": Primitive("", "", IO),
    # Keeps its place while variables are pruned; see `passes/tracing.py`.
    "lastWeight": Primitive("", "", WEIGHT),
    # Notes, for the history, that the particle is at this checkpoint.
    "arrive": Primitive("", "", CHECKPOINT),
    # Their attr names a service.
    "host": Primitive("a", "T", IO),
    "pureHost": Primitive("a", "T", FAULT | READ),
    "hostFloat": Primitive("a", "F", IO),
    # Raw memory and calls, for the driver.
    "peek": Primitive("II", "I", READ),
    "poke": Primitive("III", "", WRITE),
    "peekFloat": Primitive("II", "F", READ),
    "pokeFloat": Primitive("IIF", "", WRITE),
    "peekBool": Primitive("II", "B", READ),
    "pokeBool": Primitive("IIB", "", WRITE),
    "atomicLoad": Primitive("I", "I", IO),
    "atomicStore": Primitive("II", "", IO),
    "atomicAdd": Primitive("II", "I", IO),
    "atomicSwapIf": Primitive("III", "B", IO),
    "callAddress": Primitive("IIIIIII", "I", IO),
    "callNamed": Primitive("IIIIII", "I", IO),
    "raise": Primitive("IIIII", "", IO),
    "context": Primitive("", "I", READ),  # it differs between threads, so it cannot be hoisted
    "spill": Primitive("a", "I", IO),
    "peekItem": Primitive("sI", "a", IO),
    # For `gradients/forward.py`, which removes them. The effects keep those of two `diff`s apart.
    **dict.fromkeys(("beginDiff", "endDiff"), Primitive("", "", WRITE)),
    "perturb": Primitive("FF", "F", NEW_CELL),
    "tangentOf": Primitive("F", "F", NEW_CELL),
    "tangentSize": Primitive("F", "F"),
    # Constants that `passes/tracing.py` fills in.
    "usesKernels": Primitive("", "B", DRAW),
    "driftSite": Primitive("", "I", DRAW),
    # What `gradients/` makes of a gradient run, and then removes.
    "takeCoordinates": Primitive("I", "I", WRITE),
    "newSlots": Primitive("I", "I", WRITE),
    "tieSlot": Primitive("FI", "", TAPE),  # the slot's adjoint is the Float's too
    "fromSlot": Primitive("FI", "F"),  # the Float, whose adjoint goes to the slot
    "turnBack": Primitive("", "", IO),
    # See `inference/tape.mc`.
    "readTape": Primitive("I", "F", READ),
    "readTapeInt": Primitive("I", "I", READ),
    "writeTape": Primitive("FI", "", TAPE),
    "writeTapeInt": Primitive("II", "", TAPE),
    "columnLength": Primitive("", "I", READ),
    "isLocating": Primitive("", "B", READ),
}

# The library's versions without branches, for loops that are to vectorise and for lanes.
VECTOR_MATH = {
    name: Global("internal/vector_math.mc", f"vector{name[0].upper()}{name[1:]}")
    for name in ("exp", "log", "log1p", "positiveLgamma")
}

ROUNDINGS = frozenset({"floorfi", "ceilfi", "roundfi"})
TAPE_OPS = frozenset({"readTape", "readTapeInt", "writeTape", "writeTapeInt"})
# Those whose first argument in source is a constant string, which becomes their attr.
NAMED = frozenset({"host", "pureHost", "hostFloat", "callNamed", *TAPE_OPS})

# Float arithmetic with this attr is the library's, and may be simplified as over the reals.
LOOSE = "loose"
# With this one, a product and a sum may only be fused.
CONTRACTED = "contracted"

# The effects of ops that are not primitives, apart from those of their blocks and callees.
OTHER_EFFECTS = {
    "fail": FAULT,
    "create": FAULT,
    "assume": DRAW | FAULT,
    "prune": DRAW | FAULT,
    "delay": DRAW | FAULT,
    "observe": WEIGHT | FAULT,
    "cancel": WEIGHT | FAULT,
    "logObserve": FAULT,
    "expectation": FAULT,
    "setGlobal": WRITE,
    "setStore": WRITE,
    "getStore": READ,
    "launch": DRAW | FAULT | READ | IO,
}

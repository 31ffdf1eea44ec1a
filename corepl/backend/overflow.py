"""The tests that tell overflow from a mistake, once a check has failed. See `core/overflow.py`."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from corepl.backend.arithmetic import intrinsic
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.writer import Operand, Writer, float_literal, integer
from corepl.core.ir import Atom
from corepl.core.overflow import MISTAKE_BITS, Excuse, Spoilt

_ZERO, _INFINITY = float_literal(0.0), float_literal(float("inf"))
# Beyond this a sum of two numbers may be infinite.
_HUGE = float_literal(1e307)
_PAYLOAD = 0xFFFF_FFFF


def marked(out: Writer, op: str, operand: Operand, result: Operand) -> Operand:
    """The result of a partial function, or the NaN of a mistake if it has none."""
    is_mistake = out.binary("fcmp olt", operand, _ZERO)
    if op not in ("sqrt", "log"):
        is_mistake = out.binary("and", is_mistake, out.binary("fcmp uno", result, _ZERO))
    # On the bits, as LLVM takes a choice between two NaNs for no choice at all.
    mark = out.select(is_mistake, integer(MISTAKE_BITS), integer(0))
    return out.cast(out.binary("or", out.cast(result, INTEGER), mark), DOUBLE)


def is_excused(
    out: Writer, excuse: Excuse, number: Operand, value: Callable[[Atom], Sequence[Operand]]
) -> Operand:
    """Whether an invalid number is one that overflow has spoilt."""
    either, both = partial(out.binary, "or"), partial(out.binary, "and")
    payload = out.binary("and", out.cast(number, INTEGER), _PAYLOAD)
    is_unmarked = out.binary("icmp ne", payload, MISTAKE_BITS & _PAYLOAD)
    tests = {
        Spoilt.ZERO: out.binary("fcmp oeq", number, _ZERO),
        Spoilt.INFINITE: out.binary("fcmp ogt", intrinsic(out, "fabs", number), _HUGE),
        Spoilt.NAN: both(out.binary("fcmp uno", number, _ZERO), is_unmarked),
        Spoilt.ANYTHING: Operand("i1", "true"),
    }
    sound = [out.binary("fcmp olt", value(term)[0], _INFINITY) for term in excuse.terms]
    sound += [out.binary("fcmp one", value(factor)[0], _ZERO) for factor in excuse.factors]
    return reduce(both, sound, reduce(either, (tests[kind] for kind in excuse.spoilt)))


def count_overflows(out: Writer, runs: Operand) -> None:
    """Adds to the thread's count. Of several places the last is kept, whichever thread met it."""
    # A step of the common prefix is thrown away once it has drawn.
    counted = out.select(out.binary("icmp eq", out.get("prefixRandom"), 0), runs, integer(0))
    out.set("overflows", out.binary("add", out.get("overflows"), counted))
    place = out.place(out.span)
    out.set("diedAt", place)
    out.set("overflowedAt", intrinsic(out, "smax", out.get("overflowedAt"), place))

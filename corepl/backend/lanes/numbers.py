"""Arithmetic on vectors that LLVM would otherwise do one lane at a time."""

from collections.abc import Callable

from corepl.backend.arithmetic import LIBM, arithmetic, intrinsic, number_like
from corepl.backend.lanes.forms import wide
from corepl.backend.lanes.writer import LaneWriter
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.writer import Operand, float_literal, integer
from corepl.core.abi import Fault
from corepl.core.builder import Builder
from corepl.core.ir import Block, Global, Program, Slot
from corepl.core.primitives import VECTOR_MATH
from corepl.specialise import specialise

_BY_LANE = frozenset({*LIBM, "pow", "sin", "cos"})
# Whole numbers below 2^51 convert by adding to this and taking the bits, or the reverse.
_SHIFT = float_literal(1.5 * 2.0**52)
_SHIFT_BITS = Operand(INTEGER, str(0x4338 << 48))
_ROUNDINGS = {"floorfi": "floor", "ceilfi": "ceil"}


def math_block(name: str, library: Callable[[Global], Block]) -> Block:
    """The library's branch-free version of a function, in closed Core."""
    code = Builder(None)
    argument = code.op("getGlobal", attr=Slot("x"))
    result = code.apply(VECTOR_MATH[name], argument)
    body = specialise(Program(Block([], code.stmts, [result]), library)).main
    return Block(body.stmts[0].results, body.stmts[1:], body.results)


def wide_arithmetic(out: LaneWriter, op: str, args: list[Operand], flags: str) -> Operand:
    first = args[0]
    if op in _BY_LANE:
        result = out.zeroed_slots([wide(DOUBLE)])
        with out.each_lane(out.mask) as lane:
            one = arithmetic(out, op, [out.lane(arg, lane) for arg in args], flags)
            others = out.read(result)[0]
            out.assign(result, [out.let(others.type, f"insertelement {others}, {one}, {lane}")])
        return out.read(result)[0]
    if op in ("divi", "modi"):
        by_zero = out.binary("icmp eq", args[1], 0)
        out.fault_if(by_zero, Fault.DIVISION)
        return arithmetic(out, op, [first, out.select(by_zero, integer(1), args[1])], flags)
    if op == "int2float":
        shifted = out.cast(out.binary("add", first, _SHIFT_BITS), DOUBLE)
        quick = out.binary("fsub", shifted, _SHIFT)
        large = out.binary("icmp uge", out.binary("add", first, 1 << 51), 1 << 52)
    elif op in _ROUNDINGS:
        shifted = out.binary("fadd", intrinsic(out, _ROUNDINGS[op], first), _SHIFT)
        quick = out.binary("sub", out.cast(shifted, INTEGER), _SHIFT_BITS)
        bound = number_like(first, float_literal(2.0**50).text)
        large = out.binary("fcmp uge", intrinsic(out, "fabs", first), bound)
    else:
        return arithmetic(out, op, args, flags)
    result = out.variables([quick])
    with out.when(out.any(out.both(out.mask, large)), rarely=True):
        out.assign(result, [arithmetic(out, op, args, flags)])
    return out.read(result)[0]

"""Primitives on numbers, for one particle or for a vector of them."""

from collections.abc import Sequence

from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.writer import Operand, Writer, constant_like, lanes_of, retyped

_INSTRUCTIONS = {
    **{"addi": "add", "subi": "sub", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor"},
    **{"eqi": "icmp eq", "neqi": "icmp ne", "lti": "icmp slt", "leqi": "icmp sle"},
    **{"gti": "icmp sgt", "geqi": "icmp sge", "eqc": "icmp eq"},
    **{"eqf": "fcmp oeq", "neqf": "fcmp une", "ltf": "fcmp olt", "leqf": "fcmp ole"},
    **{"gtf": "fcmp ogt", "geqf": "fcmp oge", "happensToEqual": "fcmp oeq"},
    "addInOrder": "fadd contract",
    "addAnyOrder": "fadd reassoc nsz contract",
    "mulAnyOrder": "fmul reassoc nsz contract",
}
_FLOAT_INSTRUCTIONS = {"addf": "fadd", "subf": "fsub", "mulf": "fmul", "divf": "fdiv"}
_SHIFTS = {"slli": "shl", "srli": "lshr", "srai": "ashr"}
_INTRINSICS = {"absf": "fabs", "floorf": "floor"} | {
    name: name for name in ("exp", "log", "sqrt", "sin", "cos", "pow")
}
_ROUNDINGS = {"floorfi": "floor", "ceilfi": "ceil", "roundfi": "round"}
LIBM = {name: name for name in ("tan", "log1p", "expm1", "lgamma", "erfc")}
LIBM |= {"atan2f": "atan2", "positiveLgamma": "lgamma"}
PURE = "nounwind willreturn speculatable memory(none)"
_CASTS = {
    "int2float": ("sitofp", DOUBLE),
    "floatBits": ("bitcast", INTEGER),
    "bitsFloat": ("bitcast", DOUBLE),
}

ARITHMETIC = frozenset(
    {*_INSTRUCTIONS, *_FLOAT_INSTRUCTIONS, *_SHIFTS, *_INTRINSICS, *_ROUNDINGS, *LIBM, *_CASTS}
    | {"negi", "negf", "char2int", "int2char", "divi", "modi"}
)


def suffix(word_type: str) -> str:
    element = "f64" if DOUBLE in word_type else word_type.rstrip(">").split()[-1]
    return f"v{lanes_of(word_type)}{element}" if word_type[0] == "<" else element


def intrinsic(out: Writer, name: str, *args: Operand) -> Operand:
    return out.call(args[0].type, f"llvm.{name}.{suffix(args[0].type)}", *args)


def number_like(value: Operand, text: str) -> Operand:
    return Operand(value.type, constant_like(value, text))


def arithmetic(out: Writer, op: str, args: Sequence[Operand], flags: str) -> Operand:
    """Writes one primitive on numbers.

    A comparison gives `i1`s. The caller has dealt with division by zero.
    """
    first = args[0]
    if op in _INSTRUCTIONS:
        return out.binary(_INSTRUCTIONS[op], first, args[1])
    if op in _FLOAT_INSTRUCTIONS:
        return out.binary(f"{_FLOAT_INSTRUCTIONS[op]} {flags}", first, args[1])
    if op in _SHIFTS:
        return out.binary(_SHIFTS[op], first, out.binary("and", args[1], 63))
    if op in _INTRINSICS:
        return intrinsic(out, _INTRINSICS[op], *args)
    if op in _ROUNDINGS:
        whole, result = intrinsic(out, _ROUNDINGS[op], first), retyped(first.type, INTEGER)
        return out.call(result, f"llvm.fptosi.sat.{suffix(result)}.{suffix(first.type)}", whole)
    if op in LIBM:
        return out.call(DOUBLE, LIBM[op], *args, attributes=PURE)
    if op in _CASTS:
        return out.cast(first, retyped(first.type, _CASTS[op][1]), _CASTS[op][0])
    if op == "negi":
        return out.binary("sub", number_like(first, "0"), first)
    if op == "negf":
        return out.let(first.type, f"fneg {first}")
    if op in ("divi", "modi"):
        # The processor traps on the least integer over -1.
        negating = out.binary("icmp eq", args[1], -1)
        dividend = out.select(negating, arithmetic(out, "negi", [first], ""), first)
        divisor = out.select(negating, number_like(first, "1"), args[1])
        return out.binary("sdiv" if op == "divi" else "srem", dividend, divisor)
    return first


def next_random(out: Writer, state: Sequence[Operand]) -> tuple[Operand, list[Operand]]:
    """One step of xoshiro256++ (Blackman and Vigna): its output and its new state."""

    def rotated(word: Operand, bits: int) -> Operand:
        return intrinsic(out, "fshl", word, word, number_like(word, str(bits)))

    a, b, c, d = state
    result = out.binary("add", rotated(out.binary("add", a, d), 23), a)
    c, d = out.binary("xor", c, a), out.binary("xor", d, b)
    mixed = out.binary("xor", c, out.binary("shl", b, 17))
    return result, [out.binary("xor", a, d), out.binary("xor", b, c), mixed, rotated(d, 45)]

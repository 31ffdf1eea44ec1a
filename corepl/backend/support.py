"""The few functions that Core cannot express: raising a fault and catching it."""

from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.statements import INFINITY, MINUS_INFINITY
from corepl.backend.writer import CONTEXT, Module, Operand, Writer, integer
from corepl.core.abi import ADDRESS_ARGUMENTS, DEAD_LIMIT, INTERRUPTED_LIMIT, Fault

ARGUMENTS = [Operand(INTEGER, f"%argument{index}") for index in range(ADDRESS_ARGUMENTS)]
ENTRY_PARAMETERS = ", ".join([CONTEXT, *map(str, ARGUMENTS)])
_PLACE = Operand(INTEGER, "%place")
_JUMP_BUFFER = "[64 x i64]"


def define_support(module: Module) -> None:
    """Adds to a finished piece those that it calls."""
    helpers = {"guarded": _guarded, "extreme": _extreme, "halt": _halt, "fault": _fault}
    for name, define in helpers.items():
        if any(f"@{name}(" in text for text in module.piece.definitions):
            define(Writer(module))


def _raise(out: Writer, fault: Operand) -> None:
    out.do(f"call void @fault({CONTEXT}, {fault}, {_PLACE}, i64 0, i64 0, i64 0)")
    out.do("unreachable")


def _fault(out: Writer) -> None:
    fields = ("fault", "faultPlace", "faultA", "faultB", "faultC")
    values = {field: Operand(INTEGER, f"%{field}") for field in fields}
    has_line = out.binary("icmp ne", values["faultPlace"], 0)
    values["faultPlace"] = out.select(has_line, values["faultPlace"], out.get("faultPlace"))
    for field, value in values.items():
        out.set(field, value)
    out.call(
        "void", "_longjmp", out.pointer(out.get("jump")), Operand("i32", "1"), attributes="noreturn"
    )
    out.do("unreachable")
    parameters = ", ".join(f"i64 %{field}" for field in fields)
    out.finish(
        f"define internal void @fault({CONTEXT}, {parameters}) cold noinline noreturn nounwind"
    )


def _halt(out: Writer) -> None:
    asked = out.binary("icmp eq", out.get("stackLimit"), INTERRUPTED_LIMIT)
    _raise(out, out.select(asked, integer(Fault.STOPPED), integer(Fault.STACK)))
    out.finish(f"define internal void @halt({CONTEXT}, {_PLACE}) cold noinline noreturn nounwind")


def _extreme(out: Writer) -> None:
    """The weight when a sum is not finite. A zero weight stays zero."""
    before, after = Operand(DOUBLE, "%before"), Operand(DOUBLE, "%after")
    with out.when(out.binary("fcmp oeq", before, MINUS_INFINITY)):
        out.stop(f"ret {before}")
    weighing = out.binary("icmp ne", out.get("weighing"), 0)
    with out.when(out.binary("fcmp oeq", after, MINUS_INFINITY)):
        out.set("diedAt", _PLACE)
        limit = out.get("stackLimit")
        unchanged = out.binary("or", weighing, out.binary("icmp eq", limit, INTERRUPTED_LIMIT))
        out.set("stackLimit", out.select(unchanged, limit, integer(DEAD_LIMIT)))
        out.stop(f"ret {after}")
    infinite = out.binary("fcmp oeq", after, INFINITY)
    with out.when(out.binary("and", infinite, weighing)):
        out.stop(f"ret {after}")
    _raise(out, out.select(infinite, integer(Fault.INFINITE_WEIGHT), integer(Fault.NAN_WEIGHT)))
    out.finish(
        f"define internal double @extreme({CONTEXT}, {before}, {after}, {_PLACE}) noinline nounwind"
    )


def _guarded(out: Writer) -> None:
    """Calls a function with a context, and gives -1 if it faults."""
    out.do("%context = inttoptr i64 %contextAddress to ptr")
    outer, buffer = out.get("jump"), out.stack(f"{_JUMP_BUFFER}, align 16")
    out.set("jump", out.address(buffer))
    jumped = out.call("i32", "_setjmp", buffer, attributes="returns_twice")
    with out.when(out.binary("icmp ne", jumped, 0)):
        out.set("jump", outer)
        out.stop("ret i64 -1")
    function = out.pointer(Operand(INTEGER, "%function"))
    result = out.let(INTEGER, f"call i64 {function.text}({ENTRY_PARAMETERS})")
    out.set("jump", outer)
    out.do(f"ret {result}")
    parameters = ", ".join(["i64 %function", "i64 %contextAddress", *map(str, ARGUMENTS)])
    out.finish(f"define internal i64 @guarded({parameters}) noinline nounwind")

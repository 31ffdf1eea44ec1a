"""The loop that runs a block of particles to their next checkpoint, and its exported table."""

from corepl.backend.functions import Functions
from corepl.backend.layout import DOUBLE, INTEGER, Layouts
from corepl.backend.statements import MINUS_INFINITY
from corepl.backend.support import ARGUMENTS, ENTRY_PARAMETERS
from corepl.backend.writer import Operand, integer, literal
from corepl.core.abi import DEAD_LIMIT, WORD
from corepl.core.ir import Function
from corepl.core.primitives import CHECKPOINT, IO
from corepl.core.types import Type

PAUSED = "Paused"


def paused_tag(layouts: Layouts, state: Type) -> int:
    return next((layouts.tag(state, case) for case in state.parts if case.name == PAUSED), -1)


def define_advance(code: Functions, step: Function, name: str) -> None:
    """Writes the loop that advances a block of particles.

    It starts at the context's `particle`, so that the driver can go on after a fault.
    """
    out, layouts, state = code.out, code.layouts, step.body.params[0].type
    source, ancestors, target, log_weights, count = ARGUMENTS
    types = layouts.words(state)
    size = WORD * len(types)
    first = out.get("particle")
    with out.counting(out.binary("sub", count, first), plain=True) as offset:
        index = out.binary("add", first, offset)
        out.set("particle", index)
        position = out.binary("mul", index, WORD)
        (ancestor,) = out.load(out.pointer(ancestors, position), [INTEGER], "ancestors")
        log_weight = out.pointer(log_weights, position)
        (weight,) = out.load(log_weight, [DOUBLE], "weights")
        with out.when(out.binary("fcmp one", weight, MINUS_INFINITY)):
            before = out.load(
                out.pointer(source, out.binary("mul", ancestor, size)), types, "states"
            )
            out.set("weight", weight)
            after = code.call(step, before)
            stored = out.pointer(target, out.binary("mul", index, size))
            out.store(stored, after, "states")
            weight = out.get("weight", DOUBLE)
            out.store(log_weight, [weight], "weights")
            alive = out.binary("fcmp one", weight, MINUS_INFINITY)
            running = out.binary(
                "and", alive, out.binary("icmp eq", after[0], paused_tag(layouts, state))
            )
            out.set("running", out.binary("add", out.get("running"), code.as_word(running)))
            # Python repeats an interrupt, so one that is overwritten here is not lost.
            with out.when(out.binary("icmp eq", out.get("stackLimit"), DEAD_LIMIT), rarely=True):
                out.set("stackLimit", out.get("stackFloor"))
            code.poll()
            if code.graph.allocates(step.body) or layouts.reaches_cell(state):
                empty_nursery(code, stored, state, code.as_word(alive))
    out.do("ret i64 0")
    out.finish(f"define internal i64 {name}.advance({ENTRY_PARAMETERS}) nounwind")
    export_model(code, step, name, lanes=1)


def empty_nursery(code: Functions, stored: Operand, state: Type, count: Operand) -> None:
    out = code.out
    if code.layouts.has_pointers(state):
        used = out.binary("icmp ne", out.get("top"), out.get("nursery"))
        # Writing to a cell, or to a sequence's spare room, is logged without allocating.
        logged = out.binary("icmp ne", out.get("logTop"), out.get("log"))
        with out.when(out.binary("or", used, logged)):
            out.service("evacuate", stored, code.heap.descriptor(state), count)
    else:
        out.set("top", out.get("nursery"))
        out.set("logTop", out.get("log"))


def export_model(code: Functions, step: Function, name: str, lanes: int) -> None:
    module = code.out.module
    fields = [
        f"i64 ptrtoint (ptr {name}.advance to i64)",
        literal(module.data.descriptor(step.body.params[0].type)),
        integer(int(bool(module.effects.of_function(step) & IO))),
        integer(int(bool(module.effects.of_function(step) & CHECKPOINT))),
        integer(lanes),
    ]
    code.out.piece.definitions.append(
        f"{name} = internal constant [{len(fields)} x i64] [{', '.join(map(str, fields))}]"
    )

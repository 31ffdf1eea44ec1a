"""Decides what of the included files belongs to the model, which starts at `begin`."""

from dataclasses import replace

from corepl.core.builder import copied
from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, begin_of, reached_from
from corepl.core.ir import DRAWS, Block, Function, Program, Stmt, Var
from corepl.core.primitives import CHECKPOINT, READ, WEIGHT, WRITE
from corepl.passes.manager import Compilation

# Plain draws, such as `gaussianSample`, are not among these. The last two stand for `assumeDrift`.
_MODEL_DRAWS = DRAWS | {"usesKernels", "driftSite"}


def gather_model(compilation: Compilation) -> bool:
    """Moves past `begin` what assumes, weighs or resamples, and all that depends on it."""
    program = compilation.program
    main = program.main
    begin = begin_of(main)
    if not 0 < begin < len(main.stmts):
        return False
    effects, free = Effects(program), FreeVariables()
    shared: list[Stmt] = []
    own: list[Stmt] = []
    random: set[Var] = set()
    must_follow = WEIGHT | CHECKPOINT
    for stmt in main.stmts[:begin]:
        if (
            effects.of(stmt) & must_follow
            or not random.isdisjoint(free.of(stmt))
            or any(inner.op in _MODEL_DRAWS for inner in reached_from([stmt], program))
        ):
            own.append(stmt)
            random.update(stmt.results)
            if effects.of(stmt) & (READ | WRITE):  # uses of cells keep their order
                must_follow |= READ | WRITE
        else:
            shared.append(stmt)
    main.stmts[: begin + 1] = [*shared, main.stmts[begin], *own]
    return False


def ignore_seeds(compilation: Compilation) -> bool:
    """Removes each `setSeed` from the model, where it would make all particles alike.

    The model gets its own copies of functions, as code that runs once may call them too.
    """
    program = compilation.program
    main, begin = program.main, begin_of(program.main)
    model = Block([], main.stmts[begin:], [])
    if not any(stmt.op == "reseed" for stmt in reached_from(model.stmts, program)):
        return False
    copies = {old: replace(old) for old in Program(model, program.library).functions()}

    def unseeded(stmt: Stmt) -> list[Stmt] | None:
        if isinstance(stmt.attr, Function):
            return [replace(stmt, attr=copies[stmt.attr])]
        return [] if stmt.op == "reseed" else None

    for function in copies.values():
        function.body = copied(function.body, unseeded)
    main.stmts[begin:] = copied(model, unseeded).stmts
    return True

"""Decides what of the included files belongs to the model, which starts at `begin`."""

from corepl.core.builder import rewrite
from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, begin_of, reached_from
from corepl.core.ir import DRAWS, Block, Program, Stmt, Var
from corepl.core.primitives import CHECKPOINT, READ, WEIGHT, WRITE

# Plain draws, such as `gaussianSample`, are not among these. The last two stand for `assumeDrift`.
_MODEL_DRAWS = DRAWS | {"usesKernels", "driftSite"}


def gather_model(program: Program) -> None:
    """Moves past `begin` what assumes, weighs or resamples, and all that depends on it."""
    main = program.main
    begin = begin_of(main)
    if not 0 < begin < len(main.stmts):
        return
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


def ignore_seeds(program: Program) -> None:
    """A seed set in the model would make all its particles alike."""
    main = program.main
    model = Block([], main.stmts[begin_of(main) :], [])
    rewrite(Program(model, program.library), lambda stmt: [] if stmt.op == "reseed" else None)
    main.stmts[begin_of(main) :] = model.stmts

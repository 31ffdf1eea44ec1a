"""Where particles stop to be resampled."""

from corepl.core.builder import rewrite
from corepl.core.effects import Effects
from corepl.core.ir import DRAWS, Block, Program, Stmt, walk
from corepl.core.primitives import CHECKPOINT, DRAW, WEIGHT
from corepl.passes.manager import Compilation
from corepl.passes.variation import Variation

_WEIGHING = frozenset({"observe", "weight", "cancel"})
_REPEATING = frozenset({"for", "create", "call"})


def checkpoint_after(after: Stmt) -> Stmt:
    return Stmt("resample", [], [], None, (), after.span)


def place_checkpoints(compilation: Compilation) -> bool:
    """Adds the checkpoints that `--resample` asks for."""
    program = compilation.program
    effects, placement = Effects(program), compilation.options.resample
    if placement == "auto":
        placement = "manual" if effects.of_block(program.main) & CHECKPOINT else "align"
    if placement == "likelihood":
        rewrite(
            program, lambda s: [s, checkpoint_after(s)] if s.op in ("observe", "weight") else None
        )
    elif placement == "align":
        variation = Variation(program)
        for body in program.bodies():
            _align(body, variation, effects)
    return False


def _align(block: Block, variation: Variation, effects: Effects) -> None:
    """Stops after the last of a run of weights: with no draw between, more only add noise."""
    if variation.varies(block):
        return
    stmts: list[Stmt] = []
    due: tuple[int, Stmt] | None = None
    for stmt in block.stmts:
        found = effects.of(stmt)
        if found & (DRAW | CHECKPOINT):
            if due and stmt.op != "resample":
                stmts.insert(due[0], checkpoint_after(due[1]))
            due = None
            for inner in stmt.blocks:
                _align(inner, variation, effects)
        stmts.append(stmt)
        stops_itself = found & (DRAW | CHECKPOINT) and not any(map(variation.varies, stmt.blocks))
        if found & WEIGHT and not stops_itself:
            weighing = [s for s in walk(Block([], [stmt], [])) if s.op in _WEIGHING]
            due = len(stmts), weighing[-1] if weighing else stmt
    if due and not _is_tail_call(stmts[due[0] - 1], block):
        stmts.insert(due[0], checkpoint_after(due[1]))
    block.stmts = stmts


def _is_tail_call(stmt: Stmt, block: Block) -> bool:
    calls = any(inner.op == "call" for inner in walk(Block([], [stmt], [])))
    return calls and stmt is block.stmts[-1] and stmt.results == block.results


def remove_checkpoints(compilation: Compilation) -> bool:
    """Removes every checkpoint, for a method that never stops a particle."""
    drop_resamples(compilation.program)
    return False


def drop_resamples(program: Program) -> None:
    rewrite(program, lambda stmt: [] if stmt.op == "resample" else None)


def filtering_helps(program: Program) -> bool:
    """Whether a run can pass a checkpoint, then draw, and then be weighted."""
    effects, stages = Effects(program), (CHECKPOINT, DRAW, WEIGHT)

    def reached(block: Block, stage: int) -> int:
        for stmt in block.stmts:
            if stmt.op == "if":
                stage = max(reached(inner, stage) for inner in stmt.blocks)
            else:
                while stage < len(stages) and effects.of(stmt) & stages[stage]:
                    stage += 1
        return stage

    return reached(program.main, 0) == len(stages)


def pause_before_first_draws(compilation: Compilation) -> bool:
    """Adds a checkpoint before the first draws, so that the common prefix keeps the work so far."""
    program = compilation.program
    effects = Effects(program)
    stmts: list[Stmt] = []
    begun = worth_keeping = drawn = filtered = False
    for stmt in program.main.stmts:
        if begun and not drawn and worth_keeping and effects.of(stmt) & DRAW:
            stmts.append(Stmt("resample", [], [], None, (), stmt.span))
            worth_keeping = False
        stmts.append(stmt)
        if begun:
            drawn |= stmt.op in DRAWS
            found = effects.of(stmt)
            # A filter has most likely drawn, and a pause would keep its result in every particle.
            if stmt.op in _REPEATING and found & CHECKPOINT and found & DRAW:
                filtered = True
            elif stmt.op in _REPEATING and (found & WEIGHT or not filtered):
                worth_keeping = True
        begun |= stmt.op == "begin"
    program.main.stmts = stmts
    return False

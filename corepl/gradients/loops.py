"""The reverse of a loop.

The adjoint of a weight is known from the start. So a loop that hands on nothing but weights is
*fused*: each step is reversed at once, and needs no tape. Any other is *taped*: it writes a frame
for each step, which a second loop reads.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from corepl.core.builder import NOTHING, Builder
from corepl.core.graph import reached_from
from corepl.core.ir import Atom, Block, Const, Stmt, Var
from corepl.core.types import FLOAT, INT, SCALARS
from corepl.gradients.frames import Frame, Frames, LoopFrame
from corepl.gradients.rules import ZERO
from corepl.gradients.simple import is_handed_on, most_steps
from corepl.gradients.sweeps import Sweep
from corepl.passes.coordinates import tape_library

_NESTING = frozenset({"for", "create", "call"})
_MAKING_SLOTS, _WRITING_CELLS = frozenset({"newSlots", "tieSlot"}), {"modref", "bufferSet"}

Changes = list[tuple[Atom, Atom]]  # each is a variable or a slot, and what its adjoint gains


def write_loop(outer: Sweep, loop: Stmt) -> None:
    """Writes a `for` or `create` of a sweep's block, and has the sweep write its reverse."""
    ops = {stmt.op for stmt in reached_from(loop.blocks[0].stmts, outer.reversal.run)}
    hands_on_derivatives = (
        loop.op == "create"
        or not outer.reversal.active.isdisjoint(loop.blocks[0].params)
        or _hands_on_slots(ops, loop.results)
        or any(map(is_handed_on, loop.blocks[0].stmts))
    )
    (_taped if outer.is_weighed or hands_on_derivatives else _fused)(outer, loop, ops)


def _hands_on_slots(ops: set[str], results: Sequence[Var]) -> bool:
    """Whether a slot that one step makes may be used after it, by these results or a cell."""
    has_aggregates = any(var.type.kind not in SCALARS for var in results)
    return bool(ops & _MAKING_SLOTS and (has_aggregates or ops & _WRITING_CELLS))


def _sum_over_steps(body: Sweep, loop: Stmt, after: Builder, owner: Frame) -> Changes:
    """Ends a loop's steps with a sweep's reverse, and adds up what that gives outer variables.

    What it gives slots that stay the same is added to them `after` the loop.
    """
    (block,), end = loop.blocks, Builder(None)

    def carry(start: Atom, kind: str, following: Callable[[Var], Atom]) -> Var:
        block.params.append(before := Var())
        block.results.append(following(before))
        loop.args.append(start)
        loop.results.append(owner.new(kind))
        return loop.results[-1]

    def total(change: Atom) -> Var:
        return carry(ZERO, FLOAT, lambda before: end.op("addAnyOrder", before, change))

    def last(slot: Atom) -> Var:
        return carry(Const(0), INT, lambda _: body.frame.recall(slot))

    totals: Changes = [(atom, total(body.adjoints[atom])) for atom in body.escaping()]
    for slot, change in body.held_back:
        if body.frame.is_invariant(slot):
            after.apply(tape_library("addToSlot"), total(change), last(slot))
    block.stmts += body.frame.reverse.stmts + end.stmts
    return totals


def _taped(outer: Sweep, stmt: Stmt, ops: set[str]) -> None:
    (block,), count, forward = stmt.blocks, stmt.args[0], outer.frame.forward
    frame = LoopFrame(block, outer.frame, is_innermost=not ops & _NESTING)
    body, frames = outer.inner(frame, block), outer.frame.new(INT)
    # Columns of a constant length plainly do not overlap.
    room = most_steps(count, outer.frame.maker_of)
    reserved = forward.apply(tape_library("reserveFrames"), room or count, frame.size)
    forward.bind([frames], [reserved])
    forward.stmts.append(replace(stmt, blocks=[frame.written]))
    frame.after_loop(forward, count)

    def reverse() -> None:
        carried = [i for i, param in enumerate(block.params[1:]) if param in outer.reversal.active]
        params, step = [Var() for _ in carried], Var()
        body.is_held_back = frame.is_invariant
        given = [(block.results[i], param) for i, param in zip(carried, params, strict=True)]
        body.turn_back(outer.seeds[-1], given)
        if not (frame.reverse.stmts or body.adjoints or body.held_back):
            return
        ends = [body.adjoints.get(block.params[1 + i], ZERO) for i in carried]
        starts = [outer.adjoints.get(stmt.results[i], ZERO) for i in carried]
        steps, start, after = outer.frame.recall(count), Builder(None), Builder(None)
        # Where order does not matter, it stays that in which memory is read fastest.
        is_ordered = ends != params or _hands_on_slots(ops, block.params)
        last = start.op("subi", steps, Const(1))
        start.bind([frame.index], [start.op("subi", last, step) if is_ordered else step])
        turned = Block([step, *params], [], ends)
        loop = Stmt("for", [], [steps, *starts], None, [turned])
        totals = _sum_over_steps(body, loop, after, outer.frame)
        if frame.size.value:
            found = Frames(outer.frame.recall(frames), room or steps)
            frame.lay_out(Frames(frames, room or count), found, start)
        turned.stmts[:0] = start.stmts
        outer.gather(loop, [stmt.args[1 + i] for i in carried])
        outer.frame.reverse.stmts += after.stmts
        for atom, total in totals:
            outer.add(atom, total)

    outer.steps.append(reverse)


def _consecutive(body: Block, frame: Frame) -> set[Atom]:
    """The Ints that grow by one at each step of a loop."""
    found: set[Atom] = {body.params[0]}
    for stmt in body.stmts:
        if stmt.op == "addi" and len(others := [a for a in stmt.args if a not in found]) == 1:
            found.update(stmt.results if frame.is_invariant(others[0]) else ())
    return found


def _fused(outer: Sweep, stmt: Stmt, ops: set[str]) -> None:
    (block,), forward, after = stmt.blocks, outer.frame.forward, Builder(None)
    body, is_innermost = outer.reversal.fused(block), not ops & {*_NESTING, "tieSlot"}
    stepping = _consecutive(block, body.frame)
    body.is_held_back = (lambda s: s not in stepping) if is_innermost else body.frame.is_invariant
    written = replace(body.reversed_at_once().written, params=list(block.params))
    loop = replace(stmt, results=list(stmt.results), args=list(stmt.args), blocks=[written])
    totals = _sum_over_steps(body, loop, after, outer.frame)
    mark = forward.apply(tape_library("tapeMark"), NOTHING)
    if not is_innermost:
        body.frame.forward.apply(tape_library("rewindTape"), mark)
    elif scattered := [each for each in body.held_back if not body.frame.is_invariant(each[0])]:
        _scatter_afterwards(block, loop, scattered, forward, after)
        after.apply(tape_library("rewindTape"), mark)
    forward.stmts += [loop, *after.stmts]

    def add(atom: Atom, total: Atom) -> None:
        outer.add(atom, outer.frame.recall(total))

    outer.steps += [partial(add, *each) for each in totals]


def _scatter_afterwards(
    block: Block, loop: Stmt, additions: Changes, before: Builder, after: Builder
) -> None:
    """Adds to slots in a second loop.

    Two steps may add to one slot, so the first loop could not otherwise vectorise.
    """
    frame, start, steps = LoopFrame(block, None, is_innermost=True), Builder(None), loop.args[0]
    for slot, change in additions:
        frame.forward.bind([kept := frame.new(FLOAT)], [change])
        frame.reverse.apply(tape_library("addToSlot"), frame.recall(kept), frame.recall(slot))
    frames = Frames(before.apply(tape_library("reserveFrames"), steps, frame.size), steps)
    frame.lay_out(frames, frames, start)
    loop.blocks[0].stmts += frame.forward.stmts
    after.op("for", steps, blocks=[Block([frame.index], start.stmts + frame.reverse.stmts, [])])

"""Reverse-mode differentiation of the gradient run, once `slots.py` has dealt with aggregates.

Each block gets a reverse, which mirrors its branches, loops and calls, and holds the adjoints of
its variables in registers. The adjoint of a weight is known from the start. So a loop that hands on
nothing but weights is *fused*: each step is reversed at once, and needs no tape.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from corepl.core.builder import NOTHING, Builder, rewrite
from corepl.core.dataflow import result_positions
from corepl.core.graph import callees, components, reached_from
from corepl.core.ir import Atom, Block, Const, Function, Program, Stmt, Var, walk
from corepl.core.primitives import LOOSE
from corepl.core.types import FLOAT, INT, SCALARS
from corepl.gradients.activity import Activity, gradient_run
from corepl.gradients.frames import BranchFrame, Frame, TapedFrame
from corepl.gradients.rules import ONE, RULES, ZERO, Primal
from corepl.passes.coordinates import tape_library
from corepl.passes.manager import Compilation

_NESTING = frozenset({"for", "create", "call"})
_MAKING_SLOTS, _WRITING_CELLS = frozenset({"newSlots", "tieSlot"}), {"modref", "bufferSet"}


def reverse_gradient_run(compilation: Compilation) -> bool:
    """Appends its reverse to the gradient run, which then adds the gradient to its slots."""
    if run := gradient_run(compilation.program):
        stmts = run.main.stmts
        end = next(index for index, stmt in enumerate(stmts) if stmt.op == "turnBack")
        run.main.stmts = _Reversal(run).fused(Block([], stmts[:end], [])).both() + stmts[end + 1 :]
    rewrite(compilation.program, _lowered)
    return True


def _lowered(stmt: Stmt) -> list[Stmt] | None:
    """The plain statements for one that only had a meaning for differentiation."""
    code = Builder(stmt.span)
    if stmt.op in ("newSlots", "takeCoordinates"):
        name = "reserveSlots" if stmt.op == "newSlots" else "nextCoordinates"
        code.bind(stmt.results, [code.apply(tape_library(name), *stmt.args)])
    elif stmt.op == "fromSlot":
        code.bind(stmt.results, stmt.args[:1])
    elif stmt.op != "tieSlot":
        return None
    return code.stmts


class _Reversal:
    """What the sweeps of one program share."""

    def __init__(self, run: Program) -> None:
        self.run, self.active = run, Activity(run, has_slots=True).active
        self._needed: set[Function] = set()
        for group in components(run.functions(), lambda function: callees(function.body)):
            if any(self._has_derivatives(function.body) for function in group):
                self._needed.update(group)
        weighed = [stmt for body in run.bodies() for stmt in walk(body) if stmt.op == "weighed"]
        self._under_weighed = {s.attr for s in reached_from(weighed, run) if s.op == "call"}
        self._functions: dict[Function, tuple[Function, Function]] = {}

    def _has_derivatives(self, block: Block) -> bool:
        atoms = (atom for stmt in walk(block) for atom in (*stmt.args, *stmt.results))
        return not (
            self.active.isdisjoint([*atoms, *block.results])
            and self._needed.isdisjoint(callees(block))
        )

    def needs_reverse(self, stmt: Stmt) -> bool:
        return self._has_derivatives(Block([], [stmt], []))

    def among(self, keys: Sequence[object], atoms: Sequence[Atom]) -> list[Atom]:
        """The atoms that stand beside the keys which are active."""
        return [atom for key, atom in zip(keys, atoms, strict=True) if key in self.active]

    def fused(self, block: Block) -> "_Sweep":
        return _Sweep(self, Frame(block, None), block, is_weighed=False)

    def functions_for(self, function: Function) -> tuple[Function, Function]:
        """One that also gives its frame, and one from that, a weight's adjoint and the results'
        adjoints to those of the parameters."""
        if function not in self._functions:
            body, seed = function.body, Var()
            forward, reverse = self._functions[function] = replace(function), replace(function)
            frame = TapedFrame(body, None)
            sweep = _Sweep(self, frame, body, function in self._under_weighed)
            given = [(atom, Var()) for atom in self.among(result_positions(body), body.results)]
            sweep.turn_back(seed, given)
            address = frame.forward.apply(tape_library("reserveFrames"), Const(1), frame.size)
            frame.write_kept(address)
            forward.body = replace(frame.written, results=[*body.results, address])
            reverse.body = Block(
                [frame.address, seed, *(adjoint for _, adjoint in given)],
                frame.reverse.stmts + [Stmt("seldom", [], [])] * _is_seldom(body),
                [sweep.adjoints.get(param, ZERO) for param in self.among(body.params, body.params)],
            )
        return self._functions[function]


def _is_seldom(body: Block) -> bool:
    return any(stmt.op == "seldom" for stmt in body.stmts)


class _Sweep:
    """Writes a block forwards, and later, by `turn_back`, its reverse."""

    def __init__(self, reversal: _Reversal, frame: Frame, block: Block, is_weighed: bool) -> None:
        self._reversal, self._active, self.frame = reversal, reversal.active, frame
        self._is_weighed = is_weighed  # if so, the adjoint of a weight is not known in advance
        self._steps: list[Callable[[], object]] = []
        self._seeds: list[Atom] = []
        self.adjoints: dict[Atom, Atom] = {}
        # In a loop, those of its additions to slots that the loop around it will see to.
        self.is_held_back: Callable[[Atom], bool] = lambda _: False
        self.held_back: list[tuple[Atom, Atom]] = []
        self.totals: list[tuple[Atom, Atom]] = []  # over a loop, of changes to outer adjoints
        self._write(block.stmts)

    def turn_back(self, seed: Atom, given: Sequence[tuple[Atom, Atom]] = ()) -> None:
        """`seed` is the adjoint of a weight. `given` has the block's results and their adjoints."""
        self._seeds.append(seed)
        for atom, adjoint in given:
            self._add(atom, adjoint)
        for step in reversed(self._steps):
            step()

    def both(self) -> list[Stmt]:
        """The statements of a whole run, and then of its reverse."""
        self.turn_back(ONE)
        return self.frame.forward.stmts + self.frame.reverse.stmts

    def _add(self, atom: Atom, change: Atom) -> None:
        if atom in self._active:
            known = self.adjoints.get(atom)
            code = self.frame.reverse
            self.adjoints[atom] = code.op("addf", known, change, attr=LOOSE) if known else change

    def _escaping(self) -> list[Atom]:
        """The variables of outer blocks whose adjoints it adds to."""
        return [atom for atom in self.adjoints if not self.frame.owns(atom)]

    def _write(self, stmts: list[Stmt]) -> None:
        forward = self.frame.forward
        for stmt in stmts:
            forward.span = stmt.span
            if not self._reversal.needs_reverse(stmt):
                forward.stmts.append(stmt)
            elif stmt.op == "if":
                self._branch(stmt)
            elif stmt.op == "call":
                self._call(stmt)
            elif stmt.op == "weighed":
                self._weighed(stmt)
            elif stmt.blocks:
                (self._fused_loop if self._can_fuse(stmt) else self._taped_loop)(stmt)
            else:
                forward.stmts.append(stmt)
                self._steps.append(partial(self._reverse_primitive, stmt))

    def _reverse_primitive(self, stmt: Stmt) -> None:
        code, recall, args = self.frame.reverse, self.frame.recall, stmt.args
        if stmt.op == "weight":
            self._add(args[0], self._seeds[-1])
        elif stmt.op == "tieSlot":
            self._add(args[0], code.apply(tape_library("adjointIn"), recall(args[1])))
        elif not stmt.results or (change := self.adjoints.get(stmt.results[0])) is None:
            return
        elif stmt.op == "fromSlot" and self.is_held_back(args[1]):
            self.held_back.append((args[1], change))
        elif stmt.op == "fromSlot":
            code.apply(tape_library("addToSlot"), change, recall(args[1]))
        else:
            for arg, rule in zip(args, RULES.get(stmt.op, ()), strict=False):
                if arg in self._active:
                    self._add(arg, rule(Primal(code, stmt, recall), change))

    def _inner(self, frame: Frame, block: Block) -> "_Sweep":
        return _Sweep(self._reversal, frame, block, self._is_weighed)

    def _given(self, results: Sequence[Var], block: Block) -> list[tuple[Atom, Atom]]:
        pairs = zip(results, block.results, strict=False)
        return [(atom, self.adjoints[var]) for var, atom in pairs if var in self.adjoints]

    def _gather(self, stmt: Stmt, targets: Sequence[Atom]) -> None:
        """Writes a reverse statement, whose first results are changes to these adjoints."""
        stmt.results[:0] = changes = [Var() for _ in targets]
        self.frame.reverse.stmts.append(stmt)
        for target, change in zip(targets, changes, strict=True):
            self._add(target, change)

    def _branch(self, stmt: Stmt) -> None:
        frames = [BranchFrame(block, self.frame) for block in stmt.blocks]
        sides = list(map(self._inner, frames, stmt.blocks))
        written = replace(stmt, results=list(stmt.results), blocks=[f.written for f in frames])
        frames[0].branch = frames[1].branch = written
        self.frame.forward.stmts.append(written)

        def reverse() -> None:
            for side, block in zip(sides, stmt.blocks, strict=True):
                if not block.stmts or block.stmts[-1].op != "fail":
                    side.turn_back(self._seeds[-1], self._given(stmt.results, block))
            targets = list(dict.fromkeys(atom for side in sides for atom in side._escaping()))
            blocks = [
                Block([], side.frame.reverse.stmts, [side.adjoints.get(t, ZERO) for t in targets])
                for side in sides
            ]
            if targets or any(block.stmts for block in blocks):
                test = self.frame.recall(stmt.args[0])
                self._gather(Stmt("if", [], [test], None, blocks), targets)

        self._steps.append(reverse)

    def _call(self, stmt: Stmt) -> None:
        forward, backward = self._reversal.functions_for(stmt.attr)
        address, body, among = self.frame.new(INT), stmt.attr.body, self._reversal.among
        written = replace(stmt, results=[*stmt.results, address], attr=forward)
        self.frame.forward.stmts.append(written)

        def reverse() -> None:
            given = [
                self.adjoints.get(r, ZERO) for r in among(result_positions(body), stmt.results)
            ]
            args = [self.frame.recall(address), self._seeds[-1], *given]
            self._gather(Stmt("call", [], args, backward), among(body.params, stmt.args))

        self._steps.append(reverse)

    def _weighed(self, stmt: Stmt) -> None:
        forward, stmts, was_weighed = self.frame.forward, stmt.blocks[0].stmts, self._is_weighed
        before = forward.apply(tape_library("beginWeighing"), NOTHING)
        self.frame.note(stmts)
        self._steps.append(self._seeds.pop)
        self._is_weighed = True
        self._write(stmts)
        self._is_weighed = was_weighed
        forward.bind(stmt.results, [forward.apply(tape_library("endWeighing"), before)])
        self._steps.append(lambda: self._seeds.append(self.adjoints.get(stmt.results[0], ZERO)))

    # Loops

    def _ops_in(self, loop: Stmt) -> set[str]:
        return {stmt.op for stmt in reached_from(loop.blocks[0].stmts, self._reversal.run)}

    def _hands_on_slots(self, loop: Stmt, results: Sequence[Var]) -> bool:
        """Whether a slot that one step makes may be used after it, by these results or a cell."""
        ops = self._ops_in(loop)
        has_aggregates = any(var.type.kind not in SCALARS for var in results)
        return bool(ops & _MAKING_SLOTS and (has_aggregates or ops & _WRITING_CELLS))

    def _can_fuse(self, loop: Stmt) -> bool:
        return not (
            self._is_weighed
            or loop.op == "create"
            or not self._active.isdisjoint(loop.blocks[0].params)
            or self._hands_on_slots(loop, loop.results)
        )

    def _sum_over_steps(self, body: "_Sweep", loop: Stmt, code: Builder, owner: Frame) -> None:
        """Makes a loop, whose steps end in a sweep's reverse, add up what that gives outer
        variables and slots that stay the same. `code` is to follow the loop."""
        (block,), end = loop.blocks, Builder(None)

        def carry(start: Atom, kind: str, after: Callable[[Var], Atom]) -> Var:
            block.params.append(before := Var())
            block.results.append(after(before))
            loop.args.append(start)
            loop.results.append(owner.new(kind))
            return loop.results[-1]

        def total(change: Atom) -> Var:
            return carry(ZERO, FLOAT, lambda before: end.op("addAnyOrder", before, change))

        body.totals = [(atom, total(body.adjoints[atom])) for atom in body._escaping()]
        for slot, change in body.held_back:
            if body.frame.is_invariant(slot):
                last = carry(Const(0), INT, lambda _, slot=slot: body.frame.recall(slot))
                code.apply(tape_library("addToSlot"), total(change), last)
        block.stmts += body.frame.reverse.stmts + end.stmts

    def _taped_loop(self, stmt: Stmt) -> None:
        (block,), count, forward = stmt.blocks, stmt.args[0], self.frame.forward
        frame = TapedFrame(block, self.frame)
        body, frames = self._inner(frame, block), self.frame.new(INT)
        forward.bind([frames], [forward.apply(tape_library("reserveFrames"), count, frame.size)])
        forward.stmts.append(replace(stmt, blocks=[frame.written]))

        def reverse() -> None:
            carried = [i for i, param in enumerate(block.params[1:]) if param in self._active]
            params, step, index = [Var() for _ in carried], Var(), frame.count_steps()
            body.is_held_back = frame.is_invariant
            given = [(block.results[i], param) for i, param in zip(carried, params, strict=True)]
            body.turn_back(self._seeds[-1], given)
            if not (frame.reverse.stmts or body.adjoints or body.held_back):
                return
            ends = [body.adjoints.get(block.params[1 + i], ZERO) for i in carried]
            starts = [self.adjoints.get(stmt.results[i], ZERO) for i in carried]
            steps, start, after = self.frame.recall(count), Builder(None), Builder(None)
            # Where order does not matter, it stays that in which memory is read fastest.
            is_ordered = ends != params or self._hands_on_slots(stmt, block.params)
            last = start.op("subi", steps, Const(1))
            start.bind([index], [start.op("subi", last, step) if is_ordered else step])
            turned = Block([step, *params], [], ends)
            loop = Stmt("for", [], [steps, *starts], None, [turned])
            self._sum_over_steps(body, loop, after, self.frame)
            if frame.size.value:
                _write_frames(frame, frames, start, index, self.frame.recall(frames))
            turned.stmts[:0] = start.stmts
            self._gather(loop, [stmt.args[1 + i] for i in carried])
            self.frame.reverse.stmts += after.stmts
            for atom, total in body.totals:
                self._add(atom, total)

        self._steps.append(reverse)

    def _fused_loop(self, stmt: Stmt) -> None:
        (block,), forward, after = stmt.blocks, self.frame.forward, Builder(None)
        body, is_innermost = (
            self._reversal.fused(block),
            not self._ops_in(stmt) & {*_NESTING, "tieSlot"},
        )
        body.is_held_back = (lambda _: True) if is_innermost else body.frame.is_invariant
        body.turn_back(ONE)
        written = replace(body.frame.written, params=list(block.params))
        loop = replace(stmt, results=list(stmt.results), args=list(stmt.args), blocks=[written])
        self._sum_over_steps(body, loop, after, self.frame)
        mark = forward.apply(tape_library("tapeMark"), NOTHING)
        if not is_innermost:
            body.frame.forward.apply(tape_library("rewindTape"), mark)
        elif scattered := [each for each in body.held_back if not body.frame.is_invariant(each[0])]:
            _scatter_afterwards(block, loop, scattered, forward, after)
            after.apply(tape_library("rewindTape"), mark)
        forward.stmts += [loop, *after.stmts]
        for atom, total in body.totals:
            self._steps.append(lambda a=atom, t=total: self._add(a, self.frame.recall(t)))


def _write_frames(
    frame: TapedFrame, frames: Atom, start: Builder, index: Atom, found: Atom
) -> None:
    """Has each step of a loop write its frame among `frames`, which the reverse has as `found`."""

    def own(code: Builder, first: Atom, step: Atom) -> Atom:
        return code.op("addi", first, code.op("muli", step, frame.size))

    frame.write_kept(own(frame.forward, frames, frame.written.params[0]))
    start.bind([frame.address], [own(start, found, index)])


def _scatter_afterwards(
    block: Block, loop: Stmt, additions: list[tuple[Atom, Atom]], before: Builder, after: Builder
) -> None:
    """Adds to slots in a second loop. Two steps may add to one slot, so the first loop could not
    otherwise vectorise."""
    frame, start = TapedFrame(block, None), Builder(None)
    index = frame.count_steps()
    for slot, change in additions:
        frame.forward.bind([kept := frame.new(FLOAT)], [change])
        frame.reverse.apply(tape_library("addToSlot"), frame.recall(kept), frame.recall(slot))
    frames = before.apply(tape_library("reserveFrames"), loop.args[0], frame.size)
    _write_frames(frame, frames, start, index, frames)
    loop.blocks[0].stmts += frame.forward.stmts
    after.op("for", loop.args[0], blocks=[Block([index], start.stmts + frame.reverse.stmts, [])])

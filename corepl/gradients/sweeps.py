"""Writes blocks forwards and then in reverse; `loops.py` does that for loops.

A block's reverse mirrors its branches, loops and calls, and holds the adjoints of its variables in
registers.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from corepl.core.builder import NOTHING
from corepl.core.dataflow import result_positions
from corepl.core.graph import callees, components, reached_from
from corepl.core.ir import Atom, Block, Const, Function, Program, Stmt, Var, walk
from corepl.core.primitives import LOOSE
from corepl.core.types import INT
from corepl.gradients.activity import Activity
from corepl.gradients.frames import BranchFrame, Frame, TapedFrame
from corepl.gradients.rules import ONE, RULES, ZERO, Primal
from corepl.passes.coordinates import tape_library


class Reversal:
    """What the sweeps of one program share."""

    def __init__(self, run: Program, write_loop: Callable[["Sweep", Stmt], None]) -> None:
        self.write_loop = write_loop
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

    def fused(self, block: Block) -> "Sweep":
        return Sweep(self, Frame(block, None), block, is_weighed=False)

    def functions_for(self, function: Function) -> tuple[Function, Function]:
        """One that also gives its frame, and one from that, a weight's adjoint and the results'
        adjoints to those of the parameters."""
        if function not in self._functions:
            body, seed = function.body, Var()
            forward, reverse = self._functions[function] = replace(function), replace(function)
            frame = TapedFrame(body, None)
            sweep = Sweep(self, frame, body, function in self._under_weighed)
            given = [(atom, Var()) for atom in self.among(result_positions(body), body.results)]
            sweep.turn_back(seed, given)
            address = frame.forward.apply(tape_library("reserveFrames"), Const(1), frame.size)
            frame.write_kept(address, Const(1))
            forward.body = replace(frame.written, results=[*body.results, address])
            reverse.body = Block(
                [frame.address, seed, *(adjoint for _, adjoint in given)],
                frame.reverse.stmts + [Stmt("seldom", [], [])] * _is_seldom(body),
                [sweep.adjoints.get(param, ZERO) for param in self.among(body.params, body.params)],
            )
        return self._functions[function]


def _is_seldom(body: Block) -> bool:
    return any(stmt.op == "seldom" for stmt in body.stmts)


class Sweep:
    """Writes a block forwards, and later, by `turn_back`, its reverse."""

    def __init__(self, reversal: Reversal, frame: Frame, block: Block, is_weighed: bool) -> None:
        self.reversal, self._active, self.frame = reversal, reversal.active, frame
        self.is_weighed = is_weighed  # if so, the adjoint of a weight is not known in advance
        self.steps: list[Callable[[], object]] = []  # each writes one statement's reverse
        self.seeds: list[Atom] = []  # the last is the adjoint of a weight
        self.adjoints: dict[Atom, Atom] = {}
        # In a loop, those of its additions to slots that the loop around it will see to.
        self.is_held_back: Callable[[Atom], bool] = lambda _: False
        self.held_back: list[tuple[Atom, Atom]] = []
        self._write(block.stmts)

    def turn_back(self, seed: Atom, given: Sequence[tuple[Atom, Atom]] = ()) -> None:
        """`seed` is the adjoint of a weight. `given` has the block's results and their adjoints."""
        self.seeds.append(seed)
        for atom, adjoint in given:
            self.add(atom, adjoint)
        for step in reversed(self.steps):
            step()

    def reversed_at_once(self) -> Frame:
        """Writes the reverse of a block that hands on nothing but weights."""
        self.turn_back(ONE)
        return self.frame

    def add(self, atom: Atom, change: Atom) -> None:
        if atom in self._active:
            known = self.adjoints.get(atom)
            code = self.frame.reverse
            self.adjoints[atom] = code.op("addf", known, change, attr=LOOSE) if known else change

    def escaping(self) -> list[Atom]:
        """The variables of outer blocks whose adjoints it adds to."""
        return [atom for atom in self.adjoints if not self.frame.owns(atom)]

    def _write(self, stmts: list[Stmt]) -> None:
        forward = self.frame.forward
        for stmt in stmts:
            forward.span = stmt.span
            if not self.reversal.needs_reverse(stmt):
                forward.stmts.append(stmt)
            elif stmt.op == "if":
                self._branch(stmt)
            elif stmt.op == "call":
                self._call(stmt)
            elif stmt.op == "weighed":
                self._weighed(stmt)
            elif stmt.blocks:
                self.reversal.write_loop(self, stmt)
            else:
                forward.stmts.append(stmt)
                self.steps.append(partial(self._reverse_primitive, stmt))

    def _reverse_primitive(self, stmt: Stmt) -> None:
        code, recall, args = self.frame.reverse, self.frame.recall, stmt.args
        if stmt.op == "weight":
            self.add(args[0], self.seeds[-1])
        elif stmt.op == "tieSlot":
            self.add(args[0], code.apply(tape_library("adjointIn"), recall(args[1])))
        elif not stmt.results or (change := self.adjoints.get(stmt.results[0])) is None:
            return
        elif stmt.op == "fromSlot" and self.is_held_back(args[1]):
            self.held_back.append((args[1], change))
        elif stmt.op == "fromSlot":
            code.apply(tape_library("addToSlot"), change, recall(args[1]))
        else:
            for arg, rule in zip(args, RULES.get(stmt.op, ()), strict=False):
                if arg in self._active:
                    self.add(arg, rule(Primal(code, stmt, recall), change))

    def inner(self, frame: Frame, block: Block) -> "Sweep":
        return Sweep(self.reversal, frame, block, self.is_weighed)

    def _given(self, results: Sequence[Var], block: Block) -> list[tuple[Atom, Atom]]:
        pairs = zip(results, block.results, strict=False)
        return [(atom, self.adjoints[var]) for var, atom in pairs if var in self.adjoints]

    def gather(self, stmt: Stmt, targets: Sequence[Atom]) -> None:
        """Writes a reverse statement, whose first results are changes to these adjoints."""
        stmt.results[:0] = changes = [Var() for _ in targets]
        self.frame.reverse.stmts.append(stmt)
        for target, change in zip(targets, changes, strict=True):
            self.add(target, change)

    def _branch(self, stmt: Stmt) -> None:
        frames = [BranchFrame(block, self.frame) for block in stmt.blocks]
        sides = list(map(self.inner, frames, stmt.blocks))
        written = replace(stmt, results=list(stmt.results), blocks=[f.written for f in frames])
        frames[0].branch = frames[1].branch = written
        self.frame.forward.stmts.append(written)

        def reverse() -> None:
            for side, block in zip(sides, stmt.blocks, strict=True):
                if not block.stmts or block.stmts[-1].op != "fail":
                    side.turn_back(self.seeds[-1], self._given(stmt.results, block))
            targets = list(dict.fromkeys(atom for side in sides for atom in side.escaping()))
            blocks = [
                Block([], side.frame.reverse.stmts, [side.adjoints.get(t, ZERO) for t in targets])
                for side in sides
            ]
            if targets or any(block.stmts for block in blocks):
                test = self.frame.recall(stmt.args[0])
                self.gather(Stmt("if", [], [test], None, blocks), targets)

        self.steps.append(reverse)

    def _call(self, stmt: Stmt) -> None:
        forward, backward = self.reversal.functions_for(stmt.attr)
        address, body, among = self.frame.new(INT), stmt.attr.body, self.reversal.among
        written = replace(stmt, results=[*stmt.results, address], attr=forward)
        self.frame.forward.stmts.append(written)

        def reverse() -> None:
            given = [
                self.adjoints.get(r, ZERO) for r in among(result_positions(body), stmt.results)
            ]
            args = [self.frame.recall(address), self.seeds[-1], *given]
            self.gather(Stmt("call", [], args, backward), among(body.params, stmt.args))

        self.steps.append(reverse)

    def _weighed(self, stmt: Stmt) -> None:
        forward, stmts, was_weighed = self.frame.forward, stmt.blocks[0].stmts, self.is_weighed
        before = forward.apply(tape_library("beginWeighing"), NOTHING)
        self.frame.note(stmts)
        self.steps.append(self.seeds.pop)
        self.is_weighed = True
        self._write(stmts)
        self.is_weighed = was_weighed
        forward.bind(stmt.results, [forward.apply(tape_library("endWeighing"), before)])
        self.steps.append(lambda: self.seeds.append(self.adjoints.get(stmt.results[0], ZERO)))

"""Splits the program at its checkpoints, so that a particle can be set aside there.

    let x = assume d in          let x = assume d in
    resample;               =>   pause (lam. finish (x * x))
    x * x

Only code that can reach a checkpoint passes continuations. The specialiser then makes each one a
constructor that holds just its live variables.
"""

from collections.abc import Callable, Sequence
from functools import partial

from corepl.core.builder import NOTHING, Builder
from corepl.core.effects import Effects
from corepl.core.graph import begin_of, blocks_in, ends, recursive_functions, tail_calls
from corepl.core.ir import Atom, Block, Const, Function, Global, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT
from corepl.core.types import RECORD
from corepl.passes.data_loops import improve_data_loops
from corepl.passes.manager import Compilation


def _library(name: str) -> Global:
    return Global("internal/particle.mc", name)


def forbid_lanes(compilation: Compilation) -> bool:
    """Marks the model as one whose particles must advance one at a time."""
    main = compilation.program.main
    main.stmts.insert(begin_of(main) + 1, Stmt("oneByOne", [], []))
    return False


def split_at_checkpoints(program: Program) -> None:
    """Turns closed Core into open Core that launches particles, and improves its data loops."""
    # Both rewrites analyse closed Core and leave open Core, so one looks before the other edits.
    suspension = _Suspension(program)
    improve_data_loops(program)
    suspension.apply()


class _Suspension:
    """The rewrite into continuations. Edits before `apply` must keep the control statements."""

    def __init__(self, program: Program) -> None:
        self._program = program
        effects = Effects(program)
        self._stopping = {
            stmt
            for body in program.bodies()
            for stmt in walk(body)
            if stmt.op == "begin" or effects.of(stmt) & CHECKPOINT
        }
        # A recursion that stops below a pending call builds up continuations at run time.
        self._stacking: set[Function] = set()
        for function, cycle in recursive_functions(program).items():
            tails = set(tail_calls(function.body))
            stopping = (stmt for stmt in walk(function.body) if stmt in self._stopping)
            if any(s.op == "call" and s.attr in cycle and s not in tails for s in stopping):
                self._stacking.update(cycle)
        self._last = {
            block.stmts[-1]
            for body in program.bodies()
            for block in blocks_in(body)
            if ends(block)
            or (block.stmts and _is_unit(block.results) and _is_unit(block.stmts[-1].results))
        }
        self._walks = {
            stmt
            for stmt in self._stopping
            if stmt.op == "for" and _is_unit(stmt.results)
            if stmt.blocks[0].stmts[-1].op == "call"
            and stmt.blocks[0].stmts[-1].attr in self._stacking
        }
        self._converted: dict[Function, Function] = {}

    def apply(self) -> None:
        code = Builder(None)
        result = Var()
        finish = code.function([result], lambda inner: inner.apply(_library("finish"), result))
        state = self._continued(code, self._program.main, 0, finish)
        result = code.apply(_library("launch"), state)
        self._program.main = Block([], code.stmts, [result])

    def _continued(self, code: Builder, block: Block, start: int, then: Atom) -> Atom:
        """Writes the block from `start` on, giving its results to `then`."""
        for index in range(start, len(block.stmts)):
            stmt = block.stmts[index]
            if stmt not in self._stopping:
                code.stmts.append(stmt)
                continue
            code.span = stmt.span
            if stmt not in self._last:
                rest = partial(self._continued, block=block, start=index + 1, then=then)
                then = _function(code, stmt.results, rest)
                if stmt.op == "if":
                    # Compiled once for both branches.
                    then = code.apply("outlined", then)
            return self._stop(code, stmt, then)
        return _give(code, then, block.results)

    def _stop(self, code: Builder, stmt: Stmt, then: Atom) -> Atom:
        if stmt.op == "call":
            if stmt.attr in self._stacking:
                then = code.op("opaque", then)
            return code.op("call", *stmt.args, then, attr=self._function(stmt.attr))
        if stmt.op == "if":
            first, second = stmt.blocks
            return code.branch(
                stmt.args[0],
                lambda inner: self._continued(inner, first, 0, then),
                lambda inner: self._continued(inner, second, 0, then),
            )
        if stmt.op == "for":
            return self._loop(code, stmt, then)
        if stmt.op == "resample":
            code.op("arrive")
        return code.apply(_library("pause"), then)

    def _loop(self, code: Builder, stmt: Stmt, then: Atom) -> Atom:
        body, again = stmt.blocks[0], Var("loop")
        index, *carried = body.params

        def iteration(inner: Builder) -> Atom:
            finals = [Var() for _ in carried]
            following = inner.op("addi", index, Const(1))
            repeat = _function(inner, finals, lambda c: c.apply(again, following, *finals))
            if stmt in self._walks:
                # A walk of a tree then needs no frame while it is below a last child.
                more, repeating = inner.op("lti", following, stmt.args[0]), repeat
                repeat = inner.branch(
                    more, lambda c: c.op("opaque", repeating), lambda c: c.op("opaque", then)
                )
            return self._continued(inner, body, 0, repeat)

        def test(inner: Builder) -> Atom:
            more = inner.op("lti", index, stmt.args[0])
            return inner.branch(more, iteration, lambda c: _give(c, then, carried))

        code.stmts.append(
            Stmt("letrec", [again], [], None, [code.block(body.params, test)], stmt.span)
        )
        return code.apply(again, Const(0), *stmt.args[1:])

    def _function(self, function: Function) -> Function:
        if function not in self._converted:
            converted = self._converted[function] = Function(function.name, Block([], [], []))
            then = Var()
            converted.body = Builder(None).block(
                [*function.body.params, then], lambda c: self._continued(c, function.body, 0, then)
            )
        return self._converted[function]


def _is_unit(atoms: Sequence[Atom]) -> bool:
    return len(atoms) <= 1 and all(
        type_of(a).kind == RECORD and not type_of(a).parts for a in atoms
    )


def _function(code: Builder, params: Sequence[Var], body: Callable[[Builder], Atom]) -> Var:
    """A continuation takes one argument: its only value, or a tuple."""
    if len(params) == 1:
        return code.function(params, body)
    packed = Var()

    def unpacked(inner: Builder) -> Atom:
        inner.bind(params, [inner.op("project", packed, attr=str(i)) for i in range(len(params))])
        return body(inner)

    return code.function([packed], unpacked)


def _give(code: Builder, then: Atom, values: Sequence[Atom]) -> Atom:
    return code.apply(
        then, values[0] if len(values) == 1 else code.tuple(values) if values else NOTHING
    )

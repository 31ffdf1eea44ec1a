"""Branches and loops whose course is not known, and loops that are short enough to unroll."""

from collections.abc import Callable

from corepl.core.ir import Atom, Block, Var, type_of
from corepl.core.types import BOOL, INT, ITEM, SCALAR, SEQUENCE, Type, unify
from corepl.core.values import Node, Value, make_string
from corepl.specialise import shapes
from corepl.specialise.emitter import Diverged, Emitter, Scope

# Unrolling stops at this much code, or this much evaluation.
_UNROLLED_COST = 320
_UNROLLED_STEPS = 30_000
# Longer loops are unrolled only if they leave no code at all.
_LONGEST_FOLDED = 256
_FOLDED_STEPS = 4_000


class Control:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self.steps = 0

    def _attempt(self, scope: Scope, run: Callable[[], Value]) -> Value | None:
        with self._emitter.inside(scope):
            try:
                return run()
            except Diverged:
                return None

    def _give(self, scope: Scope, shape: Value, value: Value) -> list[Atom]:
        with self._emitter.inside(scope):
            return [self._emitter.reify(leaf) for leaf in shapes.leaves(shape, value)]

    def branch(
        self, test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        if type(test) is not Var:
            return then() if test else otherwise()
        emitter = self._emitter
        unify(test.type, SCALAR[BOOL])
        span, scopes = emitter.span, (emitter.new_scope(), emitter.new_scope())
        first = self._attempt(scopes[0], then)
        emitter.span = span
        second = self._attempt(scopes[1], otherwise)
        emitter.span = span
        if first is None or second is None:
            # The side that fails is only a guard, and the other goes on in line.
            failing = 0 if first is None else 1
            blocks = [Block([], [], []), Block([], [], [])]
            blocks[failing].stmts = scopes[failing].stmts
            emitter.emit("if", [], [test], None, blocks)
            emitter.scope.stmts += scopes[1 - failing].stmts
            survivor = second if first is None else first
            if survivor is None:
                raise Diverged
            return survivor
        if first is True and second is False and not scopes[0].stmts and not scopes[1].stmts:
            return test
        shape = shapes.common(first, second, emitter.wary)
        blocks = [
            Block([], scope.stmts, self._give(scope, shape, value))
            for scope, value in zip(scopes, (first, second), strict=True)
        ]
        for left, right in zip(blocks[0].results, blocks[1].results, strict=True):
            unify(type_of(left), type_of(right))
        results = emitter.emit("if", list(map(type_of, blocks[0].results)), [test], None, blocks)
        for result, *given in zip(results, blocks[0].results, blocks[1].results, strict=True):
            lengths = [emitter.lengths.get(atom) if type(atom) is Var else None for atom in given]
            if type(lengths[0]) is int and lengths[0] == lengths[1]:
                emitter.lengths[result] = lengths[0]
        return shapes.fill(shape, iter(results))

    def choose(self, index: Var, items: tuple[Value, ...], first: int = 0) -> Value:
        """Picks one of a few values by an index that is in range, with no sequence in memory."""
        if first == len(items) - 1:
            return items[first]
        return self.branch(
            self._emitter.primitive("eqi", [index, first]),
            lambda: items[first],
            lambda: self.choose(index, items, first + 1),
        )

    def _unrolled(self, count: Value, step: Callable[[int], None]) -> bool:
        """Unrolls every step, or else emits nothing; says which."""
        if type(count) is not int or count > _LONGEST_FOLDED:
            return False
        emitter = self._emitter
        short = count <= shapes.SHORT
        most_cost, most_steps = (_UNROLLED_COST, _UNROLLED_STEPS) if short else (0, _FOLDED_STEPS)
        scope, cost, steps = emitter.new_scope(), emitter.cost, self.steps

        def run() -> bool:
            for index in range(count):
                step(index)
                share = (index + 1) / count
                too_much = emitter.cost - cost > most_cost * share
                if share < 1 and (too_much or self.steps - steps > most_steps * share):
                    return False
            return True

        done = self._attempt(scope, run)
        if done is False:
            emitter.cost = cost
            return False
        emitter.scope.stmts += scope.stmts
        if done is None:
            raise Diverged
        return True

    def loop(self, count: Value, initial: Value, step: Callable[[Value, Value], Value]) -> Value:
        """Folds `step(state, index)` over 0 .. count-1."""
        states = [initial]
        if self._unrolled(count, lambda index: states.append(step(states[-1], index))):
            return states[-1]
        emitter = self._emitter
        shape, cost, span = shapes.carried(initial), emitter.cost, emitter.span
        while True:
            starts = [emitter.reify(leaf) for leaf in shapes.leaves(shape, initial)]
            scope = emitter.new_scope(loop=True)
            with emitter.inside(scope):
                params = [emitter.variable(t) for t in (SCALAR[INT], *map(type_of, starts))]
                try:
                    final = step(shapes.fill(shape, iter(params[1:])), params[0])
                except Diverged:
                    ends = emitter.close_diverged(scope, [param.type for param in params[1:]])
                    break
                wider = shapes.common(shape, final, emitter.wary)
                if shapes.key(wider) == shapes.key(shape):
                    ends = [emitter.reify(leaf) for leaf in shapes.leaves(shape, final)]
                    break
            shape, emitter.cost, emitter.span = wider, cost, span
        emitter.span = span
        for start, end in zip(starts, ends, strict=True):
            unify(type_of(start), type_of(end))
        args = [self._count(count), *starts]
        body = Block(params, scope.stmts, ends)
        results = emitter.emit("for", list(map(type_of, starts)), args, None, [body])
        return shapes.fill(shape, iter(results))

    def create(self, count: Value, item: Callable[[Value], Value]) -> Value:
        emitter = self._emitter
        if type(count) is int and count < 0:
            raise emitter.fail(make_string(f"a sequence cannot have length {count}"))
        items: list[Value] = []
        if self._unrolled(count, lambda index: items.append(item(index))):
            return Node(SEQUENCE, None, tuple(items))
        span, scope = emitter.span, emitter.new_scope(loop=True)
        with emitter.inside(scope):
            index = emitter.variable(SCALAR[INT])
            try:
                ends = [emitter.reify(item(index))]
            except Diverged:
                ends = emitter.close_diverged(scope, [Type()])
        emitter.span = span
        sequence = Type(SEQUENCE, {ITEM: type_of(ends[0])})
        body = Block([index], scope.stmts, ends)
        (result,) = emitter.emit("create", [sequence], [self._count(count)], None, [body])
        emitter.lengths[result] = count
        return result

    def _count(self, count: Value) -> Atom:
        atom = self._emitter.reify(count)
        unify(type_of(atom), SCALAR[INT])
        return atom

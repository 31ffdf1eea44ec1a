"""Sums out, on the spot, the variables that need no network.

One that only the weights in its own block use leaves plain arithmetic, so a mixture runs in lanes:

    let z = assume (Categorical p) in           weight (summedOut (categoricalRow p) (lam z.
    observe x (Gaussian (get means z) 1.0)  =>    logObserve (Gaussian (get means z) 1.0) x))

A loop that carries a hidden Markov chain, and keeps none of its states, carries their law instead.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from corepl.core.builder import Builder, rewrite
from corepl.core.graph import blocks_in
from corepl.core.ir import Atom, Block, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT, READ, WRITE
from corepl.prune.dependence import Role
from corepl.prune.flow import Flow
from corepl.prune.library import call, from_int, to_int
from corepl.prune.sizes import FEW_STATES
from corepl.prune.tables import is_probability, law, log_weight, probability

_MOST_STATES = 1024
_MOST_STATEMENTS = 200
# A law on this many states can stay in registers.
_NARROW = 8


def sum_out_locals(flow: Flow) -> bool:
    """Sums out those variables, and says whether there were any.

    If so the program is open Core, and `flow` is out of date.
    """
    blocks = [block for body in flow.program.bodies() for block in blocks_in(body)]
    changes: dict[Stmt, list[Stmt]] = {}
    scopes = {block: _Scope(block, flow, changes) for block in blocks}
    for block, scope in scopes.items():
        for stmt in reversed(block.stmts):
            if stmt.op == "for" and flow.roles.get(stmt) is Role.ORDINARY:
                _carry_chain(stmt, scope, scopes[stmt.blocks[0]])
            elif scope.is_source(stmt):
                _sum_out(stmt, scope)
    rewrite(flow.program, changes.get)
    return bool(changes)


class _Scope:
    """The statements of one block that depend on each handle."""

    def __init__(self, block: Block, flow: Flow, changes: dict[Stmt, list[Stmt]]) -> None:
        self.block, self.flow, self._changes = block, flow, changes
        self._numbers = {stmt: number for number, stmt in enumerate(block.stmts)}
        self.users: dict[Atom, list[Stmt]] = defaultdict(list)
        self.sources: dict[Atom, Stmt] = {s.results[0]: s for s in block.stmts if self.is_source(s)}
        for stmt in block.stmts:
            for root in self.roots([stmt]):
                self.users[root].append(stmt)

    def is_source(self, stmt: Stmt) -> bool:
        return stmt in self.flow.sources and self.flow.roles.get(stmt) is Role.SOURCE

    def roots(self, stmts: Sequence[Stmt]) -> set[Atom]:
        return set(self.flow.roots_of(var for stmt in stmts for var in self.flow.free.of(stmt)))

    def gives(self, handle: Atom) -> int:
        """How many of the block's results depend on it."""
        return sum(handle in self.flow.roots_of([atom]) for atom in self.block.results)

    def can_gather(self, stmts: Sequence[Stmt]) -> bool:
        """Whether they can all run where the last one is, as one table."""
        if any(stmt in self._changes for stmt in stmts):
            return False
        first, last = self._numbers[stmts[0]], self._numbers[stmts[-1]]
        if last - first > _MOST_STATEMENTS:
            return False
        effects, forbidden = self.flow.effects, 0
        for stmt in self.block.stmts[first : last + 1]:
            if stmt not in stmts and effects.of(stmt) & forbidden:
                return False
            if stmt in stmts and self.flow.roles[stmt] is Role.FACTOR:
                forbidden = ~CHECKPOINT
            elif stmt in stmts and effects.of(stmt) & READ:
                forbidden |= WRITE
        return True

    def only_weigh(self, source: Stmt, users: Sequence[Stmt]) -> bool:
        roles = {self.flow.roles[stmt] for stmt in users}
        return roles <= {Role.FACTOR, Role.DEFERRED} and self.can_gather([source, *users])

    def replace(self, stmts: Sequence[Stmt], code: Builder) -> None:
        self._changes.update({stmt: [] for stmt in stmts} | {stmts[-1]: code.stmts})


def _function_of(code: Builder, variable: Var, body: Callable[[Builder], Atom]) -> Var:
    state = Var()

    def at_a_state(inner: Builder) -> Atom:
        inner.bind([variable], [from_int(inner, state, variable.type)])
        return body(inner)

    return code.function([state], at_a_state)


def _evidence(
    code: Builder,
    source: Stmt,
    users: Sequence[Stmt],
    flow: Flow,
    measure: Callable[[Builder, Sequence[Stmt]], Atom] = log_weight,
) -> Var:
    code.span = next((stmt.span for stmt in users if flow.roles[stmt] is Role.FACTOR), source.span)
    return _function_of(code, source.results[0], lambda inner: measure(inner, users))


def _sum_out(source: Stmt, scope: _Scope) -> None:
    flow, users = scope.flow, scope.users[source.results[0]]
    looping = any(s.op in ("for", "create", "call") for s in walk(Block([], users, [])))
    # Drawing from a Categorical also takes time in proportion to its length.
    is_cheap = flow.sizes.of(source) <= _MOST_STATES or (
        source.attr == "Categorical" and not looping
    )
    if (
        is_cheap
        and any(flow.roles[stmt] is Role.FACTOR for stmt in users)
        and not scope.gives(source.results[0])
        # Summing it out would tie together all that it is tied to.
        and len(scope.roots([source, *users])) <= 2
        and scope.only_weigh(source, users)
    ):
        code = Builder(source.span)
        row, is_plain = law(code, source, flow), is_probability(users)
        evidence = _evidence(code, source, users, flow, probability if is_plain else log_weight)
        total = call(code, "sums", "summedPlainly" if is_plain else "summedOut", row, evidence)
        code.op("weight", total)
        scope.replace([source, *users], code)


def _is_link(source: Stmt | None, users: Sequence[Stmt], scope: _Scope) -> bool:
    """Whether it can be a state of a chain, with its users as the evidence on it alone."""
    return (
        source is not None
        and source.attr in ("Categorical", "Bernoulli")
        and (source.op == "prune" or scope.flow.sizes.of(source) <= FEW_STATES)
        and scope.roots(users) <= set(source.results)
        and scope.only_weigh(source, users)
    )


def _carry_chain(loop: Stmt, outer: _Scope, inner: _Scope) -> None:
    flow, body = outer.flow, inner.block
    carried = [index for index, param in enumerate(body.params[1:]) if flow.is_root(param)]
    if len(carried) != 1 or not outer.can_gather([loop]):
        return
    (at,) = carried
    start, before, after = loop.args[1 + at], body.params[1 + at], body.results[at]
    final, step, first = loop.results[at], inner.sources.get(after), outer.sources.get(start)
    moves, evidence, first_evidence = (
        inner.users[before],
        inner.users[after],
        outer.users[start][:-1],
    )
    if not (
        step is not None
        and _is_link(step, evidence, inner)
        and moves[-1:] == [step]
        and all(flow.roles[stmt] is Role.DEFERRED for stmt in moves[:-1])
        and inner.roots(moves) == {before}
        and inner.can_gather(moves)
        and (inner.gives(before), inner.gives(after)) == (0, 1)
        and all(stmt in flow.last for stmt in outer.users[final])
        and (outer.block in flow.last or not outer.gives(final))
    ):
        return
    others = (*loop.args[: 1 + at], *loop.args[2 + at :], *flow.free.of_block(body))
    if flow.roots_of([start]) and not (
        first is not None
        and outer.users[start][-1] is loop
        and not (outer.gives(start) or outer.roots([first]) or start in flow.roots_of(others))
        and _is_link(first, first_evidence, outer)
    ):
        return

    def weighed(code: Builder, belief: Atom, source: Stmt, users: Sequence[Stmt]) -> Atom:
        return call(code, "sums", "conditioned", belief, _evidence(code, source, users, flow))

    def next_row(code: Builder) -> Atom:
        code.stmts += moves[:-1]
        return law(code, step, flow)

    around = Builder(loop.span)
    if first is None:
        loop.args[1 + at] = call(around, "sums", "certainly", to_int(around, start, type_of(start)))
    else:
        code = Builder(first.span)
        prior = call(code, "sums", "beliefOf", law(code, first, flow))
        loop.args[1 + at] = weighed(code, prior, first, first_evidence)
        outer.replace([first, *first_evidence], code)

    belief = body.params[1 + at] = Var()
    code = Builder(step.span)
    advance = "advancedWidely" if flow.sizes.of(step) > _NARROW else "advanced"
    predicted: Atom = call(code, "sums", advance, belief, _function_of(code, before, next_row))
    if evidence:
        later = Builder(step.span)
        predicted = weighed(later, predicted, step, evidence)
        inner.replace(evidence, later)
    inner.replace(moves, code)
    body.results[at], loop.results[at] = predicted, Var()

    around.stmts.append(loop)
    if outer.users[final] or outer.gives(final):
        around.bind(
            [final],
            [from_int(around, call(around, "sums", "drawFrom", loop.results[at]), final.type)],
        )
    outer.replace([loop], around)

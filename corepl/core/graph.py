"""Free variables, tail calls and cycles."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var, walk

T = TypeVar("T", bound=Hashable)


class FreeVariables:
    """Finds free variables. It remembers each block's, so that nested lambdas cost linear time."""

    def __init__(self) -> None:
        self._known: dict[Block, list[Var]] = {}

    def of_block(self, block: Block) -> list[Var]:
        known = self._known.get(block)
        if known is None:
            used: dict[Var, None] = {}
            bound = set(block.params)
            for stmt in block.stmts:
                bound.update(stmt.results)
                used.update(dict.fromkeys(self.of(stmt)))
            used.update((atom, None) for atom in block.results if type(atom) is Var)
            known = self._known[block] = [var for var in used if var not in bound]
        return known

    def of(self, stmt: Stmt) -> list[Var]:
        used = [atom for atom in stmt.args if type(atom) is Var]
        for block in stmt.blocks:
            used += self.of_block(block)
        return used


def blocks_in(body: Block) -> list[Block]:
    """The block and all those inside it, outer ones first."""
    return [body, *(block for stmt in walk(body) for block in stmt.blocks)]


def bound_in(body: Block) -> set[Var]:
    """The block's parameters, and all the variables that are bound inside it."""
    params = (param for block in blocks_in(body) for param in block.params)
    return {*params, *(var for stmt in walk(body) for var in stmt.results)}


def uses(body: Block) -> dict[Atom, list[Stmt | None]]:
    """The statements that take each variable; None stands for a block that gives it."""
    found: dict[Atom, list[Stmt | None]] = {}

    def note(atoms: list[Atom], user: Stmt | None) -> None:
        for atom in atoms:
            if type(atom) is Var:
                found.setdefault(atom, []).append(user)

    note(body.results, None)
    for stmt in walk(body):
        note(stmt.args, stmt)
        for block in stmt.blocks:
            note(block.results, None)
    return found


class Partition(Generic[T]):
    """Disjoint sets, in which everything starts out alone."""

    def __init__(self) -> None:
        self._links: dict[T, T] = {}

    def find(self, member: T) -> T:
        """The member that stands for its set."""
        root = member
        while root in self._links:
            root = self._links[root]
        while member in self._links:
            self._links[member], member = root, self._links[member]
        return root

    def join(self, first: T, second: T) -> None:
        first, second = self.find(first), self.find(second)
        if first != second:
            self._links[second] = first


def ends(block: Block) -> Stmt | None:
    """The last statement, if the block gives just what it binds."""
    if block.stmts and block.stmts[-1].results == block.results:
        return block.stmts[-1]
    return None


def is_guard(stmt: Stmt) -> bool:
    """Whether the statement is a check that fails or does nothing."""
    fails_or_passes = all(not b.stmts or b.stmts[-1].op == "fail" for b in stmt.blocks)
    return stmt.op == "if" and not stmt.results and fails_or_passes


def tail_calls(block: Block) -> Iterator[Stmt]:
    pending = [block]
    while pending:
        last = ends(pending.pop())
        if last is not None and last.op == "call":
            yield last
        elif last is not None and last.op == "if":
            pending += last.blocks


def begin_of(main: Block) -> int:
    """Where the model proper starts; the end, if an included file always fails."""
    return next((i for i, stmt in enumerate(main.stmts) if stmt.op == "begin"), len(main.stmts))


def reached_from(stmts: list[Stmt], program: Program) -> Iterator[Stmt]:
    """These statements, those inside them, and those of the functions that they can call."""
    for body in Program(Block([], stmts, []), program.library).bodies():
        yield from walk(body)


def callees(block: Block) -> list[Function]:
    return [stmt.attr for stmt in walk(block) if stmt.op == "call"]


def components(nodes: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[list[T]]:
    """Strongly connected components, each after those it reaches (Tarjan)."""
    found: list[list[T]] = []
    low: dict[T, float] = {}
    stack: list[T] = []

    def visit(node: T) -> None:
        position = low[node] = len(stack)
        stack.append(node)
        for successor in successors(node):
            if successor not in low:
                visit(successor)
            low[node] = min(low[node], low[successor])
        if low[node] == position:
            found.append(stack[position:])
            low.update(dict.fromkeys(stack[position:], float("inf")))
            del stack[position:]

    for node in nodes:
        if node not in low:
            visit(node)
    return found


def cycles(nodes: Iterable[T], successors: Callable[[T], Iterable[T]]) -> dict[T, list[T]]:
    """The component of each node that can reach itself."""
    return {
        node: component
        for component in components(nodes, successors)
        if len(component) > 1 or component[0] in successors(component[0])
        for node in component
    }


def recursive_functions(program: Program) -> dict[Function, list[Function]]:
    return cycles(program.functions(), lambda function: callees(function.body))

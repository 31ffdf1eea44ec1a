"""Sequences that a loop carries, and changing how they are held for as long as it runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from corepl.core.builder import Builder, rewrite
from corepl.core.graph import blocks_in, ends, recursive_functions, tail_calls, uses
from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var, walk
from corepl.core.types import SEQUENCE

User = Stmt | Block  # a block uses what it gives


def taken_by(user: User) -> list[Atom]:
    return user.results if isinstance(user, Block) else user.args


@dataclass(eq=False)
class Loop:
    """A `for`, or a function whose only recursion is tail calls of itself."""

    body: Block
    params: list[Var]
    entries: list[Stmt]  # their last arguments are the first values
    repeats: list[User]
    exits: list[Block]  # a function's branches that do not go round again


def loops_of(program: Program) -> Iterator[Loop]:
    """The program's loops, outer ones first."""
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    for function, cycle in recursive_functions(program).items():
        body = function.body
        repeats = [stmt for stmt in walk(body) if stmt.attr is function]
        if cycle == [function] and set(repeats) <= set(tail_calls(body)):
            entries = [stmt for stmt in stmts if stmt.attr is function and stmt not in repeats]
            yield Loop(body, body.params, entries, [*repeats], list(_exits(body, function)))
    for stmt in stmts:
        if stmt.op == "for":
            yield Loop(stmt.blocks[0], stmt.blocks[0].params[1:], [stmt], [*stmt.blocks], [])


def _exits(block: Block, function: Function) -> Iterator[Block]:
    last = ends(block)
    if all(stmt.attr is not function for stmt in walk(block)):
        yield block
    elif last is not None and last.op == "if":
        for branch in last.blocks:
            yield from _exits(branch, function)


@dataclass(eq=False)
class CarriedSequence:
    """The variables that hold one carried sequence in turn."""

    loop: Loop
    position: int
    holders: list[Atom]
    readers: list[Stmt] = field(default_factory=list)
    changers: list[Stmt] = field(default_factory=list)
    passers: list[User] = field(default_factory=list)


def carried_by(
    loop: Loop, reads: Callable[[Stmt], bool], changed: Callable[[Stmt], Atom | None]
) -> Iterator[CarriedSequence]:
    """The sequences that the loop only passes on, `reads`, or changes into their next value."""
    starts = [i for i, param in enumerate(loop.params) if param.type.kind == SEQUENCE]
    if not starts:
        return
    leaving = {item for block in loop.exits for item in (*walk(block), *blocks_in(block))}
    parents = {block: stmt for stmt in walk(loop.body) for block in stmt.blocks}
    users: dict[Atom, dict[User, None]] = {}
    candidates: list[User] = [*walk(loop.body), *blocks_in(loop.body)]
    for candidate in candidates:
        for atom in () if candidate in leaving else taken_by(candidate):
            users.setdefault(atom, {})[candidate] = None
    changes: dict[User, tuple[Atom, Stmt]] = {}
    for stmt in walk(loop.body):
        if (source := changed(stmt)) is not None:
            changes.update(dict.fromkeys(walk(Block([], [stmt], [])), (source, stmt)))

    def follow(position: int) -> CarriedSequence | None:
        carried = CarriedSequence(loop, position, [loop.params[position]])
        merged = [taken_by(repeat)[position] for repeat in loop.repeats]
        for holder in carried.holders:
            for user in users.get(holder, ()):
                place, *again = [i for i, atom in enumerate(taken_by(user)) if atom is holder]
                joint = parents.get(user) if isinstance(user, Block) else user
                following: list[Var] = []
                if again:
                    return None
                if user in loop.repeats:
                    if place != position:
                        return None
                elif user in changes and changes[user][0] is holder:
                    carried.changers.append(changes[user][1])
                    carried.holders += changes[user][1].results
                    continue
                elif joint and joint.op == "if" and isinstance(user, Block):
                    merged += [block.results[place] for block in joint.blocks]
                    following = [joint.results[place]]
                elif joint and joint.op == "for":
                    place -= joint is user
                    merged += [joint.args[place + 1], joint.blocks[0].results[place]]
                    following = [joint.results[place], joint.blocks[0].params[place + 1]]
                elif isinstance(user, Stmt) and place == 0 and reads(user):
                    carried.readers.append(user)
                    continue
                else:
                    return None
                carried.passers.append(user)
                carried.holders += [var for var in following if var not in carried.holders]
        return carried if carried.changers and set(merged) <= set(carried.holders) else None

    yield from filter(None, map(follow, starts))


Conversion = Callable[[Builder, Atom], Atom]


class Conversions:
    """Collects what must happen on the way into and out of loops, and then writes it."""

    def __init__(self) -> None:
        self._held: set[Atom] = set()
        self._chosen: list[tuple[CarriedSequence, Conversion, Conversion]] = []

    def add(self, carried: CarriedSequence, enter: Conversion, leave: Conversion) -> bool:
        """Notes how to convert a sequence; False if an outer loop has taken it already."""
        if not self._held.isdisjoint(carried.holders):
            return False
        self._held.update(carried.holders)
        self._chosen.append((carried, enter, leave))
        return True

    def write(self, program: Program) -> None:
        before: dict[Stmt, Builder] = {}
        after: dict[Stmt, Builder] = {}
        for carried, _, leave in self._chosen:
            for block in carried.loop.exits:
                _leave_in(block, carried, leave)
        for carried, enter, leave in self._chosen:
            position = carried.position - len(carried.loop.params)
            for entry in carried.loop.entries:
                code = before.setdefault(entry, Builder(entry.span))
                entry.args[position] = enter(code, entry.args[position])
                if entry.op == "for":
                    code, final = after.setdefault(entry, Builder(entry.span)), Var()
                    code.bind([entry.results[position]], [leave(code, final)])
                    entry.results[position] = final
        none = Builder(None)
        rewrite(program, lambda s: [*before.get(s, none).stmts, s, *after.get(s, none).stmts])


def _leave_in(block: Block, carried: CarriedSequence, leave: Conversion) -> None:
    code, used = Builder(block.stmts[0].span if block.stmts else None), uses(block)
    flat = {holder: leave(code, holder) for holder in carried.holders if holder in used}
    for stmt in walk(block):
        stmt.args = [flat.get(atom, atom) for atom in stmt.args]
    for inner in blocks_in(block):
        inner.results = [flat.get(atom, atom) for atom in inner.results]
    block.stmts[:0] = code.stmts

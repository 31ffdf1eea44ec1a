"""Sequences that a loop with checkpoints grows at one end become linked lists until it ends.

Resampled particles then share their past. As flat sequences, all but one offspring would copy it at
their next step, and a filter that records its path would be quadratic. The pass gives up on a
sequence of which the loop reads more than the length and the newest items.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from corepl.core.builder import Builder, rewrite
from corepl.core.effects import Effects
from corepl.core.graph import blocks_in, ends, recursive_functions, tail_calls, uses
from corepl.core.ir import Atom, Block, Const, Function, Global, Program, Stmt, Var, walk
from corepl.core.primitives import CHECKPOINT
from corepl.core.types import SEQUENCE

_GROWING = {"snoc": 0, "cons": 1}  # the position of the sequence among the arguments


def _library(name: str) -> Global:
    return Global("internal/paths.mc", name)


@dataclass
class _Path:
    """The variables that hold one growing sequence within a loop's body."""

    holders: list[Atom]
    users: set[Stmt] = field(default_factory=set)

    @property
    def at_front(self) -> Const:
        return Const(any(stmt.op == "cons" for stmt in self.users))


def share_paths(program: Program) -> bool:
    """Says whether the program changed."""
    effects = Effects(program)
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    stopping = [s for s in stmts if s.op in ("for", "create") and effects.of(s) & CHECKPOINT]
    functions = [
        function
        for function, cycle in recursive_functions(program).items()
        if cycle == [function] and effects.of_function(function) & CHECKPOINT
    ]
    edits = _Edits()
    for loop in stopping:
        edits.loop(loop)
    for function in functions:
        edits.function(function, [stmt for stmt in stmts if stmt.attr is function])
    return edits.apply(program)


def _find(
    start: Var, body: Block, repeats: dict[Stmt | Block, int], exits: list[Block]
) -> _Path | None:
    """`repeats` are where the next iteration gets its values, and at which position this one."""
    if start.type.kind != SEQUENCE:
        return None
    path, users = _Path([start]), uses(body)
    leaving = {item for block in exits for item in (*walk(block), *blocks_in(block))}
    joins = {block: stmt for stmt in walk(body) if stmt.op == "if" for block in stmt.blocks}
    joined: list[Atom] = [_given(repeat)[position] for repeat, position in repeats.items()]
    for holder in path.holders:
        given = [block for block in blocks_in(body) if holder in block.results]
        for user in (*filter(None, users.get(holder, ())), *given):
            places = [i for i, atom in enumerate(_given(user)) if atom is holder]
            if user in leaving or places == [repeats.get(user)]:
                continue
            if isinstance(user, Block):
                if user not in joins:
                    return None
                joined += [block.results[i] for block in joins[user].blocks for i in places]
                following = [joins[user].results[i] for i in places]
            elif (
                places == [_GROWING.get(user.op)]
                or user.op == "length"
                or _reads_newest(user, body)
            ):
                path.users.add(user)
                following = user.results if user.op in _GROWING else []
            else:
                return None
            path.holders += [var for var in following if var not in path.holders]
    ways = {stmt.op for stmt in path.users} & _GROWING.keys()
    reads_far = any(
        (type(stmt.args[1]) is Const) != path.at_front.value
        for stmt in path.users
        if stmt.op in ("get", "itemAt")
    )
    return path if len(ways) == 1 and not reads_far and set(joined) <= set(path.holders) else None


def _given(user: Stmt | Block) -> list[Atom]:
    return user.results if isinstance(user, Block) else user.args


def _reads_newest(stmt: Stmt, body: Block) -> bool:
    """At a constant index, or a constant short of the length or of the loop's counter."""
    if stmt.op not in ("get", "itemAt"):
        return False
    ends_: list[Atom] = [*body.params, *(s.results[0] for s in walk(body) if s.op == "length")]
    return (
        type(stmt.args[1]) is Const
        or stmt.args[1] in body.params
        or any(
            s.op == "subi"
            and s.results == stmt.args[1:]
            and s.args[0] in ends_
            and type(s.args[1]) is Const
            for s in walk(body)
        )
    )


def _exits(block: Block, function: Function) -> Iterator[Block]:
    """The branches after which it does not go round again."""
    last = ends(block)
    if all(stmt.attr is not function for stmt in walk(block)):
        yield block
    elif last is not None and last.op == "if":
        for branch in last.blocks:
            yield from _exits(branch, function)


class _Edits:
    """Found on closed Core, and made afterwards."""

    def __init__(self) -> None:
        self._creates: list[Stmt] = []
        self._paths: list[_Path] = []
        self._starts: list[tuple[Stmt, int]] = []
        self._ends: list[tuple[Stmt, int, _Path]] = []
        self._exits: list[tuple[Block, _Path]] = []

    def loop(self, loop: Stmt) -> None:
        body = loop.blocks[0]
        if loop.op == "create":
            self._creates.append(loop)
        for position, param in enumerate(body.params[1:]):
            if path := _find(param, body, {body: position}, []):
                self._paths.append(path)
                self._starts.append((loop, position + 1))
                self._ends.append((loop, position, path))

    def function(self, function: Function, calls: list[Stmt]) -> None:
        body = function.body
        repeats = [stmt for stmt in walk(body) if stmt.attr is function]
        if not set(repeats) <= set(tail_calls(body)):
            return
        exits = list(_exits(body, function))
        for position, param in enumerate(body.params):
            if path := _find(param, body, dict.fromkeys(repeats, position), exits):
                self._paths.append(path)
                self._starts += [(call, position) for call in calls if call not in repeats]
                self._exits += [(block, path) for block in exits]

    def apply(self, program: Program) -> bool:
        before: dict[Stmt, Builder] = {}
        after: dict[Stmt, Builder] = {}
        for block, path in self._exits:
            _flatten_in(block, path)
        for stmt, position in self._starts:
            code = before.setdefault(stmt, Builder(stmt.span))
            stmt.args[position] = code.apply(_library("startPath"), stmt.args[position])
        for loop, position, path in self._ends:
            code, final = after.setdefault(loop, Builder(loop.span)), Var()
            items = code.apply(_library("pathItems"), path.at_front, final)
            code.bind([loop.results[position]], [items])
            loop.results[position] = final
        for loop in self._creates:
            code = before[loop] = Builder(loop.span)
            item = code.op("lambda", attr="", blocks=loop.blocks)
            loop.op, loop.blocks = "apply", ()
            loop.args = [_library("createAcrossCheckpoints"), loop.args[0], item]
        for path in self._paths:
            _use_library(path)
        none = Builder(None)
        rewrite(program, lambda s: [*before.get(s, none).stmts, s, *after.get(s, none).stmts])
        return bool(before)


def _use_library(path: _Path) -> None:
    at_front = path.at_front
    for stmt in path.users:
        if stmt.op in _GROWING:
            stmt.args = [_library("extendPath"), *stmt.args[:: -1 if stmt.op == "cons" else 1]]
        elif stmt.op == "length":
            stmt.args = [_library("pathLength"), *stmt.args]
        else:
            stmt.args = [_library("pathItem"), at_front, *stmt.args]
        stmt.op = "apply"


def _flatten_in(block: Block, path: _Path) -> None:
    code = Builder(block.stmts[0].span if block.stmts else None)
    used = [holder for holder in path.holders if holder in uses(block)]
    flat = {holder: code.apply(_library("pathItems"), path.at_front, holder) for holder in used}
    for stmt in walk(block):
        stmt.args = [flat.get(atom, atom) for atom in stmt.args]
    for inner in blocks_in(block):
        inner.results = [flat.get(atom, atom) for atom in inner.results]
    block.stmts[:0] = code.stmts

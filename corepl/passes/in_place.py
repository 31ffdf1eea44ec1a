"""Lets `set` write in place where a loop never looks at the old sequence again.

The loop works on its own copy, made on the way in and frozen on the way out.
"""

from corepl.core.builder import Builder, rewrite
from corepl.core.graph import FreeVariables
from corepl.core.ir import Atom, Block, Builtin, Global, Stmt, walk
from corepl.passes.carried import Conversions, Thread, User, loops_of, threads_of
from corepl.passes.manager import Compilation

_READERS: dict[str, Atom] = {
    "length": Builtin("bufferLength"),
    "itemAt": Builtin("bufferGet"),
    "get": Global("internal/in_place.mc", "checkedGet"),
}
_OVERWRITTEN = Global("internal/in_place.mc", "overwritten")

# The blocks that lead to a use from the loop's body, each with the position of the next step.
_Route = list[tuple[Block, int]]


def update_in_place(compilation: Compilation) -> bool:
    """Overwrites the sequences that a loop updates and nothing else shares."""
    program = compilation.program
    conversions, threads = Conversions(), []
    for loop in loops_of(program):
        for thread in threads_of(loop, lambda stmt: stmt.op in _READERS, _updated):
            if _is_never_shared(thread) and conversions.add(thread, _thaw, _freeze):
                threads.append(thread)
    changers = {stmt for thread in threads for stmt in thread.changers}
    readers = {stmt for thread in threads for stmt in thread.readers}
    conversions.write(program)

    def replace(stmt: Stmt) -> list[Stmt] | None:
        code = Builder(stmt.span)
        if stmt in changers:
            test, choice = stmt.blocks[0].stmts
            new, old = choice.blocks
            code.stmts += new.stmts
            args = old.stmts[0].args[0], test.args[1], new.results[0]
            code.bind(stmt.results, [code.apply(_OVERWRITTEN, *args)])
        elif stmt in readers:
            code.bind(stmt.results, [code.apply(_READERS[stmt.op], *stmt.args)])
        return code.stmts or None

    rewrite(program, replace)
    return bool(threads)


def _thaw(code: Builder, sequence: Atom) -> Atom:
    return code.op("thaw", sequence)


def _freeze(code: Builder, buffer: Atom) -> Atom:
    return code.op("freeze", buffer)


def _updated(stmt: Stmt) -> Atom | None:
    """`s`, if this is `create n (lam i. if i == index then item else itemAt s i)`."""
    if stmt.op != "create" or [inner.op for inner in stmt.blocks[0].stmts] != ["eqi", "if"]:
        return None
    body = stmt.blocks[0]
    (index,), (test, choice) = body.params, body.stmts
    new, old = choice.blocks
    is_update = (
        test.args[0] is index is not test.args[1]
        and choice.args == test.results
        and choice.results == body.results
        and all(inner.op in ("record", "construct", "sequence") for inner in new.stmts)
        and {index, *test.results}.isdisjoint(FreeVariables().of_block(new))
        and [(s.op, s.args[1:], s.results) for s in old.stmts] == [("itemAt", [index], old.results)]
    )
    return old.stmts[0].args[0] if is_update else None


def _routes(block: Block, route: _Route, found: dict[User, _Route]) -> dict[User, _Route]:
    found[block] = [*route, (block, len(block.stmts))]
    for position, stmt in enumerate(block.stmts):
        found[stmt] = [*route, (block, position)]
        for inner in stmt.blocks:
            _routes(inner, found[stmt], found)
    return found


def _may_follow(use: _Route, last: _Route) -> bool:
    for (block, position), (other_block, other_position) in zip(use, last, strict=False):
        if block is not other_block or position != other_position:
            return block is other_block and position > other_position
    return False


def _is_never_shared(thread: Thread) -> bool:
    """Whether each holder is given away at most once on any path, as its last use."""
    body, free = thread.loop.body, FreeVariables()
    routes = _routes(body, [], {})
    lengths = {stmt.results[0] for stmt in thread.readers if stmt.op == "length"}
    if any(stmt.args[0] not in lengths for stmt in thread.changers):
        return False
    inside_changers = {inner for stmt in thread.changers for inner in walk(stmt.blocks[0])}
    if any(set(thread.holders) & set(free.of(s)) - {_updated(s)} for s in thread.changers):
        return False
    for holder in thread.holders:
        users = [
            user
            for user in routes
            if holder in (user.results if isinstance(user, Block) else user.args)
            and user not in inside_changers
        ]
        givers: list[User] = [stmt for stmt in thread.changers if _updated(stmt) is holder]
        givers += [user for user in users if user in thread.passers]
        for giver in givers:
            others = [routes[user] for user in (*users, *givers) if user is not giver]
            steps = (block.stmts[at : at + 1] for block, at in routes[giver])
            repeated = any(
                stmt.op != "if" and stmt.blocks and holder in free.of_block(stmt.blocks[0])
                for step in steps
                for stmt in step
                if stmt not in thread.changers
            )
            if repeated or any(_may_follow(route, routes[giver]) for route in others):
                return False
    return True

"""A cell that a branch picks from a few, as a mixture does its mean, becomes a number.

    let cell = if z == 0 then a else b in          let which = if z == 0 then 0 else 1 in
    modref cell value                        =>    if which == 0 then modref a value
                                                   else modref b value

The cells then no longer escape, and can be kept in registers.
"""

from corepl.core.builder import NOTHING, Builder, rewrite
from corepl.core.graph import uses
from corepl.core.ir import Atom, Block, Const, Stmt, Var, walk
from corepl.core.types import REF
from corepl.passes.manager import Compilation

_MOST_OPTIONS = 8
_ACCESSES = ("deref", "modref")


def number_choices(compilation: Compilation) -> bool:
    """Replaces by a number each cell that a branch picks from a few."""
    program = compilation.program
    options: dict[Atom, list[Atom]] = {}
    for body in program.bodies():
        users = uses(body)
        for stmt in walk(body):
            for choice in stmt.results if stmt.op == "if" else ():
                if choice.type.kind == REF and all(
                    _accesses(s, choice) for s in users.get(choice, ())
                ):
                    options[choice] = _numbered(stmt, choice, users)

    def replace(stmt: Stmt) -> list[Stmt] | None:
        if stmt.op not in _ACCESSES or not options.get(stmt.args[0]):
            return None
        code = Builder(stmt.span)
        value = _on_the_chosen(code, stmt, options[stmt.args[0]], 0)
        code.bind(stmt.results, [value][: len(stmt.results)])
        return code.stmts

    rewrite(program, replace)
    return any(options.values())


def _accesses(user: Stmt | None, cell: Var) -> bool:
    return user is not None and user.op in _ACCESSES and cell not in user.args[1:]


def _numbered(branch: Stmt, choice: Var, users: dict[Atom, list[Stmt | None]]) -> list[Atom]:
    """Makes the branch give a number, and lists the cells; none if it has to stay as it is."""
    inside = {var: s for block in branch.blocks for s in walk(block) for var in s.results}
    ends: list[tuple[Block, int]] = []
    pending = [(branch, choice)]
    while pending:
        stmt, result = pending.pop()
        index = stmt.results.index(result)
        for block in stmt.blocks:
            given = block.results[index]
            if type(given) is not Var or given not in inside:
                ends.append((block, index))
            elif inside[given].op == "if" and users[given] == [None]:
                pending.append((inside[given], given))
            else:
                return []
    cells = list(dict.fromkeys(block.results[index] for block, index in ends))
    if len(cells) > _MOST_OPTIONS:
        return []
    for block, index in ends:
        block.results[index] = Const(cells.index(block.results[index]))
    return cells


def _on_the_chosen(code: Builder, access: Stmt, cells: list[Atom], first: int) -> Atom:
    def on_first(inner: Builder) -> Atom:
        value = inner.op(access.op, cells[first], *access.args[1:])
        return value if access.results else NOTHING

    if first == len(cells) - 1:
        return on_first(code)
    test = code.op("eqi", access.args[0], Const(first))
    return code.branch(test, on_first, lambda rest: _on_the_chosen(rest, access, cells, first + 1))

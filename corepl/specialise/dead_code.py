"""Removes statements, results, carried values and parameters that nothing observable needs."""

from collections import defaultdict

from corepl.core.effects import UNOBSERVABLE, Effects
from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var


def remove_dead_code(program: Program) -> None:
    bodies = program.bodies()
    live = _live(program, bodies)

    def kept(atoms: list[Atom], binders: list[Var]) -> list[Atom]:
        return [atom for atom, binder in zip(atoms, binders, strict=True) if binder in live]

    blocks = list(bodies)
    for block in blocks:
        block.stmts = [stmt for stmt in block.stmts if stmt in live]
        for stmt in block.stmts:
            if stmt.op == "call":
                stmt.args = kept(stmt.args, stmt.attr.body.params)
            elif stmt.op in ("if", "for"):
                for inner in stmt.blocks:
                    inner.results = kept(inner.results, stmt.results)
                if stmt.op == "for":
                    stmt.args[1:] = kept(stmt.args[1:], stmt.results)
                    body = stmt.blocks[0]
                    body.params[1:] = [param for param in body.params[1:] if param in live]
                stmt.results = [result for result in stmt.results if result in live]
            blocks += stmt.blocks
        if block.stmts and block.stmts[-1].op == "fail":
            block.stmts[-1].results = [atom for atom in block.results if type(atom) is Var]
    for body in bodies:
        body.params = [param for param in body.params if param in live]


def _live(program: Program, bodies: list[Block]) -> set[object]:
    effects = Effects(program)
    needs: defaultdict[object, list[object]] = defaultdict(list)
    pending: list[object] = [atom for body in bodies for atom in body.results]
    blocks: list[tuple[Block, Stmt | None]] = [(body, None) for body in bodies]
    for block, parent in blocks:
        for stmt in block.stmts:
            if effects.of(stmt) & ~UNOBSERVABLE:
                pending.append(stmt)
            _note_needs(stmt, parent, needs)
            for inner in stmt.blocks:
                blocks.append((inner, stmt))
    live: set[object] = set()
    while pending:
        item = pending.pop()
        if item not in live:
            live.add(item)
            pending += needs.get(item, ())
    return live


def _note_needs(stmt: Stmt, parent: Stmt | None, needs: defaultdict[object, list[object]]) -> None:
    """Adds what the statement, and each variable that it binds or passes a value to, needs."""
    for result in stmt.results:
        needs[result].append(stmt)
    needed = needs[stmt] = [parent]
    if stmt.op == "if":
        needed.append(stmt.args[0])
        for inner in stmt.blocks:
            for result, given in zip(stmt.results, inner.results, strict=True):
                needs[result].append(given)
    elif stmt.op == "for":
        needed.append(stmt.args[0])
        body = stmt.blocks[0]
        carried = zip(stmt.results, body.params[1:], stmt.args[1:], body.results, strict=True)
        for result, param, start, end in carried:
            needs[result].append(param)
            needs[param] += result, start, end
    elif stmt.op == "call":
        for param, arg in zip(stmt.attr.body.params, stmt.args, strict=True):
            needs[param].append(arg)
    else:
        needed += stmt.args
        if isinstance(stmt.attr, Function):
            needed += stmt.attr.body.params
        for inner in stmt.blocks:
            needed += inner.results

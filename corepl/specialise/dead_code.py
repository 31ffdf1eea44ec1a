"""Removes statements, results, carried values and parameters that nothing observable needs."""

from corepl.core.effects import UNOBSERVABLE, Effects
from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var


def remove_dead_code(program: Program) -> None:
    bodies = program.bodies()
    live = _live(program, bodies)
    parameters = {body: body.params for body in bodies}

    def kept(atoms: list[Atom], binders: list[Var]) -> list[Atom]:
        return [atom for atom, binder in zip(atoms, binders, strict=True) if binder in live]

    def sweep(block: Block) -> None:
        block.stmts = [stmt for stmt in block.stmts if stmt in live]
        for stmt in block.stmts:
            if stmt.op == "call":
                stmt.args = kept(stmt.args, parameters[stmt.attr.body])
            elif stmt.op in ("if", "for"):
                for inner in stmt.blocks:
                    inner.results = kept(inner.results, stmt.results)
                if stmt.op == "for":
                    stmt.args[1:] = kept(stmt.args[1:], stmt.results)
                    body = stmt.blocks[0]
                    body.params[1:] = [param for param in body.params[1:] if param in live]
                stmt.results = [result for result in stmt.results if result in live]
            for inner in stmt.blocks:
                sweep(inner)
        if block.stmts and block.stmts[-1].op == "fail":
            block.stmts[-1].results = [atom for atom in block.results if type(atom) is Var]

    for body in bodies:
        sweep(body)
        body.params = [param for param in body.params if param in live]


def _live(program: Program, bodies: list[Block]) -> set[object]:
    effects = Effects(program)
    needs: dict[object, list[object]] = {}
    pending: list[object] = []

    def need(user: object, *used: object) -> None:
        needs.setdefault(user, []).extend(used)

    def record(block: Block, parent: Stmt | None) -> None:
        for stmt in block.stmts:
            if effects.of(stmt) & ~UNOBSERVABLE:
                pending.append(stmt)
            for result in stmt.results:
                need(result, stmt)
            need(stmt, parent)
            if stmt.op == "if":
                need(stmt, stmt.args[0])
                for result, *given in zip(
                    stmt.results, *(b.results for b in stmt.blocks), strict=True
                ):
                    need(result, *given)
            elif stmt.op == "for":
                need(stmt, stmt.args[0])
                body = stmt.blocks[0]
                carried = zip(
                    stmt.results, body.params[1:], stmt.args[1:], body.results, strict=True
                )
                for result, param, start, end in carried:
                    need(result, param)
                    need(param, result, start, end)
            elif stmt.op == "call":
                for param, arg in zip(stmt.attr.body.params, stmt.args, strict=True):
                    need(param, arg)
            else:
                if isinstance(stmt.attr, Function):
                    need(stmt, *stmt.attr.body.params)
                need(stmt, *stmt.args, *(atom for inner in stmt.blocks for atom in inner.results))
            for inner in stmt.blocks:
                record(inner, stmt)

    for body in bodies:
        record(body, None)
        pending += body.results
    live: set[object] = set()
    while pending:
        item = pending.pop()
        if item not in live:
            live.add(item)
            pending += needs.get(item, ())
    return live

"""What the specialiser knows of a lambda before it has any arguments."""

from dataclasses import dataclass, field

from corepl.core.graph import FreeVariables, cycles
from corepl.core.ir import Atom, Block, Function, Stmt, Var, walk


@dataclass(eq=False)
class Code:
    name: str
    body: Block
    captures: list[Var]
    is_users: bool = False
    siblings: "dict[Var, Code]" = field(default_factory=dict)
    recursive: bool = False
    unchanging: frozenset[int] = frozenset()  # parameters that every recursive call passes on
    apart: bool = False  # `outlined` in the library
    copies: int = 0
    copied_statements: int = 0


def lambda_code(stmt: Stmt, free: FreeVariables) -> Code:
    body = stmt.blocks[0]
    return Code(stmt.attr or "", body, free.of_block(body), stmt.span is not None)


def function_code(function: Function) -> Code:
    body = function.body
    code = Code(function.name, body, [], is_users=True, apart=function.apart)
    calls = [stmt.args for stmt in walk(body) if stmt.attr is function]
    if calls:
        code.unchanging = _passed_on(body, calls)
    return code


def letrec_codes(stmt: Stmt, free: FreeVariables) -> list[Code]:
    bodies = dict(zip(stmt.results, stmt.blocks, strict=True))
    captures = [var for var in dict.fromkeys(free.of(stmt)) if var not in bodies]
    looping = cycles(bodies, lambda f: [var for var in free.of_block(bodies[f]) if var in bodies])
    group: dict[Var, Code] = {}
    for var, body in bodies.items():
        code = Code(var.name, body, captures, stmt.span is not None, group, var in looping)
        if looping.get(var) == [var]:
            code.unchanging = _unchanging(var, body)
        group[var] = code
    return list(group.values())


def _unchanging(function: Var, body: Block) -> frozenset[int]:
    calls = []
    for stmt in walk(body):
        if function in stmt.args[1:] or any(function in block.results for block in stmt.blocks):
            return frozenset()
        if stmt.args and stmt.args[0] is function:
            calls.append(stmt.args[1:] if stmt.op == "apply" else [])
    return _passed_on(body, calls)


def _passed_on(body: Block, calls: list[list[Atom]]) -> frozenset[int]:
    return frozenset(
        i
        for i, param in enumerate(body.params)
        if all(args[i : i + 1] == [param] for args in calls)
    )

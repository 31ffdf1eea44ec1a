"""What the specialiser knows of a lambda before it has any arguments."""

from dataclasses import dataclass, field

from corepl.core.graph import FreeVariables, cycles
from corepl.core.ir import Block, Stmt, Var, walk


@dataclass(eq=False)
class Code:
    name: str
    body: Block
    captures: list[Var]
    is_users: bool = False
    siblings: "dict[Var, Code]" = field(default_factory=dict)
    recursive: bool = False
    unchanging: frozenset[int] = frozenset()  # parameters that every recursive call passes on
    copies: int = 0
    copied_statements: int = 0


def lambda_code(stmt: Stmt, free: FreeVariables) -> Code:
    body = stmt.blocks[0]
    return Code(stmt.attr or "", body, free.of_block(body), stmt.span is not None)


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
    passed_on = set(range(len(body.params)))
    for stmt in walk(body):
        if function in stmt.args[1:] or any(function in block.results for block in stmt.blocks):
            return frozenset()
        if stmt.args and stmt.args[0] is function:
            given = stmt.args[1:] if stmt.op == "apply" else []
            passed_on &= {
                i for i, (a, p) in enumerate(zip(given, body.params, strict=False)) if a is p
            }
    return frozenset(passed_on)

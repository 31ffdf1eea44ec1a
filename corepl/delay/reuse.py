"""Once a statement has drawn a variable, the code that follows it takes the plain value.

That spares it the cell, and shows which variables are always drawn before their children.
"""

from corepl.core.ir import Atom, Block, Stmt, Var
from corepl.core.types import FLOAT
from corepl.delay.flow import Flow
from corepl.delay.kinds import KNOWN, has_rules, is_prior
from corepl.delay.wiring import EXIT

# Takes a value and gives it plain. Its attr is the statement that needs that.
DRAWING = "copy"


def reuse_draws(flow: Flow) -> bool:
    """Says whether it changed the program, which the flow then no longer describes."""
    wiring, changed = flow.wiring, False
    order = {stmt: number for number, stmt in enumerate(wiring.statements)}

    def is_used_after(var: Var, stmt: Stmt) -> bool:
        return order[wiring.uses[var][-1]] > order[stmt]

    def visit(block: Block, plain: dict[Atom, Atom]) -> None:
        nonlocal changed
        stmts, own = [], []
        for stmt in block.stmts:
            for var in _always_drawn(flow, stmt):
                if var not in plain and is_used_after(var, stmt):
                    plain[var] = value = Var(var.name, var.type)
                    stmts.append(Stmt(DRAWING, [value], [var], stmt, (), stmt.span))
                    own.append(var)
                    changed = True
            stmt.args = [plain.get(arg, arg) for arg in stmt.args]
            stmts.append(stmt)
            for inner in stmt.blocks:
                visit(inner, plain)
        block.stmts, block.results = stmts, [plain.get(atom, atom) for atom in block.results]
        for var in own:
            del plain[var]

    for body in wiring.bodies:
        visit(body, {})
    return changed


def keep_cells_together(flow: Flow) -> bool:
    """Undoes that where the value goes to a place for delayed ones, which would then need tags."""
    wiring, changed = flow.wiring, False
    for block in wiring.exits:
        for stmt in wiring.steps(block):
            operands = block.results if stmt.op == EXIT else stmt.args
            for index, target in enumerate(wiring.targets[stmt]):
                drawing = wiring.definitions.get(operands[index])
                if drawing and drawing.op == DRAWING and flow.sites_at(target):
                    operands[index], changed = drawing.args[0], True
    return changed


def _always_drawn(flow: Flow, stmt: Stmt) -> list[Var]:
    # A prior that is given up later may yet be a conjugate child.
    if stmt not in flow.drawn or stmt not in flow.wiring.opaque or is_prior(stmt):
        return []
    rules = list(flow.cases(stmt)) if has_rules(stmt) else []
    kept = {i for kinds, rule in rules if rule for i in rule.kept if kinds[i] != KNOWN}
    return [
        arg
        for index, arg in enumerate(stmt.args)
        if type(arg) is Var and arg.type.kind == FLOAT and flow.sites_of(arg) and index not in kept
    ]

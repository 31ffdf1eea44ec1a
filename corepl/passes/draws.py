"""What the rewrites of draws have in common."""

from corepl.core.builder import Builder
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES, family_code
from corepl.core.graph import FreeVariables
from corepl.core.ir import DRAWS, Atom, Block, Stmt, Var
from corepl.core.primitives import READ, WEIGHT, WRITE


def is_continuous(stmt: Stmt) -> bool:
    return stmt.op in DRAWS and FAMILIES[stmt.attr].continuous


def inner_blocks(stmt: Stmt) -> list[Block]:
    return [stmt.attr.body] if stmt.op == "call" else list(stmt.blocks)


def bearing_on_weight(block: Block, effects: Effects) -> set[Stmt]:
    """Draws in its other statements are from their posterior already."""
    free, reads_later = FreeVariables(), False
    found: set[Stmt] = set()
    needed: set[Var] = set()
    for stmt in reversed(block.stmts):
        does = effects.of(stmt)
        if does & WEIGHT or (reads_later and does & WRITE) or not needed.isdisjoint(stmt.results):
            found.add(stmt)
            needed.update(free.of(stmt))
            reads_later |= bool(does & READ)
    return found


def family_function(code: Builder, draw: Stmt, name: str) -> Atom:
    return code.op("project", family_code(draw.attr), attr=name)


def checked(draw: Stmt) -> Builder:
    """Begins the code that replaces a draw."""
    code = Builder(draw.span)
    code.apply(family_function(code, draw, "check"), *draw.args)
    return code


def from_choices(code: Builder, draw: Stmt, choose: Atom) -> Atom:
    """A draw's value, made of scalar choices by `choose`; see `internal/choices.mc`."""
    return code.apply(family_function(code, draw, "fromChoices"), choose, *draw.args)

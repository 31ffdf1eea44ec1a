"""What the steps to the normal form all need to know about a program."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from corepl.core.dataflow import Position, destinations
from corepl.core.graph import blocks_in, reached_from, uses
from corepl.core.ir import Atom, Block, Const, Stmt, type_of, walk
from corepl.core.types import Type
from corepl.prune.dependence import Role
from corepl.prune.flow import Flow
from corepl.prune.positions import STRUCTURAL
from corepl.prune.sites.linear import LinearForms
from corepl.specialise.shapes import SHORT


class Outline:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.program = flow, flow.program
        bodies = flow.program.bodies()
        self.stmts = [stmt for body in bodies for stmt in walk(body)]
        self.made_by: dict[Atom, Stmt] = {var: stmt for stmt in self.stmts for var in stmt.results}
        blocks = (block for body in bodies for block in blocks_in(body))
        self.block_of = {stmt: block for block in blocks for stmt in block.stmts}
        self._owners = {block: stmt for stmt in self.stmts for block in stmt.blocks}
        self.users = {atom: users for body in bodies for atom, users in uses(body).items()}
        self.linear = LinearForms(self.made_by)

    def reached(self, stmt: Stmt) -> Iterator[Stmt]:
        return reached_from([stmt], self.program)

    def reenters(self, loop: Stmt) -> bool:
        """Whether its body can run the loop again, with other sites."""
        return loop in reached_from(loop.blocks[0].stmts, self.program)

    def scope_of(self, stmt: Stmt) -> Block:
        """The body of the innermost loop of many steps around it, or else of its function."""
        block = self.block_of[stmt]
        owner = self._owners.get(block)
        count = owner.args[0] if owner and owner.op in ("for", "create") else Const(1)
        return (
            self.scope_of(owner)
            if owner and type(count) is Const and count.value <= SHORT
            else block
        )

    def has_variables(self, stmt: Stmt) -> bool:
        """Whether it makes pruned variables, or takes them from memory."""
        flow = self.flow
        if not stmt.blocks and stmt.op != "call":
            return stmt in flow.sources
        return any(any(map(flow.is_root, inner.results)) for inner in self.reached(stmt))

    @cached_property
    def all_loops(self) -> list[Stmt]:
        """Those that have pruned variables in them."""
        ordinary = (stmt for stmt, role in self.flow.roles.items() if role is Role.ORDINARY)
        return [s for s in ordinary if s.op in ("for", "create") and self.has_variables(s)]

    @cached_property
    def loops(self) -> list[Stmt]:
        """Of those, the ones whose steps have no variable in common, and so might be sites."""
        return [loop for loop in self.all_loops if not self.flow.roots_of(self.flow.free.of(loop))]

    @cached_property
    def stored(self) -> dict[Position, list[Atom]]:
        """What statements put in each position."""
        found: dict[Position, list[Atom]] = defaultdict(list)
        for stmt in self.stmts:
            for atom, position in zip(stmt.args, destinations(stmt), strict=True):
                found[position].append(atom)
        return found

    @cached_property
    def seen_whole(self) -> set[Type]:
        """The flow classes whose form must stay, since other code than ours makes or reads it."""
        foreign = (stmt for stmt in self.stmts if stmt.op not in STRUCTURAL)
        atoms = [*self.program.main.results, *(a for s in foreign for a in (*s.args, *s.results))]
        return {
            inner for type_ in {type_of(a).find() for a in atoms} for inner in type_.reachable()
        }

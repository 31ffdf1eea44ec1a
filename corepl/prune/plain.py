"""Finds the code that sees only data, and so no pruned value, whatever flow classes it shares."""

from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, reached_from
from corepl.core.ir import Atom, Const, Function, Program, Stmt, type_of, walk
from corepl.core.primitives import DRAW
from corepl.prune.positions import LOOKS


class PlainCode:
    """It is left as it is, and its values are lifted where they are passed on to other code."""

    def __init__(self, program: Program, effects: Effects, free: FreeVariables) -> None:
        self._program, self._effects, self._free = program, effects, free
        stmts = [stmt for body in program.bodies() for stmt in walk(body)]
        shared: set[Function] = set()
        while True:
            self.stmts = self._top_level(shared)
            called = {s.attr for s in stmts if s.op == "call" and s not in self.stmts}
            self.functions = {s.attr for s in self.stmts if s.op == "call"}
            if self.functions.isdisjoint(called):
                break
            shared |= self.functions & called
        self.values: set[Atom] = {var for stmt in self.stmts for var in stmt.results}
        for stmt in stmts:
            if stmt.op == "external" or (stmt.op in LOOKS and self.has(stmt.args[0])):
                self.stmts.add(stmt)
                self.values.update(stmt.results)

    def has(self, atom: Atom) -> bool:
        return type(atom) is Const or atom in self.values

    def _top_level(self, shared: set[Function]) -> set[Stmt]:
        """Those that need only each other and call none of the functions, with all inside them."""
        known: set[Atom] = set()
        found: set[Stmt] = set()
        for stmt in self._program.main.stmts:
            if self._effects.of(stmt) & DRAW or not known.issuperset(self._free.of(stmt)):
                continue
            # Lifting a cell would copy it.
            types = (inner for var in stmt.results for inner in type_of(var).reachable())
            inside = list(reached_from([stmt], self._program))
            calls = (s.attr for s in inside if s.op == "call")
            if self._effects.written.isdisjoint(types) and shared.isdisjoint(calls):
                known.update(stmt.results)
                found.update(inside)
        return found

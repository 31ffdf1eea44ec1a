"""Turns refs that do not escape into plain values.

    let r = ref 0 in                          let total = foldl addi 0 xs in
    iter (lam x. modref r (addi (deref r) x)) xs;   =>
    let total = deref r in

A ref escapes if it is stored, returned, joined with another or passed twice in one call. One that
is written while a sequence is made stays too, since `create` carries no values.
"""

from collections.abc import Iterable

from corepl.core.graph import Partition, ends, recursive_functions, tail_calls
from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var, walk
from corepl.core.types import REF
from corepl.passes.manager import Compilation


def promote_cells(compilation: Compilation) -> bool:
    """Replaces by plain variables the refs that do not escape."""
    program = compilation.program
    bodies = program.bodies()
    if all(stmt.op != "ref" for body in bodies for stmt in walk(body)):
        return False
    cells = _Cells(program)
    if not cells.promoted:
        return False
    given_back = {body: cells.in_order(body.params) for body in bodies}
    for body in bodies:
        current: dict[Var, Atom] = {var: var for var in body.params if var in cells.promoted}
        cells.rewrite(body, current, given_back[body])
    return True


def _refs(atoms: Iterable[Atom]) -> list[Var]:
    return [atom for atom in atoms if type(atom) is Var and atom.type.kind == REF]


class _Cells:
    """A ref and the parameters that it is passed to are promoted together or not at all."""

    def __init__(self, program: Program) -> None:
        bodies = program.bodies()
        stmts = [stmt for body in bodies for stmt in walk(body)]
        self._classes: Partition[Var] = Partition()
        for stmt in stmts:
            if stmt.op == "call":
                for param, arg in zip(stmt.attr.body.params, stmt.args, strict=True):
                    if _refs([arg]):
                        self._classes.join(param, *_refs([arg]))
        find = self._classes.find
        self._written = {find(r) for s in stmts if s.op == "modref" for r in _refs(s.args[:1])}
        candidates = [stmt.results[0] for stmt in stmts if stmt.op == "ref"]
        candidates += [param for body in bodies for param in _refs(body.params)]
        self._rank = {find(var): rank for rank, var in enumerate(candidates)}
        self.promoted = set(candidates)
        self._writes: dict[Stmt, list[Var]] = {}

        escaping = [var for body in bodies for var in _refs(body.results)]
        for stmt in stmts:
            escaping += self._escaping(stmt)
        self._demote(escaping)
        while mismatched := self._breaking_tail_calls(program):
            self._demote(mismatched)

    def _demote(self, refs: list[Var]) -> None:
        classes = set(map(self._classes.find, refs))
        self.promoted = {var for var in self.promoted if self._classes.find(var) not in classes}
        self._writes.clear()

    def _escaping(self, stmt: Stmt) -> list[Var]:
        found = [var for block in stmt.blocks for var in _refs(block.results)]
        if stmt.op == "call":
            passed = _refs(stmt.args)
            return [var for var in passed if var not in self.promoted or passed.count(var) > 1]
        if isinstance(stmt.attr, Function):
            found += _refs(stmt.attr.body.params)
        if stmt.blocks and stmt.op not in ("if", "for"):
            found += self._written_by(stmt)
        return found + _refs(stmt.args[1:] if stmt.op in ("deref", "modref") else stmt.args)

    def _breaking_tail_calls(self, program: Program) -> list[Var]:
        """A call stays last only if it gives back just the refs that its caller does."""
        for function, cycle in recursive_functions(program).items():
            own = self.in_order(function.body.params)
            for call in tail_calls(function.body):
                passed = self.in_order(call.args)
                if call.attr in cycle and passed != own:
                    return list(set(own) ^ set(passed)) or own
        return []

    def in_order(self, atoms: Iterable[Atom]) -> list[Var]:
        """The promoted refs among them that are ever written."""
        find = self._classes.find
        refs = [
            a for a in atoms if type(a) is Var and a in self.promoted and find(a) in self._written
        ]
        return sorted(refs, key=lambda var: self._rank[find(var)])

    def _written_by(self, stmt: Stmt) -> list[Var]:
        """The refs from outside the statement that it may write."""
        if not stmt.blocks:
            passed = (
                stmt.args if stmt.op == "call" else stmt.args[:1] if stmt.op == "modref" else []
            )
            return self.in_order(passed)
        if stmt not in self._writes:
            inner = [each for block in stmt.blocks for each in block.stmts]
            made = {each.results[0] for each in inner if each.op == "ref"}
            written = (var for each in inner for var in self._written_by(each) if var not in made)
            self._writes[stmt] = list(dict.fromkeys(written))
        return self._writes[stmt]

    def rewrite(self, block: Block, current: dict[Var, Atom], given_back: list[Var]) -> None:
        """`current` holds each ref's content; the block also gives those of `given_back`."""
        last, stmts = ends(block), []
        for stmt in block.stmts:
            target = stmt.args[0] if stmt.args else None
            if stmt.op == "ref" and stmt.results[0] in self.promoted:
                current[stmt.results[0]] = stmt.args[0]
            elif stmt.op == "modref" and type(target) is Var and target in current:
                current[target] = stmt.args[1]
            elif stmt.op == "deref" and type(target) is Var and target in current:
                stmts.append(Stmt("copy", stmt.results, [current[target]], None, (), stmt.span))
            else:
                is_last_branch = stmt is last and stmt.op == "if"
                self._carry(stmt, current, given_back if is_last_branch else self._written_by(stmt))
                stmts.append(stmt)
        block.stmts = stmts
        block.results = [*block.results, *(current[var] for var in given_back)]

    def _carry(self, stmt: Stmt, current: dict[Var, Atom], written: list[Var]) -> None:
        if stmt.op == "call":
            stmt.args = [current.get(arg, arg) if type(arg) is Var else arg for arg in stmt.args]
        for block in stmt.blocks:
            inside = dict(current)
            if stmt.op == "for":
                stmt.args = [*stmt.args, *(current[var] for var in written)]
                params = [Var(var.name) for var in written]
                block.params = [*block.params, *params]
                inside.update(zip(written, params, strict=True))
            self.rewrite(block, inside, written)
        results = [Var(var.name) for var in written]
        stmt.results = [*stmt.results, *results]
        current.update(zip(written, results, strict=True))

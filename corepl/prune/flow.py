"""Finds where handles flow, and what each statement is to become.

Positions only ever turn from plain into holding handles, until nothing changes. Whichever do, the
rewrite is right: it lifts a plain value that meets handles, and draws a handle that does not.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from corepl.core.dataflow import (
    STORES,
    Position,
    block_destinations,
    copied_items,
    destinations,
    origins,
    part,
    result_positions,
)
from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, callees, components, ends
from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT, WEIGHT
from corepl.core.types import BOOL, BUFFER, INT, SCALARS, SEQUENCE, Type
from corepl.prune.dependence import Dependence, Role
from corepl.prune.endings import last_statements
from corepl.prune.plain import PlainCode
from corepl.prune.positions import SEQUENCE_OPS, STRUCTURAL, Holdings, is_discrete
from corepl.prune.sizes import Sizes

_COLLECTING = frozenset({"cons", "snoc", "concat", "create", "construct", "bufferSet"})

# An Int that depends on more handles than this, or on a longer chain of statements, gets its own.
_FEW_ROOTS, _SHORT_CHAIN = 6, 100
# No table could be over more.
_MOST_ROOTS = 32


class Flow(Dependence):
    """Its roots are handles."""

    def __init__(
        self, program: Program, effects: Effects, sizes: Sizes, sources: set[Stmt]
    ) -> None:
        super().__init__(effects, FreeVariables(), sources)
        self.program, self.sizes = program, sizes
        self.plain = PlainCode(program, effects, self.free)
        self.last = last_statements(program, effects)
        self.handles = Holdings()
        self._eager: set[Stmt] = set()
        self._touching: set[Function] = set()
        self.entries = {
            stmt.attr
            for body in program.bodies()
            for stmt in walk(body)
            if isinstance(stmt.attr, Function) and stmt.op != "call"
        }
        """Functions that give plain values, as the run itself does."""
        groups = components(program.functions(), lambda function: callees(function.body))
        self._functions = [
            function
            for group in groups
            for function in group
            if function not in self.plain.functions
        ]
        size = -1
        while size < (size := len(self.handles) + len(self._eager) + len(self._touching)):
            self._survey()

    def _survey(self) -> None:
        self.start_over()
        self.comes_from: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.weighed: list[tuple[Stmt, Sequence[Position]]] = []
        self.drawn: list[tuple[Stmt, Sequence[Position]]] = []
        self.joined: list[tuple[Stmt, Sequence[Position]]] = []
        """Where several handles meet in one table."""
        self.counted: list[tuple[Stmt, Sequence[Position]]] = []
        """Where an Int that is computed from several handles becomes one."""
        self.collected: list[tuple[Stmt, Sequence[Position]]] = []
        """Where handles go into something that can grow."""
        self._depths: dict[Var, int] = {}
        self.handles.refresh()
        self._touches: dict[Stmt, bool] = {}
        self._weighs_apart = False
        for function in self._functions:
            self._bind(function.body.params, function.body.params)
            if any(map(self.touches, function.body.stmts)):
                self._touching.add(function)
            given = [] if function in self.entries else result_positions(function.body)
            self._block(function.body, given, None)
        self._block(self.program.main, [], None)

    # Questions

    def holds(self, type_: Type) -> bool:
        """Whether there may be handles inside a value of the type."""
        return bool(self.handles.within(type_))

    def touches(self, stmt: Stmt) -> bool:
        """Whether it deals with handles in memory, and so cannot run on plain values."""
        if stmt not in self._touches:
            inner = (s for block in stmt.blocks for s in block.stmts)
            self._touches[stmt] = self.touches_itself(stmt) or any(map(self.touches, inner))
        return self._touches[stmt]

    def touches_itself(self, stmt: Stmt) -> bool:
        if stmt in self.plain.stmts:
            return False
        if stmt.op == "call" and stmt.attr in self._touching:
            return True
        given = [atom for block in stmt.blocks for atom in block.results]
        if any(self.plain.has(a) and self.holds(type_of(a)) for a in (*stmt.args, *given)):
            return True
        types = [type_of(atom) for atom in (*stmt.args, *stmt.results)]
        if stmt.op not in STRUCTURAL:
            return any(map(self.holds, types))
        if stmt.op in SEQUENCE_OPS:
            return any(t.kind in (SEQUENCE, BUFFER) and part(t) in self.handles for t in types)
        if stmt.op in ("if", "for", "call"):
            return False
        return not self.handles.isdisjoint((*destinations(stmt), *origins(stmt)))

    def tabulate_whole(self, loop: Stmt, plates: Sequence[Position]) -> None:
        """Notes that a loop becomes one table over these items, whatever its body does."""
        inside = set(walk(loop.blocks[0]))
        for uses in self.drawn, self.joined, self.counted:
            uses[:] = [use for use in uses if use[0] not in inside]
        if self.effects.of(loop) & WEIGHT:
            self.weighed.append((loop, plates))
        for source in inside & self.sources:
            self.comes_from[source, "parents"] += plates

    # Roles

    def _role(self, stmt: Stmt, roots: tuple[Var, ...], block: Block, index: int) -> Role:
        if stmt in self.sources:
            return Role.SOURCE
        if not roots or len(roots) > _MOST_ROOTS or self.touches(stmt):
            return Role.ORDINARY
        controlled = bool(self.roots_of(stmt.args[:1]))
        if self.is_pure(stmt):
            return self._pure_role(stmt, roots, controlled, block, index)
        if controlled and self.chooses_a_law(stmt):
            return Role.SOURCE
        effects = self.effects.of(stmt)
        one_table = stmt.op == "for" and len(roots) <= 2 and not effects & CHECKPOINT
        whole = controlled or one_table or not stmt.blocks
        if whole and effects & WEIGHT and self.only_weighs(stmt) and not self._weighs_apart:
            return Role.FACTOR
        return Role.ORDINARY

    def _pure_role(
        self,
        stmt: Stmt,
        roots: tuple[Var, ...],
        controlled: bool,
        block: Block,
        index: int,
    ) -> Role:
        discrete = all(map(is_discrete, stmt.results))
        if stmt.op in ("fail", "weighed") or (
            stmt in self._eager and not (stmt.blocks and controlled)
        ):
            return Role.ORDINARY
        if stmt.op == "if" and not controlled and discrete and len(roots) > 1:
            return Role.ORDINARY
        depth = 1 + max(self._depths.get(var, 0) for var in self.free.of(stmt))
        stale = self.is_stale(block, index)
        large = len(roots) > _FEW_ROOTS or depth > _SHORT_CHAIN
        if (stale or large) and discrete and len(stmt.results) == 1 and stmt not in self.last:
            return Role.DERIVED
        if stale or depth > 4 * _SHORT_CHAIN:
            return Role.ORDINARY
        self._depths.update(dict.fromkeys(stmt.results, depth))
        return Role.DEFERRED

    # The survey

    def _block(self, block: Block, given: Sequence[Position | None], owner: Stmt | None) -> None:
        for index, stmt in enumerate(block.stmts):
            roots = self.roots_of(self.free.of(stmt))
            role = self.roles[stmt] = self._role(stmt, roots, block, index)
            if role is Role.ORDINARY:
                self._ordinary(stmt)
            elif role is Role.DEFERRED:
                self.defer(stmt, roots)
            else:
                self._tabulated(stmt, role, roots)
        last = ends(block)
        where = owner or (block.stmts[-1] if block.stmts else Stmt("copy", [], []))
        self._pass(block.results, given or [None] * len(block.results), where, block)
        if not given:
            self._inspect(block.results, where, block)
        elif last is not None and self.roles[last] is Role.ORDINARY and self._may_loop(last):
            # Lifting the result of a tail call would make it grow the stack.
            for origin, position in zip(origins(last), given, strict=True):
                if position in self.handles:
                    self.handles.add(origin)

    def _may_loop(self, stmt: Stmt) -> bool:
        return stmt.op == "if" or (
            stmt.op == "call" and (stmt.attr in self._touching or not self.is_pure(stmt))
        )

    def _tabulated(self, stmt: Stmt, role: Role, roots: tuple[Var, ...]) -> None:
        if len(roots) > 1:
            self.joined.append((stmt, roots))
        if role is Role.FACTOR:
            self.weighed.append((stmt, roots))
            return
        (result,) = stmt.results
        self.roots[result] = (result,)
        if role is Role.DERIVED:
            self._derive(result, result, roots, stmt)
        else:
            chosen = [s for s in walk(Block([], [stmt], [])) if s in self.sources]
            self.comes_from[result] += chosen
            for source in chosen:
                self.comes_from[source, "parents"] += roots

    def _ordinary(self, stmt: Stmt) -> None:
        targets = destinations(stmt)
        if stmt.op == "call" and not self._may_loop(stmt):
            # Code that was put off may call it too, with plain values.
            targets = [None] * len(targets)
        self._pass(stmt.args, targets, stmt, stmt)
        if stmt in self.plain.stmts:
            return
        if stmt.op in _COLLECTING:
            held = (self.handles.within(type_of(atom)) for atom in (*stmt.args, *stmt.results))
            self.collected += [(stmt, parts) for parts in held]
        if stmt.op not in STRUCTURAL:
            self._inspect(stmt.args, stmt, stmt)
        if (copy := copied_items(stmt)) and not self.handles.isdisjoint(copy):
            self.handles.update(copy)
            self.comes_from[copy[1]].append(copy[0])
        apart = self._weighs_apart
        self._weighs_apart |= stmt.op == "weighed"
        for block in stmt.blocks:
            self._bind(block.params, block.params)
            self._block(block, block_destinations(stmt), stmt)
        self._weighs_apart = apart
        self._bind(stmt.results, origins(stmt))

    def _bind(self, variables: Sequence[Var], origins: Sequence[Position | None]) -> None:
        for var, origin in zip(variables, origins, strict=True):
            if origin in self.handles:
                self.roots[var] = (var,)
                self.comes_from[var].append(origin)

    def _pass(
        self,
        atoms: Sequence[Atom],
        targets: Sequence[Position | None],
        stmt: Stmt,
        at: Stmt | Block,
    ) -> None:
        for atom, target in zip(atoms, targets, strict=True):
            if type(atom) is not Var or atom not in self.roots:
                continue
            if target is not None and self.is_root(atom):
                self.handles.add(target)
                self.comes_from[target].append(atom)
            elif at in self.last:
                continue
            elif target is not None and is_discrete(atom):
                self.handles.add(target)
                self._derive(target, atom, self.roots[atom], stmt)
            else:
                self.drawn.append((stmt, self.roots[atom]))
                if (target is not None or stmt.op in STORES) and self._can_hold(atom):
                    self._eager.add(self.deferred[atom])

    def _derive(self, target: Position, value: Var, roots: tuple[Var, ...], stmt: Stmt) -> None:
        self.comes_from[target] += roots
        if len(roots) > 1:
            self.joined.append((stmt, roots))
            if value.type.kind == INT:
                self.counted.append((stmt, roots))

    def _can_hold(self, aggregate: Var) -> bool:
        """Whether it might be built at once, with handles in it."""
        if aggregate.type.kind in SCALARS:
            return False
        stmt = self.deferred[aggregate]
        has_ints = any(inner.kind in (INT, BOOL) for inner in aggregate.type.reachable())
        return has_ints and (stmt.op in STORES or bool(stmt.blocks))

    def _inspect(self, atoms: Sequence[Atom], stmt: Stmt, at: Stmt | Block) -> None:
        """Notes that every handle inside these values is drawn."""
        if at not in self.last:
            held = (atom for atom in atoms if not self.plain.has(atom))
            self.drawn += [(stmt, self.handles.within(type_of(atom))) for atom in held]

"""Writes the program again, with handles in the places that `Flow` found."""

from collections.abc import Sequence
from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.graph import tail_calls
from corepl.core.ir import Atom, Block, Const, Function, Program, Stmt, Var, type_of
from corepl.core.primitives import CHECKPOINT
from corepl.passes.checkpoints import checkpoint_after
from corepl.prune import places
from corepl.prune.conversion import Conversions
from corepl.prune.flow import PURE, Flow, Role
from corepl.prune.library import call, lifted, to_int
from corepl.prune.patterns import pattern_finder
from corepl.prune.pending import Names, Pending
from corepl.prune.places import Place
from corepl.prune.plates import Plates
from corepl.prune.tables import law, law_of_block

# These are safe only after the guards that precede them.
_UNCHECKED = frozenset({"bufferGet", "payload", "slice"})


def rewrite_pruned(program: Program, flow: Flow) -> None:
    shared = _Shared(flow)
    bodies = {function: shared.function_body(function) for function in program.functions()}
    program.main = _BlockWriter(shared, program.main, None).write([])
    for function, body in bodies.items():
        function.body = body


class _Shared(Names):
    def __init__(self, flow: Flow) -> None:
        super().__init__(flow)
        self.plates = Plates(flow)
        self._finder = pattern_finder(flow.program, self.plates)
        self.conversions = Conversions(flow, self.plates.classes)

    def function_body(self, function: Function) -> Block:
        writer = _BlockWriter(self, function.body, None)
        return writer.write([] if function in self.flow.entries else places.result_places(function))

    def patterns(self, code: Builder) -> Atom:
        return code.op("once", attr=self._finder) if self._finder else code.op("sequence")

    def name(self, var: Var) -> Var:
        return self.handle_of[var] if self.flow.is_handle(var) else var


class _BlockWriter:
    """`outer` writes the block around this one, if a plate's weight can wait until after it."""

    def __init__(self, shared: _Shared, block: Block, outer: "_BlockWriter | None") -> None:
        self._shared, self._flow, self._block, self._outer = shared, shared.flow, block, outer
        self._code = Builder(next((s.span for s in reversed(block.stmts) if s.span), None))
        self._pending = Pending(shared, self._code)
        self._unsettled: dict[Var, None] = {}

    def write(self, given: Sequence[Place | None]) -> Block:
        block = self._block
        for stmt in block.stmts:
            self._code.span = stmt.span
            self._statement(stmt)
        is_last = block in self._flow.last
        if given:
            results = [
                self._passed(a, to, is_last) for a, to in zip(block.results, given, strict=True)
            ]
        else:
            results = self._plain(block.results, is_last)
        self._pending.finish()
        self._pending.close()
        own = {*block.params, *(var for stmt in block.stmts for var in stmt.results)}
        if self._outer is not None:
            self._outer._unsettled |= {plate: None for plate in self._unsettled if plate not in own}
            self._unsettled = {plate: None for plate in self._unsettled if plate in own}
        self._settle()
        return Block(list(map(self._shared.name, block.params)), self._code.stmts, results)

    def _settle(self) -> None:
        for plate in self._unsettled:
            call(self._code, "blocks", "settle", plate)
        self._unsettled = {}

    # Values

    def _passed(self, atom: Atom, target: Place | None, is_last: bool) -> Atom:
        """The atom in the form that its destination holds."""
        flow, code = self._flow, self._code
        if type(atom) is Const and flow.holds(atom.type):
            return self._shared.conversions.lifted(code, atom, atom.type)
        if target in flow.handles and type(atom) is Var:
            if flow.is_handle(atom):
                return self._shared.handle_of[atom]
            if self._pending.hidden_roots([atom]) and not is_last:
                return self._pending.derive(atom)
        self._pending.compute([atom], is_last)
        return lifted(code, atom, type_of(atom)) if target in flow.handles else atom

    def _plain(self, atoms: Sequence[Atom], is_last: bool) -> list[Atom]:
        """With no handle left inside."""
        self._pending.compute(atoms, is_last)
        limit, plain = None if is_last else self._shared.limit, []
        for atom in atoms:
            if type(atom) is Var and self._flow.holds(atom.type):
                self._pending.finish()
                atom = self._shared.conversions.drawn(self._code, atom, atom.type, limit)
            plain.append(atom)
        return plain

    def _lift_results(self, variables: Sequence[Var]) -> list[Var]:
        """Binds the variables from plain values, and gives the names that those must have."""
        names = [Var() if self._flow.holds(var.type) else var for var in variables]
        for name, var in zip(names, variables, strict=True):
            if name is not var:
                self._code.bind(
                    [var], [self._shared.conversions.lifted(self._code, name, var.type)]
                )
        return names

    # Statements

    def _statement(self, stmt: Stmt) -> None:
        role, pending = self._flow.roles[stmt], self._pending
        if role is Role.DEFERRED:
            pending.defer(stmt)
        elif role is Role.FACTOR:
            pending.add_factor(stmt)
            self._checkpoint_after(stmt)
        elif role is Role.ORDINARY:
            self._prepare_for(stmt)
            self._ordinary(stmt)
        else:
            handle = self._derived(stmt) if role is Role.DERIVED else self._source(stmt)
            self._code.bind([self._shared.handle_of[stmt.results[0]]], [handle])

    def _checkpoint_after(self, stmt: Stmt) -> None:
        """Stands for those that were dropped from inside the statement."""
        if self._flow.effects.of(stmt) & CHECKPOINT:
            self._pending.finish()
            self._settle()
            self._code.stmts.append(checkpoint_after(stmt))

    def _derived(self, stmt: Stmt) -> Atom:
        def entry(code: Builder) -> Atom:
            code.stmts.append(stmt)
            return to_int(code, stmt.results[0], stmt.results[0].type)

        return self._pending.tabulate("derived", self._flow.free.of(stmt), entry)

    def _source(self, stmt: Stmt) -> Atom:
        used = self._flow.free.of(stmt)
        if self._pending.hidden_roots(used):
            return self._pending.tabulate("child", used, lambda code: law(code, stmt, self._flow))
        self._pending.weigh()
        self._pending.compute(used, is_last=False)
        return call(
            self._code, "handles", "rootWith", self._shared.limit, law(self._code, stmt, self._flow)
        )

    def _prepare_for(self, stmt: Stmt) -> None:
        """Catches up on what must not be overtaken by the statement."""
        effects, nested = self._flow.effects.of(stmt), self._has_handles_within(stmt)
        if effects or nested:
            self._pending.weigh()
        if nested or effects & ~PURE or (stmt.op in _UNCHECKED and self._pending.has_guards()):
            self._pending.check()
        if not self._can_wait_for(stmt):
            self._settle()

    def _has_handles_within(self, stmt: Stmt) -> bool:
        flow = self._flow
        compound = bool(stmt.blocks) or stmt.op == "call"
        return compound and (flow.touches(stmt) or bool(flow.roots_of(flow.free.of(stmt))))

    def _can_wait_for(self, stmt: Stmt) -> bool:
        """Whether a plate's weight can be added after the statement."""
        if stmt in self._shared.plates.loops:
            return True
        tail = stmt is self._block.stmts[-1] and any(tail_calls(Block([], [stmt], [*stmt.results])))
        return not (tail or stmt.op == "weighed" or self._flow.effects.of(stmt) & CHECKPOINT)

    def _ordinary(self, stmt: Stmt) -> None:
        shared, code = self._shared, self._code
        if stmt in shared.plates.makers:
            row = code.function([], lambda inner: law_of_block(inner, stmt.blocks[0], self._flow))
            args = shared.limit, shared.patterns(code), stmt.args[0], row
            code.bind(stmt.results, [call(code, "blocks", "plate", *args)])
        elif stmt in shared.plates.loops:
            self._plate_loop(stmt)
        elif stmt.op == "length" and self._is_plate(stmt.args[0]):
            code.bind(stmt.results, [call(code, "blocks", "plateLength", stmt.args[0])])
        elif stmt.op in ("get", "itemAt") and self._is_plate(stmt.args[0]):
            self._one_site(stmt)
        elif stmt.op in places.STRUCTURAL:
            self._structural(stmt)
        else:
            self._foreign(stmt)

    def _is_plate(self, atom: Atom) -> bool:
        return type(atom) is Var and atom.type.find() in self._shared.plates.classes

    def _plate_loop(self, stmt: Stmt) -> None:
        found = self._shared.plates.loops[stmt]
        self._shared.plates.write(self._code, found, self._shared.limit)
        self._unsettled |= dict.fromkeys(found.plates)
        if any(plate in s.results for s in found.invariants for plate in found.plates):
            self._settle()  # while the plate's name is in scope
        self._checkpoint_after(stmt)

    def _one_site(self, stmt: Stmt) -> None:
        is_last = stmt in self._flow.last
        self._pending.compute(stmt.args, is_last)
        function = "checkedHandleAt" if stmt.op == "get" else "handleAt"
        handle = call(self._code, "blocks", function, Const(is_last), *stmt.args)
        self._code.bind([self._shared.handle_of[stmt.results[0]]], [handle])

    def _inner_blocks(self, stmt: Stmt) -> list[Block]:
        outer = self if self._can_wait_for(stmt) else None
        given = places.block_destinations(stmt)
        return [_BlockWriter(self._shared, block, outer).write(given) for block in stmt.blocks]

    def _structural(self, stmt: Stmt) -> None:
        shared, code, is_last = self._shared, self._code, stmt in self._flow.last
        targets = places.destinations(stmt)
        args = [self._passed(a, to, is_last) for a, to in zip(stmt.args, targets, strict=True)]
        results = list(map(shared.name, stmt.results))
        if stmt.op in places.SEQUENCE_OPS:
            for index, (atom, target) in enumerate(zip(stmt.args, targets, strict=True)):
                if target is None:
                    args[index] = shared.conversions.as_sequence(code, args[index], type_of(atom))
        blocks = self._inner_blocks(stmt)
        makes_plate = stmt.op in places.SEQUENCE_MAKERS and self._is_plate(results[0])
        if makes_plate:
            results = [Var()]
        code.span = stmt.span
        code.stmts.append(replace(stmt, results=results, args=args, blocks=blocks))
        if makes_plate:
            code.bind(stmt.results, [call(code, "blocks", "plateOf", results[0])])

    def _foreign(self, stmt: Stmt) -> None:
        args = self._plain(stmt.args, stmt in self._flow.last)
        written = replace(stmt, args=args, blocks=self._inner_blocks(stmt))
        self._code.stmts.append(written)
        written.results = self._lift_results(stmt.results)

"""Writes the program again, with handles in the positions that `Flow` found."""

from collections.abc import Sequence
from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.dataflow import Position, block_destinations, destinations, result_positions
from corepl.core.graph import tail_calls
from corepl.core.ir import Atom, Block, Const, Function, Stmt, Var, type_of
from corepl.core.primitives import CHECKPOINT
from corepl.passes.checkpoints import checkpoint_after
from corepl.prune.conversion import Drawing, Lifting
from corepl.prune.dependence import Role
from corepl.prune.library import call, lifted, to_int
from corepl.prune.pending import Pending
from corepl.prune.plate_code import PlateWriter
from corepl.prune.plates import Plates
from corepl.prune.positions import READS, SEQUENCE_MAKERS, STRUCTURAL
from corepl.prune.postponed import Names
from corepl.prune.sizes import table_limit
from corepl.prune.tables import law

_ON_PLATES = {
    "cons": "consPlate",
    "snoc": "snocPlate",
    "concat": "concatPlate",
    "slice": "slicePlate",
}


def rewrite_pruned(plates: Plates, may_draw_plates: bool) -> None:
    shared, program = _Shared(plates, may_draw_plates), plates.flow.program
    functions = (f for f in program.functions() if f not in plates.flow.plain.functions)
    bodies = {function: shared.function_body(function) for function in functions}
    writer = _BlockWriter(shared, program.main, None)
    shared.top_level, shared.top_variables = (
        writer.code,
        {v for s in program.main.stmts for v in s.results},
    )
    program.main = writer.write([])
    for function, body in bodies.items():
        function.body = body


class _Shared(Names):
    def __init__(self, plates: Plates, may_draw_plates: bool) -> None:
        super().__init__(plates.flow)
        self.plates, self.flow = plates, plates.flow
        self.limit = Const(float(table_limit(self.flow.sources)))
        self.plate_writer = PlateWriter(plates, self.limit, may_draw_plates)
        self.top_level, self.top_variables = Builder(None), set[Var]()
        self._lifted: dict[Atom, Atom] = {}
        self.lift = Lifting(self.flow, plates.classes)
        self.draw = Drawing(self.flow, plates.classes, self.limit)
        self.draw_last = Drawing(self.flow, plates.classes, None)

    def function_body(self, function: Function) -> Block:
        writer = _BlockWriter(self, function.body, None)
        is_entry = function in self.flow.entries
        return writer.write([] if is_entry else result_positions(function.body))

    def lifted(self, code: Builder, value: Atom) -> Atom:
        """Top-level data is lifted once, however often a loop passes it on."""
        if value not in self.top_variables:
            return self.lift(code, value, type_of(value))
        if value not in self._lifted:
            self._lifted[value] = self.lift(self.top_level, value, type_of(value))
        return self._lifted[value]

    def name(self, var: Var) -> Var:
        return self.stand_in[var] if self.flow.is_root(var) else var


class _BlockWriter:
    """`outer` writes the block around this one, if a plate's weight can wait until after it."""

    def __init__(self, shared: _Shared, block: Block, outer: "_BlockWriter | None") -> None:
        self._shared, self._flow, self._block, self._outer = shared, shared.flow, block, outer
        self.code = Builder(next((s.span for s in reversed(block.stmts) if s.span), None))
        self._pending = Pending(shared, self.code, shared.limit)
        self._unsettled: dict[Var, None] = {}

    def write(self, given: Sequence[Position | None]) -> Block:
        block = self._block
        for stmt in block.stmts:
            self.code.span = stmt.span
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
        own = {*block.params, *(var for stmt in self.code.stmts for var in stmt.results)}
        if self._outer is not None:
            self._outer._unsettled |= {plate: None for plate in self._unsettled if plate not in own}
            self._unsettled = {plate: None for plate in self._unsettled if plate in own}
        self._settle()
        return Block(list(map(self._shared.name, block.params)), self.code.stmts, results)

    def _settle(self) -> None:
        for plate in self._unsettled:
            call(self.code, "blocks", "settle", plate)
        self._unsettled = {}

    # Values

    def _passed(self, atom: Atom, target: Position | None, is_last: bool) -> Atom:
        """The atom in the form that its destination holds."""
        flow, code = self._flow, self.code
        if flow.plain.has(atom) and flow.holds(type_of(atom)):
            self._pending.compute([atom], is_last)
            return self._shared.lifted(code, atom)
        if target in flow.handles and type(atom) is Var:
            if flow.is_root(atom):
                return self._shared.stand_in[atom]
            if self._pending.hidden_roots([atom]) and not is_last:
                return self._pending.derive(atom)
        self._pending.compute([atom], is_last)
        return lifted(code, atom, type_of(atom)) if target in flow.handles else atom

    def _plain(self, atoms: Sequence[Atom], is_last: bool) -> list[Atom]:
        """With no handle left inside."""
        self._pending.compute(atoms, is_last)
        draw, plain = self._shared.draw_last if is_last else self._shared.draw, []
        for atom in atoms:
            if not self._flow.plain.has(atom) and self._flow.holds(type_of(atom)):
                self._pending.finish()
                atom = draw(self.code, atom, type_of(atom))
            plain.append(atom)
        return plain

    def _lift_results(self, variables: Sequence[Var]) -> list[Var]:
        """Binds the variables from plain values, and gives the names that those must have."""
        names = [Var() if self._flow.holds(var.type) else var for var in variables]
        for name, var in zip(names, variables, strict=True):
            if name is not var:
                self.code.bind([var], [self._shared.lift(self.code, name, var.type)])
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
            self.code.bind([self._shared.stand_in[stmt.results[0]]], [handle])

    def _checkpoint_after(self, stmt: Stmt) -> None:
        """Stands for those that were dropped from inside the statement."""
        if self._flow.effects.of(stmt) & CHECKPOINT:
            self._pending.finish()
            self._settle()
            self.code.stmts.append(checkpoint_after(stmt))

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
            self.code, "handles", "rootWith", self._shared.limit, law(self.code, stmt, self._flow)
        )

    def _prepare_for(self, stmt: Stmt) -> None:
        """Catches up on what must not be overtaken by the statement."""
        self._pending.prepare_for(stmt, self._has_handles_within(stmt))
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
        shared, code = self._shared, self.code
        if shared.plates.loops and self._repeats_an_int(stmt):
            items = call(code, "loops", "repeated", stmt.args[0], *stmt.blocks[0].results)
            is_plate = shared.plates.is_plate(stmt.results[0])
            code.bind(
                stmt.results, [call(code, "blocks", "plainPlate", items) if is_plate else items]
            )
        elif stmt in shared.plates.loops:
            self._unsettled |= dict.fromkeys(shared.plate_writer.write(code, stmt))
            self._checkpoint_after(stmt)
        elif stmt in self._flow.plain.stmts:
            self._pending.compute(stmt.args, stmt in self._flow.last)
            code.stmts.append(stmt)
        elif measuring := shared.plate_writer.measured(stmt):
            code.stmts += measuring
        elif stmt.op in READS and self._shared.plates.is_plate(stmt.args[0]):
            self._one_site(stmt)
        elif stmt.op in STRUCTURAL:
            self._structural(stmt)
        else:
            self._foreign(stmt)

    def _repeats_an_int(self, stmt: Stmt) -> bool:
        """As the columns of a constructor's unused fields do, which particles can then share."""
        if stmt.op != "create" or stmt.blocks[0].stmts:
            return False
        (item,), (made,) = stmt.blocks[0].results, stmt.results
        has_its_form = self._shared.plates.is_plate(made) or not self._flow.holds(made.type)
        return type(item) is Const and type(item.value) is int and has_its_form

    def _one_site(self, stmt: Stmt) -> None:
        is_last = stmt in self._flow.last
        self._pending.compute(stmt.args, is_last)
        function = "checkedHandleAt" if stmt.op == "get" else "handleAt"
        handle = call(self.code, "blocks", function, Const(is_last), *stmt.args)
        self.code.bind([self._shared.stand_in[stmt.results[0]]], [handle])

    def _inner_blocks(self, stmt: Stmt) -> list[Block]:
        outer = self if self._can_wait_for(stmt) else None
        given = block_destinations(stmt)
        return [_BlockWriter(self._shared, block, outer).write(given) for block in stmt.blocks]

    def _structural(self, stmt: Stmt) -> None:
        shared, code, is_last = self._shared, self.code, stmt in self._flow.last
        targets = destinations(stmt)
        args = [self._passed(a, to, is_last) for a, to in zip(stmt.args, targets, strict=True)]
        results = list(map(shared.name, stmt.results))
        makes_plate = stmt.op in SEQUENCE_MAKERS and shared.plates.is_plate(stmt.results[0])
        if makes_plate and stmt.op in _ON_PLATES:
            code.bind(results, [call(code, "blocks", _ON_PLATES[stmt.op], *args)])
            return
        if stmt.op == "thaw" and type_of(stmt.args[0]).find() in shared.plates.classes:
            args = [call(code, "blocks", "handlesOf", *args)]
        blocks, results = self._inner_blocks(stmt), [Var()] if makes_plate else results
        code.span = stmt.span
        code.stmts.append(replace(stmt, results=results, args=args, blocks=blocks))
        if makes_plate:
            code.bind(stmt.results, [call(code, "blocks", "plateOf", results[0])])

    def _foreign(self, stmt: Stmt) -> None:
        args = self._plain(stmt.args, stmt in self._flow.last)
        written = replace(stmt, args=args, blocks=self._inner_blocks(stmt))
        self.code.stmts.append(written)
        written.results = self._lift_results(stmt.results)

"""Lowers branches and loops."""

from collections.abc import Callable

from corepl.backend.call_graph import CallGraph
from corepl.backend.heap import Collector, Value
from corepl.backend.layout import DOUBLE, INTEGER
from corepl.backend.statements import ZERO, Statements
from corepl.backend.weighing import (
    Gather,
    affine_weight,
    checks_at_the_ends,
    checks_that_can_wait,
    gathers_under_branches,
)
from corepl.backend.work import count_loop
from corepl.backend.writer import CONTEXT, Operand, Writer, float_literal
from corepl.core.abi import ABI
from corepl.core.ir import Atom, Block, Const, Stmt, type_of, walk
from corepl.core.primitives import FAULT, READ, TAPE, TAPE_OPS, WEIGHT
from corepl.core.types import tuple_type

_LOOPING = frozenset({"for", "create", "call", "weighed"})
_INDEXING = frozenset({"itemAt", "bufferGet", *TAPE_OPS})
# A loop this short, or over a sequence, ends soon enough without asking whether to stop.
_BRIEF = 1_000_000


def has_loops(block: Block) -> bool:
    return any(stmt.op in _LOOPING for stmt in walk(block))


def _has_vector_math(body: Block) -> bool:
    return any(stmt.op == "bitsFloat" for stmt in walk(body))


def _steps_through_items(body: Block) -> bool:
    """Whether each round reads a new item, so that there are no more rounds than fit in memory."""
    stepping: set[Atom] = {body.params[0]}
    for stmt in body.stmts:
        if stmt.op in _INDEXING and stmt.args[-1] in stepping:
            return True
        if stmt.op in ("addi", "subi", "muli") and len(stepping.intersection(stmt.args)) == 1:
            stepping.update(stmt.results)
    return False


class Control(Statements):
    def __init__(self, out: Writer, graph: CallGraph) -> None:
        super().__init__(out)
        self.graph = graph
        # These checks only note a failure, in `_amiss`, and go on.
        self._waiting: set[Stmt] = set()
        self._amiss: list[Operand] = []
        self._gathers: dict[Stmt, Gather] = {}  # by their branches
        self._read_ahead: Stmt | None = None
        self._makers: dict[Atom, Stmt] = {}  # of the variables so far

    def block(self, block: Block) -> Value:
        for stmt in block.stmts:
            self._makers.update(dict.fromkeys(stmt.results, stmt))
            if stmt in self._waiting:
                self._note_failure(stmt)
            elif stmt in self._gathers:
                self._gather_ahead(stmt, self._gathers[stmt])
            elif stmt is not self._read_ahead:
                self.lower(stmt)
        return self.flat(block.results)

    def _gather_ahead(self, branch: Stmt, gather: Gather) -> None:
        """Lowers a branch after its read, which is of the context where the branch skips it."""
        out, read, nowhere = self.out, gather.read, Operand("ptr", "%context")
        container, (sequence, (index,)) = type_of(read.args[0]), map(self.value, read.args)
        item = self.heap.item_pointer(container, sequence, index)
        for test, side in gather.tests:
            item = out.select(self.truth(test), *((nowhere, item) if side else (item, nowhere)))
        self.bind(read.results, out.load(item, self.word_types(read.results), container.find()))
        self._read_ahead = read
        self.lower(branch)
        self._read_ahead = None

    def _note_failure(self, check: Stmt) -> None:
        out = self.out
        if check.op == "get":
            sequence, (index,) = map(self.value, check.args)
            container, fails = type_of(check.args[0]), out.binary("icmp uge", index, sequence[2])
            item = self.heap.item_pointer(container, sequence, index)
            readable = out.select(fails, Operand("ptr", "%context"), item)
            self.bind(
                check.results, out.load(readable, self.word_types(check.results), container.find())
            )
        else:
            test = self.truth(check.args[0])
            then, otherwise = (Operand("i1", str(int(bool(b.stmts)))) for b in check.blocks)
            fails = out.select(test, then, otherwise)
        # A sum, since LLVM would turn an `or` into branches that do not vectorise.
        failures = out.binary("add", out.read(self._amiss)[0], out.cast(fails, INTEGER, "zext"))
        out.assign(self._amiss, [failures])

    def poll(self) -> None:
        """Checks for a full stack, an interrupt, and a particle that need not go on."""
        out = self.out
        if out.module.polls:
            field = out.pointer(Operand("ptr", "%context"), ABI["context.stackLimit"])
            limit = out.let(INTEGER, f"load volatile i64, {field}{out.piece.region('stackLimit')}")
            here = out.address(out.call("ptr", "llvm.frameaddress.p0", Operand("i32", "0")))
            with out.when(out.binary("icmp ult", here, limit), rarely=True):
                out.do(f"call void @halt({CONTEXT}, {out.place(out.span)})")
                out.stop()

    def op_if(self, stmt: Stmt, _: Value) -> Value:
        out = self.out
        results = out.slots(self.word_types(stmt.results))
        labels, after = (out.label(), out.label()), out.label()
        out.branch(self.truth(stmt.args[0]), *labels)
        for label, block in zip(labels, stmt.blocks, strict=True):
            out.start(label)
            out.assign(results, self.block(block))
            out.jump(after)
        out.start(after)
        return out.read(results)

    def op_weighed(self, stmt: Stmt) -> Value:
        out = self.out
        before, depth = out.get("weight", DOUBLE), out.get("weighing")
        out.set("weight", ZERO)
        out.set("weighing", out.binary("add", depth, 1))
        self.block(stmt.blocks[0])
        added = out.get("weight", DOUBLE)
        out.set("weight", before)
        out.set("weighing", depth)
        return [added]

    def _poll_in_loop(self, stmt: Stmt) -> None:
        count, body = stmt.args[0], stmt.blocks[0]
        writes_items = stmt.op == "create" and self.word_types(body.results)
        over_items = writes_items or _steps_through_items(body)
        if has_loops(body) or not (over_items or (type(count) is Const and count.value <= _BRIEF)):
            self.out.span = stmt.span
            self.poll()

    def collector(self, bodies: list[Block]) -> Collector | None:
        return Collector(self.heap) if any(map(self.graph.allocates, bodies)) else None

    def repeat(self, count: Operand, plain: bool, body: Callable[[Operand], None]) -> None:
        with self.out.counting(count, plain) as index:
            body(index)

    def _only_weighs(self, body: Block) -> bool:
        found = self.out.module.effects.of_block(body)
        simple = not has_loops(body) and not self.graph.allocates(body)
        return simple and found & ~(FAULT | READ | TAPE) == WEIGHT

    def op_for(self, stmt: Stmt, count: Value, *initial: Value) -> Value:
        out, start = self.out, [word for value in initial for word in value]
        carried = out.slots(self.word_types(stmt.blocks[0].params[1:]))
        out.assign(carried, start)
        count_loop(out, stmt, count[0])
        if not self._only_weighs(stmt.blocks[0]) or count[0].type != INTEGER:
            self._loop(stmt, count[0], carried)
            return out.read(carried)
        # First with no checks, so that it vectorises; again with them if anything is amiss.
        checked, done = out.label(), out.label()
        out.retry_label = checked
        self._check_ends(stmt.blocks[0], count[0])
        self.add_unchecked(self._sum_of_weights(stmt, count[0], carried))
        out.retry_label = None
        out.jump(done)
        out.start(checked)
        out.assign(carried, start)
        self._loop(stmt, count[0], carried, plain=True)
        out.jump(done)
        out.start(done)
        return out.read(carried)

    def _check_ends(self, body: Block, count: Operand) -> None:
        out, checks = self.out, checks_at_the_ends(body)
        if any(check.op == "get" for check in checks):
            with out.when(out.binary("icmp sgt", count, 0)):
                for index in Operand(INTEGER, "0"), out.binary("sub", count, 1):
                    self.bind(body.params[:1], [index])
                    self.block(Block([], checks, []))

    def _sum_of_weights(self, stmt: Stmt, count: Operand, carried: list[Operand]) -> Operand:
        out, affine = self.out, affine_weight(stmt.blocks[0])
        sums = self.weight_sums = self.new_sums()
        self.float_flags = "" if carried else "contract"
        self.retries_on_nan = not carried
        self.weight_terms = {affine.weight: affine.term} if affine else {}
        self._waiting = (
            set() if self.in_lanes else checks_that_can_wait(stmt.blocks[0], self._makers)
        )
        self._amiss = out.variables([Operand(INTEGER, "0")])
        self._loop(stmt, count, carried)
        self.float_flags, self.weight_sums, self.weight_terms = "", None, {}
        self._waiting, self.retries_on_nan = set(), False
        with out.when(out.binary("icmp ne", out.read(self._amiss)[0], 0), rarely=True):
            out.stop(f"br label %{out.retry_label}")
        total, *others = out.read(sums)
        for other in others:
            total = out.binary("fadd", total, other)
        if affine:
            steps = out.select(out.binary("icmp sgt", count, 0), count, Operand(INTEGER, "0"))
            steps = out.cast(steps, DOUBLE, "sitofp")
            scaled = out.binary("fmul", total, float_literal(affine.scale))
            shift = out.binary("fmul", steps, float_literal(affine.shift))
            total = out.binary("fadd", scaled, shift)
        return total

    def new_sums(self) -> list[Operand]:
        return self.out.variables([ZERO])

    def add_unchecked(self, amount: Operand) -> None:
        out = self.out
        weight = out.binary("fadd", out.get("weight", DOUBLE), amount)
        with out.when(self.is_not_finite(weight), rarely=True):
            out.stop(f"br label %{out.retry_label}")
        out.set("weight", weight)

    def carry(self, slots: list[Operand], values: Value, count: Operand) -> None:
        self.out.assign(slots, values)

    def _loop(
        self, stmt: Stmt, count: Operand, carried: list[Operand], plain: bool = False
    ) -> None:
        body = stmt.blocks[0]
        collector = self.collector([body])

        def iteration(index: Operand) -> None:
            self._poll_in_loop(stmt)
            self.bind(body.params, [index, *self.out.read(carried)])
            self.carry(carried, self.block(body), count)
            if collector:
                collector.keep_variables(carried, tuple_type(var.type for var in stmt.results))

        plain = plain or has_loops(body)
        if plain or not (self.out.module.counts_work and _has_vector_math(body)):
            self.repeat(count, plain, iteration)
            return
        self._gathers = {} if self.in_lanes else gathers_under_branches(body)
        with self.out.counting(count, masked=True) as index:
            iteration(index)
        self._gathers = {}

    def op_create(self, stmt: Stmt, count: Value) -> Value:
        body, container = stmt.blocks[0], stmt.results[0].type
        count_loop(self.out, stmt, count[0])
        sequence = self.heap.new_sequence(container, count[0])
        collector = self.collector([body])

        def iteration(index: Operand) -> None:
            self._poll_in_loop(stmt)
            self.bind(body.params, [index])
            self.heap.write(container, sequence, index, self.block(body))
            if collector:
                collector.keep_items(container, sequence, self.out.binary("add", index, 1))

        self.repeat(count[0], has_loops(body), iteration)
        return sequence

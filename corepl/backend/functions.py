"""Lowers branches, loops and calls.

Functions that reach each other by tail calls become one LLVM function in which those calls are
jumps, so no tail call grows the stack without bound.
"""

from collections.abc import Sequence

from corepl.backend.heap import Collector, Value
from corepl.backend.layout import DOUBLE, INTEGER, Layouts
from corepl.backend.statements import ZERO, Statements
from corepl.backend.writer import CONTEXT, Module, Operand, Writer, integer
from corepl.core.abi import ABI
from corepl.core.graph import callees, components, recursive_functions, tail_calls
from corepl.core.ir import Atom, Block, Const, Function, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import FAULT, READ, WEIGHT
from corepl.core.types import RECORD, Type
from corepl.core.values import tuple_labels

_ALLOCATING = frozenset(
    {"sequence", "create", "cons", "snoc", "concat", "ref", "thaw", "freeze", "host", "pureHost"}
)
_LOOPING = frozenset({"for", "create", "call", "weighed"})
# A loop this short, or over a sequence, ends soon enough without asking whether to stop.
_BRIEF = 1_000_000


class CallGraph:
    def __init__(self, program: Program, layouts: Layouts) -> None:
        self._layouts = layouts
        functions = program.functions()
        self.recursive = recursive_functions(program)
        self.groups = components(functions, lambda f: [call.attr for call in tail_calls(f.body)])
        self.group_of = {function: group for group in self.groups for function in group}
        self.names = {group[0]: f"@f{index}" for index, group in enumerate(self.groups)}
        self._allocating: set[Function] = set()
        for component in components(functions, lambda function: callees(function.body)):
            if any(self.allocates(function.body) for function in component):
                self._allocating.update(component)

    def allocates(self, block: Block) -> bool:
        return any(
            stmt.op in _ALLOCATING
            or (stmt.op == "call" and stmt.attr in self._allocating)
            or (stmt.op == "construct" and self._layouts.is_boxed(stmt.results[0].type))
            for stmt in walk(block)
        )


def _tuple_type(variables: list[Var]) -> Type:
    labels = tuple_labels(len(variables))
    return Type(RECORD, {label: var.type for label, var in zip(labels, variables, strict=True)})


def struct_of(types: Sequence[str]) -> str:
    return "{" + ", ".join(types) + "}"


class Functions(Statements):
    def __init__(self, module: Module, graph: CallGraph) -> None:
        super().__init__(Writer(module))
        self.graph = graph
        self._lengths: set[Atom] = set()
        self._jumps: set[Stmt] = set()
        self._entries: dict[Function, tuple[str, str, list[Operand]]] = {}

    def block(self, block: Block) -> Value:
        for stmt in block.stmts:
            if stmt.op == "length":
                self._lengths.add(stmt.results[0])
            self.lower(stmt)
        return self.flat(block.results)

    def result_types(self, block: Block) -> list[str]:
        return [word for atom in block.results for word in self.layouts.words(type_of(atom))]

    def poll(self) -> None:
        """Checks for a full stack, an interrupt, and a particle that need not go on."""
        out = self.out
        if out.module.polls:
            field = out.pointer(Operand("ptr", "%context"), ABI["context.stackLimit"])
            limit = out.let(INTEGER, f"load volatile i64, {field}{out.module.region('stackLimit')}")
            here = out.address(out.call("ptr", "llvm.frameaddress.p0", Operand("i32", "0")))
            with out.when(out.binary("icmp ult", here, limit), rarely=True):
                out.do(f"call void @halt({CONTEXT}, i64 {out.module.place(out.span)})")
                out.stop()

    # Branches and loops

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
        count = stmt.args[0]
        short = count.value <= _BRIEF if type(count) is Const else count in self._lengths
        if not short or any(inner.op in _LOOPING for inner in walk(stmt.blocks[0])):
            self.out.span = stmt.span
            self.poll()

    def _collector(self, body: Block) -> Collector | None:
        return Collector(self.heap) if self.graph.allocates(body) else None

    def _only_weighs(self, body: Block) -> bool:
        return (
            self.out.module.effects.of_block(body) | FAULT | READ == WEIGHT | FAULT | READ
            and not any(stmt.op in _LOOPING for stmt in walk(body))
            and not self.graph.allocates(body)
        )

    def op_for(self, stmt: Stmt, count: Value, *initial: Value) -> Value:
        out, start = self.out, [word for value in initial for word in value]
        carried = out.variables(start)
        if not self._only_weighs(stmt.blocks[0]):
            self._loop(stmt, count[0], carried)
            return out.read(carried)
        # First with no checks, so that it vectorises; again with them if anything is amiss.
        checked, done = out.label(), out.label()
        total = self.weight_sum = out.variables([ZERO])
        out.retry_label, self.float_flags = checked, "" if carried else "contract"
        self._loop(stmt, count[0], carried)
        out.retry_label, self.float_flags, self.weight_sum = None, "", None
        weight = out.binary("fadd", out.get("weight", DOUBLE), out.read(total)[0])
        with out.when(self.is_not_finite(weight), rarely=True):
            out.stop(f"br label %{checked}")
        out.set("weight", weight)
        out.jump(done)
        out.start(checked)
        out.assign(carried, start)
        self._loop(stmt, count[0], carried, plain=True)
        out.jump(done)
        out.start(done)
        return out.read(carried)

    def _loop(
        self, stmt: Stmt, count: Operand, carried: list[Operand], plain: bool = False
    ) -> None:
        out, body = self.out, stmt.blocks[0]
        collector = self._collector(body)
        plain = plain or any(inner.op in _LOOPING for inner in walk(body))
        with out.counting(count, plain) as index:
            self._poll_in_loop(stmt)
            self.bind(body.params, [index, *out.read(carried)])
            out.assign(carried, self.block(body))
            if collector:
                collector.keep_variables(carried, _tuple_type(stmt.results))

    def op_create(self, stmt: Stmt, count: Value) -> Value:
        out, body, container = self.out, stmt.blocks[0], stmt.results[0].type
        sequence = self.heap.new_sequence(container, count[0])
        collector = self._collector(body)
        with out.counting(count[0], any(inner.op in _LOOPING for inner in walk(body))) as index:
            if any(inner.op in _LOOPING for inner in walk(body)):
                self._poll_in_loop(stmt)
            self.bind(body.params, [index])
            self.heap.write(container, sequence, index, self.block(body))
            if collector:
                collector.keep_items(container, sequence, out.binary("add", index, 1))
        return sequence

    # Calls

    def _shared_parameters(self, group: list[Function]) -> list[str]:
        """Room for the arguments of any one of the group."""
        lists = [self.word_types(function.body.params) for function in group]
        return [t for t in (INTEGER, DOUBLE) for _ in range(max(types.count(t) for types in lists))]

    def _positions(self, function: Function) -> list[int]:
        shared = self._shared_parameters(self.graph.group_of[function])
        free = {t: iter([i for i, s in enumerate(shared) if s == t]) for t in (INTEGER, DOUBLE)}
        return [next(free[word_type]) for word_type in self.word_types(function.body.params)]

    def call(self, function: Function, args: Value) -> Value:
        out, group = self.out, self.graph.group_of[function]
        shared = [Operand(word_type, "poison") for word_type in self._shared_parameters(group)]
        for position, arg in zip(self._positions(function), args, strict=True):
            shared[position] = arg
        if len(group) > 1:
            shared.append(integer(group.index(function)))
        types = self.result_types(function.body)
        operands = ", ".join([CONTEXT, *map(str, shared)])
        result = out.let(
            struct_of(types),
            f"call fastcc {struct_of(types)} {self.graph.names[group[0]]}({operands})",
        )
        return [out.let(t, f"extractvalue {result}, {i}") for i, t in enumerate(types)]

    def op_call(self, stmt: Stmt, *args: Value) -> Value:
        words = [word for value in args for word in value]
        if stmt not in self._jumps:
            return self.call(stmt.attr, words)
        _, again, parameters = self._entries[stmt.attr]
        self.out.assign(parameters, words)
        self.out.stop(f"br label %{again}")
        return [Operand(word_type, "poison") for word_type in self.word_types(stmt.results)]

    def op_addressOf(self, stmt: Stmt, *_: Value) -> Value:
        name = self.graph.names[self.graph.group_of[stmt.attr][0]]
        return [Operand(INTEGER, f"ptrtoint (ptr {name}.entry to i64)")]

    op_particleCode = op_addressOf

    def define(self, group: list[Function]) -> None:
        out = self.out
        shared = [Operand(t, out.name()) for t in self._shared_parameters(group)]
        self._jumps = {c for f in group for c in tail_calls(f.body) if c.attr in group}
        first = next((s.span for f in group for s in walk(f.body) if s.op == "call"), None)
        out.span = first
        if any(
            s.op == "call" and s not in self._jumps and s.attr in self.graph.recursive.get(f, ())
            for f in group
            for s in walk(f.body)
        ):
            self.poll()
        collects = self._jumps and any(self.graph.allocates(f.body) for f in group)
        collector = Collector(self.heap) if collects else None
        for function in group:
            parameters = out.variables([shared[position] for position in self._positions(function)])
            self._entries[function] = (out.label(), out.label(), parameters)
        cases = " ".join(f"i64 {i}, label %{self._entries[f][0]}" for i, f in enumerate(group))
        selector = "%which" if len(group) > 1 else "0"
        out.do(f"switch i64 {selector}, label %{self._entries[group[0]][0]} [{cases}]")
        result_type = struct_of(self.result_types(group[0].body))
        for function in group:
            entry, again, parameters = self._entries[function]
            out.start(again)
            out.span = first
            if any(stmt.span for stmt in self._jumps):
                self.poll()
            if collector:
                collector.keep_variables(parameters, _tuple_type(function.body.params))
            out.jump(entry)
            out.start(entry)
            self.bind(function.body.params, out.read(parameters))
            result = Operand(result_type, "poison")
            for index, word in enumerate(self.block(function.body)):
                result = out.let(result_type, f"insertvalue {result}, {word}, {index}")
            out.do(f"ret {result}")
        attributes = "nounwind noinline" if any(f.apart for f in group) else "nounwind"
        header = ", ".join([CONTEXT, *map(str, shared), *["i64 %which"] * (len(group) > 1)])
        out.finish(
            f"define internal fastcc {result_type} {self.graph.names[group[0]]}({header}) {attributes}"
        )

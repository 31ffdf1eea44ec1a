"""Which words are vectors, and which functions run lane by lane."""

from collections.abc import Hashable, Iterator
from itertools import zip_longest

from corepl.backend.call_graph import CallGraph
from corepl.backend.writer import Module
from corepl.core.abi import LANES
from corepl.core.dataflow import part
from corepl.core.graph import tail_calls
from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import DRAW, FAULT
from corepl.core.types import BUFFER, ITEM, RECORD, REF, SEQUENCE, VARIANT, Type
from corepl.passes.variation import Variation


class Declined(Exception):
    """Raised when the program cannot run in lanes."""


def wide(word_type: str) -> str:
    return word_type if is_wide(word_type) else f"<{LANES} x {word_type}>"


def is_wide(word_type: str) -> bool:
    return word_type[0] == "<"


def _lockstep_flows(program: Program) -> Iterator[tuple[Hashable, Hashable]]:
    """What varies only because lanes share a loop while each goes its own way."""
    for body in program.bodies():
        for stmt in walk(body):
            if stmt.op == "for":
                yield from ((stmt.args[0], param) for param in stmt.blocks[0].params[1:])
    for function in program.functions():
        repeats = [call for call in tail_calls(function.body) if call.attr is function]
        tests = [stmt.args[0] for stmt in walk(function.body) if stmt.op == "if"]
        for index, param in enumerate(function.body.params):
            if len({call.args[index] for call in repeats}) > 1:
                yield from ((test, param) for test in tests)


def _model_alone(program: Program, launch: Stmt) -> Program:
    """The part of the program that particles run.

    What precedes it is the same for them all, even if it draws.
    """
    return Program(Block([], [launch], []), program.library)


def may_suit_lanes(program: Program, launch: Stmt) -> bool:
    ops = {stmt.op for body in _model_alone(program, launch).bodies() for stmt in walk(body)}
    return "randomBits" in ops and ops.isdisjoint(("oneByOne", "callAddress"))


class Forms:
    """Which words are vectors in the model that one `particleCode` launches.

    `math` names the module's vector functions.
    """

    def __init__(
        self, whole: Program, launch: Stmt, module: Module, graph: CallGraph, math: dict[str, str]
    ) -> None:
        program = _model_alone(whole, launch)
        self.program, self.module, self.graph, self.math = program, module, graph, math
        self.variation = Variation(program, also=_lockstep_flows(program))
        self._check_setup(whole, launch.attr)

    def _reached_by_calls(self, bodies: list[Block]) -> list[Block]:
        for body in bodies:
            for stmt in walk(body):
                if stmt.op == "call" and stmt.attr.body not in bodies:
                    bodies.append(stmt.attr.body)
        return bodies

    def _made_in(self, bodies: list[Block]) -> set[Type]:
        """The flow classes of the objects that these blocks, or their callees, put on the heap."""
        return {
            result.type.find()
            for body in self._reached_by_calls(bodies)
            for stmt in walk(body)
            if not stmt.blocks or stmt.op == "create"
            if stmt.op != "call" and self.graph.allocates(Block([], [stmt], []))
            for result in stmt.results
        }

    def _check_setup(self, whole: Program, step: Function) -> None:
        """Declines if an object that would hold vectors is made outside these particles.

        There it gets the ordinary layout.
        """
        stmts = [stmt for body in whole.bodies() for stmt in walk(body)]
        others = (s.attr for s in stmts if s.op in ("once", "particleCode") and s.attr is not step)
        made = self._made_in([whole.main, *(function.body for function in others)])
        made.update(t for s in stmts if s.op == "external" for t in s.results[0].type.reachable())
        own = [stmt for body in self.program.bodies() for stmt in walk(body)]
        used = {type_of(atom).find() for stmt in own for atom in (*stmt.args, *stmt.results)}
        if any(map(self.has_lanes, made & {t for outer in used for t in outer.reachable()})):
            raise Declined

    def made_by(self, function: Function) -> set[Type]:
        return self._made_in([function.body])

    def gives_what_it_makes(self, function: Function) -> bool:
        given = {inner for atom in function.body.results for inner in type_of(atom).reachable()}
        return not given.isdisjoint(self.made_by(function))

    def varies(self, item: Hashable) -> bool:
        return self.variation.varies(item)

    def is_on_heap(self, type_: Type) -> bool:
        boxed = type_.kind == VARIANT and self.module.layouts.is_boxed(type_)
        return boxed or type_.kind in (SEQUENCE, REF, BUFFER)

    def has_lanes(self, type_: Type) -> bool:
        """Whether an object of this class on the heap holds vectors."""
        return self.is_on_heap(type_) and any(
            is_wide(word)
            for key, inner in type_.parts.items()
            for word in self.words(inner, self.varies(part(type_, key)))
        )

    def reaches_lanes(self, type_: Type) -> bool:
        return any(map(self.has_lanes, type_.reachable()))

    def of(self, atom: Atom) -> list[str]:
        return self.words(type_of(atom), type(atom) is Var and self.varies(atom))

    def of_items(self, container: Type) -> list[str]:
        return self.words(container.parts[ITEM], self.varies(part(container)))

    def words(self, type_: Type, varies: bool) -> list[str]:
        layouts = self.module.layouts
        plain = layouts.words(type_)
        if varies:
            return list(map(wide, plain))
        if type_.kind == RECORD:
            return [
                word
                for label, field in layouts.fields(type_)
                for word in self.words(field, self.varies(part(type_, label)))
            ]
        if type_.kind == VARIANT and not layouts.is_boxed(type_):
            cases = [self.words(p, self.varies(part(type_, c))) for c, p in type_.parts.items()]
            widened = [any(map(is_wide, column)) for column in zip_longest(*cases, fillvalue="i64")]
            return [
                plain[0],
                *(wide(w) if v else w for w, v in zip(plain[1:], widened, strict=True)),
            ]
        return list(plain)

    def masked_jumps(self, function: Function) -> list[Stmt]:
        """The function's tail calls within its group that only some lanes may make."""
        group = self.graph.group_of[function]
        return [
            call
            for stmt in walk(function.body)
            if stmt.op == "if" and self.varies(stmt.args[0])
            for call in tail_calls(function.body)
            if call.attr in group and any(call in walk(block) for block in stmt.blocks)
        ]

    def _may_end_by_overflow(self, function: Function) -> bool:
        """Code for one particle would then unwind, and take the other lanes with it."""
        bodies = self._reached_by_calls([function.body])
        return any(stmt.op == "suspect" and stmt.attr for body in bodies for stmt in walk(body))

    def runs_lane_by_lane(self, function: Function) -> bool:
        """Whether a function runs one lane at a time.

        Rare paths do, and recursions that would leave most lanes idle.
        """
        group, cycle = self.graph.group_of[function], self.graph.recursive.get(function, [])
        stacks = any(
            stmt.op == "call" and stmt.attr in cycle and stmt not in set(tail_calls(member.body))
            for member in cycle
            for stmt in walk(member.body)
        )
        tangled = len(group) > 1 and any(map(self.masked_jumps, group))
        diverges = tangled or ((stacks or len(cycle) > len(group)) and self.varies(function.body))
        possible = (
            not self.module.effects.of_function(function) & ~(DRAW | FAULT)
            and not self._may_end_by_overflow(function)
            and not any(self.reaches_lanes(param.type) for param in function.body.params)
            and not any(self.module.layouts.has_pointers(type_of(r)) for r in function.body.results)
        )
        if diverges and not possible:
            raise Declined
        return possible and (diverges or function.apart)

"""Where values go in closed Core.

A *position* is a variable, or one part of every aggregate in a flow class, such as the items of
some sequences. Positions that must hold their values in the same way are one.
"""

from collections import defaultdict
from collections.abc import Hashable

from corepl.core.graph import Partition, callees
from corepl.core.ir import Atom, Block, Const, Function, Program, Stmt, Var, type_of
from corepl.core.types import BUFFER, ITEM, RECORD, REF, SCALARS, VARIANT, Type
from corepl.core.values import Node

Position = Hashable
# Where an operand goes if it is not stored: its top is read, or all of it is.
TOP, WHOLE = "top", "whole"
# The op of the statement that stands for a block's end.
EXIT = "exit"

_ON_ITEMS = frozenset({"get", "itemAt", "deref", "bufferGet"})
READING = frozenset({*_ON_ITEMS, "project", "payload"})
_ON_CONTAINERS = frozenset({"is", "length", "bufferLength", "slice", "concat", "sameRef"})
_LARGE_CONSTANT = 64


def node_keys(node: Node) -> list[Hashable]:
    """The key in its type of each part."""
    if node.kind == RECORD:
        return list(node.tag)
    return [node.tag if node.kind == VARIANT else ITEM] * len(node.parts)


class Wiring:
    def __init__(self, program: Program) -> None:
        self.bodies = program.bodies()
        self.statements: list[Stmt] = []
        self.exits: dict[Block, Stmt] = {}
        self.targets: dict[Stmt, list[Position]] = {}
        """Where each operand goes."""
        self.opaque: set[Stmt] = set()
        """Statements that take and give only plain values, however deep."""
        self.births: dict[Var, int] = {}
        self.definitions: dict[Atom, Stmt] = {}
        self.uses: dict[Atom, list[Stmt]] = defaultdict(list)
        self.repeated: set[Stmt] = set()
        """Those that one run may pass more than once."""
        self.owners: dict[Block, Stmt] = {}
        self._homes: dict[Stmt, Block] = {}
        self._same: Partition[Position] = Partition()
        self._made: list[Position] = []
        self._fixed: list[Position] = []

        called = {function.body for body in self.bodies for function in callees(body)}
        self.entries = [body for body in self.bodies if body not in called]
        """The bodies that no `call` leads to, such as the model of an `infer`."""
        for body in self.bodies:
            is_entry = body not in called
            results: list[Position] = [
                WHOLE if is_entry else (body, i) for i in range(len(body.results))
            ]
            self._block(body, results, None, not is_entry)
            for param in body.params if is_entry else ():
                self._made.append(param)
                self._fixed += self._raw_parts(param.type)

        find = self._same.find
        self.made = set(map(find, self._made))
        """Positions that get a plain value."""
        self.fixed = set(map(find, self._fixed))
        """Positions that must hold one."""
        self.edges: dict[Position, list[Position]] = defaultdict(list)
        for stmt, targets in self.targets.items():
            targets[:] = map(find, targets)
            for arg, target in zip(stmt.args, targets, strict=True):
                if target not in (TOP, WHOLE):
                    self.edges[find(arg)].append(target)
        self._inside: dict[Type, list[Position]] = {}

    def of(self, atom: Atom) -> Position:
        return self._same.find(atom)

    def part(self, type_: Type, key: Hashable = ITEM) -> Position:
        return self._same.find((type_.find(), key))

    def inside(self, type_: Type) -> list[Position]:
        """Every position within a value of the type."""
        type_ = type_.find()
        if type_ not in self._inside:
            self._inside[type_] = list(map(self._same.find, self._raw_parts(type_)))
        return self._inside[type_]

    def steps(self, block: Block) -> list[Stmt]:
        """Its statements, then its exit."""
        return [*block.stmts, self.exits[block]]

    def around(self, stmt: Stmt) -> list[Block]:
        """The blocks that it is in, innermost first."""
        blocks = [self._homes[stmt]]
        while blocks[-1] in self.owners:
            blocks.append(self._homes[self.owners[blocks[-1]]])
        return blocks

    def _raw_parts(self, type_: Type) -> list[Position]:
        if type_.kind in SCALARS:
            return []
        return [(inner, key) for inner in type_.reachable() for key in inner.parts]

    def _block(
        self, block: Block, targets: list[Position], owner: Stmt | None, repeats: bool
    ) -> None:
        for param in block.params:
            self.births[param] = len(self.births)
        for stmt in block.stmts:
            self._add(stmt, self._wire(stmt, repeats), repeats)
            for result in stmt.results:
                self.births[result] = len(self.births)
        fails = bool(block.stmts) and block.stmts[-1].op == "fail"
        last = owner or (block.stmts[-1] if block.stmts else None)
        given = [] if fails else list(block.results)
        self.exits[block] = Stmt(EXIT, [], given, None, (), last.span if last else None)
        self._add(self.exits[block], [] if fails else list(targets), repeats)
        self._homes.update(dict.fromkeys(self.steps(block), block))
        if owner:
            self.owners[block] = owner

    def _add(self, stmt: Stmt, targets: list[Position], repeats: bool) -> None:
        self.statements.append(stmt)
        self.targets[stmt] = targets
        self.definitions.update(dict.fromkeys(stmt.results, stmt))
        if repeats:
            self.repeated.add(stmt)
        for arg, target in zip(stmt.args, targets, strict=True):
            self.uses[arg].append(stmt)
            if type(arg) is Const:
                self._made.append(arg)
                self._constant(arg.value, arg.type)
            elif target == WHOLE:
                self._fix_cells(type_of(arg))

    def _constant(self, value: object, type_: Type) -> None:
        if type(value) is not Node:
            return
        if value.size > _LARGE_CONSTANT:
            self._made += self._raw_parts(type_)
            return
        for key, part in zip(node_keys(value), value.parts, strict=True):
            self._made.append((type_.find(), key))
            self._constant(part, type_.parts[key])

    def _fix_cells(self, type_: Type) -> None:
        """A cell cannot be copied into another form, as it may be shared."""
        if type_.kind not in SCALARS:
            for inner in type_.reachable():
                if inner.kind in (REF, BUFFER):
                    self._fixed += self._raw_parts(inner)

    def _wire(self, stmt: Stmt, repeats: bool) -> list[Position]:
        op, args, results, join = stmt.op, stmt.args, stmt.results, self._same.join

        def part(atom: Atom, key: Hashable = ITEM) -> Position:
            return (type_of(atom).find(), key)

        tops: list[Position] = [TOP] * len(args)
        if op == "if":
            for block in stmt.blocks:
                self._block(block, list(results), stmt, repeats)
            return tops
        if op == "for":
            index, *carried = stmt.blocks[0].params
            self._made.append(index)
            for param, result in zip(carried, results, strict=True):
                join(param, result)
            self._block(stmt.blocks[0], list(carried), stmt, True)
            return [TOP, *carried]
        if op == "call":
            assert isinstance(stmt.attr, Function)
            for number, result in enumerate(results):
                join((stmt.attr.body, number), result)
            return list(stmt.attr.body.params)
        if op in READING:
            join(part(args[0], ITEM if op in _ON_ITEMS else stmt.attr), results[0])
            return tops
        if op == "opaque":
            return [results[0]]
        if op == "fail":
            return [WHOLE]
        self._made += results
        if op == "create":
            self._made += stmt.blocks[0].params
            self._block(stmt.blocks[0], [part(results[0])], stmt, True)
            return tops
        if op in ("record", "update"):
            return [*tops[len(stmt.attr) :], *(part(results[0], label) for label in stmt.attr)]
        if op == "construct":
            return [part(results[0], stmt.attr)]
        if op in ("sequence", "ref"):
            return [part(results[0])] * len(args)
        if op in ("cons", "snoc"):
            return [part(results[0]), TOP] if op == "cons" else [TOP, part(results[0])]
        if op in ("modref", "bufferSet"):
            return [*tops[1:], part(args[0])]
        if op in ("thaw", "freeze"):
            join(part(results[0]), part(args[0]))
            return tops
        if op in _ON_CONTAINERS:
            return tops
        return self._wire_opaque(stmt)

    def _wire_opaque(self, stmt: Stmt) -> list[Position]:
        self.opaque.add(stmt)
        for block in stmt.blocks:
            self._made += block.params
            self._block(block, [WHOLE] * len(block.results), stmt, True)
        for result in stmt.results:
            self._made += self._raw_parts(result.type)
            self._fix_cells(result.type)
        return [WHOLE] * len(stmt.args)

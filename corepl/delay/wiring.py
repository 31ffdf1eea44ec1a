"""The graph of positions along which values move in closed Core, as delay sees it.

Positions that must hold their values in the same form are joined into one. An operand that does not
move has `TOP` or `WHOLE` as its target, for how much of it is read.
"""

from collections import defaultdict
from collections.abc import Hashable

from corepl.core.dataflow import (
    BRANCH,
    COMPUTED,
    ROUTES,
    TOP,
    WHOLE,
    Position,
    block_destinations,
    copied_items,
    destinations,
    origins,
    part,
    parts_inside,
    result_positions,
)
from corepl.core.graph import Partition, callees
from corepl.core.ir import Atom, Block, Const, Program, Stmt, Var, type_of
from corepl.core.types import BUFFER, ITEM, RECORD, REF, SCALARS, VARIANT, Type
from corepl.core.values import Node

# The op of the statement that stands for a block's end.
EXIT = "exit"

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
            results = [WHOLE if is_entry else position for position in result_positions(body)]
            self._block(body, results, None, not is_entry)
            for param in body.params if is_entry else ():
                self._made.append(param)
                self._fixed += parts_inside(param.type)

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
        return self._same.find(part(type_, key))

    def inside(self, type_: Type) -> list[Position]:
        """Every position within a value of the type."""
        type_ = type_.find()
        if type_ not in self._inside:
            self._inside[type_] = list(map(self._same.find, parts_inside(type_)))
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
            self._made += parts_inside(type_)
            return
        for key, inner in zip(node_keys(value), value.parts, strict=True):
            self._made.append(part(type_, key))
            self._constant(inner, type_.parts[key])

    def _fix_cells(self, type_: Type) -> None:
        """A cell cannot be copied into another form, as it may be shared."""
        if type_.kind not in SCALARS:
            for inner in type_.reachable():
                if inner.kind in (REF, BUFFER):
                    self._fixed += parts_inside(inner)

    def _wire(self, stmt: Stmt, repeats: bool) -> list[Position]:
        """Follows its results and its blocks, and gives the target of each operand."""
        source = ROUTES[stmt.op].results
        if stmt.op == "fail":
            return [WHOLE]
        if source == COMPUTED:
            self.opaque.add(stmt)
            for result in stmt.results:
                self._made += parts_inside(result.type)
                self._fix_cells(result.type)
        for result, origin in zip(stmt.results, origins(stmt), strict=True):
            if origin is None:
                self._made.append(result)
            else:
                self._same.join(origin, result)
        if copy := copied_items(stmt):
            self._same.join(copy[1], copy[0])
        for block in stmt.blocks:
            self._made += block.params[:1]  # a loop's index
            given = block_destinations(stmt) or [WHOLE] * len(block.results)
            self._block(block, given, stmt, repeats or source != BRANCH)
        read = WHOLE if source == COMPUTED else TOP
        return [read if target is None else target for target in destinations(stmt)]

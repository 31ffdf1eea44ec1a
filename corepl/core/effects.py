"""What each statement of closed Core may do besides computing its results."""

from corepl.core.ir import Block, Function, Program, Stmt, Var, walk
from corepl.core.primitives import NEW_CELL, OTHER_EFFECTS, PRIMITIVES, READ, WEIGHT
from corepl.core.types import Type

_OWN = {name: primitive.effects for name, primitive in PRIMITIVES.items()} | OTHER_EFFECTS

_ON_CELLS = frozenset({"ref", "deref", "thaw", "freeze", "bufferGet"})
_MAY_HAVE_SOME = frozenset({"call", *(op for op, effects in _OWN.items() if effects)})
_NEED_A_CELL = frozenset({"modref", "bufferSet", "sameRef"})

# A statement with no other effects may go when its results are unused.
UNOBSERVABLE = READ | NEW_CELL


class Effects:
    """The effects of statements, as the bits of `core/primitives.py`.

    The program must not change meanwhile.
    """

    def __init__(self, program: Program) -> None:
        functions = program.functions()
        # The flow classes of refs and buffers that are cells. The others are plain values.
        self.written: set[Type] = set()
        self._functions = dict.fromkeys(functions, 0)
        self._compound: dict[Stmt, int] = {}
        callers: dict[Function, list[Function]] = {function: [] for function in functions}
        for function in (None, *functions):
            for stmt in walk(function.body if function else program.main):
                if stmt.op == "call" and function:
                    callers[stmt.attr].append(function)
                elif stmt.op in _NEED_A_CELL and isinstance(stmt.args[0], Var):
                    self.written.add(stmt.args[0].type.find())
        pending = dict.fromkeys(functions)
        while pending:
            function, _ = pending.popitem()
            self._compound.clear()
            found = self.of_block(function.body)
            if found != self._functions[function]:
                self._functions[function] = found
                pending.update(dict.fromkeys(callers[function]))
        self._compound.clear()

    def of_function(self, function: Function) -> int:
        return self._functions[function]

    def of_block(self, block: Block) -> int:
        found = 0
        for stmt in block.stmts:
            if stmt.blocks or stmt.op in _MAY_HAVE_SOME:
                found |= self.of(stmt)
        return found

    def of(self, stmt: Stmt) -> int:
        if stmt.op == "call":
            return self._functions[stmt.attr]
        own = _OWN.get(stmt.op, 0)
        if stmt.op in _ON_CELLS:
            cell = stmt.results[0] if own == NEW_CELL else stmt.args[0]
            return own if isinstance(cell, Var) and cell.type.find() in self.written else 0
        if not stmt.blocks:
            return own
        if stmt not in self._compound:
            for block in stmt.blocks:
                own |= self.of_block(block)
            self._compound[stmt] = own & ~WEIGHT if stmt.op == "weighed" else own
        return self._compound[stmt]

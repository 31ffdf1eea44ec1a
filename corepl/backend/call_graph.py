"""Which functions share an LLVM function, which allocate, and which are compiled apart."""

from corepl.backend.layout import Layouts
from corepl.core.effects import Effects
from corepl.core.graph import callees, components, recursive_functions, tail_calls
from corepl.core.ir import Block, Function, Program, type_of, walk
from corepl.core.primitives import FAULT

ENTRY_OPS = ("addressOf", "particleCode")
_ALLOCATING = frozenset(
    {"sequence", "create", "cons", "snoc", "concat", "ref", "thaw", "freeze", "host", "pureHost"}
    | {"peekItem"}  # the driver has put what it reads in this thread's nursery
)
# A larger function is not copied into each piece of the library that calls it.
_MOST_COPIED = 200


def _often_run(program: Program) -> set[Function]:
    """Those that main reaches without passing through a function that says `seldom`."""
    found: set[Function] = set()
    pending = [program.main]
    while pending:
        for function in (stmt.attr for stmt in walk(pending.pop())):
            is_new = isinstance(function, Function) and function not in found
            if is_new and all(stmt.op != "seldom" for stmt in function.body.stmts):
                found.add(function)
                pending.append(function.body)
    return found


class CallGraph:
    def __init__(self, program: Program, layouts: Layouts, effects: Effects, splits: bool) -> None:
        self._layouts, self._effects = layouts, effects
        functions = program.functions()
        self.recursive = recursive_functions(program)
        self.groups = components(functions, lambda f: [call.attr for call in tail_calls(f.body)])
        self.group_of = {function: group for group in self.groups for function in group}
        self._entries: dict[Function, str] = {}
        self._allocating: set[Function] = set()
        self.often_run = _often_run(program)
        self._exporting: set[Function] = set()
        self._apart: set[Function] = set()
        # How many statements a piece must hold to have its own copy of a function.
        self._sizes: dict[Function, int] = {}
        for component in components(functions, lambda function: callees(function.body)):
            if any(self.allocates(function.body) for function in component):
                self._allocating.update(component)
            if splits:
                self._plan_pieces(component)

    def _plan_pieces(self, component: list[Function]) -> None:
        """Takes functions that call each other, after all those that they call."""
        stmts = [stmt for function in component for stmt in walk(function.body)]
        called = {stmt.attr for stmt in stmts if stmt.op == "call"}
        # Only the model's piece has an `entry_name`.
        if any(stmt.op in ENTRY_OPS for stmt in stmts) or not called.isdisjoint(self._exporting):
            self._exporting.update(component)
            return
        self._apart.update(f for f in component if self._suits_a_piece(self.group_of[f]))
        copied = (self._sizes.get(function, 0) for function in called - self._apart)
        size = len(stmts) + sum(size for size in copied if size <= _MOST_COPIED)
        self._sizes.update(dict.fromkeys(component, size))

    def _suits_a_piece(self, group: list[Function]) -> bool:
        """Whether it is never inlined, and works on more than numbers. A numerical function stays
        with its callers, where LLVM can see constant arguments and that it has no effects."""
        never_inlined = any(f.apart for f in group) or self.often_run.isdisjoint(group)
        passed = (atom for f in group for atom in (*f.body.params, *f.body.results))
        return never_inlined and any(self._layouts.has_pointers(type_of(atom)) for atom in passed)

    def has_own_piece(self, function: Function, called_by_model: bool) -> bool:
        """Whether a caller links to it. Otherwise the caller's piece gets a copy."""
        is_large = self._sizes.get(function, 0) > _MOST_COPIED
        return function in self._apart or (is_large and not called_by_model)

    def entry_name(self, function: Function) -> str:
        """Of the function or table through which native code outside the module reaches it."""
        return self._entries.setdefault(function, f"@entry{len(self._entries)}")

    def fails_without_a_line(self, function: Function) -> bool:
        """As library code that many lines share may."""
        may_fail = self._effects.of_function(function) & FAULT or function in self._allocating
        return bool(may_fail) and not any(stmt.span for stmt in function.body.stmts)

    def allocates(self, block: Block) -> bool:
        return any(
            stmt.op in _ALLOCATING
            or (stmt.op == "call" and stmt.attr in self._allocating)
            or (stmt.op == "construct" and self._layouts.is_boxed(stmt.results[0].type))
            for stmt in walk(block)
        )

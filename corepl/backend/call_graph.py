"""Which functions share an LLVM function, which allocate, and which are seldom run."""

from corepl.backend.layout import Layouts
from corepl.core.effects import Effects
from corepl.core.graph import callees, components, recursive_functions, tail_calls
from corepl.core.ir import Block, Function, Program, walk
from corepl.core.primitives import FAULT

_ALLOCATING = frozenset(
    {"sequence", "create", "cons", "snoc", "concat", "ref", "thaw", "freeze", "host", "pureHost"}
    | {"peekItem"}  # the driver has put what it reads in this thread's nursery
)


def _often_run(program: Program) -> set[Function]:
    """The functions that main reaches without passing through one that says `seldom`."""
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
    def __init__(self, program: Program, layouts: Layouts, effects: Effects) -> None:
        self._layouts, self._effects = layouts, effects
        functions = program.functions()
        self.recursive = recursive_functions(program)
        self.groups = components(functions, lambda f: [call.attr for call in tail_calls(f.body)])
        self.group_of = {function: group for group in self.groups for function in group}
        self._entries: dict[Function, str] = {}
        self._allocating: set[Function] = set()
        for component in components(functions, lambda function: callees(function.body)):
            if any(self.allocates(function.body) for function in component):
                self._allocating.update(component)
        self.often_run = _often_run(program)

    def entry_name(self, function: Function) -> str:
        """The name by which native code outside the module reaches a function or its table."""
        return self._entries.setdefault(function, f"@entry{len(self._entries)}")

    def fails_without_a_line(self, function: Function) -> bool:
        """Whether it may fault with no source line of its own, as shared library code may."""
        may_fail = self._effects.of_function(function) & FAULT or function in self._allocating
        return bool(may_fail) and not any(stmt.span for stmt in function.body.stmts)

    def allocates(self, block: Block) -> bool:
        return any(
            stmt.op in _ALLOCATING
            or (stmt.op == "call" and stmt.attr in self._allocating)
            or (stmt.op == "construct" and self._layouts.is_boxed(stmt.results[0].type))
            for stmt in walk(block)
        )

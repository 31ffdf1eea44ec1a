"""Lists Core a statement to a line, for debugging. Unlike `pretty/`, it can show every op."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import is_dataclass

from corepl.core.ir import Atom, Block, Const, Program, Var
from corepl.core.values import Node


def listing(program: Program) -> str:
    """The main block and each function, in the notation of `core/ir.py`."""
    names: dict[object, str] = {}
    counts: Counter[str] = Counter()

    def name(thing: object) -> str:
        if thing not in names:
            stem = getattr(thing, "name", "")
            counts[stem] += 1
            names[thing] = f"{stem}%{counts[stem]}"
        return names[thing]

    def shown(thing: object) -> str:
        if isinstance(thing, Const):
            return shown(thing.value) if isinstance(thing.value, Node) else repr(thing.value)
        if isinstance(thing, Node):
            return f"<constant {thing.kind}>"
        return name(thing) if isinstance(thing, Var) or is_dataclass(thing) else str(thing)

    def joined(atoms: Iterable[Atom]) -> str:
        return ", ".join(map(shown, atoms))

    def lines(block: Block, margin: str) -> Iterator[str]:
        yield f"{margin}{{ {joined(block.params)}".rstrip()
        for stmt in block.stmts:
            bound = f"{joined(stmt.results)} = " if stmt.results else ""
            attr = "" if stmt.attr is None else f" {shown(stmt.attr)}"
            place = f"  -- {stmt.span.place()}" if stmt.span else ""
            yield f"{margin}  {bound}{stmt.op}{attr} ({joined(stmt.args)}){place}"
            for inner in stmt.blocks:
                yield from lines(inner, margin + "  ")
        yield f"{margin}-> {joined(block.results)} }}"

    found = ["main", *lines(program.main, "")]
    for function in program.functions():
        found += ["", name(function), *lines(function.body, "")]
    return "\n".join(found) + "\n"

"""Finds the cells of which a particle keeps many while it goes through many checkpoints.

Resampling copies every cell that a particle reaches, so n of them through n steps take time n².
A *hoard* is what holds them: a long sequence that a filter's loop only reads or only adds to, a
list or a tree, or the frames of a recursion. A sequence that the loop makes afresh is none,
since making it takes as long as copying it.
"""

from collections.abc import Container, Iterator

from corepl.core.dataflow import MOVING
from corepl.core.effects import Effects
from corepl.core.graph import cycles, reached_from, recursive_functions, tail_calls
from corepl.core.ir import Block, Const, Function, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT, DRAW
from corepl.core.types import BUFFER, REF, VARIANT, Type
from corepl.passes.carried import loops_of
from corepl.passes.liveness import live_across

CELL_OPS = frozenset(
    {
        "ref",
        "deref",
        "modref",
        "sameRef",
        "thaw",
        "freeze",
        "bufferLength",
        "bufferGet",
        "bufferSet",
    }
)
_GROWING = frozenset({"snoc", "cons", "concat"})
# Copying this many cells costs less than looking each one up.
_FEW_CELLS = 64


def hoarded_cells(program: Program, effects: Effects) -> list[Type]:
    """Their flow classes, with those of the cells that hold them or are held by them."""
    if not effects.written or not effects.of_block(program.main) & CHECKPOINT:
        return []
    live = live_across(program, lambda stmt: effects.of(stmt) & CHECKPOINT)
    loops = [loop for loop in loops_of(program) if effects.of_block(loop.body) & CHECKPOINT]
    live.update(param for loop in loops for param in loop.params)
    kept = {inner for type_ in {var.type.find() for var in live} for inner in type_.reachable()}
    inside = {
        cell: effects.written.intersection(cell.reachable()) for cell in kept & effects.written
    }
    exposed, found = _exposed(program), set[Type]()
    for hoard in _hoards(program, effects, kept) if inside else ():
        for cell in (inside.keys() - found).intersection(hoard.reachable()):
            group = {cell}
            while more := {c for held in inside.values() if held & group for c in held} - group:
                group |= more
            if all(exposed.isdisjoint(member.reachable()) for member in group):
                found |= group
    # In an order that is the same at each compilation.
    made = (var.type.find() for body in program.bodies() for s in walk(body) for var in s.results)
    return [cell for cell in dict.fromkeys(made) if cell in found]


def _exposed(program: Program) -> set[Type]:
    """The classes of refs and buffers that something other than the particle's own code uses."""
    atoms = [*program.main.results]
    for stmt in (stmt for body in program.bodies() for stmt in walk(body)):
        if stmt.op not in MOVING:
            atoms += [*stmt.args, *stmt.results]
        if isinstance(stmt.attr, Function) and stmt.op != "call":
            inner = Program(stmt.attr.body, program.library).bodies()
            atoms += [var for body in inner for each in walk(body) for var in each.results]
    types = {type_of(atom).find() for atom in atoms}
    return {t for type_ in types for t in type_.reachable() if t.kind in (REF, BUFFER)}


def _hoards(program: Program, effects: Effects, kept: set[Type]) -> Iterator[Type]:
    """The types of what they hold."""

    def is_filter(body: Block) -> bool:
        return effects.of_block(body) & (CHECKPOINT | DRAW) == CHECKPOINT | DRAW

    recursive = recursive_functions(program)
    stmts = [stmt for body in program.bodies() for stmt in walk(body)]
    repeating = [s.blocks[0] for s in stmts if s.op == "for"] + [f.body for f in recursive]
    in_plain_loops = {
        stmt
        for body in repeating
        if not is_filter(body)
        for stmt in walk(body)
        if stmt.op in _GROWING
    }
    long = _long_collections(stmts, kept)
    for body in filter(is_filter, repeating):
        for hoard in long - _made_afresh(list(reached_from(body.stmts, program)), in_plain_loops):
            yield from hoard.parts.values()
    for function, cycle in recursive.items():
        calls = [stmt for stmt in walk(function.body) if stmt.op == "call" and stmt.attr in cycle]
        # A recursion that branches is shallow.
        is_deep = len(calls) == 1 and calls[0] not in tail_calls(function.body)
        if is_deep and is_filter(function.body):
            yield from (var.type for var in _in_frames(program, function))


def _made_afresh(step: list[Stmt], in_plain_loops: set[Stmt]) -> set[Type]:
    """The classes of the sequences that a step makes whole, or both cuts and adds to."""

    def made_by(ops: Container[str]) -> set[Type]:
        return {stmt.results[0].type.find() for stmt in step if stmt.op in ops}

    gathered = {stmt.results[0].type.find() for stmt in in_plain_loops.intersection(step)}
    return (
        gathered | made_by({"create", "freeze", "thaw"}) | (made_by({"slice"}) & made_by(_GROWING))
    )


def _in_frames(program: Program, function: Function) -> set[Var]:
    def leads_there(stmt: Stmt) -> bool:
        compound = stmt.blocks or stmt.op == "call"
        return bool(compound) and any(s.attr is function for s in reached_from([stmt], program))

    return live_across(program, leads_there)


def _long_collections(stmts: list[Stmt], kept: set[Type]) -> set[Type]:
    """The classes of the sequences, buffers, lists and trees that can have many items."""

    def is_long(stmt: Stmt) -> bool:
        if stmt.op == "create":
            return type(stmt.args[0]) is not Const or stmt.args[0].value > _FEW_CELLS
        return stmt.op in _GROWING or stmt.op == "thaw"

    def parts(type_: Type) -> list[Type]:
        return [] if type_.kind in (REF, BUFFER) else [part.find() for part in type_.parts.values()]

    made = {stmt.results[0].type.find() for stmt in stmts if is_long(stmt)}
    return (made & kept) | {type_ for type_ in cycles(kept, parts) if type_.kind == VARIANT}

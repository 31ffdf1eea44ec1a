"""Does once, before `begin`, what no draw influences, and shares the results between particles."""

from corepl.core.effects import Effects
from corepl.core.graph import FreeVariables, begin_of
from corepl.core.ir import Atom, Block, Slot, Stmt, Var
from corepl.core.primitives import FAULT, IO
from corepl.passes.manager import Compilation


def hoist_invariants(compilation: Compilation) -> bool:
    """Moves ahead of `begin` the statements that give every particle the same result."""
    program = compilation.program
    effects, free, main = Effects(program), FreeVariables(), program.main
    if all(stmt.op != "begin" for stmt in main.stmts):  # an included file always fails
        main.stmts.insert(0, Stmt("begin", [], []))
    # Hoisted values have one place for all threads, which nested runs would fight over.
    if compilation.is_nested or compilation.method == "program":
        return False
    begin = begin_of(main)
    shared, own = main.stmts[:begin], Block([], [], main.results)

    def shareable(variables: list[Var]) -> list[Var]:
        return [var for var in variables if effects.written.isdisjoint(var.type.reachable())]

    known = set(shareable([var for stmt in shared for var in stmt.results]))
    # A fault must not overtake output that would have come before it.
    allowed = FAULT
    for stmt in main.stmts[begin + 1 :]:
        if (
            not effects.of(stmt) & ~allowed
            and stmt.op != "fail"
            and known.issuperset(free.of(stmt))
            and shareable(stmt.results) == stmt.results
        ):
            shared.append(stmt)
            known.update(stmt.results)
        else:
            own.stmts.append(stmt)
            allowed &= 0 if effects.of(stmt) & IO else allowed

    slots: dict[Var, Slot] = {}
    _read_from_slots(own, known, slots)
    shared += [Stmt("setGlobal", [], [var], slot) for var, slot in slots.items()]
    main.stmts, main.results = [*shared, main.stmts[begin], *own.stmts], own.results
    return False


def _read_from_slots(block: Block, known: set[Var], slots: dict[Var, Slot]) -> None:
    """Reads at each use, so that no particle carries these values past a checkpoint."""
    stmts: list[Stmt] = []

    def read(atom: Atom) -> Atom:
        if type(atom) is not Var or atom not in known:
            return atom
        copy = Var(atom.name, atom.type)
        stmts.append(Stmt("getGlobal", [copy], [], slots.setdefault(atom, Slot(atom.name))))
        return copy

    for stmt in block.stmts:
        stmt.args = list(map(read, stmt.args))
        for inner in stmt.blocks:
            _read_from_slots(inner, known, slots)
        stmts.append(stmt)
    block.results = list(map(read, block.results))
    block.stmts = stmts

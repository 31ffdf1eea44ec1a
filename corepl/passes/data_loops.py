"""Makes the innermost loops over data cheaper.

A loop that only weighs small whole numbers visits each distinct value once. A loop with no draws
gets an `exp` and `log` that vectorise, and may then add up its sums in any order. In lanes, or if
it cannot vectorise, a loop multiplies the probabilities that it would have taken logarithms of.
"""

from collections.abc import Callable

from corepl.core.builder import NOTHING, Builder
from corepl.core.effects import Effects
from corepl.core.graph import blocks_in, uses
from corepl.core.ir import Atom, Block, Const, Global, Program, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT, DRAW, FAULT, READ, TAPE, VECTOR_MATH, WEIGHT
from corepl.core.types import BOOL, INT
from corepl.passes.manager import Compilation

_LOOPS = frozenset({"for", "create", "call", "weighed"})
_WORTH_TALLYING = 32

Found = dict[Stmt, int]  # the effects of each loop and call
Users = dict[Atom, list[Stmt | None]]


def _library(name: str) -> Global:
    return Global("internal/data_loops.mc", name)


def improve_data_loops(program: Program) -> None:
    """Rewrites each innermost loop that qualifies, leaving open Core."""
    _rewrite_loops(program, _improved)


def tally_data_loops(compilation: Compilation) -> bool:
    """Does the tallying ahead of the rest, as a loop that has been differentiated cannot be."""
    return _rewrite_loops(compilation.program, _tallied_if_possible)


def _rewrite_loops(program: Program, change: Callable[[Stmt, Found, Users], list[Stmt]]) -> bool:
    """Gives whether any loop was replaced."""
    effects, bodies = Effects(program), program.bodies()
    found = {stmt: effects.of(stmt) for body in bodies for stmt in walk(body) if stmt.op in _LOOPS}
    has_changed = False
    for body in bodies:
        users = uses(body)
        for block in reversed(blocks_in(body)):
            stmts = [new for stmt in block.stmts for new in change(stmt, found, users)]
            has_changed, block.stmts = has_changed or stmts != block.stmts, stmts
    return has_changed


def _nested(loop: Stmt) -> list[Stmt]:
    return [stmt for stmt in walk(loop.blocks[0]) if stmt.op in _LOOPS or stmt.op == "lambda"]


def _tallied_if_possible(loop: Stmt, effects: Found, users: Users) -> list[Stmt]:
    weighs_directly = (
        loop.op == "for"
        and effects[loop] & ~(FAULT | READ) == WEIGHT
        and all(s.op != "weighed" and not effects.get(s, WEIGHT) & WEIGHT for s in _nested(loop))
    )
    reader = _only_reader(loop, users) if weighs_directly else None
    return _tallied(loop, reader) if reader else [loop]


def _improved(loop: Stmt, effects: Found, users: Users) -> list[Stmt]:
    if loop.op not in ("for", "create") or effects[loop] & CHECKPOINT:
        return [loop]
    found = effects[loop]
    if not found & ~(WEIGHT | FAULT | READ | TAPE):
        if (tallied := _tallied_if_possible(loop, effects, users)) != [loop]:
            return tallied
        if not _nested(loop):
            probability = _only_probability(loop)
            _vectorise_math(loop, users)
            return [loop] if probability is None else _weighed_by(loop, probability)
    elif not found & DRAW:
        return [loop]
    return _multiplied(loop, users) if loop.op == "for" and found & WEIGHT else [loop]


def _only_reader(loop: Stmt, users: Users) -> Stmt | None:
    """The statement by which alone the loop's index matters, if it reads an Int or Bool of data."""
    body, count = loop.blocks[0], loop.args[0]
    readers = users.get(body.params[0], [])
    if (
        loop.results
        or len(readers) != 1
        or (type(count) is Const and count.value < _WORTH_TALLYING)
    ):
        return None
    reader = readers[0]
    if reader not in body.stmts or reader is None or reader.op != "itemAt":
        return None
    made_inside = any(reader.args[0] in s.results and s.op != "getGlobal" for s in body.stmts)
    return reader if not made_inside and reader.results[0].type.kind in (INT, BOOL) else None


def _tallied(loop: Stmt, reader: Stmt) -> list[Stmt]:
    body, times, code = loop.blocks[0], Var(), Builder(loop.span)
    code.stmts = [stmt for stmt in body.stmts if reader.args[0] in stmt.results]
    body.stmts = [stmt for stmt in body.stmts if stmt is not reader and stmt not in code.stmts]
    for block in blocks_in(body):
        for stmt in [stmt for stmt in block.stmts if stmt.op == "weight"]:
            scaled = Stmt("mulf", [Var()], [times, stmt.args[0]], None, (), stmt.span)
            block.stmts.insert(block.stmts.index(stmt), scaled)
            stmt.args = [scaled.results[0]]
    visit = code.op(
        "lambda", attr="", blocks=[Block([*reader.results, times], body.stmts, [NOTHING])]
    )
    helper = "weighFlags" if type_of(reader.results[0]).kind == BOOL else "weighCounts"
    code.apply(_library(helper), loop.args[0], reader.args[0], visit)
    return code.stmts


def _vectorise_math(loop: Stmt, users: Users) -> None:
    body = loop.blocks[0]
    changing: set[Atom] = set(body.params)
    replaced = False
    for stmt in walk(body):
        if stmt.blocks or not changing.isdisjoint(stmt.args):
            changing.update(stmt.results)
            if stmt.op in VECTOR_MATH:
                function = VECTOR_MATH[stmt.op]
                stmt.op, stmt.args, stmt.attr = "apply", [function, *stmt.args], None
                replaced = True
    if replaced:
        for total, end in zip(body.params[1:], body.results, strict=False):
            (adder, *others) = users.get(total, [None])
            if (
                adder
                and not others
                and adder.op == "addf"
                and adder.results == [end]
                and users[end] == [None]
            ):
                adder.op, adder.attr = "addAnyOrder", None


def _only_probability(loop: Stmt) -> Atom | None:
    """The number by which a loop that gives nothing multiplies the weight in its last step."""
    body = loop.blocks[0]
    if loop.results or not body.stmts or body.stmts[-1].op != "weight":
        return None
    return _antilog(next((s for s in body.stmts if s.results == body.stmts[-1].args), None))


def _weighed_by(loop: Stmt, probability: Atom) -> list[Stmt]:
    body = loop.blocks[0]
    *stmts, weighing = body.stmts
    code = Builder(weighing.span)
    each = code.op("lambda", attr="", blocks=[Block(body.params, stmts, [probability])])
    code.apply(_library("weighProbabilities"), loop.args[0], each)
    return code.stmts


def _multiplied(loop: Stmt, users: Users) -> list[Stmt]:
    body = loop.blocks[0]
    definitions: dict[Atom, Stmt] = {stmt.results[0]: stmt for stmt in body.stmts if stmt.results}
    product: Atom = (first := Var())
    stmts: list[Stmt] = []
    for stmt in body.stmts:
        is_weight = stmt.op == "weight" and users.get(stmt.args[0]) == [stmt]
        probability = _antilog(definitions.get(stmt.args[0])) if is_weight else None
        if probability is None:
            stmts.append(stmt)
        else:
            code = Builder(stmt.span)
            product = code.apply(_library("multiplyWeight"), product, probability)
            stmts += code.stmts
    if product is first:
        return [loop]
    body.stmts = stmts
    body.params.append(first)
    body.results.append(product)
    loop.args.append(Const(1.0))
    loop.results.append(Var())
    code = Builder(loop.span)
    code.op("weight", code.op("log", loop.results[-1]))
    return [loop, *code.stmts]


def _antilog(definition: Stmt | None) -> Atom | None:
    """The number of which a statement gives the logarithm, changing an `if` to give it too."""
    if definition is None or len(definition.results) != 1:
        return None
    if definition.op == "log":
        return definition.args[0]
    if definition.op != "if":
        return None
    sides: list[Atom] = []
    for block in definition.blocks:
        given, last = block.results[0], block.stmts[-1] if block.stmts else None
        if type(given) is Const and given.value == float("-inf"):
            sides.append(Const(0.0))
        elif last and last.results == [given] and (side := _antilog(last)):
            sides.append(side)
        else:
            return None
    for block, side in zip(definition.blocks, sides, strict=True):
        block.results.append(side)
    definition.results.append(Var())
    return definition.results[-1]

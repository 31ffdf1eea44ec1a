"""Writes a loop over plates as a call into `stdlib/internal/prune/plates.mc`."""

from collections.abc import Callable

from corepl.core.builder import NOTHING, Builder, copied
from corepl.core.graph import bound_in
from corepl.core.ir import Atom, Block, Const, Global, Stmt, Var, type_of, walk
from corepl.prune.conversion import plain_plate
from corepl.prune.library import call, from_int, to_int
from corepl.prune.patterns import pattern_finder
from corepl.prune.plates import PlateLoop, Plates, Work
from corepl.prune.positions import READS
from corepl.prune.tables import law_of_block, weight_product

_FUNCTIONS = {Work.WEIGHS: "weighSites", Work.DRAWS: "childPlate", Work.COMPUTES: "derivedPlate"}


class PlateWriter:
    def __init__(self, plates: Plates, limit: Const, may_draw: bool) -> None:
        self._plates, self._flow = plates, plates.flow
        self._limit, self._may_draw = limit, Const(may_draw)
        self._finder = pattern_finder(plates)

    def write(self, code: Builder, loop: Stmt) -> list[Var]:
        """Gives the plates that may have weight due afterwards."""
        found, count = self._plates.loops[loop], loop.args[0]
        site, value = found.body.params[0], Var()
        body = Block([], self._without_key_code(found), found.body.results)
        read = (found.reads[stmt] for stmt in walk(body) if stmt in found.reads)
        sequences = list(dict.fromkeys(read))
        held = {sequence: self._found(code, found, sequence) for sequence in sequences}
        plates = [*held.values(), *self._key_plates(code, found)]
        unsettled = [p for s, p in held.items() if self._plates.is_plate(s) and type(p) is Var]

        def item(inner: Builder, axis: int, var: Var) -> None:
            inner.bind([var], [from_int(inner, inner.apply(value, Const(axis)), var.type)])

        def from_axis(stmt: Stmt) -> list[Stmt] | None:
            if stmt not in found.reads:
                return self.measured(stmt)
            inner, axis = Builder(stmt.span), sequences.index(found.reads[stmt])
            if stmt.op == "get":
                size = call(inner, "blocks", "plateLength", plates[axis])
                call(inner, "loops", "checkSite", size, site)
            item(inner, axis, stmt.results[0])
            return inner.stmts

        def at_a_site(inner: Builder) -> Atom:
            for axis, key in enumerate(found.keys, len(sequences)):
                item(inner, axis, key)
            block = copied(body, from_axis)
            if found.work is Work.WEIGHS:
                return weight_product(inner, block.stmts)
            if found.work is Work.DRAWS:
                return law_of_block(inner, block, self._flow)
            inner.stmts += block.stmts
            return to_int(inner, block.results[0], type_of(block.results[0]))

        rules = self._rules(code)
        if _is_a_copy(found):
            made = call(code, "plates", "firstSites", count, plates[0])
        elif found.work is Work.DRAWS and not (plates or found.reads_site):
            made = call(code, "plates", "rootPlate", rules, count, code.function([], at_a_site))
        else:
            arguments = rules, count, code.op("sequence", *plates), Const(found.reads_site)
            each = code.function([site, value], at_a_site)
            made = call(code, "plates", _FUNCTIONS[found.work], *arguments, each)
            unsettled += loop.results
        if loop.results:
            code.bind(loop.results, [made])
        return unsettled

    def _rules(self, code: Builder) -> Atom:
        patterns = code.op("once", attr=self._finder) if self._finder else code.op("sequence")
        fields = ("limit", "mayBeDrawn", "patterns")
        return code.op("record", self._limit, self._may_draw, patterns, attr=fields)

    def measured(self, stmt: Stmt) -> list[Stmt] | None:
        """What the statement becomes, if it takes the length of a plate."""
        if stmt.op != "length" or not self._plates.is_plate(stmt.args[0]):
            return None
        code = Builder(stmt.span)
        code.bind(stmt.results, [call(code, "blocks", "plateLength", stmt.args[0])])
        return code.stmts

    def _without_key_code(self, found: PlateLoop) -> list[Stmt]:
        by_site, kept = set(found.body.params), []
        for stmt in found.body.stmts:
            if stmt in found.key_code and not by_site.isdisjoint(self._flow.free.of(stmt)):
                by_site.update(stmt.results)
            else:
                kept.append(stmt)
        return kept

    def _key_plates(self, code: Builder, found: PlateLoop) -> list[Atom]:
        stmts = copied(Block([], found.key_code, []), self.measured).stmts

        def each(give: Callable[[Builder], Atom]) -> Var:
            def item(inner: Builder) -> Atom:
                inner.stmts += stmts
                return give(inner)

            return code.op(
                "create", found.loop.args[0], blocks=[code.block(found.body.params, item)]
            )

        def plate(key: Var) -> Atom:
            return call(code, "blocks", "plainPlate", each(lambda c: to_int(c, key, key.type)))

        if stmts and not found.keys:
            each(lambda _: NOTHING)  # it may fail
        return list(map(plate, found.keys))

    def _found(self, code: Builder, found: PlateLoop, sequence: Atom) -> Atom:
        """The sequence as a plate, found before the loop; an empty one if no site can reach it."""
        steps = _steps_to(found, sequence)

        def rest(inner: Builder, index: int) -> Atom:
            if index == len(steps):
                is_plate = self._plates.is_plate(sequence)
                return sequence if is_plate else plain_plate(inner, sequence, type_of(sequence))
            step = steps[index]

            def go_on(then: Builder) -> Atom:
                if isinstance(step, Stmt):
                    then.stmts += self.measured(step) or [step]
                return rest(then, index + 1)

            def none(otherwise: Builder) -> Atom:
                return call(otherwise, "blocks", "plainPlate", otherwise.op("sequence"))

            test = _precondition(inner, step)
            return go_on(inner) if test is None else inner.branch(test, go_on, none)

        return rest(code, 0)


Condition = tuple[Atom, bool]


def _steps_to(found: PlateLoop, sequence: Atom) -> list[Stmt | Condition]:
    """The statements that find it, and the tests that all its reads lie under."""

    def paths(block: Block, so_far: tuple[Condition, ...]) -> list[tuple[Condition, ...]]:
        own = [so_far for stmt in block.stmts if found.reads.get(stmt) is sequence]
        for stmt in block.stmts:
            is_known = stmt.op == "if" and stmt.args[0] not in unknown
            for side, inner in enumerate(stmt.blocks):
                own += paths(inner, (*so_far, (stmt.args[0], not side)) if is_known else so_far)
        return own

    unknown = bound_in(found.body) - found.made_by.keys()
    steps: dict[Stmt | Condition, None] = {}

    def add(atom: Atom) -> None:
        if atom in found.made_by and found.made_by[atom] not in steps:
            for arg in found.made_by[atom].args:
                add(arg)
            steps[found.made_by[atom]] = None

    first, *others = paths(found.body, ())
    for condition in first:
        if all(condition in path for path in others):
            add(condition[0])
            steps[condition] = None
    add(sequence)
    return list(steps)


def _precondition(code: Builder, step: Stmt | Condition) -> Atom | None:
    if not isinstance(step, Stmt):
        return code.branch(step[0], lambda _: Const(step[1]), lambda _: Const(not step[1]))
    if step.op == "payload":
        return code.op("is", step.args[0], attr=step.attr)
    if step.op in READS:
        return call(code, "loops", "hasItem", *step.args)
    if step.op == "bufferGet":
        return code.apply(Global("internal/in_place.mc", "isInside"), *step.args)
    return None


def _is_a_copy(found: PlateLoop) -> bool:
    stmts = found.body.stmts
    return (
        found.work is Work.COMPUTES
        and len(stmts) == 1
        and stmts[0].op == "itemAt"
        and stmts[0] in found.reads
        and stmts[0].results == found.body.results
    )

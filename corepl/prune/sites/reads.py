"""Lets a loop read its sequences directly, and at its own index.

    let pairs = zip xs ys in                  repeati (lam i. score (get xs i) (get ys i)) n
    iter (lam p. score p.0 p.1) pairs    =>

Likewise for `range`, `make`, `reverse` and a pure `map`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from corepl.core.builder import Builder, rewrite
from corepl.core.ir import Atom, Const, Stmt, Var, type_of, walk
from corepl.core.primitives import CHECKPOINT, DRAW, FAULT, WEIGHT
from corepl.core.types import FLOAT, INT, RECORD, VARIANT, Type
from corepl.core.values import Value
from corepl.prune.library import call
from corepl.prune.positions import READS, SEQUENCE_MAKERS, STRUCTURAL
from corepl.prune.sites.linear import ONE, combined
from corepl.prune.sites.outline import Outline
from corepl.prune.sizes import constants, sequences_in
from corepl.specialise.shapes import SHORT, key

Trait = int | str
"""What all sequences of a flow class have in common: the number that they count up from, or that
their items are `_ALIKE`."""
_ALIKE = "alike"


def read_directly(outline: Outline) -> bool:
    """Says whether the program changed."""
    changes = _Changes(outline)
    made = {var for loop in outline.loops if loop.op == "create" for var in loop.results}
    for loop in (stmt for stmt in outline.flow.roles if stmt.op in ("for", "create")):
        read = (stmt.args[0] for stmt in walk(loop.blocks[0]) if stmt.op in READS)
        writes = (stmt for stmt in loop.blocks[0].stmts if stmt.op == "bufferSet")
        if (
            loop in outline.loops
            or not made.isdisjoint(read)
            or any(map(outline.flow.touches, writes))
        ):
            changes.simplify(loop)
    changes.inline_few()
    changes.drop_unread()
    rewrite(outline.program, changes.made.get)
    return bool(changes.made)


class _Changes:
    def __init__(self, outline: Outline) -> None:
        self._outline, self._flow = outline, outline.flow
        self._traits = _traits(outline)
        self.made: dict[Stmt, list[Stmt]] = {}

    def simplify(self, loop: Stmt) -> None:
        site, linear = loop.blocks[0].params[0], self._outline.linear
        reads = [s for s in self._outline.reached(loop) if s.op in READS]
        for read in reads:
            if read not in self.made and read.results[0] in self._outline.users:
                self._read(read, loop)
        for stmt in walk(loop.blocks[0]):
            # A tensor's maker finds its index so.
            is_index = stmt.op == "modi" and stmt.args[0] is site
            if is_index and not linear.difference(stmt.args[1], loop.args[0]):
                self.made[stmt] = [Stmt("copy", stmt.results, [site])]
        forms = {read: linear.of(read.args[1]) for read in reads if read not in self.made}
        for read, form in forms.items():
            if form == {site: 1} and read.args[1] is not site:
                self.made[read] = [replace(read, args=[read.args[0], site])]
        backwards = combined((1, linear.of(self._steps(loop))), (-1, {site: 1, ONE: 1}))
        passed = (arg for s in walk(loop.blocks[0]) if s.op == "call" for arg in s.args)
        indices = [*forms.values(), *map(linear.of, passed)]
        if backwards in indices and {site: 1} not in indices:
            self._reverse(loop)

    def _read(self, read: Stmt, loop: Stmt) -> None:
        sequence, index = read.args
        traits, code = self._traits[type_of(sequence).find()], Builder(read.span)
        maker = self._outline.made_by.get(sequence)
        if type(index) is Const:
            traits = set()
        if traits and read.op == "get":
            code.op("get", sequence, index)
        if _ALIKE in traits:
            item = code.op("get", sequence, Const(0))
        elif traits:
            item = code.op("addi", index, Const(next(iter(traits))))
        elif maker and self._is_worth_inlining(maker, read, loop):
            self._inline(read, maker)
            is_each = index is loop.blocks[0].params[0] and read in loop.blocks[0].stmts
            if is_each and self._outline.linear.difference(loop.args[0], maker.args[0]) == {}:
                self._drop_if_replaced(maker, {read: loop})
            return
        else:
            return
        code.bind(read.results, [item])
        self.made[read] = code.stmts

    def _inline(self, read: Stmt, maker: Stmt) -> None:
        code, index = Builder(read.span), read.args[1]
        if read.op == "get":
            call(code, "loops", "checkSite", maker.args[0], index)
        code.bind(
            read.results, [code.apply(code.op("lambda", attr="", blocks=maker.blocks), index)]
        )
        self.made[read] = code.stmts

    def inline_few(self) -> None:
        """Finishes unrolling a short sequence of Floats, which could not hold what they need."""
        for maker in self._outline.loops:
            if maker.op != "create" or type_of(maker.blocks[0].results[0]).kind != FLOAT:
                continue
            users = self._outline.users.get(maker.results[0], [])
            reads = [s for s in users if s and s.op in READS and type(s.args[1]) is Const]
            if len(users) == len(reads) <= SHORT and not self._flow.effects.of(maker) & ~FAULT:
                for read in reads:
                    self._inline(read, maker)
                indices = {read.args[1].value for read in reads if type(read.args[1]) is Const}
                if type(count := maker.args[0]) is Const and indices >= set(range(count.value)):
                    self._drop_if_replaced(maker, {read: read for read in reads})

    def _drop_if_replaced(self, maker: Stmt, reads: dict[Stmt, Stmt]) -> None:
        """The reads compute every item, so they also meet every fault if they are sure to run.
        Each comes with the statement that it lies in."""
        outline = self._outline
        is_sure = all(outline.block_of[stmt] is outline.block_of[maker] for stmt in reads.values())
        if is_sure and set(outline.users[maker.results[0]]) == reads.keys():
            code = Builder(maker.span)
            call(code, "loops", "checkLength", maker.args[0])
            self.made[maker] = code.stmts

    def _is_worth_inlining(self, maker: Stmt, read: Stmt, loop: Stmt) -> bool:
        outline = self._outline
        if maker.op != "create" or self._flow.effects.of(maker) & ~FAULT:
            return False
        if maker in walk(loop.blocks[0]):
            return self._flow.touches(maker) and not self._flow.roots_of(self._flow.free.of(maker))
        if loop.blocks[0].params[0] not in outline.linear.of(read.args[1]):
            return False
        if outline.has_variables(maker):
            return True
        # Data that is already a sequence of numbers is best left so.
        body = maker.blocks[0]
        is_tuple = type_of(body.results[0]).kind in (RECORD, VARIANT)
        is_cheap = all(stmt.op not in ("for", "create", "call") for stmt in walk(body))
        return is_cheap and (is_tuple or body.params[0] in outline.linear.of(body.results[0]))

    def _steps(self, loop: Stmt) -> Atom:
        """Its count, where that is known to be positive."""
        made_by = self._outline.made_by
        match made_by.get(loop.args[0]):
            case Stmt(op="if", args=[test], results=[_], blocks=[then, otherwise]):
                match made_by.get(test), then.results, otherwise.results:
                    case (Stmt(op="gti", args=[n, Const(value=0)]), [same], [Const(value=0)]) | (
                        Stmt(op="lti", args=[n, Const(value=0)]),
                        [Const(value=0)],
                        [same],
                    ) if same is n:
                        return n
        return loop.args[0]

    def _reverse(self, loop: Stmt) -> None:
        """The order of independent sites does not matter."""
        flow, body = self._flow, loop.blocks[0]
        if loop.op == "for" and not loop.results:
            if not flow.effects.of(loop) & ~(FAULT | WEIGHT | DRAW | CHECKPOINT):
                code = Builder(loop.span)
                index, body.params = body.params, [Var()]
                last = code.op("subi", self._steps(loop), Const(1))
                code.bind(index, [code.op("subi", last, body.params[0])])
                body.stmts[:0] = code.stmts
                self.made[loop] = [loop]

    def drop_unread(self) -> None:
        """Of a sequence that nothing reads, only the effects of making it are left."""
        outline = self._outline
        for maker in outline.loops:
            is_unread = maker.op == "create" and maker.results[0] not in outline.users
            if is_unread:
                code = Builder(maker.span)
                call(code, "loops", "checkLength", maker.args[0])
                maker.op, maker.results, maker.blocks[0].results = "for", [], []
                self.made[maker] = [*code.stmts, maker]


def _traits(outline: Outline) -> dict[Type, set[Trait]]:
    found: dict[Type, set[Trait]] = {}

    def note(type_: Type, traits: set[Trait]) -> None:
        found[type_.find()] = found.get(type_.find(), traits) & traits

    for constant in constants(outline.program):
        for items, type_ in sequences_in(constant.value, constant.type):
            if items:
                note(type_, _traits_of(items))
    for stmt in outline.stmts:
        if stmt.op == "create":
            note(stmt.results[0].type, _traits_made(stmt, outline))
        elif stmt.op in SEQUENCE_MAKERS:
            note(stmt.results[0].type, set())
        elif stmt.op not in STRUCTURAL:
            for inner in (t for result in stmt.results for t in result.type.reachable()):
                note(inner, set())
    return defaultdict(set, found)


def _traits_of(items: Sequence[Value]) -> set[Trait]:
    first = items[0]
    if all(item is first or key(item) == key(first) for item in items):
        return {_ALIKE}
    counts = type(first) is int and all(item == first + i for i, item in enumerate(items))
    return {first} if counts and type(first) is int else set()


def _traits_made(maker: Stmt, outline: Outline) -> set[Trait]:
    body = maker.blocks[0]
    index, item = body.params[0], body.results[0]
    if type_of(item).kind == INT:
        start = outline.linear.difference(item, index)
        if start.keys() <= {ONE}:
            return {start.get(ONE, 0)}
    varies = index in outline.users or outline.flow.effects.of_block(body) & ~FAULT
    return set() if varies else {_ALIKE}

"""Writes a recursion that counts, or walks along sequences, as a loop.

    recursive let go = lam xs.
      match xs with [x] ++ rest then score x; go rest else ()   =>   iter score xs
    in go xs

Its calls of itself must be last, or be followed only by a `cons`. Whether it ends must depend only
on the parameters that step by a constant, on the lengths of those that gain or lose an item at each
step, and on those that stay the same.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from corepl.core.builder import Builder, copied, rewrite
from corepl.core.graph import ends, is_guard, recursive_functions
from corepl.core.ir import Atom, Block, Const, Function, Global, Stmt, Var, walk
from corepl.core.types import INT, SEQUENCE
from corepl.prune.library import call
from corepl.prune.sites.linear import ONE, Linear, combined
from corepl.prune.sites.outline import Outline

_OPPOSITES = {
    "eqi": "neqi",
    "neqi": "eqi",
    "lti": "geqi",
    "geqi": "lti",
    "gti": "leqi",
    "leqi": "gti",
}
# How to write a comparison of `d` with zero as `sign * d + shift <= 0`.
_AT_MOST_ZERO = {"leqi": (1, 0), "lti": (1, 1), "geqi": (-1, 0), "gti": (-1, 1)}
_OVERRUN = Const("the recursion runs past the end of a sequence, or never ends")


class _NotALoop(Exception):
    pass


def count_recursions(outline: Outline) -> bool:
    """Says whether the program changed."""
    loops: dict[Function, _Recursion] = {}
    calls = [stmt for stmt in outline.stmts if stmt.op == "call"]
    for function, cycle in recursive_functions(outline.program).items():
        entry = next(stmt for stmt in calls if stmt.attr is function)
        if cycle == [function] and outline.has_variables(entry):
            try:
                loops[function] = _Recursion(function, outline)
            except _NotALoop:
                continue
    # One at a time, since each is copied with the calls inside it.
    for function, recursion in loops.items():
        inside = set(walk(function.body))
        changes = {s: recursion.as_loop(s) for s in calls if s.attr is function and s not in inside}
        rewrite(outline.program, changes.get)
        return True
    return False


class _Recursion:
    def __init__(self, function: Function, outline: Outline) -> None:
        self._function, self._outline, self._linear = function, outline, outline.linear
        self._params = function.body.params
        self._calls = [stmt for stmt in walk(function.body) if stmt.attr is function]
        self._strides: dict[Hashable, int] = {ONE: 0}
        """By how much each step changes a term of a linear form."""
        self._walked: list[Var] = []
        self._carried: list[int] = []
        for at, param in enumerate(self._params):
            self._classify(at, param)
        self._exits: list[tuple[Linear, bool]] = []
        """The recursion ends when a form is zero, or (if not exact) at most zero."""
        self._tests: dict[Stmt, Block | None] = {}
        """Each test that ends it, and the side that goes on."""
        self._consed: dict[Stmt, Atom] = {}
        self._survey(function.body, is_sure=True)
        if not self._exits or not all(map(self._stops_when_empty, self._walked)):
            raise _NotALoop
        if self._consed and len(self._consed) < len(self._calls):
            raise _NotALoop

    # The analysis

    def _classify(self, at: int, param: Var) -> None:
        passed = [stmt.args[at] for stmt in self._calls]
        steps = [self._linear.difference(atom, param) for atom in passed]
        if all(atom is param for atom in passed):
            self._strides[param] = self._strides["length", param] = 0
        elif param.type.kind == INT and all(s == steps[0] and s.keys() == {ONE} for s in steps):
            self._strides[param] = steps[0][ONE]
        elif param.type.kind == SEQUENCE and all(self._is_tail(atom, param) for atom in passed):
            self._strides["length", param] = -1
            self._walked.append(param)
        else:
            self._carried.append(at)
            makers = [self._outline.made_by.get(atom) for atom in passed]
            if all(
                m and m.op in ("snoc", "cons") and m.args[m.op == "cons"] is param for m in makers
            ):
                self._strides["length", param] = 1

    def _is_tail(self, atom: Atom, of: Var) -> bool:
        shorter = {("length", of): 1, ONE: -1}
        match self._outline.made_by.get(atom):
            case Stmt(op="slice", args=[whole, Const(value=1), count]):
                return whole is of and self._linear.of(count) == shorter
            case Stmt(op="if", args=[test], results=[_], blocks=[empty, other]):
                is_null = self._comparisons(test, True) == [({("length", of): 1}, "eqi")]
                return is_null and empty.results[0] is of and self._is_tail(other.results[0], of)
        return False

    def _comparisons(self, test: Atom, value: bool) -> list[tuple[Linear, str]] | None:
        """Comparisons with zero, any of which gives the test that value."""
        match self._outline.made_by.get(test):
            case Stmt(op=op, args=[left, right]) if op in _OPPOSITES:
                return [(self._linear.difference(left, right), op if value else _OPPOSITES[op])]
            case Stmt(op="if", args=[first], results=[_], blocks=blocks) as stmt:
                for side, block in enumerate(blocks):
                    given, other = block.results[0], blocks[1 - side].results[0]
                    if type(given) is Const and given.value == value and not self._effects(stmt):
                        is_not = type(other) is Const and other.value != value
                        found = self._comparisons(first, not side)
                        more = [] if is_not else self._comparisons(other, value)
                        return None if found is None or more is None else found + more
        return None

    def _effects(self, stmt: Stmt) -> int:
        return self._outline.flow.effects.of(stmt)

    def _stride(self, form: Linear) -> int | None:
        if not form.keys() <= self._strides.keys():
            return None
        return sum(self._strides[term] * multiple for term, multiple in form.items())

    def _add_exit(self, test: Atom, value: bool) -> bool:
        exits = []
        for form, op in self._comparisons(test, value) or ():
            stride = self._stride(form)
            if op == "eqi" and stride in (1, -1):
                exits.append((combined((-stride, form)), True))
            elif op in _AT_MOST_ZERO and stride == -_AT_MOST_ZERO[op][0]:
                sign, shift = _AT_MOST_ZERO[op]
                exits.append((combined((sign, form), (shift, {ONE: 1})), False))
            else:
                return False
        self._exits += exits
        return bool(exits)

    def _stops_when_empty(self, sequence: Var) -> bool:
        forms = ((form, exact) for form, exact in self._exits if ("length", sequence) in form)
        return any(
            form.keys() <= {("length", sequence), ONE}
            and (ONE not in form or (form[ONE] < 0 and not exact))
            for form, exact in forms
        )

    def _goes_on(self, block: Block) -> bool:
        return any(stmt.attr is self._function for stmt in walk(block))

    def _survey(self, block: Block, is_sure: bool) -> None:
        """Takes a block that may go on. If it `is_sure`, every step comes here or has ended."""
        gives_constants = all(type(atom) is Const for atom in self._function.body.results)
        last = block.stmts[-1] if gives_constants else ends(block)
        if last is None:
            raise _NotALoop
        before = block.stmts[:-1]
        rest = self._outline.made_by.get(last.args[1]) if last.op == "cons" else None
        if rest in before and rest and self._outline.users[last.args[1]] == [last]:
            # The item may be built after the call.
            before, after = before[: before.index(rest)], before[before.index(rest) + 1 :]
            if any(map(self._effects, after)) or self._goes_on(Block([], after, [])):
                raise _NotALoop
            self._consed[rest], last = last.args[0], rest
        if self._goes_on(Block([], before, [])):
            raise _NotALoop
        for guard in filter(is_guard, before) if is_sure else ():
            if self._add_exit(guard.args[0], bool(guard.blocks[0].stmts)):
                self._tests[guard] = None
        if last.attr is self._function:
            return
        going = [inner for inner in last.blocks if self._goes_on(inner)]
        if last.op != "if" or last in self._consed:
            raise _NotALoop
        if len(going) == 1:
            if not (is_sure and self._add_exit(last.args[0], going[0] is last.blocks[1])):
                raise _NotALoop
            self._tests[last] = going[0]
        for inner in going:
            self._survey(inner, is_sure and len(going) == 1)

    # The loop

    def as_loop(self, entry: Stmt) -> list[Stmt]:
        code, body = Builder(entry.span), self._function.body
        start = dict(zip(self._params, entry.args, strict=True))
        count = call(code, "loops", "notNegative", self._count(code, start))
        index, made = Var(), [Var()] if self._consed else []
        carried = [self._params[at] for at in self._carried]
        step = self._at_step(start, index, lambda: self._step(body, made))
        initial = [start[param] for param in carried] + [code.op("sequence") for _ in made]
        final = [*carried, *(Var() for _ in made)]
        loop = Block([index, *carried, *made], step.stmts, step.results)
        code.stmts.append(Stmt("for", final, [count, *initial], None, [loop], entry.span))
        end = self._at_step(start, count, lambda: self._ending(body))
        code.stmts += end.stmts
        code.bind(
            entry.results, [code.op("concat", final[-1], *end.results)] if made else end.results
        )
        return code.stmts

    def _count(self, code: Builder, start: dict[Var, Atom]) -> Atom:
        def value(term: Hashable) -> Atom:
            if isinstance(term, tuple):
                return code.op("length", start[term[1]])
            return start[term] if type(term) is Var else Const(1)

        counts = []
        for form, exact in self._exits:
            count: Atom = Const(0)
            for term, multiple in form.items():
                count = code.op("addi", count, code.op("muli", value(term), Const(multiple)))
            may_miss = exact and len(self._exits) > 1
            counts.append(call(code, "loops", "stepsToZero", count) if may_miss else count)
        count = counts.pop()
        for other in counts:
            count = code.apply(Global("int.mc", "mini"), other, count)
        return count

    def _at_step(self, start: dict[Var, Atom], index: Atom, rest: Callable[[], Block]) -> Block:
        code = Builder(None)
        for param, first in start.items():
            if param in self._walked:
                left = code.op("subi", code.op("length", first), index)
                code.bind([param], [code.op("slice", first, index, left)])
            elif self._strides.get(param):
                offset = code.op("muli", index, Const(self._strides[param]))
                code.bind([param], [code.op("addi", first, offset)])
            elif param in self._strides:
                code.bind([param], [first])

        def read_from_start(stmt: Stmt) -> list[Stmt] | None:
            sequence, inner = stmt.args[0] if stmt.args else None, Builder(stmt.span)
            if type(sequence) is not Var:
                return None
            if stmt.op == "length" and (stride := self._strides.get(("length", sequence))):
                change = inner.op("muli", index, Const(stride))
                found = inner.op("addi", inner.op("length", start[sequence]), change)
            elif stmt.op == "itemAt" and sequence in self._walked:
                found = inner.op("itemAt", start[sequence], inner.op("addi", index, stmt.args[1]))
            else:
                return None
            inner.bind(stmt.results, [found])
            return inner.stmts

        block = copied(rest(), read_from_start)
        return Block([], [*code.stmts, *block.stmts], block.results)

    def _step(self, block: Block, made: Sequence[Var]) -> Block:
        """One step that is known to go on, which gives the carried values."""
        code = Builder(block.stmts[-1].span)
        for number, stmt in enumerate(block.stmts):
            if stmt.attr is self._function:
                code.stmts += block.stmts[number + 1 : -1]
                grown = [code.op("snoc", items, self._consed[stmt]) for items in made]
                return Block([], code.stmts, [*(stmt.args[at] for at in self._carried), *grown])
            if going := self._tests.get(stmt):
                inner = self._step(going, made)
                return Block([], [*code.stmts, *inner.stmts], inner.results)
            if stmt not in self._tests:
                code.stmts.append(stmt)
        sides = [self._step(inner, made) for inner in block.stmts[-1].blocks]
        results = [Var() for _ in sides[0].results]
        code.stmts[-1] = replace(code.stmts[-1], results=results, blocks=sides)
        return Block([], code.stmts, list(results))

    def _ending(self, block: Block) -> Block:
        """The last step, in which going on is a fault."""
        last = block.stmts[-1]
        going = self._tests.get(last)
        if going is None:
            return Block([], [Stmt("fail", [], [_OVERRUN], None, (), last.span)], [Const(())])
        sides = [self._ending(inner) if inner is going else inner for inner in last.blocks]
        return Block([], [*block.stmts[:-1], replace(last, blocks=sides)], block.results)

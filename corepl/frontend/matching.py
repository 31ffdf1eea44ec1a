"""Compiles a pattern to a Boolean test and, apart from it, the extraction of its names.

So a `match` is one `if`, and neither of its branches is ever copied.
"""

from collections.abc import Callable, Iterator
from functools import partial

from corepl.checker.context import Facts
from corepl.checker.scope import Binding
from corepl.core.ir import Atom, Block, Const, Stmt, Var
from corepl.frontend.emitter import Emitter, giving
from corepl.syntax import tree
from corepl.syntax.tree import Pattern

# A part of a pattern, and what emits the part of the subject that it looks at.
_Part = tuple[Pattern, Callable[[], Atom]]


class Matcher:
    def __init__(self, emitter: Emitter, facts: Facts) -> None:
        self._emit = emitter
        self._facts = facts

    def test(self, pattern: Pattern, subject: Atom) -> Atom | None:
        """Emits the test of a pattern; None, with nothing emitted, if it always matches."""
        emit = self._emit
        if isinstance(pattern, tree.NotPattern):
            inner = self.test(pattern.pattern, subject)
            return emit.inverse(inner, pattern) if inner else Const(False)
        if isinstance(pattern, tree.EitherPattern):
            left = self.test(pattern.left, subject)
            if left is None:
                return None
            right = emit.block(lambda: self.test(pattern.right, subject) or Const(True))
            return emit.choose(left, giving(True), right, pattern)
        so_far = self._test_outermost(pattern, subject)
        for part in self._parts(pattern, subject):
            further = emit.block(partial(self._test_part, *part))
            if further.results and so_far:
                so_far = emit.choose(so_far, further, giving(False), pattern)
            elif further.results:
                emit.stmts += further.stmts
                so_far = further.results[0]
        return so_far

    def _test_part(self, pattern: Pattern, subject: Callable[[], Atom]) -> list[Atom]:
        test = self.test(pattern, subject())
        return [test] if test else []

    def _test_outermost(self, pattern: Pattern, subject: Atom) -> Atom | None:
        emit = self._emit
        match pattern:
            case tree.Literal(value=bool(wanted)):
                return subject if wanted else emit.inverse(subject, pattern)
            case tree.Literal(value=value):
                equal = "eqi" if isinstance(value, int) else "eqc"
                return emit.apply(equal, [subject, Const(value)], pattern)
            case tree.ConstructorPattern():
                return emit.op("is", [subject], pattern, self._facts.constructors[pattern])
            case tree.SequencePattern(prefix=prefix, middle=middle, suffix=suffix):
                if prefix or suffix or not middle:
                    length = emit.apply("length", [subject], pattern)
                    compare = "geqi" if middle else "eqi"
                    return emit.apply(compare, [length, Const(len(prefix + suffix))], pattern)
        return None

    def _parts(self, pattern: Pattern, subject: Atom) -> Iterator[_Part]:
        emit = self._emit
        match pattern:
            case tree.ConstructorPattern(payload=payload):
                constructor = self._facts.constructors[pattern]
                yield payload, partial(emit.op, "payload", [subject], pattern, constructor)
            case tree.RecordPattern(fields=fields):
                for field in fields:
                    yield field.value, partial(emit.op, "project", [subject], field, field.label)
            case tree.BothPattern(left=left, right=right):
                yield left, lambda: subject
                yield right, lambda: subject
            case tree.SequencePattern(prefix=prefix, middle=middle, suffix=suffix):

                def all_but(count: int) -> Atom:
                    length = emit.apply("length", [subject], pattern)
                    return emit.apply("subi", [length, Const(count)], pattern)

                def item(index: int) -> Atom:
                    position = Const(index) if index >= 0 else all_but(-index)
                    return emit.apply("itemAt", [subject, position], pattern)

                def between() -> Atom:
                    count = all_but(len(prefix) + len(suffix))
                    return emit.apply("slice", [subject, Const(len(prefix)), count], pattern)

                for index, inner in (*enumerate(prefix), *enumerate(suffix, -len(suffix))):
                    yield inner, partial(item, index)
                if middle:
                    yield middle, between

    def extract(self, pattern: Pattern, subject: Atom) -> dict[Binding, Atom]:
        """The values of the names in a pattern that is known to match."""
        if isinstance(pattern, tree.Binder):
            binding = self._facts.bindings.get(pattern)
            return {binding: subject} if binding and binding.type else {}
        if isinstance(pattern, tree.EitherPattern):
            return self._extract_either(pattern, subject)
        found: dict[Binding, Atom] = {}
        for inner, part in self._parts(pattern, subject):
            before = len(self._emit.stmts)
            if values := self.extract(inner, part()):
                found |= values
            else:
                del self._emit.stmts[before:]
        return found

    def _extract_either(self, pattern: tree.EitherPattern, subject: Atom) -> dict[Binding, Atom]:
        emit = self._emit
        results: dict[Binding, Var] = {}

        def side(alternative: Pattern) -> list[Atom]:
            values = self.extract(alternative, subject)
            for binding in values:
                results.setdefault(binding, Var())
            return [values[binding] for binding in results]

        left: Block = emit.block(partial(side, pattern.left))
        if results:
            right = emit.block(partial(side, pattern.right))
            test = self.test(pattern.left, subject) or Const(True)
            choice = Stmt(
                "if", [*results.values()], [test], None, [left, right], emit.span(pattern)
            )
            emit.stmts.append(choice)
        return dict(results)

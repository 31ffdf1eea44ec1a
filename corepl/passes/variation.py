"""Which values, and which paths through the program, can differ between particles.

A variable varies if the words that it is held in do. What lies behind a pointer or inside a record
is tracked apart, per flow class, so a sequence of fixed length may have varying items.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from corepl.core.ir import Atom, Block, Function, Program, Stmt, Var, type_of
from corepl.core.primitives import DRAW, IO, OTHER_EFFECTS, PRIMITIVES
from corepl.core.types import ITEM, Type

_SOURCES = frozenset(
    {name for name, primitive in PRIMITIVES.items() if primitive.effects & (DRAW | IO)}
    | {name for name, effects in OTHER_EFFECTS.items() if effects & DRAW}
    | {"weighed", "freshInt"}
)
_READING = frozenset({"get", "itemAt", "deref", "bufferGet"})
_KEEPING_ITEMS = frozenset({"length", "bufferLength", "slice", "concat", "sameRef", "opaque"})
_ALWAYS = "always"


def part(type_: Type, key: Hashable = ITEM) -> Hashable:
    return (type_.find(), key)


class Variation:
    def __init__(
        self,
        program: Program,
        sources: frozenset[str] = _SOURCES,
        also: Iterable[tuple[Hashable, Hashable]] = (),
    ) -> None:
        """`sources` are the ops whose results differ to begin with. `also` holds further pairs of
        a cause and what varies if it does."""
        self._sources = sources
        self._affects: dict[Hashable, list[Hashable]] = defaultdict(list)
        for body in program.bodies():
            self._block(body, body)
        for cause, target in also:
            self._flow(target, cause)
        self._varying = self.affected_by(_ALWAYS)

    def affected_by(self, *causes: Hashable) -> set[Hashable]:
        """What varies if they do."""
        found: set[Hashable] = set()
        pending = list(causes)
        while pending:
            item = pending.pop()
            if item not in found:
                found.add(item)
                pending += self._affects.get(item, ())
        return found

    def varies(self, item: Hashable) -> bool:
        """Of an atom or a `part`; of a block, whether only some particles may enter it."""
        return item in self._varying

    def _flow(self, target: Hashable, *sources: Hashable) -> None:
        for source in sources:
            self._affects[source].append(target)

    def _block(self, block: Block, body: Block) -> None:
        for stmt in block.stmts:
            for inner in stmt.blocks:
                self._flow(inner, block, *stmt.args[:1])
                self._block(inner, body)
            self._statement(stmt, block)

    def _statement(self, stmt: Stmt, block: Block) -> None:
        op, args, results = stmt.op, stmt.args, stmt.results
        if op == "if":
            for result, *given in zip(results, *(b.results for b in stmt.blocks), strict=True):
                self._flow(result, args[0], *given)
        elif op == "for":
            body = stmt.blocks[0]
            for result, param, *given in zip(
                results, body.params[1:], args[1:], body.results, strict=True
            ):
                self._flow(param, *given)
                self._flow(result, param, args[0])
        elif op == "call":
            self._call(stmt.attr, stmt, block)
        elif op in ("record", "update"):
            fields = args[len(args) - len(stmt.attr) :]
            for label, field in zip(stmt.attr, fields, strict=True):
                self._flow(part(results[0].type, label), field)
            self._flow(results[0], *args[: len(args) - len(fields)])
        elif op == "construct":
            self._flow(part(results[0].type, stmt.attr), args[0])
        elif op in ("project", "payload"):
            self._flow(results[0], args[0], part(type_of(args[0]), stmt.attr))
        elif op == "create":
            self._flow(results[0], args[0])
            self._flow(part(results[0].type), stmt.blocks[0].results[0])
        elif op in ("sequence", "ref"):
            self._flow(part(results[0].type), *args)
        elif op in ("cons", "snoc"):
            item, rest = args if op == "cons" else reversed(args)
            self._flow(results[0], rest)
            self._flow(part(results[0].type), item)
        elif op in ("thaw", "freeze"):
            self._flow(results[0], args[0])
            self._flow(part(results[0].type), part(type_of(args[0])))
        elif op in ("modref", "bufferSet"):
            self._flow(part(type_of(args[0])), block, *args)
        elif op in _READING:
            self._flow(results[0], part(type_of(args[0])), *args)
        elif op == "setGlobal":
            self._flow(stmt.attr, args[0])
        elif op == "getGlobal":
            self._flow(results[0], stmt.attr)
        else:
            self._other(stmt)

    def _call(self, function: Function, stmt: Stmt, block: Block) -> None:
        self._flow(function.body, block)
        for param, arg in zip(function.body.params, stmt.args, strict=True):
            self._flow(param, arg)
        for result, given in zip(stmt.results, function.body.results, strict=True):
            self._flow(result, given)

    def _other(self, stmt: Stmt) -> None:
        sources: list[Hashable] = [_ALWAYS] if stmt.op in self._sources else list(stmt.args)
        if stmt.op not in _KEEPING_ITEMS and stmt.op != "is":
            sources += [inner for arg in stmt.args for inner in parts_of(arg)]
        for result in stmt.results:
            # A drawn sequence is as long as its parameters say, but that is not worth knowing.
            self._flow(result, *sources)


def parts_of(atom: Atom) -> list[Hashable]:
    if type(atom) is not Var:
        return []
    return [part(inner, key) for inner in atom.type.reachable() for key in inner.parts]

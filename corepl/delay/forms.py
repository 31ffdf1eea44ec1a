"""How each position holds its values at run time, and code that changes one form into another.

A position that one kind reaches holds that kind's record from the library, or a plain value. One
that several reach holds a variant, with a constructor for each.
"""

from collections.abc import Callable
from functools import partial

from corepl.core.builder import Builder
from corepl.core.dataflow import Position
from corepl.core.ir import Atom, Block, Const, Function, Global, Stmt, Var
from corepl.core.types import ITEM, RECORD, SEQUENCE, VARIANT, Constructor, Type
from corepl.core.values import Node, Value, label_order
from corepl.delay.gaussians import FEW, JOINT, LINES, NETWORKS, SCALED, TREE
from corepl.delay.kinds import BETA, DIRICHLET, GAUSSIAN, INVERSE, INVERSE_ROOT, KINDS, KNOWN, ROOT
from corepl.delay.plan import Plan
from corepl.delay.wiring import EXIT, node_keys

_TAGS = {kind: Constructor(kind, "Delayed", f"internal/delay:{kind}") for kind in KINDS}
_FILES = {BETA: "beta", DIRICHLET: "dirichlet"}
_ARITHMETIC_FILES = {SCALED: JOINT, **dict.fromkeys(LINES, "lines")}
_DRAWS = {INVERSE: "drawInverse", ROOT: "drawRoot", INVERSE_ROOT: "drawInverseRoot"}
# Stands for the statement when a part of the result is drawn, after which nothing is observed.
_WITHIN_RESULT = Stmt(EXIT, [], [])

Change = Callable[[Builder, Atom, Type, Position], Atom]


def library(file: str, name: str) -> Global:
    return Global(f"internal/delay/{file}.mc", name)


def unreachable(code: Builder) -> Var:
    return code.op("fail", Const("no value can reach this point"))


class Forms:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._flow, self._wiring = plan, plan.flow, plan.wiring
        self._converters: dict[tuple[Type, str], Function] = {}
        self._constants: dict[Const, Const] = {}

    def file(self, kind: str, sites: int) -> str:
        if kind == GAUSSIAN:
            return self._plan.forms[self._plan.gaussians.group_of(sites)]
        return _FILES.get(kind, "gamma")

    def call(self, code: Builder, kind: str, sites: int, name: str, *args: Atom) -> Atom:
        """Applies a function of the library's file for these variables."""
        if kind == DIRICHLET:
            store = "inRef" if sites & self._plan.short_dirichlets else "inBuffer"
            args = (library("counts", store), *args)
        elif self.file(kind, sites) == FEW:
            args = (Const(self._plan.gaussians.group_of(sites).sites.bit_count()), *args)
        return code.apply(library(self.file(kind, sites), name), *args)

    def arithmetic(self, code: Builder, kind: str, sites: int, name: str, *args: Atom) -> Atom:
        if shared := _ARITHMETIC_FILES.get(self.file(kind, sites)):
            return code.apply(library(shared, name), *args)
        return self.call(code, kind, sites, name, *args)

    def is_plain(self, position: Position) -> bool:
        return not self._flow.sites_at(position)

    def is_plain_inside(self, type_: Type) -> bool:
        return all(map(self.is_plain, self._wiring.inside(type_)))

    def _is_tagged(self, position: Position) -> bool:
        return len(self._flow.kinds(position)) > 1

    def by_kind(
        self,
        code: Builder,
        value: Atom,
        position: Position,
        then: Callable[[Builder, str, Atom], Atom],
    ) -> Atom:
        """Branches on the kinds that can reach the position, and on no others."""
        kinds = self._flow.kinds(position) or [KNOWN]

        def arm(inner: Builder, kind: str) -> Atom:
            held = inner.op("payload", value, attr=_TAGS[kind]) if len(kinds) > 1 else value
            if kind != KNOWN and not self._flow.is_altered(position):
                # Its factor is then a constant, which need not be stored or passed.
                sites = self._flow.sites_at(position, kind)
                held = self.arithmetic(inner, kind, sites, "bare", held)
            return then(inner, kind, held)

        def chain(inner: Builder, index: int) -> Atom:
            if index == len(kinds) - 1:
                return arm(inner, kinds[index])
            test = inner.op("is", value, attr=_TAGS[kinds[index]])
            return inner.branch(
                test, partial(arm, kind=kinds[index]), partial(chain, index=index + 1)
            )

        return chain(code, 0)

    def placed(self, code: Builder, value: Atom, kind: str, target: Position) -> Atom:
        return code.op("construct", value, attr=_TAGS[kind]) if self._is_tagged(target) else value

    def drawn(self, code: Builder, value: Atom, kind: str, sites: int, stmt: Stmt | None) -> Atom:
        """Writes code for the plain value, drawing it if need be.

        With no statement, it may have been drawn already.
        """
        if kind == KNOWN:
            return value
        name = _DRAWS.get(kind, "draw")
        if kind == GAUSSIAN and self.file(kind, sites) in (TREE, *NETWORKS) and self._is_last(stmt):
            name = "drawLast"
        may_be_drawn = (
            stmt is None or stmt is _WITHIN_RESULT or self._plan.may_be_drawn(stmt, sites)
        )
        return self.call(code, kind, sites, name, Const(may_be_drawn), value)

    def _is_last(self, stmt: Stmt | None) -> bool:
        entries = self._wiring.entries
        return stmt is _WITHIN_RESULT or any(stmt is self._wiring.exits[body] for body in entries)

    def shallow(
        self, code: Builder, value: Atom, kind: str, type_: Type, sites: int, stmt: Stmt | None
    ) -> Atom:
        """Makes a value plain at the top, with its parts in the forms of their positions."""
        plain = self.drawn(code, value, kind, sites, stmt)
        return self.lifted(code, plain, type_) if kind == DIRICHLET else plain

    def whole(
        self, code: Builder, value: Atom, kind: str, type_: Type, sites: int, stmt: Stmt | None
    ) -> Atom:
        """Writes code for the value with every delayed variable in it drawn."""
        if kind != KNOWN or type(value) is Const:
            return self.drawn(code, value, kind, sites, stmt)
        within = _WITHIN_RESULT if self._is_last(stmt) else None

        def change(inner: Builder, part: Atom, part_type: Type, position: Position) -> Atom:
            def of_kind(arm: Builder, kind: str, held: Atom) -> Atom:
                sites = self._flow.sites_at(position, kind)
                return self.whole(arm, held, kind, part_type, sites, within)

            return self.by_kind(inner, part, position, of_kind)

        return self._converted(code, value, type_, "drawLast" if within else "drawAll", change)

    def moved(self, code: Builder, atom: Atom, type_: Type, target: Position, stmt: Stmt) -> Atom:
        """Writes code for the value in the form of the position that it goes to."""
        source, value = self._wiring.of(atom), self.constant(atom)
        kinds = self._flow.kinds(source)
        if not kinds:
            return value if self.is_plain(target) else unreachable(code)
        if self.is_plain(target) and not self.is_plain(source):

            def drawn(inner: Builder, kind: str, held: Atom) -> Atom:
                return self.shallow(
                    inner, held, kind, type_, self._flow.sites_at(source, kind), stmt
                )

            return self.by_kind(code, value, source, drawn)
        return value if len(kinds) > 1 else self.placed(code, value, kinds[0], target)

    def lifted(self, code: Builder, value: Atom, type_: Type) -> Atom:
        """Converts the parts of a wholly plain value to the forms of their positions."""

        def change(inner: Builder, part: Atom, part_type: Type, position: Position) -> Atom:
            return self.placed(inner, self.lifted(inner, part, part_type), KNOWN, position)

        return self._converted(code, value, type_, "asKnown", change)

    def constant(self, atom: Atom) -> Atom:
        """A constant as `lifted` would give it, computed at compile time."""
        if type(atom) is not Const or self.is_plain_inside(atom.type):
            return atom
        if atom not in self._constants:
            self._constants[atom] = Const(self._lifted_value(atom.value, atom.type), atom.type)
        return self._constants[atom]

    def _lifted_value(self, value: Value, type_: Type) -> Value:
        if type(value) is not Node or self.is_plain_inside(type_):
            return value
        parts = []
        for key, part in zip(node_keys(value), value.parts, strict=True):
            part = self._lifted_value(part, type_.parts[key])
            tagged = self._is_tagged(self._wiring.part(type_, key))
            parts.append(Node(VARIANT, _TAGS[KNOWN], (part,)) if tagged else part)
        return Node(value.kind, value.tag, tuple(parts))

    def _converted(
        self, code: Builder, value: Atom, type_: Type, name: str, change: Change
    ) -> Atom:
        """Writes code for a copy with each part changed.

        Only a variant can be recursive, and needs a function.
        """
        type_ = type_.find()
        if self.is_plain_inside(type_):
            return value

        def part(inner: Builder, held: Atom, key: object) -> Atom:
            return change(inner, held, type_.parts[key], self._wiring.part(type_, key))

        if type_.kind == RECORD:
            labels = tuple(sorted(type_.parts, key=label_order))
            fields = [part(code, code.op("project", value, attr=label), label) for label in labels]
            return code.op("record", *fields, attr=labels)
        if type_.kind == SEQUENCE:
            item = Var()
            changed = code.function([item], lambda inner: part(inner, item, ITEM))
            return code.apply(Global("internal/unrolling.mc", "mapUnrolled"), changed, value)
        subject, cases = Var(), list(type_.parts)

        def rebuilt(inner: Builder, case: Constructor) -> Atom:
            payload = part(inner, inner.op("payload", subject, attr=case), case)
            return inner.op("construct", payload, attr=case)

        def chain(inner: Builder, index: int) -> Atom:
            if index == len(cases) - 1:
                return rebuilt(inner, cases[index])
            test = inner.op("is", subject, attr=cases[index])
            return inner.branch(
                test, partial(rebuilt, case=cases[index]), partial(chain, index=index + 1)
            )

        if (type_, name) not in self._converters:
            function = self._converters[type_, name] = Function(name, Block([], [], []))
            function.body = code.block([subject], partial(chain, index=0))
        return code.op("call", value, attr=self._converters[type_, name])

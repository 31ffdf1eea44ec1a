"""Shadows: the values that hold the tangents under one `diff`.

A Float's shadow is its tangent. An aggregate's has the same form, with a shadow for each part that
may hold a tangent, and a cell's is another cell. Values themselves keep their form, so no code
outside the `diff` changes.
"""

from collections.abc import Hashable, Sequence
from functools import partial

from corepl.core.builder import NOTHING, Builder
from corepl.core.dataflow import ROUTES, WRITTEN, Position, part, parts_inside
from corepl.core.ir import Atom, Block, Builtin, Global, Program, Stmt, Var, type_of, walk
from corepl.core.types import BUFFER, FLOAT, ITEM, RECORD, REF, SEQUENCE, Constructor, Type
from corepl.gradients.flow import FloatFlow
from corepl.gradients.rules import ZERO

_MAP = Global("builtin.mc", "map")


def library(name: str) -> Global:
    return Global("internal/tangents.mc", name)


def shadow_constructor(case: Constructor) -> Constructor:
    return Constructor(
        f"{case.name}Tangent", f"{case.type_name}Tangent", f"tangent:{case.identity}"
    )


class Shadows:
    """Says which values of a `diff`, and of the functions that it calls, have shadows."""

    def __init__(self, run: Program) -> None:
        stmts = [stmt for body in run.bodies() for stmt in walk(body)]
        sources = (stmt.results[0] for stmt in stmts if stmt.op == "perturb")
        self._perturbed = FloatFlow(run, stmts).depending_on(sources)
        writes = (stmt for stmt in stmts if WRITTEN in ROUTES[stmt.op].operands)
        self._written = {type_of(stmt.args[0]).find() for stmt in writes}
        self._classes: dict[Type, bool] = {}

    def at(self, position: Position, type_: Type) -> bool:
        return position in self._perturbed if type_.kind == FLOAT else self._of_class(type_.find())

    def of(self, atom: Atom) -> bool:
        return self.at(atom, type_of(atom))

    def of_part(self, whole: Type, key: Hashable) -> bool:
        return self.at(part(whole, key), whole.parts[key])

    def _of_class(self, type_: Type) -> bool:
        if type_ not in self._classes:
            self._classes[type_] = not self._perturbed.isdisjoint(parts_inside(type_))
        return self._classes[type_]

    def zeros(self, code: Builder, aggregates: Sequence[Atom]) -> list[Atom]:
        """Writes the shadows of constant aggregates. Two ways to one cell lead to one shadow."""
        inside = (type_ for atom in aggregates for type_ in type_of(atom).reachable())
        makers = {type_: Var() for type_ in inside if self._of_class(type_)}
        blocks = [self._maker(code, type_, makers) for type_ in makers]
        code.stmts.append(Stmt("letrec", list(makers.values()), [], None, blocks, code.span))
        return [code.apply(makers[type_of(atom).find()], atom) for atom in aggregates]

    def _maker(self, code: Builder, type_: Type, makers: dict[Type, Var]) -> Block:
        """The function from a value of the class to its shadow of zeros."""

        def of_part(inner: Builder, key: Hashable, value: Atom) -> Atom:
            if not self.of_part(type_, key):
                return NOTHING
            maker = makers.get(type_.parts[key].find())
            return inner.apply(maker, value) if maker else ZERO

        def of_items(inner: Builder, items: Atom) -> Atom:
            item = Var()
            return inner.apply(
                _MAP, inner.function([item], lambda c: of_part(c, ITEM, item)), items
            )

        def of_cases(cases: list[Constructor], inner: Builder) -> Atom:
            def of_first(arm: Builder) -> Atom:
                payload = of_part(arm, cases[0], arm.op("payload", whole, attr=cases[0]))
                return arm.op("construct", payload, attr=shadow_constructor(cases[0]))

            if len(cases) == 1:
                return of_first(inner)
            test = inner.op("is", whole, attr=cases[0])
            return inner.branch(test, of_first, partial(of_cases, cases[1:]))

        def of_whole(inner: Builder) -> Atom:
            if type_.kind == RECORD:
                labels = tuple(label for label in type_.parts if self.of_part(type_, label))
                fields = [of_part(inner, k, inner.op("project", whole, attr=k)) for k in labels]
                return inner.op("record", *fields, attr=labels)
            if type_.kind == SEQUENCE:
                return of_items(inner, whole)
            if type_.kind == REF:
                return inner.op("ref", of_part(inner, ITEM, inner.op("deref", whole)))
            if type_.kind == BUFFER:
                return inner.op("thaw", of_items(inner, inner.op("freeze", whole)))
            return of_cases(list(type_.parts), inner)

        whole, cell = Var(), Var()
        if type_ not in self._written:
            return code.block([whole], of_whole)
        same = Builtin("sameRef") if type_.kind == REF else library("sameBuffer")
        made, once = code.op("ref", code.op("sequence")), library("shadowOfCell")
        return code.block(
            [cell], lambda c: c.apply(once, same, made, c.function([whole], of_whole), cell)
        )

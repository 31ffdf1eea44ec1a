"""The values of a model that can fill memory, for the error that says that it has run out."""

import math
from dataclasses import dataclass, field

from corepl.core.dataflow import parts_inside, parts_of
from corepl.core.effects import Effects
from corepl.core.families import FAMILIES
from corepl.core.graph import blocks_in, reached_from
from corepl.core.ir import Const, Program, Stmt, Var, type_of
from corepl.core.primitives import CHECKPOINT, FAULT, WEIGHT
from corepl.core.types import Type
from corepl.errors import Place, Span
from corepl.fates import PRUNED, SAMPLED, Fate, excerpt, random_variables
from corepl.passes.liveness import live_across
from corepl.passes.variation import Variation

_MOST_NAMED = 4
# Finding where a random variable goes takes a walk over the program.
_MOST_FOLLOWED = 50


@dataclass
class _Collection:
    """A flow class of sequences, tensors or trees."""

    made_at: Span
    size: float
    name: str = ""
    is_kept: bool = False  # from one step of a particle to the next, or as its result
    drawn_at: set[Place] = field(default_factory=set)


class Holders:
    """Made from closed Core before it is rewritten, while it has the user's names."""

    def __init__(self, program: Program) -> None:
        effects, variation = Effects(program), Variation(program)
        self._collections: dict[Type, _Collection] = {}
        # What is the same in all particles is made once.
        own = [
            stmt
            for stmt in program.main.stmts
            if effects.of(stmt) & ~FAULT
            or any(variation.varies(p) for var in stmt.results for p in (var, *parts_of(var)))
        ]
        for stmt in reached_from(own, program):
            if stmt.span and (size := _size_made(stmt)):
                self._note(stmt.results[0].type.find(), stmt.span, size)
        blocks = [block for body in program.bodies() for block in blocks_in(body)]
        variables = [var for block in blocks for stmt in block.stmts for var in stmt.results]
        variables += [param for block in blocks for param in block.params]
        kept = live_across(program, lambda stmt: effects.of(stmt) & (WEIGHT | CHECKPOINT))
        kept.update(atom for atom in program.main.results if type(atom) is Var)
        for var in variables:
            if collection := self._collections.get(var.type.find()):
                collection.name = collection.name or var.name
        for type_ in {type_of(var).find() for var in kept}:
            for inner in self._collections.keys() & type_.reachable():
                self._collections[inner].is_kept = True
        draws = list(random_variables(program))[:_MOST_FOLLOWED] if self._collections else []
        for stmt, span, _ in draws:
            reached = variation.affected_by(*stmt.results)
            for type_, collection in self._collections.items():
                if span == collection.made_at or not reached.isdisjoint(parts_inside(type_)):
                    collection.drawn_at.add(span.place())

    def _note(self, type_: Type, span: Span, size: float) -> None:
        if type_ not in self._collections or size > self._collections[type_].size:
            self._collections[type_] = _Collection(span, size)

    def described(self, fates: list[Fate]) -> tuple[str, ...]:
        """A line for each of the largest, and for each delayed or pruned variable in those."""
        collections = [*self._collections.values()]
        collections = [each for each in collections if each.is_kept] or collections
        largest = sorted(collections, key=lambda each: -each.size)[:_MOST_NAMED]
        inside = {place for collection in largest for place in collection.drawn_at}
        rewritten = [fate for fate in fates if fate.fate != SAMPLED and fate.place in inside]
        return (*map(_collection_line, largest), *map(_variable_line, rewritten[:_MOST_NAMED]))


def _size_made(stmt: Stmt) -> float:
    """How many items its result may come to have; 0 if it makes no collection."""
    if stmt.op == "create" and type(stmt.args[0]) is Const:
        return float(stmt.args[0].value)
    if stmt.op == "construct":
        variant = stmt.results[0].type.find()
        return math.inf if variant in variant.parts[stmt.attr].reachable() else 0
    draws_vector = stmt.op in ("assume", "delay") and FAMILIES[stmt.attr].vector
    grows = stmt.op in ("create", "cons", "snoc", "concat", "thaw")
    return math.inf if grows or draws_vector else 0


def _collection_line(collection: _Collection) -> str:
    size = f", with {collection.size:,.0f} items" if collection.size < math.inf else ""
    return f"{collection.made_at.place()}: `{collection.name or excerpt(collection.made_at)}`{size}"


def _variable_line(fate: Fate) -> str:
    cost, option = (
        ("pruned, so each keeps a table", "--prune off")
        if fate.fate == PRUNED
        else ("delayed, so each keeps its posterior", "--delay none")
    )
    return f"{fate.place}: the variables `{fate.name}`, which are {cost}; {option} draws them"

"""Frees a loop of the values that it carries only to count its steps or to collect its items.

foldl (lam made. lam x. snoc made (f x)) [] xs   =>   map f xs
"""

from collections.abc import Callable
from functools import partial

from corepl.core.builder import Builder, rewrite
from corepl.core.ir import Atom, Block, Const, Stmt, Var
from corepl.core.types import INT, RECORD
from corepl.prune.conversion import mapped
from corepl.prune.sites.linear import ONE
from corepl.prune.sites.outline import Outline


def drop_carried(outline: Outline) -> bool:
    """Removes a carried value from each loop that can spare one, and says whether any could."""
    loops = (loop for loop in outline.loops if loop.op == "for" and loop.results)
    changes = {
        loop: stmts
        for loop in loops
        if (
            stmts := _without_unit(loop)
            or _without_counter(loop, outline)
            or _as_create(loop, outline)
        )
    }
    rewrite(outline.program, changes.get)
    return bool(changes)


def _without_unit(loop: Stmt) -> list[Stmt]:
    """The loop without a carried `()`, which it has if its body ends in a call."""
    for at, result in enumerate(loop.results):
        if result.type.kind == RECORD and not result.type.parts:
            return _without(loop, at, lambda code, start, steps: start)
    return []


def _without_counter(loop: Stmt, outline: Outline) -> list[Stmt]:
    body = loop.blocks[0]
    for at, (param, end) in enumerate(zip(body.params[1:], body.results, strict=True)):
        step = outline.linear.difference(end, param)
        if param.type.kind == INT and step.keys() <= {ONE}:
            return _without(loop, at, partial(_counted, stride=Const(step.get(ONE, 0))))
    return []


def _counted(code: Builder, start: Atom, steps: Atom, stride: Const) -> Atom:
    return code.op("addi", start, code.op("muli", steps, stride))


def _without(loop: Stmt, at: int, value: Callable[[Builder, Atom, Atom], Atom]) -> list[Stmt]:
    """The loop without one carried value.

    `value` computes that from its start and the number of steps taken.
    """
    body, start = loop.blocks[0], loop.args.pop(1 + at)
    inside, after = Builder(loop.span), Builder(loop.span)
    inside.bind([body.params.pop(1 + at)], [value(inside, start, body.params[0])])
    after.bind([loop.results.pop(at)], [value(after, start, loop.args[0])])
    body.stmts[:0] = inside.stmts
    del body.results[at]
    return [loop, *after.stmts]


def _as_create(loop: Stmt, outline: Outline) -> list[Stmt]:
    body, code = loop.blocks[0], Builder(loop.span)
    growers = [outline.made_by.get(end) for end in body.results]
    items: list[Atom] = []
    for param, grower in zip(body.params[1:], growers, strict=True):
        grows = grower and grower.op in ("snoc", "cons") and grower in body.stmts
        if not (grower and grows and outline.users.get(param) == [grower]):
            return []
        if (
            outline.users[grower.results[0]] != [None]
            or grower.args[grower.op == "cons"] is not param
        ):
            return []
        items.append(grower.args[grower.op == "snoc"])

    body.stmts = [stmt for stmt in body.stmts if stmt not in growers]
    tupling = Builder(loop.span)
    item = items[0] if len(items) == 1 else tupling.tuple(items)
    body.stmts += tupling.stmts
    count = loop.args[0]
    made = code.op("create", count, blocks=[Block(body.params[:1], body.stmts, [item])])
    for at, (start, result) in enumerate(zip(loop.args[1:], loop.results, strict=True)):
        own = made if len(items) == 1 else _field(code, made, str(at))
        if outline.made_by[body.results[at]].op == "snoc":
            code.bind([result], [code.op("concat", start, own)])
        else:
            code.bind([result], [code.op("concat", _reversed(code, own, count), start)])
    return code.stmts


def _field(code: Builder, tuples: Atom, label: str) -> Atom:
    return mapped(code, tuples, lambda inner, item: inner.op("project", item, attr=label))


def _reversed(code: Builder, items: Atom, count: Atom) -> Atom:
    index, last = Var(), code.op("subi", count, Const(1))
    item = code.block([index], lambda c: c.op("itemAt", items, c.op("subi", last, index)))
    return code.op("create", count, blocks=[item])

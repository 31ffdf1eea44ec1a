"""Writes a loop over some of the sites as a loop over all of them."""

from corepl.core.builder import NOTHING, Builder, copied, rewrite
from corepl.core.dataflow import part
from corepl.core.graph import bound_in
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of, walk
from corepl.core.primitives import FAULT
from corepl.core.values import Node
from corepl.prune.dependence import Role
from corepl.prune.library import call
from corepl.prune.plates import sequence_read
from corepl.prune.positions import READS
from corepl.prune.sites.outline import Outline


def fuse_filters(outline: Outline) -> bool:
    """iter score (filter wanted xs)   =>   iter (lam x. if wanted x then score x else ()) xs

    Says whether the program changed.
    """
    for loop in outline.loops:
        if loop.op == "for" and not loop.results and (fused := _fused(loop, outline)):
            rewrite(outline.program, {loop: [fused]}.get)
            return True
    return False


def _fused(loop: Stmt, outline: Outline) -> Stmt | None:
    measure = outline.made_by.get(loop.args[0])
    kept = measure.args[0] if measure and measure.op == "length" else NOTHING
    maker, body = outline.made_by.get(kept), loop.blocks[0]
    reads = {stmt for stmt in walk(body) if sequence_read(stmt, loop) is kept}
    if not (maker and reads.issuperset(outline.users.get(body.params[0], ()))):
        return None
    keeping = _keeping(maker, outline)
    if keeping is None or outline.scope_of(maker) is not outline.scope_of(loop):
        return None

    def from_the_filter(stmt: Stmt) -> list[Stmt] | None:
        return [Stmt("copy", stmt.results, keeping.args[1:])] if stmt in reads else None

    index, so_far = maker.blocks[0].params
    scored = [*copied(body, from_the_filter).stmts, Stmt("copy", keeping.results, [NOTHING])]
    stmts = [
        Stmt("copy", [so_far], [NOTHING]),
        *copied(maker.blocks[0], {keeping: scored}.get).stmts,
    ]
    return Stmt("for", [], maker.args[:1], None, [Block([index], stmts, [])], loop.span)


def count_filters(outline: Outline) -> bool:
    """length (filter wanted xs)   =>   foldl (lam n. lam x. if wanted x then n + 1 else n) 0 xs

    Says whether the program changed.
    """
    for loop in outline.loops:
        keeping = _keeping(loop, outline)
        users = outline.users.get(loop.results[0], []) if keeping else []
        if keeping and users and all(user and user.op == "length" for user in users):
            loop.args[1], keeping.op, keeping.args[1] = Const(0), "addi", Const(1)
            for user in filter(None, users):
                user.op = "copy"
            return True
    return False


def _keeping(maker: Stmt, outline: Outline) -> Stmt | None:
    """The one `snoc` of a pure loop that does nothing else with its sequence."""
    if maker.op != "for" or len(maker.results) != 1 or outline.flow.effects.of(maker) & ~FAULT:
        return None
    start, body = maker.args[1], maker.blocks[0]
    if not (type(start) is Const and type(start.value) is Node and not start.value.parts):
        return None
    snocs: list[Stmt] = []
    versions: list[Atom] = []
    pending = [body]
    while pending:
        block = pending.pop()
        versions.append(atom := block.results[0])
        # One that is made before the test is made for items that are not kept, too.
        stmt = next((stmt for stmt in block.stmts if stmt.results == [atom]), None)
        if stmt and stmt.op == "snoc" and stmt.args[0] is body.params[1]:
            snocs.append(stmt)
        elif stmt and stmt.op == "if":
            pending += stmt.blocks
        elif atom is not body.params[1]:
            return None
    is_private = sum(len(outline.users[atom]) for atom in set(versions)) == len(versions) + 1
    return snocs[0] if len(snocs) == 1 and is_private else None


def group_by_site(outline: Outline) -> bool:
    """iter (lam r. score (get xs r.site) r) rows
      =>   iteri (lam i. lam x. iter (score x) (the rows whose site is i)) xs

    That takes time in proportion to the plate, so a plate must be made as often as the loop runs.
    Says whether the program changed.
    """
    makers = (s for s in outline.loops if s.op == "create" and not outline.flow.is_pure(s))
    scopes = {outline.scope_of(maker) for maker in makers}
    loops = (s for s in outline.loops if outline.scope_of(s) in scopes)
    changes = {loop: stmts for loop in loops if (stmts := _grouped(loop, outline))}
    rewrite(outline.program, changes.get)
    return bool(changes)


def _grouped(loop: Stmt, outline: Outline) -> list[Stmt]:
    flow, body = outline.flow, loop.blocks[0]
    if loop.op != "for" or not flow.only_weighs(loop):
        return []
    reads = [
        stmt
        for stmt in walk(body)
        if stmt.op in READS and part(type_of(stmt.args[0])) in flow.handles
        if stmt not in flow.plain.stmts
    ]
    inside = bound_in(body)
    first = next(
        (stmt for stmt in reads if stmt.args[0] not in inside and stmt in body.stmts), None
    )
    if first is None or any(stmt.args[1] is not first.args[1] for stmt in reads):
        return []
    plate, site = first.args
    finding = outline.made_by.get(site)
    if type(site) is not Var or finding not in body.stmts or finding.results != [site]:
        return []
    before = body.stmts[: body.stmts.index(finding) + 1]
    if any(not flow.is_pure(stmt) or flow.roles[stmt] is not Role.ORDINARY for stmt in before):
        return []

    code, rest = Builder(loop.span), body.stmts[len(before) :]
    sites = code.op("create", loop.args[0], blocks=[Block(body.params, before, [site])])
    count, inner, step = code.op("length", plate), Builder(loop.span), Var()
    own = {*body.params, *(var for stmt in before for var in stmt.results)} - {site}
    if own.isdisjoint(flow.free.of_block(Block([], rest, []))):
        times = inner.op("itemAt", call(code, "loops", "timesBySite", count, sites), site)
    else:
        steps = inner.op("itemAt", call(code, "loops", "stepsBySite", count, sites), site)
        times, again = inner.op("length", steps), Builder(loop.span)
        again.bind(body.params, [again.op("itemAt", steps, step)])
        rest = [*again.stmts, *(stmt for stmt in before if stmt is not finding), *rest]
    inner.stmts.append(Stmt("for", [], [times], None, [Block([step], rest, [])], loop.span))
    return [
        *code.stmts,
        Stmt("for", [], [count], None, [Block([site], inner.stmts, [])], loop.span),
    ]

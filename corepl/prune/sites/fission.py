"""Runs a loop's body once for all sites, so that only loops which do one thing are left.

    iteri (lam i. lam x.                          let rows = transitions t in
      let rows = transitions t in                 (match kid with Tip bases
      (match kid with Tip bases             =>     then iter2 (score rows) bases ancestor else ());
       then score rows (get bases i) x else ());  iter2 (score rows) others ancestor
      score rows (get others i) x) ancestor

What is the same at every site moves out: values, tests, inner loops and recursions. Each weight and
each pruned variable gets a loop of its own, with the pure code that it needs.
"""

from collections.abc import Sequence
from dataclasses import replace

from corepl.core.builder import Builder
from corepl.core.dataflow import Position, block_destinations, destinations, result_positions
from corepl.core.graph import FreeVariables
from corepl.core.ir import Atom, Block, Const, Function, Stmt, Var, type_of
from corepl.core.primitives import CHECKPOINT
from corepl.core.types import Type
from corepl.passes.checkpoints import checkpoint_after
from corepl.prune.conversion import Conversion
from corepl.prune.dependence import Role
from corepl.prune.library import call
from corepl.prune.positions import is_discrete
from corepl.prune.postponed import Names, Postponed
from corepl.prune.sites.survey import Survey
from corepl.specialise.shapes import SHORT


def distributed(survey: Survey) -> list[Stmt] | None:
    """Open Core for the surveyed loop, or None if it does just one thing already."""
    loop, shared = survey.loop, _Shared(survey)
    writer = _Writer(shared, loop.blocks[0])
    count, made = loop.args[0], writer.body_of_loop()
    if shared.pieces <= 1 and not shared.has_moved_code:
        return None
    for function in survey.functions:
        body = _Writer(shared, function.body).block(result_positions(function.body))
        shared.functions[function].body = replace(body, params=[*body.params, shared.count])

    code = Builder(loop.span)
    # The specialiser would unroll a short loop, now that its body is small.
    is_short = type(count) is Const and count.value <= SHORT
    code.bind([shared.count], [code.op("opaque", count) if is_short else count])
    given: list[Var] = [] if made is None else made.results
    inner, late = writer.code, None
    if made is not None and made.blocks and not is_discrete(made.blocks[0].results[0]):
        late, given = _made_later(made, inner)
    elif made is not None:
        inner.stmts.append(made)

    # With no sites, what was moved out must not run.
    empty = Builder(loop.span)
    if loop.op == "create":
        call(empty, "loops", "checkLength", count)
    results = [Var() for _ in given]
    sides = [
        Block([], inner.stmts, list(given)),
        Block([], empty.stmts, [empty.op("sequence") for _ in given]),
    ]
    code.stmts.append(
        Stmt("if", results, [code.op("gti", count, Const(0))], None, sides, loop.span)
    )
    code.bind(given, results)
    if survey.effects.of(loop) & CHECKPOINT:
        code.stmts.append(checkpoint_after(loop))
    if made is not None:
        code.stmts += [late] if late else []
        code.bind(loop.results, made.results)
    return code.stmts


def _made_later(made: Stmt, inner: Builder) -> tuple[Stmt, list[Var]]:
    """Lets a sequence of aggregates be made outside the test for no sites, where the loops that
    read it can see how. What it needs from inside leaves in sequences of one item."""
    own = {var for stmt in inner.stmts for var in stmt.results}
    needed = [var for var in FreeVariables().of_block(made.blocks[0]) if var in own]
    boxes = [inner.op("sequence", var) for var in needed]
    code, body = Builder(made.span), made.blocks[0]
    code.bind(needed, [code.op("itemAt", box, Const(0)) for box in boxes])
    return replace(made, blocks=[replace(body, stmts=[*code.stmts, *body.stmts])]), boxes


class _AtSite(Conversion):
    # Later steps must see which columns it reads.
    is_inlined = True


class _Shared(Names):
    def __init__(self, survey: Survey) -> None:
        super().__init__(survey)
        self.survey, self.count, self.site = survey, Var(), survey.loop.blocks[0].params[0]
        self.functions = {f: Function(f.name, Block([], [], [])) for f in survey.functions}
        self.pieces, self.has_moved_code = 0, False
        self.at_site = _AtSite(survey.columns, self._item, [self.site])
        self.at_every_site = Conversion(survey.columns, self._repeated, [self.count])

    def _item(self, code: Builder, column: Atom, _: Type) -> Atom:
        return code.op("itemAt", column, self.site)

    def _repeated(self, code: Builder, value: Atom, _: Type) -> Atom:
        return code.op("create", self.count, blocks=[Block([Var()], [], [value])])

    def name(self, var: Var) -> Var:
        return self.stand_in[var] if self.survey.roots_of([var]) else var


class _Writer(Postponed):
    def __init__(self, shared: _Shared, block: Block, unchecked: Sequence[Stmt] = ()) -> None:
        self.code = Builder(shared.survey.loop.span)
        super().__init__(shared, self.code)
        self._unchecked += unchecked
        self._shared, self._survey, self._block = shared, shared.survey, block

    def block(self, given: Sequence[Position | None]) -> Block:
        self._statements()
        results = [self._passed(a, to) for a, to in zip(self._block.results, given, strict=True)]
        self.finish()
        return Block(list(map(self._shared.name, self._block.params)), self.code.stmts, results)

    def body_of_loop(self) -> Stmt | None:
        """Writes all but the statement that makes the loop's sequence, and gives that."""
        self._statements()
        if not self._block.results:
            self.finish()
            return None
        self._column(self._block.results[0])
        made = self.code.stmts.pop()
        self.finish()
        return made

    # Loops over the sites

    def _loop(
        self, roots: Sequence[Var], stmts: Sequence[Stmt], item: Atom | None = None
    ) -> list[Var]:
        shared, inner = self._shared, Builder(self._survey.loop.span)
        for root in roots:
            if self._survey.holds(root):
                inner.bind([root], [shared.at_site(inner, shared.stand_in[root], root.type)])
            elif root is not shared.site:
                inner.bind([root], [inner.op("itemAt", shared.stand_in[root], shared.site)])
        op, items, results = ("for", [], []) if item is None else ("create", [item], [Var()])
        body = Block([shared.site], [*inner.stmts, *stmts], items)
        self.code.stmts.append(Stmt(op, results, [shared.count], None, [body], inner.span))
        shared.pieces += 1
        return results

    def _weigh_over(self, roots: Sequence[Var], stmts: Sequence[Stmt]) -> None:
        self._loop(roots, stmts)

    _check_over = _weigh_over

    def _column(self, atom: Atom) -> Var:
        """Its last statement binds the column."""
        # A sequence that was only read at the site may be longer, and is in another flow class.
        is_made = self._survey.is_root(atom) and atom not in self._survey.read
        if is_made and type(atom) is Var and atom is not self._shared.site:
            self.code.bind([column := Var()], [self._shared.stand_in[atom]])
            return column
        return self._loop(*self.needs_of([atom]), atom)[0]

    def _passed(self, atom: Atom, target: Position | None) -> Atom:
        if target in self._survey.columns:
            return self._column(atom)
        if type(atom) is Var:
            return self._shared.name(atom)
        return self._shared.at_every_site(self.code, atom, type_of(atom))

    # Statements

    def _statements(self) -> None:
        survey, stand_in = self._survey, self._shared.stand_in
        for stmt in self._block.stmts:
            role = survey.roles[stmt]
            if role is Role.DEFERRED:
                self.defer(stmt)
            elif role is Role.FACTOR:
                self.add_factor(stmt)
            elif role is Role.DERIVED:
                self._read(stmt)
            elif role is Role.SOURCE:
                roots, stmts = self.needs_of(survey.free.of(stmt))
                made = self._loop(roots, [*stmts, stmt], stmt.results[0])
                self.code.bind([stand_in[stmt.results[0]]], made)
            else:
                # The specialiser builds an aggregate where it is used, and so would move it back.
                is_built = stmt.op in ("record", "sequence", "construct")
                self._shared.has_moved_code |= stmt in survey.opened or not is_built
                if stmt.op != "resample":
                    self._ordinary(stmt)

    def _read(self, stmt: Stmt) -> None:
        code = Builder(stmt.span)
        if stmt.op == "get":
            self._shared.has_moved_code = True
            call(code, "loops", "checkSites", self._shared.count, code.op("length", stmt.args[0]))
        else:
            self.check_guards()
        code.bind([self._shared.stand_in[stmt.results[0]]], stmt.args[:1])
        self.code.stmts += code.stmts

    def _ordinary(self, stmt: Stmt) -> None:
        shared, code, is_opened = self._shared, self.code, stmt in self._survey.opened
        unchecked: list[Stmt] = []
        if is_opened and stmt.op == "if":
            # Either side's loops can make the checks as they go, which saves a loop.
            self.weigh()
            unchecked, self._unchecked = self._unchecked, []
        self.prepare_for(stmt, is_opened and (bool(stmt.blocks) or stmt.op == "call"))
        if not is_opened:
            code.stmts.append(stmt)
            for var in filter(self._survey.holds, stmt.results):
                code.bind([shared.stand_in[var]], [shared.at_every_site(code, var, var.type)])
            return
        targets, given = destinations(stmt), block_destinations(stmt)
        args = [self._passed(arg, to) for arg, to in zip(stmt.args, targets, strict=True)]
        blocks = [_Writer(shared, block, unchecked).block(given) for block in stmt.blocks]
        results = list(map(shared.name, stmt.results))
        written = replace(stmt, results=results, args=args, blocks=blocks)
        if stmt.op == "call":
            written.attr, written.args = shared.functions[stmt.attr], [*args, shared.count]
        code.stmts.append(written)

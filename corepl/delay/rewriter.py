"""Replaces each statement on delayed values by its rule's function in the library."""

from functools import partial

from corepl.core.builder import NOTHING, Builder
from corepl.core.dataflow import TOP, WHOLE, Position
from corepl.core.ir import Atom, Block, Const, Stmt, Var, type_of
from corepl.delay.censoring import Censoring
from corepl.delay.forms import Forms, library, unreachable
from corepl.delay.gaussians import FEW, LINES, NETWORKS, Group
from corepl.delay.kinds import ARITHMETIC, CHILD, GAUSSIAN, ITEM, KNOWN, PRIOR, Rule, has_rules
from corepl.delay.plan import Plan
from corepl.delay.sums import noise_operand, running_sums


class Rewriter:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._flow, self._wiring = plan, plan.flow, plan.wiring
        self._forms = Forms(plan)
        self._censoring = Censoring(plan.flow)
        self._running_sums = running_sums(plan.flow)
        self._needs_clock = any(form in NETWORKS for form in plan.forms.values())
        self._clock: Atom = NOTHING
        self._shared_cells: dict[Group, Atom] = {}
        self._opening = Builder(None)

    def apply(self) -> None:
        for body in self._wiring.bodies:
            clock = Var("clock")
            self._clock = clock if self._needs_clock else NOTHING
            self._opening = Builder(None)
            if self._needs_clock and body in self._wiring.entries:
                self._opening.bind(
                    [clock], [self._opening.apply(library("order", "newClock"), NOTHING)]
                )
            elif self._needs_clock:
                body.params = [*body.params, clock]
            self._block(body)
            body.stmts[:0] = self._opening.stmts

    def _block(self, block: Block) -> None:
        code = Builder(None)
        for stmt in block.stmts:
            code.span = stmt.span
            for inner in stmt.blocks:
                self._block(inner)
            self._statement(code, stmt)
        end = self._wiring.exits[block]
        if end.args:
            code.span = end.span
            block.results = self._operands(code, end)
        block.stmts = code.stmts

    def _statement(self, code: Builder, stmt: Stmt) -> None:
        if has_rules(stmt) and (
            stmt in self._flow.sites or any(map(self._flow.sites_of, stmt.args))
        ):
            result = self._by_kinds(code, stmt, [])
            code.bind(stmt.results, [result][: len(stmt.results)])
        else:
            args = self._operands(code, stmt)
            if stmt.op == "call" and self._needs_clock:
                args.append(self._clock)
            self._keep(code, stmt, args, stmt.results)

    def _keep(self, code: Builder, stmt: Stmt, args: list[Atom], results: list[Var]) -> None:
        """The statement itself, on operands that are ready for it."""
        forms = self._forms
        lifts = stmt in self._wiring.opaque and not all(
            forms.is_plain(self._wiring.of(old)) and forms.is_plain_inside(old.type)
            for old in stmt.results
        )
        plain = [Var(old.name) for old in stmt.results] if lifts else results
        code.stmts.append(Stmt(stmt.op, plain, args, stmt.attr, stmt.blocks, stmt.span))
        if lifts:
            code.bind(
                results,
                [self._given(code, new, old) for new, old in zip(plain, stmt.results, strict=True)],
            )

    def _given(self, code: Builder, plain: Atom, result: Var) -> Atom:
        lifted = self._forms.lifted(code, plain, result.type)
        return self._forms.placed(code, lifted, KNOWN, self._wiring.of(result))

    def _operands(self, code: Builder, stmt: Stmt) -> list[Atom]:
        targets = self._wiring.targets[stmt]
        return [self._operand(code, stmt, *pair) for pair in zip(stmt.args, targets, strict=True)]

    def _operand(self, code: Builder, stmt: Stmt, arg: Atom, target: Position) -> Atom:
        if target not in (TOP, WHOLE):
            return self._forms.moved(code, arg, type_of(arg), target, stmt)

        def ready(inner: Builder, kind: str, held: Atom) -> Atom:
            return self._plain(inner, stmt, arg, target, kind, held)

        return self._forms.by_kind(code, arg, self._wiring.of(arg), ready)

    def _plain(
        self, code: Builder, stmt: Stmt, arg: Atom, target: Position, kind: str, held: Atom
    ) -> Atom:
        forms, sites = self._forms, self._flow.sites_of(arg, kind)
        if target == WHOLE:
            return forms.whole(code, held, kind, type_of(arg), sites, stmt)
        return forms.shallow(code, forms.constant(held), kind, type_of(arg), sites, stmt)

    def _by_kinds(self, code: Builder, stmt: Stmt, operands: list[tuple[str, Atom]]) -> Atom:
        """Branches on the kind of each operand that is not among `operands` yet."""
        if len(operands) < len(stmt.args):
            arg = stmt.args[len(operands)]

            def further(inner: Builder, kind: str, held: Atom) -> Atom:
                return self._by_kinds(inner, stmt, [*operands, (kind, held)])

            return self._forms.by_kind(code, arg, self._wiring.of(arg), further)
        if not all(self._flow.kinds(self._wiring.of(arg)) for arg in stmt.args):
            return unreachable(code)
        kinds = tuple(kind for kind, _ in operands)
        rule = self._flow.rule(stmt, kinds)
        values = [
            held
            if rule and index in rule.kept
            else self._plain(code, stmt, arg, target, kind, held)
            for index, (arg, target, (kind, held)) in enumerate(
                zip(stmt.args, self._wiring.targets[stmt], operands, strict=True)
            )
        ]
        if rule is not None:
            return self._ruled(code, stmt, rule, kinds, values)
        results = [Var(result.name) for result in stmt.results]
        self._keep(code, stmt, values, results)
        return results[0] if results else NOTHING

    def _origin(self, code: Builder, kind: str, site: int) -> Atom:
        """What a new variable needs: its place in the cell of a few, or else the clock."""
        if self._forms.file(kind, site) != FEW:
            return self._clock
        group = self._plan.gaussians.group_of(site)
        if group not in self._shared_cells:
            self._shared_cells[group] = self._forms.call(self._opening, kind, site, "start")
        index = (group.sites & (site - 1)).bit_count()
        return code.tuple([self._shared_cells[group], Const(index)])

    def _arithmetic(
        self, code: Builder, stmt: Stmt, name: str, kind: str, sites: int, operands: list[Atom]
    ) -> Atom:
        call = partial(self._forms.arithmetic, code, kind, sites)
        if name not in ("sum", "difference"):
            return call(name, *operands)
        file = self._forms.file(kind, sites)
        if file in NETWORKS and stmt in self._running_sums:
            return self._forms.call(code, kind, sites, "rebased", call(name, *operands))
        noise = noise_operand(self._flow, stmt) if file in LINES else None
        if noise is None:
            return call(name, *operands)
        terms = [operands[0], call("negated", operands[1])] if name == "difference" else operands
        return self._forms.call(code, kind, sites, "absorbing", terms[1 - noise], terms[noise])

    def _ruled(
        self, code: Builder, stmt: Stmt, rule: Rule, kinds: tuple[str, ...], values: list[Atom]
    ) -> Atom:
        forms = self._forms
        if rule.role == PRIOR:
            kind, sites = rule.gives, self._flow.sites[stmt]
        else:
            kind = kinds[rule.kept[0]]
            sites = self._flow.sites_of(stmt.args[rule.kept[0]], kind)
        context: list[Atom] = [self._origin(code, kind, sites)] if rule.role == PRIOR else []
        if rule.role in (CHILD, ITEM):
            context.append(Const(self._plan.may_be_drawn(stmt, sites)))
        if rule.role == CHILD and rule.observed is not None:
            context.append(code.apply(library("uses", "observing"), values[rule.observed]))
        elif rule.role == CHILD:
            context.append(library("uses", "drawing"))
        others = [i for i in range(len(values)) if i not in rule.kept and i != rule.observed]
        name, operands = rule.function, [values[index] for index in (*rule.kept, *others)]
        if rule.role == CHILD and stmt.attr == "Exponential" and stmt.results:
            horizon = self._censoring.horizon(code, stmt.results[0])
            if horizon is not None:
                name, operands = "censoredExponential", [*operands, horizon]
        for index in rule.kept if stmt in self._plan.thrifty else ():
            if kinds[index] == GAUSSIAN:
                sites_drawn = self._flow.sites_of(stmt.args[index], GAUSSIAN)
                forms.call(code, GAUSSIAN, sites_drawn, "economise", values[index])
        if rule.role == ARITHMETIC:
            value = self._arithmetic(code, stmt, name, kind, sites, operands)
        else:
            value = forms.call(code, kind, sites, name, *context, *operands)
        if not stmt.results:
            return NOTHING
        result = stmt.results[0]
        if rule.gives == KNOWN:
            return self._given(code, value, result)
        if forms.is_plain(self._wiring.of(result)):
            return forms.shallow(code, value, rule.gives, result.type, sites, None)
        return forms.placed(code, value, rule.gives, self._wiring.of(result))

"""Which delayed variables can reach each position, and what each statement does to them.

A *site* is a statement that makes a delayed variable, and a set of sites is a mask of bits.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from corepl.core.dataflow import TOP, WHOLE, Position
from corepl.core.ir import Atom, Stmt, Var, type_of
from corepl.delay.kinds import (
    ARITHMETIC,
    CHILD,
    ITEM,
    KINDS,
    KNOWN,
    PRIOR,
    Rule,
    has_rules,
    prior_rule,
    rule_for,
)
from corepl.delay.wiring import Wiring

# Beside the kinds: the value may be the outcome of arithmetic, not the variable itself.
_ALTERED = "altered"
_NOTHING: dict[str, int] = {}


def bits(mask: int) -> Iterator[int]:
    while mask:
        yield (lowest := mask & -mask)
        mask ^= lowest


class Flow:
    """`pinned` positions hold plain values, so whatever goes into one is drawn."""

    def __init__(self, wiring: Wiring, sites: dict[Stmt, int], pinned: set[Position]) -> None:
        self.wiring, self.sites, self.pinned = wiring, sites, pinned
        self.contents: dict[Position, dict[str, int]] = {}
        self._propagate()
        self.drawn: dict[Stmt, int] = {}
        """The sites whose variables a statement may draw."""
        self.used: dict[Stmt, int] = {}
        """Those that it may be a conjugate child of."""
        for stmt in wiring.statements:
            self._classify(stmt)

    def kinds(self, position: Position) -> list[str]:
        found = self.contents.get(position, _NOTHING)
        return [kind for kind in KINDS if kind in found]

    def sites_at(self, position: Position, kind: str | None = None) -> int:
        found = self.contents.get(position, _NOTHING)
        if kind:
            return found.get(kind, 0)
        mask = 0
        for sites in found.values():
            mask |= sites
        return mask

    def is_altered(self, position: Position) -> bool:
        return _ALTERED in self.contents.get(position, _NOTHING)

    def sites_of(self, atom: Atom, kind: str | None = None) -> int:
        return self.sites_at(self.wiring.of(atom), kind)

    def sites_inside(self, atom: Atom) -> int:
        mask = 0
        for position in self.wiring.inside(type_of(atom)):
            mask |= self.sites_at(position)
        return mask

    def rule(self, stmt: Stmt, kinds: tuple[str, ...]) -> Rule | None:
        if stmt in self.sites:
            return prior_rule(stmt, kinds)
        # In `a * x` the older factor is more likely a parameter, and the younger a state.
        first, last = (
            self.wiring.births[a] if type(a) is Var else 0 for a in (stmt.args[0], stmt.args[-1])
        )
        return rule_for(stmt, kinds, int(last >= first))

    def cases(self, stmt: Stmt) -> Iterator[tuple[tuple[str, ...], Rule | None]]:
        """Each way that its operands can be."""
        for kinds in product(*(self.kinds(self.wiring.of(arg)) for arg in stmt.args)):
            yield kinds, self.rule(stmt, kinds)

    def _propagate(self) -> None:
        wiring = self.wiring
        pending: dict[Position, None] = {}

        def add(position: Position, arriving: dict[str, int]) -> None:
            held = self.contents.setdefault(position, {})
            for kind, sites in ({KNOWN: 0} if position in self.pinned else arriving).items():
                if kind not in held or sites & ~held[kind]:
                    held[kind] = held.get(kind, 0) | sites
                    pending[position] = None

        def compute(stmt: Stmt) -> None:
            for kinds, rule in self.cases(stmt):
                add(wiring.of(stmt.results[0]), self._outcome(stmt, kinds, rule))

        readers: dict[Position, list[Stmt]] = defaultdict(list)
        computed: set[Position] = set()
        for stmt in wiring.statements:
            if stmt in wiring.opaque and stmt.results and has_rules(stmt):
                computed.add(wiring.of(stmt.results[0]))
                for arg in stmt.args:
                    readers[wiring.of(arg)].append(stmt)
        for position in wiring.made - computed:
            add(position, {KNOWN: 0})
        while pending:
            arrived = list(pending)
            pending.clear()
            for position in arrived:
                for target in wiring.edges.get(position, ()):
                    add(target, dict(self.contents[position]))
            for stmt in dict.fromkeys(s for position in arrived for s in readers.get(position, ())):
                compute(stmt)

    def _outcome(self, stmt: Stmt, kinds: tuple[str, ...], rule: Rule | None) -> dict[str, int]:
        if rule is None or rule.gives == KNOWN:
            return {KNOWN: 0}
        if rule.role == PRIOR:
            return {rule.gives: self.sites[stmt]}
        sites = 0
        for index in rule.kept:
            sites |= self.sites_of(stmt.args[index], kinds[index])
        return {rule.gives: sites, _ALTERED: 0}

    def _classify(self, stmt: Stmt) -> None:
        drawn = used = 0
        ruled = has_rules(stmt)
        for arg, target in zip(stmt.args, self.wiring.targets[stmt], strict=True):
            if type(arg) is Var:
                if not ruled and (target in (TOP, WHOLE) or target in self.pinned):
                    drawn |= self.sites_of(arg)
                if target == WHOLE:
                    drawn |= self.sites_inside(arg)
        if ruled and (stmt in self.sites or any(map(self.sites_of, stmt.args))):
            for kinds, rule in self.cases(stmt):
                for index, (arg, kind) in enumerate(zip(stmt.args, kinds, strict=True)):
                    if rule is None or index not in rule.kept or rule.role == ITEM:
                        drawn |= self.sites_of(arg, kind)
                    elif rule.role in (PRIOR, CHILD):
                        used |= self.sites_of(arg, kind)
                gives_delayed = rule is not None and rule.role in (ARITHMETIC, PRIOR)
                if gives_delayed and self.wiring.of(stmt.results[0]) in self.pinned:
                    drawn |= sum(self._outcome(stmt, kinds, rule).values())
        if drawn:
            self.drawn[stmt] = drawn
        if used:
            self.used[stmt] = used

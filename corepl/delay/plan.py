"""Decides which variables to delay. All start so, and those that gain nothing are given up."""

from collections.abc import Iterable
from typing import NamedTuple

from corepl.core.dataflow import Position, parts_of
from corepl.core.ir import DRAWS, Block, Program, Stmt, walk
from corepl.delay.dirichlets import short_dirichlets
from corepl.delay.flow import Flow, bits
from corepl.delay.gaussians import SCALED, Gaussians
from corepl.delay.kinds import GAUSSIAN, KNOWN, is_prior
from corepl.delay.order import drawn_at_once, drawn_before
from corepl.delay.thrift import thrifty_children
from corepl.delay.wiring import Wiring
from corepl.options import CompileOptions
from corepl.passes.variation import Variation

# Why a variable is sampled.
PRUNING, WEIGHED = "pruning", "weighed"
NEEDED, CHILDLESS, UNOBSERVED, OTHER_SCALE = "needed", "childless", "unobserved", "other scale"

# How often a verdict may wait for that on a child.
_MOST_WAITS = 3


class Verdict(NamedTuple):
    why: str
    at: Stmt | None


class Plan:
    def __init__(self, program: Program, options: CompileOptions) -> None:
        self.mode = options.delay
        self.wiring = wiring = Wiring(program)
        priors = filter(is_prior, wiring.statements)
        self.sites = {stmt: 1 << number for number, stmt in enumerate(priors)}
        self.given_up: dict[int, Verdict] = {}
        self._barred = _barred(program, wiring, options.prune != "off")
        self._has_checkpoints = any(stmt.op == "resample" for stmt in wiring.statements)
        self._waits = 0
        pinned = set(wiring.fixed)
        while True:
            kept = {stmt: site for stmt, site in self.sites.items() if site not in self.given_up}
            self.flow = Flow(wiring, kept, pinned)
            self.gaussians = Gaussians(self.flow)
            if verdicts := self._disturbing() or self._useless() or self._of_other_scale():
                self.given_up.update(verdicts)
            elif self.mode == "static" and (mixed := self.mixed_positions()):
                pinned.update(mixed)
            else:
                break
        in_registers = self.mode != "dynamic"
        self._drawn_before = drawn_before(self.flow)
        self.forms = self.gaussians.forms(in_registers, self._drawn_before)
        self.short_dirichlets = short_dirichlets(self.flow) if in_registers else 0
        economises = self.mode == "auto" and options.method != "mcmc-lightweight"
        self.thrifty = (
            thrifty_children(self.flow, self.forms, self._drawn_before) if economises else set()
        )
        # The library draws these itself where two of them meet.
        self._scales = 0
        for group, form in self.forms.items():
            if form == SCALED:
                self._scales |= self.gaussians.scales(group.statements[0])

    def may_be_drawn(self, stmt: Stmt, sites: int) -> bool:
        return bool(sites & (self._drawn_before[stmt] | self._scales))

    def mixed_positions(self) -> list[Position]:
        flow = self.flow
        return [
            position for position in flow.contents if len({*flow.kinds(position)} - {KNOWN}) > 1
        ]

    def _disturbing(self) -> dict[int, Verdict]:
        flow = self.flow
        return {
            site: verdict
            for stmt, verdict in self._barred.items()
            for site in bits(
                flow.sites.get(stmt, 0) | flow.used.get(stmt, 0) | flow.drawn.get(stmt, 0)
            )
        }

    def _useless(self) -> dict[int, Verdict]:
        flow = self.flow
        found = {site: Verdict(NEEDED, stmt) for site, stmt in drawn_at_once(flow).items()}
        related = 0
        for stmt, parents in flow.used.items():
            has_delayed_mean = stmt in flow.sites and flow.sites_of(stmt.args[0], GAUSSIAN)
            related |= parents | (flow.sites[stmt] if has_delayed_mean else 0)
        childless = sum(flow.sites.values()) & ~related
        for stmt, drawn in flow.drawn.items():
            for site in bits(drawn & childless):
                found.setdefault(site, Verdict(NEEDED, stmt))
            childless &= ~drawn
        found.update(dict.fromkeys(bits(childless), Verdict(CHILDLESS, None)))
        return self._children_first(found) or self._unobserved()

    def _children_first(self, found: dict[int, Verdict]) -> dict[int, Verdict]:
        """An Exponential variable that is sampled after all is a conjugate child of its rate."""
        rates = 0
        for stmt, site in self.flow.sites.items():
            if site in found and stmt.attr == "Exponential":
                rates |= self.flow.drawn.get(stmt, 0)
        if not rates or self._waits == _MOST_WAITS:
            return found
        self._waits += 1
        return {site: verdict for site, verdict in found.items() if not site & rates} or found

    def _unobserved(self) -> dict[int, Verdict]:
        """With no observation, delay helps only a parameter that resampling would impoverish."""
        found: dict[int, Verdict] = {}
        for group in self.gaussians.groups if self.mode != "dynamic" else ():
            if not any(
                stmt.op == "observe"
                or (self._has_checkpoints and self.gaussians.is_fixed_parent(stmt))
                for stmt in group.statements
            ):
                found.update(dict.fromkeys(bits(group.sites), Verdict(UNOBSERVED, None)))
        return found

    def _of_other_scale(self) -> dict[int, Verdict]:
        found: dict[int, Verdict] = {}
        for group in self.gaussians.groups:
            if odd := self.gaussians.odd_scale(group):
                for stmt in group.statements:
                    found.update(
                        dict.fromkeys(bits(self.gaussians.scales(stmt)), Verdict(OTHER_SCALE, odd))
                    )
        return found


def _barred(program: Program, wiring: Wiring, prunes: bool) -> dict[Stmt, Verdict]:
    """The statements that must neither make, update nor draw a delayed variable."""
    found: dict[Stmt, Verdict] = {}

    def bar(stmts: Iterable[Stmt], why: str) -> None:
        inside = Program(Block([], list(stmts), []), program.library)
        found.update((stmt, Verdict(why, stmt)) for body in inside.bodies() for stmt in walk(body))

    bar((stmt for stmt in wiring.statements if stmt.op == "weighed"), WEIGHED)
    if prunes and any(stmt.op == "prune" for stmt in wiring.statements):
        # An update that depended on a pruned variable would force that to be drawn.
        pruned = Variation(program, sources=frozenset({"prune"}))
        for block in wiring.exits:
            for stmt in block.stmts:
                operands = [p for arg in stmt.args for p in (arg, *parts_of(arg))]
                varies = pruned.varies(block) or any(map(pruned.varies, operands))
                if stmt.op == "prune" or (varies and (stmt.op == "observe" or stmt.op in DRAWS)):
                    found[stmt] = Verdict(PRUNING, stmt)
    return found

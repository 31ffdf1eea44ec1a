"""Groups of Gaussian sites whose variables can meet, and the cheapest way to hold each."""

from dataclasses import dataclass, field

from corepl.core.graph import Partition
from corepl.core.ir import Stmt
from corepl.delay.flow import Flow, bits
from corepl.delay.kinds import GAUSSIAN, INVERSE_ROOT, KNOWN, SUMS
from corepl.delay.order import alive_after
from corepl.delay.sums import noise_operand

# The library files for a variable on its own, a fixed few, a tree and a network.
LONE, FEW, TREE, JOINT = "lone", "few", "tree", "joint"
# And with an unknown variance: for one variable, and for a network.
NORMAL_GAMMA, SCALED = "normal_gamma", "scaled"
# In these a value depends on one variable.
LINES = (LONE, NORMAL_GAMMA, TREE)
NETWORKS = (JOINT, SCALED)
# Each statement on k variables of the form FEW becomes about k * (k + 8) of arithmetic.
_MOST_FEW, _MOST_UNROLLED = 12, 1500


@dataclass(eq=False)
class Group:
    sites: int
    statements: list[Stmt] = field(default_factory=list)
    """The group's sites and their conjugate children."""
    meetings: dict[Stmt, int] = field(default_factory=dict)
    """The statements that take two of its values, and their sites."""


class Gaussians:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._partition: Partition[int] = Partition()
        self._groups = {site: Group(site) for s, site in flow.sites.items() if s.attr == "Gaussian"}
        everything = sum(self._groups)
        members = {
            stmt: sites
            for stmt in flow.wiring.statements
            if (sites := (flow.sites.get(stmt, 0) | flow.used.get(stmt, 0)) & everything)
        }
        met = {held[GAUSSIAN] for held in flow.contents.values() if GAUSSIAN in held}
        for sites in sorted({*met, *members.values()}):
            group = self.group_of(sites)
            while others := sites & ~group.sites:
                group = self._merged(group, self.group_of(others))
        for stmt in flow.wiring.statements:
            if stmt in members:
                self.group_of(members[stmt]).statements.append(stmt)
            if stmt.op in SUMS or (stmt.op, stmt.attr) == ("observe", "Gaussian"):
                first, last = (flow.sites_of(stmt.args[i], GAUSSIAN) for i in (0, -1))
                if first and last:
                    self.group_of(first).meetings[stmt] = first | last
        self.groups = list(self._groups.values())

    def group_of(self, sites: int) -> Group:
        return self._groups[self._partition.find(sites & -sites)]

    def _merged(self, first: Group, second: Group) -> Group:
        roots = [self._partition.find(group.sites & -group.sites) for group in (first, second)]
        for root in roots:
            del self._groups[root]
        self._partition.join(*roots)
        merged = self._groups[self._partition.find(roots[0])] = Group(first.sites | second.sites)
        return merged

    def scales(self, stmt: Stmt) -> int:
        """The Gamma sites in the statement's standard deviation."""
        return self._flow.sites_of(stmt.args[1], INVERSE_ROOT)

    def odd_scale(self, group: Group) -> Stmt | None:
        """A statement whose variance is not a multiple of the unknown that scales the others."""
        scale = next(filter(None, map(self.scales, group.statements)), 0)
        for stmt in group.statements if scale else ():
            kinds = self._flow.kinds(self._flow.wiring.of(stmt.args[1]))
            if self.scales(stmt) != scale or kinds != [INVERSE_ROOT]:
                return stmt
        return None

    def is_fixed_parent(self, stmt: Stmt) -> bool:
        """Whether the same delayed variables are in its mean time after time."""
        flow = self._flow
        kinds = flow.kinds(flow.wiring.of(stmt.args[0]))
        return stmt not in flow.sites and stmt in flow.wiring.repeated and KNOWN not in kinds

    def forms(self, in_registers: bool, drawn_before: dict[Stmt, int]) -> dict[Group, str]:
        flow = self._flow
        alive = alive_after(flow) if in_registers and self.groups else {}
        single = {site for stmt, site in flow.sites.items() if stmt not in flow.wiring.repeated}

        def adds_noise(stmt: Stmt) -> bool:
            return noise_operand(flow, stmt) is not None

        def is_tree(group: Group) -> bool:
            return all(adds_noise(s) or sites in single for s, sites in group.meetings.items())

        def heirs_in(group: Group) -> list[Stmt]:
            """The statements that make a variable from another of the group."""
            made = [s for s in group.statements if s in flow.sites]
            heirs = [s for s in made if flow.used.get(s, 0) & group.sites]
            return [*heirs, *filter(adds_noise, group.meetings)]

        def is_lone(group: Group) -> bool:
            return is_tree(group) and all(not alive[s] & group.sites for s in heirs_in(group))

        def is_few(group: Group) -> bool:
            size = group.sites.bit_count()
            children = sum(stmt not in flow.sites for stmt in group.statements)
            return (
                size <= _MOST_FEW
                and children * size * (size + 8) <= _MOST_UNROLLED
                and single.issuperset(bits(group.sites))
                and not any(drawn_before[stmt] & group.sites for stmt in group.statements)
            )

        def form(group: Group) -> str:
            if scale := self.scales(group.statements[0]):
                is_pair = in_registers and {group.sites, scale} <= single
                return NORMAL_GAMMA if is_pair and not heirs_in(group) else SCALED
            if not in_registers:
                return JOINT
            if is_lone(group):
                return LONE
            return FEW if is_few(group) else TREE if is_tree(group) else JOINT

        return {group: form(group) for group in self.groups}

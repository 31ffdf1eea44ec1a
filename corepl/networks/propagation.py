"""Lays a network's tables out on a join tree, and runs the native passes over them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corepl.networks import arithmetic, records
from corepl.networks.definition import Table
from corepl.networks.document import Floats
from corepl.networks.jointree import NO_PARENT, JoinTree
from corepl.networks.records import NONE, Integers, Layout, Order, Schedule
from corepl.networks.scheduling import Hopeless, OutOfRoom, schedule_query
from corepl.threads import interruptibly

# Multiplications. A longer job gets a thread of its own, so that Ctrl-C can stop it.
_LONG_WORK = 3e7


class Job(NamedTuple):
    """A schedule with a place for each potential that the wanted ones need."""

    plan: Schedule
    wanted: Integers
    memory: float
    offsets: float
    row: int
    work: float

    @property
    def bytes(self) -> float:
        return 8 * (self.memory + 2 * self.offsets + self.row)


def order_named(algorithm: str, heuristic: str) -> Order:
    sign = {"inc": 1, "dec": -1}.get(heuristic[:3], 0)
    return Order(algorithm == "lazy", sign, "-in-s" in heuristic, heuristic.endswith("-size"))


class Propagator:
    """Answers queries that observe at least the variables that the tree leaves out."""

    def __init__(self, sizes: Sequence[int], tables: Sequence[Table], tree: JoinTree) -> None:
        self._variables = np.zeros(len(sizes), records.VARIABLE)
        self._variables["states"] = sizes
        homes = {v: index for index, clique in enumerate(tree.cliques) for v in clique}
        self._variables["home"][list(homes)] = list(homes.values())
        scopes = [[v for v in table.scope if v in homes] for table in tables]
        holders = iter(tree.holders(scope for scope in scopes if scope))
        owners = np.array([next(holders) if scope else NONE for scope in scopes])
        self.tables = [tables[index] for index in np.argsort(owners, kind="stable")]
        self.layout = _lay_out(self.tables, np.sort(owners), tree)
        self._values = np.concatenate([table.values for table in self.tables])
        self._width = max(map(len, tree.cliques), default=0)
        self._room = 4 * (len(tables) + len(sizes)) + self._width

    def schedule(self, states: Integers, order: Order, posteriors: bool = True) -> Job:
        """Schedules each unobserved variable's posterior, if asked, and the factors of P(e)."""
        while True:
            plan = self._blank_schedule(states)
            try:
                schedule_query(plan, self.layout, order, posteriors)
            except OutOfRoom:
                self._room *= 2
                continue
            except Hopeless:
                entries = float(plan.potentials["entries"].max())
                return Job(plan, plan.constants[:0], entries, 0, 0, math.inf)
            wanted = plan.constants[: plan.counts["constants"][0]]
            if posteriors:
                wanted = np.concatenate([plan.variables["posterior"][states == NONE], wanted])
            return prepare(plan, wanted)

    def _blank_schedule(self, states: Integers) -> Schedule:
        variables = self._variables.view(np.uint8).copy().view(records.VARIABLE)
        variables["state"] = states
        return Schedule(
            counts=np.zeros(1, records.COUNTS),
            variables=variables,
            potentials=np.zeros(self._room, records.POTENTIAL),
            axes=np.empty(4 * self._room, records.AXIS),
            messages=np.zeros(2 * len(self.layout.cliques), records.MESSAGE),
            sent=np.empty(2 * self._room, np.int64),
            constants=np.empty(len(self.tables), np.int64),
            at_hand=np.empty(len(self.tables), np.int64),
            domain_nodes=np.empty(self._width, np.int64),
            domain_graph=np.empty((self._width, self._width), np.bool_),
        )

    def run(self, job: Job) -> tuple[Floats, Floats]:
        """The wanted potentials end to end, each normalised, and the logs of their totals."""
        stop = np.zeros(1, np.int64)
        try:
            if job.work < _LONG_WORK:
                return self._run(job, stop)
            return interruptibly(lambda: self._run(job, stop))
        finally:
            stop[0] = 1

    def _run(self, job: Job, stop: Integers) -> tuple[Floats, Floats]:
        plan = job.plan
        space = arithmetic.Workspace(
            self._values,
            np.empty(int(job.memory)),
            np.empty(job.row),
            np.empty(int(job.offsets), records.OFFSET),
            logarithmic=False,
            stop=stop,
        )
        if not arithmetic.execute(plan, self.layout, space):
            space = space._replace(logarithmic=True)
            arithmetic.execute(plan, self.layout, space)
        shares = np.empty(int(plan.potentials["entries"][job.wanted].sum()))
        log_totals = np.empty(len(job.wanted))
        arithmetic.read_out(plan, space, job.wanted, shares, log_totals)
        return shares, log_totals


def prepare(plan: Schedule, wanted: Integers) -> Job:
    free = np.zeros(arithmetic.SIZE_CLASSES, np.int64)
    return Job(plan, wanted, *arithmetic.allocate(plan, wanted, free))


def _lay_out(tables: Sequence[Table], owners: Integers, tree: JoinTree) -> Layout:
    """Lays the tables out on the tree. `owners` gives each table's clique, in ascending order."""
    numbers = range(len(tree.cliques))
    scopes = [table.scope for table in tables] + [tuple(tree.separator(n)) for n in numbers]
    bounds = np.cumsum([0, *map(len, scopes)])
    members = np.array([variable for scope in scopes for variable in scope], np.int64)

    rows = np.zeros(len(tables), records.TABLE)
    rows["first"], rows["last"] = bounds[: len(tables)], bounds[1 : len(tables) + 1]
    rows["start"] = np.cumsum([0, *(len(table.values) for table in tables[:-1])])
    rows["conditional"] = [table.conditional for table in tables]
    rows["low"] = np.log2([table.values[table.values > 0].min() for table in tables])
    rows["high"] = np.log2([table.values.max() for table in tables])

    cliques = np.zeros(len(numbers), records.CLIQUE)
    cliques["parent"] = tree.parents
    cliques["first"], cliques["last"] = bounds[len(tables) : -1], bounds[len(tables) + 1 :]
    cliques["first_table"] = np.searchsorted(owners, numbers, side="left")
    cliques["last_table"] = np.searchsorted(owners, numbers, side="right")
    first_child, next_sibling = cliques["first_child"], cliques["next_sibling"]
    first_child[:] = next_sibling[:] = NONE
    for child, parent in enumerate(tree.parents):
        if parent != NO_PARENT:
            next_sibling[child], first_child[parent] = first_child[parent], child
    return Layout(cliques, rows, members)

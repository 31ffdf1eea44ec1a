"""A discrete Bayesian or Markov network, and exact queries on it."""

import functools
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.errors import DataError, quote, suggestion
from corepl.networks.choices import ALGORITHMS, HEURISTICS
from corepl.networks.definition import Definition, Table
from corepl.networks.document import Floats
from corepl.networks.files import read_definition
from corepl.networks.jointree import JoinTree
from corepl.networks.planner import MOST_STEPS, plan_join_tree

if TYPE_CHECKING:
    from corepl.networks.propagation import Propagator

_UNOBSERVED = -1
# A query of this many multiplications gets a join tree of its own, planned with effort to match.
_WORK_WORTH_REPLANNING = 1e9
_WORK_PER_PLANNING_STEP = 1e4


class Answer(NamedTuple):
    """A query's answer: ln P(evidence), and P(state | evidence) for each unobserved variable."""

    log_evidence: float
    marginals: dict[str, dict[str, float]]


def read_network(path: str | os.PathLike[str]) -> "Network":
    """Reads a BIF, Hugin NET, XMLBIF, XDSL or UAI file, gzipped or not."""
    return Network(read_definition(Path(path)))


class Network:
    def __init__(self, definition: Definition) -> None:
        self.states = definition.states
        self.sizes = [len(states) for states in self.states.values()]
        self.is_bayesian = any(table.conditional for table in definition.tables)
        self._index = {name: index for index, name in enumerate(self.states)}
        mentioned = {variable for table in definition.tables for variable in table.scope}
        self.tables = definition.tables + [
            Table((variable,), np.ones(size), conditional=False)
            for variable, size in enumerate(self.sizes)
            if variable not in mentioned
        ]
        # A variable with one state is as good as observed.
        self._certain = np.where(np.array(self.sizes) == 1, 0, _UNOBSERVED)
        self._log_partition: float | None = None

    def __repr__(self) -> str:
        return f"<Network of {len(self.states)} variables>"

    @functools.cached_property
    def join_tree(self) -> JoinTree:
        """The network's join tree, over the indices of the variables in `states`."""
        return self._plan(self._certain, MOST_STEPS)

    def query(
        self,
        evidence: Mapping[str, object] | None = None,
        algorithm: str = ALGORITHMS[0],
        heuristic: str = HEURISTICS[0],
        *,
        memory_limit: float | None = None,
    ) -> Answer:
        """Computes the posteriors and ln P(evidence).

        It refuses to use more than `memory_limit` bytes: by default, most of what is available.

        `heuristic` orders the sums of the "simple" algorithm; "lazy" has an order of its own.
        """
        _check_choice("algorithm", algorithm, ALGORITHMS)
        _check_choice("heuristic", heuristic, HEURISTICS)
        observed = {} if evidence is None else {str(name): s for name, s in evidence.items()}
        shares, log_evidence = self._propagate(
            self._encode(observed), algorithm, heuristic, memory_limit, posteriors=True
        )
        if log_evidence == -math.inf:
            raise DataError(
                "the evidence is impossible: its probability is zero"
                if observed
                else "the network is impossible: its factors give every outcome a weight of zero"
            )
        if not self.is_bayesian:
            if not observed:
                self._log_partition = log_evidence
            log_evidence -= self._partition_within(memory_limit)
        probabilities = iter(shares.tolist())
        marginals = {
            name: dict(zip(states, probabilities, strict=False))
            if len(states) > 1
            else {states[0]: 1.0}
            for name, states in self.states.items()
            if name not in observed
        }
        return Answer(log_evidence, marginals)

    @property
    def log_partition(self) -> float:
        """The log of the sum of the product of the tables: zero for a Bayesian network."""
        return self._partition_within(None)

    def _partition_within(self, memory_limit: float | None) -> float:
        if self._log_partition is None:
            _, self._log_partition = self._propagate(
                self._certain, "lazy", "arbitrary", memory_limit, posteriors=False
            )
        return self._log_partition

    @functools.cached_property
    def _propagator(self) -> "Propagator":
        from corepl.networks.propagation import Propagator

        return Propagator(self.sizes, self.tables, self.join_tree)

    def _plan(self, states: NDArray[np.int64], most_steps: int) -> JoinTree:
        observed = set(np.flatnonzero(states != _UNOBSERVED).tolist())
        scopes = (table.scope for table in self.tables)
        return plan_join_tree(self.sizes, scopes, observed=observed, most_steps=most_steps)

    def _encode(self, evidence: Mapping[str, object]) -> NDArray[np.int64]:
        encoded = self._certain.copy()
        for name, state in evidence.items():
            if name not in self._index:
                raise DataError(
                    f"the network has no variable {quote(name)}{suggestion(name, self.states)}"
                )
            states, label = self.states[name], str(state)
            # JSON's true arrives as Python's True, and networks spell it in every way.
            if isinstance(state, bool | np.bool_):
                label = next((known for known in states if known.title() == label), label)
            if label not in states:
                raise DataError(
                    f"{quote(name)} has no state {quote(label)}{suggestion(label, states)}"
                )
            encoded[self._index[name]] = states.index(label)
        return encoded

    def _propagate(
        self,
        states: NDArray[np.int64],
        algorithm: str,
        heuristic: str,
        memory_limit: float | None,
        posteriors: bool,
    ) -> tuple[Floats, float]:
        from corepl.networks.memory import check_fits, fits
        from corepl.networks.propagation import Propagator, order_named

        order, propagator = order_named(algorithm, heuristic), self._propagator
        job = propagator.schedule(states, order, posteriors)
        is_costly = job.work > _WORK_WORTH_REPLANNING or not fits(job.bytes, memory_limit)
        if is_costly and (states != self._certain).any():
            tree = self._plan(states, int(min(MOST_STEPS, job.work / _WORK_PER_PLANNING_STEP)))
            tailored = Propagator(self.sizes, self.tables, tree)
            rival = tailored.schedule(states, order, posteriors)
            if rival.work < job.work or not fits(job.bytes, memory_limit):
                propagator, job = tailored, rival
        check_fits(job.bytes, memory_limit)
        shares, log_totals = propagator.run(job)
        constants = log_totals[np.count_nonzero(states == _UNOBSERVED) if posteriors else 0 :]
        return shares, math.fsum(constants.tolist())


def _check_choice(kind: str, choice: str, known: Collection[str]) -> None:
    if choice not in known:
        raise ValueError(f"there is no {kind} {quote(choice)}{suggestion(choice, known)}")

"""The two ways from searches to an answer. Each adds runs to one trial, and judges it."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from corepl.inference.importance import LEAST_SEARCHES, ImportanceSampler
from corepl.inference.laws import Law
from corepl.inference.tempering import SAMPLES_PER_CHAIN, replicas
from corepl.inference.trials import REPLICAS, Trial, spread
from corepl.inference.workers import Workers
from corepl.results.diagnostics import MOST_UNSEEN
from corepl.results.verdict import Outcome
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Done, Tempering

LEAST_EFFICIENCY = 0.002  # the ESS of one draw from a law
SEARCHES_OF_SHAPES = 7  # chains change shape so seldom that fewer can all miss the likeliest
_FEW_ESS, _LEAST_ESS, _MOST_DRAWS = 30, 200, 2_000_000
_SAMPLES_PER_FILTER = 8
_BELIEVED_SPREAD, _HOPELESS_SPREAD, _SCOUTS = 0.4, 1.0, 4


class Finish(Protocol):
    def extended(self, count: int) -> Trial:
        """The trial with so many more runs, or with as many as it first needs."""


class Found(NamedTuple):
    """The law that a search found, and how many chains it had."""

    law: Law
    chains: int
    has_many_shapes: bool  # whether the prior has, among runs that live


class FromLaws:
    """Importance sampling from the laws of independent searches, believed if those agree."""

    def __init__(
        self, workers: Workers, found: list[Found], draws: int, particles: int, ceiling: float
    ) -> None:
        """A run is so many `draws`. A log Z above `ceiling` shows that the pilots do not mix."""
        self._workers, self._draws, self._particles = workers, draws, particles
        laws, self._chains = [each.law for each in found], [each.chains for each in found]
        shapes = {shape for law in laws for shape in law.shapes}
        self._has_many_shapes = len(shapes) > 1 or found[0].has_many_shapes
        self._sampler, self._ceiling = ImportanceSampler(workers, laws), ceiling
        least = SEARCHES_OF_SHAPES if self._has_many_shapes else LEAST_SEARCHES
        self._has_enough_laws = len(laws) >= least
        self._runs: list[RawRun] = []

    @property
    def unseen(self) -> float:
        """The share of the posterior that all the searches may have missed.

        Chains seldom change shape late, so a shape is found about in proportion to its share and
        to the chains. A search that lost a large share shows how small a share all may have lost.
        """
        by_all = self._sampler.unseen().by_all
        if not self._has_many_shapes:
            return by_all
        # The square discounts rare shapes, which any law leaves out.
        losses = self._sampler.missed_shares() ** 2
        return max(by_all, float(np.average(losses, weights=self._chains)))

    def extended(self, count: int) -> Trial:
        kept = min(max(self._particles, 1), _SAMPLES_PER_FILTER)
        for _ in range(count):
            self._runs.append(self._sampler.draw(self._draws, self._particles, kept).as_run())
        unseen, ess, draws = self.unseen, self._sampler.ess(), self._sampler.draws
        trial = Trial(self._workers, self._particles or self._draws, list(self._runs), None)
        trial.manner = "draws from a fitted law"
        if ess >= _FEW_ESS:
            trial.usual_share = min(ess / sum(run.ess for run in self._runs), 1.0)
            trial.unseen_error = self._sampler.unseen().by_one / 4
        is_near = unseen < 2 * MOST_UNSEEN
        if ess < LEAST_EFFICIENCY * draws or draws > _MOST_DRAWS:
            trial.doubt = Outcome.SCATTERED
        elif self._has_enough_laws and ess < _LEAST_ESS and (ess < _FEW_ESS or is_near):
            return self.extended(len(self._runs))
        elif not self._has_enough_laws or unseen > MOST_UNSEEN:
            trial.doubt = Outcome.UNCONFIRMED
        elif trial.estimate.log_z > self._ceiling:
            trial.doubt = Outcome.UNCONFIRMED
        return trial


class FromReplicas:
    """Replicas of a pilot, believed if they agree closely."""

    def __init__(self, workers: Workers, job: Tempering, pilot: Done, floor: float) -> None:
        """A log Z below `floor` shows that they miss what the pilots' laws have found."""
        self._workers, self._pilot, self._floor = workers, pilot, floor
        self._job = replace(job, samples_per_chain=SAMPLES_PER_CHAIN, trace_room=0)
        self._runs: list[RawRun] = []

    def extended(self, count: int) -> Trial:
        # A few go first, so that little is lost on a hopeless schedule.
        for size in (count,) if self._runs else (_SCOUTS, REPLICAS - _SCOUTS):
            found = replicas(self._workers, self._job, self._pilot, size)
            self._runs += [done.run for done in found]
            if spread(self._runs) > _HOPELESS_SPREAD:
                break
        trial = Trial(self._workers, self._job.chains, list(self._runs), None)
        if spread(self._runs) > _BELIEVED_SPREAD:
            trial.doubt = Outcome.SCATTERED
        elif trial.estimate.log_z < self._floor:
            trial.doubt = Outcome.CONTRADICTED
        return trial

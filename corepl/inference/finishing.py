"""The two ways from searches to an answer. Each adds runs to one trial, and judges it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import median_low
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
_PILOTS_EXCESS = 2.0  # the factor by which their median Z for a stratum may be too high
_FEW_ESS, _LEAST_ESS, _MOST_DRAWS = 30, 200, 2_000_000
_SAMPLES_PER_FILTER = 8
_BELIEVED_SPREAD, _HOPELESS_SPREAD, _SCOUTS = 0.4, 1.0, 4


class Finish(Protocol):
    def extended(self, count: int) -> Trial:
        """The trial with so many more runs, or with as many as it first needs."""


class Found(NamedTuple):
    """What a search found, and how many chains it had."""

    law: Law
    chains: int
    by_length: Mapping[int, float]  # the parts of log Z, by its pilots in the strata


class FromLaws:
    """Importance sampling from the laws of independent searches, believed if those agree."""

    def __init__(
        self, workers: Workers, found: list[Found], draws: int, particles: int, ceiling: float
    ) -> None:
        """A run is so many `draws`. A log Z above `ceiling` shows that the pilots do not mix."""
        self._workers, self._draws, self._particles = workers, draws, particles
        self._found, laws = found, [each.law for each in found]
        self._sampler, self._ceiling = ImportanceSampler(workers, laws), ceiling
        self._has_enough_laws = len(laws) >= LEAST_SEARCHES
        self._runs: list[RawRun] = []

    def _lost_shapes(self) -> float:
        """The share that all the searches may have lost, going by what each has lost.

        Chains seldom change shape late, so they find one about in proportion to its share and
        their number. The square discounts rare shapes, which any law leaves out.
        """
        if len({shape for each in self._found for shape in each.law.shapes}) == 1:
            return 0.0
        chains = [each.chains for each in self._found]
        return float(np.average(self._sampler.missed_shares() ** 2, weights=chains))

    def _underweighed_strata(self) -> float:
        """The share that pilots found in the strata, but that the laws' draws have not."""
        drawn, total = self._sampler.log_z_by_length(), 0.0
        log_z = np.logaddexp.reduce(list(drawn.values()))
        for length in {length for each in self._found for length in each.by_length}:
            found = median_low(each.by_length.get(length, -math.inf) for each in self._found)
            excess = math.exp(min(found - log_z, 1.0)) / _PILOTS_EXCESS
            total += max(excess - math.exp(drawn.get(length, -math.inf) - log_z), 0.0)
        return total

    @property
    def unseen(self) -> float:
        """The share of the posterior that all the laws may lack."""
        if not self._sampler.ess():
            return 1.0
        return max(self._sampler.unseen().by_all, self._lost_shapes(), self._underweighed_strata())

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

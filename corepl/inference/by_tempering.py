"""The approach of `auto` by ever larger searches from the prior; see `searches.py`.

It ends in one of two ways. If the searches' laws fit well and agree on where the posterior lies,
importance sampling from them gives the answer cheaply. If not, but the pilots agree on Z,
replicas follow the last pilot's schedule.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from corepl.inference.importance import MOST_UNSEEN, ImportanceSampler
from corepl.inference.laws import Law
from corepl.inference.searches import LONGEST_FITTED, fitted_to
from corepl.inference.tempering import SAMPLES_PER_CHAIN, first_pilot, probe, replicas
from corepl.inference.trials import REPLICAS, Approach, Demands, Offer, Promise, Trial, runs_to_add, spread
from corepl.inference.workers import Workers
from corepl.results.verdict import Outcome
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Done, Tempering

_FIRST_CHAINS, _MOST_CHAINS, _MOST_EFFORT = 64, 2**17, 8.0
_CHAINS_PER_PARAMETER = 4
# Work is counted in statements, of which a core runs some billions a second. The first search only
# glances at a costly model. Later ones are never small, as a narrow peak is found only by many tries.
_GLANCE, _LEAST_SEARCH, _PATIENCE = 5e8, 1e9, 1e10
_STAGES, _FEWEST_STEPS = 25, 16  # that a pilot typically has, and at a stage of a glance
_SAMPLES = 4096  # that a pilot need give
_DEAD_SEARCHES = 3
_LEAST_SEARCHES, _MOST_LAWS = 3, 6
_FAITHFUL = 3.0  # the most by which a pilot that has mixed falls short of log Z
_LEAST_EFFICIENCY, _LEAST_DRAWS_ESS, _MOST_DRAWS = 0.002, 200, 2_000_000
_DRAWS, _DRAWS_WITH_FILTERS, _SAMPLES_PER_FILTER = 4000, 200, 8
_AGREEING_PILOTS, _BELIEVED_SPREAD, _HOPELESS_SPREAD, _SCOUTS = 1.5, 0.4, 1.0, 4


class _Searcher:
    def __init__(self, workers: Workers, demands: Demands) -> None:
        self._workers, self._demands = workers, demands
        self._laws: list[Law] = []
        self._log_zs: list[float] = []
        self._particles = 0  # of a filter inside, for a log-likelihood with an sd of 1
        self._replica_chains = _FIRST_CHAINS
        self._next_cost, self._is_regrown = 0.0, False
        lengths, self._pass_cost = probe(workers)
        chains, longest = _FIRST_CHAINS, int(lengths.max())
        if workers.has_filter_inside:
            chains = max(chains // 2, _CHAINS_PER_PARAMETER * longest)
            self._particles = first_pilot(workers, chains, 4 * longest + 64)[1]
            steps = Tempering.most_steps
        else:
            steps = max(_FEWEST_STEPS, int(_GLANCE / (self._pass_cost * chains * _STAGES)))
        room = 2 * LONGEST_FITTED * int(np.median(lengths) <= LONGEST_FITTED)
        self._job = Tempering(
            0, chains, SAMPLES_PER_CHAIN, 1.0, -(-self._particles // 3), 1, room, most_steps=steps
        )

    def offers(self) -> Approach:
        workers = self._workers
        while True:
            before = workers.passes
            pilot = workers.do(replace(self._job, run=workers.new_run()))
            self._log_zs.append(pilot.run.log_z or 0.0)
            yield from self._conclusions(pilot, before)
            if max(self._log_zs) == -math.inf and len(self._log_zs) == _DEAD_SEARCHES:
                return
            self._grow(pilot)

    def _conclusions(self, pilot: Done, before: int) -> Approach:
        """Tries each way to an answer that the pilots so far allow."""
        workers, job, log_zs = self._workers, self._job, self._log_zs
        draws = _DRAWS_WITH_FILTERS if job.particles else _DRAWS
        fit = fitted_to(workers, pilot, draws, self._particles)
        self._is_regrown = fit.is_regrown
        self._next_cost = 2.0 * (workers.passes - before)
        agree = len(log_zs) >= _LEAST_SEARCHES and abs(log_zs[-1] - log_zs[-2]) < _AGREEING_PILOTS
        fits = fit.efficiency >= _LEAST_EFFICIENCY
        doubt = Outcome.DIED if pilot.schedule is None else Outcome.UNCONFIRMED
        own = Trial(workers, job.chains, [pilot.run], doubt)
        is_lost = self._demands.rule_out(own)
        is_hopeful = fits or fit.is_regrown or (not is_lost and (agree or len(log_zs) < _LEAST_SEARCHES))
        promise = Promise.FAIR if is_hopeful else Promise.POOR
        yield Offer(own, 0.0 if fits else self._next_cost, promise)
        unseen = 1.0
        if fit.law is not None and fits:
            self._laws = [*self._laws, fit.law][-_MOST_LAWS:]
            sampler = ImportanceSampler(workers, self._laws)
            faithful_to = math.inf if fit.is_regrown else log_zs[-1] + _FAITHFUL
            yield from self._finish(self._importance_sampling(sampler, draws, faithful_to), 1)
            unseen = sampler.unseen()[0]
        # One more search is cheaper than replicas, if it may well be enough.
        is_close = unseen < 8 * MOST_UNSEEN and len(log_zs) < _MOST_LAWS
        if agree and not is_close and not self._demands.rule_out(own):
            yield from self._replicas(pilot)

    def _grow(self, pilot: Done) -> None:
        job, searches = self._job, len(self._log_zs)
        work = pilot.passes * self._pass_cost
        # Where regrowing finds the modes, more searches do more good than larger ones.
        grows = not self._is_regrown or searches > _MOST_LAWS
        factor = max(1.0 + grows, 0.0 if job.particles else _LEAST_SEARCH / max(work, 1.0))
        chains = min(math.ceil(factor * job.chains), _MOST_CHAINS)
        effort = job.effort * math.sqrt(1 + (grows and searches > 1 and not job.particles))
        patience = _PATIENCE * 3 ** (searches - 1) / (self._pass_cost * chains)
        steps = max(int(patience), min(4 * job.most_steps, Tempering.most_steps))
        room = job.trace_room
        if pilot.traces is not None and pilot.schedule is not None:
            room = min(2 * LONGEST_FITTED, 2 * int(pilot.traces["length"].max()) + 8)
        self._job = replace(
            job,
            chains=chains,
            samples_per_chain=min(SAMPLES_PER_CHAIN, -(-_SAMPLES // chains)),
            effort=min(effort, _MOST_EFFORT),
            trace_room=room,
            most_steps=steps,
        )

    def _finish(self, more: Callable[[int], Trial], count: int) -> Approach:
        """Adds runs for as long as their estimate can be believed. `more` gives all so far."""
        while True:
            before, trial = self._workers.passes, more(count)
            each = (self._workers.passes - before) / count
            if trial.doubt or self._demands.rule_out(trial):
                is_near = trial.doubt is Outcome.UNCONFIRMED or spread(trial.runs) < _AGREEING_PILOTS
                is_hopeful = is_near and not self._demands.rule_out(trial)
                yield Offer(trial, self._next_cost, Promise.FAIR if is_hopeful else Promise.POOR)
                return
            factor = trial.shortfall(self._demands.goal)[1]
            yield Offer(trial, (factor - 1) * len(trial.runs) * each, Promise.SURE)
            if trial.unseen_error > self._demands.goal.accuracy / 2:
                return
            count = max(runs_to_add(len(trial.runs), factor), 1)

    def _importance_sampling(
        self, sampler: ImportanceSampler, draws: int, faithful_to: float
    ) -> Callable[[int], Trial]:
        runs: list[RawRun] = []
        kept = min(max(self._particles, 1), _SAMPLES_PER_FILTER)

        def more(count: int) -> Trial:
            has_enough = len(self._laws) >= _LEAST_SEARCHES
            while True:
                runs.extend(
                    sampler.draw(draws, self._particles, kept).as_run() for _ in range(count)
                )
                (unseen, missed), ess = sampler.unseen(), sampler.ess()
                is_poor = (
                    ess < _LEAST_EFFICIENCY * draws * len(runs) or draws * len(runs) > _MOST_DRAWS
                )
                if is_poor or not has_enough or unseen > 2 * MOST_UNSEEN or ess >= _LEAST_DRAWS_ESS:
                    break
                count = len(runs)
            manner = "draws from a fitted law"
            trial = Trial(
                self._workers, self._particles or draws, list(runs), None, manner, missed / 4
            )
            if is_poor:
                trial.doubt = Outcome.SCATTERED
            elif not has_enough or unseen > MOST_UNSEEN or trial.estimate.log_z > faithful_to:
                trial.doubt = Outcome.UNCONFIRMED
            return trial

        return more

    def _replicas(self, pilot: Done) -> Approach:
        chains = min(self._job.chains, max(self._replica_chains, self._job.chains // 8))
        job = replace(self._job, chains=chains, samples_per_chain=SAMPLES_PER_CHAIN, trace_room=0)
        self._replica_chains = 4 * chains
        runs: list[RawRun] = []

        def more(count: int) -> Trial:
            # A few go first, so that little is lost on a hopeless schedule.
            for size in (count,) if runs else (_SCOUTS, count - _SCOUTS):
                runs.extend(done.run for done in replicas(self._workers, job, pilot, size))
                if spread(runs) > _HOPELESS_SPREAD:
                    break
            is_believed = spread(runs) <= _BELIEVED_SPREAD
            doubt = None if is_believed else Outcome.SCATTERED
            return Trial(self._workers, chains, list(runs), doubt)

        yield from self._finish(more, REPLICAS)


def by_tempering(workers: Workers, demands: Demands) -> Approach:
    yield from _Searcher(workers, demands).offers()

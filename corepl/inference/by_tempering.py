"""The approach of `auto` by ever larger searches from the prior; see `searches.py`.

If the searches' laws fit well and agree on where the posterior lies, importance sampling from them
gives the answer cheaply. If not, but the pilots agree on Z, replicas follow the last schedule.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from corepl.inference.far_modes import height, with_far_modes
from corepl.inference.finishing import (
    LEAST_EFFICIENCY,
    Finish,
    Found,
    FromLaws,
    FromReplicas,
)
from corepl.inference.importance import LEAST_SEARCHES
from corepl.inference.searches import LONGEST_FITTED, Fitted, fitted_to
from corepl.inference.strata import prior_partitions, with_strata
from corepl.inference.tempering import SAMPLES_PER_CHAIN, first_pilot, probe, uses_gradient
from corepl.inference.trials import (
    Approach,
    Bound,
    Claim,
    Demands,
    Offer,
    Promise,
    Trial,
    runs_to_add,
)
from corepl.inference.workers import Workers
from corepl.results.diagnostics import MOST_UNSEEN
from corepl.results.verdict import Outcome
from corepl.runtime.jobs import Done, Tempering

# Work is counted in statements, of which a core runs some billions a second.
_GLANCE = 5e8  # the first search, which also checks filters
_LEAST_SEARCH = 1e9  # any later one, as a narrow peak is found only by many tries
_PATIENCE = 1e10  # a stage that hardly any run survives
_FIRST_CHAINS, _MOST_CHAINS, _CHAINS_PER_PARAMETER, _MOST_EFFORT = 64, 2**17, 4, 8.0
_MOST_FLATTENED_CHAINS, _WILDEST = 512, 30  # and how much longer than usual its runs may be
# So many laws that agree outweigh pilots that fall short. Chains change shape less readily.
_INSISTENT, _INSISTENT_ON_SHAPE = 4, 7
_SLOW_GROWTH = 1.25
_MOST_STRATIFIED_RUNS = 20_000
_STAGES, _STEPS_PER_CHOICE = 25, 3  # that a pilot typically has
_FEWEST_STEPS = 16  # at a stage of a glance
_SAMPLES = 4096  # that a pilot need give
_DRAWS, _DRAWS_WITH_FILTERS = 4000, 200
_DEAD_SEARCHES, _MOST_LAWS, _SURE_EFFICIENCY = 3, 8, 0.03
_AGREEING, _MIXED = 1.5, 3.0  # the most by which pilots differ in log Z, and fall short of it


class _Sizes:
    """How large the next search is."""

    def __init__(self, workers: Workers) -> None:
        traces, self.pass_cost = probe(workers)
        lengths = traces["length"]
        self.can_flatten = bool(traces["leadingPrior"].any()) and not workers.has_filter_inside
        chains, self._length = _FIRST_CHAINS, float(np.median(lengths))
        steps = max(_FEWEST_STEPS, int(_GLANCE / (self.pass_cost * chains * _STAGES)))
        # Regrowing cannot add or drop a choice.
        self.has_one_shape = lengths.min() == lengths.max() and not workers.has_filter_inside
        self.particles = 0  # of a filter inside, for a log-likelihood with an sd of 1
        if workers.has_filter_inside:
            longest = int(lengths.max())
            chains, steps = max(chains // 2, _CHAINS_PER_PARAMETER * longest), Tempering.most_steps
            self.particles = first_pilot(workers, chains, 4 * longest + 64)[1]
        room = 2 * LONGEST_FITTED * (self._length <= LONGEST_FITTED)
        # A pilot bears more noise than importance sampling does.
        self.job = Tempering(0, chains, SAMPLES_PER_CHAIN, 1.0, -(-self.particles // 3), 1, room)
        self.job = replace(self.job, most_steps=steps, uses_gradient=uses_gradient(workers))
        self._searches, self._deaths = 0, 0

    def flattened(self) -> Tempering:
        """The pilot from a flattened prior that goes with this search. It is never costly."""
        steps = _GLANCE * min(1 + self._searches, _MOST_LAWS) / (self.pass_cost * _STAGES)
        chains = int(np.clip(steps / (2 * _FEWEST_STEPS), _FIRST_CHAINS, _MOST_FLATTENED_CHAINS))
        return replace(
            self.job,
            chains=chains,
            samples_per_chain=SAMPLES_PER_CHAIN,
            effort=1.0,
            most_steps=max(_FEWEST_STEPS, int(steps / chains)),
            most_statements=math.ceil(_WILDEST * self.pass_cost),
        )

    def confined(self) -> Tempering:
        """The pilot of each stratum that goes with this search."""
        chains = max(_FIRST_CHAINS, self.job.chains // 16)
        return replace(self.job, chains=chains, samples_per_chain=SAMPLES_PER_CHAIN)

    @property
    def stratified_runs(self) -> int:
        """How many runs from the prior are sorted into strata."""
        return int(np.clip(_GLANCE / (8 * self.pass_cost), _FIRST_CHAINS, _MOST_STRATIFIED_RUNS))

    def grow(self, pilot: Done, is_adequate: bool) -> float:
        """Sizes the search after this one, and gives about how many passes its pilot will take.

        Once searches are adequate, more of them do more good than larger ones.
        """
        job, passes, room = self.job, float(pilot.passes), self.job.trace_room
        self._searches += 1
        self._deaths += pilot.schedule is None and not is_adequate
        if self._searches == 1 and job.most_steps < _STEPS_PER_CHOICE * self._length:
            passes = job.chains * _STAGES * _STEPS_PER_CHOICE * self._length
        growth, effort = 2.0, job.effort
        if is_adequate and self._searches <= _MOST_LAWS:
            growth = _SLOW_GROWTH
        elif self._searches > 1 and not job.particles:
            effort *= math.sqrt(2)
        if pilot.schedule is not None and not job.particles:
            growth = max(growth, _LEAST_SEARCH / (passes * self.pass_cost))
        chains = min(math.ceil(growth * job.chains), _MOST_CHAINS)
        patience = _PATIENCE * 3 ** max(self._deaths - 1, 0) / (self.pass_cost * chains)
        patience = 0.0 if pilot.schedule is None and is_adequate else patience
        if pilot.traces is not None and pilot.schedule is not None:
            room = min(2 * LONGEST_FITTED, 2 * int(pilot.traces["length"].max()) + 8)
        self.job = replace(
            job,
            chains=chains,
            samples_per_chain=min(SAMPLES_PER_CHAIN, -(-_SAMPLES // chains)),
            effort=min(effort, _MOST_EFFORT),
            trace_room=room,
            most_steps=max(int(patience), math.ceil(6 * effort * self._length), _FEWEST_STEPS),
        )
        return passes * growth * effort / job.effort


class _Searcher:
    def __init__(self, workers: Workers, demands: Demands) -> None:
        self._workers, self._demands, self._sizes = workers, demands, _Sizes(workers)
        self._draws = _DRAWS_WITH_FILTERS if workers.has_filter_inside else _DRAWS
        if not workers.has_filter_inside:
            demands.pass_cost = demands.pass_cost or self._sizes.pass_cost
        self._laws: list[Found] = []
        self._log_zs: list[float] = []  # of the pilots
        self._replica_chains = _FIRST_CHAINS
        self._has_strata = self._sizes.job.trace_room > 0 and not workers.has_filter_inside

    def offers(self) -> Approach:
        workers, sizes = self._workers, self._sizes
        while self._laws or self._log_zs[:_DEAD_SEARCHES] != [-math.inf] * _DEAD_SEARCHES:
            job = replace(sizes.job, run=workers.new_run())
            pilot = workers.do(job)
            self._log_zs.append(pilot.run.log_z or 0.0)
            before = workers.passes
            fit = fitted_to(workers, pilot, self._draws, sizes.particles, sizes.has_one_shape)
            if job.trace_room and sizes.can_flatten:
                fit = self._with_far_modes(pilot, fit)
            if self._has_strata:
                fit = self._with_strata(fit)
            has_mixed = abs(fit.log_z - self._log_zs[-1]) < _AGREEING
            is_adequate = fit.is_helped or (has_mixed and fit.efficiency >= _SURE_EFFICIENCY)
            next_cost = sizes.grow(pilot, is_adequate) + workers.passes - before
            yield from self._conclusions(job, pilot, fit, next_cost)

    def _with_far_modes(self, pilot: Done, fit: Fitted) -> Fitted:
        """A higher mode that cannot be weighed bars every answer, until some search can do so."""
        job, demands = self._sizes.flattened(), self._demands
        fit, far_height = with_far_modes(self._workers, pilot, fit, job, self._draws)
        demands.unweighed_height = max(demands.unweighed_height, far_height)
        if fit.is_helped or height(pilot) >= demands.unweighed_height:
            demands.unweighed_height = -math.inf
        return fit

    def _with_strata(self, fit: Fitted) -> Fitted:
        """A stratum that gets no law still rules out the answers that are far below it."""
        workers = self._workers
        partitions = prior_partitions(workers, self._sizes.stratified_runs)
        # Once seen, a rare stratum is looked for in every search.
        self._has_strata = bool(partitions) or len(self._log_zs) > 1
        if partitions:
            fit = with_strata(workers, partitions, fit, self._sizes.confined(), self._draws)
            highest = Bound(max(fit.by_length.values(), default=-math.inf))
            self._demands.claims.append(Claim(highest, workers, workers.passes))
        return fit

    @property
    def _pilots_agree(self) -> bool:
        log_zs = self._log_zs
        return len(log_zs) >= LEAST_SEARCHES and abs(log_zs[-1] - log_zs[-2]) < _AGREEING

    def _promise(self, pilot: Trial, fit: Fitted) -> Promise:
        searches = len(self._log_zs)
        if fit.efficiency >= _SURE_EFFICIENCY and searches < _MOST_LAWS:
            return Promise.SURE
        if fit.efficiency >= LEAST_EFFICIENCY or fit.is_helped or searches == 1:
            return Promise.FAIR
        is_on_its_way = self._pilots_agree or searches < LEAST_SEARCHES
        return Promise.FAIR if is_on_its_way and not self._demands.rule_out(pilot) else Promise.POOR

    def _conclusions(self, job: Tempering, pilot: Done, fit: Fitted, next_cost: float) -> Approach:
        """Tries each way to an answer that the searches so far allow."""
        workers, unseen, floor = self._workers, 1.0, -math.inf
        doubt = Outcome.DIED if pilot.schedule is None else Outcome.UNCONFIRMED
        own = Trial(workers, job.chains, [pilot.run], doubt)
        otherwise = Offer(own, next_cost, self._promise(own, fit))
        if fit.law is None:
            yield otherwise
        else:
            yield otherwise._replace(goes_on=True)
            # Even a poor law's draws may show that another estimate is too low.
            laws = [Found(fit.law, job.chains, fit.by_length)]
            if fit.efficiency >= LEAST_EFFICIENCY:
                self._laws = laws = (self._laws + laws)[-_MOST_LAWS:]
            # Pilots that fall far short have lost most of the posterior on the way, and may all
            # have lost a mode. A second kind of search makes up for that, or many searches.
            ceiling = min(self._log_zs[-1] + _AGREEING, min(self._log_zs[-2:]) + _MIXED)
            enough = _INSISTENT if self._sizes.has_one_shape else _INSISTENT_ON_SHAPE
            ceiling = math.inf if fit.is_helped or len(laws) >= enough else ceiling
            ceiling = -math.inf if self._demands.has_countless_modes else ceiling
            finish = FromLaws(workers, laws, self._draws, self._sizes.particles, ceiling)
            log_z, error = (yield from self._finish(finish, otherwise)).estimate
            unseen, floor = finish.unseen, log_z - 0.2 - 3 * (error or 1.0)
        # One more search is cheaper than replicas, if it may well be enough.
        is_close = unseen < 8 * MOST_UNSEEN and LEAST_SEARCHES <= len(self._laws) < _MOST_LAWS
        is_close &= not self._demands.has_countless_modes
        if self._pilots_agree and not is_close and not self._demands.rule_out(own):
            chains = min(job.chains, max(self._replica_chains, job.chains // 4))
            self._replica_chains = 4 * chains
            replicas = FromReplicas(workers, replace(job, chains=chains), pilot, floor)
            yield from self._finish(replicas, otherwise)

    def _finish(self, finish: Finish, otherwise: Offer) -> Generator[Offer, None, Trial]:
        """Adds runs for as long as their estimate can be believed, and gives the last trial."""
        goal, before, trial = self._demands.goal, self._workers.passes, finish.extended(1)
        while not trial.doubt and not self._demands.rule_out(trial):
            if trial.unseen_error > goal.accuracy / 2:
                trial.doubt = Outcome.IMPRECISE
                break
            factor = trial.shortfall(goal)[1]
            yield Offer(trial, (factor - 1) * (self._workers.passes - before), Promise.BELIEVED)
            trial = finish.extended(runs_to_add(len(trial.runs), factor))
        promise = otherwise.promise
        if self._demands.rule_out(trial):
            promise = Promise.POOR if len(self._log_zs) > 1 else Promise.FAIR
        yield Offer(trial, otherwise.cost, promise)
        return trial


def by_tempering(workers: Workers, demands: Demands) -> Approach:
    yield from _Searcher(workers, demands).offers()

"""The approach of `auto` for a smooth posterior in many dimensions.

A `Survey` fits a Gaussian to each mode that matters. A replica picks one and anneals from it, which
gives an unbiased Z, and goes on as a chain of NUTS. It also anneals back from that chain, which
gives an unbiased 1 / Z as a check.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from corepl.inference.importance import log_mean, normalised
from corepl.inference.modes import Visit
from corepl.inference.survey import Shares, Survey, divergent_share, highest_return
from corepl.inference.trials import (
    REPLICAS,
    Approach,
    Demands,
    Offer,
    Promise,
    Trial,
    runs_to_add,
    spread,
)
from corepl.inference.workers import Workers
from corepl.results.verdict import Outcome
from corepl.runtime.gradient_jobs import Nuts
from corepl.runtime.image import RawRun

_ANNEALED, _RETURNS = 6, 3  # samples of a replica, on the way there and back
_BELIEVED_SPREAD, _WIDEST_GAP, _MOST_DIVERGENT = 0.6, 0.5, 0.1


def _as_replica(chain: Visit, share: float = 1.0) -> RawRun:
    run = chain.done.run
    run.log_z = chain.log_z - math.log(share)
    for key in run.diagnostics.keys() & {"log_z_back", "highest_log_z_back"}:
        run.diagnostics[key] -= math.log(share)
    if run.log_z == -math.inf:
        run.log_weights.fill(-math.inf)
    return run


def _doubt(runs: list[RawRun]) -> Outcome | None:
    if not spread(runs) <= _BELIEVED_SPREAD or divergent_share(runs) > _MOST_DIVERGENT:
        return Outcome.SCATTERED
    from_below = log_mean(np.array([run.log_z for run in runs]))
    from_above = -log_mean(-np.array([run.diagnostics["log_z_back"] for run in runs]))
    highest = highest_return(from_below, spread(runs) * math.sqrt(_ANNEALED))
    beyond = sum(run.diagnostics["highest_log_z_back"] > highest for run in runs)
    is_uncovered = beyond * 2 * REPLICAS > len(runs)
    return Outcome.CONTRADICTED if is_uncovered or from_above > from_below + _WIDEST_GAP else None


def _manner(modes: int) -> str:
    return f"annealing from {'a fitted Gaussian' if modes == 1 else f'{modes} fitted Gaussians'}"


def _reshared(shares: Shares, found: list[tuple[Visit, Visit]]) -> Shares:
    """Shares by what replicas weighed in each mode. One that none picked keeps its share."""
    typical = float(np.median([chain.log_z - math.log(shares[mode]) for mode, chain in found]))
    logs = []
    for mode, share in shares.items():
        own = [chain.log_z for picked, chain in found if picked is mode]
        logs.append(log_mean(np.array(own)) if own else typical + math.log(share))
    chances = normalised(np.array(logs)).clip(min=1e-6)
    return dict(zip(shares, (chances / chances.sum()).tolist(), strict=True))


def _replicas(
    workers: Workers, demands: Demands, survey: Survey, shares: Shares
) -> Generator[Offer, None, Trial]:
    """Adds runs for as long as their estimate can be believed, and gives the last trial."""
    modes, random, before = list(shares), workers.new_generator(), workers.passes
    steps = survey.replica_steps(modes[0])

    def replica(mode: Visit) -> Nuts:
        job = replace(survey.annealing_to(mode), steps=steps, annealed=_ANNEALED)
        job = replace(job, returns=_RETURNS if len(modes) == 1 else 1)
        return job if len(modes) > 1 else replace(job, trace_room=0)

    runs: list[RawRun] = []
    count, may_reshare = 2 * REPLICAS, True
    while True:
        picked = [modes[i] for i in random.choice(len(modes), count, p=list(shares.values()))]
        found = list(
            zip(picked, map(Visit, workers.do_all(list(map(replica, picked)))), strict=True)
        )
        for mode, chain in found:
            # What is reached from another mode's Gaussian would be counted twice.
            if len(modes) > 1 and chain.began_in(modes) is not mode:
                chain.log_weights.fill(-math.inf)
        runs = runs + [_as_replica(chain, shares[mode]) for mode, chain in found]
        trial = Trial(workers, steps, runs, _doubt(runs), _manner(len(modes)))
        trial.unseen_error = 1 / len(runs)  # a part that hardly any of them meet
        if len(modes) > 1 and may_reshare and _BELIEVED_SPREAD < spread(runs) < math.inf:
            shares, runs = _reshared(shares, found), []
            count, may_reshare = 2 * REPLICAS, False
            continue
        if trial.doubt or demands.rule_out(trial):
            return trial
        factor = trial.shortfall(demands.goal)[1]
        yield Offer(trial, (factor - 1) * (workers.passes - before), Promise.BELIEVED)
        count = runs_to_add(len(runs), factor)


def by_gradients(workers: Workers, demands: Demands) -> Approach:
    survey = Survey(workers, demands)
    start = survey.begin()
    while start:
        before, found = workers.passes, survey.best_mode(start)
        start, runs = found.main, [_as_replica(found.annealed)]
        pilot = Trial(
            workers, len(found.annealed.log_weights), runs, Outcome.UNCONFIRMED, _manner(1)
        )
        if not found.has_rival and found.is_elusive and survey.may_scout_more:
            yield Offer(pilot, workers.passes - before, Promise.FAIR)
            survey.scout_more()
            continue
        shares = None if found.is_elusive else {found.main: 1.0}
        shares = survey.all_modes(found.main) if found.has_rival else shares
        if shares is None:
            demands.has_countless_modes = found.has_rival and survey.has_countless_modes
            yield Offer(pilot, math.inf, Promise.POOR)
            return
        trial = yield from _replicas(workers, demands, survey, shares)
        is_sure = survey.is_first_try or trial.doubt is not Outcome.CONTRADICTED
        promise = Promise.SURE if is_sure else Promise.FAIR
        if len(shares) > 1 or demands.rule_out(trial):
            promise = Promise.POOR
        yield Offer(trial, 2 * (workers.passes - before), promise)
        if not survey.try_harder(trial):
            return

"""The approach of `auto` by ever larger filters, or by likelihood weighting.

Agreeing runs prove little, as all may drop the same rare path. A filter is believed only once the
spread of its replicas is small, and has been seen to fall as it should with more particles.
"""

import math

import numpy as np

from corepl.inference.filters import filters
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
from corepl.results.evidence import ROUNDING
from corepl.results.verdict import Outcome
from corepl.runtime.image import RawRun

FIRST_PARTICLES, _GROWTH = 250, 4
_BELIEVED_SPREAD = 0.3
_LEAST_FALL = 2.2  # of the spread over two rounds, in which a healthy filter's falls fourfold
_NEAR_SPREAD, _HOPEFUL_SPREAD, _HOPEFUL_FALL = 1.0, 3.0, 1.5
_FLAT = 0.2  # the sd of a weight over their mean
_DEAD_PARTICLES = 16_000  # if all replicas of this size die, more will not be tried
_MOST_REPLICAS = 2048
_SAMPLES_PER_ESS = 16  # so many are kept that dropping the others costs little


def _ess(demands: Demands) -> float:
    return min(demands.goal.ess, 1e9)


def exact_trial(workers: Workers, demands: Demands, particles: int | None, runs: int) -> Trial:
    """Runs a model whose weight seems not to depend on any draw, and sees whether that is so."""
    particles = particles or max(workers.settings.particles, math.ceil(2 * _ess(demands)))
    found = filters(workers, runs, particles)
    least = min(float(np.min(run.history.ess, initial=run.ess)) for run in found)
    is_dead = all(run.log_z == -math.inf for run in found)
    is_exact = is_dead or (least >= particles * (1 - ROUNDING) and not spread(found) > ROUNDING)
    doubt = None if is_exact else Outcome.UNCONFIRMED
    return Trial(workers, particles, found, doubt, is_exact=is_exact)


def _doubt(spreads: list[float]) -> Outcome | None:
    if spreads[-1] == math.inf:
        return Outcome.DIED
    if spreads[-1] > _BELIEVED_SPREAD:
        return Outcome.SCATTERED
    has_fallen = len(spreads) > 2 and _LEAST_FALL * spreads[-1] <= spreads[-3] + ROUNDING
    return None if has_fallen else Outcome.UNCONFIRMED


def _promise(spreads: list[float]) -> Promise:
    # Replicas that once were equal had not yet met the rare runs that matter.
    is_falling = (
        len(spreads) < 3 or min(spreads) < ROUNDING or _HOPEFUL_FALL * spreads[-1] < spreads[-3]
    )
    if len(spreads) == 1 or (is_falling and spreads[-1] < _NEAR_SPREAD):
        return Promise.SURE
    return Promise.FAIR if is_falling and spreads[-1] < _HOPEFUL_SPREAD else Promise.POOR


def is_short(workers: Workers, trial: Trial, demands: Demands) -> bool:
    """Whether another round is due, however well the runs agree."""
    return workers.passes + _GROWTH * trial.particles * REPLICAS <= demands.least_particles


def by_filters(workers: Workers, demands: Demands, first: int | None, runs: int) -> Approach:
    """`first` and `runs` are the particles and replicas that the user asked to start with."""
    particles, runs, spreads = first or FIRST_PARTICLES, max(runs, REPLICAS), []
    samples = math.ceil(_SAMPLES_PER_ESS * _ess(demands))

    def more(count: int, total: int) -> list[RawRun]:
        return filters(workers, count, particles, kept=max(first or 16, samples // total))

    if first:
        # Smaller filters come cheap, and show whether the spread is falling.
        smaller = (max(first // _GROWTH**power, 1) for power in (2, 1))
        spreads = [spread(filters(workers, REPLICAS, size, kept=1)) for size in smaller]
    while True:
        found = more(runs, runs)
        spreads.append(spread(found))
        demands.is_flat |= spreads[-1] * math.sqrt(particles) < _FLAT
        while True:
            # Equal weights in a model that weighs its draws only bound how often they differ.
            trial = Trial(workers, particles, found, _doubt(spreads))
            trial.unseen_error = 1 / (particles * len(found))
            if trial.doubt or demands.rule_out(trial):
                break
            factor = trial.shortfall(demands.goal)[1]
            yield Offer(trial, (factor - 1) * particles * len(found), Promise.BELIEVED)
            if len(found) >= _MOST_REPLICAS or demands.rule_out(trial):
                break
            if is_short(workers, trial, demands):
                trial.doubt = Outcome.UNCONFIRMED
                break
            added = runs_to_add(len(found), factor)
            found = found + more(added, len(found) + added)
            spreads[-1] = spread(found)
        promise = Promise.POOR if demands.rule_out(trial) else _promise(spreads)
        growth = float(_GROWTH)
        if len(spreads) > 2 and spreads[-1] < _NEAR_SPREAD:
            growth = max(growth, trial.shortfall(demands.goal)[1])
        yield Offer(trial, growth * particles * REPLICAS, promise)
        if trial.estimate.log_z == -math.inf and particles >= _DEAD_PARTICLES:
            return
        particles, runs = particles * _GROWTH, REPLICAS

"""A search of the posterior: a tempered pilot from the prior, and a law fitted to what it found.

Searches are independent, so what one finds and another misses shows what all may have missed.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.inference.importance import ImportanceSampler, ess_of, normalised
from corepl.inference.laws import Law, fitted_law
from corepl.inference.mixtures import Floats
from corepl.inference.regrowing import Regrower, blocks_of
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Done, Tempering
from corepl.runtime.tables import Table, joined, with_room

LONGEST_FITTED = 200  # choices; importance sampling is of no use on longer traces
_REFITS, _GOOD_EFFICIENCY = 4, 0.3
# Regrowing.
_MOST_REGROWTHS, _LEAST_GAIN = 5, 3.0
_MOST_ARRANGEMENTS, _WORST_SHORTFALL = 40, 25.0
_CHAINS, _SAMPLES, _BURN_IN = 12, 8, 2  # for each arrangement, and of each chain
_PILOT_SHARE = 0.15  # of the fit, beside the arrangements


class Seeds(NamedTuple):
    """Weighted traces. Those of one group are known to lie in one mode."""

    traces: Table
    weights: Floats
    groups: NDArray[np.intp] | None = None


class Fitted(NamedTuple):
    law: Law | None
    efficiency: float = 0.0  # the ESS of a draw from it
    is_regrown: bool = False


def _log_densities(traces: Table) -> Floats:
    densities: Floats = traces["logWeight"] + traces["logPrior"]
    return densities


def _regrown(workers: Workers, job: Tempering, pilot: Done, traces: Table) -> Seeds | None:
    """Samples of the best arrangements of discrete choices, beside the pilot's own."""
    if workers.has_filter_inside or not (blocks := blocks_of(traces)):
        return None
    best = traces[[_log_densities(traces).argmax()]]
    regrower = Regrower(workers, best, blocks, pilot.passes // 4)
    chains = replace(
        job,
        samples_per_chain=_BURN_IN + _SAMPLES,
        kept=0,
        trace_room=int(best["length"][0]),
        schedule=pilot.schedule,
        most_steps=int(best["length"][0]),
    )
    for _ in range(_MOST_REGROWTHS):
        found = regrower.best_arrangements(best)[:_MOST_ARRANGEMENTS]
        found = [each for each in found if each.score > found[0].score - _WORST_SHORTFALL]
        if not found:
            return None
        starts = np.concatenate([regrower.arranged(best, each, _CHAINS) for each in found])
        done = workers.do(replace(chains, run=workers.new_run(), chains=len(starts), starts=starts))
        assert done.traces is not None
        samples = done.traces.reshape(len(starts), -1)[:, _BURN_IN:].ravel()
        densities, before = _log_densities(samples), _log_densities(best)[0]
        best = samples[[densities.argmax()]]
        if densities.max() < before + _LEAST_GAIN:
            break
    # A mean density is only a rough guide to a mode's mass, so it counts by its root.
    shares = normalised(0.5 * densities.reshape(len(found), -1).mean(axis=1))
    size = _CHAINS * _SAMPLES
    weights = np.repeat((1 - _PILOT_SHARE) * shares / size, size)
    return Seeds(
        joined([samples, traces]),
        np.append(weights, np.full(len(traces), _PILOT_SHARE / len(traces))),
        np.append(np.repeat(np.arange(len(found)), size), np.full(len(traces), len(found))),
    )


def _with_draws(seeds: Seeds, traces: Table, log_weights: Floats) -> Seeds:
    """The seeds stay in the fit, so that no mode is forgotten for having had no good draw."""
    # A few huge weights show where the law is thin, but must not become all of it.
    weights = normalised(log_weights)
    living = np.sort(weights[weights > 0])
    weights = np.minimum(weights, living[-min(len(living), math.isqrt(len(weights)) // 2 + 1)])
    weights /= weights.sum()
    matters = weights > 1e-3 * weights.max()
    worth = 1 / float((weights**2).sum()) / len(seeds.traces)
    share = min(max(4 * worth, 0.5), 8.0)
    return Seeds(
        joined([seeds.traces, traces[matters]]), np.append(seeds.weights, share * weights[matters])
    )


def fitted_to(workers: Workers, job: Tempering, pilot: Done, count: int, particles: int) -> Fitted:
    """The law of a pilot's samples, improved by rounds of `count` draws with these particles."""
    if pilot.traces is None or pilot.schedule is None:
        return Fitted(None)
    lengths, random = pilot.traces["length"], workers.new_generator()
    if np.median(lengths) > min(job.trace_room, LONGEST_FITTED):
        return Fitted(None)
    traces = with_room(pilot.traces, min(job.trace_room, int(lengths.max())))
    regrown = _regrown(workers, job, pilot, traces)
    seeds = regrown or Seeds(traces, np.full(len(traces), 1 / len(traces)))
    law, best = fitted_law(*seeds, random), Fitted(None)
    for refit in range(_REFITS + 1):
        if law is None:
            break
        draws = ImportanceSampler(workers, [law]).draw(count, particles, kept=0)
        efficiency = ess_of(draws.log_weights) / count
        is_stuck = refit > 1 and efficiency < 1.2 * best.efficiency
        # The last law is kept even if it seems worse: its draws may have found more.
        best = Fitted(law, efficiency, regrown is not None)
        if not efficiency or efficiency >= _GOOD_EFFICIENCY or is_stuck or refit == _REFITS:
            break
        traces, weights, _ = _with_draws(seeds, draws.traces, draws.log_weights)
        law = fitted_law(traces, weights, law.components_of(traces), random)
    return best

"""The methods whose runs are Markov chains."""

import math
from dataclasses import replace

import numpy as np

from corepl.inference.importance import ImportanceSampler
from corepl.inference.nested import samples_per_filter
from corepl.inference.tempering import first_pilot, probe, with_whole_traces
from corepl.inference.workers import Workers
from corepl.runtime.gradient_jobs import Nuts
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Chain, Tempering

PIMH_ITERATIONS, PMMH_ITERATIONS = 2000, 5000
_PILOT_CHAINS, _CHAINS_PER_PARAMETER = 100, 8


def run_lightweight(workers: Workers, runs: int) -> list[RawRun]:
    jobs = [Chain(workers.new_run(), workers.settings.particles) for _ in range(runs)]
    return [done.run for done in workers.do_all(jobs)]


def run_nuts(workers: Workers, runs: int) -> list[RawRun]:
    jobs = [Nuts(workers.new_run(), workers.settings.particles) for _ in range(runs)]
    return [done.run for done in workers.do_all(jobs)]


def _independent_chain(workers: Workers) -> RawRun:
    """Particle independent Metropolis-Hastings (Andrieu et al., 2010).

    No proposal depends on the chain, so all the filters run first, in parallel.
    """
    count, particles = workers.settings.iterations or PIMH_ITERATIONS, workers.settings.particles
    kept = samples_per_filter(count, particles)
    filters = ImportanceSampler(workers).draw(count, particles, kept)
    log_zs = filters.log_weights.tolist()
    if max(log_zs) == -math.inf:
        return filters.results
    current, held = next(index for index, z in enumerate(log_zs) if z > -math.inf), []
    for index, slack in enumerate(workers.new_generator().standard_exponential(count).tolist()):
        if log_zs[index] + slack > log_zs[current]:
            current = index
        held.append(current)
    rows = (kept * np.array(held)[:, None] + np.arange(kept)).ravel()
    run = replace(filters.results, log_z=None, ess=float(len(rows)))
    run.log_weights, run.words = np.zeros(len(rows)), run.words[rows]
    run.diagnostics |= {"acceptance": len(set(held)) / count, "iterations": count}
    return run


def run_pimh(workers: Workers, runs: int) -> list[RawRun]:
    return [_independent_chain(workers) for _ in range(runs)]


def run_pmmh(workers: Workers, runs: int) -> list[RawRun]:
    """Particle marginal Metropolis-Hastings, from the samples and kernel of a tempered pilot.

    Unless particles are asked for, there are enough for a log-likelihood with an sd of 1.
    """
    settings, parameters = workers.settings, int(probe(workers)[0]["length"].max())
    steps, room, particles = settings.iterations or PMMH_ITERATIONS, 4 * parameters + 64, 0
    chains = max(_PILOT_CHAINS, _CHAINS_PER_PARAMETER * parameters, runs)
    if workers.has_filter_inside:
        particles = settings.particles or first_pilot(workers, chains // 2, room)[1]
    workers.settings = settings._replace(particles=max(particles, 1))
    pilot = with_whole_traces(
        workers, Tempering(workers.new_run(), chains, 1, 1.0, particles, 1, room)
    )
    if pilot.schedule is None or pilot.traces is None:
        return [pilot.run]
    starts = pilot.traces[np.linspace(0, chains - 1, runs).astype(int)]
    kept = samples_per_filter(steps * runs, particles)
    jobs = [
        Chain(workers.new_run(), steps, particles, kept, starts[i : i + 1], pilot.schedule)
        for i in range(runs)
    ]
    found = [done.run for done in workers.do_all(jobs)]
    for run in found:
        run.diagnostics["iterations"] = steps
    return found

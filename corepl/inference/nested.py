"""Nested SMC: importance sampling of the parameters, with a filter for each draw's likelihood.

This is importance sampling squared (Tran et al., 2013), from a law that tempered pilots found.
"""

import math
from dataclasses import replace

from corepl.inference.importance import ImportanceSampler
from corepl.inference.tempering import trace_lengths
from corepl.inference.workers import Workers
from corepl.results.diagnostics import MOST_UNCOVERED
from corepl.runtime.image import Overflowed, RawRun
from corepl.runtime.jobs import Tempering

ITERATIONS = 1000
# Without particles to simulate, a draw costs one pass over the data.
_EXACT_ITERATIONS = 20_000
# Each filter gives equally many samples, and together about this many.
_SAMPLES = 50_000
_FEWEST_PARTICLES = 100
_CHAINS, _EXACT_CHAINS, _CHAINS_PER_PARAMETER = 64, 400, 6
_REFITS, _MOST_PILOTS = 2, 4


def samples_per_filter(filters: int, particles: int) -> int:
    return max(1, min(particles, -(-_SAMPLES // filters)))


def _nested_run(workers: Workers) -> RawRun:
    parameters, settings = int(trace_lengths(workers).max()), workers.settings
    particles = settings.particles if workers.has_filter_inside else 0
    count = settings.iterations or (
        ITERATIONS if particles or not parameters else _EXACT_ITERATIONS
    )

    def fraction(divisor: int) -> int:
        return min(particles, max(_FEWEST_PARTICLES, particles // divisor))

    sampler, pilots, uncovered = ImportanceSampler(workers), 0, 0.0
    chains = max(_CHAINS if particles else _EXACT_CHAINS, _CHAINS_PER_PARAMETER * parameters)
    # A run that dies may stop before its last parameter.
    job = Tempering(0, chains, 4, 1.0 if particles else 2.0, fraction(16), 0, 4 * parameters + 64)
    greatest, overflows = -math.inf, []
    while parameters and pilots < _MOST_PILOTS:
        pilot, pilots = workers.do(replace(job, run=workers.new_run())), pilots + 1
        overflows.append(pilot.run.overflowed)
        if pilots > 1:
            uncovered = sampler.uncovered(pilot, fraction(4), greatest)
            if uncovered <= MOST_UNCOVERED:
                break
            job = replace(job, chains=2 * job.chains)
        sampler.learn_from(pilot)
        sampler.fit()
        for _ in range(_REFITS):
            trial = sampler.draw(max(count // 2, 200), fraction(4), kept=0)
            overflows.append(trial.results.overflowed)
            sampler.fit(trial)
        greatest = float(trial.log_weights.max())
    run = sampler.draw(count, particles, samples_per_filter(count, particles)).as_run()
    run.overflowed = Overflowed.total([run.overflowed, *overflows])
    run.diagnostics |= {
        "parameters": parameters,
        "adaptation_rounds": pilots,
        "uncovered": uncovered,
    }
    return run


def run_nested(workers: Workers, runs: int) -> list[RawRun]:
    return [_nested_run(workers) for _ in range(runs)]

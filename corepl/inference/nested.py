"""Nested SMC: importance sampling of the parameters, with a filter for each draw's likelihood.

This is importance sampling squared (Tran et al., 2013), from a law that tempered pilots found.
"""

from dataclasses import replace

from corepl.inference.importance import ImportanceSampler
from corepl.inference.laws import Law
from corepl.inference.searches import fitted_to
from corepl.inference.tempering import probe, with_whole_traces
from corepl.inference.workers import Workers
from corepl.results.diagnostics import MOST_UNSEEN
from corepl.runtime.image import Overflowed, RawRun
from corepl.runtime.jobs import Tempering

ITERATIONS = 1000
# Without particles to simulate, a draw costs one pass over the data.
_EXACT_ITERATIONS = 20_000
# Each filter gives equally many samples, and together about this many.
_SAMPLES = 50_000
_FEWEST_PARTICLES = 100
_CHAINS, _EXACT_CHAINS, _CHAINS_PER_PARAMETER = 48, 200, 6
_LEAST_SEARCHES, _MOST_SEARCHES = 2, 5


def samples_per_filter(filters: int, particles: int) -> int:
    return max(1, min(particles, -(-_SAMPLES // filters)))


def _nested_run(workers: Workers) -> RawRun:
    parameters, settings = int(probe(workers)[0]["length"].max()), workers.settings
    particles = settings.particles if workers.has_filter_inside else 0
    count = settings.iterations or (
        ITERATIONS if particles or not parameters else _EXACT_ITERATIONS
    )

    def fraction(divisor: int) -> int:
        return min(particles, max(_FEWEST_PARTICLES, particles // divisor))

    chains = max(_CHAINS if particles else _EXACT_CHAINS, _CHAINS_PER_PARAMETER * parameters)
    # A run that dies may stop before its last parameter.
    job = Tempering(0, chains, 4, 1.0 if particles else 2.0, fraction(16), 0, 4 * parameters + 64)
    laws: list[Law] = []
    overflows = []
    searches, trial = 0, max(count // 5, 200)
    while parameters and searches < _MOST_SEARCHES:
        pilot, searches = (
            with_whole_traces(workers, replace(job, run=workers.new_run())),
            searches + 1,
        )
        overflows.append(pilot.run.overflowed)
        if law := fitted_to(workers, pilot, trial, fraction(8)).law:
            laws.append(law)
        if len(laws) >= _LEAST_SEARCHES:
            test = ImportanceSampler(workers, laws)
            test.draw(trial, fraction(8), kept=0)
            if test.unseen().by_all <= MOST_UNSEEN:
                break
            job = replace(job, chains=2 * job.chains)
    sampler = ImportanceSampler(workers, laws)
    run = sampler.draw(count, particles, samples_per_filter(count, particles)).as_run()
    run.overflowed = Overflowed.total([run.overflowed, *overflows])
    run.diagnostics |= {
        "parameters": parameters,
        "adaptation_rounds": searches,
        "uncovered": sampler.unseen().by_all if laws else 0.0,
    }
    return run


def run_nested(workers: Workers, runs: int) -> list[RawRun]:
    return [_nested_run(workers) for _ in range(runs)]

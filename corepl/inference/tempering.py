"""Tempered SMC: a pilot makes a schedule, and independent replicas follow it."""

import math
from dataclasses import replace

import numpy as np

from corepl.core.abi import Kind
from corepl.inference.workers import Workers
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Batch, Done, Tempering
from corepl.runtime.tables import Table, blank_traces, with_room

EFFORT = 2.0  # renewals of each chain's state at a stage
SAMPLES_PER_CHAIN = 4
MOST_FOR_WALKS = 30  # coordinates; with more, chains follow the gradient
# With a filter inside.
FIRST_PARTICLES, MOST_PARTICLES = 64, 100_000
_PILOT_NOISE = 2.5  # the sd of a log-likelihood above which a pilot's chains stick
_NOISE_POINTS, _NOISE_REPEATS = 12, 4
_PROBES = 32
_STEP_COST, _CHOICE_COST = 1500, 100  # what a sampler adds to a run, as so many statements


def keyed(traces: Table, random: np.random.Generator) -> Table:
    """Gives each trace a random stream of its own."""
    traces["key"] = random.integers(1, 2**63, len(traces))
    return traces


def probe(workers: Workers) -> tuple[Table, float]:
    """A few runs from the prior, less their choices, and about how many statements one costs.

    No filter is run.
    """
    traces = keyed(blank_traces(_PROBES, 0), workers.new_generator())
    done = workers.do(Batch(traces, np.full(_PROBES, math.inf), int(workers.has_filter_inside), 0))
    assert done.traces is not None
    length = float(done.traces["length"].mean())
    return done.traces, done.statements / _PROBES + _STEP_COST + _CHOICE_COST * length


def count_coordinates(workers: Workers) -> int:
    """How many real choices every run makes, or 0 if those are not most of its choices."""
    traces = probe(workers)[0]
    longest = with_room(traces[[traces["length"].argmax()]], length := int(traces["length"].max()))
    longest["length"] = 0  # its key makes the same run again
    again = workers.do(Batch(longest, np.full(1, math.inf), 0, 0)).traces
    assert again is not None
    count = int((again["choices"]["kind"] == Kind.ALIGNED).sum())
    return count if 2 * count > length else 0


def uses_gradient(workers: Workers) -> bool:
    return bool(workers.image.sizes["hasGradient"]) and count_coordinates(workers) > MOST_FOR_WALKS


def evaluated(workers: Workers, traces: Table, particles: int) -> Table:
    """Copies of traces, run again with fresh streams."""
    fresh = keyed(traces.copy(), workers.new_generator())
    done = workers.evaluate(Batch(fresh, np.full(len(fresh), -math.inf), particles, kept=0))
    assert done.traces is not None
    return done.traces


def particles_for_noise(workers: Workers, traces: Table, particles: int, wanted: float) -> int:
    """The particles at which a filter's log-likelihood has this sd, at typical parameters."""
    points = traces[np.linspace(0, len(traces) - 1, _NOISE_POINTS).astype(int)]
    while True:
        logs = evaluated(workers, np.repeat(points, _NOISE_REPEATS), particles)["logWeight"]
        logs = logs.reshape(_NOISE_POINTS, _NOISE_REPEATS)
        # A filter that dies, or nearly, is as bad as one that is merely very low.
        with np.errstate(invalid="ignore"):
            gaps = np.fmax(logs - logs.max(axis=1, keepdims=True), -8.0)
        variances = np.where(np.isinf(logs).all(axis=1), 16.0, gaps.var(axis=1, ddof=1))
        needed = math.ceil(particles * float(variances.mean()) / wanted**2)
        # The variance falls as the particles grow only once it is small.
        if needed <= 3 * particles or particles >= MOST_PARTICLES:
            return min(max(needed, 1), MOST_PARTICLES)
        particles = min(needed, 8 * particles, MOST_PARTICLES)


def with_whole_traces(workers: Workers, job: Tempering) -> Done:
    """Does a job, and does it again with more room if its traces turn out not to fit."""
    done = workers.do(job)
    if done.traces is not None and (longest := int(done.traces["length"].max())) > job.trace_room:
        return workers.do(replace(job, trace_room=longest))
    return done


def first_pilot(workers: Workers, chains: int, trace_room: int) -> tuple[Done, int]:
    """A small pilot with a filter inside, and the particles that hold its noise to an sd of 1."""
    particles = FIRST_PARTICLES
    while True:
        job = Tempering(workers.new_run(), chains, 2, 1.0, particles, 0, max(trace_room, 1))
        pilot = with_whole_traces(workers, job)
        assert pilot.traces is not None
        if pilot.run.log_z == -math.inf:
            if particles >= MOST_PARTICLES // 16:
                return pilot, particles
            particles *= 16
            continue
        needed = particles_for_noise(workers, pilot.traces, particles, 1.0)
        if needed <= particles * _PILOT_NOISE**2 * 4:
            return pilot, needed
        particles = math.ceil(needed / _PILOT_NOISE**2)


def replicas(workers: Workers, pilot: Tempering, done: Done, count: int) -> list[Done]:
    """Independent runs that follow a pilot's schedule."""
    jobs = [replace(pilot, run=workers.new_run(), schedule=done.schedule) for _ in range(count)]
    return workers.do_all(jobs)


def run_tempered(workers: Workers, runs: int) -> list[RawRun]:
    chains, particles, effort = workers.settings.particles, 0, EFFORT
    if workers.has_filter_inside:
        room = int(probe(workers)[0]["length"].max())
        particles, effort = first_pilot(workers, min(chains, 64), 4 * room)[1], EFFORT / 2
    job = Tempering(workers.new_run(), chains, SAMPLES_PER_CHAIN, effort, particles)
    job = replace(job, uses_gradient=uses_gradient(workers))
    pilot = workers.do(job)
    if pilot.schedule is None:
        return [pilot.run]
    return [done.run for done in replicas(workers, job, pilot, runs)]

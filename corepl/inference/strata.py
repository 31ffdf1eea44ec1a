"""Searches each stratum of the prior: the runs that make just so many draws at each site.

Early in tempering, runs with fewer parameters win, as each vague one costs more than it yet gains.
The way back may need several new draws to be right at once, so every pilot from the whole prior
loses the same strata. A pilot that is confined to one cannot.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corepl.inference.importance import ess_of, log_mean
from corepl.inference.searches import LONGEST_FITTED, Fitted, fitted_to, lacks, merged
from corepl.inference.tempering import keyed
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Batch, Done, Tempering
from corepl.runtime.tables import Table, blank_traces, with_room

_RUNS_OF_A_LENGTH, _MOST_LENGTHS = 256, 40  # that are examined
_ENOUGH_ESS = 10  # for a stratum to be weighed by its runs from the prior
_PATIENCE = 4  # how many strata beyond the best so far are tried
_MOST_PILOTS = 12
_WORTH_A_LAW = 8.0  # how far in log Z a pilot, which often falls short, may lie below the best


class Stratum(NamedTuple):
    """Living runs from the prior, and the log of its chance of such a run."""

    traces: Table
    log_share: float


def _run(workers: Workers, traces: Table) -> Table:
    done = workers.evaluate(Batch(traces, np.full(len(traces), -math.inf), 0, kept=0))
    assert done.traces is not None
    return done.traces


def prior_strata(workers: Workers, count: int) -> list[Stratum]:
    """The strata that so many runs from the prior reach, shortest first."""
    runs = _run(workers, keyed(blank_traces(count, 0), workers.new_generator()))
    runs = runs[(runs["logWeight"] > -math.inf) & (runs["length"] <= LONGEST_FITTED)]
    strata = []
    for length in np.unique(runs["length"])[:_MOST_LENGTHS].tolist():
        own = runs[runs["length"] == length]
        traces = with_room(own[:_RUNS_OF_A_LENGTH], length)
        traces["length"] = 0  # their keys make the same runs again
        traces = _run(workers, traces)
        sites = np.sort(traces["choices"]["site"], axis=1)
        owners = np.unique(sites, axis=0, return_inverse=True)[1].ravel()
        for owner in range(owners.max() + 1):
            share = float(np.mean(owners == owner)) * len(own) / count
            strata.append(Stratum(traces[owners == owner], math.log(share)))
    return strata


def _pilots(workers: Workers, strata: list[Stratum], job: Tempering) -> list[tuple[float, Done]]:
    """A pilot, and its part of log Z, for each stratum that needs one. The best comes first."""
    pilots: list[tuple[float, Done]] = []
    best, best_length = -math.inf, 0
    lengths = sorted({int(stratum.traces["length"][0]) for stratum in strata})
    for traces, log_share in strata:
        rank = lengths.index(int(traces["length"][0]))
        if rank > best_length + _PATIENCE or len(pilots) == _MOST_PILOTS:
            break
        if ess_of(traces["logWeight"]) >= min(_ENOUGH_ESS, len(traces) / 2 + 1):
            log_z = log_share + log_mean(traces["logWeight"])
        else:
            starts, room = np.resize(traces, job.chains), max(lengths[rank], 1)
            own = replace(job, run=workers.new_run(), starts=starts, trace_room=room, kept=0)
            pilot = workers.do(own)
            log_z = log_share + (pilot.run.log_z or 0.0)
            pilots.append((log_z, pilot))
        if log_z > best:
            best, best_length = log_z, rank
    return sorted(pilots, key=lambda each: -each[0])


def with_strata(
    workers: Workers, strata: list[Stratum], fit: Fitted, job: Tempering, count: int
) -> Fitted:
    """A fit, with what pilots like `job` in the strata add to it."""
    pilots, log_zs = _pilots(workers, strata, job), dict[int, float]()
    for log_z, pilot in pilots:
        assert pilot.traces is not None
        length = int(pilot.traces["length"][0])
        log_zs[length] = float(np.logaddexp(log_zs.get(length, -math.inf), log_z))
        if log_z > max(pilots[0][0], fit.log_z) - _WORTH_A_LAW and lacks(fit, pilot.traces):
            fit = merged(fit, fitted_to(workers, pilot, count, 0))
    return fit._replace(by_length=log_zs)

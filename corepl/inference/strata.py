"""Searches each stratum of the prior with a pilot that cannot leave it.

Early in tempering the simplest sub-model wins, as each vague parameter costs more than it yet
gains. The way back may need several draws to be right at once, so all other pilots lose the same.

A *stratum* is the runs that make just so many draws at each site, and agree on the *switches*:
the discrete draws of few values that a run makes at most once.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corepl.core.abi import Kind
from corepl.inference.importance import ess_of, log_mean
from corepl.inference.searches import LONGEST_FITTED, Fitted, fitted_to, lacks, merged
from corepl.inference.tempering import keyed
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Batch, Done, Tempering
from corepl.runtime.tables import Table, blank_traces, room_of, with_room

_RUNS_OF_A_LENGTH = 256  # that are examined
_MOST_STRATA, _MOST_POSITIONS = 36, 12  # the latter of a switch
_ENOUGH_ESS = 10  # for a stratum to be weighed by its runs from the prior
_UNBOUNDED = 4  # so many pilots run before their highest weight is taken for a bound
_NEGLIGIBLE = 4.0  # how far in log Z a bound must lie below the best stratum
_WORTH_A_LAW = 8.0  # how far a pilot, which often falls short, may lie below it


class Stratum(NamedTuple):
    """Living runs of one length from the prior, and the log of its chance of such a run."""

    traces: Table
    log_share: float
    switches: tuple[int, ...] = ()

    def split(self, switches: tuple[int, ...]) -> "list[Stratum]":
        """Its parts, by their sites and their values at these."""
        choices = self.traces["choices"]
        values = np.where(np.isin(choices["site"], switches), choices["word"], 0)
        order = np.argsort(choices["site"], axis=1)
        keys = np.hstack([np.take_along_axis(key, order, 1) for key in (choices["site"], values)])
        owners = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        parts = (owners == owner for owner in range(owners.max() + 1))
        return [
            Stratum(self.traces[rows], self.log_share + math.log(rows.mean()), switches)
            for rows in parts
        ]


class _Pilot(NamedTuple):
    done: Done
    log_z: float  # its stratum's part of the whole
    is_hidden: bool  # whether its typical sample weighs more than any of the runs from the prior


def _run(workers: Workers, traces: Table) -> Table:
    done = workers.evaluate(Batch(traces, np.full(len(traces), -math.inf), 0, kept=0))
    assert done.traces is not None
    return done.traces


def _by_length(workers: Workers, count: int) -> list[Stratum]:
    """So many runs from the prior, sorted into their commonest lengths."""
    runs = _run(workers, keyed(blank_traces(count, 0), workers.new_generator()))
    runs = runs[(runs["logWeight"] > -math.inf) & (runs["length"] <= LONGEST_FITTED)]
    lengths, counts = np.unique(runs["length"], return_counts=True)
    strata = []
    for index in np.argsort(-counts, kind="stable")[:_MOST_STRATA].tolist():
        length = int(lengths[index])
        traces = with_room(runs[runs["length"] == length][:_RUNS_OF_A_LENGTH], length)
        traces["length"] = 0  # their keys make the same runs again
        strata.append(Stratum(_run(workers, traces), math.log(counts[index] / count)))
    return strata


def _switches_of(strata: list[Stratum]) -> list[int]:
    positions: dict[int, set[int]] = {}
    repeated: set[int] = set()
    for stratum in strata:
        choices = stratum.traces["choices"]
        sites = np.sort(choices["site"], axis=1)
        repeated.update(np.unique(sites[:, 1:][sites[:, 1:] == sites[:, :-1]]).tolist())
        discrete = choices[np.isin(choices["kind"], (Kind.LABEL, Kind.COUNT))]
        for site in set(np.unique(discrete["site"]).tolist()) - repeated:
            positions.setdefault(site, set()).update(discrete["word"][discrete["site"] == site])
    return sorted(
        site
        for site, seen in positions.items()
        if site not in repeated and 1 < len(seen) <= _MOST_POSITIONS
    )


def prior_strata(workers: Workers, count: int) -> list[Stratum]:
    """The strata that so many runs reach. Where they are too many, some are taken together."""
    strata = coarsest = _by_length(workers, count)
    switches = _switches_of(coarsest)
    for used in range(len(switches) + 1):
        finer = [part for whole in coarsest for part in whole.split(tuple(switches[:used]))]
        if len(finer) > _MOST_STRATA:
            break
        strata = finer
    return strata


def _pilots(workers: Workers, strata: list[Stratum], job: Tempering) -> list[_Pilot]:
    """A pilot for each stratum that needs one. The best comes first.

    The longest go first, since the weights that they reach are likely to bound all others.
    """
    pilots: list[_Pilot] = []
    best = max(each.log_share + log_mean(each.traces["logWeight"]) for each in strata)
    highest = max(float(each.traces["logWeight"].max()) for each in strata)
    for traces, log_share, switches in sorted(strata, key=lambda each: -room_of(each.traces)):
        is_weighed = ess_of(traces["logWeight"]) >= min(_ENOUGH_ESS, len(traces) / 2 + 1)
        # Its runs have missed about this much of the prior, at most.
        bound = log_share - math.log(len(traces)) + highest
        if is_weighed or (len(pilots) >= _UNBOUNDED and bound < best - _NEGLIGIBLE):
            continue
        own = replace(job, run=workers.new_run(), trace_room=max(room_of(traces), 1), kept=0)
        pilot = workers.do(replace(own, starts=np.resize(traces, job.chains), switches=switches))
        assert pilot.traces is not None
        if pilot.schedule is not None:
            log_z, reached = log_share + (pilot.run.log_z or 0.0), pilot.traces["logWeight"]
            pilots.append(_Pilot(pilot, log_z, np.median(reached) > traces["logWeight"].max()))
            best, highest = max(best, log_z), max(highest, reached.max())
    return sorted(pilots, key=lambda each: -each.log_z)


def with_strata(
    workers: Workers, strata: list[Stratum], fit: Fitted, job: Tempering, count: int
) -> Fitted:
    """A fit, with what pilots like `job` in the strata add to it."""
    pilots, log_zs = _pilots(workers, strata, job), dict[int, float]()
    for pilot, log_z, is_hidden in pilots:
        assert pilot.traces is not None
        length = int(pilot.traces["length"][0])
        log_zs[length] = float(np.logaddexp(log_zs.get(length, -math.inf), log_z))
        matters = log_z > max(pilots[0].log_z, fit.log_z) - _WORTH_A_LAW
        if matters and is_hidden and lacks(fit, pilot.traces):
            fit = merged(fit, fitted_to(workers, pilot, count, 0))
    return fit._replace(by_length=log_zs)

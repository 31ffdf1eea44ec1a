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
from corepl.runtime.tables import Table, blank_traces, room_of, row_hashes, with_room

_CHOICES_OF_A_LENGTH = 2**18  # in the runs that are sorted
_RUNS_OF_A_STRATUM = 256  # that are kept
_MOST_STRATA, _MOST_PARTITIONS = 36, 3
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
        """Its commonest parts, by their sites and their values at these."""
        choices = self.traces["choices"]
        values = np.where(np.isin(choices["site"], switches), choices["word"], 0)
        order = np.argsort(choices["site"], axis=1)
        keys = np.hstack([np.take_along_axis(key, order, 1) for key in (choices["site"], values)])
        hashes = row_hashes(keys)
        kinds, counts = np.unique(hashes, return_counts=True)
        # One more than the most is enough to show that they are too many.
        commonest = kinds[np.argsort(-counts, kind="stable")[: _MOST_STRATA + 1]]
        parts = (hashes == each for each in commonest)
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
        most = _CHOICES_OF_A_LENGTH // max(length, 1)
        traces = with_room(runs[runs["length"] == length][:most], length)
        traces["length"] = 0  # their keys make the same runs again
        strata.append(Stratum(_run(workers, traces), math.log(counts[index] / count)))
    return strata


def _switches_of(strata: list[Stratum]) -> list[int]:
    """Their sites. Those with the fewest values come first."""
    positions: dict[int, set[int]] = {}
    repeated: set[int] = set()
    for stratum in strata:
        choices = stratum.traces["choices"]
        sites = np.sort(choices["site"], axis=1)
        repeated.update(np.unique(sites[:, 1:][sites[:, 1:] == sites[:, :-1]]).tolist())
        discrete = choices[np.isin(choices["kind"], (Kind.LABEL, Kind.COUNT))]
        for site in set(np.unique(discrete["site"]).tolist()) - repeated:
            seen = np.unique(discrete["word"][discrete["site"] == site])
            positions.setdefault(site, set()).update(seen.tolist())
    few = [site for site, seen in positions.items() if 1 < len(seen) <= _MOST_STRATA]
    return sorted(set(few) - repeated, key=lambda site: (len(positions[site]), site))


def _refined(strata: list[Stratum], site: int | None = None) -> list[Stratum]:
    switches = strata[0].switches + (() if site is None else (site,))
    return [part for whole in strata for part in whole.split(switches)]


def prior_partitions(workers: Workers, count: int) -> list[list[Stratum]]:
    """Some ways to sort so many runs into two or more strata.

    A switch that would make too many strata in each partition so far starts a new one, which
    keeps only its commonest.
    """
    coarsest = _by_length(workers, count)
    if not coarsest:
        return []
    by_sites = _refined(coarsest)
    partitions = [by_sites if len(by_sites) <= _MOST_STRATA else coarsest]
    for site in _switches_of(coarsest):
        workers.check_the_time()
        for index, strata in enumerate(partitions):
            if len(finer := _refined(strata, site)) <= _MOST_STRATA:
                partitions[index] = finer
                break
        else:
            if len(partitions) == _MOST_PARTITIONS:
                break
            finer = sorted(_refined(by_sites, site), key=lambda each: -each.log_share)
            partitions.append(finer[:_MOST_STRATA])
    return [
        [each._replace(traces=each.traces[:_RUNS_OF_A_STRATUM]) for each in strata]
        for strata in partitions
        if len(strata) > 1
    ]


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
    workers: Workers, partitions: list[list[Stratum]], fit: Fitted, job: Tempering, count: int
) -> Fitted:
    """A fit, with what pilots like `job` in the strata add to it."""
    by_length = dict[int, float]()
    for strata in partitions:
        pilots, log_zs = _pilots(workers, strata, job), dict[int, float]()
        for pilot, log_z, is_hidden in pilots:
            assert pilot.traces is not None
            length = int(pilot.traces["length"][0])
            log_zs[length] = float(np.logaddexp(log_zs.get(length, -math.inf), log_z))
            margin = _WORTH_A_LAW if is_hidden else _NEGLIGIBLE
            if log_z > max(pilots[0].log_z, fit.log_z) - margin and lacks(fit, pilot.traces):
                fit = merged(fit, fitted_to(workers, pilot, count, 0))
        # Each partition weighs the same runs, and loses those that it does not set apart.
        by_length |= {n: max(log_z, by_length.get(n, -math.inf)) for n, log_z in log_zs.items()}
    return fit._replace(by_length=by_length)

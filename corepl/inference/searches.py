"""A search of the posterior: a tempered pilot from the prior, and a law fitted to what it found.

Searches are independent, so what one finds and another misses shows what all may have missed.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.inference.importance import Draws, ImportanceSampler, ess_of, log_mean, normalised
from corepl.inference.laws import Law, fitted_law
from corepl.inference.mixtures import Floats
from corepl.inference.regrowing import Mode, log_densities, regrown_modes
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Done, Schedule, Tempering
from corepl.runtime.tables import Table, joined, room_of, with_room

LONGEST_FITTED = 200  # choices; importance sampling is of no use on longer traces
_REFITS, _GOOD_EFFICIENCY, _LEAST_PROGRESS = 6, 0.3, 1.15
_DRAWS_TO_SEARCH, _MOST_DRAWS = 30, 20_000  # a round of draws is so much cheaper, and at most this
_POINTS_PER_COORDINATE, _TRUST_IN_SHARES, _SEEDS_SHARE = 6, 0.75, 0.05
_CHAINS, _SAMPLES = 48, 16  # that mend a law which its own draws do not improve
_PILOT_SHARE = 0.1  # of the fit at least, beside regrown modes
_LACKING, _FEW = 6.0, 0.02  # a log-weight beyond log Z, and a share of samples
_NEGLIGIBLE, _AHEAD = 8.0, 0.5  # differences in log Z


class Seeds(NamedTuple):
    """Weighted traces. Those of one group are known to lie in one mode."""

    traces: Table
    weights: Floats
    groups: NDArray[np.intp] | None = None


class Fitted(NamedTuple):
    law: Law | None
    efficiency: float = 0.0  # the ESS of a draw from it
    log_z: float = -math.inf  # by its last draws
    is_helped: bool = False  # whether it owes its modes to more than the pilot from the prior
    by_length: Mapping[int, float] = {}  # the parts of log Z, by the pilots of `strata.py`


def _seeds_of(traces: Table, modes: list[Mode]) -> Seeds:
    """A pilot's samples, and those of the modes that were regrown from them."""
    if not modes:
        return Seeds(traces, np.full(len(traces), 1 / len(traces)))
    groups = [*modes, Mode(traces, float(log_densities(traces).mean()))]
    # A mean density is only a rough guide to a mode's mass, so it counts by its root.
    shares = normalised(0.5 * np.array([group.log_density for group in groups]))
    shares[-1] = max(shares[-1], _PILOT_SHARE)
    sizes = [len(group.traces) for group in groups]
    return Seeds(
        joined([group.traces for group in groups]),
        np.repeat(shares / shares.sum() / sizes, sizes),
        np.repeat(np.arange(len(groups)), sizes),
    )


def _clipped(weights: Floats, most_at_the_top: int) -> Floats:
    """Weights of which so many of the largest are made equal."""
    return weights.clip(max=float(np.sort(weights)[-min(len(weights), most_at_the_top)]))


def _refitted(law: Law, seeds: Table, draws: Draws, random: np.random.Generator) -> Law | None:
    """A law fitted to weighted draws. Its seeds keep a share, so that no mode is forgotten."""
    weights = normalised(draws.log_weights)
    is_usable = (weights > 0) & (draws.traces["length"] <= room_of(draws.traces))
    if not is_usable.any():
        return law
    traces, weights = draws.traces[is_usable], weights[is_usable]
    # A few huge weights show where the law is thin, but must not become all of it.
    weights = _clipped(weights, math.isqrt(len(weights)) // 4 + 1)
    groups, least = law.components_of(traces), _POINTS_PER_COORDINATE * law.width
    for group in np.unique(groups).tolist():
        own = weights[groups == group]
        flatter = _clipped(own, min(max(least, math.isqrt(len(own))), len(own) // 4 + 1))
        weights[groups == group] = flatter / flatter.max()
        # Small modes get more than their due, as they need draws to be fitted by.
        weights[groups == group] *= own.sum() ** _TRUST_IN_SHARES / weights[groups == group].sum()
    matters = weights > 1e-6 * weights.max()
    own = np.full(len(seeds), _SEEDS_SHARE / len(seeds))
    return fitted_law(
        joined([seeds, traces[matters]]),
        np.append(own, weights[matters] / weights.sum()),
        np.append(law.components_of(seeds), groups[matters]),
        random,
    )


def _moved(workers: Workers, draws: Draws, schedule: Schedule) -> Table:
    """Samples of chains that start at draws chosen by weight, and so where the law is thin."""
    is_whole = draws.traces["length"] <= room_of(draws.traces)
    weights = normalised(np.where(is_whole, draws.log_weights, -1e300))
    starts = draws.traces[workers.new_generator().choice(len(weights), _CHAINS, p=weights)]
    job = Tempering(workers.new_run(), _CHAINS, _SAMPLES, kept=0, trace_room=room_of(starts))
    done = workers.do(replace(job, schedule=schedule, starts=starts))
    assert done.traces is not None
    return done.traces


def fitted_to(
    workers: Workers, pilot: Done, count: int, particles: int, regrows: bool = False
) -> Fitted:
    """The law of a pilot's samples, improved by rounds of `count` draws with these particles."""
    if pilot.traces is None or pilot.schedule is None:
        return Fitted(None)
    lengths, room, random = pilot.traces["length"], room_of(pilot.traces), workers.new_generator()
    if np.median(lengths) > min(room, LONGEST_FITTED):
        return Fitted(None)
    before, traces = workers.passes, with_room(pilot.traces, min(room, int(lengths.max())))
    modes = regrown_modes(workers, traces, pilot.schedule) if regrows else []
    if not particles:
        spent = pilot.passes * (len(traces) < count) + workers.passes - before
        count = min(max(count, spent // _DRAWS_TO_SEARCH), _MOST_DRAWS)
    seeds = _seeds_of(traces, modes)
    law, progress = fitted_law(*seeds, random), []
    enough = _GOOD_EFFICIENCY / (2 if particles else 1)
    may_move = not modes and not particles
    while law is not None:
        draws = ImportanceSampler(workers, [law]).draw(count, particles, kept=0)
        if not (efficiency := ess_of(draws.log_weights) / count):
            break
        # Without its largest weights, the ESS is steady enough to show a trend.
        progress.append(ess_of(_clipped(draws.log_weights, count // 100 + 1)))
        is_stuck = len(progress) > 1 and progress[-1] < _LEAST_PROGRESS * progress[-2]
        if efficiency >= enough or len(progress) > _REFITS or (is_stuck and not may_move):
            return Fitted(law, efficiency, log_mean(draws.log_weights), bool(modes))
        if is_stuck:
            moved = _moved(workers, draws, pilot.schedule)
            weights = np.append(seeds.weights / 4, np.full(len(moved), 1 / len(moved)))
            seeds, progress, may_move = Seeds(joined([seeds.traces, moved]), weights), [], False
            law = fitted_law(*seeds, random)
        else:
            law = _refitted(law, seeds.traces, draws, random)
    return Fitted(None)


def lacks(fit: Fitted, traces: Table) -> bool:
    """Whether some of these samples have far more posterior than a law gives them."""
    if fit.law is None:
        return True
    with np.errstate(all="ignore"):
        densities = fit.law.log_density(traces, np.zeros(traces["choices"].shape))
        return bool(np.mean(log_densities(traces) - densities > fit.log_z + _LACKING) > _FEW)


def merged(fit: Fitted, other: Fitted) -> Fitted:
    """A fit, with what the fit to another kind of pilot adds to it."""
    if other.law is None or other.log_z < fit.log_z - _NEGLIGIBLE:
        return fit
    if fit.law is None or fit.log_z < other.log_z - _NEGLIGIBLE:
        return other._replace(is_helped=True)
    # Each law's own Z is about that of its modes.
    share = float(normalised(np.array([fit.log_z, other.log_z]))[1].clip(0.1, 0.9))
    best = other._replace(is_helped=True) if other.log_z > fit.log_z + _AHEAD else fit
    return best._replace(law=fit.law.mixed_with(other.law, share))

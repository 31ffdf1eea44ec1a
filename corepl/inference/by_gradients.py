"""The approach of `auto` for a smooth posterior in many dimensions.

Short chains of NUTS descend from the prior. If all that matter end in one mode, a geometry is
fitted there. Each replica then anneals from that geometry's Gaussian, which gives it an unbiased Z,
and goes on as a chain. It ends by annealing back, which gives an unbiased 1 / Z as a check.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from corepl.inference.importance import log_mean
from corepl.inference.mixtures import Floats
from corepl.inference.tempering import probe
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
from corepl.results.diagnostics import MOST_UNSEEN
from corepl.results.verdict import Outcome
from corepl.runtime.gradient_jobs import Nuts
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Done

_SCOUT_WINDOW, _SCOUT_STEPS, _REDRAWS = 42, 16, 40
_FEWEST_SCOUTS, _USUAL_SCOUTS, _MOST_SCOUTS = 6, 32, 256
_SCOUTING = 5e9  # statements
_FIRST_WINDOW, _LONGEST_WINDOW, _PILOT_STEPS = Nuts.longest_window, 4200, 200
_MOST_KEPT = 1_000_000  # choices, in the traces of one chain
_APART = 2.0  # sds of one mode, between all its samples and all those of another
_NEGLIGIBLE = 10.0  # in log Z
_ANNEALED, _WEIGHED = 6, 24  # samples of a replica, and of a pilot
_WANTED_VARIANCE, _FIRST_LEVELS, _LEVELS_PER_WINDOW_STEP = 0.5, 8, 40
_BELIEVED_SPREAD, _WIDEST_GAP, _MOST_DIVERGENT = 0.6, 0.5, 0.1
_MANNER = "annealing from a fitted Gaussian"


def _values(chain: Done) -> Floats:
    assert chain.traces is not None
    return np.ascontiguousarray(chain.traces["choices"]["word"]).view(np.float64)


def _height(chain: Done) -> float:
    assert chain.traces is not None
    return float(np.median(chain.traces["logWeight"]))


def _is_apart(chain: Done, main: Done) -> bool:
    own, usual = _values(chain), _values(main)
    gaps = np.maximum(own.min(axis=0) - usual.max(axis=0), usual.min(axis=0) - own.max(axis=0))
    return bool((gaps > _APART * usual.std(axis=0)).any())


def _log_weights(chain: Done) -> Floats:
    assert chain.numbers is not None
    return chain.numbers[:-1]


def _variance(chain: Done) -> float:
    """Of the annealed log-weights, among the living."""
    living = _log_weights(chain)[_log_weights(chain) > -math.inf]
    return float(living.var(ddof=1)) if len(living) > 2 else math.inf


def _as_replica(chain: Done) -> RawRun:
    assert chain.numbers is not None
    chain.run.log_z = log_mean(_log_weights(chain))
    chain.run.diagnostics["log_z_back"] = float(chain.numbers[-1])
    if chain.run.log_z == -math.inf:
        chain.run.log_weights.fill(-math.inf)
    return chain.run


def _doubt(runs: list[RawRun]) -> Outcome | None:
    divergent = sum(len(run.divergences) for run in runs) / sum(len(run.words) for run in runs)
    if spread(runs) > _BELIEVED_SPREAD or divergent > _MOST_DIVERGENT:
        return Outcome.SCATTERED
    from_below = log_mean(np.array([run.log_z for run in runs]))
    from_above = -log_mean(-np.array([run.diagnostics["log_z_back"] for run in runs]))
    return Outcome.CONTRADICTED if from_above > from_below + _WIDEST_GAP else None


class _Explorer:
    def __init__(self, workers: Workers, demands: Demands) -> None:
        self._workers, self._demands = workers, demands
        self._size = int(probe(workers)[0]["length"].max())
        self._scouts: list[Done] = []
        self._window, self._levels = _FIRST_WINDOW, _FIRST_LEVELS

    def _job(self, steps: int, after: Done | None = None) -> Nuts:
        """A chain that gives back its traces, and goes on from another's last if it is given."""
        steps = max(_SCOUT_STEPS, min(steps, _MOST_KEPT // self._size))
        start = None if after is None or after.traces is None else after.traces[-1:]
        return Nuts(self._workers.new_run(), steps, trace_room=self._size, start=start)

    def _scout(self, count: int) -> None:
        def scout(is_flattened: bool) -> Nuts:
            job = replace(self._job(_SCOUT_STEPS), longest_window=_SCOUT_WINDOW, kept=0)
            return replace(job, descents=1, is_flattened=is_flattened, redraws=_REDRAWS)

        jobs = [scout(index % 3 == 1) for index in range(count)]
        self._scouts += [done for done in self._workers.do_all(jobs) if done.geometry]

    def _annealed(self, chain: Done, steps: int = _SCOUT_STEPS) -> Done:
        job = replace(self._job(steps, chain), geometry=chain.geometry)
        return self._workers.do(replace(job, annealed=_WEIGHED, levels=self._levels))

    def _fitted(self, start: Done) -> Generator[Offer, None, tuple[Done, Done]]:
        """A chain with a full warm-up, and samples annealed to it through enough levels."""
        job = replace(self._job(_PILOT_STEPS, start), longest_window=self._window)
        main, most = self._workers.do(job), _LEVELS_PER_WINDOW_STEP * self._window
        self._levels = max(_FIRST_LEVELS, self._levels // 4)
        while True:
            annealed = self._annealed(main)
            excess, before = _variance(annealed) / _WANTED_VARIANCE, self._levels
            self._levels = min(math.ceil(before * min(max(excess, 1), 6)), most)
            if excess < 2.5 or before == most:
                return main, annealed
            if self._is_crowded(main):  # so tempering should have the next turn
                cost = annealed.passes * (1 + len(self._scouts)) * excess
                yield Offer(self._pilot(annealed), cost, Promise.POOR)

    def _is_crowded(self, main: Done) -> bool:
        """Whether most scouts ended in other modes that are about as high."""
        assert main.traces is not None
        least = _height(main) - 3 * float(main.traces["logWeight"].std())
        others = [s for s in self._scouts if _height(s) > least and _is_apart(s, main)]
        return 2 * len(others) > len(self._scouts)

    def _pilot(self, annealed: Done) -> Trial:
        return Trial(self._workers, _WEIGHED, [_as_replica(annealed)], Outcome.UNCONFIRMED, _MANNER)

    def _rival(self, main: Done, log_z: float) -> tuple[Done | None, int]:
        """The highest other mode that may matter, and how many scouts ended outside the main."""
        others = sorted((s for s in self._scouts if _is_apart(s, main)), key=_height, reverse=True)
        weighed: list[Done] = []
        for scout in others:
            if all(_is_apart(scout, known) for known in weighed):
                weighed.append(found := self._annealed(scout, _PILOT_STEPS // 2))
                most = log_mean(_log_weights(found)) + min(_variance(found), 100)
                if _is_apart(found, main) and most > log_z - _NEGLIGIBLE:
                    return found, len(others)
        return None, len(others)

    def offers(self) -> Approach:
        workers = self._workers
        self._scout(2)
        if not self._scouts:
            return
        affordable = _SCOUTING / max(self._scouts[0].statements, 1)
        self._scout(int(np.clip(affordable, _FEWEST_SCOUTS, _USUAL_SCOUTS)) - 2)
        start = max(self._scouts, key=_height)
        while self._window <= _LONGEST_WINDOW:
            before = workers.passes
            main, annealed = yield from self._fitted(start)
            pilot = self._pilot(annealed)
            log_z, start = pilot.estimate.log_z, main
            rival, strays = self._rival(main, log_z)
            count = len(self._scouts)
            if rival and log_mean(_log_weights(rival)) > log_z + _NEGLIGIBLE:
                start = rival
            elif rival or count > _MOST_SCOUTS:
                yield Offer(pilot, math.inf, Promise.POOR)  # several modes are for tempering
                return
            elif (strays / count) ** count > MOST_UNSEEN:  # a better mode may be as hard to find
                yield Offer(pilot, workers.passes - before, Promise.FAIR)
                self._scout(count)
            else:
                trial = yield from self._replicas(main)
                promise = Promise.POOR if self._demands.rule_out(trial) else Promise.SURE
                yield Offer(trial, 2 * (workers.passes - before), promise)
                self._window *= 2

    def _replicas(self, main: Done) -> Generator[Offer, None, Trial]:
        """Adds runs for as long as their estimate can be believed, and gives the last trial."""
        workers, goal, before = self._workers, self._demands.goal, self._workers.passes
        per_step = max(Trial(workers, 0, [main.run], None).result.ess, 1) / len(main.run.words)
        steps = int(np.clip(goal.ess / (REPLICAS * min(per_step, 1)), _SCOUT_STEPS, 4000))
        job = replace(self._job(steps, main), steps=steps, trace_room=0, geometry=main.geometry)
        job = replace(job, annealed=_ANNEALED, levels=self._levels)
        runs: list[RawRun] = []
        count = 2 * REPLICAS
        while True:
            found = workers.do_all([replace(job, run=workers.new_run()) for _ in range(count)])
            runs = runs + list(map(_as_replica, found))
            trial = Trial(workers, steps, runs, _doubt(runs), _MANNER)
            if trial.doubt or self._demands.rule_out(trial):
                return trial
            factor = trial.shortfall(goal)[1]
            yield Offer(trial, (factor - 1) * (workers.passes - before), Promise.BELIEVED)
            count = runs_to_add(len(runs), factor)


def by_gradients(workers: Workers, demands: Demands) -> Approach:
    yield from _Explorer(workers, demands).offers()

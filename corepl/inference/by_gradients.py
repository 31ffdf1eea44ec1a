"""The approach of `auto` for a smooth posterior in many dimensions.

Short chains of NUTS, the *scouts*, descend from the prior, and a geometry is fitted to each mode
that matters. A replica picks a mode and anneals from its Gaussian, which gives an unbiased Z, and
goes on as a chain. It also anneals back from that chain, which gives an unbiased 1 / Z as a check.
"""

import math
from collections import Counter
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from corepl.inference.importance import log_mean, normalised
from corepl.inference.modes import Visit, clustered, nearest
from corepl.inference.tempering import MOST_FOR_WALKS, probe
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
from corepl.runtime.gradient_jobs import Nuts, with_scaled_steps
from corepl.runtime.image import RawRun

_SCOUT_WINDOW, _SCOUT_STEPS, _REDRAWS = 42, 16, 40
_FEWEST_SCOUTS, _USUAL_SCOUTS, _MOST_SCOUTS = 6, 32, 512
_SCOUTING = 5e9  # statements
_MOST_MODES, _SCOUTS_PER_MODE = 64, 5
_FIRST_WINDOW, _LONGEST_WINDOW, _PILOT_STEPS = Nuts.longest_window, 4200, 200
_WARM_UP_SHARE, _GRADIENT_PASSES = 0.15, 3
_MOST_KEPT = 1_000_000  # choices, in the traces of one chain
_NEGLIGIBLE, _ALIKE = 10.0, 3.0  # differences in log Z
_ANNEALED, _WEIGHED = 6, 24  # samples of a replica, and of a pilot
_RETURNS, _HIGHEST_RETURN = 3, 2.5
_WANTED_VARIANCE, _FIRST_LEVELS, _LEVELS_PER_WINDOW_STEP = 0.5, 8, 40
_BELIEVED_SPREAD, _WIDEST_GAP, _MOST_DIVERGENT = 0.6, 0.5, 0.1
_FEW_DIVERGENT, _CAUTION = 0.007, 0.5  # a share of steps, and a factor on their size

Shares = dict[Visit, float]  # the chance that a replica picks each mode


def _as_replica(chain: Visit, share: float = 1.0) -> RawRun:
    run = chain.done.run
    run.log_z = chain.log_z - math.log(share)
    for key in run.diagnostics.keys() & {"log_z_back", "highest_log_z_back"}:
        run.diagnostics[key] -= math.log(share)
    if run.log_z == -math.inf:
        run.log_weights.fill(-math.inf)
    return run


def _divergent(runs: list[RawRun]) -> float:
    return sum(len(run.divergences) for run in runs) / sum(len(run.words) for run in runs)


def _highest_return(log_z: float, sd: float) -> float:
    """A way back that gives more starts where annealed samples, of this sd, seldom go."""
    return log_z + _HIGHEST_RETURN + 4 * sd


def _doubt(runs: list[RawRun]) -> Outcome | None:
    if not spread(runs) <= _BELIEVED_SPREAD or _divergent(runs) > _MOST_DIVERGENT:
        return Outcome.SCATTERED
    from_below = log_mean(np.array([run.log_z for run in runs]))
    from_above = -log_mean(-np.array([run.diagnostics["log_z_back"] for run in runs]))
    highest = _highest_return(from_below, spread(runs) * math.sqrt(_ANNEALED))
    beyond = sum(run.diagnostics["highest_log_z_back"] > highest for run in runs)
    is_uncovered = beyond * 2 * REPLICAS > len(runs)
    return Outcome.CONTRADICTED if is_uncovered or from_above > from_below + _WIDEST_GAP else None


def _manner(modes: int) -> str:
    return f"annealing from {'a fitted Gaussian' if modes == 1 else f'{modes} fitted Gaussians'}"


class _Explorer:
    def __init__(self, workers: Workers, demands: Demands) -> None:
        self._workers, self._demands = workers, demands
        self._size = int(probe(workers)[0]["length"].max())
        self._scouts: list[Visit] = []
        self._fewest_levels, self._has_diverged = _FIRST_LEVELS, False
        self._window, self._levels = _FIRST_WINDOW, _FIRST_LEVELS

    def _visit(self, jobs: list[Nuts]) -> list[Visit]:
        return list(map(Visit, self._workers.do_all(jobs)))

    def _job(self, steps: int, after: Visit | None = None) -> Nuts:
        """A chain that gives back its traces, and goes on from another's last if it is given."""
        steps = max(_SCOUT_STEPS, min(steps, _MOST_KEPT // self._size))
        start = None if after is None else after.traces[-1:]
        return Nuts(self._workers.new_run(), steps, trace_room=self._size, start=start)

    def _warming(self, start: Visit) -> Nuts:
        return replace(self._job(_PILOT_STEPS, start), longest_window=self._window)

    def _annealing(self, chain: Visit, levels: int, steps: int = _SCOUT_STEPS) -> Nuts:
        job = replace(self._job(steps, chain), geometry=chain.done.geometry)
        return replace(job, annealed=_WEIGHED, levels=levels)

    def _scout(self, count: int, redraws: int = _REDRAWS) -> None:
        def scout(is_flattened: bool) -> Nuts:
            job = replace(self._job(_SCOUT_STEPS), longest_window=_SCOUT_WINDOW, kept=0)
            return replace(job, descents=1, is_flattened=is_flattened, redraws=redraws)

        found = self._visit([scout(index % 3 == 1) for index in range(count)])
        self._scouts += [visit for visit in found if visit.done.geometry]

    def _well_warmed(self, start: Visit) -> Visit:
        """The best of ever longer warm-ups, for as long as they are cheap beside the replicas."""
        chains, window = self._visit([self._warming(start)]), self._window
        while True:
            best, spent = min(chains, key=self._work_ahead), sum(c.done.passes for c in chains)
            if _WARM_UP_SHARE * self._work_ahead(best) < spent or window >= _LONGEST_WINDOW:
                return best
            window = 7 * window // 4
            chains += self._visit([replace(self._warming(best), longest_window=window)])

    def _work_ahead(self, chain: Visit) -> float:
        """About the passes that replicas like this chain would take, more if it diverges."""
        found = chain.done.run.diagnostics
        steps = 2 * self._demands.goal.ess / self._ess_per_step(chain)
        diverged = found.get("divergences", 0) / len(chain.traces)
        return steps * _GRADIENT_PASSES * found.get("leapfrogs", 0) * (1 + 20 * diverged)

    def _ess_per_step(self, chain: Visit) -> float:
        pilot = Trial(self._workers, 0, [chain.done.run], None).result
        return min(max(pilot.ess, 1) / len(chain.traces), 1) if pilot.effective_sizes else 1.0

    def _with_enough_levels(self, main: Visit) -> Visit:
        """Samples annealed to a chain, through about as many levels as replicas are to have."""
        most = _LEVELS_PER_WINDOW_STEP * self._window
        self._levels = max(self._fewest_levels, self._levels // 4)
        while True:
            (annealed,) = self._visit([self._annealing(main, self._levels)])
            excess, before = annealed.variance / _WANTED_VARIANCE, self._levels
            self._levels = min(math.ceil(before * min(max(excess, 1), 6)), most)
            if excess < 2.5 or before == most:
                return annealed

    def _rival(self, main: Visit, annealed: Visit) -> tuple[Visit | None, int]:
        """The highest other mode that may matter, and how many scouts ended outside the main."""
        others = [scout for scout in self._scouts if scout.is_apart_from(main)]
        weighed: list[Visit] = []
        for scout in sorted(others, key=lambda each: each.height, reverse=True):
            if all(scout.is_apart_from(known) for known in weighed):
                (found,) = self._visit([self._annealing(scout, self._levels, _PILOT_STEPS // 2)])
                weighed.append(found)
                if found.most_log_z > annealed.log_z - _NEGLIGIBLE and (
                    found.is_apart_from(main) or not self._is_covered(scout, annealed)
                ):
                    return found, len(others)
        return None, len(others)

    def _is_covered(self, scout: Visit, annealed: Visit) -> bool:
        """Whether samples annealed to the main mode reach the place where a scout ended."""
        job = replace(self._job(1, scout), steps=1, trace_room=0, geometry=annealed.done.geometry)
        back = self._workers.do(replace(job, returns=1, levels=self._levels)).run.diagnostics
        return back["log_z_back"] < _highest_return(annealed.log_z, math.sqrt(annealed.variance))

    def offers(self) -> Approach:
        workers = self._workers
        self._scout(2)
        if not self._scouts:
            return
        affordable = _SCOUTING / max(self._scouts[0].done.statements, 1)
        self._scout(int(np.clip(affordable, _FEWEST_SCOUTS, _USUAL_SCOUTS)) - 2)
        start = max(self._scouts, key=lambda scout: scout.height)
        while self._window <= _LONGEST_WINDOW:
            before, count = workers.passes, len(self._scouts)
            main = self._well_warmed(start)
            self._has_diverged |= _divergent([main.done.run]) > _FEW_DIVERGENT
            if self._has_diverged and main.done.geometry:  # samples would stick where that happens
                main.done.geometry = with_scaled_steps(main.done.geometry, _CAUTION)
            annealed, start = self._with_enough_levels(main), main
            runs = [_as_replica(annealed)]
            pilot = Trial(workers, _WEIGHED, runs, Outcome.UNCONFIRMED, _manner(1))
            rival, strays = self._rival(main, annealed)
            shares: Shares | None = {main: 1.0}
            if rival and rival.log_z > annealed.log_z + _NEGLIGIBLE:
                start = rival
                continue
            if rival:  # in few dimensions, tempering is the better way with several modes
                shares = self._all_modes(main) if self._size > MOST_FOR_WALKS else None
            elif (strays / count) ** count > MOST_UNSEEN:  # a better mode may be as hard to find
                if count > _MOST_SCOUTS // 2:
                    shares = None
                else:
                    yield Offer(pilot, workers.passes - before, Promise.FAIR)
                    self._scout(count)
                    continue
            if shares is None:
                singles = sum(len(group) == 1 for group in clustered(self._scouts))
                self._demands.has_countless_modes = bool(rival) and 2 * singles > len(self._scouts)
                yield Offer(pilot, math.inf, Promise.POOR)
                return
            trial = yield from self._replicas(shares)
            self._has_diverged |= _divergent(trial.runs) > _FEW_DIVERGENT
            is_poor = len(shares) > 1 or self._demands.rule_out(trial)
            promise = Promise.POOR if is_poor else Promise.SURE
            if trial.doubt is Outcome.CONTRADICTED:
                promise = promise if self._window == _FIRST_WINDOW or is_poor else Promise.FAIR
                self._fewest_levels = min(4 * self._levels, _LEVELS_PER_WINDOW_STEP * self._window)
            yield Offer(trial, 2 * (workers.passes - before), promise)
            self._window *= 2

    def _all_modes(self, main: Visit) -> Shares | None:
        """Scouts until few modes can have been missed, unless there are too many."""
        modes: dict[Visit, Visit] = {}  # each has some annealed samples
        homes: dict[Visit, Visit] = {}  # of scouts
        while len(groups := clustered(self._scouts)) <= _MOST_MODES:
            count = len(self._scouts)
            if count >= max(_USUAL_SCOUTS, _SCOUTS_PER_MODE * len(groups)):
                for group in groups:
                    self._find_homes(group, modes, homes, main)
                shares, found = _shares_of(modes), Counter(homes.values())
                # Those seen once stand for those not seen (Good, 1953).
                once = sum(share for mode, share in shares.items() if found[mode] == 1)
                if once * len(shares) / count <= MOST_UNSEEN:
                    return shares if len(shares) > 1 else None  # or one that no Gaussian covers
            if count >= _MOST_SCOUTS:
                break
            self._scout(max(count // 2, _FEWEST_SCOUTS), _REDRAWS // 8)
        return None

    def _find_homes(
        self, scouts: list[Visit], modes: dict[Visit, Visit], homes: dict[Visit, Visit], main: Visit
    ) -> None:
        """Gives each scout its mode. One that is near none is warmed up, and may be a new one."""
        for scout in (scout for scout in scouts if scout not in homes):
            chain = scout if modes else main
            if modes and chain.is_apart_from(nearest(chain, list(modes))):
                (chain,) = self._visit([self._warming(scout)])
            if not modes or chain.is_apart_from(nearest(chain, list(modes))):
                levels = max(_FIRST_LEVELS, self._levels // 32)
                (modes[chain],) = self._visit([self._annealing(chain, levels)])
            if chain is main:
                self._find_homes([scout], modes, homes, main)
            else:
                homes[scout] = nearest(chain, list(modes))

    def _replicas(self, shares: Shares) -> Generator[Offer, None, Trial]:
        """Adds runs for as long as their estimate can be believed, and gives the last trial."""
        workers, goal, before = self._workers, self._demands.goal, self._workers.passes
        modes, random = list(shares), workers.new_generator()
        wanted = goal.ess / (REPLICAS * self._ess_per_step(modes[0]))
        # Longer chains would save little annealing, and would be lost on a poor geometry.
        steps = int(np.clip(wanted, _SCOUT_STEPS, max(_PILOT_STEPS, min(goal.ess / 5, 4000))))

        def replica(mode: Visit) -> Nuts:
            job = replace(self._annealing(mode, self._levels), steps=steps, annealed=_ANNEALED)
            job = replace(job, returns=_RETURNS if len(modes) == 1 else 1)
            return job if len(modes) > 1 else replace(job, trace_room=0)

        runs: list[RawRun] = []
        count, may_reshare = 2 * REPLICAS, True
        while True:
            picked = [modes[i] for i in random.choice(len(modes), count, p=list(shares.values()))]
            found = list(zip(picked, self._visit(list(map(replica, picked))), strict=True))
            for mode, chain in found:
                # What is reached from another mode's Gaussian would be counted twice.
                if len(modes) > 1 and chain.began_in(modes) is not mode:
                    chain.log_weights.fill(-math.inf)
            runs = runs + [_as_replica(chain, shares[mode]) for mode, chain in found]
            trial = Trial(workers, steps, runs, _doubt(runs), _manner(len(modes)))
            trial.unseen_error = 1 / len(runs)  # a part that hardly any of them meet
            if len(modes) > 1 and may_reshare and _BELIEVED_SPREAD < spread(runs) < math.inf:
                shares, runs, may_reshare = _reshared(shares, found), [], False
                continue
            if trial.doubt or self._demands.rule_out(trial):
                return trial
            factor = trial.shortfall(goal)[1]
            yield Offer(trial, (factor - 1) * (workers.passes - before), Promise.BELIEVED)
            count = runs_to_add(len(runs), factor)


def _shares_of(modes: dict[Visit, Visit]) -> Shares:
    """Shares by rough weights. Modes that weigh about the same get the same, as copies should."""
    top = max(annealed.log_z for annealed in modes.values())
    logs = {
        mode: min(annealed.most_log_z + _ALIKE, top)
        for mode, annealed in modes.items()
        if annealed.most_log_z > top - _NEGLIGIBLE
    }
    return dict(zip(logs, normalised(np.array(list(logs.values()))).tolist(), strict=True))


def _reshared(shares: Shares, found: list[tuple[Visit, Visit]]) -> Shares:
    """Shares by what replicas weighed in each mode. One that none picked keeps its share."""
    typical = float(np.median([chain.log_z - math.log(shares[mode]) for mode, chain in found]))
    logs = []
    for mode, share in shares.items():
        own = [chain.log_z for picked, chain in found if picked is mode]
        logs.append(log_mean(np.array(own)) if own else typical + math.log(share))
    chances = normalised(np.array(logs)).clip(min=1e-6)
    return dict(zip(shares, (chances / chances.sum()).tolist(), strict=True))


def by_gradients(workers: Workers, demands: Demands) -> Approach:
    yield from _Explorer(workers, demands).offers()

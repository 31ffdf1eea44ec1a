"""Surveys a smooth posterior with chains of NUTS: where its modes are, and a geometry for each.

Short chains, the *scouts*, descend from the prior. A mode is weighed by annealing.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corepl.inference.importance import normalised
from corepl.inference.modes import Visit, clustered, nearest
from corepl.inference.tempering import MOST_FOR_WALKS, probe
from corepl.inference.trials import (
    REPLICAS,
    Demands,
    Trial,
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
_WEIGHED, _HIGHEST_RETURN = 24, 2.5  # annealed samples; an excess of log Z
_WANTED_VARIANCE, _FIRST_LEVELS, _LEVELS_PER_WINDOW_STEP = 0.5, 8, 40
_FEW_DIVERGENT, _CAUTION = 0.007, 0.5  # a share of steps, and a factor on their size

Shares = dict[Visit, float]  # the chance that a replica picks each mode


def divergent_share(runs: list[RawRun]) -> float:
    return sum(len(run.divergences) for run in runs) / sum(len(run.words) for run in runs)


def highest_return(log_z: float, sd: float) -> float:
    """A way back that gives more starts where annealed samples, of this sd, seldom go."""
    return log_z + _HIGHEST_RETURN + 4 * sd


class Findings(NamedTuple):
    main: Visit
    annealed: Visit  # to the main mode
    has_rival: bool
    is_elusive: bool  # whether so few scouts found it that a better mode may have been missed


class Survey:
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
        return back["log_z_back"] < highest_return(annealed.log_z, math.sqrt(annealed.variance))

    def begin(self) -> Visit | None:
        """Sends out the first scouts, and gives the highest."""
        self._scout(2)
        if not self._scouts:
            return None
        affordable = _SCOUTING / max(self._scouts[0].done.statements, 1)
        self._scout(int(np.clip(affordable, _FEWEST_SCOUTS, _USUAL_SCOUTS)) - 2)
        return max(self._scouts, key=lambda scout: scout.height)

    def best_mode(self, start: Visit) -> Findings:
        """Fits the mode of a chain, or any far weightier one that a scout has found."""
        while True:
            main = self._well_warmed(start)
            self._has_diverged |= divergent_share([main.done.run]) > _FEW_DIVERGENT
            if self._has_diverged and main.done.geometry:  # samples would stick where that happens
                main.done.geometry = with_scaled_steps(main.done.geometry, _CAUTION)
            annealed = self._with_enough_levels(main)
            rival, strays = self._rival(main, annealed)
            if rival is None or rival.log_z <= annealed.log_z + _NEGLIGIBLE:
                count = len(self._scouts)
                return Findings(
                    main, annealed, bool(rival), (strays / count) ** count > MOST_UNSEEN
                )
            start = rival

    @property
    def may_scout_more(self) -> bool:
        return 2 * len(self._scouts) <= _MOST_SCOUTS

    def scout_more(self) -> None:
        self._scout(len(self._scouts))

    @property
    def has_countless_modes(self) -> bool:
        """Whether most scouts ended in a mode of their own."""
        return 2 * sum(len(group) == 1 for group in clustered(self._scouts)) > len(self._scouts)

    @property
    def is_first_try(self) -> bool:
        return self._window == _FIRST_WINDOW

    def try_harder(self, failed: Trial) -> bool:
        """Makes the next fit a better one, and gives whether there may be one."""
        self._has_diverged |= divergent_share(failed.runs) > _FEW_DIVERGENT
        if failed.doubt is Outcome.CONTRADICTED:
            self._fewest_levels = min(4 * self._levels, _LEVELS_PER_WINDOW_STEP * self._window)
        self._window *= 2
        return self._window <= _LONGEST_WINDOW

    def replica_steps(self, mode: Visit) -> int:
        ess = self._demands.goal.ess
        # Longer chains would save little annealing, and would be lost on a poor geometry.
        most = max(_PILOT_STEPS, min(ess / 5, 4000))
        return int(np.clip(ess / (REPLICAS * self._ess_per_step(mode)), _SCOUT_STEPS, most))

    def annealing_to(self, mode: Visit) -> Nuts:
        return self._annealing(mode, self._levels)

    def all_modes(self, main: Visit) -> Shares | None:
        """Scouts until few modes can have been missed, unless there are too many."""
        if self._size <= MOST_FOR_WALKS:  # tempering is then the better way
            return None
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


def _shares_of(modes: dict[Visit, Visit]) -> Shares:
    """Shares by rough weights. Modes that weigh about the same get the same, as copies should."""
    top = max(annealed.log_z for annealed in modes.values())
    logs = {
        mode: min(annealed.most_log_z + _ALIKE, top)
        for mode, annealed in modes.items()
        if annealed.most_log_z > top - _NEGLIGIBLE
    }
    if not logs:
        return {}
    return dict(zip(logs, normalised(np.array(list(logs.values()))).tolist(), strict=True))

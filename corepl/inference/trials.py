"""What the approaches of `auto` hand to `settling.py`: estimates, each with a judgement."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from corepl.inference.workers import Workers
from corepl.options import Goal
from corepl.results.evidence import mean_and_sd, pooled_log_z
from corepl.results.result import Result
from corepl.results.verdict import Outcome
from corepl.runtime.image import RawRun

REPLICAS = 16  # fewer give an error that is too often too small
# An unbiased estimate of Z is too high by this many nats with a chance below exp(-this).
_SUREST_EXCESS = 5.0
_CLEAR_ERRORS, _PRECISE = 4.0, 0.3
_PLATEAU_SEARCH = 5e10  # statements
_SURPLUS = 1.2  # on the work that seems to be needed, so that one more round usually suffices
_MOST_GROWTH = 4


class Bound(NamedTuple):
    """An unbiased estimate of Z, as evidence that Z is not much lower. Its error may be unknown."""

    log_z: float
    error: float | None = None

    def contradicts(self, log_z: float, error: float) -> bool:
        margin = _SUREST_EXCESS
        if self.error is not None:
            margin = min(margin, _CLEAR_ERRORS * math.hypot(self.error, error) + 0.01)
        return self.log_z > log_z + margin


@dataclass
class Trial:
    """Independent runs of one method at one size."""

    workers: Workers
    particles: int
    runs: list[RawRun]
    doubt: Outcome | None  # why the method's own evidence does not let it be believed
    manner: str = ""  # in words, if the method's name does not say it
    unseen_error: float = 0.0  # of log Z, which the runs' spread cannot show
    is_exact: bool = False
    usual_share: float = 1.0  # of its variance, which is not owed to a few great weights

    @cached_property
    def estimate(self) -> Bound:
        errors = [run.diagnostics.get("log_z_se") for run in self.runs]
        log_z, error = pooled_log_z([run.log_z or 0.0 for run in self.runs], errors)
        if error is None:
            return Bound(log_z)
        # An error from a few replicas is itself uncertain, by the sd of Student's t.
        count = len(self.runs)
        doubt = math.sqrt((count - 1) / (count - 3)) if count > 3 else 1.0
        return Bound(log_z, math.hypot(doubt * error, self.unseen_error))

    @property
    def bounds(self) -> list[Bound]:
        jumps = [run.diagnostics.get("log_z_by_jump", -math.inf) for run in self.runs]
        is_rough = self.doubt is not None and (self.estimate.error or 1.0) > 0.5
        own = Bound(self.estimate.log_z) if is_rough else self.estimate
        return [own, Bound(max(jumps) - math.log(len(jumps)))]

    @cached_property
    def result(self) -> Result:
        settings = self.workers.settings._replace(particles=self.particles)
        return Result(self.workers.image, settings, self.runs, {})

    def shortfall(self, goal: Goal) -> tuple[Outcome | None, float]:
        """What it lacks, if anything, and by what factor more runs would make that good."""
        error = self.estimate.error or 0.0
        for_log_z = min(error / goal.accuracy, 1e9) ** 2
        for_samples = min(goal.ess / max(self.result.ess, 1), 1e18)
        if max(for_log_z, for_samples) <= 1:
            return None, 1.0
        lack = Outcome.IMPRECISE if for_log_z > for_samples else Outcome.FEW_SAMPLES
        # A few great weights are diluted faster than runs are added.
        return lack, _SURPLUS * max(self.usual_share * max(for_log_z, for_samples), 1.0)


def spread(runs: list[RawRun]) -> float:
    """The sd of log Z between runs, which is infinite if any died."""
    return mean_and_sd([run.log_z or 0.0 for run in runs])[1]


def runs_to_add(present: int, factor: float) -> int:
    """A round grows only so much, as the need that a few runs show is rough."""
    return max(1, math.ceil(present * (min(factor, _MOST_GROWTH) - 1)))


class Promise(Enum):
    """How likely an approach is to settle, as a handicap on its work."""

    BELIEVED = 1 / 24
    SURE = 1 / 8
    FAIR = 1.0
    POOR = 16.0


class Offer(NamedTuple):
    """What an approach has just found, and what it would do next."""

    trial: Trial
    cost: float  # in passes: of getting to the goal if that is in sight, or else of the next round
    promise: Promise
    goes_on: bool = False  # whether its next round is a cheap part of this one


Approach = Iterator[Offer]


class Claim(NamedTuple):
    """A bound, with the workers that found it and the passes that they had made by then."""

    bound: Bound
    workers: Workers
    passes: int

    @property
    def diluted(self) -> Bound:
        """The bound, pooled with later work as if that had found 0, since it may be luck."""
        log_z, error = self.bound
        if error is not None and error < _PRECISE:
            return self.bound
        return Bound(log_z - math.log((1 + self.workers.passes) / (1 + self.passes)), error)


@dataclass
class Demands:
    """What an answer must meet: the user's goal, and every estimate made so far."""

    goal: Goal
    claims: list[Claim] = field(default_factory=list)
    pass_cost: float = 0.0  # in statements, once it is known
    unweighed_height: float = -math.inf  # of a better mode that was seen; see `far_modes.py`
    has_countless_modes: bool = False  # which no fitted law can be trusted to hold
    is_flat: bool = False  # whether a filter has found nearly equal weights

    def note(self, trial: Trial) -> None:
        self.claims += [Claim(bound, trial.workers, trial.workers.passes) for bound in trial.bounds]

    def rule_out(self, trial: Trial) -> bool:
        """Whether it must have missed something, as a far higher estimate or mode shows."""
        if self.unweighed_height > -math.inf:
            return True
        log_z, error = trial.estimate
        error = 1.0 if error is None else error
        return any(claim.diluted.contradicts(log_z, error) for claim in self.claims)

    @property
    def least_particles(self) -> float:
        """How many must be tried, since weights that hardly vary may be a plateau round a peak."""
        return _PLATEAU_SEARCH / self.pass_cost if self.is_flat and self.pass_cost else 0.0

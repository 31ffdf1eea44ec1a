"""What `auto` tried, and whether its answer has settled."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    """What came of one step."""

    EXACT = "exact"
    SETTLED = "settled"
    IMPRECISE = "imprecise"  # the error of log Z is above what was asked
    FEW_SAMPLES = "few_samples"  # a reported number has too few effective samples
    SCATTERED = "scattered"  # the replicas are too far apart to be believed
    DIED = "died"
    CONTRADICTED = "contradicted"  # another estimate is far higher
    UNCONFIRMED = "unconfirmed"  # it awaits a second method
    CHECK = "check"  # it served as that second method


class Stop(StrEnum):
    """Why the work ended before the answer had settled."""

    TIME = "time"
    INTERRUPT = "interrupt"
    EXHAUSTED = "exhausted"  # nothing was left to try


@dataclass(frozen=True)
class Step:
    """One method at one size, run as independent replicas."""

    method: str
    rewrites: str  # in words, such as "labels summed out"; empty for the usual ones
    particles: int
    runs: int
    log_z: float
    log_z_se: float | None
    ess: float
    outcome: Outcome


@dataclass(frozen=True)
class Verdict:
    """The judgement on an answer, with the steps that led to it."""

    settled: bool
    steps: list[Step]
    log_z_se: float | None = None
    stopped: Stop | None = None

    def answering_step(self, method: str) -> Step | None:
        """The step whose samples are reported: the last by their method that was not a check."""
        tried = [step for step in self.steps if step.outcome is not Outcome.CHECK]
        own = [step for step in tried if step.method == method] or tried
        return own[-1] if own else None

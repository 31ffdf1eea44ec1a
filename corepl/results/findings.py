"""Reasons to distrust a result, as data. `wording.py` turns them into warnings."""

from dataclasses import dataclass, field
from enum import StrEnum

from corepl.errors import Place


class Kind(StrEnum):
    """What was found. Each is followed by the names of its figures."""

    DIED = "died"  # dead, runs, and step if there were checkpoints
    OVERFLOWED = "overflowed"  # count
    COLLAPSED = "collapsed"  # step, steps, ess, particles
    FEW_PARTICLES = "few_particles"  # ess, particles
    FEW_ANCESTORS = "few_ancestors"  # ancestors, particles
    FEW_DRAWS = "few_draws"  # ess
    UNCOVERED = "uncovered"  # share
    FEW_SAMPLES = "few_samples"  # ess, samples
    FEW_REPLICAS = "few_replicas"  # ess, replicas
    SCATTERED = "scattered"  # sd
    RUNS_DISAGREE = "runs_disagree"  # sd, error
    STUCK = "stuck"  # stuck, chains
    CHAINS_DISAGREE = "chains_disagree"  # r_hat
    SLOW_MIXING = "slow_mixing"  # ess
    DIVERGED = "diverged"  # count, steps
    CUT_SHORT = "cut_short"  # share
    ONE_CHAIN = "one_chain"
    TREES_DISAGREE = "trees_disagree"  # low, high


@dataclass(frozen=True)
class Finding:
    """One reason to distrust a result."""

    kind: Kind
    figures: dict[str, float] = field(default_factory=dict)
    place: Place | None = None
    subject: str = ""  # the reported number that it concerns, if any

"""How the samples of a run are related, as far as the run itself records."""

import numpy as np
from numpy.typing import NDArray

from corepl.runtime.image import Image, RawRun
from corepl.runtime.layouts import reachable


def is_moved(run: RawRun) -> bool:
    """Whether its samples came from Markov moves."""
    return run.log_z is None or "acceptance" in run.diagnostics


def _resamplings(run: RawRun, particles: int) -> NDArray[np.bool_]:
    survivors = run.history.survivors
    return (survivors > 0) & ((survivors < particles) | run.shuffled)


def is_independent(run: RawRun, particles: int) -> bool:
    """Whether its samples share no draw, so that their weights say what they are worth."""
    return run.group == 1 and not is_moved(run) and not _resamplings(run, particles).any()


def keeps_copies_together(run: RawRun) -> bool:
    """Whether copies of a draw are neighbours. Moves after resampling come between them."""
    return not (run.shuffled or is_moved(run))


def first_ancestors(run: RawRun, particles: int) -> float:
    """The effective number of first particles, or of filters, from which the samples descend.

    Its reciprocal is the chance that two lines of descent meet, to which each resampling adds.
    It is too high where the same lines are favoured at every step.
    """
    if is_moved(run) or not run.ess > 0:
        return run.ess
    if run.group > 1:
        return run.diagnostics.get("draws_ess", run.ess)
    # Systematic resampling of equal weights loses no line.
    spared = 0.0 if run.shuffled else 1 / particles
    meetings = 1 / run.history.ess[_resamplings(run, particles)] - spared
    return max(1 / (1 / run.ess + float(meetings.sum())), 1.0)


def has_parameters(image: Image) -> bool:
    """Whether draws made at the start bear on every later step, even if they are delayed."""
    return bool(image.sizes.get("hasParameters") or image.sizes.get("hasWrittenParameters"))


def keeps_early_draws(image: Image) -> bool:
    """Whether losing the first particles does harm: it does to parameters and paths, not states."""
    parts = (image.layouts[index] for index in reachable(image.layouts, image.result))
    return has_parameters(image) or any(p["kind"] == "sequence" or p.get("boxed") for p in parts)

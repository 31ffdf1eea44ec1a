"""Looks for modes far out in the prior, with a pilot under a flattened one.

Where prior and data conflict, every path from the prior ends in the same wrong mode, such as the
one in which all is noise. On this path the prior's tails are cheap.
"""

import math
from dataclasses import replace

import numpy as np

from corepl.errors import OutOfMemory
from corepl.inference.searches import Fitted, fitted_to, lacks, merged
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Done, Tempering

_FLATTENING = 0.99  # makes a Gaussian prior ten times as wide
_FAR = 15.0  # in the log prior of the parameters


def height(pilot: Done) -> float:
    """The typical log-weight of a pilot's samples, with the log prior of their parameters."""
    if pilot.traces is None or pilot.schedule is None:
        return -math.inf
    return float(np.median(pilot.traces["logWeight"] + pilot.traces["leadingPrior"]))


def with_far_modes(
    workers: Workers, pilot: Done, fit: Fitted, job: Tempering, count: int
) -> tuple[Fitted, float]:
    """A pilot's fit, with what the flattened job adds to it.

    Also the `height` of a far mode that no law could be fitted to, or else minus infinity.
    """
    try:
        found = workers.do(replace(job, run=workers.new_run(), flattening=_FLATTENING, kept=0))
        if found.traces is None or found.schedule is None or not lacks(fit, found.traces):
            return fit, -math.inf
        far = fitted_to(workers, found, count, 0)
    except OutOfMemory:  # at values that the true prior would not have drawn
        return fit, -math.inf
    if far.law is None and pilot.traces is not None and pilot.schedule is not None:
        usual, own = (np.median(traces["leadingPrior"]) for traces in (pilot.traces, found.traces))
        if own < usual - _FAR:
            return fit, height(found)
    return merged(fit, far), -math.inf

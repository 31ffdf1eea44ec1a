"""Looks for modes far out in the prior, with a pilot under a flattened one.

Where prior and data conflict, every path from the prior ends in the same wrong mode, such as the
one in which all is noise. On this path the prior's tails are cheap.
"""

import math
from dataclasses import replace

import numpy as np

from corepl.errors import OutOfMemory
from corepl.inference.importance import normalised
from corepl.inference.regrowing import log_densities
from corepl.inference.searches import Fitted, fitted_to
from corepl.inference.workers import Workers
from corepl.runtime.jobs import Done, Tempering
from corepl.runtime.tables import Table

_FLATTENING = 0.99  # makes a Gaussian prior ten times as wide
_LACKING, _FEW = 6.0, 0.02  # a log-weight beyond log Z, and a share of samples
_NEGLIGIBLE, _AHEAD = 8.0, 0.5  # differences in log Z
_FAR = 15.0  # in the log prior of the parameters


def _lacks(fit: Fitted, traces: Table) -> bool:
    """Whether some of these samples have far more posterior than a law gives them."""
    if fit.law is None:
        return True
    with np.errstate(all="ignore"):
        densities = fit.law.log_density(traces, np.zeros(traces["choices"].shape))
        return bool(np.mean(log_densities(traces) - densities > fit.log_z + _LACKING) > _FEW)


def height(pilot: Done) -> float:
    """The typical log-weight of a pilot's samples, with the log prior of their parameters."""
    if pilot.traces is None or pilot.schedule is None:
        return -math.inf
    return float(np.median(pilot.traces["logWeight"] + pilot.traces["leadingPrior"]))


def _merged(fit: Fitted, far: Fitted) -> Fitted:
    if far.law is None or far.log_z < fit.log_z - _NEGLIGIBLE:
        return fit
    if fit.law is None or fit.log_z < far.log_z - _NEGLIGIBLE:
        return far._replace(is_helped=True)
    # Each law's own Z is about that of its modes.
    share = float(normalised(np.array([fit.log_z, far.log_z]))[1].clip(0.1, 0.9))
    best = far._replace(is_helped=True) if far.log_z > fit.log_z + _AHEAD else fit
    return best._replace(law=fit.law.mixed_with(far.law, share))


def with_far_modes(
    workers: Workers, pilot: Done, fit: Fitted, job: Tempering, count: int
) -> tuple[Fitted, float]:
    """A pilot's fit, with what the flattened job adds to it.

    Also the `height` of a far mode that no law could be fitted to, or else minus infinity.
    """
    try:
        found = workers.do(replace(job, run=workers.new_run(), flattening=_FLATTENING, kept=0))
        if found.traces is None or found.schedule is None or not _lacks(fit, found.traces):
            return fit, -math.inf
        far = fitted_to(workers, found, count, 0)
    except OutOfMemory:  # at values that the true prior would not have drawn
        return fit, -math.inf
    if far.law is None and pilot.traces is not None and pilot.schedule is not None:
        usual, own = (np.median(traces["leadingPrior"]) for traces in (pilot.traces, found.traces))
        if own < usual - _FAR:
            return fit, height(found)
    return _merged(fit, far), -math.inf

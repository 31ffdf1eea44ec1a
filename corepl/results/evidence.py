"""Estimates of Z from several runs, and what may be concluded from two such estimates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

ROUNDING = 1e-6  # differences in log Z below this are the arithmetic's, not the method's
NOISY = 1.5  # an sd of log Z above which a few runs carry the mean of Z


class Estimate(NamedTuple):
    value: float
    error: float | None  # the standard error, if it is known

    def minus(self, other: "Estimate") -> "Estimate":
        if self.error is None or other.error is None:
            return Estimate(self.value - other.value, None)
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))


def log_sum_exp(logs: Sequence[float]) -> float:
    top = max(logs)
    if math.isinf(top):
        return top
    return top + math.log(math.fsum(math.exp(log - top) for log in logs))


def mean_and_sd(values: Sequence[float]) -> tuple[float, float]:
    if not all(map(math.isfinite, values)):
        return sum(values), math.inf
    mean = values[0] + math.fsum(value - values[0] for value in values) / len(values)
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (len(values) - 1)) if len(values) > 1 else math.nan


def pooled_log_z(log_zs: Sequence[float], errors: Sequence[float | None]) -> Estimate:
    """The log of the mean Z. Its error is from the runs' spread, or from their own if larger."""
    count = len(log_zs)
    log_z = log_sum_exp(log_zs) - math.log(count)
    if not math.isfinite(log_z):
        return Estimate(log_z, None)
    ratios = [math.exp(own - log_z) for own in log_zs]
    known = [mean_and_sd(ratios)[1] / math.sqrt(count)] if count > 1 else []
    scaled = [ratio * e for ratio, e in zip(ratios, errors, strict=True) if e is not None]
    if len(scaled) == count:
        known.append(math.hypot(*scaled) / count)
    return Estimate(log_z, max(known, default=None))

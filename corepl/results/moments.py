"""Weighted means and standard deviations, in one pass over cache-sized blocks of samples."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.results.parts import parts
from corepl.runtime.image import Layout
from corepl.runtime.memory import Words

Floats = NDArray[np.float64]

BLOCK = 131072
NEGLIGIBLE = -700.0  # a weight this far below another's logarithm is at the edge of underflow
CONSTANT = 1e-12  # an sd within this share of the mean is only rounding


class Moments(NamedTuple):
    log_weight: float
    mean: float
    variance: float

    @property
    def is_constant(self) -> bool:
        return math.sqrt(self.variance) <= CONSTANT * abs(self.mean)

    def merged(self, other: "Moments") -> "Moments":
        heavy, light = (self, other) if self.log_weight >= other.log_weight else (other, self)
        ratio = math.exp(light.log_weight - heavy.log_weight)
        if ratio == 0:
            return heavy
        share, gap = ratio / (1 + ratio), light.mean - heavy.mean
        variance = (1 - share) * (heavy.variance + share * gap * gap) + share * light.variance
        mean = heavy.mean + share * gap if math.isfinite(gap) else heavy.mean + light.mean
        return Moments(heavy.log_weight + math.log1p(ratio), mean, variance)


def _blocks(log_weights: Floats, words: Words) -> Iterator[tuple[float, Floats | None, Words]]:
    """The samples that count: a log scale, weights (None if all are 1), and values."""
    scratch = np.empty(min(BLOCK, len(log_weights)))
    for start in range(0, len(log_weights), BLOCK):
        logs, rows = log_weights[start : start + BLOCK], words[start : start + BLOCK]
        top, bottom = float(logs.max()), float(logs.min())
        if top == -math.inf:
            continue
        if top == bottom:
            yield top, None, rows
            continue
        if bottom < top + NEGLIGIBLE:
            kept = np.flatnonzero(logs >= top + NEGLIGIBLE)
            logs, rows = logs.take(kept), rows[kept]
        weights = np.subtract(logs, top, out=scratch[: len(logs)])
        yield top, np.exp(weights, out=weights), rows


def moments_by_path(
    layouts: list[Layout], type_index: int, log_weights: Floats, words: Words
) -> dict[str, Moments]:
    """The moments of each numeric part. `log_weight` is the log probability that it is there."""
    log_total = -math.inf
    by_path: dict[str, Moments] = {}
    scratch = np.empty((2, min(BLOCK, len(log_weights))))
    with np.errstate(all="ignore"):
        for scale, weights, rows in _blocks(log_weights, words):
            total = len(rows) if weights is None else float(weights.sum())
            log_total = float(np.logaddexp(log_total, scale + math.log(total)))
            for part in parts(layouts, type_index, rows):
                if not part.is_number:
                    continue
                values = part.values
                own = None if weights is None else part.of(weights)
                mass = total if part.rows is None else len(values) if own is None else own.sum()
                mean, variance = _mean_and_variance(values, own, float(mass), scratch)
                found = Moments(scale + math.log(mass), mean, variance)
                known = by_path.get(part.path)
                by_path[part.path] = found if known is None else known.merged(found)
    return {path: m._replace(log_weight=m.log_weight - log_total) for path, m in by_path.items()}


def _mean_and_variance(
    values: Floats, weights: Floats | None, total: float, scratch: Floats
) -> tuple[float, float]:
    """The mean and variance, from one pass about a weighty sample, so that little cancels.

    einsum adds in one fixed order, where BLAS would depend on its thread count.
    """
    centre = float(values[0 if weights is None else weights.argmax()])
    centre = centre if math.isfinite(centre) else 0.0
    gaps = weighted = np.subtract(values, centre, out=scratch[0, : len(values)])
    if weights is not None:
        weighted = np.multiply(gaps, weights, out=scratch[1, : len(values)])
    shift = float(weighted.sum()) / total
    second = float(np.einsum("i,i", weighted, gaps)) / total
    return centre + shift, max(second - shift * shift, 0.0) if math.isfinite(second) else math.nan

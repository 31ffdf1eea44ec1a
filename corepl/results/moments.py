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


class Moments(NamedTuple):
    log_weight: float
    mean: float
    variance: float

    def merged(self, other: "Moments") -> "Moments":
        heavy, light = (self, other) if self.log_weight >= other.log_weight else (other, self)
        ratio = math.exp(light.log_weight - heavy.log_weight)
        if ratio == 0:
            return heavy
        share, gap = ratio / (1 + ratio), light.mean - heavy.mean
        variance = (1 - share) * (heavy.variance + share * gap * gap) + share * light.variance
        mean = heavy.mean + share * gap if math.isfinite(gap) else heavy.mean + light.mean
        return Moments(heavy.log_weight + math.log1p(ratio), mean, variance)


class RunMoments(NamedTuple):
    log_total: float  # of all the run's weights
    by_path: dict[str, Moments]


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


def run_moments(
    layouts: list[Layout], type_index: int, log_weights: Floats, words: Words
) -> RunMoments:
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
    return RunMoments(log_total, by_path)


def _mean_and_variance(
    values: Floats, weights: Floats | None, total: float, scratch: Floats
) -> tuple[float, float]:
    """Both from one pass, about a weighty sample: that is near the mean, so little cancels.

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


def pooled(runs: list[RunMoments], log_shares: list[float]) -> dict[str, Moments]:
    """Each `log_weight` becomes the log probability that the part is there."""
    by_path: dict[str, Moments] = {}
    for run, log_share in zip(runs, log_shares, strict=True):
        for path, moments in run.by_path.items() if log_share > -math.inf else ():
            found = moments._replace(log_weight=moments.log_weight - run.log_total + log_share)
            by_path[path] = by_path[path].merged(found) if path in by_path else found
    return by_path

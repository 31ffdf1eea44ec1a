"""Convergence of Markov chains: ArviZ's rank-normalised split R-hat, and the ESS of the mean.

Each function takes a row for each chain, and gives NaN where there is too little to tell.
"""

import math
from functools import cache

import numpy as np

from corepl.results.moments import Floats


def _halves(chains: Floats) -> Floats:
    """A chain that drifts disagrees with itself."""
    half = chains.shape[1] // 2
    return np.concatenate((chains[:, :half], chains[:, chains.shape[1] - half :]))


@cache
def _normal_table() -> tuple[Floats, Floats]:
    """Probabilities and their quantiles, close enough to interpolate to six places."""
    scores = np.linspace(-7, 7, 20_001)
    return np.array([0.5 * math.erfc(-z / math.sqrt(2)) for z in scores.tolist()]), scores


def _normal_scores(values: Floats) -> Floats:
    """The Gaussian quantile of each value's rank among them all. Ties share their mean rank."""
    _, owners, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    scores: Floats = np.interp((ranks - 3 / 8) / (values.size + 1 / 4), *_normal_table())[owners]
    return scores


def _variance_ratio(halves: Floats) -> float:
    """Of all the draws to that within a half."""
    if (halves == halves[:, :1]).all():
        return 1.0 if halves.min() == halves.max() else math.inf
    within, length = halves.var(axis=1, ddof=1).mean(), halves.shape[1]
    return float((length - 1) / length + halves.mean(axis=1).var(ddof=1) / within)


def _r_hat(halves: Floats) -> float:
    """Distances from the median show chains that agree on the centre but not on the spread."""
    views = halves, np.abs(halves - np.median(halves))
    return math.sqrt(max(_variance_ratio(_normal_scores(view)) for view in views))


def r_hat_and_ess(chains: Floats) -> tuple[float, float]:
    halves = _halves(chains.astype(np.float64))
    count, length = halves.shape
    if length < 2 or not np.isfinite(halves).all() or halves.min() == halves.max():
        return math.nan, math.nan
    means = halves.mean(axis=1, keepdims=True)
    size = 1 << (2 * length - 1).bit_length()
    power = sum(np.abs(np.fft.rfft(half, size)) ** 2 for half in halves - means)
    covariances = np.fft.irfft(power, size)[:length] / (count * (length - 1))
    within = float(covariances[0])
    overall = within * (length - 1) / length + float(means.var(ddof=1))
    correlations = 1 - (within - covariances) / overall

    # Geyer: sums of adjacent correlations are positive and fall, so what does not is noise.
    pairs = correlations[: length - length % 2].reshape(-1, 2).sum(axis=1)
    time = 2 * float(np.minimum.accumulate(pairs).clip(min=0).sum()) - 1
    ess = halves.size / max(time, 1 / math.log10(max(halves.size, 10)))
    return _r_hat(halves), ess

"""Convergence of Markov chains: ArviZ's rank-normalised split R-hat.

It takes a row for each chain, and is NaN where there is too little to tell.
"""

import math
from functools import cache

import numpy as np

from corepl.results.moments import Floats


def _halves(chains: Floats) -> Floats:
    """Each chain cut in two, so that one that drifts disagrees with itself."""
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
    """The ratio of the variance of all the draws to that within a half."""
    if (halves == halves[:, :1]).all():
        return 1.0 if halves.min() == halves.max() else math.inf
    within, length = halves.var(axis=1, ddof=1).mean(), halves.shape[1]
    return float((length - 1) / length + halves.mean(axis=1).var(ddof=1) / within)


def r_hat(chains: Floats) -> float:
    """The larger R-hat of the values and of their distances from the median, which show spread."""
    halves = _halves(chains.astype(np.float64))
    if halves.shape[1] < 2 or not np.isfinite(halves).all() or halves.min() == halves.max():
        return math.nan
    views = halves, np.abs(halves - np.median(halves))
    return math.sqrt(max(_variance_ratio(_normal_scores(view)) for view in views))

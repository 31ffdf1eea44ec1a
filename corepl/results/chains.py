"""Convergence of Markov chains, after Gelman et al., Bayesian Data Analysis (3rd ed.), 11.4-11.5.

Each function takes a row for each chain, and gives NaN where there is too little to tell.
"""

import math

import numpy as np

from corepl.results.moments import Floats


def _halves(chains: Floats) -> Floats:
    """A chain that drifts disagrees with itself."""
    half = chains.shape[1] // 2
    return np.concatenate((chains[:, :half], chains[:, chains.shape[1] - half :]))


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
    return math.sqrt(overall / within) if within > 0 else math.inf, ess

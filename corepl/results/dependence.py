"""Estimates of what dependent samples are worth: from replicas, neighbours and copies.

Weights sum to 1. Sums go through einsum, which adds in one order, where BLAS would depend on its
thread count.
"""

import math

import numpy as np
from numpy.typing import NDArray

from corepl.results.moments import Floats

Indices = NDArray[np.intp]

BATCHES = 4096  # of neighbours, between which correlation is measured
# Chance alone gives independent samples an excess variance of about 3 of the units used below.
CLEAR_EXCESS = 15.0
CLEAR_SCORE = 3.5  # standard deviations of a Gaussian


def dot(first: Floats, second: Floats) -> float:
    return float(np.einsum("i,i", first, second))


def _sums_of_others(values: Floats) -> Floats:
    """For each entry the sum of the rest, with no subtraction, as one may dwarf them all."""
    before, after = np.zeros((2, len(values)))
    before[1:], after[:-1] = np.cumsum(values[:-1]), np.cumsum(values[:0:-1])[::-1]
    others: Floats = before + after
    return others


def variance_between(masses: Floats, sums: Floats) -> float:
    """The jackknife variance of a pooled mean, given each run's weight and weighted gaps from it.

    The plain formula would give nothing where one run has nearly all the weight.
    """
    if len(masses) < 2:
        return 0.0
    shifts = _sums_of_others(sums) / _sums_of_others(masses)
    return dot(shifts, shifts) * (len(masses) - 1) / len(masses)


def clear_ratio(runs: int) -> float:
    """The ratio of a variance between runs to its expected value that chance seldom passes.

    This is Wilson and Hilferty's quantile of a chi-squared variable over its degrees of freedom.
    """
    spread = 2 / (9 * max(runs - 1, 1))
    return (1 - spread + CLEAR_SCORE * math.sqrt(spread)) ** 3


def _variance_of_sum(series: Floats) -> float:
    """Geyer's sum of covariances over all lags. Adjacent pairs fall to 0; the rest is noise."""
    size = 1 << (2 * len(series) - 1).bit_length()
    products = np.fft.irfft(np.abs(np.fft.rfft(series, size)) ** 2, size)
    pairs = products[: len(series) // 2 * 2].reshape(-1, 2).sum(axis=1)
    return 2 * float(np.minimum.accumulate(pairs).clip(min=0).sum()) - float(products[0])


def variance_along(weighted_gaps: Floats, is_chain: bool) -> float:
    """The variance of a mean, from how alike neighbours are; 0 if they may well be unrelated.

    They are related in a chain, and can be in a filter, as resampling keeps relatives together.
    """
    starts = np.arange(0, len(weighted_gaps), -(-len(weighted_gaps) // BATCHES))
    squares = np.add.reduceat(weighted_gaps**2, starts)
    variance = _variance_of_sum(np.add.reduceat(weighted_gaps, starts))
    is_clear = variance - squares.sum() > CLEAR_EXCESS * math.sqrt(dot(squares, squares))
    return variance if is_clear or is_chain else 0.0


def chance_of_copies(values: Floats, weights: Floats, families: Indices) -> float:
    """The chance that two samples chosen by weight are different copies of one continuous draw.

    Copies lie within one of the `families`. A value that is found in two, or is a round number,
    is one that the model gives with some probability.
    """
    order = np.argsort(values)
    values, weights, families = values[order], weights[order], families[order]
    starts = np.flatnonzero(np.diff(values, prepend=math.nan) != 0)
    if len(starts) == len(values):
        return 0.0
    distinct = values[starts]
    is_draw = np.minimum.reduceat(families, starts) == np.maximum.reduceat(families, starts)
    is_draw &= distinct != distinct.round(6)
    pairs = np.add.reduceat(weights, starts) ** 2 - np.add.reduceat(weights**2, starts)
    return float(pairs[is_draw].sum())

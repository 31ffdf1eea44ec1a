"""Weighted quantiles that sort only the samples near each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corepl.results.moments import Floats

PILOT = 16384
MARGIN = 0.02  # five standard errors of a quantile's level in the pilot


def systematic(weights: Floats, count: int, offset: float = 0.5) -> NDArray[np.intp]:
    """`count` positions in order, each as often as its weight deserves."""
    cumulative = np.cumsum(weights)
    points = (np.arange(count) + offset) * (cumulative[-1] / count)
    positions: NDArray[np.intp] = np.searchsorted(cumulative, points, side="right")
    return positions.clip(max=len(weights) - 1)


def _by_sorting(values: NDArray[Any], weights: Floats, masses: Sequence[float]) -> list[float]:
    order = np.argsort(values)
    found = np.searchsorted(np.cumsum(weights[order]), masses).clip(max=len(values) - 1)
    return [float(value) for value in values[order[found]]]


def quantiles(values: NDArray[Any], weights: Floats, levels: Sequence[float]) -> list[float]:
    """For each level, the least value with that share of the weight at or below it."""
    total = float(weights.sum())
    if len(values) <= 4 * PILOT:
        return _by_sorting(values, weights, [level * total for level in levels])
    pilot = np.sort(values[systematic(weights, PILOT)])
    found = []
    for level in levels:
        ends = np.array([level - MARGIN, level + MARGIN]).clip(0, 1) * (PILOT - 1)
        low, high = pilot[ends.astype(int)]
        near = np.flatnonzero((values >= low) & (values <= high))
        wanted = level * total - float(np.einsum("i,i", weights, values < low))
        if 0 < wanted <= weights[near].sum():
            found += _by_sorting(values[near], weights[near], [wanted])
        else:
            found += _by_sorting(values, weights, [level * total])
    return found

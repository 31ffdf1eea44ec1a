"""Sums and integrals that give log Z and posterior moments."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

WIDEST_SCORE = 8.0
NEGLIGIBLE = 20.0  # below the greatest log mass


class Moments(NamedTuple):
    """Of a reported number that is still random at a point of the grid."""

    mean: np.ndarray
    variance: np.ndarray


class Answer(NamedTuple):
    log_z: float
    parts: dict[str, Moments]


def total(log_masses, **parts):
    """Sums over an array of cells. A part is its value in each cell, or its `Moments` there."""
    log_z = special.logsumexp(log_masses)
    shares = np.exp(log_masses - log_z)

    def moments(part):
        mean, variance = part if isinstance(part, Moments) else (part, 0.0)
        overall = np.sum(shares * mean, where=shares > 0)
        return Moments(
            overall, np.sum(shares * (variance + (mean - overall) ** 2), where=shares > 0)
        )

    return Answer(log_z, {name: moments(part) for name, part in parts.items()})


def stacked(answers, shape=-1):
    """The log Z of each answer as one array, and likewise their parts."""
    parts = {
        name: Moments(
            *(np.reshape(m, shape) for m in np.transpose([a.parts[name] for a in answers]))
        )
        for name in answers[0].parts
    }
    return np.reshape([answer.log_z for answer in answers], shape), parts


def either(answers):
    """The answer over cases that exclude each other, each with its prior in its log Z."""
    log_masses, parts = stacked(answers)
    return total(log_masses, **parts)


def integrate(fit, priors, points):
    """Integrates over independent priors, on a grid of their normal scores.

    `fit` takes one array for each prior, shaped to broadcast, and gives the log likelihood and a
    dict of reported parts. The grid closes in until it just holds all the mass that it has seen.
    """
    box = [(-WIDEST_SCORE, WIDEST_SCORE)] * len(priors)
    for _ in range(40):
        axes = [np.linspace(*ends, round(points)) for ends in box]
        scores = np.meshgrid(*axes, indexing="ij", sparse=True)
        log_likelihood, parts = fit(*map(_at_score, priors, scores))
        log_prior = sum(stats.norm.logpdf(z) + np.log(z.flat[1] - z.flat[0]) for z in scores)
        log_masses = log_likelihood + log_prior
        log_masses[np.isnan(log_masses)] = -np.inf
        heavy = np.nonzero(log_masses > log_masses.max() - NEGLIGIBLE)
        box, fits = zip(*map(_around, axes, heavy), strict=True)
        if all(fits):
            return total(log_masses, **parts)
    raise ArithmeticError("the grid did not come to rest")


def _at_score(prior, z):
    return np.where(z < 0, prior.ppf(special.ndtr(z)), prior.isf(special.ndtr(-z)))


def _around(axis, heavy):
    """New ends for an axis, given its heavy indices, and whether the old ends will do."""
    low, high, step = axis[heavy.min()], axis[heavy.max()], axis[1] - axis[0]
    cut_below = -WIDEST_SCORE < low == axis[0]
    cut_above = WIDEST_SCORE > high == axis[-1]
    growth = (high - low) / 4
    start = max(low - step - cut_below * growth, -WIDEST_SCORE)
    stop = min(high + step + cut_above * growth, WIDEST_SCORE)
    return (start, stop), not (cut_below or cut_above) and stop - start > 0.7 * np.ptp(axis)


def point_by_point(answer_at):
    """A `fit` for `integrate`, from a function that gives an `Answer` for single values."""

    def fit(*axes):
        grid = np.broadcast(*axes)
        return stacked([answer_at(*point) for point in grid], grid.shape)

    return fit


def forward(start, moves, likelihoods):
    """Filters a chain on finitely many states; gives the log mass of each state at the end.

    Each step is a matrix of `moves`, by rows, and then a vector of `likelihoods`.
    """
    masses, log_scale = start, 0.0
    for move, likelihood in zip(moves, likelihoods, strict=True):
        masses = masses @ move * likelihood
        scale = masses.sum() or 1.0
        masses, log_scale = masses / scale, log_scale + np.log(scale)
    return np.log(masses) + log_scale

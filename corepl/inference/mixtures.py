"""Mixtures over points with real and discrete coordinates, fitted by expectation-maximisation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_DEGREES = 8.0  # of each component's Student t
_SIZES = (2, 4, 8, 16, 32, 64)
_ROUNDS = 8
_LEAST_GAIN = 0.1  # in the mean log density of held-out points, for which more components pay
_MOST_POINTS = 6000
# Each component's covariance and tables are drawn towards those of all, as if by so many points.
_PRIOR_POINTS, _PRIOR_CODES = 4.0, 0.5


class Points(NamedTuple):
    reals: Floats
    codes: NDArray[np.intp]  # each counts from 0

    def rows(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Points":
        return Points(self.reals[chosen], self.codes[chosen])

    def pairs(self, sizes: list[int]) -> tuple[NDArray[np.intp], list[int]]:
        """Each code's place in its table, whose row is the code before. Also the tables' starts."""
        rows = [1, *sizes[:-1]]
        starts = np.cumsum([0, *(r * s for r, s in zip(rows, sizes, strict=False))])
        before = np.zeros_like(self.codes)
        before[:, 1:] = self.codes[:, :-1]
        return starts[:-1] + before * np.array(sizes, np.intp) + self.codes, starts.tolist()


def log_sum(logs: Floats, axis: int) -> Floats:
    """The logarithm of the sum of the exponentials, along an axis."""
    top = np.nan_to_num(logs.max(axis, keepdims=True), neginf=0.0)
    sums: Floats = np.log(np.exp(logs - top).sum(axis)) + top.squeeze(axis)
    return sums


@dataclass
class Mixture:
    """Each array has a row for each component."""

    shares: Floats
    means: Floats
    factors: Floats  # Cholesky's, of the scale matrices
    log_tables: Floats  # the chance of each code given the one before, tables end to end
    sizes: list[int]  # how many values each code has

    def log_joint(self, points: Points) -> Floats:
        """The density of each component and point."""
        count, size = self.means.shape
        power = (_DEGREES + size) / 2
        constant = math.lgamma(power) - math.lgamma(_DEGREES / 2)
        constant -= size / 2 * math.log(_DEGREES * math.pi)
        volumes = np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs = np.empty((count, len(points.reals)))
        for row, mean, inverse in zip(logs, self.means, np.linalg.inv(self.factors), strict=True):
            whitened = (points.reals - mean) @ inverse.T
            row[:] = -power * np.log1p(np.einsum("ij,ij->i", whitened, whitened) / _DEGREES)
        for places in points.pairs(self.sizes)[0].T:
            logs += self.log_tables[:, places]
        logs += (np.log(self.shares) + constant - volumes)[:, None]
        return logs

    def log_density(self, points: Points) -> Floats:
        is_known = np.asarray((points.codes >= 0).all(1) & np.isfinite(points.reals).all(1))
        densities = np.full(len(is_known), -math.inf)
        densities[is_known] = log_sum(self.log_joint(points.rows(is_known)), axis=0)
        return densities

    def draw(self, count: int, random: np.random.Generator) -> Points:
        counts = random.multinomial(count, self.shares)
        owners, ends = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts)
        reals = random.standard_normal((count, self.means.shape[1]))
        reals *= np.sqrt(_DEGREES / random.chisquare(_DEGREES, (count, 1)))
        for rows, mean, factor in zip(
            np.split(reals, ends), self.means, self.factors, strict=False
        ):
            rows[:] = mean + rows @ factor.T
        codes = np.empty((count, len(self.sizes)), np.intp)
        start, before = 0, np.zeros(count, np.intp)
        for column, (rows_, size) in enumerate(zip([1, *self.sizes], self.sizes, strict=False)):
            table = np.exp(self.log_tables[:, start : start + rows_ * size]).reshape(
                -1, rows_, size
            )
            below = table.cumsum(axis=2)[owners, before, :-1]
            codes[:, column] = before = (below <= random.random((count, 1))).sum(axis=1)
            start += rows_ * size
        return Points(reals, codes)


def _factor(covariance: Floats) -> Floats:
    """Cholesky's factor, with a floor for directions in which the points do not differ."""
    sds = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))
    correlations = covariance / (sds[..., None] * sds[..., None, :])
    floor = 1e-12 * np.eye(covariance.shape[-1])
    factor: Floats = sds[..., None] * np.linalg.cholesky(correlations + floor)
    return factor


def _maximised(points: Points, masses: Floats, sizes: list[int]) -> Mixture:
    """The mixture that best fits points, given how many of them each component has of each."""
    masses = masses[masses.sum(axis=1) > 1e-6 * masses.sum()]
    totals, size = masses.sum(axis=1), points.reals.shape[1]
    means = masses @ points.reals / totals[:, None]
    scatters = np.empty((len(means), size, size))
    for scatter, mean, own in zip(scatters, means, masses, strict=True):
        matters = own > 1e-6 * own.max()
        gaps = points.reals[matters] - mean
        scatter[:] = (gaps * own[matters, None]).T @ gaps
    pooled = scatters.sum(axis=0) / totals.sum()
    variances = pooled.diagonal() + 1e-26 * (1e-200 + (means**2).max(axis=0))
    # With few points for so many coordinates, correlations are mostly noise.
    doubt = min(1.0, (size / totals.sum()) ** 2)
    pooled = (1 - doubt) * (pooled - np.diag(pooled.diagonal())) + np.diag(variances)
    prior = _PRIOR_POINTS + size / 2
    covariances = (scatters + prior * pooled) / (totals + prior)[:, None, None]
    if len(means) == 1:
        covariances = pooled[None]
    tables = _log_tables(points, masses, sizes)
    return Mixture(totals / totals.sum(), means, _factor(covariances), tables, sizes)


def _log_tables(points: Points, masses: Floats, sizes: list[int]) -> Floats:
    places, starts = points.pairs(sizes)
    tables = np.empty((len(masses), starts[-1]))
    for table, own in zip(tables, masses, strict=True):
        table[:] = np.bincount(places.ravel(), np.repeat(own, len(sizes)), starts[-1])
    for start, end, size in zip(starts, starts[1:], sizes, strict=False):
        counts = tables[:, start:end].reshape(len(masses), -1, size)
        # A component's row leans on that of all components, that on the column, and that on none.
        chances: Floats = np.full(size, 1 / size)
        for seen in counts.sum(axis=(0, 1)), counts.sum(axis=0), counts:
            chances = seen + _PRIOR_CODES * chances
            chances /= chances.sum(axis=-1, keepdims=True)
        tables[:, start:end] = np.log(chances).reshape(len(masses), -1)
    return tables


def _clustered(points: Points, weights: Floats, count: int, random: np.random.Generator) -> Floats:
    """Which of some well-spread points each is nearest, as k-means++ starts."""
    reals = points.reals - weights @ points.reals / weights.sum()
    reals = reals / (np.sqrt(weights @ reals**2 / weights.sum()) + 1e-300)
    nearest, owners = np.full(len(weights), math.inf), np.zeros(len(weights), np.intp)
    for index in range(count):
        chances = weights * nearest if index else weights
        if not chances.sum() > 0:
            break
        seed = random.choice(len(weights), p=chances / chances.sum())
        gaps = ((reals - reals[seed]) ** 2).sum(axis=1)
        gaps += (points.codes != points.codes[seed]).sum(axis=1)
        owners[gaps < nearest] = index
        nearest = np.minimum(nearest, gaps)
    memberships: Floats = (owners == np.arange(count)[:, None]).astype(np.float64)
    return memberships


def _improved(mixture: Mixture, points: Points, weights: Floats, rounds: int) -> Mixture:
    for _ in range(rounds if len(mixture.shares) > 1 else 1):
        joint = mixture.log_joint(points)
        mixture = _maximised(points, np.exp(joint - log_sum(joint, 0)) * weights, mixture.sizes)
    return mixture


def fitted_mixture(
    points: Points,
    weights: Floats,
    groups: NDArray[np.intp] | None,
    sizes: list[int],
    random: np.random.Generator,
) -> Mixture:
    """Doubles the components for as long as that better predicts points that are held out.

    A component for each of `groups` is tried too.
    """
    if len(weights) > _MOST_POINTS:
        rows, counts = np.unique(
            random.choice(len(weights), _MOST_POINTS, p=weights), return_counts=True
        )
        points, weights = points.rows(rows), counts / _MOST_POINTS
        groups = None if groups is None else groups[rows]
    weights = weights / (weights**2).sum()  # they now sum to their ESS
    # Neighbours may be from one chain, so they are held out together.
    is_held = np.arange(len(weights)) // 8 % 4 == 3
    kept, held = points.rows(~is_held), points.rows(is_held)
    if min(weights[is_held].sum(), weights[~is_held].sum()) < 8:
        return _maximised(points, weights[None], sizes)

    def score(mixture: Mixture) -> float:
        return float(np.average(mixture.log_density(held), weights=weights[is_held]))

    best = _maximised(kept, weights[None, ~is_held], sizes)
    highest, failures = score(best), 0
    if groups is not None and len(names := np.unique(groups[~is_held])) > 1:
        masses = (groups[~is_held] == names[:, None]) * weights[~is_held]
        tried = _improved(_maximised(kept, masses, sizes), kept, weights[~is_held], 2)
        if (found := score(tried)) > highest:
            best, highest = tried, found
    for count in _SIZES:
        if failures == 2 or 8 * count > weights.sum():
            break
        masses = _clustered(kept, weights[~is_held], count, random) * weights[~is_held]
        tried = _improved(_maximised(kept, masses, sizes), kept, weights[~is_held], _ROUNDS)
        failures += 1
        if (found := score(tried)) > highest + _LEAST_GAIN:
            best, highest, failures = tried, found, 0
    return _improved(best, points, weights, 2)

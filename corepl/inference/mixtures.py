"""Mixtures over points with real and discrete coordinates, fitted by expectation-maximisation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_DEGREES = 8.0  # of each component's Student t
_SIZES = (2, 4, 8, 16, 32, 64)
_ROUNDS = 12
_LEAST_GAIN = 0.1  # in the mean log density of held-out points, for which more components pay
_MOST_POINTS = 6000
_MOST_BEND, _PRIOR_SKEW = 0.45, 30.0  # over one sd, and as so many points with no skew
# Each component's covariance and tables are drawn towards those of all, as if by so many points.
_PRIOR_POINTS, _PRIOR_CODES = 4.0, 0.2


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
    with np.errstate(divide="ignore"):
        sums: Floats = np.log(np.exp(logs - top).sum(axis)) + top.squeeze(axis)
    return sums


def _bent(gaps: Floats, bends: Floats) -> Floats:
    """The Box-Cox transform of the exponentials, which takes the skew out of a coordinate."""
    return np.expm1(bends * gaps) / bends


def _bends(gaps: Floats, masses: Floats) -> Floats:
    """Those that about cancel the skewness of points, as far as so many can show it."""
    count = masses.sum()
    sds = np.sqrt(masses @ gaps**2 / count) + 1e-150
    scaled = gaps / sds
    skews = masses @ (scaled * scaled * scaled) / (count + _PRIOR_SKEW)
    bends: Floats = np.copysign(np.abs(skews / 3).clip(1e-9, _MOST_BEND), -skews) / sds
    return bends


@dataclass
class Mixture:
    """Each array has a row for each component."""

    shares: Floats
    centres: Floats
    bends: Floats  # of each coordinate about its centre; see `_bent`
    means: Floats  # of the bent coordinates
    factors: Floats  # Cholesky's, of the scale matrices
    inverses: Floats  # of those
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
        for index, inverse in enumerate(self.inverses):
            gaps, bends = points.reals - self.centres[index], self.bends[index]
            whitened = (_bent(gaps, bends) - self.means[index]) @ inverse.T
            squares = np.einsum("ij,ij->i", whitened, whitened)
            logs[index] = gaps @ bends - power * np.log1p(squares / _DEGREES)
        logs[np.isnan(logs)] = -math.inf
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
        for index, rows in enumerate(np.split(reals, ends[:-1])):
            bent, bends = self.means[index] + rows @ self.factors[index].T, self.bends[index]
            # A draw beyond the bend's range is NaN, and so has weight zero.
            rows[:] = self.centres[index] + np.log1p(bends * bent) / bends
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


def _factor(covariance: Floats) -> tuple[Floats, Floats]:
    """Cholesky's factor and its inverse, with a floor for directions in which no points differ."""
    sds = np.sqrt(covariance.diagonal(axis1=-2, axis2=-1))
    correlations = covariance / (sds[..., None] * sds[..., None, :])
    floor = 1e-12 * np.eye(covariance.shape[-1])
    if not np.isfinite(correlations).all():
        raise np.linalg.LinAlgError("the points are too far apart, or too close, for Floats")
    unit = np.linalg.cholesky(correlations + floor)
    return sds[..., None] * unit, np.linalg.inv(unit) / sds[..., None, :]


def _maximised(points: Points, masses: Floats, sizes: list[int]) -> Mixture:
    """The mixture that best fits points, given how many of them each component has of each."""
    masses = masses[masses.sum(axis=1) > 1e-6 * masses.sum()]
    shares, size = masses.sum(axis=1) / masses.sum(), points.reals.shape[1]
    # How well a component is known depends on how many points it has, not on what they weigh.
    masses = masses * (masses.sum(axis=1) / (masses**2).sum(axis=1))[:, None]
    totals = masses.sum(axis=1)
    centres = masses @ points.reals / totals[:, None]
    bends, means = np.empty((2, *centres.shape))
    scatters = np.empty((len(centres), size, size))
    for index, own in enumerate(masses):
        matters = own > 1e-6 * own.max()
        gaps, own = points.reals[matters] - centres[index], own[matters]
        bends[index] = _bends(gaps, own)
        bent = _bent(gaps, bends[index])
        means[index] = own @ bent / own.sum()
        bent -= means[index]
        scatters[index] = (bent * own[:, None]).T @ bent
    pooled = scatters.sum(axis=0) / totals.sum()
    variances = pooled.diagonal() + 1e-26 * (1e-200 + (centres**2).max(axis=0))
    # With few points for so many coordinates, correlations are mostly noise.
    doubt = min(1.0, (size / totals.sum()) ** 2)
    pooled = (1 - doubt) * (pooled - np.diag(pooled.diagonal())) + np.diag(variances)
    prior = _PRIOR_POINTS + size / 2
    # Scales lean on the pooled ones in ratio, so that a narrow peak can stay narrow.
    ratios = scatters.diagonal(axis1=1, axis2=2) / totals[:, None] / variances
    scales = ratios.clip(min=1e-16) ** (totals / (totals + prior) / 2)[:, None]
    leaning = pooled * scales[:, :, None] * scales[:, None, :]
    covariances = (scatters + prior * leaning) / (totals + prior)[:, None, None]
    if len(means) == 1:
        covariances = pooled[None]
    tables = _log_tables(points, masses, sizes)
    return Mixture(shares, centres, bends, means, *_factor(covariances), tables, sizes)


def _log_tables(points: Points, masses: Floats, sizes: list[int]) -> Floats:
    places, starts = points.pairs(sizes)
    tables = np.empty((len(masses), starts[-1]))
    for table, own in zip(tables, masses, strict=True):
        table[:] = np.bincount(places.ravel(), np.repeat(own, len(sizes)), starts[-1])
    for start, end, size in zip(starts, starts[1:], sizes, strict=False):
        counts = tables[:, start:end].reshape(len(masses), -1, size)
        # A component's row leans on its whole table, that on all components', and that on none.
        chances: Floats = np.full(size, 1 / size)
        for seen in counts.sum(axis=(0, 1)), counts.sum(axis=1, keepdims=True), counts:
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
        # A point so far out that it has no density under any component belongs to all alike.
        joint[:, np.isneginf(joint).all(axis=0)] = 0.0
        mixture = _maximised(points, np.exp(joint - log_sum(joint, 0)) * weights, mixture.sizes)
    return mixture


def fitted_mixture(
    points: Points,
    weights: Floats,
    groups: NDArray[np.intp] | None,
    sizes: list[int],
    random: np.random.Generator,
) -> Mixture:
    """A component for each of `groups`, if there are several.

    Otherwise it doubles the components for as long as that better predicts points held out.
    """
    weights = weights / (weights**2).sum()  # they now sum to their ESS
    if groups is not None and len(names := np.unique(groups)) > 1:
        return _maximised(points, (groups == names[:, None]) * weights, sizes)
    if len(weights) > _MOST_POINTS:
        rows, counts = np.unique(
            random.choice(len(weights), _MOST_POINTS, p=weights / weights.sum()), return_counts=True
        )
        points, weights = points.rows(rows), counts * (_MOST_POINTS / (counts**2).sum())
    # Neighbours may be from one chain, so they are held out together.
    is_held = np.arange(len(weights)) // 8 % 4 == 3
    kept, held = points.rows(~is_held), points.rows(is_held)
    if min(weights[is_held].sum(), weights[~is_held].sum()) < 8:
        return _maximised(points, weights[None], sizes)

    def score(mixture: Mixture) -> float:
        return float(np.average(mixture.log_density(held), weights=weights[is_held]))

    best = _maximised(kept, weights[None, ~is_held], sizes)
    highest, failures = score(best), 0
    for count in _SIZES:
        if failures == 2 or 8 * count > weights.sum():
            break
        masses = _clustered(kept, weights[~is_held], count, random) * weights[~is_held]
        failures += 1
        try:
            tried = _improved(_maximised(kept, masses, sizes), kept, weights[~is_held], _ROUNDS)
        except np.linalg.LinAlgError:
            continue
        if (found := score(tried)) > highest + _LEAST_GAIN:
            best, highest, failures = tried, found, 0
    return _improved(best, points, weights, 2)

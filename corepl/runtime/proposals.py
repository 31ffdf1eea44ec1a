"""The proposal of nested SMC, a mixture of Student t's and the prior, and how it is fitted."""

import math
from typing import NamedTuple

import numpy as np

from corepl.runtime.batches import Floats

_DEGREES = 5.0
# The prior's share of a proposal bounds the weights.
DEFENCE = 0.05
_CUTS, _CUT_STEPS = 8, 6
# The halves of a Gaussian have 0.19 more entropy than the whole, and those of two modes far less.
_CUT_SLACK = 0.05


class Ellipse(NamedTuple):
    """The centre and shape of a Gaussian, and of a Student t."""

    mean: Floats
    factor: Floats

    def whitened(self, points: Floats) -> Floats:
        """A column for each point."""
        return np.linalg.inv(self.factor) @ (points - self.mean).T

    def distances(self, points: Floats) -> Floats:
        squares: Floats = (self.whitened(points) ** 2).sum(axis=0)
        return squares

    def log_volume(self) -> float:
        return float(np.log(self.factor.diagonal()).sum())

    def divergence(self, other: "Ellipse") -> float:
        """Kullback and Leibler's, of the other Gaussian from this one."""
        spread = (np.linalg.solve(other.factor, self.factor) ** 2).sum()
        squares = spread + other.distances(self.mean[None])[0] - len(self.mean)
        return float(squares / 2 + other.log_volume() - self.log_volume())

    def log_t_density(self, points: Floats) -> Floats:
        size = len(self.mean)
        power = (_DEGREES + size) / 2
        constant = math.lgamma(power) - math.lgamma(_DEGREES / 2)
        constant -= size / 2 * math.log(_DEGREES * math.pi) + self.log_volume()
        densities: Floats = constant - power * np.log1p(self.distances(points) / _DEGREES)
        return densities

    def draw_t(self, count: int, random: np.random.Generator) -> Floats:
        spread = np.sqrt(_DEGREES / random.chisquare(_DEGREES, (count, 1)))
        return self.mean + spread * random.standard_normal((count, len(self.mean))) @ self.factor.T


class Proposal(NamedTuple):
    """With no ellipses it is the prior."""

    ellipses: tuple[Ellipse, ...] = ()
    shares: tuple[float, ...] = (1.0,)

    def log_density(self, points: Floats, log_priors: Floats) -> Floats:
        if not self.ellipses:
            return log_priors
        mixed: Floats = math.log(DEFENCE) + log_priors
        for ellipse, share in zip(self.ellipses, self.shares, strict=True):
            heavy = math.log(share * (1 - DEFENCE)) + ellipse.log_t_density(points)
            mixed = np.logaddexp(mixed, heavy)
        return mixed

    def draw_t(self, count: int, random: np.random.Generator) -> Floats:
        counts = random.multinomial(count, self.shares).tolist()
        parts = zip(self.ellipses, counts, strict=True)
        return np.concatenate([ellipse.draw_t(number, random) for ellipse, number in parts])


def _without_noise(estimates: Floats, variance: float) -> Floats:
    """James and Stein's shrinkage of many estimates towards zero."""
    signal = float((estimates**2).sum())
    return estimates * max(0.0, 1 - variance * max(estimates.size - 2, 0) / (signal or 1.0))


def fitted(points: Floats, weights: Floats, last: Ellipse | None, is_travelling: bool) -> Ellipse:
    """Matches moments, but keeps the last shape in so far as the change may be noise."""
    mean, noise = weights @ points, float((weights**2).sum())
    if last is None:
        last = Ellipse(mean, np.diag(np.sqrt(weights @ (points - mean) ** 2)))
    whitened = np.linalg.solve(last.factor, (points - mean).T)
    moments = (whitened * weights) @ whitened.T / (1 - noise)
    log_sds = 0.5 * np.log(moments.diagonal())
    below = np.tril_indices(len(mean), -1)
    shape = np.eye(len(mean))
    correlations = (moments / np.exp(log_sds + log_sds[:, None]))[below]
    shape[below] = shape.T[below] = _without_noise(correlations, noise)
    log_sds = log_sds.mean() + _without_noise(log_sds - log_sds.mean(), noise / 2)
    shape *= np.exp(log_sds + log_sds[:, None])
    if is_travelling:
        # The draws run out ahead of the mean, so left alone the fit would narrow along its way.
        step = np.linalg.solve(last.factor, mean - last.mean)
        shape += np.outer(step, step)
    if not np.isfinite(shape).all():
        raise np.linalg.LinAlgError
    return Ellipse(mean, last.factor @ np.linalg.cholesky(shape))


def halves(
    points: Floats, weights: Floats, whole: Ellipse, random: np.random.Generator
) -> list[Ellipse]:
    """The best of a few cuts by weighted 2-means; none if they fit no better than the whole."""
    matters = weights > 1e-4 * weights.max()
    points, weights = points[matters], weights[matters]
    whitened = whole.whitened(points).T
    best: list[Ellipse] = []
    least = whole.log_volume() + _CUT_SLACK
    for direction in random.standard_normal((_CUTS, len(whole.mean))):
        side = whitened @ direction > 0
        try:
            for _ in range(_CUT_STEPS):
                near, far = (np.average(whitened[s], 0, weights[s]) for s in (side, ~side))
                side = (whitened - (near + far) / 2) @ (near - far) > 0
            masses = [weights[s].sum() for s in (side, ~side)]
            parts = [
                fitted(points[s], weights[s] / mass, whole, is_travelling=False)
                for s, mass in zip((side, ~side), masses, strict=True)
            ]
        except (ZeroDivisionError, np.linalg.LinAlgError):
            continue
        entropy = sum(
            m * (p.log_volume() - math.log(m)) for p, m in zip(parts, masses, strict=True)
        )
        if entropy < least:
            best, least = parts, entropy
    return best

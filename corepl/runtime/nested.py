"""Nested SMC: importance sampling of the parameters, with a filter for each draw's likelihood.

This is importance sampling squared (Tran et al., 2013). The proposal is adapted by the
cross-entropy method and then frozen, so Z is unbiased however well the adaptation went.
"""

import math
from typing import NamedTuple

import numpy as np

from corepl.options import RunSettings
from corepl.runtime import batches
from corepl.runtime.batches import COLUMN, Batch, Floats, Order, RunBatch
from corepl.runtime.image import Image, RawRun

ITERATIONS = 1000
# Without particles to simulate, a draw costs one pass over the data.
_EXACT_ITERATIONS, _EXACT_ROUND = 20_000, 1000
_LEAST_ROUND, _ROUND_PER_PARAMETER, _LARGEST_ROUND = 120, 15, 1000
_MOST_ROUNDS, _POOLED_ROUNDS = 200, 6
# For each stage: how much cheaper its filters are, and over how many rounds it looks for a gain.
_STAGES = ((16, 3), (4, 5))
_FEWEST_PARTICLES, _ARRIVALS, _LEAST_GAIN = 100, 3, 1.0
_KEPT_ESS, _AMPLE_ESS = 0.4, 200
_DEGREES = 5.0
# The prior's share of the proposal bounds the weights.
_DEFENCE = 0.05
# How far below the median a draw's log prior weight may lie before it plays Russian roulette: at
# least a fixed amount, and a multiple of the usual spread.
_LEAST_SHORTFALL, _SHORTFALL_SPREADS = 15.0, 6.0


class _Ellipse(NamedTuple):
    """The centre and shape of a Gaussian, and of a Student t."""

    mean: Floats
    factor: Floats

    def distances(self, points: Floats) -> Floats:
        squares: Floats = (np.linalg.solve(self.factor, (points - self.mean).T) ** 2).sum(axis=0)
        return squares

    def log_t_density(self, points: Floats) -> Floats:
        size = len(self.mean)
        power = (_DEGREES + size) / 2
        constant = math.lgamma(power) - math.lgamma(_DEGREES / 2)
        constant -= size / 2 * math.log(_DEGREES * math.pi) + np.log(self.factor.diagonal()).sum()
        densities: Floats = constant - power * np.log1p(self.distances(points) / _DEGREES)
        return densities

    def draw_t(self, count: int, random: np.random.Generator) -> Floats:
        spread = np.sqrt(_DEGREES / random.chisquare(_DEGREES, (count, 1)))
        return self.mean + spread * random.standard_normal((count, len(self.mean))) @ self.factor.T


class _Round(NamedTuple):
    """Draws from one proposal; None is the prior."""

    proposal: _Ellipse | None
    points: Floats
    log_priors: Floats
    log_likelihoods: Floats


def _log_proposal(proposal: _Ellipse | None, points: Floats, log_priors: Floats) -> Floats:
    if proposal is None:
        return log_priors
    heavy = math.log1p(-_DEFENCE) + proposal.log_t_density(points)
    mixed: Floats = np.logaddexp(heavy, math.log(_DEFENCE) + log_priors)
    return mixed


def _log_chances(log_ratios: Floats) -> Floats:
    """Of being run at all. The proposal's tails reach values at which a simulation might never end.

    Where the data contradict the prior, it falls steeply across the whole posterior.
    """
    low, middle = np.quantile(log_ratios, (0.16, 0.5), method="lower")
    shortfall = np.fmax(_LEAST_SHORTFALL, _SHORTFALL_SPREADS * (middle - low))
    log_chances: Floats = np.fmin(log_ratios - middle + shortfall, 0)
    return log_chances


def _normalised(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def _ess(log_weights: Floats) -> float:
    return float(1 / (_normalised(log_weights) ** 2).sum())


class _Sampler:
    def __init__(self, random: np.random.Generator, run_batch: RunBatch) -> None:
        self._random, self._run_batch = random, run_batch
        # A draw that dies may stop before its last parameter.
        self.size = int(self._run(batches.blank_draws(_LEAST_ROUND)).column("used").max())

    def _run(self, draws: Floats, particles: int = 0, kept: int = 0) -> Batch:
        return self._run_batch(Order(draws, particles, kept, batches.new_key(self._random)))

    def _draws(self, points: Floats) -> Floats:
        draws = batches.blank_draws(len(points), self.size)
        draws[:, COLUMN["coordinates"] :] = points
        return draws

    def sample(
        self, proposal: _Ellipse | None, count: int, particles: int, kept: int = 0
    ) -> tuple[_Round, Batch]:
        """The draws that are left out have weight zero."""
        random = self._random
        if proposal is None:
            draws = batches.blank_draws(count, self.size)
        else:
            draws = self._draws(proposal.draw_t(count, random))
        draws[:, COLUMN["fromPrior"]] = random.random(count) < (_DEFENCE if proposal else 1)
        priced = self._run(draws)
        points = priced.draws[:, COLUMN["coordinates"] :]
        log_priors = np.nan_to_num(priced.column("logPrior"), nan=-np.inf, neginf=-np.inf)
        ratios = log_priors - _log_proposal(proposal, points, log_priors)
        log_chances = _log_chances(ratios)
        runs = np.log(random.random(count)) < log_chances
        batch = self._run(self._draws(points[runs]), particles, kept)
        log_likelihoods = batch.column("logZ") - log_chances[runs]
        return _Round(proposal, points[runs], log_priors[runs], log_likelihoods), batch


def _refitted(rounds: list[_Round], current: _Ellipse | None) -> tuple[_Ellipse | None, float]:
    """Moves from `current` towards the posterior, by the greatest power that keeps enough ESS."""
    points, log_priors, log_likelihoods = (
        np.concatenate([round_[field] for round_ in rounds]) for field in (1, 2, 3)
    )
    alive = np.isfinite(log_priors + log_likelihoods)
    points, log_priors = points[alive], log_priors[alive]
    size = points.shape[1]
    if len(points) < size + 5 and len(points) < _LEAST_ROUND / 2:
        return current, 0.0
    proposals = [_log_proposal(round_.proposal, points, log_priors) for round_ in rounds]
    # The t is only there to be drawn from: tempering from it would widen the fit at every round.
    reference = log_priors if current is None else -0.5 * current.distances(points)
    base = reference - np.logaddexp.reduce(proposals)
    gain = log_priors + log_likelihoods[alive] - reference
    wanted, power = min(_KEPT_ESS * _ess(base), max(_AMPLE_ESS, 10 * size)), 1.0
    while _ess(base + power * gain) < wanted and power > 1e-300:
        power *= 0.8
    weights = _normalised(base + power * gain)
    try:
        return _fitted(points, weights, current, is_travelling=power < 1), power
    except np.linalg.LinAlgError:
        return current, 0.0


def _without_noise(estimates: Floats, variance: float) -> Floats:
    """James and Stein's shrinkage of many estimates towards zero."""
    signal = float((estimates**2).sum())
    return estimates * max(0.0, 1 - variance * max(estimates.size - 2, 0) / (signal or 1.0))


def _fitted(
    points: Floats, weights: Floats, last: _Ellipse | None, is_travelling: bool
) -> _Ellipse:
    """Matches moments, but keeps the last shape in so far as the change may be noise."""
    mean, noise = weights @ points, float((weights**2).sum())
    if last is None:
        last = _Ellipse(mean, np.diag(np.sqrt(weights @ (points - mean) ** 2)))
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
    return _Ellipse(mean, last.factor @ np.linalg.cholesky(shape))


def _adapt(sampler: _Sampler, count: int, particles: int) -> tuple[_Ellipse | None, int]:
    """Uses the cheapest filters until they teach no more. Also gives the number of rounds."""
    proposal: _Ellipse | None = None
    total = arrivals = 0
    for divisor, patience in _STAGES:
        cheap = min(particles, max(_FEWEST_PARTICLES, particles // divisor))
        rounds: list[_Round] = []
        scores: list[float] = []
        while total < _MOST_ROUNDS and arrivals < _ARRIVALS and not _has_stalled(scores, patience):
            latest = sampler.sample(proposal, count, cheap)[0]
            rounds = [*rounds, latest][-_POOLED_ROUNDS:]
            proposal, power = _refitted(rounds, proposal)
            scores.append(float(np.quantile(_log_weights(latest), 0.75, method="lower")))
            total, arrivals = total + 1, arrivals + (power == 1)
            if power == 0:  # nearly all died
                cheap = min(particles, 2 * cheap)
    return proposal, total


def _has_stalled(scores: list[float], patience: int) -> bool:
    """Noisy likelihoods keep the power below 1, but a typical weight then stops rising."""
    recent, earlier = scores[-patience:], scores[-2 * patience : -patience]
    return len(earlier) == patience and sum(recent) <= sum(earlier) + _LEAST_GAIN


def _log_weights(drawn: _Round) -> Floats:
    ratios = drawn.log_priors - _log_proposal(drawn.proposal, drawn.points, drawn.log_priors)
    return drawn.log_likelihoods + np.nan_to_num(ratios, nan=0.0, neginf=-np.inf)


def run_nested(
    image: Image, settings: RunSettings, random: np.random.Generator, run_batch: RunBatch
) -> RawRun:
    sampler = _Sampler(random, run_batch)
    is_exact = not image.sizes["needsParticles"]
    count = settings.iterations or (_EXACT_ITERATIONS if is_exact and sampler.size else ITERATIONS)
    kept = batches.samples_per_filter(count, settings.particles)
    proposal, rounds = None, 0
    # A heavy tail may overflow a density, and infinities then do what they should.
    with np.errstate(all="ignore"):
        if sampler.size:
            width = min(_LARGEST_ROUND, max(_LEAST_ROUND, _ROUND_PER_PARAMETER * sampler.size))
            proposal, rounds = (
                _adapt(sampler, _EXACT_ROUND, 1)
                if is_exact
                else _adapt(sampler, width, settings.particles)
            )
        drawn, batch = sampler.sample(
            proposal, count, kept if is_exact else settings.particles, kept
        )
        log_weights = _log_weights(drawn)
    diagnostics: dict[str, float] = {
        "parameters": sampler.size,
        "adaptation_rounds": rounds,
        "iterations": count,
    }
    log_z, ess = float(np.logaddexp.reduce(log_weights)) - math.log(count), 0.0
    if log_z > -math.inf:
        ess = diagnostics["draws_ess"] = _ess(log_weights)
        if count > 1:
            diagnostics["log_z_se"] = math.sqrt(max(count / ess - 1, 0) / (count - 1))
    return RawRun(
        log_z=log_z,
        ess=ess,
        log_weights=np.repeat(log_weights, kept),
        words=batch.words,
        trace=batches.no_trace(),
        died_at=batch.died_at(image) if log_z == -math.inf else None,
        memory=batch.memory,
        diagnostics=diagnostics,
    )

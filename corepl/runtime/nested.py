"""Nested SMC: importance sampling of the parameters, with a filter for each draw's likelihood.

This is importance sampling squared (Tran et al., 2013). The proposal is adapted by the
cross-entropy method and then frozen, so Z is unbiased however well the adaptation went.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from corepl.options import RunSettings
from corepl.runtime import batches
from corepl.runtime.batches import COLUMN, Batch, Floats, Order, RunBatch
from corepl.runtime.image import Image, RawRun
from corepl.runtime.proposals import DEFENCE, Ellipse, Proposal, fitted, halves

ITERATIONS = 1000
# Without particles to simulate, a draw costs one pass over the data.
_EXACT_ITERATIONS, _EXACT_ROUND = 20_000, 1000
_LEAST_ROUND, _ROUND_PER_PARAMETER, _LARGEST_ROUND = 120, 15, 1000
_MOST_ROUNDS, _POOLED_ROUNDS = 200, 6
# For each stage: how much cheaper its filters are, and over how many rounds it looks for a gain.
_STAGES = ((16, 3), (4, 5))
_FEWEST_PARTICLES, _ARRIVALS, _LEAST_GAIN = 100, 3, 1.0
_KEPT_ESS = 0.4
_MOST_EXACT_ROUNDS, _EXACT_PATIENCE = 400, 5
# Two ellipses are alike within this divergence.
_ALIKE = 0.6
_WIDEST_CUT, _LEAST_HOPE, _NEGLIGIBLE_MASS = 20, 3, 1e-6
# How far below the median a draw's log prior weight may lie before it plays Russian roulette: at
# least a fixed amount, and a multiple of the usual spread.
_LEAST_SHORTFALL, _SHORTFALL_SPREADS = 15.0, 6.0


class _Round(NamedTuple):
    proposal: Proposal
    points: Floats
    log_priors: Floats
    log_likelihoods: Floats


class _Cloud(NamedTuple):
    points: Floats
    weights: Floats
    power: float  # at 1, the weights are the posterior's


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


def _ample_ess(size: int) -> int:
    return max(200, 10 * size)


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
        self, proposal: Proposal, count: int, particles: int, kept: int = 0
    ) -> tuple[_Round, Batch]:
        """The draws that are left out have weight zero."""
        random = self._random
        if proposal.ellipses:
            draws = self._draws(proposal.draw_t(count, random))
        else:
            draws = batches.blank_draws(count, self.size)
        draws[:, COLUMN["fromPrior"]] = random.random(count) < (DEFENCE if proposal.ellipses else 1)
        priced = self._run(draws)
        points = priced.draws[:, COLUMN["coordinates"] :]
        log_priors = np.nan_to_num(priced.column("logPrior"), nan=-np.inf, neginf=-np.inf)
        ratios = log_priors - proposal.log_density(points, log_priors)
        log_chances = _log_chances(ratios)
        runs = np.log(random.random(count)) < log_chances
        batch = self._run(self._draws(points[runs]), particles, kept)
        log_likelihoods = batch.column("logZ") - log_chances[runs]
        return _Round(proposal, points[runs], log_priors[runs], log_likelihoods), batch


def _tempered(rounds: list[_Round], current: Ellipse | None) -> _Cloud | None:
    """Moves from `current` towards the posterior, by the greatest power that keeps enough ESS."""
    points, log_priors, log_likelihoods = (
        np.concatenate([round_[part] for round_ in rounds]) for part in (1, 2, 3)
    )
    alive = np.isfinite(log_priors + log_likelihoods)
    points, log_priors = points[alive], log_priors[alive]
    size = points.shape[1]
    if len(points) < size + 5 and len(points) < _LEAST_ROUND / 2:
        return None
    proposals = [round_.proposal.log_density(points, log_priors) for round_ in rounds]
    # The t is only there to be drawn from: tempering from it would widen the fit at every round.
    reference = log_priors if current is None else -0.5 * current.distances(points)
    base = reference - np.logaddexp.reduce(proposals)
    gain = log_priors + log_likelihoods[alive] - reference
    wanted, power = min(_KEPT_ESS * _ess(base), _ample_ess(size)), 1.0
    while _ess(base + power * gain) < wanted and power > 1e-300:
        power *= 0.8
    return _Cloud(points, _normalised(base + power * gain), power)


@dataclass
class _Search:
    """One ellipse on its way to the posterior, or to a mode of it; None is the prior."""

    ellipse: Ellipse | None = None
    rounds: list[_Round] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    arrivals: int = 0

    def advance(self, sampler: _Sampler, count: int, particles: int) -> _Cloud | None:
        """Gives what it fitted, unless nearly all draws died."""
        proposal = Proposal((self.ellipse,) if self.ellipse else ())
        latest = sampler.sample(proposal, count, particles)[0]
        self.rounds = [*self.rounds, latest][-_POOLED_ROUNDS:]
        self.scores.append(float(np.quantile(_log_weights(latest), 0.75, method="lower")))
        if cloud := _tempered(self.rounds, self.ellipse):
            try:
                self.ellipse = fitted(cloud.points, cloud.weights, self.ellipse, cloud.power < 1)
            except np.linalg.LinAlgError:
                return None
            # One stray draw in another mode is enough to keep the power below 1.
            is_ample = 1 / float((cloud.weights**2).sum()) > 3 * _ample_ess(sampler.size)
            self.arrivals += cloud.power == 1 or is_ample
        return cloud

    def peak(self) -> float:
        """The highest log density of the posterior, times Z, in the latest round."""
        latest = self.rounds[-1]
        return float(np.fmax.reduce(latest.log_priors + latest.log_likelihoods, initial=-np.inf))

    def is_over(self, patience: int) -> bool:
        """Noisy likelihoods keep the power below 1, but a typical weight then stops rising."""
        recent, earlier = self.scores[-patience:], self.scores[-2 * patience : -patience]
        has_stalled = len(earlier) == patience and sum(recent) <= sum(earlier) + _LEAST_GAIN
        return has_stalled or self.arrivals >= _ARRIVALS


def _adapt_to_filters(sampler: _Sampler, particles: int) -> tuple[Proposal, int]:
    """Uses the cheapest filters until they teach no more. Also gives the number of rounds."""
    count = min(_LARGEST_ROUND, max(_LEAST_ROUND, _ROUND_PER_PARAMETER * sampler.size))
    search, total = _Search(), 0
    for divisor, patience in _STAGES:
        cheap = min(particles, max(_FEWEST_PARTICLES, particles // divisor))
        search = _Search(search.ellipse, arrivals=search.arrivals)
        while total < _MOST_ROUNDS and not search.is_over(patience):
            if search.advance(sampler, count, cheap) is None:
                cheap = min(particles, 2 * cheap)
            total += 1
    return Proposal((search.ellipse,) if search.ellipse else ()), total


def _adapt_to_modes(sampler: _Sampler, random: np.random.Generator) -> tuple[Proposal, int]:
    """For an exact likelihood, where an ellipse that stands still short of its goal is too plain.

    It may span several modes, of which it would soon lose all but one, so it is cut in two.
    """
    pending, ended, total = deque([_Search()]), list[_Search](), 0
    highest = -math.inf
    while pending and total < _MOST_EXACT_ROUNDS:
        search = pending.popleft()
        before, cloud = search.ellipse, search.advance(sampler, _EXACT_ROUND, 1)
        total, highest = total + 1, max(highest, search.peak())
        parts = []
        if cloud and before and (after := search.ellipse):
            # A cloud at power p lies about size / 2p below the top of its mode.
            is_hopeless = (highest - search.peak()) * cloud.power > sampler.size + _LEAST_HOPE
            others = (other.ellipse for other in (*ended, *pending) if other.ellipse)
            if is_hopeless or any(after.divergence(other) < _ALIKE for other in others):
                if ended or pending:
                    continue
            is_stuck = not search.arrivals and after.divergence(before) < _ALIKE
            if is_stuck and sampler.size <= _WIDEST_CUT:
                parts = halves(cloud.points, cloud.weights, after, random)
        if parts:
            pending += [_Search(part, search.rounds) for part in parts]
        else:
            (ended if search.is_over(_EXACT_PATIENCE) else pending).append(search)
    return _mixture([*ended, *pending]), total


def _mixture(searches: list[_Search]) -> Proposal:
    """Half is shared by mass, and half equally among those that may have any."""
    searches = [search for search in searches if search.ellipse]
    if not searches:
        return Proposal()
    log_masses = np.array([np.logaddexp.reduce(_log_weights(s.rounds[-1])) for s in searches])
    masses = _normalised(np.nan_to_num(log_masses))
    kept = [
        (search.ellipse, mass)
        for search, mass in zip(searches, masses.tolist(), strict=True)
        if search.ellipse and (mass > _NEGLIGIBLE_MASS or search.arrivals == 0)
    ]
    shares = np.array([mass + 1 / len(kept) for _, mass in kept])
    return Proposal(tuple(ellipse for ellipse, _ in kept), tuple(shares / shares.sum()))


def _log_weights(drawn: _Round) -> Floats:
    ratios = drawn.log_priors - drawn.proposal.log_density(drawn.points, drawn.log_priors)
    return drawn.log_likelihoods + np.nan_to_num(ratios, nan=0.0, neginf=-np.inf)


def run_nested(
    image: Image, settings: RunSettings, random: np.random.Generator, run_batch: RunBatch
) -> RawRun:
    sampler = _Sampler(random, run_batch)
    is_exact = not image.sizes["needsParticles"]
    count = settings.iterations or (_EXACT_ITERATIONS if is_exact and sampler.size else ITERATIONS)
    kept = batches.samples_per_filter(count, settings.particles)
    proposal, rounds = Proposal(), 0
    # A heavy tail may overflow a density, and infinities then do what they should.
    with np.errstate(all="ignore"):
        if sampler.size:
            proposal, rounds = (
                _adapt_to_modes(sampler, random)
                if is_exact
                else _adapt_to_filters(sampler, settings.particles)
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

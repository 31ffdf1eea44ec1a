"""Brings the proposal of nested SMC near the posterior, by the cross-entropy method."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from corepl.runtime.batches import Floats
from corepl.runtime.importance import Round, Sampler, ess_of, normalised
from corepl.runtime.proposals import Ellipse, Proposal, fitted, halves

_POOLED_ROUNDS, _KEPT_ESS = 6, 0.4
_ARRIVALS, _LEAST_GAIN = 3, 1.0

# With filters. A stage says how much cheaper they are, and how many rounds it waits for a gain.
_STAGES = ((16, 3), (4, 5))
_LEAST_ROUND, _ROUND_PER_PARAMETER, _LARGEST_ROUND = 120, 15, 1000
_MOST_ROUNDS, _FEWEST_PARTICLES = 200, 100

# With an exact likelihood.
_EXACT_ROUND, _MOST_EXACT_ROUNDS, _EXACT_PATIENCE = 1000, 400, 5
_ALIKE = 0.6  # the divergence of two ellipses
_WIDEST_CUT, _LEAST_HOPE, _NEGLIGIBLE_MASS = 20, 3, 1e-6


class _Cloud(NamedTuple):
    points: Floats
    weights: Floats
    power: float  # at 1, the weights are the posterior's


def _ample_ess(size: int) -> int:
    return max(200, 10 * size)


def _tempered(rounds: list[Round], current: Ellipse | None) -> _Cloud | None:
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
    wanted, power = min(_KEPT_ESS * ess_of(base), _ample_ess(size)), 1.0
    while ess_of(base + power * gain) < wanted and power > 1e-300:
        power *= 0.8
    return _Cloud(points, normalised(base + power * gain), power)


@dataclass
class _Search:
    """One ellipse on its way to the posterior, or to a mode of it; None is the prior."""

    ellipse: Ellipse | None = None
    rounds: list[Round] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    arrivals: int = 0

    def advance(self, sampler: Sampler, count: int, particles: int) -> _Cloud | None:
        """Gives what it fitted, unless nearly all draws died."""
        proposal = Proposal((self.ellipse,) if self.ellipse else ())
        latest = sampler.sample(proposal, count, particles)[0]
        self.rounds = [*self.rounds, latest][-_POOLED_ROUNDS:]
        self.scores.append(float(np.quantile(latest.log_weights(), 0.75, method="lower")))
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


def adapt_to_filters(sampler: Sampler, particles: int) -> tuple[Proposal, int]:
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


def adapt_to_modes(sampler: Sampler, random: np.random.Generator) -> tuple[Proposal, int]:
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
    log_masses = np.array([np.logaddexp.reduce(s.rounds[-1].log_weights()) for s in searches])
    masses = normalised(np.nan_to_num(log_masses))
    kept = [
        (search.ellipse, mass)
        for search, mass in zip(searches, masses.tolist(), strict=True)
        if search.ellipse and (mass > _NEGLIGIBLE_MASS or search.arrivals == 0)
    ]
    shares = np.array([mass + 1 / len(kept) for _, mass in kept])
    return Proposal(tuple(ellipse for ellipse, _ in kept), tuple(shares / shares.sum()))

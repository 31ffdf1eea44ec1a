"""Weighted draws of a model's parameters, each with a filter's estimate of its likelihood."""

from typing import NamedTuple

import numpy as np

from corepl.runtime import batches
from corepl.runtime.batches import COLUMN, Batch, Floats, Order, RunBatch
from corepl.runtime.proposals import DEFENCE, Proposal

_COUNTING_DRAWS = 120
# How far below the median a draw's log prior weight may lie before it plays Russian roulette: at
# least a fixed amount, and a multiple of the usual spread.
_LEAST_SHORTFALL, _SHORTFALL_SPREADS = 15.0, 6.0


class Round(NamedTuple):
    proposal: Proposal
    points: Floats
    log_priors: Floats
    log_likelihoods: Floats

    def log_weights(self) -> Floats:
        ratios = self.log_priors - self.proposal.log_density(self.points, self.log_priors)
        return self.log_likelihoods + np.nan_to_num(ratios, nan=0.0, neginf=-np.inf)


def normalised(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def ess_of(log_weights: Floats) -> float:
    return float(1 / (normalised(log_weights) ** 2).sum())


def _log_chances(log_ratios: Floats) -> Floats:
    """Of being run at all. The proposal's tails reach values at which a simulation might never end.

    Where the data contradict the prior, it falls steeply across the whole posterior.
    """
    low, middle = np.quantile(log_ratios, (0.16, 0.5), method="lower")
    shortfall = np.fmax(_LEAST_SHORTFALL, _SHORTFALL_SPREADS * (middle - low))
    log_chances: Floats = np.fmin(log_ratios - middle + shortfall, 0)
    return log_chances


class Sampler:
    def __init__(self, random: np.random.Generator, run_batch: RunBatch) -> None:
        self._random, self._run_batch = random, run_batch
        # A draw that dies may stop before its last parameter.
        self.size = int(self._run(batches.blank_draws(_COUNTING_DRAWS)).column("used").max())

    def _run(self, draws: Floats, particles: int = 0, kept: int = 0) -> Batch:
        return self._run_batch(Order(draws, particles, kept, batches.new_key(self._random)))

    def _draws(self, points: Floats) -> Floats:
        draws = batches.blank_draws(len(points), self.size)
        draws[:, COLUMN["coordinates"] :] = points
        return draws

    def sample(
        self, proposal: Proposal, count: int, particles: int, kept: int = 0
    ) -> tuple[Round, Batch]:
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
        return Round(proposal, points[runs], log_priors[runs], log_likelihoods), batch

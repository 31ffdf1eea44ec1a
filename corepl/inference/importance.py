"""Importance sampling from laws that independent searches have fitted to the posterior.

The laws are frozen before the draws that count, and mixed with the prior, so Z is unbiased. But a
mode that all of them lack is seldom drawn. Only their disagreement can show that: see `unseen`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corepl.inference.laws import Law
from corepl.inference.mixtures import Floats, log_sum
from corepl.inference.tempering import keyed
from corepl.inference.workers import Workers
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Batch
from corepl.runtime.tables import Table, blank_traces

LEAST_SEARCHES = 3
PRIOR_SHARE = 0.05  # of the draws, which bounds their weights
# A law covers a point if its log density there is within this of the highest of any law.
_COVERING = 5.0
_LEAST_TELLING_ESS = 5


def normalised(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def ess_of(log_weights: Floats) -> float:
    is_dead = log_weights.max() == -math.inf
    return 0.0 if is_dead else float(1 / (normalised(log_weights) ** 2).sum())


def log_mean(log_weights: Floats) -> float:
    return float(log_sum(log_weights, 0)) - math.log(len(log_weights))


class Draws(NamedTuple):
    """Weighted traces, and the results of each."""

    traces: Table
    log_weights: Floats
    results: RawRun

    def as_run(self) -> RawRun:
        """The draws as one run, with the error that their weights show."""
        count, ess = len(self.log_weights), ess_of(self.log_weights)
        diagnostics = {"iterations": count, "draws_ess": ess}
        if ess and count > 1:
            diagnostics["log_z_se"] = math.sqrt(max(count / ess - 1, 0) / (count - 1))
        return replace(
            self.results,
            log_z=log_mean(self.log_weights),
            ess=ess,
            log_weights=np.repeat(self.log_weights, self.results.group),
            diagnostics=diagnostics,
        )


class Unseen(NamedTuple):
    """The shares of the posterior that all the laws may lack, and that a typical one lacks."""

    by_all: float
    by_one: float


class ImportanceSampler:
    """Draws equally from some laws, and a little from the prior; with no law, only from that."""

    def __init__(self, workers: Workers, laws: Sequence[Law] = ()) -> None:
        self._workers, self._laws, self._random = workers, laws, workers.new_generator()
        self._log_weights = np.zeros(0)  # of all its draws
        self._lengths = np.zeros(0, np.int64)
        self._coverings = np.zeros((len(laws), 0), bool)  # whether each law covers each draw

    def _proposals(self, count: int) -> tuple[Table, Floats]:
        """Traces, and jitters for them. One with no choices will be drawn from the prior."""
        laws, random = self._laws, self._random
        room = max((law.longest for law in laws), default=0)
        traces, jitters = blank_traces(count, room), random.random((count, room)) - 0.5
        if laws:
            # Each gets its share to within one draw, and exactly on average.
            each = count * (1 - PRIOR_SHARE) / len(laws)
            ends = (each * np.arange(1, len(laws) + 1) + random.random()).astype(int).tolist()
            for law, start, end in zip(laws, [0, *ends], ends, strict=False):
                law.fill(traces[start:end], jitters[start:end], random)
        order = random.permutation(count)
        return traces[order], jitters[order]

    def _log_densities(self, traces: Table, jitters: Floats) -> Floats:
        """A row for each law, scaled by its share of the draws."""
        share = math.log((1 - PRIOR_SHARE) / len(self._laws))
        return share + np.array([law.log_density(traces, jitters) for law in self._laws])

    def draw(self, count: int, particles: int, kept: int) -> Draws:
        """Independent draws, each with a filter of `particles` and `kept` results."""
        random = self._random
        with np.errstate(all="ignore"):
            traces, jitters = self._proposals(count)
            # A law's tails reach values at which a simulation might never end. Where the prior is
            # far below its usual, a draw plays Russian roulette for its filter.
            needed = np.full(count, -math.inf)
            if particles and self._laws:
                needed[traces["length"] > 0] = min(law.least_prior for law in self._laws)
            least_priors = needed + np.log(random.random(count))
        done = self._workers.evaluate(Batch(keyed(traces, random), least_priors, particles, kept))
        assert done.traces is not None
        traces, log_weights = done.traces, done.traces["logWeight"].copy()
        if self._laws:
            with np.errstate(all="ignore"):
                densities = self._log_densities(traces, jitters)
                ratios = log_sum(densities, 0) - traces["logPrior"]
                log_weights += np.fmax(needed - traces["logPrior"], 0)
                log_weights -= np.logaddexp(math.log(PRIOR_SHARE), ratios)
            log_weights[traces["logWeight"] == -math.inf] = -math.inf
            covering = densities > densities.max(axis=0) - _COVERING
            self._coverings = np.hstack([self._coverings, covering])
        self._log_weights = np.append(self._log_weights, log_weights)
        self._lengths = np.append(self._lengths, traces["length"])
        return Draws(traces, log_weights, done.run)

    @property
    def draws(self) -> int:
        return len(self._log_weights)

    def ess(self) -> float:
        """The effective number of all its draws so far."""
        return ess_of(self._log_weights)

    def unseen(self) -> Unseen:
        """What a share p of k independent searches found, all would miss with chance (1 - p)^k.

        Later searches are larger, so the last few are also judged alone.
        """
        if not self._laws or self.ess() < _LEAST_TELLING_ESS:
            return Unseen(1.0, 1.0)
        weights, count = normalised(self._log_weights), len(self._laws)

        def by_last(laws: int) -> Unseen:
            misses = 1 - self._coverings[-laws:].mean(axis=0)
            return Unseen(float((weights * misses**laws).sum()), float((weights * misses).sum()))

        return min(map(by_last, range(min(count, LEAST_SEARCHES), count + 1)))

    def missed_shares(self) -> Floats:
        """For each law, the share of the posterior that it lacks."""
        return np.asarray((~self._coverings * normalised(self._log_weights)).sum(axis=1))

    def log_z_by_length(self) -> dict[int, float]:
        """The part of log Z that is owed to traces of each length."""
        return {
            length: log_mean(np.where(self._lengths == length, self._log_weights, -math.inf))
            for length in np.unique(self._lengths[self._log_weights > -math.inf]).tolist()
        }

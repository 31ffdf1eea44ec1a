"""Importance sampling from a law that is fitted to what tempered pilots have found.

The law is frozen before the draws that count, and mixed with the prior, so Z is unbiased. But a
mode that the law lacks is seldom drawn. Only a fresh path from the prior can show one: `uncovered`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corepl.inference.laws import Law, fitted_law
from corepl.inference.mixtures import Floats
from corepl.inference.tempering import evaluated, keyed
from corepl.inference.workers import Workers
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Batch, Done
from corepl.runtime.tables import Table, blank_traces, room_of

PRIOR_SHARE = 0.05  # of the draws, which bounds their weights
# How far below the usual a draw's prior weight may lie before it plays Russian roulette for its
# filter: at least a fixed amount, and a multiple of the usual spread.
_LEAST_SHORTFALL, _SHORTFALL_SPREADS = 15.0, 6.0
# A pilot's samples count in the fit as its Z to this power, as that is only a rough guide.
_TRUST_IN_Z = 0.5
_MOST_TESTED = 1000  # samples of a pilot


def normalised(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def ess_of(log_weights: Floats) -> float:
    is_dead = log_weights.max() == -math.inf
    return 0.0 if is_dead else float(1 / (normalised(log_weights) ** 2).sum())


def log_mean(log_weights: Floats) -> float:
    return float(np.logaddexp.reduce(log_weights)) - math.log(len(log_weights))


class Draws(NamedTuple):
    """Weighted traces, and the results of each."""

    traces: Table
    log_weights: Floats
    results: RawRun

    def as_run(self, rows: slice = slice(None)) -> RawRun:
        """Some of the draws as one run, with the error that their weights show."""
        log_weights, kept = self.log_weights[rows], self.results.group
        count, ess, log_z = len(log_weights), ess_of(log_weights), log_mean(log_weights)
        diagnostics = {"iterations": count, "draws_ess": ess}
        if not rows.start:
            diagnostics |= self.results.diagnostics
        if ess and count > 1:
            diagnostics["log_z_se"] = math.sqrt(max(count / ess - 1, 0) / (count - 1))
        first = (rows.start or 0) * kept
        return replace(
            self.results,
            log_z=log_z,
            ess=ess,
            log_weights=np.repeat(log_weights, kept),
            words=self.results.words[first : first + count * kept],
            diagnostics=diagnostics,
        )


def _with_room(traces: Table, room: int) -> Table:
    resized, shared = blank_traces(len(traces), room), min(room, room_of(traces))
    resized["length"], resized["logPrior"] = traces["length"], traces["logPrior"]
    resized["choices"][:, :shared] = traces["choices"][:, :shared]
    return resized


class ImportanceSampler:
    """A law, and the samples that it is fitted to. With no law it draws from the prior."""

    def __init__(self, workers: Workers) -> None:
        self._workers, self._random = workers, workers.new_generator()
        self._pilots: list[tuple[Table, float]] = []
        self._cutoff = -math.inf
        self.law: Law | None = None

    def learn_from(self, pilot: Done) -> None:
        if pilot.traces is not None and (log_z := pilot.run.log_z or 0.0) > -math.inf:
            traces = pilot.traces
            room = min(room_of(traces), int(traces["length"].max()))
            self._pilots.append((_with_room(traces, room), log_z))

    def fit(self, draws: Draws | None = None) -> None:
        """Fits the law to the pilots, so that it keeps every mode found, and to weighted draws."""
        if not self._pilots:
            return
        shares = normalised(_TRUST_IN_Z * np.array([log_z for _, log_z in self._pilots]))
        tables = [traces for traces, _ in self._pilots]
        weights = [np.full(len(t), s / len(t)) for t, s in zip(tables, shares, strict=True)]
        if draws is not None and ess_of(draws.log_weights):
            # A few huge weights show where the law is thin, but must not become all of it.
            own = normalised(draws.log_weights)
            own = np.minimum(own, np.sort(own)[-min(len(own), math.isqrt(len(own)) // 2 + 1)])
            if own.sum() > 0:
                own /= own.sum()
                matters = own > 1e-3 * own.max()
                worth = 1 / float((own**2).sum()) / sum(map(len, tables))
                tables.append(draws.traces[matters])
                weights.append(own[matters] * min(max(4 * worth, 0.5), 3.0))
        room = max(map(room_of, tables))
        traces = np.concatenate([_with_room(table, room) for table in tables])
        with np.errstate(all="ignore"):
            self.law = fitted_law(traces, np.concatenate(weights), self._random)
            if self.law and self._workers.has_filter_inside:
                ratios = traces["logPrior"] - self.law.log_density(traces, self._random)
                low, middle = np.quantile(ratios, (0.16, 0.5), method="lower")
                self._cutoff = middle - max(_LEAST_SHORTFALL, _SHORTFALL_SPREADS * (middle - low))

    def _log_weights(self, traces: Table, log_densities: Floats) -> Floats:
        """The weights of evaluated traces, given the law's densities."""
        share = PRIOR_SHARE if self.law else 1.0
        ratios = np.log1p(-share) + log_densities - traces["logPrior"]
        log_weights = traces["logWeight"] - np.logaddexp(math.log(share), ratios)
        return np.where(traces["logWeight"] > -math.inf, log_weights, -math.inf)

    def draw(self, count: int, particles: int, kept: int) -> Draws:
        """Independent draws, each with a filter of `particles` and `kept` results."""
        random, law = self._random, self.law
        with np.errstate(all="ignore"):
            traces, densities = blank_traces(count, 0), np.full(count, -math.inf)
            from_prior = random.random(count) < (PRIOR_SHARE if law else 1)
            if law:
                traces, densities = law.draw(count, random)
            traces["length"][from_prior] = 0
            # The law's tails reach values at which a simulation might never end.
            needed = np.where(from_prior, -math.inf, densities + self._cutoff)
            least_priors = needed + np.log(random.random(count))
        done = self._workers.evaluate(Batch(keyed(traces, random), least_priors, particles, kept))
        assert done.traces is not None
        with np.errstate(all="ignore"):
            if law:
                densities[from_prior] = law.log_density(done.traces[from_prior], random)
            log_weights = self._log_weights(done.traces, densities)
            log_weights += np.nan_to_num(np.fmax(needed - done.traces["logPrior"], 0), posinf=0)
        return Draws(done.traces, log_weights, done.run)

    def uncovered(self, pilot: Done, particles: int, greatest: float) -> float:
        """The share of a fresh pilot's posterior that draws up to this log-weight leave out."""
        if pilot.traces is None or pilot.run.log_z == -math.inf:
            return 0.0
        traces = pilot.traces[:: -(-len(pilot.traces) // _MOST_TESTED)]
        fits = traces["length"] <= room_of(traces)
        traces = traces[fits]
        if self._workers.has_filter_inside and len(traces):
            # The pilot's own estimates are the lucky ones.
            traces = evaluated(self._workers, traces[:: -(-len(traces) // 64)], particles)
        with np.errstate(all="ignore"):
            densities = np.full(len(traces), -math.inf)
            if self.law and room_of(traces) >= self.law.longest:
                densities = self.law.log_density(traces, self._random)
            seen = np.exp(np.fmin(greatest - self._log_weights(traces, densities), 0))
        return 1 - float(fits.mean() * seen.mean()) if len(traces) else 1.0

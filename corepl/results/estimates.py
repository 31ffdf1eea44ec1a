"""What runs say of log Z and the posterior, and how much that is worth."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corepl.options import RunSettings
from corepl.results import ancestry, chains, effective, evidence, moments
from corepl.results.moments import Floats
from corepl.results.parts import Part
from corepl.results.quantiles import quantiles as weighted_quantiles
from corepl.results.samples import Samples
from corepl.results.trees import TreeSummary
from corepl.results.verdict import Step, Stop, Verdict
from corepl.runtime.image import Image, RawRun
from corepl.runtime.layouts import NUMBERS, is_unit, reachable

QUANTILES = (0.05, 0.5, 0.95)
USUALLY_PRESENT = 0.2  # the probability from which a part's own ESS counts towards the least

Statistics = dict[str, float]


class Estimates:
    """Weighted samples from one or more runs. Runs are pooled by their Z, and chains equally.

    `verdict` is None under a named method. It may be set later, once the estimates are judged.
    """

    def __init__(
        self,
        image: Image,
        settings: RunSettings,
        runs: list[RawRun],
        seconds: dict[str, float],
        verdict: Verdict | None = None,
    ) -> None:
        self.image = image
        self.runs = runs
        self._settings = settings
        self.method = image.method
        self.particles = settings.particles
        self.seed = settings.seed
        self.seconds = seconds
        self.verdict = verdict
        self.log_z: float | None = None
        self._own_error: float | None = None
        log_zs = [run.log_z for run in runs if run.log_z is not None]
        # A chain has no log Z, unless it found no place to start and so has no samples.
        chain_count = len(runs) - len(log_zs)
        self.is_mcmc = chain_count > 0 and not image.is_program
        if chain_count:
            share = -math.log(chain_count)
            self._log_shares = [share if run.log_z is None else -math.inf for run in runs]
        else:
            errors = [run.diagnostics.get("log_z_se") for run in runs]
            self.log_z, self._own_error = evidence.pooled_log_z(log_zs, errors)
            self._log_shares = [-math.log(len(runs))] * len(runs)
            if math.isfinite(self.log_z):
                self._log_shares = [z - self.log_z - math.log(len(runs)) for z in log_zs]

    @property
    def log_z_se(self) -> float | None:
        """The standard error of log Z, if it is known. An answer that has not settled has none."""
        if self.verdict is None:
            return self._own_error
        return self.verdict.log_z_se if self.verdict.settled else None

    @property
    def settled(self) -> bool | None:
        """Whether the answer is as accurate as asked; None under a named method."""
        return None if self.verdict is None else self.verdict.settled

    @property
    def steps(self) -> list[Step]:
        """What `auto` tried, and what came of each."""
        return [] if self.verdict is None else self.verdict.steps

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the work."""
        return self.verdict is not None and self.verdict.stopped is Stop.INTERRUPT

    @cached_property
    def shares(self) -> list[float]:
        """Each run's share of the pooled weight."""
        return [math.exp(log_share) for log_share in self._log_shares]

    @cached_property
    def _sizes(self) -> tuple[dict[str, float], float]:
        """The ESS of all that varies, however rare, and that of the samples as a whole."""
        first, *others = self.runs
        if not others and self._has_only({"float"}) and self._is_plain_sample(first):
            # The commonest large run needs no further pass over its samples.
            varying = (path for path, found in self.moments.items() if not found.is_constant)
            return dict.fromkeys(varying, first.ess), first.ess
        if self.image.is_program or not len(self.pool.words):
            return {}, 0.0
        known = effective.Evidence(self.image, self.particles, self.runs, self.shares, self.pool)
        return known.sizes(), known.size_of_the_whole

    def _is_plain_sample(self, run: RawRun) -> bool:
        """Whether the samples are independent, and all have the same parts."""
        is_even = all(found.log_weight > -1e-9 for found in self.moments.values())
        return is_even and ancestry.is_independent(run, self.particles)

    @cached_property
    def effective_sizes(self) -> dict[str, float]:
        """The effective samples behind each reported number, frequency and clade.

        Constants are left out, as are probabilities under 1% and the means of rare parts.
        """
        rare = math.log(USUALLY_PRESENT)
        return {
            key: size
            for key, size in self._sizes[0].items()
            if key not in self.moments or self.moments[key].log_weight >= rare
        }

    @property
    def least_sampled(self) -> str | None:
        """The key of the least of `effective_sizes`."""
        return min(self.effective_sizes, key=self.effective_sizes.__getitem__, default=None)

    @property
    def ess(self) -> float:
        """The least of `effective_sizes`, or if nothing varies, what the samples are worth."""
        return min(self.effective_sizes.values(), default=self._sizes[1])

    @cached_property
    def pool(self) -> Samples:
        return Samples.of(self.image, self.runs, self._log_shares)

    @cached_property
    def samples(self) -> Any:
        """The living samples: a NumPy array if they all have one shape, else a list.

        A record gives a structured array: `samples["slope"]` is a column, `samples[0]` a sample.
        """
        return self.pool.values()

    @property
    def log_weights(self) -> Floats:
        """The logarithms of `weights`."""
        return self.pool.log_weights

    @property
    def weights(self) -> Floats:
        """The weight of each of `samples`. They sum to 1."""
        return self.pool.weights

    @cached_property
    def moments(self) -> dict[str, moments.Moments]:
        """The probability, mean and variance of each numeric part."""
        layouts, result = self.image.layouts, self.image.result
        if is_unit(layouts[result]):
            return {}
        source = self.runs[0] if len(self.runs) == 1 else self.pool
        return moments.moments_by_path(layouts, result, source.log_weights, source.words)

    @cached_property
    def r_hats(self) -> dict[str, float]:
        """R-hat of each number that all samples of all chains have."""
        if not self.is_mcmc:
            return {}
        return {
            part.path: chains.r_hat(self.pool.by_chain(part))
            for part in self.pool.parts()
            if part.is_number and part.rows is None
        }

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> dict[str, Statistics]:
        """Mean, sd, quantiles and ESS of each numeric or Boolean part; for MCMC, R-hat too.

        A part that only some samples have is summarised over those, and `present` is their share.
        """
        if not all(0 <= level <= 1 for level in quantiles):
            raise ValueError(f"quantiles must be from 0 to 1, not {quantiles}")
        summary = {path: self.statistics(path) for path in self.moments}
        for part in self.pool.parts() if len(quantiles) and summary else ():
            if part.is_number and part.path in summary:
                summary[part.path].update(self.quantiles(part, quantiles))
        return summary

    def statistics(self, path: str) -> Statistics:
        log_weight, mean, variance = self.moments[path]
        found = {"mean": mean, "sd": math.sqrt(variance)}
        if log_weight < -1e-9:
            found["present"] = math.exp(log_weight)
        if path in self.r_hats:
            found["r_hat"] = self.r_hats[path]
        if path in self._sizes[0]:
            found["ess"] = self._sizes[0][path]
        elif path in self.r_hats:
            found["ess"] = math.nan
        return found

    def quantiles(self, part: Part, levels: Sequence[float]) -> Statistics:
        values = weighted_quantiles(part.values, self.pool.weights_given(part), levels)
        return {f"{100 * level:g}%": value for level, value in zip(levels, values, strict=True)}

    def _has_only(self, kinds: Iterable[str]) -> bool:
        """Whether the result holds just these kinds, so that no pass need look for others."""
        found = reachable(self.image.layouts, self.image.result)
        return all(self.image.layouts[i]["kind"] in {"record", "sequence", *kinds} for i in found)

    def frequencies(self, numbers: bool = True) -> dict[str, dict[str, float]]:
        """The probability of each value of each discrete part; Int and Bool only if `numbers`."""
        skipped = frozenset({"float"}) if numbers else NUMBERS
        if self._has_only(skipped):
            return {}
        chosen = (part for part in self.pool.parts() if part.kind not in {"tree", *skipped})
        return {part.path: self.pool.frequencies(part) for part in chosen}

    @cached_property
    def trees(self) -> dict[str, TreeSummary]:
        """Clade support and a consensus for each part that is a tree."""
        return {} if self._has_only(NUMBERS) else self.pool.tree_summaries

    def checkpoints(self, run: int = 0) -> dict[str, NDArray[Any]]:
        """Columns with a row for each checkpoint that one run passed."""
        history = self.runs[run].history
        places, owners = np.unique(history.places, return_inverse=True)
        names = [str(self.image.place(place) or "") for place in places.tolist()]
        return {
            "place": np.array(names, object)[owners],
            "ess": history.ess,
            "log_z_increment": history.log_z_increments,
            "survivors": history.survivors,
        }

"""The outcome of running a model."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from corepl.files import FileError, PathLike, write_text
from corepl.options import RunSettings
from corepl.results import chains, diagnostics, evidence, moments, text
from corepl.results.moments import Floats
from corepl.results.parts import Part
from corepl.results.quantiles import quantiles as weighted_quantiles
from corepl.results.samples import Samples
from corepl.results.trees import TreeSummary
from corepl.runtime.decode import strict_json
from corepl.runtime.image import Image, RawRun
from corepl.runtime.layouts import NUMBERS, is_unit, reachable
from corepl.runtime.memory import Parcel
from corepl.runtime.parcels import parcelled, unparcelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUANTILES = (0.05, 0.5, 0.95)
MOST_VALUES = 30  # a whole number that takes more has no table of frequencies

Statistics = dict[str, float]


class Result:
    """Weighted samples from one or more runs. Runs are pooled by their Z, and chains equally."""

    def __init__(
        self, image: Image, settings: RunSettings, runs: list[RawRun], seconds: dict[str, float]
    ) -> None:
        self.image = image
        self.runs = runs
        self._settings = settings
        self.method = image.method
        self.particles = settings.particles
        self.seed = settings.seed
        self.seconds = seconds
        self.log_z: float | None = None
        self.log_z_se: float | None = None
        log_zs = [run.log_z for run in runs if run.log_z is not None]
        # A chain has no log Z, unless it found no place to start and so has no samples.
        chain_count = len(runs) - len(log_zs)
        self.is_mcmc = chain_count > 0 and self.method != "program"
        self._log_shares = [-math.log(chain_count or len(runs))] * len(runs)
        if not chain_count:
            errors = [run.diagnostics.get("log_z_se") for run in runs]
            self.log_z, self.log_z_se = evidence.pooled_log_z(log_zs, errors)
            if math.isfinite(self.log_z):
                self._log_shares = [z - self.log_z - math.log(len(runs)) for z in log_zs]

    def __reduce__(self) -> tuple[Any, ...]:
        """Samples point into native memory, so they travel with copies of what they reach."""
        parcels = [parcelled(self.image, run) for run in self.runs]
        return _from_parcels, (self.image, self._settings, parcels, self.seconds)

    @property
    def ess(self) -> float:
        """The effective size of the pooled sample, by its weights alone."""
        pairs = zip(self.runs, self._log_shares, strict=True)
        inverse = sum(math.exp(2 * share) / run.ess for run, share in pairs if run.ess > 0)
        return 1 / inverse if inverse else 0.0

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
        """One for each of `samples`, normalised so that their exponentials sum to 1."""
        return self.pool.log_weights

    @property
    def weights(self) -> Floats:
        return self.pool.weights

    @cached_property
    def moments(self) -> dict[str, moments.Moments]:
        layouts, result = self.image.layouts, self.image.result
        if is_unit(layouts[result]):
            return {}
        runs = [moments.run_moments(layouts, result, r.log_weights, r.words) for r in self.runs]
        return moments.pooled(runs, self._log_shares)

    @cached_property
    def convergence(self) -> dict[str, tuple[float, float]]:
        """R-hat and ESS of each number that all samples of all chains have."""
        if not self.is_mcmc:
            return {}
        return {
            part.path: chains.r_hat_and_ess(self.pool.by_chain(part))
            for part in self.pool.parts()
            if part.is_number and part.rows is None
        }

    def summary(self, quantiles: Sequence[float] = QUANTILES) -> dict[str, Statistics]:
        """Mean, sd and quantiles of each numeric or Boolean part; for MCMC, R-hat and ESS too.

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
        if path in self.convergence:
            found["r_hat"], found["ess"] = self.convergence[path]
        return found

    def quantiles(self, part: Part, levels: Sequence[float]) -> Statistics:
        values = weighted_quantiles(part.values, self.pool.weights_given(part), levels)
        return {f"{100 * level:g}%": value for level, value in zip(levels, values, strict=True)}

    def _has_only(self, kinds: frozenset[str]) -> bool:
        """Lets results of plain numbers skip the passes that look for other parts."""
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
        return {} if self._has_only(NUMBERS) else self.pool.tree_summaries()

    def checkpoints(self, run: int = 0) -> dict[str, NDArray[Any]]:
        """Columns with a row for each checkpoint that one run passed."""
        history = self.runs[run].history
        places, owners = np.unique(history.places, return_inverse=True)
        names = [str(diagnostics.place_of(self.image, place) or "") for place in places.tolist()]
        return {
            "place": np.array(names, object)[owners],
            "ess": history.ess,
            "log_z_increment": history.log_z_increments,
            "survivors": history.survivors,
        }

    @cached_property
    def warnings(self) -> list[str]:
        """Reasons to distrust this result, each with a remedy."""
        found = diagnostics.weight_warnings(self.image, self.particles, self.runs)
        if self.is_mcmc:
            found += diagnostics.chain_warnings(self.runs, self.convergence)
            if self.trees:
                by_chain = [chain.tree_summaries() for chain in self.pool.thinned_runs(500)]
                found += diagnostics.clade_warnings(by_chain)
        return found

    def to_json(self) -> dict[str, Any]:
        """What `corepl run --json` prints."""
        found: dict[str, Any] = {
            "format": 1,
            "method": self.method,
            "particles": self.particles,
            "seed": self.seed,
            "log_z": self.log_z,
            "log_z_se": self.log_z_se,
            "runs": [{"log_z": run.log_z, "ess": run.ess, **run.diagnostics} for run in self.runs],
            "summary": self.summary(quantiles=()),
            "seconds": self.seconds,
            "warnings": self.warnings,
        }
        if frequencies := self.frequencies(numbers=False):
            found["frequencies"] = frequencies
        for path, tree in self.trees.items():
            clades = [clade._asdict() for clade in tree.clades if clade.support >= 0.01]
            found.setdefault("trees", {})[path] = {"consensus": tree.consensus, "clades": clades}
        strict: dict[str, Any] = strict_json(found)
        return strict

    def to_arviz(self, draws: int | None = None) -> Any:
        """Each run is a chain. Weighted samples are first resampled to `draws` for each."""
        from corepl.results.inference_data import to_arviz

        return to_arviz(self, draws)

    def save(self, path: PathLike) -> None:
        """Writes the samples as `.csv`, `.jsonl` or `.nc`."""
        from corepl.results.export import write_samples

        write_samples(self, path)

    def save_consensus(self, path: PathLike) -> None:
        """Writes a line of Newick for each part that is a tree."""
        if not self.trees:
            raise FileError(f"{path}: not written, since no tree was sampled")
        write_text(path, [tree.consensus + "\n" for tree in self.trees.values()])

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draws posteriors and diagnostics, and saves them if given a path."""
        from corepl.results.plots import plot_result

        return plot_result(self, path)

    def __str__(self) -> str:
        from corepl.results.report import report

        return report(self)

    def __repr__(self) -> str:
        return text.with_warnings(str(self), self.warnings)


def _from_parcels(
    image: Image,
    settings: RunSettings,
    parcels: list[tuple[RawRun, Parcel]],
    seconds: dict[str, float],
) -> Result:
    return Result(image, settings, [unparcelled(*parcel) for parcel in parcels], seconds)

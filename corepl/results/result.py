"""The outcome of running a model, and the forms in which it can be shown or saved."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from corepl.files import FileError, PathLike, write_text
from corepl.options import RunSettings
from corepl.results import diagnostics, text, wording
from corepl.results.estimates import Estimates
from corepl.results.findings import Finding
from corepl.results.trees import LEAST_SUPPORT
from corepl.results.verdict import Verdict
from corepl.runtime.decode import strict_json
from corepl.runtime.image import Image, RawRun
from corepl.runtime.memory import Parcel
from corepl.runtime.parcels import parcelled, unparcelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Estimates):
    """The estimates of a model's runs, with their warnings, report, files and plot."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A picklable form. Samples point into native memory, so what they reach is copied."""
        parcels = [parcelled(self.image, run) for run in self.runs]
        return _from_parcels, (self.image, self._settings, parcels, self.seconds, self.verdict)

    @property
    def findings(self) -> list[Finding]:
        """Reasons to distrust this result, as data."""
        return diagnostics.findings(self)

    @property
    def warnings(self) -> list[str]:
        """Reasons to distrust this result, in words and with remedies."""
        found = wording.warnings(self.findings, with_remedies=self.verdict is None)
        if self.verdict is not None and not self.verdict.settled:
            found.append(wording.unsettled_warning(self.verdict, self.method, self.least_sampled))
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
            "ess": self.ess,
            "runs": [{"log_z": run.log_z, "ess": run.ess, **run.diagnostics} for run in self.runs],
            "summary": self.summary(quantiles=()),
            "effective_sizes": self.effective_sizes,
            "seconds": self.seconds,
            "warnings": self.warnings,
        }
        if self.verdict is not None:
            found["settled"], found["stopped"] = self.settled, self.verdict.stopped
            found["steps"] = list(map(asdict, self.steps))
        if frequencies := self.frequencies(numbers=False):
            found["frequencies"] = frequencies
        for path, tree in self.trees.items():
            clades = [c._asdict() for c in tree.clades if c.support >= LEAST_SUPPORT]
            found.setdefault("trees", {})[path] = {"consensus": tree.consensus, "clades": clades}
        strict: dict[str, Any] = strict_json(found)
        return strict

    def to_arviz(self, draws: int | None = None) -> Any:
        """The samples for ArviZ, a chain for each run. Weighted ones are resampled to `draws`."""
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
    verdict: Verdict | None,
) -> Result:
    return Result(image, settings, [unparcelled(*parcel) for parcel in parcels], seconds, verdict)

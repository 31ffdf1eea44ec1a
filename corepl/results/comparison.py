"""Log Z and time of several variants or models, side by side."""

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from corepl.errors import printable
from corepl.files import PathLike
from corepl.results import text, wording
from corepl.results.evidence import NOISY, ROUNDING, Estimate, mean_and_sd
from corepl.results.rows import Row, Rows, most_trusted
from corepl.results.verdict import Stop
from corepl.runtime.decode import strict_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEANINGS = {
    "ND": "no delay",
    "DD": "dynamic delay",
    "SD": "static delay",
    "NP": "no pruning",
    "AP": "automated pruning",
}


def _preference(factor: Estimate, model: str, first: str) -> str:
    if factor.error is None and math.isfinite(factor.value):
        return "not settled"
    if not abs(factor.value) > 2 * (factor.error or 0.0) + ROUNDING:
        return "too close to call"
    return f"favours {printable(model if factor.value > 0 else first)}"


class Comparison(Rows):
    """The rows of `compare`, with their warnings, table, JSON and plot."""

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the work, so that later models have no row."""
        return any(row.verdict and row.verdict.stopped is Stop.INTERRUPT for row in self.shown)

    @property
    def warnings(self) -> list[str]:
        found = list(self.notes)
        for row in self.shown:
            if row.verdict:
                found += (f"{self.label(row)}: {warning}" for warning in row.json["warnings"])
            elif dead := row.log_zs.count(-math.inf):
                runs = f"{dead} of {len(row.log_zs)} runs"
                found.append(f"{self.label(row)}: every particle died in {runs}.")
        found += self._disagreements()
        if noisy := [self.label(row) for row in self.plain if NOISY < row.sd < math.inf]:
            chosen = self.best_rows()
            weak = len(chosen) > 1 and any(not row.verdict and row.sd > NOISY for row in chosen)
            found.append(
                f"log Z of {', '.join(noisy)} varies so much between runs that the pooled value is "
                "probably too low, and its error too small."
                + " Do not trust the Bayes factor: leave out -m, so that each model settles."
                * weak
            )
        return found

    def _disagreements(self) -> Iterator[str]:
        for alike in self.alike():
            known = [self.reference] if self.reference and self.off_by(alike[0]) else []
            best = most_trusted(alike)
            if known and (best.log_z.value < known[0].log_z.value):
                best = known[0]
            for row in alike + known:
                if row.disagrees_with(best):
                    gap, error = row.log_z.minus(best.log_z)
                    name, apart = self.label(row), text.estimate(Estimate(abs(gap), error))
                    fault = (
                        "may have settled wrongly"
                        if row.verdict
                        else "probably needs more particles"
                    )
                    yield (
                        f"{name} and {self.label(best)} disagree by {apart} in log Z, more than "
                        f"their error. Both estimate the same Z, so {name} {fault}."
                    )

    @property
    def remarks(self) -> list[str]:
        """Which variants are one estimator under two names."""
        found = []
        for alike in self.alike():
            for first, second in itertools.pairwise(alike):
                names = f"{first.name} and {second.name}"
                if first.code is not None and first.code == second.code:
                    found.append(f"{names} compile to the same code.")
                elif first.repeats(second):
                    found.append(
                        f"{names} gave the same log Z in each run: only their times differ."
                    )
        return list(dict.fromkeys(found))

    def to_json(self) -> dict[str, Any]:
        """What `corepl compare --json` prints."""
        found = {"format": 1, "variants": {self.label(row): row.json for row in self.rows}}
        if self.reference:
            found["reference"] = self.reference.json
            found["off_by"] = {
                self.label(row): {"log_z": gap.value, "se": gap.error}
                for row in self.rows
                if (gap := self.off_by(row))
            }
        if factors := self.bayes_factors:
            found["bayes_factors"] = {
                model: {"against": self.rows[0].model, "log_bayes_factor": value, "se": error}
                for model, (value, error) in factors.items()
            }
        found |= {"remarks": self.remarks, "warnings": self.warnings}
        strict: dict[str, Any] = strict_json(found)
        return strict

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draws box plots of log Z beside the times, and saves them if given a path."""
        from corepl.results.comparison_plot import plot_comparison

        return plot_comparison(self, path)

    def _plain_table(self) -> str:
        rows = [["", "particles", "mean log Z", "sd", "pooled log Z", "time a run", "efficiency"]]
        for row in self.plain:
            mean, sd = mean_and_sd(row.log_zs)
            exact = sd < ROUNDING
            rows.append(
                [
                    self.title(row),
                    f"{row.particles:,}",
                    f"{mean:z.6f}" if exact else text.to_scale(mean, sd, 2),
                    "0" if exact else text.to_scale(sd, sd, 2),
                    text.estimate(row.log_z),
                    text.seconds(row.seconds),
                    "exact" if exact else text.rough(row.efficiency),
                ]
            )
        gaps = [self.off_by(row) for row in self.plain]
        if any(gaps):
            cells = ["off by", *(text.estimate(gap) if gap else "" for gap in gaps)]
            for line, cell in zip(rows, cells, strict=True):
                line.insert(5, cell)
        first = self.plain[0]
        key = [
            f"{len(first.log_zs)} runs each, seed {first.json['seed']}. Pooled is the log of the "
            "mean Z; efficiency is 1 / (variance × time)."
        ]
        if any(gaps):
            key.append("Off by is the pooled log Z less the settled one.")
        if variants := dict.fromkeys(row.name for row in self.plain if row.name != row.model):
            key.append("; ".join(f"{name}: {MEANINGS[name]}" for name in variants) + ".")
        return text.table(rows) + "\n\n" + "\n".join(key + self.remarks)

    def _settled_table(self, judged: list[Row]) -> str:
        rows = [["", "log Z", "", "method", "time", "seed"]]
        for row in judged:
            standing = wording.standing(row.verdict) if row.verdict else ""
            how = row.json["method"], text.seconds(row.seconds), str(row.json["seed"])
            rows.append([self.title(row), text.estimate(row.log_z), standing, *how])
        return text.table(rows, left=(0, 2, 3))

    def __str__(self) -> str:
        sections = [self._plain_table()] if self.plain else []
        if judged := [row for row in self.shown if row.verdict]:
            sections.append(self._settled_table(judged))
        first = self.rows[0].model
        for model, factor in self.bayes_factors.items():
            sections.append(
                f"log Bayes factor, {printable(model)} against {printable(first)}: "
                f"{text.estimate(factor)}  ({_preference(factor, model, first)})"
            )
        return "\n\n".join(sections)

    def __repr__(self) -> str:
        return text.with_warnings(str(self), self.warnings)

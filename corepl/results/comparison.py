"""Log Z and time of several variants or models, side by side."""

import itertools
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from corepl.errors import printable
from corepl.files import PathLike
from corepl.results import text
from corepl.results.evidence import NOISY, ROUNDING, Estimate, mean_and_sd
from corepl.results.result import Result
from corepl.runtime.decode import strict_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DISAGREEMENT = 4  # standard errors
MEANINGS = {
    "ND": "no delay",
    "DD": "dynamic delay",
    "SD": "static delay",
    "NP": "no pruning",
    "AP": "automated pruning",
}


@dataclass
class Row:
    """What is kept of one result, so that its samples can be freed."""

    name: str
    model: str
    particles: int
    log_zs: list[float]
    log_z: Estimate
    seconds: float  # for one run
    json: dict[str, Any]

    @staticmethod
    def of(name: str, model: str, result: Result) -> "Row":
        log_zs = [run.log_z or 0.0 for run in result.runs]
        log_z = Estimate(result.log_z or 0.0, result.log_z_se)
        seconds = result.seconds["inference"] / len(log_zs)
        return Row(name, model, result.particles, log_zs, log_z, seconds, result.to_json())

    @property
    def sd(self) -> float:
        return mean_and_sd(self.log_zs)[1]

    @property
    def efficiency(self) -> float:
        return math.inf if self.sd < ROUNDING else 1 / (self.sd**2 * self.seconds)


def _disagree(first: Row, second: Row) -> bool:
    gap, error = first.log_z.minus(second.log_z)
    return error is not None and abs(gap) > DISAGREEMENT * error + ROUNDING


def _most_trusted(rows: list[Row]) -> Row:
    """The steadiest that agrees with the highest: too few particles give a log Z that is low."""
    highest = max(rows, key=lambda row: row.log_z.value)
    agreeing = (row for row in rows if row.sd < ROUNDING or not _disagree(row, highest))
    # Runs that all miss a rare event look exact too. Later rows integrate more out.
    return min(reversed(list(agreeing)), key=lambda row: max(row.sd, ROUNDING))


def _verdict(factor: Estimate, model: str, first: str) -> str:
    if not abs(factor.value) > 2 * (factor.error or 0.0) + ROUNDING:
        return "too close to call"
    return f"favours {printable(model if factor.value > 0 else first)}"


@dataclass
class Comparison:
    rows: list[Row]
    notes: list[str] = field(default_factory=list)  # warnings that the rows cannot show

    @property
    def counts(self) -> list[int]:
        return list(dict.fromkeys(row.particles for row in self.rows))

    def label(self, row: Row) -> str:
        return row.name if len(self.counts) == 1 else f"{row.name}@{row.particles}"

    def title(self, row: Row) -> str:
        """Beside other models, a variant also says whose it is."""
        is_plain = row.name == row.model or len(self._best_rows()) == 1
        return printable(row.name if is_plain else f"{row.model} {row.name}")

    def _best_rows(self) -> dict[str, Row]:
        models = dict.fromkeys(row.model for row in self.rows)
        return {m: _most_trusted([row for row in self.rows if row.model == m]) for m in models}

    @property
    def bayes_factors(self) -> dict[str, Estimate]:
        """The log Bayes factor of each further model against the first, with its error."""
        first, *others = self._best_rows().values()
        return {row.model: row.log_z.minus(first.log_z) for row in others}

    @property
    def warnings(self) -> list[str]:
        found = list(self.notes)
        for row in self.rows:
            if dead := row.log_zs.count(-math.inf):
                runs = f"{dead} of {len(row.log_zs)} runs"
                found.append(f"{self.label(row)}: every particle died in {runs}.")
        for count, model in itertools.product(self.counts, self._best_rows()):
            alike = [row for row in self.rows if (row.particles, row.model) == (count, model)]
            best = _most_trusted(alike)
            found += filter(None, (self._disagreement(row, best) for row in alike))
        if noisy := [self.label(row) for row in self.rows if NOISY < row.sd < math.inf]:
            chosen = self._best_rows().values()
            weak = len(chosen) > 1 and any(row.sd > NOISY for row in chosen)
            found.append(
                f"log Z of {', '.join(noisy)} varies so much between runs that the pooled value is "
                "probably too low, and its error too small."
                + " Do not trust the Bayes factor: use more particles, or -m smc-nested."
                * weak
            )
        return found

    def _disagreement(self, row: Row, best: Row) -> str | None:
        if not _disagree(row, best):
            return None
        gap, error = row.log_z.minus(best.log_z)
        name = self.label(row)
        return (
            f"{name} and {self.label(best)} disagree by {text.estimate(Estimate(abs(gap), error))} "
            f"in log Z, more than their error. Both estimate the same Z, so {name} "
            "probably needs more particles."
        )

    def to_json(self) -> dict[str, Any]:
        found = {"format": 1, "variants": {self.label(row): row.json for row in self.rows}}
        if factors := self.bayes_factors:
            found["bayes_factors"] = {
                model: {"against": self.rows[0].model, "log_bayes_factor": value, "se": error}
                for model, (value, error) in factors.items()
            }
        strict: dict[str, Any] = strict_json({**found, "warnings": self.warnings})
        return strict

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Box plots of log Z beside the times, saved if given a path."""
        from corepl.results.plots import plot_comparison

        return plot_comparison(self, path)

    def __str__(self) -> str:
        first = self.rows[0]
        rows = [["", "particles", "mean log Z", "sd", "pooled log Z", "time a run", "efficiency"]]
        for row in self.rows:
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
        notes = [
            f"{len(first.log_zs)} runs each, seed {first.json['seed']}. Pooled is the log of the "
            "mean Z; efficiency is 1 / (variance × time)."
        ]
        variants = dict.fromkeys(row.name for row in self.rows if row.name != row.model)
        if variants:
            notes[0] += "\n" + "; ".join(f"{name}: {MEANINGS[name]}" for name in variants) + "."
        for model, factor in self.bayes_factors.items():
            names = f"{printable(model)} against {printable(first.model)}"
            notes.append(f"log Bayes factor, {names}: {text.estimate(factor)}")
            notes[-1] += f"  ({_verdict(factor, model, first.model)})"
        return "\n\n".join([text.table(rows), *notes])

    def __repr__(self) -> str:
        return text.with_warnings(str(self), self.warnings)

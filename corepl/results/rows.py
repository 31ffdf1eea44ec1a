"""The rows of a comparison, and what may be concluded from them."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

from corepl.errors import printable
from corepl.results.evidence import ROUNDING, Estimate, mean_and_sd
from corepl.results.result import Result
from corepl.results.verdict import Verdict

DISAGREEMENT = 4  # standard errors


@dataclass
class Row:
    """What is kept of one result, so that its samples can be freed."""

    name: str
    model: str
    particles: int
    log_zs: list[float]
    log_z: Estimate
    seconds: float  # for one run, or under a verdict for all the work
    json: dict[str, Any]
    verdict: Verdict | None = None
    code: int | None = None  # a hash of the compiled code

    @staticmethod
    def of(name: str, model: str, result: Result) -> "Row":
        log_zs = [run.log_z or 0.0 for run in result.runs]
        log_z = Estimate(result.log_z or 0.0, result.log_z_se)
        seconds = result.seconds["inference"] / (1 if result.verdict else len(log_zs))
        kept = result.to_json(), result.verdict, hash(result.image.code)
        return Row(name, model, result.particles, log_zs, log_z, seconds, *kept)

    @property
    def sd(self) -> float:
        return mean_and_sd(self.log_zs)[1]

    @property
    def efficiency(self) -> float:
        return math.inf if self.sd < ROUNDING else 1 / (self.sd**2 * self.seconds)

    def disagrees_with(self, other: "Row") -> bool:
        gap, error = self.log_z.minus(other.log_z)
        return error is not None and abs(gap) > DISAGREEMENT * error + ROUNDING

    def repeats(self, other: "Row") -> bool:
        """Whether each run gave the other row's log Z, though the runs differ among themselves."""
        pairs = zip(self.log_zs, other.log_zs, strict=False)
        return ROUNDING < self.sd < math.inf and all(abs(a - b) < ROUNDING for a, b in pairs)


def most_trusted(rows: list[Row]) -> Row:
    """The steadiest row that agrees with the highest, as too few particles give a low log Z."""
    highest = max(rows, key=lambda row: row.log_z.value)
    agreeing = (row for row in rows if row.sd < ROUNDING or not row.disagrees_with(highest))
    # Runs that all miss a rare event look exact too. Later rows integrate more out.
    return min(reversed(list(agreeing)), key=lambda row: max(row.sd, ROUNDING))


@dataclass(repr=False)
class Rows:
    """Estimates of log Z for variants of the first model, and for any further models."""

    rows: list[Row]
    notes: list[str] = field(default_factory=list)  # warnings that the rows cannot show
    reference: Row | None = None  # the first model as `auto` runs it, beside its variants

    @property
    def shown(self) -> list[Row]:
        """All the rows in order: the variants, their reference, and the models that settle."""
        judged = [row for row in [self.reference, *self.rows] if row and row.verdict]
        return self.plain + judged

    @property
    def plain(self) -> list[Row]:
        """The rows that ran one method at the size asked for."""
        return [row for row in self.rows if row.verdict is None]

    @property
    def counts(self) -> list[int]:
        """The particle counts that were asked for."""
        return list(dict.fromkeys(row.particles for row in self.plain))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row.model for row in self.rows))

    def label(self, row: Row) -> str:
        """The row's key in JSON, and its name in warnings."""
        return row.name if row.verdict or len(self.counts) == 1 else f"{row.name}@{row.particles}"

    def title(self, row: Row) -> str:
        """The row's heading. Beside other models, a variant also says whose it is."""
        is_plain = row.name == row.model or len(self.models) == 1
        return printable(row.name if is_plain else f"{row.model} {row.name}")

    def alike(self) -> list[list[Row]]:
        """The plain rows, in groups of one model and one particle count."""
        groups = (
            [row for row in self.plain if (row.particles, row.model) == pair]
            for pair in itertools.product(self.counts, self.models)
        )
        return list(filter(None, groups))

    def best_rows(self) -> list[Row]:
        """For each model, the row that stands for it in Bayes factors."""
        best = []
        for model in self.models:
            own = [row for row in self.shown if row.model == model]
            best.append(own[-1] if own[-1].verdict else most_trusted(own))
        return best

    @property
    def bayes_factors(self) -> dict[str, Estimate]:
        """The log Bayes factor of each further model against the first.

        Where either was run by `auto`, it has an error only if both have settled.
        """
        first, *others = self.best_rows()
        found = {}
        for row in others:
            value, error = row.log_z.minus(first.log_z)
            is_mixed = (row.verdict is None) != (first.verdict is None)
            found[row.model] = Estimate(value, None if is_mixed else error)
        return found

    def off_by(self, row: Row) -> Estimate | None:
        """How far a variant's pooled log Z is from its model's settled value, if there is one."""
        known = self.reference
        if known and known.verdict and known.verdict.settled and row.verdict is None:
            return row.log_z.minus(known.log_z) if row.model == known.model else None
        return None

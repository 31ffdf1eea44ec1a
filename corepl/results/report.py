"""The plain report of a result."""

import itertools
import math

import numpy as np

from corepl.errors import printable
from corepl.results import text, wording
from corepl.results.estimates import QUANTILES, Estimates
from corepl.results.evidence import NOISY, ROUNDING, Estimate, mean_and_sd
from corepl.results.moments import CONSTANT
from corepl.results.parts import ROOT, Part
from corepl.results.samples import MOST_FREQUENCY_TABLES, MOST_VALUES
from corepl.results.trees import TreeSummary

MOST_PARTS = 40
MOST_FREQUENCIES = 12
MOST_CLADES = 20
MOST_NAMES = 5


def report(result: Estimates) -> str:
    if result.image.is_program:
        return "The program ran to its end."
    parts = list(itertools.islice(result.pool.parts(), MOST_PARTS))
    sections = [_heading(result), _numbers(result, parts), *_frequencies(result, parts)]
    sections += (_tree(path, tree) for path, tree in result.trees.items())
    return "\n\n".join(filter(None, sections))


def method_and_size(result: Estimates) -> str:
    iterations = result.runs[0].diagnostics.get("iterations")
    noun = "sample" if result.is_mcmc and not iterations else "particle"
    size = text.counted(result.particles, noun)
    if iterations:
        size = text.counted(int(iterations), "iteration") + (
            f" of {size}" if result.image.sizes.get("hasFilterInside") else ""
        )
    return f"{result.method}, {size}"


def _heading(result: Estimates) -> str:
    count = text.counted(len(result.runs), "chain" if result.is_mcmc else "run")
    time = text.seconds(result.seconds["inference"])
    rows = [["method", f"{method_and_size(result)}, {count}, seed {result.seed}, {time}"]]
    if result.steps:
        rows.append(["steps", wording.account(result.steps)])
    if result.log_z is not None:
        rows.append(["log Z", _log_z(result, result.log_z)])
    if result.least_sampled or not result.is_mcmc:
        rows.append(["ESS", _ess(result)])
    rates = [
        run.diagnostics["acceptance"] for run in result.runs if "acceptance" in run.diagnostics
    ]
    if rates:
        rows.append(["accepted", f"{sum(rates) / len(rates):.1%}"])
    return text.table(rows, left=(0, 1))


def _log_z(result: Estimates, log_z: float) -> str:
    shown = text.estimate(Estimate(log_z, result.log_z_se))
    if result.verdict is not None:
        return f"{shown}  ({wording.standing(result.verdict)})"
    spread = mean_and_sd([run.log_z or 0.0 for run in result.runs])[1]
    if spread > ROUNDING and math.isfinite(log_z):
        shown += " or more" * (spread > NOISY) + f"  (sd {text.rough(spread, 2)} between runs)"
    elif result.log_z_se is None and math.isfinite(log_z):
        shown += "  (several runs would give its error)"
    return shown


def _ess(result: Estimates) -> str:
    notes = []
    if max(result.effective_sizes.values(), default=0) > 1.01 * result.ess:
        notes.append(f"for {_shortened(result.least_sampled or '')}")
    lows = [run.history.ess.min() for run in result.runs if len(run.history.ess) > 1]
    if lows and result.ess and min(lows) < result.particles - 0.5 and not result.settled:
        of = " of a run" * (len(result.runs) > 1)
        notes.append(f"least at a checkpoint{of}: {_size(min(lows))}")
    return _size(result.ess) + f"  ({'; '.join(notes)})" * bool(notes)


def _shortened(label: str) -> str:
    return label if len(label) <= 70 else label[:67] + "..."


def _size(ess: float) -> str:
    return f"{ess:,.{1 if ess < 100 else 0}f}"


def _numbers(result: Estimates, parts: list[Part]) -> str:
    shown = [part for part in parts if part.is_number and part.path in result.moments]
    entries = [result.statistics(part.path) | result.quantiles(part, QUANTILES) for part in shown]
    names = ["mean", "sd", *(f"{100 * level:g}%" for level in QUANTILES)]
    names += [name for name in ("present", "r_hat", "ess") if any(name in e for e in entries)]
    rows = [["", *({"r_hat": "R-hat", "ess": "ESS"}.get(name, name) for name in names)]]
    for part, entry in zip(shown, entries, strict=True):
        rows.append([part.path, *(_cell(part, entry, name) for name in names)])
    hidden = len(result.moments) - len(shown)
    more = f"\n... and {hidden:,} more, which --json lists" if hidden else ""
    return text.table(rows) + more if shown else ""


def _cell(part: Part, entry: dict[str, float], name: str) -> str:
    value = entry.get(name)
    if value is None or (name in ("r_hat", "ess") and value != value):
        return ""
    if name in ("present", "r_hat"):
        return f"{value:.3f}"
    if name == "ess":
        return f"{value:,.0f}"
    if name.endswith("%") and part.kind != "float":
        return f"{value:.0f}"
    if name == "sd" and value <= CONSTANT * abs(entry["mean"]):
        return "0"
    return text.to_scale(value, entry["sd"])


def _frequencies(result: Estimates, parts: list[Part]) -> list[str]:
    discrete = [part for part in parts if part.kind not in ("float", "tree")]
    if len(discrete) > MOST_FREQUENCY_TABLES:
        discrete = [part for part in discrete if not part.is_number]
    tables = []
    for part in discrete[:MOST_FREQUENCY_TABLES]:
        found = list(result.pool.frequencies(part).items())
        if part.is_number and not 1 < len(found) <= MOST_VALUES:
            continue
        common = sorted(found, key=lambda pair: -pair[1])[:MOST_FREQUENCIES]
        rows = [[part.path, "probability"]]
        for label, mass in [pair for pair in found if pair in common] if part.is_number else common:
            rows.append([_shortened(label), f"{mass:.4f}"])
        if len(found) > len(common):
            rest = sum(mass for _, mass in found) - sum(mass for _, mass in common)
            rows.append([f"({text.counted(len(found) - len(common), 'other')})", f"{rest:z.4f}"])
        tables.append(text.table(rows))
    return tables


def _tree(path: str, tree: TreeSummary) -> str:
    of = "" if path == ROOT else f" of {path}"
    rows = [["support", "age", f"clade{of}"]]
    every_tip = max((clade.tips for clade in tree.clades), key=len, default=())
    for clade in [clade for clade in tree.clades if clade.support >= 0.05][:MOST_CLADES]:
        names = _clade_name(clade.tips, every_tip)
        rows.append([f"{clade.support:.3f}", f"{clade.age:.4g}", names])
    consensus = f"majority-rule consensus{of}\n{printable(tree.consensus)}"
    return f"{text.table(rows, left=(2,))}\n\n{consensus}"


def _clade_name(tips: tuple[str, ...], every_tip: tuple[str, ...]) -> str:
    """A short name for a clade. Large ones share their first tips, so go by those they lack."""
    outside = sorted(set(every_tip) - set(tips))
    if len(tips) <= MOST_NAMES and (outside or len(tips) < 3):
        return ", ".join(tips)
    if not outside:
        return f"all {len(tips)} tips"
    if len(outside) <= MOST_NAMES:
        return f"all but {', '.join(outside)}"
    return f"{len(tips)} tips: {', '.join(tips[:MOST_NAMES])}, ..."


def checkpoint_report(result: Estimates) -> str:
    """A row for each checkpoint of the first run."""
    history = result.runs[0].history
    if not len(history.places):
        return "The run passed no checkpoint."
    rows = [["step", "checkpoint", "ESS", "log Z increment", "survivors"]]
    columns = np.column_stack(
        (history.places, history.ess, history.log_z_increments, history.survivors)
    )
    for step, (number, ess, increment, survivors) in enumerate(columns.tolist(), 1):
        place = str(result.image.place(int(number)) or "")
        rows.append([str(step), place, f"{ess:,.1f}", f"{increment:.4f}", f"{survivors:,.0f}"])
    return text.table(rows, left=(1,))

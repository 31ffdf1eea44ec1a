"""Writes the measurements of NUTS as Markdown."""

import math
from collections.abc import Callable
from itertools import combinations
from operator import attrgetter
from statistics import geometric_mean

from report import table

from nuts.measurement import Measurement, widest_gap
from nuts.saved import Saved

SYSTEMS = {"corepl": "corepl", "stan": "CmdStan", "numpyro": "NumPyro"}
MOST_R_HAT = 1.05
PREAMBLE = """\
Times are CPU seconds on one thread. ESS is ArviZ's bulk ESS, the least over all parameters on their
natural scale. Starting Python, imports and loading data are never counted. CmdStan's sampling
includes writing its draws as text. A lead above 1 means that corepl beats the better peer."""
RATE = """\
### Effective samples a second

Warm-up and sampling are counted. Compiling and JIT are not."""
EDIT = """\
### Seconds from an edit to 1,000 effective samples

Compiling or JIT, one chain's warm-up, and sampling scaled to that ESS. The model is in no cache,
but corepl's library and CmdStan's precompiled header are."""

Systems = dict[str, Measurement]


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def _are_alike(systems: Systems) -> bool:
    return len({measurement.setup for measurement in systems.values()}) <= 1


def _lead(systems: Systems, speed: Callable[[Measurement], float]) -> float | None:
    best = max((speed(m) for system, m in systems.items() if system != "corepl"), default=0)
    if not best or "corepl" not in systems or not _are_alike(systems):
        return None
    return speed(systems["corepl"]) / best


def _comparison(
    saved: Saved, figure: Callable[[Measurement], float], speed: Callable[[Measurement], float]
) -> str:
    leads = {model: _lead(systems, speed) for model, systems in saved.items()}
    rows = []
    for model, systems in saved.items():
        figures = [figure(systems[system]) if system in systems else None for system in SYSTEMS]
        rows.append([model, *map(_number, [*figures, leads[model]])])
    if known := [lead for lead in leads.values() if lead is not None]:
        mean = geometric_mean(known) if all(known) else 0.0
        rows.append([f"Geometric mean of {len(known)}", *[""] * len(SYSTEMS), _number(mean)])
    return table(["Model", *SYSTEMS.values(), "Lead"], rows)


def _details(saved: Saved) -> str:
    headings = ["Run", "Compiling", "Warm-up", "Sampling", "ESS", "Of", "R-hat", "Divergences"]
    rows = []
    for model, systems in saved.items():
        for system in filter(systems.__contains__, SYSTEMS):
            m = systems[system]
            figures = m.compile_seconds, m.warm_up_seconds, m.sampling_seconds, m.ess
            divergences = "" if m.divergences is None else f"{m.divergences:,}"
            cells = [*map(_number, figures), f"`{m.slowest}`", f"{m.r_hat:.3f}", divergences]
            rows.append([f"{model}, {SYSTEMS[system]}", *cells])
    return table(headings, rows)


def _gaps(saved: Saved) -> str:
    pairs, rows = list(combinations(SYSTEMS, 2)), []
    for model, systems in saved.items():
        gaps = {
            pair: widest_gap(*map(systems.get, pair)) for pair in pairs if {*pair} <= {*systems}
        }
        if gaps and _are_alike(systems):
            cells = [f"{gaps[pair].errors:.1f}" if pair in gaps else "" for pair in pairs]
            rows.append([model, *cells, f"{max(gap.allowed for gap in gaps.values()):.1f}"])
    headings = [f"{SYSTEMS[one]} and {SYSTEMS[other]}" for one, other in pairs]
    return table(["Model", *headings, "Allowed"], rows)


def problems(saved: Saved) -> list[str]:
    """Reasons to distrust the figures."""
    found = []
    for model, systems in saved.items():
        for system, m in systems.items():
            if m.r_hat > MOST_R_HAT or math.isnan(m.r_hat):
                found.append(f"{model}: {SYSTEMS[system]} has an R-hat of {m.r_hat:.2f}")
        if not _are_alike(systems):
            setups = "; ".join(f"{SYSTEMS[system]} has {m.setup}" for system, m in systems.items())
            found.append(f"{model} is not compared: {setups}")
            continue
        for one, other in combinations(systems, 2):
            gap = widest_gap(systems[one], systems[other])
            if gap.is_too_wide:
                found.append(
                    f"{model}: {SYSTEMS[one]} and {SYSTEMS[other]} differ by {gap.errors:.1f} "
                    f"standard errors in the mean of `{gap.quantity}`"
                )
    return found


def markdown(saved: Saved, notes: list[str]) -> str:
    versions = sorted({m.version for systems in saved.values() for m in systems.values()})
    rate, seconds = attrgetter("ess_per_second"), attrgetter("seconds_from_edit")
    parts = [", ".join(versions) + ".", PREAMBLE]
    parts += [RATE, _comparison(saved, rate, rate)]
    parts += [EDIT, _comparison(saved, seconds, lambda m: 1 / seconds(m))]
    parts += ["### Each run, over all its chains", _details(saved)]
    parts += ["### The widest gap between posterior means, in standard errors", _gaps(saved)]
    parts.append("\n".join(f"- {note}." for note in notes))
    return "\n\n".join(filter(None, parts)) + "\n"

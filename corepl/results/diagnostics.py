"""Finds what in a method's own evidence shows that its result cannot be trusted."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from corepl.results import ancestry, dependence
from corepl.results.effective import effective_runs
from corepl.results.estimates import Estimates
from corepl.results.evidence import NOISY, ROUNDING, mean_and_sd
from corepl.results.findings import Finding, Kind
from corepl.results.trees import TreeSummary
from corepl.runtime.image import Overflowed, RawRun

FEW = 20  # particles, draws or replicas, below which an estimate is not to be trusted
FEW_SAMPLES = 100  # effective samples of a reported number
LONG = 100  # checkpoints
SEVERAL_REPLICAS = 8
MIXED_R_HAT = 1.05
MOST_LINES = 3  # that are blamed for divergences
OFTEN = 0.1  # a share of steps
MIXED_SUPPORT = 0.3  # the most by which chains may differ on a clade
MOST_UNSEEN = 0.015  # of the posterior, which all the searches of a nested run may have missed

# Those that say where a run went wrong, and so add to the reason that an answer has not settled.
_LOCATED = (Kind.DIED, Kind.COLLAPSED)


def findings(result: Estimates) -> list[Finding]:
    """All that a reader should know. A verdict has already weighed most of the evidence."""
    if result.image.is_program:
        return []
    if result.settled:
        found = [] if result.log_z != -math.inf else list(_deaths(result.runs))
    elif result.verdict is not None:
        found = [*_deaths(result.runs), *_thin_run(result)]
        found = [finding for finding in found if finding.kind in _LOCATED]
    elif result.is_mcmc:
        found = [*_deaths(result.runs), *_poor_mixing(result), *_stuck_on_trees(result)]
        found += _poor_trajectories(result.runs)
    else:
        thin = list(_thin_run(result)) or list(_few_samples(result))
        found = [*_deaths(result.runs), *thin, *_uncovered(result), *_scatter(result)]
    count, place = Overflowed.total(run.overflowed for run in result.runs)
    if count:
        found.append(Finding(Kind.OVERFLOWED, {"count": count}, place))
    return found


def _deaths(runs: list[RawRun]) -> Iterator[Finding]:
    if dead := [run for run in runs if run.log_z == -math.inf]:
        figures, history = {"dead": float(len(dead)), "runs": len(runs)}, dead[0].history
        if len(history.places):
            figures["step"] = int(np.isfinite(history.log_z_increments).sum()) + 1
        yield Finding(Kind.DIED, figures, dead[0].died_at)


def _living(result: Estimates) -> list[RawRun]:
    return [run for run in result.runs if run.log_z is not None and run.log_z > -math.inf]


def _thin_run(result: Estimates) -> Iterator[Finding]:
    """The first sign that the weightiest run rests on too few particles or draws."""
    if not (living := _living(result)):
        return
    run, particles = max(living, key=lambda run: run.log_z or 0.0), result.particles
    history, keeps_early_draws = run.history, ancestry.keeps_early_draws(result.image)
    # Equal weights are no sign of trouble, however few: the model may have been solved exactly.
    few = min(FEW, particles / 4)
    # A long filter meets some narrow step by chance, and its state recovers.
    narrow = min(FEW / 4, few) if len(history.ess) >= LONG and not keeps_early_draws else few
    ancestors = ancestry.first_ancestors(run, particles)
    if "draws_ess" in run.diagnostics:
        if run.diagnostics["draws_ess"] < FEW:
            yield Finding(Kind.FEW_DRAWS, {"ess": run.diagnostics["draws_ess"]})
    elif len(history.ess) and history.ess.min() < narrow:
        step = int(history.ess.argmin())
        figures = {"step": step + 1, "steps": len(history.ess), "ess": float(history.ess[step])}
        place = result.image.place(int(history.places[step]))
        yield Finding(Kind.COLLAPSED, figures | {"particles": particles}, place)
    elif run.ess < few:
        yield Finding(Kind.FEW_PARTICLES, {"ess": run.ess, "particles": particles})
    elif ancestors < min(FEW / 4, few) and keeps_early_draws:
        yield Finding(Kind.FEW_ANCESTORS, {"ancestors": ancestors, "particles": particles})


def _few_samples(result: Estimates) -> Iterator[Finding]:
    samples = sum(len(run.log_weights) for run in result.runs)
    if result.least_sampled and result.ess < min(FEW_SAMPLES, samples / 10):
        figures = {"ess": result.ess, "samples": samples}
        yield Finding(Kind.FEW_SAMPLES, figures, subject=result.least_sampled)


def _uncovered(result: Estimates) -> Iterator[Finding]:
    share = max((run.diagnostics.get("uncovered", 0.0) for run in _living(result)), default=0.0)
    if share > MOST_UNSEEN:
        yield Finding(Kind.UNCOVERED, {"share": share})


def _scatter(result: Estimates) -> Iterator[Finding]:
    """The first sign that independent estimates of Z are too far apart."""
    if len(living := _living(result)) < 2:
        return
    sd = mean_and_sd([run.log_z or 0.0 for run in living])[1]
    carrying = effective_runs(result.shares)
    stated = max(run.diagnostics.get("log_z_se", math.inf) for run in living)
    if sd > NOISY:
        yield Finding(Kind.SCATTERED, {"sd": sd})
    elif len(result.runs) >= SEVERAL_REPLICAS and carrying < min(FEW, len(result.runs) / 3):
        yield Finding(Kind.FEW_REPLICAS, {"ess": carrying, "replicas": len(result.runs)})
    elif sd > math.sqrt(dependence.clear_ratio(len(living))) * stated + ROUNDING:
        yield Finding(Kind.RUNS_DISAGREE, {"sd": sd, "error": stated})


def _poor_mixing(result: Estimates) -> Iterator[Finding]:
    if stuck := sum(run.diagnostics.get("acceptance", 1.0) == 0 for run in result.runs):
        yield Finding(Kind.STUCK, {"stuck": stuck, "chains": len(result.runs)})
    r_hats = {path: r_hat for path, r_hat in result.r_hats.items() if r_hat > MIXED_R_HAT}
    if r_hats:
        worst = max(r_hats, key=r_hats.__getitem__)
        yield Finding(Kind.CHAINS_DISAGREE, {"r_hat": r_hats[worst]}, subject=worst)
    elif result.least_sampled and result.ess < FEW_SAMPLES:
        yield Finding(Kind.SLOW_MIXING, {"ess": result.ess}, subject=result.least_sampled)


def _poor_trajectories(runs: list[RawRun]) -> Iterator[Finding]:
    steps = sum(len(run.words) for run in runs)
    blamed = [place for run in runs for place in run.divergences]
    for place, count in Counter(blamed).most_common(MOST_LINES):
        yield Finding(Kind.DIVERGED, {"count": count, "steps": steps}, place)
    if (share := sum(run.diagnostics.get("cut_short", 0) for run in runs) / steps) > OFTEN:
        yield Finding(Kind.CUT_SHORT, {"share": share})


def _stuck_on_trees(result: Estimates) -> Iterator[Finding]:
    """A chain can keep to one wrong topology while all its numbers mix well."""
    if not result.trees:
        return
    supports = [_supports(chain.tree_summaries) for chain in result.pool.thinned_runs(500)]
    ranges = ([own.get(clade, 0.0) for own in supports] for clade in set().union(*supports))
    low, high = max(((min(r), max(r)) for r in ranges), key=lambda r: r[1] - r[0], default=(0, 0))
    if len(supports) == 1:
        yield Finding(Kind.ONE_CHAIN)
    elif high - low > MIXED_SUPPORT:
        yield Finding(Kind.TREES_DISAGREE, {"low": low, "high": high})


def _supports(trees: dict[str, TreeSummary]) -> dict[tuple[str, tuple[str, ...]], float]:
    return {
        (path, clade.tips): clade.support for path, tree in trees.items() for clade in tree.clades
    }

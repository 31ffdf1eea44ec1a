"""Warnings that say where an estimate went thin, and what to do about it."""

import math

import numpy as np

from corepl.errors import Place
from corepl.results.evidence import mean_and_sd
from corepl.results.trees import TreeSummary
from corepl.runtime.image import Image, Layout, RawRun
from corepl.runtime.layouts import is_tree, reachable

FEW = 20  # particles, below which an estimate is not to be trusted
LONG = 100  # checkpoints
NOISY = 1.5  # an sd of log Z above which a few runs carry the mean of Z
MIXED_R_HAT = 1.05
MIXED_ESS = 100
MIXED_SUPPORT = 0.3  # the most by which chains may differ on a clade


def place_of(image: Image, number: int) -> Place | None:
    return image.places[number] if 0 <= number < len(image.places) else None


def _located(place: Place | None, message: str, remedy: str) -> str:
    if place is None:
        return f"{message} {remedy}"
    return f"{place}: {message}\n{place.excerpt()}\n{remedy}"


def weight_warnings(image: Image, particles: int, runs: list[RawRun]) -> list[str]:
    if image.method == "program":
        return []
    dead = [run for run in runs if run.log_z == -math.inf]
    living = [run for run in runs if run.log_z is not None and run.log_z > -math.inf]
    found = [_deaths(image, dead, len(runs))] if dead else []
    if living:
        found += _thinness(image, particles, max(living, key=lambda run: run.log_z or 0.0))
    spread = mean_and_sd([run.log_z or 0.0 for run in living])[1] if living else 0.0
    if spread > NOISY:
        remedy = "" if found else " " + _remedy(image)
        found.append(
            f"log Z has an sd of {spread:.3g} between runs, so the pooled value is probably "
            f"too low, and its error too small.{remedy}"
        )
    return found


def _result_parts(image: Image) -> list[Layout]:
    return [image.layouts[index] for index in reachable(image.layouts, image.result)]


def _remedy(image: Image) -> str:
    if image.method == "smc-nested":
        return "Use more --iterations, or more --particles for each."
    if any(is_tree(image.layouts, part) for part in _result_parts(image)):
        nested = " For the parameters and log Z, use -m smc-nested." * image.sizes["hasParameters"]
        return (
            "The best tree may have been lost, and more particles may not find it. For support "
            f"values, use drawTree with -m mcmc-lightweight.{nested}"
        )
    if image.sizes["hasParameters"]:
        return "Use -m smc-nested, which learns where the parameters lie, or more particles."
    if image.sizes["filterDeclined"]:
        return "Use more particles, or a filter (-m smc-bpf) if the data arrive in steps."
    return "Use more particles."


def _deaths(image: Image, dead: list[RawRun], runs: int) -> str:
    run = dead[0]
    passed = int(np.isfinite(run.history.log_z_increments).sum())
    step = f" in step {passed + 1}" if len(run.history.places) else ""
    which = "" if len(dead) == runs else f" in {len(dead)} of {runs} runs"
    remedy = "Check that the data are possible under the model, or use more particles"
    remedy += " or -m smc-apf." if image.method == "smc-bpf" else "."
    here = " here" if run.died_at else ""
    return _located(run.died_at, f"every particle died{which}, the last{here}{step}.", remedy)


def _thinness(image: Image, particles: int, run: RawRun) -> list[str]:
    history = run.history
    if image.method == "smc-nested":
        draws = run.diagnostics.get("draws_ess", run.ess)
        message = f"the estimate rests on about {draws:.0f} draws of the parameters."
        return [f"{message} {_remedy(image)}"] if draws < FEW else []
    # Equal weights are no sign of trouble, however few: the model may have been solved exactly.
    # A long filter meets some narrow step by chance, and its state recovers.
    least = FEW / 4 if len(history.ess) >= LONG and not _keeps_early_draws(image) else FEW
    if len(history.ess) and history.ess.min() < min(least, particles / 4):
        step = int(history.ess.argmin())
        message = (
            f"the filter collapsed at checkpoint {step + 1} of {len(history.ess)}, to an effective "
            f"{history.ess[step]:.1f} of {particles:,} particles. What was drawn before it rests "
            "on those few, and log Z may be far too low."
        )
        return [_located(place_of(image, int(history.places[step])), message, _remedy(image))]
    if run.ess < min(FEW, particles / 4):
        message = f"the estimate rests on an effective {run.ess:.1f} of {particles:,} particles."
        return [f"{message} {_remedy(image)}"]
    ancestors = _first_ancestors(particles, run)
    if ancestors < min(FEW / 4, particles / 4) and _keeps_early_draws(image):
        return [
            f"after so much resampling, all particles descend from about {max(ancestors, 1):.0f} "
            f"of the first {particles:,}, so what was drawn early is poorly estimated. "
            + _remedy(image)
        ]
    return []


def _keeps_early_draws(image: Image) -> bool:
    """Every long filter loses its first particles. That harms parameters and paths, not a state."""
    grows = any(part["kind"] == "sequence" or part.get("boxed") for part in _result_parts(image))
    return grows or bool(image.sizes["hasParameters"])


def _first_ancestors(particles: int, run: RawRun) -> float:
    """As lineages coalesce at random, each resampling adds to the reciprocal of their number."""
    history = run.history
    thinned = (history.survivors > 0) & (history.survivors < particles)
    return 1 / (1 / particles + float((1 / history.survivors[thinned] - 1 / particles).sum()))


def clade_warnings(chains: list[dict[str, TreeSummary]]) -> list[str]:
    """A chain can keep to one wrong topology while all its numbers mix well."""
    if len(chains) == 1:
        return ["one chain cannot show whether it is stuck on a few trees. Use --runs 4."]
    supports = [
        {(path, clade.tips): clade.support for path, tree in chain.items() for clade in tree.clades}
        for chain in chains
    ]
    ranges = ([own.get(clade, 0.0) for own in supports] for clade in set().union(*supports))
    low, high = max(((min(r), max(r)) for r in ranges), key=lambda r: r[1] - r[0], default=(0, 0))
    message = (
        f"the chains disagree on the tree: a clade has support {high:.2f} in one and {low:.2f} "
        "in another. Run longer chains, on a tree from drawTree."
    )
    return [message] if high - low > MIXED_SUPPORT else []


def chain_warnings(runs: list[RawRun], convergence: dict[str, tuple[float, float]]) -> list[str]:
    remedy = "Run longer chains."
    known = {path: pair for path, pair in convergence.items() if not math.isnan(pair[0])}
    found = []
    if stuck := sum(run.diagnostics.get("acceptance", 1.0) == 0 for run in runs):
        found.append(f"{stuck} of {len(runs)} chains accepted no move. Try another method.")
    if known:
        worst = max(known, key=lambda path: known[path][0])
        least = min(known, key=lambda path: known[path][1])
        if known[worst][0] > MIXED_R_HAT:
            found.append(
                f"the chains disagree: R-hat of {worst} is {known[worst][0]:.2f}. {remedy}"
            )
        elif known[least][1] < MIXED_ESS:
            found.append(
                f"the chains mix slowly: ESS of {least} is {known[least][1]:.0f}. {remedy}"
            )
    return found

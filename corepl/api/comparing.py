"""Runs a model several ways, or several models, many times each."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from corepl.api import compiling
from corepl.api.model import COMPARED_RUNS, Model, in_range, random_seed
from corepl.data import binding
from corepl.errors import CompileError
from corepl.files import PathLike
from corepl.results.comparison import Comparison, Row

VARIANTS = {
    "delay": {"ND": "none", "DD": "dynamic", "SD": "static"},
    "prune": {"NP": "off", "AP": "auto"},
    "none": {},
}


def compare(
    *paths: PathLike,
    over: str = "delay",
    particles: int | Iterable[int] | None = None,
    runs: int = COMPARED_RUNS,
    seed: int | None = None,
    data: binding.Data = None,
    method: str = "auto",
    delay: str = "auto",
    prune: str = "auto",
    resample: str = "auto",
    **settings: Any,
) -> Comparison:
    """The first model gets a row for each variant that `over` names; the others get one each.

    `settings` are passed on to `Model.run`.
    """
    if over not in VARIANTS or not paths or runs < 2:
        raise ValueError(f"compare needs a model, 2 or more runs, and over in {list(VARIANTS)}")
    options: dict[str, Any] = dict(method=method, delay=delay, prune=prune, resample=resample)
    variants = dict(VARIANTS[over])
    if over == "prune" and prune == "marked":
        variants["AP"] = prune
    labels = _labels(paths, variants)
    entries = [
        (name, labels[0], compiling.compile(paths[0], **{**options, over: value}))
        for name, value in variants.items()
    ]
    notes = []
    for path, label in list(zip(paths, labels, strict=True))[bool(variants) :]:
        model = compiling.compile_or_load(path, {n: v for n, v in options.items() if v != "auto"})
        notes += compiling.warnings_on_loading(path, model)
        entries.append((label, label, model))

    models = [model for _, _, model in entries]
    given = binding.gather(data, *(model.image for model in models))
    own = [_own_data(model, given) for model in models]
    seed = random_seed() if seed is None else seed
    if particles is None:
        particles = models[0].default_particles
    asked = particles if isinstance(particles, Iterable) else [particles]
    if not (counts := list(dict.fromkeys(in_range("particles", count) for count in asked))):
        raise ValueError("compare needs a count of particles")
    rows = []
    for count in counts:
        for (name, label, model), values in zip(entries, own, strict=True):
            result = model.run(count, runs=runs, seed=seed, data=values, **settings)
            rows.append(Row.of(name, label, result))
    return Comparison(rows, notes)


def _own_data(model: Model, given: dict[str, binding.Given]) -> dict[str, binding.Given]:
    """Also finds what would stop this model, before any other has taken minutes to run."""
    if model.method in ("program", "mcmc-lightweight", "pmcmc-pimh"):
        kind = "a program that uses infer" if model.method == "program" else model.method
        raise CompileError(f"{model.recipe.sources[0].path}: {kind} gives no log Z to compare")
    own = {name: value for name, value in given.items() if name in model.image.externals}
    binding.bind(own, model.image)
    return own


def _labels(paths: Sequence[PathLike], taken: dict[str, str]) -> list[str]:
    for labels in [Path(path).stem for path in paths], [os.fspath(path) for path in paths]:
        if len({*labels, *taken}) == len(labels) + len(taken):
            return labels
    return [f"{label} ({number})" for number, label in enumerate(labels, 1)]

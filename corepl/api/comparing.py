"""Runs a model several ways, or several models, many times each."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from corepl.api import compiling
from corepl.api.model import COMPARED_RUNS, Model, in_range, random_seed
from corepl.data import binding
from corepl.errors import CompileError, Interrupted
from corepl.files import PathLike
from corepl.inference.methods import method_named
from corepl.results.comparison import Comparison
from corepl.results.rows import Row

VARIANTS = {
    "delay": {"ND": "none", "DD": "dynamic", "SD": "static"},
    "prune": {"NP": "off", "AP": "auto"},
    "none": {},
}


class _Entry(NamedTuple):
    """A compiled model that is to give one row, or one for each particle count."""

    name: str
    label: str  # of the file that it came from
    model: Model
    settles: bool


def compare(
    *paths: PathLike,
    over: str = "delay",
    particles: int | Iterable[int] | None = None,
    runs: int | None = None,
    seed: int | None = None,
    data: binding.Data = None,
    settled: bool = False,
    method: str = "auto",
    delay: str = "auto",
    prune: str = "auto",
    resample: str = "auto",
    **settings: Any,
) -> Comparison:
    """Log Z and time for each variant of the first model that `over` names, and for other models.

    Variants run one plain method. Whole models settle unless `method` is named; so does the first,
    beside its variants, if there are others or `settled` is true. `settings` go to `Model.run`.
    """
    if over not in VARIANTS or not paths or (runs is not None and runs < 2):
        raise ValueError(f"compare needs a model, 2 or more runs, and over in {list(VARIANTS)}")
    counts = _counts(particles)
    options = dict(method=method, delay=delay, prune=prune, resample=resample)

    def first_model(**changes: str) -> Model:
        chosen: dict[str, Any] = options | changes
        return compiling.compile(paths[0], **chosen)

    variants = dict(VARIANTS[over])
    if over == "prune" and prune == "marked":
        variants["AP"] = prune
    labels = _labels(paths, variants)
    entries = [
        _Entry(name, labels[0], first_model(**{over: value}).plain(), False)
        for name, value in variants.items()
    ]
    notes = []
    for path, label in list(zip(paths, labels, strict=True))[bool(variants) :]:
        model = compiling.compile_or_load(path, {n: v for n, v in options.items() if v != "auto"})
        notes += compiling.warnings_on_loading(path, model)
        entries.append(_Entry(label, label, model, model.settles))
    reference = None
    if not entries[0].settles and (settled or (variants and any(e.settles for e in entries))):
        reference = _Entry(labels[0], labels[0], first_model(method="auto"), True)

    plain = [entry for entry in entries if not entry.settles]
    settling = [entry for entry in [reference, *entries] if entry and entry.settles]
    given = binding.gather(data, *(entry.model.image for entry in entries))
    own = {entry.label: _own_data(entry.model, given) for entry in entries}
    settings["seed"] = random_seed() if seed is None else seed

    def row_of(entry: _Entry, count: int | None, runs: int | None) -> Row:
        try:
            result = entry.model.run(count, runs=runs, data=own[entry.label], **settings)
        except Interrupted as interrupt:
            result = interrupt.result
        return Row.of(entry.name, entry.label, result)

    comparison = Comparison([], notes)
    for count in counts or [entry.model.default_particles for entry in plain[:1]]:
        comparison.rows += [row_of(entry, count, runs or COMPARED_RUNS) for entry in plain]
    for entry in settling:
        row = row_of(entry, min(counts, default=None), runs)
        if entry is reference:
            comparison.reference = row
        else:
            comparison.rows.append(row)
        if comparison.interrupted:
            break
    if entries[0].settles:  # it ran after any plain rows, but Bayes factors are against it
        comparison.rows.sort(key=lambda row: row.model != labels[0])
    return comparison


def _counts(particles: int | Iterable[int] | None) -> list[int]:
    if particles is None:
        return []
    asked = particles if isinstance(particles, Iterable) else [particles]
    if not (counts := list(dict.fromkeys(in_range("particles", count) for count in asked))):
        raise ValueError("compare needs a count of particles")
    return counts


def _own_data(model: Model, given: dict[str, binding.Given]) -> dict[str, binding.Given]:
    """The data that a model takes. Whatever would stop it is raised before any model runs."""
    if not method_named(model.method).gives_log_z:
        kind = "a plain program" if model.image.is_program else model.method
        raise CompileError(f"{model.recipe.sources[0].path}: {kind} gives no log Z to compare")
    own = {name: value for name, value in given.items() if name in model.image.externals}
    binding.bind(own, model.image)
    return own


def _labels(paths: Sequence[PathLike], taken: dict[str, str]) -> list[str]:
    for labels in [Path(path).stem for path in paths], [os.fspath(path) for path in paths]:
        if len({*labels, *taken}) == len(labels) + len(taken):
            return labels
    return [f"{label} ({number})" for number, label in enumerate(labels, 1)]

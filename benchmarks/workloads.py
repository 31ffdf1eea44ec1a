"""What is timed: each row's model, options, size and peers."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import datasets
from datasets import EXAMPLES, example

MODELS = Path(__file__).resolve().parent / "models"


class Workload(NamedTuple):
    name: str
    model: Path
    options: dict[str, str]
    particles: int
    # How far two engines' median log Z may differ, with these particles. It is None where that is
    # too noisy to show anything, and the engines are compared `on_few_primates` instead.
    tolerance: float | None
    program: str  # the function that is this model and method in each peer's module
    peers: tuple[str, ...]
    data: Callable[[], dict]

    @property
    def has_externals(self) -> bool:
        return self.model.parent == MODELS


def _sampler(delay: str = "none") -> dict[str, str]:
    return {"method": "is-lw", "delay": delay, "prune": "off"}


def _filter(delay: str = "none", prune: str = "off") -> dict[str, str]:
    return {"method": "smc-bpf", "delay": delay, "prune": prune}


JAX, NUMBA, BOTH = ("jax",), ("numba",), ("jax", "particles")
PRUNED = _filter(prune="marked")

# name, options, particles, tolerance, the peers' program, peers; by model and its data file
_EXAMPLES = {
    ("regression", "points"): [
        ("regression-nd", _sampler(), 4_000_000, 0.5, "regression_plain", JAX),
    ],
    ("topics", "documents"): [
        ("topics-nd", _sampler(), 30_000, 150, "topics_plain", JAX),
        ("topics-sd", _sampler("static"), 30_000, 30, "topics_collapsed", JAX),
        ("topics-dd", _sampler("dynamic"), 30_000, 30, "topics_collapsed", JAX),
    ],
    ("nile", "nile"): [("nile-nd", _filter(), 300_000, 0.15, "nile_plain", BOTH)],
    ("volatility", "returns"): [("volatility", _filter(), 30_000, 0.8, "volatility", BOTH)],
    ("birth_death", "radiation"): [
        ("birth-death-nd", _filter(), 30_000, 3, "birth_death", NUMBA),
    ],
    ("outbreak", "cases"): [
        ("outbreak-nd", _filter(), 200_000, 0.2, "outbreak_plain", BOTH),
        ("outbreak-sd", _filter("static"), 200_000, 0.2, "outbreak_collapsed", JAX),
    ],
    ("phylogeny", "primates"): [("phylogeny-ap", PRUNED, 3_000, None, "phylogeny", JAX)],
    ("phylogeny_by_hand", "primates"): [("phylogeny-hcp", PRUNED, 3_000, None, "phylogeny", JAX)],
}

# model, options, particles, peers, data, and the tolerance at each size of the data
_FURTHER = [
    ("logistic", _sampler(), 50_000, JAX, datasets.trials, {300: 1.5, 3000: 20}),
    ("mixture", _filter(), 20_000, JAX, datasets.clusters, {100: 10, 1000: 150}),
    ("bearings", _filter(), 30_000, BOTH, datasets.bearings, {50: 0.3, 500: 1.5}),
    ("rate_shift", _filter(), 10_000, NUMBA, datasets.dated_tree, {30: 0.6, 300: 8}),
    ("amino_acids", PRUNED, 1_000, JAX, datasets.proteins, {40: 40, 400: 500}),
]


def on_few_primates(workload: Workload, folder: Path) -> Workload:
    """A primate row on so little of the alignment that one pass gives an accurate log Z."""
    alignment = [row[4:10] for row in example("primates")["alignment"][:4]]
    examples = shutil.copytree(EXAMPLES, folder / "few_primates", dirs_exist_ok=True)
    (examples / "data/primates.mc").write_text(f"let alignment = {alignment}\n", "utf-8")
    return workload._replace(
        model=examples / workload.model.name,
        particles=20_000,
        tolerance=0.4,  # five times the sd of a difference between two runs
        data=lambda: {"alignment": alignment},
    )


def _all() -> list[Workload]:
    rows = []
    for (model, file), variants in _EXAMPLES.items():
        data = datasets.radiation if file == "radiation" else partial(example, file)
        rows += [Workload(name, EXAMPLES / f"{model}.mc", *rest, data) for name, *rest in variants]
    for model, options, particles, peers, simulate, tolerances in _FURTHER:
        for size, tolerance in tolerances.items():
            name, path = f"{model.replace('_', '-')}-{size}", MODELS / f"{model}.mc"
            data = partial(simulate, size)
            rows.append(Workload(name, path, options, particles, tolerance, model, peers, data))
    return rows


WORKLOADS = _all()

"""The effective sample size of each reported number, frequency and clade.

That is the number of independent draws from the posterior whose mean would be as accurate.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.results import ancestry, dependence
from corepl.results.dependence import Indices, dot
from corepl.results.moments import CONSTANT, Floats
from corepl.results.parts import ROOT, Part, parts
from corepl.results.samples import MOST_FREQUENCY_TABLES, MOST_VALUES, Samples
from corepl.results.trees import LEAST_SUPPORT
from corepl.runtime.image import Image, RawRun

MANY_RUNS = 16  # enough for their spread alone to give an error, if half of them carry weight
MOST_EXAMINED = 65_536  # samples; of a few filters that have more, a random choice is examined
FEW_LINES = 0.05  # the share of first ancestors below which a constant may be a single draw


class Column(NamedTuple):
    """A number, or whether each sample has some value or clade."""

    key: str
    values: NDArray[Any]
    rows: Indices | None  # the samples that have it; None for all


def pooled_size(sizes: Sequence[float], shares: Sequence[float]) -> float:
    """The effective size of a mixture of independent estimates with these shares of the weight."""
    inverse = sum(share**2 / size for size, share in zip(sizes, shares, strict=True) if size > 0)
    return 1 / inverse if inverse else 0.0


def effective_runs(shares: Sequence[float]) -> float:
    """How many runs carry the weight."""
    return pooled_size([1.0] * len(shares), shares)


class Evidence:
    """The samples of all runs, with what is known of how they depend on each other."""

    def __init__(
        self, image: Image, particles: int, runs: list[RawRun], shares: list[float], pool: Samples
    ) -> None:
        self._pool = pool
        living = [run for run, count in zip(runs, pool.counts, strict=True) if count]
        self._is_chain = any(run.log_z is None for run in living)
        self._has_many_runs = len(living) >= MANY_RUNS and effective_runs(shares) >= MANY_RUNS / 2
        self._is_independent = all(ancestry.is_independent(run, particles) for run in living)
        self._keeps_copies_together = all(map(ancestry.keeps_copies_together, living))
        self._keeps_early_draws = ancestry.keeps_early_draws(image)
        self._by_weights = 1 / dot(pool.weights, pool.weights)
        self._ceiling = self._ancestors = self._by_weights
        if not self._has_many_runs:
            self._ancestors = pooled_size(
                [ancestry.first_ancestors(run, particles) for run in runs], shares
            )
            self._ceiling = min(self._by_weights, self._most_draws(image, living))

    def _most_draws(self, image: Image, living: list[RawRun]) -> float:
        """The bound that ancestry or rejected moves put on every number."""
        if self._is_chain:
            held = (
                run.group + run.diagnostics.get("acceptance", 1.0) * len(run.words)
                for run in living
            )
            return sum(held) if living[0].group > 1 else math.inf
        is_inherited = ancestry.has_parameters(image) or living[0].group > 1
        return self._ancestors if is_inherited else math.inf

    @property
    def size_of_the_whole(self) -> float:
        """What the samples are worth when no reported number varies, so that none can tell."""
        if self._is_chain and not self._has_many_runs:
            return float(np.count_nonzero(self._pool.counts))
        return self._ceiling

    @cached_property
    def _chosen(self) -> tuple[Indices | None, Floats]:
        """The rows that are examined, or None for all, and their weights."""
        weights = self._pool.weights
        if self._has_many_runs or self._is_chain or len(weights) <= MOST_EXAMINED:
            return None, weights
        points = np.sort(np.random.default_rng(0).random(MOST_EXAMINED))
        rows = np.searchsorted(np.cumsum(weights), points).clip(max=len(weights) - 1)
        rows, counts = np.unique(rows, return_counts=True)
        return rows, counts / MOST_EXAMINED

    @cached_property
    def _run_starts(self) -> Indices:
        """Where each run begins among the examined rows."""
        rows, starts = self._chosen[0], np.cumsum([0, *self._pool.counts[:-1]])
        return starts if rows is None else np.searchsorted(rows, starts)

    def sizes(self) -> dict[str, float]:
        """For each column that varies, or may seem constant only because it is one draw."""
        with np.errstate(all="ignore"):
            found = ((column.key, self._size(column)) for column in self._columns())
            return {key: size for key, size in found if size is not None}

    def _columns(self) -> Iterator[Column]:
        pool, (rows, weights) = self._pool, self._chosen
        tables = 0
        for part in parts(pool.layouts, pool.type_index, pool.words[_all_or(rows)]):
            if part.kind == "tree":
                yield from self._clades(part.path)
            elif part.is_number:
                yield Column(part.path, part.values, part.rows)
                if part.rows is not None and _is_uncertain(part.of(weights).sum()):
                    yield self._indicator(f"{part.path} is present", part, True)
            tables += part.kind == "int"
            if part.kind in ("text", "constructor") or (
                part.kind == "int" and tables <= MOST_FREQUENCY_TABLES
            ):
                yield from self._frequencies(part)

    def _indicator(self, key: str, part: Part, holds: NDArray[np.bool_] | bool) -> Column:
        values = np.zeros(len(self._chosen[1]), bool)
        values[_all_or(part.rows)] = holds
        return Column(key, values, None)

    def _frequencies(self, part: Part) -> Iterator[Column]:
        labels, owners = self._pool.labels(part)
        masses = np.bincount(owners, part.of(self._chosen[1]), len(labels))
        if part.kind != "int" or 1 < np.count_nonzero(masses) <= MOST_VALUES:
            for index in np.flatnonzero(masses >= LEAST_SUPPORT).tolist():
                yield self._indicator(f"{part.path} = {labels[index]}", part, owners == index)

    def _clades(self, path: str) -> Iterator[Column]:
        summary, rows = self._pool.tree_summaries[path], self._chosen[0]
        of = "" if path == ROOT else f" of {path}"
        for clade in summary.clades:
            if clade.support >= LEAST_SUPPORT:
                key = f"clade {{{', '.join(clade.tips)}}}{of}"
                yield Column(key, self._pool.has_clade(path, clade.tips)[_all_or(rows)], None)

    def _size(self, column: Column) -> float | None:
        weights, starts, portion = self._chosen[1], self._run_starts, 1.0
        # Choosing rows at random adds this much to the reciprocal of any size.
        noise = 0.0 if self._chosen[0] is None else 1 / MOST_EXAMINED
        if column.rows is not None:
            whole, weights = dot(weights, weights), weights[column.rows]
            if not (present := float(weights.sum())):
                return None
            weights, starts = weights / present, np.searchsorted(column.rows, starts)
            portion, noise = min(whole / dot(weights, weights), 1.0), noise / present
        starts = np.unique(starts[starts < len(weights)])
        values = column.values.astype(np.float64, copy=False)
        mean, weighted_gaps, variance = _centred(values, weights)
        if not math.isfinite(variance):  # an infinite value has a rank, if no distance
            ranks = np.unique(values, return_inverse=True)[1].astype(np.float64)
            mean, weighted_gaps, variance = _centred(ranks, weights)
        is_constant = math.sqrt(variance) <= CONSTANT * abs(mean)
        if is_constant and not self._may_be_one_draw():
            return None

        # Each kind of evidence gives a reciprocal of the size, and the largest is taken.
        inverse = 1 / (self._ceiling * portion)
        if is_constant:
            inverse = max(inverse, 1 / self._ancestors)
        if not self._has_many_runs and not self._is_independent:
            if column.values.dtype == np.float64 and not self._is_chain:
                families = self._families(values, starts)
                copies = dependence.chance_of_copies(values, weights, families)
                inverse = max(inverse, copies + 1 / (self._by_weights * portion))
            if not is_constant:
                along = dependence.variance_along(weighted_gaps, self._is_chain)
                inverse = max(inverse, along / variance - noise)
        if not is_constant:
            masses, sums = np.add.reduceat(weights, starts), np.add.reduceat(weighted_gaps, starts)
            between = dependence.variance_between(masses[masses > 0], sums[masses > 0]) / variance
            doubt = dependence.clear_ratio(len(masses[masses > 0])) * (inverse + noise)
            if self._has_many_runs or between > doubt:
                inverse = max(inverse, between - noise)
        return max(1 / inverse, 1.0)

    def _may_be_one_draw(self) -> bool:
        has_lost_lines = self._ancestors < FEW_LINES * len(self._pool.words)
        return self._keeps_early_draws and has_lost_lines and not self._is_independent

    def _families(self, values: Floats, run_starts: Indices) -> Indices:
        """A number for each sample, which all copies of one draw share."""
        begins = np.zeros(len(values), bool)
        if self._keeps_copies_together:
            begins[1:] = values[1:] != values[:-1]
        begins[run_starts] = True
        return np.cumsum(begins)


def _all_or(rows: Indices | None) -> Indices | slice:
    return slice(None) if rows is None else rows


def _is_uncertain(probability: float) -> bool:
    return bool(LEAST_SUPPORT <= probability <= 1 - LEAST_SUPPORT)


def _centred(values: Floats, weights: Floats) -> tuple[float, Floats, float]:
    """The mean, each value's gap from it times its weight, and the variance."""
    centre = float(values[weights.argmax()])
    gaps = values - centre
    shift = dot(gaps, weights)
    gaps -= shift
    weighted_gaps = gaps * weights
    return centre + shift, weighted_gaps, dot(weighted_gaps, gaps)

"""The living samples of all runs, as NumPy arrays or Python values."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from corepl.results import trees
from corepl.results.moments import Floats
from corepl.results.parts import Part, parts
from corepl.runtime.decode import decode
from corepl.runtime.image import Image, Layout, RawRun
from corepl.runtime.layouts import NUMBERS, fields, is_opaque, is_tensor, is_unit
from corepl.runtime.memory import Words, addresses_of, gather, items_of

MOST_VALUES = 30  # a whole number that takes more has no table of frequencies
MOST_FREQUENCY_TABLES = 6

T = TypeVar("T")
Reader = Callable[[list[Layout], int, int], T]


@dataclass
class Samples:
    """The living samples of all runs, one run after another."""

    layouts: list[Layout]
    type_index: int
    words: Words
    log_weights: Floats  # normalised over all runs
    counts: list[int]  # how many each run gave

    @staticmethod
    def of(image: Image, runs: list[RawRun], log_shares: list[float]) -> "Samples":
        words, log_weights = [], []
        for run, log_share in zip(runs, log_shares, strict=True):
            alive = run.log_weights > -math.inf
            logs, rows = run.log_weights, run.words
            if not alive.all():
                logs, rows = logs[alive], rows[alive]
            if len(logs):
                top = float(logs.max())
                logs = logs - top if top < math.inf else np.where(logs == top, 0.0, -math.inf)
                logs += log_share - math.log(np.exp(logs).sum())
            words.append(rows)
            log_weights.append(logs)
        counts = [len(rows) for rows in words]
        if len(words) > 1:
            words, log_weights = [np.concatenate(words)], [np.concatenate(log_weights)]
        return Samples(image.layouts, image.result, words[0], log_weights[0], counts)

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    def weights_given(self, part: Part) -> Floats:
        """The weights of the samples that have the part, scaled so that they do not underflow."""
        if part.rows is None:
            return self.weights
        logs = self.log_weights[part.rows]
        weights: Floats = np.exp(logs - logs.max())
        return weights

    def by_chain(self, part: Part) -> NDArray[Any]:
        """A row for each chain that has samples, of a number that they all have."""
        return part.values.reshape(-1, max(self.counts))

    def thinned_runs(self, size: int) -> Iterator["Samples"]:
        """About `size` evenly spaced samples of each run that has any."""
        for count, end in zip(self.counts, itertools.accumulate(self.counts), strict=True):
            rows = np.arange(end - count, end, max(count // size, 1))
            words, log_weights = self.words[rows], self.log_weights[rows]
            if count:
                yield Samples(self.layouts, self.type_index, words, log_weights, [len(rows)])

    def parts(self) -> Iterator[Part]:
        return parts(self.layouts, self.type_index, self.words)

    def each(self, read: Reader[T]) -> Iterator[T]:
        return (read(self.layouts, self.type_index, at) for at in addresses_of(self.words))

    def distinct(self, part: Part) -> tuple[list[Any], Words]:
        """The part's values, each decoded once however often copied, and which each row has."""
        size = self.layouts[part.type_index]["words"]
        rows, owners = np.unique(part.words[:, :size], axis=0, return_inverse=True)
        rows = np.ascontiguousarray(rows)
        values = [decode(self.layouts, part.type_index, at) for at in addresses_of(rows)]
        return values, owners.ravel()

    def labels(self, part: Part) -> tuple[list[str], Words]:
        """The texts that a discrete part takes, and which one each row has."""
        if part.kind == "constructor":
            return [name for name, _ in self.layouts[part.type_index]["cases"]], part.values
        if part.kind == "bool":
            return ["false", "true"], part.values
        if part.kind == "int":
            low, high = int(part.values.min()), int(part.values.max())
            if high - low < len(part.values):
                return [str(number) for number in range(low, high + 1)], part.values - low
            numbers, owners = np.unique(part.values, return_inverse=True)
            return [str(number) for number in numbers.tolist()], owners
        values, owners = self.distinct(part)
        # Equal values can lie at different addresses.
        positions: dict[str, int] = {}
        texts = map(trees.newick, values) if part.kind == "tree" else values
        merged = np.array([positions.setdefault(text, len(positions)) for text in texts])
        return list(positions), merged[owners]

    def frequencies(self, part: Part) -> dict[str, float]:
        labels, owners = self.labels(part)
        masses = np.bincount(owners, part.of(self.weights), len(labels)).tolist()
        return {label: min(mass, 1.0) for label, mass in zip(labels, masses, strict=True) if mass}

    @cached_property
    def tree_summaries(self) -> dict[str, trees.TreeSummary]:
        return {path: summary for path, (summary, _) in self._trees.items()}

    def has_clade(self, path: str, tips: tuple[str, ...]) -> NDArray[np.bool_]:
        """For each sample, whether its tree at `path` has this clade."""
        summary, owners = self._trees[path]
        holds = np.zeros(len(owners) + 1, bool)
        holds[summary.holders[tips]] = True
        return holds[owners]

    @cached_property
    def _trees(self) -> dict[str, tuple[trees.TreeSummary, Words]]:
        """Each tree's summary, and which of its distinct values each sample has, or -1 for none."""
        found = {}
        for part in (part for part in self.parts() if part.kind == "tree"):
            values, owners = self.distinct(part)
            masses = np.bincount(owners, self.weights_given(part)).tolist()
            padded = np.full(len(self.words), -1)
            padded[slice(None) if part.rows is None else part.rows] = owners
            found[part.path] = trees.summarise(zip(values, masses, strict=True)), padded
        return found

    def values(self) -> NDArray[Any] | list[Any]:
        array = self.array(self.type_index, self.words)
        return list(self.each(decode)) if array is None else array

    def array(self, type_index: int, words: Words) -> NDArray[Any] | None:
        """Numbers, sequences of one length and records, as an array with a row for each."""
        layout = self.layouts[type_index]
        kind = layout["kind"]
        if kind in NUMBERS:
            column = words[:, 0].copy()
            if kind == "float":
                return column.view(np.float64)
            return column != 0 if kind == "bool" else column
        if is_opaque(self.layouts, layout):
            return None
        if kind in ("sequence", "buffer") or is_tensor(layout):
            item, addresses, lengths, shape = items_of(self.layouts, layout, words)
            if not shape or not all(shape):
                return None
            size, length = self.layouts[item]["words"], int(lengths[0])
            items = gather(addresses, length * size).reshape(len(words) * length, size)
            inner = self.array(item, items)
            return None if inner is None else inner.reshape(len(words), *shape, *inner.shape[1:])
        if kind == "record" and not is_unit(layout):
            return self.records(layout, words)
        return None

    def records(self, layout: Layout, words: Words) -> NDArray[Any]:
        columns = {}
        for label, field, offset in fields(self.layouts, layout):
            column = self.array(field, words[:, offset:])
            if column is None:
                values = (decode(self.layouts, field, at) for at in addresses_of(words[:, offset:]))
                column = np.fromiter(values, object, len(words))
            columns[label] = column
        dtype = [(label, column.dtype, column.shape[1:]) for label, column in columns.items()]
        records = np.empty(len(words), dtype)
        for name, column in zip(records.dtype.names or (), columns.values(), strict=True):
            records[name] = column
        return records

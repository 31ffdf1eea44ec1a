"""A law fitted to traces, from which importance sampling draws.

Traces that have the same kinds of choice in the same order have one *shape*. The law is a mixture
with components for each common shape. In a component the real choices are a Student t, and each
discrete choice depends on the one before.

A count that takes many values is fitted as a real. So that densities can be compared, every choice
has a *jitter*, uniform within a half of zero, and such a count's coordinate includes it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import Kind
from corepl.inference.mixtures import Floats, Mixture, Points, fitted_mixture
from corepl.runtime.tables import Table, room_of, row_hashes

_MOST_SHAPES = 24
_RAREST_SHAPE = 0.002
_LEAST_COVERAGE = 0.98  # of the traces, by the shapes that are fitted
_MOST_COUNTS = 16  # values, beyond which a count is spread by its jitter
_MOST_LABELS = 64
# How far below the usual a log prior may lie: a fixed amount, or a multiple of its spread.
_LEAST_SHORTFALL, _SHORTFALL_SPREADS = 15.0, 6.0


def _kinds(traces: Table) -> NDArray[np.int64]:
    """A row for each trace, which is -1 past its end, and all -2 if it was too long to keep."""
    room, lengths = room_of(traces), traces["length"][:, None]
    kinds = np.where(np.arange(room) < lengths, traces["choices"]["kind"], -1)
    return np.where(lengths > room, -2, kinds)


@dataclass
class Shape:
    """The kinds of a trace's choices, and how they become the coordinates of a point."""

    kinds: NDArray[np.int64]
    reals: NDArray[np.intp]  # places in the trace
    spread: NDArray[np.intp]
    discrete: NDArray[np.intp]
    values: list[NDArray[np.int64]]  # those that each discrete choice may take
    usual_densities: Floats  # of each choice; a fault far below these only rejects the draw

    @classmethod
    def of(cls, kinds: NDArray[np.int64], choices: Table) -> "Shape":
        spread, discrete, values, words = [], [], [], choices["word"]
        for place in np.flatnonzero((kinds == Kind.LABEL) | (kinds == Kind.COUNT)).tolist():
            seen = np.unique(words[:, place])
            if kinds[place] == Kind.COUNT and len(seen) > _MOST_COUNTS:
                spread.append(place)
                continue
            if kinds[place] == Kind.COUNT:
                seen = np.unique(seen[:, None] + np.arange(-1, 2))
            elif seen[-1] < _MOST_LABELS:
                seen = np.union1d(seen, np.arange(max(seen[-1] + 1, 2)))
            discrete.append(place)
            values.append(seen)
        reals = np.flatnonzero(kinds >= Kind.REAL)
        places = np.array(spread, np.intp), np.array(discrete, np.intp)
        usual = np.median(choices["logDensity"][:, : len(kinds)], axis=0)
        return cls(kinds, reals, *places, values, usual)

    def matches(self, traces: Table) -> NDArray[np.bool_]:
        length = len(self.kinds)
        is_same = (traces["choices"]["kind"][:, :length] == self.kinds).all(axis=1)
        found: NDArray[np.bool_] = is_same & (traces["length"] == length)
        return found

    def points(self, traces: Table, jitters: Floats) -> Points:
        """The traces' coordinates. A discrete value that the shape does not know is -1."""
        words = traces["choices"]["word"]
        counts = words[:, self.spread] + jitters[:, self.spread]
        reals = np.ascontiguousarray(words[:, self.reals]).view(np.float64)
        codes = np.empty((len(words), len(self.discrete)), np.intp)
        for column, (place, values) in enumerate(zip(self.discrete, self.values, strict=True)):
            nearest = np.searchsorted(values, words[:, place]).clip(max=len(values) - 1)
            codes[:, column] = np.where(values[nearest] == words[:, place], nearest, -1)
        return Points(np.hstack([reals, counts]), codes)

    def write(self, points: Points, traces: Table, jitters: Floats) -> None:
        choices, split = traces["choices"], len(self.reals)
        traces["length"] = len(self.kinds)
        choices["kind"][:, : len(self.kinds)] = self.kinds
        choices["logDensity"][:, : len(self.kinds)] = self.usual_densities
        choices["word"][:, self.reals] = np.ascontiguousarray(points.reals[:, :split]).view(
            np.int64
        )
        counts = points.reals[:, split:].clip(-9e18, 9e18)
        choices["word"][:, self.spread] = np.rint(counts)
        jitters[:, self.spread] = counts - np.rint(counts)
        for place, values, codes in zip(self.discrete, self.values, points.codes.T, strict=True):
            choices["word"][:, place] = values[codes]


class _Part(NamedTuple):
    shape: Shape
    mixture: Mixture
    share: float


@dataclass
class Law:
    """A distribution over traces."""

    parts: list[_Part]
    least_prior: float  # far below the log prior of any trace that it was fitted to

    @property
    def longest(self) -> int:
        return max(len(part.shape.kinds) for part in self.parts)

    @property
    def shapes(self) -> set[bytes]:
        return {part.shape.kinds.tobytes() for part in self.parts}

    @property
    def width(self) -> int:
        """The most real coordinates of any shape."""
        return max(int(part.mixture.means.shape[1]) for part in self.parts)

    def mixed_with(self, other: "Law", share: float) -> "Law":
        """The mixture in which the other law has this share."""
        parts = [part._replace(share=part.share * (1 - share)) for part in self.parts]
        parts += [part._replace(share=part.share * share) for part in other.parts]
        return Law(parts, min(self.least_prior, other.least_prior))

    def fill(self, traces: Table, jitters: Floats, random: np.random.Generator) -> None:
        """Writes draws into blank traces, sorted by component, and sets the jitters it uses."""
        shares = [part.share for part in self.parts]
        ends = np.cumsum(random.multinomial(len(traces), shares)).tolist()
        for part, start, end in zip(self.parts, [0, *ends], ends, strict=False):
            points = part.mixture.draw(end - start, random)
            part.shape.write(points, traces[start:end], jitters[start:end])

    def _points(
        self, traces: Table, jitters: Floats
    ) -> Iterator[tuple[_Part, NDArray[np.bool_], Points]]:
        for part in self.parts:
            if len(part.shape.kinds) <= room_of(traces):
                rows = part.shape.matches(traces)
                yield part, rows, part.shape.points(traces[rows], jitters[rows])

    def log_density(self, traces: Table, jitters: Floats) -> Floats:
        densities = np.full(len(traces), -math.inf)
        for part, rows, points in self._points(traces, jitters):
            own = math.log(part.share) + part.mixture.log_density(points)
            densities[rows] = np.logaddexp(densities[rows], own)
        return densities

    def components_of(self, traces: Table) -> NDArray[np.intp]:
        """For each trace, the likeliest of the components for its shape."""
        owners = np.zeros(len(traces), np.intp)
        with np.errstate(all="ignore"):
            for part, rows, points in self._points(traces, np.zeros(traces["choices"].shape)):
                known = points._replace(codes=points.codes.clip(min=0))
                owners[rows] = part.mixture.log_joint(known).argmax(axis=0)
        return owners


def _common_shapes(traces: Table, weights: Floats) -> Iterator[tuple[Shape, NDArray[np.bool_]]]:
    kinds = _kinds(traces)
    _, examples, owners = np.unique(row_hashes(kinds), return_index=True, return_inverse=True)
    masses = np.bincount(owners, weights)
    for index in np.argsort(-masses, kind="stable")[:_MOST_SHAPES].tolist():
        row, rows = kinds[examples[index]], owners == index
        if masses[index] >= _RAREST_SHAPE and row.size and row[0] >= 0:
            yield Shape.of(row[row >= 0], traces["choices"][rows]), rows


def fitted_law(
    traces: Table, weights: Floats, groups: NDArray[np.intp] | None, random: np.random.Generator
) -> Law | None:
    """The law of weighted traces, unless they have no choices or no common shape.

    `groups` suggests which traces belong to one component.
    """
    weights, jitters = weights / weights.sum(), random.random(traces["choices"].shape) - 0.5
    found = []
    for shape, rows in _common_shapes(traces, weights):
        points, sizes = shape.points(traces[rows], jitters[rows]), list(map(len, shape.values))
        mass, own = float(weights[rows].sum()), None if groups is None else groups[rows]
        # A shape whose points defy the arithmetic is left out.
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            mixture = fitted_mixture(points, weights[rows] / mass, own, sizes, random)
            found.append(_Part(shape, mixture, mass))
    coverage = sum(part.share for part in found)
    if coverage < _LEAST_COVERAGE:
        return None
    low, middle = np.quantile(traces["logPrior"], (0.16, 0.5), method="lower")
    least_prior = middle - max(_LEAST_SHORTFALL, _SHORTFALL_SPREADS * (middle - low))
    return Law([part._replace(share=part.share / coverage) for part in found], float(least_prior))

"""Tells apart the modes in which chains of NUTS lie, and what their annealed samples weigh."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corepl.inference.importance import log_mean
from corepl.inference.mixtures import Floats
from corepl.runtime.jobs import Done
from corepl.runtime.tables import Table

_CLEAR_GAP = 2.0  # sds of one chain, between all its samples and all those of another
_MANY_SHIFTS = 0.6  # the mean square, in those sds, of the differences of their means
_WILDEST_VARIANCE = 100.0


@dataclass(eq=False)
class Visit:
    """A chain that gave back its traces. It may have begun with annealed samples."""

    done: Done

    @property
    def traces(self) -> Table:
        assert self.done.traces is not None
        return self.done.traces

    @property
    def _values(self) -> Floats:
        return np.ascontiguousarray(self.traces["choices"]["word"]).view(np.float64)

    @cached_property
    def _extent(self) -> Floats:
        values = self._values
        return np.array([values.min(0), values.max(0), values.mean(0), values.std(0)])

    @cached_property
    def height(self) -> float:
        return float(np.median(self.traces["logWeight"]))

    def distance_to(self, usual: "Visit") -> float:
        shifts = self._extent[2] - usual._extent[2]
        return float(np.mean((shifts / usual._extent[3].clip(min=1e-100)) ** 2))

    def began_in(self, modes: list["Visit"]) -> "Visit":
        """The mode under whose means and sds its first sample is likeliest."""
        first = self._values[0]

        def surprise(mode: Visit) -> float:
            means, sds = mode._extent[2], mode._extent[3].clip(min=1e-100)
            return float(np.sum(((first - means) / sds) ** 2 / 2 + np.log(sds)))

        return min(modes, key=surprise)

    def is_apart_from(self, usual: "Visit") -> bool:
        (low, high, _, _), (usual_low, usual_high, _, sds) = self._extent, usual._extent
        gaps = np.maximum(low - usual_high, usual_low - high)
        return bool((gaps > _CLEAR_GAP * sds).any()) or self.distance_to(usual) > _MANY_SHIFTS

    @property
    def log_weights(self) -> Floats:
        assert self.done.numbers is not None
        return self.done.numbers

    @property
    def log_z(self) -> float:
        return log_mean(self.log_weights)

    @property
    def variance(self) -> float:
        """Of the annealed log-weights, among the living."""
        living = self.log_weights[self.log_weights > -math.inf]
        return float(living.var(ddof=1)) if len(living) > 2 else math.inf

    @property
    def most_log_z(self) -> float:
        """What its mode may weigh, as scattered weights give too low an estimate."""
        return self.log_z + min(self.variance, _WILDEST_VARIANCE)


def clustered(visits: list[Visit]) -> list[list[Visit]]:
    """Groups that are not apart from their first and highest member, the highest group first."""
    groups: list[list[Visit]] = []
    for visit in sorted(visits, key=lambda each: each.height, reverse=True):
        home = next((group for group in groups if not visit.is_apart_from(group[0])), None)
        if home is None:
            groups.append([visit])
        else:
            home.append(visit)
    return groups


def nearest(visit: Visit, modes: list[Visit]) -> Visit:
    return min(modes, key=visit.distance_to)

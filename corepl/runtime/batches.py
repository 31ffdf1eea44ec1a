"""Batches of independent filters, which is how `smc-nested` and `pmcmc-pimh` use the driver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import DRAW_FIELDS
from corepl.errors import Place
from corepl.runtime.image import Image, Overflowed, Trace

Floats = NDArray[np.float64]

# The columns of a table of draws. The coordinates come last.
COLUMN = {name: index for index, name in enumerate(DRAW_FIELDS)}
# Each filter gives equally many samples, and together about this many.
_SAMPLES = 50_000


class Order(NamedTuple):
    """One filter for each row of `draws`. Its stream is named by `key` and `first` plus its row."""

    draws: Floats
    particles: int
    kept: int
    key: int
    first: int = 0


class Batch(NamedTuple):
    draws: Floats
    words: NDArray[np.int64]  # `kept` samples for each draw; junk where its Z is zero
    memory: object
    overflowed: Overflowed = Overflowed()

    def column(self, name: str) -> Floats:
        return self.draws[:, COLUMN[name]]

    def died_at(self, image: Image) -> Place | None:
        return image.places[int(self.column("diedAt").max())]


RunBatch = Callable[[Order], Batch]


def blank_draws(count: int, dimension: int = 0) -> Floats:
    draws = np.zeros((count, COLUMN["coordinates"] + dimension))
    draws[:, COLUMN["room"]] = dimension
    return draws


def new_key(random: np.random.Generator) -> int:
    return int(random.integers(2**63))


def samples_per_filter(filters: int, particles: int) -> int:
    return min(particles, -(-_SAMPLES // filters))


def no_trace() -> Trace:
    whole, real = np.zeros(0, np.int64), np.zeros(0)
    return Trace(whole, real, real, whole)

"""A model's loaded code, and one call of the driver on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import LARGEST_BLOCK, WORD, Job
from corepl.errors import Place
from corepl.runtime.encode import Encoded
from corepl.runtime.image import Image, Overflowed
from corepl.runtime.layouts import has_pointers
from corepl.runtime.mapping import Mapping
from corepl.runtime.native import Fields, Library, load_driver
from corepl.runtime.session import Progress, Room, Session, room_for


class Engine:
    """The loaded code of a model and of the driver."""

    def __init__(self, image: Image) -> None:
        self.image = image
        split = image.sizes["modelBytes"]
        self.model, self.driver = Library(image.code[:split]), load_driver(image.code[split:])


@dataclass
class Driven:
    """How a job ended."""

    memory: object  # keeps its results alive
    gave_up: bool  # whether a search found no particle that lives
    gave_up_at: Place | None
    overflowed: Overflowed


@dataclass(frozen=True)
class Call:
    """All that a job needs besides its own order."""

    engine: Engine
    data: dict[str, Encoded]
    seed: int
    resample_frac: float
    threads: int
    progress: Progress = None
    side_by_side: int = 1  # jobs, like this one, that share the memory

    @property
    def image(self) -> Image:
        return self.engine.image

    def room(self, particles: int, has_filters: bool = False) -> Room:
        """The memory for a job. It refuses too many particles, so it precedes their arrays."""
        state_bytes = WORD * self.image.sizes["stateWords"]
        room = room_for(particles, state_bytes, self.threads, self.side_by_side)
        return room._replace(has_filters=has_filters)

    def states(self, count: int) -> NDArray[np.int64]:
        return np.empty((count + LARGEST_BLOCK, self.image.sizes["stateWords"]), np.int64)

    def results(self, states: NDArray[np.int64]) -> NDArray[np.int64]:
        return states[:, 1 : 1 + self.image.layouts[self.image.result]["words"]]

    @contextmanager
    def drive(
        self, job: Job, order: Fields, room: Room, fields: dict[str, int], is_serial: bool = False
    ) -> Iterator[Driven]:
        """Does the job. What its order points to lasts until the block ends.

        A serial job has one thread, and lends the others to the runs inside it.
        """
        image = self.image
        exports = has_pointers(image.layouts, image.result)
        export = Mapping(room.region * self.threads if exports else 0)
        externals = np.concatenate([*(self.data[name].words for name in image.externals), [0]])
        fields = fields | {
            "job": job,
            "order": order.address,
            "seed": self.seed,
            "innerThreads": self.threads if is_serial else 1,
            "setup": self.engine.model.setup,
            "globalWords": image.sizes["globalWords"],
            "stateWords": image.sizes["stateWords"],
            "sites": image.sizes["sites"],
            "externals": externals.ctypes.data,
            "export": export.address,
            "exportBytes": export.size if exports else 0,
        }
        with Session(image, room, 1 if is_serial else self.threads, fields) as session:
            gave_up, place = session.drive(self.engine.driver, self.progress)
            yield Driven((export, self.engine, self.data), gave_up, place, session.overflowed())
        export.shrink(session.request["exported"])

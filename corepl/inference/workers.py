"""Where a model's jobs run: on this machine's threads here, or in `api/cluster.py` on Dask."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from corepl.inference.progress import Progress
from corepl.options import RunSettings
from corepl.resources import free_address_space, memory_limit
from corepl.runtime.encode import Encoded
from corepl.runtime.engine import Call, Engine
from corepl.runtime.image import Image
from corepl.runtime.jobs import Batch, Done, Job
from corepl.runtime.parcels import parcelled, unparcelled
from corepl.threads import result_of


class OutOfTime(Exception):
    """The deadline passed while jobs were under way."""


class _Abandoned(Exception):
    """Ends a job whose result is no longer wanted."""


class Workers(ABC):
    """One compiled model with its data, ready for jobs. It counts their work."""

    def __init__(self, image: Image, settings: RunSettings, bar: Progress) -> None:
        self.image, self.settings, self.bar = image, settings, bar
        self.deadline = float("inf")  # by `time.monotonic`
        self.passes = 0
        self._runs_named = 0

    @property
    def has_filter_inside(self) -> bool:
        """Whether a trace's weight is a filter's estimate."""
        return bool(self.image.sizes["hasFilterInside"])

    def new_run(self) -> int:
        """A number that names random streams which no other job of these workers has."""
        self._runs_named += 1
        return self._runs_named - 1

    def new_generator(self) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed % 2**64, self.new_run()])

    def do_all(self, jobs: Sequence[Job]) -> list[Done]:
        """Their results do not depend on where or in what order they run."""
        self.check_the_time()
        self.bar.begin(len(jobs))
        done = self._do_all(jobs)
        self.passes += sum(each.passes for each in done)
        return done

    def do(self, job: Job) -> Done:
        return self.do_all([job])[0]

    def evaluate(self, batch: Batch) -> Done:
        """Does a batch, which may be cut into pieces."""
        return self.do(batch)

    def check_the_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    @abstractmethod
    def _do_all(self, jobs: Sequence[Job]) -> list[Done]: ...


class Threads(Workers):
    """This machine. Jobs take turns if each can use every thread, or else run side by side."""

    def __init__(
        self, engine: Engine, data: dict[str, Encoded], settings: RunSettings, bar: Progress
    ) -> None:
        super().__init__(engine.image, settings, bar)
        self._call = Call(engine, data, settings.seed, settings.resample_frac, settings.threads)

    def _report(self, index: int, steps: int) -> None:
        self.check_the_time()
        self.bar.passed(index, steps)

    def _do_all(self, jobs: Sequence[Job]) -> list[Done]:
        if len(jobs) == 1:
            return [jobs[0].perform(replace(self._call, progress=partial(self._report, 0)))]
        width = 1
        if all(job.is_narrow for job in jobs) and not self.image.is_program:
            # Each reserves addresses for more than all memory, or for most that `ulimit -v` allows.
            room = free_address_space() // (2 * memory_limit())
            width = max(1, min(len(jobs), self.settings.threads, room))
        call = replace(self._call, threads=self.settings.threads // width, side_by_side=width)

        def perform(index: int, report: Callable[[int, int], None]) -> Done:
            self.check_the_time()
            done = jobs[index].perform(replace(call, progress=partial(report, index)))
            done.run = unparcelled(*parcelled(self.image, done.run))
            self.bar.finished(index)
            return done

        if width == 1:
            return [perform(index, self._report) for index in range(len(jobs))]
        return self._side_by_side(perform, len(jobs), width)

    def _side_by_side(
        self, perform: Callable[[int, Callable[[int, int], None]], Done], count: int, width: int
    ) -> list[Done]:
        from concurrent.futures import ThreadPoolExecutor

        unwanted = threading.Event()

        def report(index: int, steps: int) -> None:
            if unwanted.is_set():
                raise _Abandoned
            self._report(index, steps)

        pool = ThreadPoolExecutor(width)
        try:
            futures = [pool.submit(perform, index, report) for index in range(count)]
            # In order, so that the fault reported does not depend on the threads' timing.
            return list(map(result_of, futures))
        finally:
            unwanted.set()
            pool.shutdown(cancel_futures=True)

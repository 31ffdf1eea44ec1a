"""Several runs on this machine: one after another if large, side by side if small."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from corepl.api.progress import Progress
from corepl.options import RunSettings
from corepl.resources import free_address_space, memory_limit
from corepl.runtime.encode import Encoded
from corepl.runtime.image import Image, RawRun
from corepl.runtime.parcels import parcelled, unparcelled
from corepl.threads import result_of

if TYPE_CHECKING:
    from corepl.runtime.engine import Engine

SMALL_RUN = 20_000  # particles; a larger run keeps the threads busy by itself


class _Abandoned(Exception):
    """Ends a run whose result is no longer wanted."""


def run_all(
    engine: "Engine",
    image: Image,
    settings: RunSettings,
    runs: int,
    data: dict[str, Encoded],
    bar: Progress,
) -> list[RawRun]:
    if runs == 1:
        return [engine.run(settings, 0, data, partial(bar.passed, 0))]
    width = 1
    if image.method == "mcmc-lightweight" or (
        settings.particles <= SMALL_RUN and image.method not in ("smc-nested", "program")
    ):
        # Each run reserves addresses for more than all memory, or for most that `ulimit -v` allows.
        room = free_address_space() // (2 * memory_limit())
        width = max(1, min(runs, settings.threads, room))
    shared = settings._replace(threads=settings.threads // width)

    def one_run(index: int, report: Callable[[int], None]) -> RawRun:
        run = unparcelled(*parcelled(image, engine.run(shared, index, data, report, width)))
        bar.finished(index)
        return run

    if width == 1:
        return [one_run(index, partial(bar.passed, index)) for index in range(runs)]
    return _side_by_side(one_run, runs, width, bar)


def _side_by_side(
    one_run: Callable[[int, Callable[[int], None]], RawRun], runs: int, width: int, bar: Progress
) -> list[RawRun]:
    from concurrent.futures import ThreadPoolExecutor

    unwanted = threading.Event()

    def report(index: int, checkpoints: int) -> None:
        if unwanted.is_set():
            raise _Abandoned
        bar.passed(index, checkpoints)

    pool = ThreadPoolExecutor(width)
    try:
        futures = [pool.submit(one_run, index, partial(report, index)) for index in range(runs)]
        # In order, so that the fault reported does not depend on the threads' timing.
        return list(map(result_of, futures))
    finally:
        unwanted.set()
        pool.shutdown(cancel_futures=True)

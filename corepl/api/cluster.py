"""Runs on the workers of a Dask cluster, which need no shared disk."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corepl import paths
from corepl.api import compiling
from corepl.api.model import Model
from corepl.api.progress import Progress
from corepl.data import binding
from corepl.errors import CoreplError
from corepl.extras import require
from corepl.options import RunSettings
from corepl.resources import usable_cores
from corepl.runtime import artifact
from corepl.runtime.batches import Batch, Floats, Order
from corepl.runtime.encode import Encoded
from corepl.runtime.engine import BATCHED_METHODS, run_in_batches
from corepl.runtime.image import Layout, RawRun
from corepl.runtime.memory import Parcel, pack
from corepl.runtime.parcels import parcelled, unparcelled

CONNECT_SECONDS = 10
# Filters differ in cost, so each of a cluster's threads gets several pieces of a batch.
PIECES_PER_THREAD = 4
# Workers may still be queued, so work is cut up for at least this many threads.
EXPECTED_THREADS = 16
# A shorter piece costs more to send than to run.
PIECE_SECONDS = 0.05


class ClusterError(CoreplError):
    """The cluster cannot do the runs."""


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


class _Job:
    """Dask would search a tuple or dict for tasks, but leaves an object alone."""

    def __init__(self, model: Model, given: dict[str, binding.Given]) -> None:
        self.compiled = artifact.dump(model.recipe, model.image)
        self.fingerprint = paths.fingerprint()
        self.given = given


def run_all(
    client: Any,
    model: Model,
    settings: RunSettings,
    threads: int | None,
    runs: int,
    given: dict[str, binding.Given],
    bar: Progress,
) -> list[RawRun]:
    # As a task rather than scattered data, the job can be made again if its worker dies.
    job = client.submit(_identity, _Job(model, given), pure=False)
    spread = partial(_spread, client, model, (job, tuple(settings), threads))
    finished: dict[int, RawRun] = {}
    try:
        if model.method in BATCHED_METHODS and runs < _width(client):
            # Too few runs to go round, so their filters are shared out.
            run_batch = _Batches(client, spread).run
            for index in range(runs):
                finished[index] = run_in_batches(model.image, settings, index, run_batch)
                bar.finished(index)
        else:
            for index, run, parcel in spread(_work, range(runs)):
                finished[index] = unparcelled(run, parcel)
                bar.finished(index)
    finally:
        client.cancel(job)  # and with it every task, as all depend on it
    return [finished[index] for index in range(runs)]


def _width(client: Any) -> int:
    return max(EXPECTED_THREADS, int(sum(client.nthreads().values())))


def _spread(
    client: Any,
    model: Model,
    common: tuple[Any, ...],
    work: Callable[..., Any],
    tasks: Iterable[Any],
) -> Iterator[tuple[int, Any, Parcel]]:
    """Each task's position and what it gives, as they finish."""
    distributed = require("distributed", "dask")
    futures = [client.submit(work, *common, task, pure=False) for task in tasks]
    positions = {future.key: index for index, future in enumerate(futures)}
    try:
        for future, (layouts, found, parcel) in distributed.as_completed(
            futures, with_results=True
        ):
            if layouts != model.image.layouts:
                raise ClusterError("a worker laid out the model's values differently")
            yield positions[future.key], found, parcel
    except distributed.KilledWorker as error:
        raise ClusterError(f"a run was lost with every worker that tried it: {error}") from None


class _Batches:
    """Cuts each batch of filters into as many tasks as the time of the last one makes worth it."""

    def __init__(self, client: Any, spread: Callable[..., Iterator[Any]]) -> None:
        self._client, self._spread = client, spread
        self._particle_seconds = math.inf

    def _pieces(self, order: Order) -> int:
        if not order.particles:
            return 1
        seconds = self._particle_seconds * order.particles * len(order.draws)
        return max(1, int(min(seconds / PIECE_SECONDS, PIECES_PER_THREAD * _width(self._client))))

    def run(self, order: Order) -> Batch:
        size = -(-len(order.draws) // self._pieces(order))
        orders = [
            tuple(order._replace(draws=order.draws[first : first + size], first=first))
            for first in range(0, len(order.draws), size)
        ]
        done = sorted(self._spread(_filter, orders), key=itemgetter(0))
        _, timed, parcels = zip(*done, strict=True)
        draws, seconds = zip(*timed, strict=True)
        if order.particles:
            self._particle_seconds = sum(seconds) / (order.particles * len(order.draws))
        living, memory = zip(*(parcel.unpack() for parcel in parcels), strict=True)
        words = np.zeros((len(order.draws) * order.kept, living[0].shape[1]), np.int64)
        batch = Batch(np.concatenate(draws), words, memory)
        words[_alive(batch, order)] = np.concatenate(living)
        return batch


def _alive(batch: Batch, order: Order) -> NDArray[np.bool_]:
    return np.repeat(batch.column("logZ") > -np.inf, order.kept)


def _identity(job: _Job) -> _Job:
    return job


_model = lru_cache(maxsize=4)(compiling.from_bytes)


def _stop_if_cancelled(_checkpoints: int) -> None:
    """Dask cannot stop a task that is under way; it only marks it, also if its client is gone."""
    worker = require("distributed", "dask").get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise ClusterError("the run was cancelled")


def _unpacked(
    job: _Job, values: tuple[Any, ...], threads: int | None
) -> tuple[Model, RunSettings, dict[str, Encoded]]:
    if job.fingerprint != paths.fingerprint():
        raise ClusterError("a worker has another version of corepl; install the same one on all")
    model = _model(job.compiled)
    # Dask already gives a worker as many runs at once as it has threads.
    settings = RunSettings(*values)._replace(threads=min(threads or 1, usable_cores()))
    return model, settings, binding.bind(job.given, model.image)


def _filter(
    job: _Job, values: tuple[Any, ...], threads: int | None, fields: tuple[Any, ...]
) -> tuple[list[Layout], tuple[Floats, float], Parcel]:
    (model, settings, data), order = _unpacked(job, values, threads), Order(*fields)
    engine = model.engine  # loading it is no part of a filter's time
    started = time.perf_counter()
    batch = engine.run_batch(settings, data, _stop_if_cancelled, order)
    seconds, layouts = time.perf_counter() - started, model.image.layouts
    return (
        layouts,
        (batch.draws, seconds),
        pack(layouts, model.image.result, batch.words[_alive(batch, order)]),
    )


def _work(
    job: _Job, values: tuple[Any, ...], threads: int | None, index: int
) -> tuple[list[Layout], RawRun, Parcel]:
    model, settings, data = _unpacked(job, values, threads)
    run = model.engine.run(settings, index, data, _stop_if_cancelled)
    return model.image.layouts, *parcelled(model.image, run)

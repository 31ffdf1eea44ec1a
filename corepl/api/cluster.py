"""Runs on the workers of a Dask cluster, which need no shared disk."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from corepl import paths
from corepl.api import building
from corepl.data import binding
from corepl.errors import CoreplError
from corepl.extras import require
from corepl.inference.progress import Progress
from corepl.inference.workers import Workers
from corepl.options import RunSettings
from corepl.resources import usable_cores
from corepl.runtime import artifact
from corepl.runtime.artifact import Artifact
from corepl.runtime.engine import Call, Engine
from corepl.runtime.image import Layout, Overflowed
from corepl.runtime.jobs import Batch, Done, Job
from corepl.runtime.memory import Parcel
from corepl.runtime.parcels import parcelled, unparcelled

CONNECT_SECONDS = 10
# Filters differ in cost, so each of a cluster's threads gets several pieces of a batch.
PIECES_PER_THREAD = 4
# Workers may still be queued, so work is cut up for at least this many threads.
EXPECTED_THREADS = 16
# A shorter piece costs more to send than to run.
PIECE_SECONDS = 0.05
POLL_SECONDS = 0.005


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


class _Sealed:
    """Dask would search a tuple or a dataclass for tasks, but leaves a plain object alone."""

    def __init__(self, content: Any) -> None:
        self.content = content


@contextmanager
def on_cluster(
    client: Any,
    model: Artifact,
    given: dict[str, binding.Given],
    settings: RunSettings,
    threads: int | None,
    bar: Progress,
) -> Iterator[Workers]:
    """`threads` is the number for each task, or None for one."""
    assert model.image is not None
    compiled = artifact.dump(model.recipe, model.image)
    # Dask already gives a worker as many tasks at once as it has threads.
    common = paths.fingerprint(), compiled, given, settings._replace(threads=threads or 1)
    workers = _Cluster(model.image, settings, bar)
    # As a task rather than scattered data, it can be made again if its worker dies.
    workers.client, workers.common = client, client.submit(_identity, _Sealed(common), pure=False)
    try:
        yield workers
    finally:
        client.cancel(workers.common)  # and with it every task, as all depend on it


class _Cluster(Workers):
    client: Any
    common: Any
    _seconds_per_pass = math.inf

    def _do_all(self, jobs: Sequence[Job]) -> list[Done]:
        distributed = require("distributed", "dask")
        futures = [
            self.client.submit(_perform, self.common, _Sealed(job), pure=False) for job in jobs
        ]
        positions = {future.key: index for index, future in enumerate(futures)}
        finished: dict[int, Done] = {}
        arrivals, seconds = distributed.as_completed(futures), 0.0
        try:
            while len(finished) < len(jobs):
                self.check_the_time()
                if not (ready := arrivals.next_batch(block=False)):
                    time.sleep(POLL_SECONDS)
                for future in ready:
                    layouts, sealed, parcel, took = future.result()
                    if layouts != self.image.layouts:
                        raise ClusterError("a worker laid out the model's values differently")
                    unparcelled(sealed.content.run, parcel)
                    finished[positions[future.key]] = sealed.content
                    self.bar.finished(positions[future.key])
                    seconds += took
        except distributed.KilledWorker as error:
            message = f"a run was lost with every worker that tried it: {error}"
            raise ClusterError(message) from None
        self._seconds_per_pass = seconds / max(1, sum(done.passes for done in finished.values()))
        return [finished[index] for index in range(len(jobs))]

    def evaluate(self, batch: Batch) -> Done:
        """Cuts the batch into as many tasks as the time of the last jobs makes worth it."""
        count, threads = len(batch.traces), int(sum(self.client.nthreads().values()))
        worth = self._seconds_per_pass * count * max(batch.particles, 1) / PIECE_SECONDS
        pieces = max(1, int(min(worth, PIECES_PER_THREAD * max(EXPECTED_THREADS, threads))))
        size = -(-count // pieces)
        done = self.do_all([batch.piece(slice(i, i + size)) for i in range(0, count, size)])
        traces = np.concatenate([each.traces for each in done if each.traces is not None])
        runs = [each.run for each in done]
        log_weights = np.repeat(traces["logWeight"], batch.kept)
        # Only the living samples were sent.
        words = np.zeros((len(log_weights), runs[0].words.shape[1]), np.int64)
        words[log_weights > -math.inf] = np.concatenate([run.words for run in runs])
        best = max(runs, key=lambda run: run.log_z or 0.0)
        whole = replace(best, log_weights=log_weights, words=words, memory=runs)
        whole.overflowed = Overflowed.total(run.overflowed for run in runs)
        passes, statements = sum(d.passes for d in done), sum(d.statements for d in done)
        return Done(whole, passes, statements, traces)


def _identity(sealed: _Sealed) -> _Sealed:
    return sealed


@lru_cache(maxsize=4)
def _engine(compiled: bytes) -> Engine:
    return Engine(building.image_of(artifact.parse(compiled, "the model")))


def _stop_if_cancelled(_checkpoints: int) -> None:
    """Dask cannot stop a task that is under way; it only marks it, also if its client is gone."""
    worker = require("distributed", "dask").get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise ClusterError("the run was cancelled")


def _perform(common: _Sealed, job: _Sealed) -> tuple[list[Layout], _Sealed, Parcel, float]:
    """Does a job on a worker, and gives also the seconds that it took."""
    fingerprint, compiled, given, settings = common.content
    if fingerprint != paths.fingerprint():
        raise ClusterError("a worker has another version of corepl; install the same one on all")
    engine = _engine(compiled)
    data, threads = binding.bind(given, engine.image), min(settings.threads, usable_cores())
    call = Call(engine, data, settings.seed, settings.resample_frac, threads, _stop_if_cancelled)
    started = time.perf_counter()
    done = job.content.perform(call)
    seconds = time.perf_counter() - started
    done.run, parcel = parcelled(engine.image, done.run)
    return engine.image.layouts, _Sealed(done), parcel, seconds

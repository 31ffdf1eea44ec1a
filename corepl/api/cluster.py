"""Runs on the workers of a Dask cluster, which need no shared disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from corepl import paths
from corepl.api import compiling, scheduling
from corepl.api.model import Model, allowed_cores
from corepl.api.progress import Progress
from corepl.data import binding
from corepl.errors import CoreplError
from corepl.extras import require
from corepl.options import RunSettings
from corepl.runtime import artifact
from corepl.runtime.image import Layout, RawRun
from corepl.runtime.memory import Parcel

CONNECT_SECONDS = 10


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
    distributed = require("distributed", "dask")
    # As a task rather than scattered data, the job can be made again if its worker dies.
    job = client.submit(_identity, _Job(model, given), pure=False)
    futures = [
        client.submit(_work, job, tuple(settings), threads, index, pure=False)
        for index in range(runs)
    ]
    positions = {future.key: index for index, future in enumerate(futures)}
    finished: dict[int, RawRun] = {}
    try:
        for future, (layouts, run, parcel) in distributed.as_completed(futures, with_results=True):
            if layouts != model.image.layouts:
                raise ClusterError("a worker laid out the model's values differently")
            finished[positions[future.key]] = scheduling.unparcelled(run, parcel)
            bar.finished(positions[future.key])
    except distributed.KilledWorker as error:
        raise ClusterError(f"a run was lost with every worker that tried it: {error}") from None
    finally:
        client.cancel(futures)
    return [finished[index] for index in range(runs)]


def _identity(job: _Job) -> _Job:
    return job


@lru_cache(maxsize=4)
def _model(compiled: bytes) -> Model:
    return compiling.revive(artifact.parse(compiled, "the model"))


def _work(
    job: _Job, values: tuple[Any, ...], threads: int | None, index: int
) -> tuple[list[Layout], RawRun, Parcel]:
    if job.fingerprint != paths.fingerprint():
        raise ClusterError("a worker has another version of corepl; install the same one on all")
    model = _model(job.compiled)
    # Dask already gives a worker as many runs at once as it has threads.
    settings = RunSettings(*values)._replace(threads=min(threads or 1, allowed_cores()))
    data = binding.bind(job.given, model.image)
    run = model.engine.run(settings, index, data)
    return model.image.layouts, *scheduling.parcelled(model.image, run)

"""The methods whose every run is one pass of a particle filter."""

from corepl.inference.methods import method_named
from corepl.inference.workers import Workers
from corepl.runtime.image import RawRun
from corepl.runtime.jobs import Filter


def filters(workers: Workers, count: int, particles: int, kept: int | None = None) -> list[RawRun]:
    """Independent runs of the filter that the model was compiled for. Each keeps `kept` samples."""
    method = method_named(workers.image.method)
    jobs = [
        Filter(workers.new_run(), particles, method.has_checkpoints, method.is_alive, kept)
        for _ in range(count)
    ]
    return [done.run for done in workers.do_all(jobs)]


def run_filters(workers: Workers, runs: int) -> list[RawRun]:
    return filters(workers, runs, workers.settings.particles)

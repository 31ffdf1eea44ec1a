"""`auto`."""

from corepl.inference.filters import filters
from corepl.results.result import Result


def settle(workers, workers_for, options, goal, particles, runs, seconds):
    return Result(
        workers.image, workers.settings, filters(workers, runs, particles or 10000), seconds
    )

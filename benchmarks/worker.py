"""Times one engine on one model, in a process of its own. The job and the timing are JSON."""

import importlib
import json
import math
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# A further run is made while all so far have taken less than its number of seconds.
PATIENCE = 2.0, 1.0, 0.5, 0.5

Run = Callable[[int], float]  # from a seed to log Z


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    log_z: float
    peak_bytes: int


def best_of_a_few(run: Run) -> Timing:
    """The shortest times and the median log Z. Slow runs are repeated less."""
    walls, cpus, log_zs = [], [], []
    for seed, patience in enumerate((math.inf, *PATIENCE), 1):
        if sum(walls) > patience:
            break
        wall, cpu = time.perf_counter(), time.process_time()
        log_zs.append(run(seed))
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else 1024 * peak
    return Timing(min(walls), min(cpus), statistics.median(log_zs), peak_bytes)


def prepare(
    engine: str, program: str, particles: int, data: dict, options: dict, threads: int | None
) -> Run:
    if engine != "corepl":
        return importlib.import_module(f"peers.with_{engine}").prepare(program, particles, data)
    import corepl

    model = corepl.compile(program, **options).plain()
    given = {name: data[name] for name in model.externals}
    return lambda seed: model.run(particles, seed=seed, data=given, threads=threads).log_z


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    job["data"] = json.loads(Path(job["data"]).read_text("utf-8"))
    print(json.dumps(best_of_a_few(prepare(**job))))

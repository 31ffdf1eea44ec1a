"""A compiled model, and the settings of its runs."""

import operator
import os
import threading
import time
from typing import TYPE_CHECKING, Any

from corepl.files import PathLike
from corepl.options import RunSettings
from corepl.resources import usable_cores
from corepl.runtime import artifact
from corepl.runtime.artifact import Recipe
from corepl.runtime.image import Image
from corepl.runtime.layouts import describe

if TYPE_CHECKING:
    from corepl.data.binding import Data
    from corepl.results.result import Result
    from corepl.runtime.engine import Engine

PARTICLES = 10_000
COMPARED_RUNS = 20
# A program's count is that of `infer (Default ())`.
PARTICLES_BY_METHOD = {
    "pmcmc-pimh": 500,
    "smc-nested": 4000,
    "mcmc-lightweight": 100_000,
    "program": 5000,
}
# The least and the greatest value of each whole-number setting.
RANGES = {
    "particles": (1, 2**31 - 1),
    "iterations": (1, 2**31 - 1),
    "runs": (1, 10**6),
    "threads": (1, 1024),
    "seed": (-(2**63), 2**63 - 1),
}


def in_range(name: str, value: int) -> int:
    least, greatest = RANGES[name]
    if not least <= operator.index(value) <= greatest:
        raise ValueError(f"{name} must be from {least:,} to {greatest:,}, not {value:,}")
    return int(value)


def random_seed() -> int:
    return int.from_bytes(os.urandom(4)) % 10**9


class Model:
    """Native code for one model. It may be run any number of times, from any threads."""

    def __init__(self, recipe: Recipe, image: Image, compile_seconds: float) -> None:
        self.recipe = recipe
        self.image = image
        self.compile_seconds = compile_seconds
        self.rebuilt: str | None = None
        self._engine: Engine | None = None
        self._loading = threading.Lock()

    @property
    def method(self) -> str:
        return self.image.method

    @property
    def default_particles(self) -> int:
        return PARTICLES_BY_METHOD.get(self.method, PARTICLES)

    @property
    def externals(self) -> dict[str, str]:
        """The name and type of each piece of data that a run needs."""
        declared = self.image.externals.items()
        return {name: describe(self.image.layouts, index) for name, index in declared}

    @property
    def files(self) -> list[str]:
        """The user's source files, as absolute paths."""
        return [path for path, _ in self.recipe.files()]

    @property
    def engine(self) -> "Engine":
        from corepl.runtime.engine import Engine

        with self._loading:
            if self._engine is None:
                self._engine = Engine(self.image)
            return self._engine

    def plain(self) -> "Model":
        """This model as one that runs one plain method, once."""
        return self

    def save(self, path: PathLike) -> None:
        """Writes the file that `corepl.load` and `corepl run` read."""
        artifact.write(path, self.recipe, self.image)

    def __reduce__(self) -> tuple[Any, ...]:
        """As a compiled file, so that another machine builds it again for its own CPU."""
        from corepl.api.compiling import from_bytes

        state = {"compile_seconds": self.compile_seconds}
        return from_bytes, (artifact.dump(self.recipe, self.image),), state

    def run(
        self,
        particles: int | None = None,
        *,
        seed: int | None = None,
        data: "Data" = None,
        runs: int | None = None,
        iterations: int | None = None,
        threads: int | None = None,
        resample_frac: float = 0.5,
        client: Any = None,
        progress: bool = False,
        accuracy: float = 0.2,
        ess: float = 1000,
        max_seconds: float = 600,
    ) -> "Result":
        """Runs inference. One seed gives one answer, whatever `threads` is.

        `data` maps each `external` name to a value or a file, or is the path of a JSON object.
        `client` is a Dask client over whose workers the runs are spread.
        """
        from corepl.api import scheduling
        from corepl.api.progress import Progress
        from corepl.data import binding
        from corepl.results.result import Result

        if not 0 <= resample_frac <= 1:
            raise ValueError(f"resample_frac must be from 0 to 1, not {resample_frac}")
        if particles is None:
            particles = self.default_particles
        settings = RunSettings(
            in_range("particles", particles),
            random_seed() if seed is None else in_range("seed", seed),
            usable_cores() if threads is None else in_range("threads", threads),
            float(resample_frac),
            None if iterations is None else in_range("iterations", iterations),
        )
        runs = in_range("runs", 1 if runs is None else runs)
        given = binding.gather(data, self.image)
        bound = binding.bind(given, self.image)
        engine = self.engine if client is None else None
        started = time.perf_counter()
        with Progress(runs, progress and self.method != "program") as bar:
            if engine is None:
                from corepl.api import cluster

                raw = cluster.run_all(client, self, settings, threads, runs, given, bar)
            else:
                raw = scheduling.run_all(engine, self.image, settings, runs, bound, bar)
        seconds = {"compile": self.compile_seconds, "inference": time.perf_counter() - started}
        return Result(self.image, settings, raw, seconds)

    def __repr__(self) -> str:
        data = "".join(f"\n  external {name} : {text}" for name, text in self.externals.items())
        return f"<corepl model {self.recipe.sources[0].path}, {self.method}>{data}"

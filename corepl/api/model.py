"""A compiled model, and the settings of its runs."""

import operator
import os
import pkgutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from corepl.api import building
from corepl.files import PathLike
from corepl.inference.methods import AUTO, method_named
from corepl.options import CompileOptions, Goal, RunSettings
from corepl.resources import usable_cores
from corepl.runtime import artifact
from corepl.runtime.artifact import Artifact, Recipe
from corepl.runtime.image import Image
from corepl.runtime.layouts import describe

if TYPE_CHECKING:
    from corepl.data.binding import Data, Given
    from corepl.inference.progress import Progress
    from corepl.inference.workers import Workers
    from corepl.results.result import Result
    from corepl.runtime.engine import Engine

PARTICLES = AUTO.particles
COMPARED_RUNS = 20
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


def positive(name: str, value: float) -> float:
    if not value > 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return value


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
        self._variants: dict[CompileOptions, Model] = {}
        self._loading = threading.Lock()

    @classmethod
    def revived(cls, found: Artifact) -> "Model":
        """The model of a compiled file. `rebuilt` says why, if its code could not be used."""
        model = cls(found.recipe, building.image_of(found), 0.0)
        model.rebuilt = found.unfit or None
        return model

    @property
    def settles(self) -> bool:
        """Whether a run works until its answer has settled, as it does if no method was named."""
        return self.recipe.options.method == AUTO.name and not self.image.is_program

    @property
    def method(self) -> str:
        return self.image.method

    @property
    def default_particles(self) -> int:
        return method_named(self.method).particles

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

    def save(self, path: PathLike) -> None:
        """Writes the file that `corepl.load` and `corepl run` read."""
        artifact.write(path, self.recipe, self.image)

    def __reduce__(self) -> tuple[Any, ...]:
        """As a compiled file, so that another machine builds it again for its own CPU."""
        state = {"compile_seconds": self.compile_seconds}
        return _from_bytes, (artifact.dump(self.recipe, self.image),), state

    def plain(self) -> "Model":
        """This model as one that runs one plain method, once."""
        if not self.settles:
            return self
        options = self.recipe.options._replace(method=self.method)
        return Model(replace(self.recipe, options=options), self.image, self.compile_seconds)

    def _variant(self, options: CompileOptions) -> "Model":
        """The same sources compiled another way."""
        if options == self.recipe.options:
            return self
        with self._loading:
            if options not in self._variants:
                recipe = replace(self.recipe, options=options)
                self._variants[options] = Model(recipe, building.build_again(recipe), 0.0)
            return self._variants[options]

    def run(
        self,
        particles: int | None = None,
        *,
        seed: int | None = None,
        data: "Data" = None,
        runs: int | None = None,
        accuracy: float = Goal().accuracy,
        ess: float = Goal().ess,
        max_seconds: float = Goal().max_seconds,
        iterations: int | None = None,
        threads: int | None = None,
        resample_frac: float = 0.5,
        client: Any = None,
        progress: bool = False,
    ) -> "Result":
        """Runs inference. One seed gives one answer, whatever `threads` is, unless time runs out.

        With no method named, it works until the error of log Z is at most `accuracy` and every
        number has `ess` effective samples, or for `max_seconds`. Ctrl-C then raises `Interrupted`,
        which holds the result so far.

        `data` maps each `external` name to a value or a file, or is the path of a JSON object.
        `client` is a Dask client over whose workers the runs are spread.
        """
        from corepl.data import binding
        from corepl.inference.progress import Progress
        from corepl.results.result import Result

        if not 0 <= resample_frac <= 1:
            raise ValueError(f"resample_frac must be from 0 to 1, not {resample_frac}")
        goal = Goal(accuracy, ess, max_seconds)
        for name, value in goal._asdict().items():
            positive(name, value)
        method = AUTO if self.settles else method_named(self.method)
        settings = RunSettings(
            method.particles if particles is None else in_range("particles", particles),
            random_seed() if seed is None else in_range("seed", seed),
            usable_cores() if threads is None else in_range("threads", threads),
            float(resample_frac),
            None if iterations is None else in_range("iterations", iterations),
        )
        runs = method.runs if runs is None else in_range("runs", runs)
        given = binding.gather(data, self.image)
        seconds = {"compile": self.compile_seconds}
        with ExitStack() as held:
            bar = held.enter_context(Progress(progress and not self.image.is_program))

            def workers_for(options: CompileOptions) -> "Workers":
                started = time.perf_counter()
                model = self._variant(options)
                seconds["compile"] += time.perf_counter() - started
                return held.enter_context(model._workers(given, settings, bar, client, threads))

            workers, runner = workers_for(self.recipe.options), pkgutil.resolve_name(method.runner)
            started = time.perf_counter() - seconds["compile"]
            try:
                if self.settles:
                    first_round = None if particles is None else settings.particles, runs
                    settled: Result = runner(
                        workers, workers_for, self.recipe.options, goal, *first_round, seconds
                    )
                    return settled
                raw = runner(workers, runs)
                return Result(self.image, workers.settings, raw, seconds)
            finally:
                seconds["inference"] = time.perf_counter() - started - seconds["compile"]

    @contextmanager
    def _workers(
        self,
        given: "dict[str, Given]",
        settings: RunSettings,
        bar: "Progress",
        client: Any,
        threads: int | None,
    ) -> "Iterator[Workers]":
        from corepl.data import binding
        from corepl.inference.workers import Threads

        bound = binding.bind(given, self.image)
        if client is None:
            yield Threads(self.engine, bound, settings, bar)
        else:
            from corepl.api.cluster import on_cluster

            found = Artifact(self.recipe, self.image)
            with on_cluster(client, found, given, settings, threads, bar) as workers:
                yield workers

    def __repr__(self) -> str:
        data = "".join(f"\n  external {name} : {text}" for name, text in self.externals.items())
        return f"<corepl model {self.recipe.sources[0].path}, {self.method}>{data}"


def _from_bytes(compiled: bytes) -> Model:
    return Model.revived(artifact.parse(compiled, "the model"))

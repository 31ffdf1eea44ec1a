"""Compares a model's gradient run with its plain traced run, and with finite differences."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from corepl import Model, compiler, frontend
from corepl.core import abi
from corepl.data import binding
from corepl.errors import Source
from corepl.inference.progress import Progress
from corepl.inference.tempering import keyed
from corepl.inference.workers import Workers
from corepl.options import CompileOptions, RunSettings
from corepl.runtime.artifact import Recipe
from corepl.runtime.gradient_jobs import Gradients
from corepl.runtime.jobs import Batch, Floats
from corepl.runtime.tables import Table, blank_traces, with_room

# Under a precision of its square, a located choice's coordinate is its value times this.
STRETCH = 2.0**60
STEP, TOLERANCE = 2e-4, 1e-6
MOST_COORDINATES = 200  # in which one point is differenced


class Subject:
    """A model that is compiled for gradients. A *point* has the values of its coordinates."""

    def __init__(self, model: Model, workers: Workers) -> None:
        self.model, self.workers, self.random = model, workers, np.random.default_rng(1)

    def evaluated(self, traces: Table) -> Table:
        job = Batch(keyed(traces, self.random), np.zeros(len(traces)), 0, 0)
        found = self.workers.do(job).traces
        assert found is not None
        return found

    def living_traces(self, count: int, tries: int = 40) -> list[Table]:
        room = int(self.evaluated(blank_traces(tries, 0))["length"].max())
        traces = self.evaluated(blank_traces(tries, room + 1))
        traces = traces[np.isfinite(traces["logWeight"]) & (traces["length"] <= room)]
        return [with_room(traces[[i]], traces["length"][i]) for i in range(len(traces))][:count]

    def plain(self, trace: Table, points: ArrayLike) -> Floats:
        """The log densities that the plain run gives; NaN where it makes other choices."""
        words = np.array(points).view(np.int64)
        offered = np.repeat(trace, len(words))
        offered["choices"]["word"][:, is_coordinate(trace)] = words
        found = self.evaluated(offered.copy())
        is_same = (found["choices"]["word"] == offered["choices"]["word"]).all(axis=1)
        is_same &= found["length"] == offered["length"]
        return np.where(is_same, found["logPrior"] + found["logWeight"], math.nan)

    def lives(self, trace: Table, point: Floats) -> bool:
        return math.isfinite(self.plain(trace, [point])[0])

    def differentiated(
        self, trace: Table, points: ArrayLike, precision: float, are_values: bool
    ) -> tuple[Floats, Floats, Floats]:
        """The positions, gradients and log densities of gradient runs."""
        numbers = self.workers.do(Gradients(trace, np.array(points), precision, are_values)).numbers
        assert numbers is not None
        positions, gradients = np.hsplit(numbers[:, :-1], 2)
        return positions, gradients, numbers[:, -1]

    def at(self, trace: Table, point: Floats) -> tuple[float, Floats]:
        """The gradient run's log density and gradient, as functions of the choices' values."""
        generic = point_of(trace)
        positions, gradients, densities = self.differentiated(
            trace, [generic, point], STRETCH**2, True
        )
        is_located = np.isclose(positions[0], generic * STRETCH)
        # The coordinate of a bounded choice is the logarithm of its excess.
        is_bounded = ~is_located & (positions[0] != generic)
        stretches = np.where(is_located, STRETCH, np.exp(-np.where(is_bounded, positions[1], 0.0)))
        return densities[1] + np.log(stretches).sum(), (gradients[1] - is_bounded) * stretches

    def check(
        self,
        trace: Table,
        point: Floats | None = None,
        is_smooth: bool = True,
        tolerance: float = TOLERANCE,
    ) -> int:
        """Checks both runs at a point, and gives the number of slopes that were compared."""
        point = point_of(trace) if point is None else np.array(point, float)
        density, gradient = self.at(trace, point)
        (expected,) = self.plain(trace, [point])
        assert math.isfinite(expected), "the point has no density"
        np.testing.assert_allclose(density, expected, 1e-10, 1e-8, err_msg="the log density")

        def compared(
            gradient: Floats, function: Callable[[Floats], Floats], centre: Floats, name: str
        ) -> int:
            axes = np.sort(self.random.permutation(len(centre))[:MOST_COORDINATES])
            slopes, doubts = slopes_of(function, centre, axes)
            # Rounding limits what differences can resolve.
            allowed = tolerance * (1 + abs(slopes)) + 1e-14 * abs(expected) / STEP
            is_known = np.full(len(axes), True) if is_smooth else doubts < 100 * allowed
            is_wrong = is_known & ~(abs(gradient[axes] - slopes) <= allowed)
            assert not is_wrong.any(), (
                f"the slopes in {name} {axes[is_wrong]} are {gradient[axes][is_wrong]}, "
                f"but differences give {slopes[is_wrong]}"
            )
            return int(is_known.sum())

        count = compared(gradient, lambda points: self.plain(trace, points), point, "values")
        # Between the centred and the non-centred form, only the gradient run has a density.
        (position,), (gradient,), _ = self.differentiated(trace, [point], 0.3, True)
        if (position != point).any():
            compared(
                gradient, lambda p: self.differentiated(trace, p, 0.3, False)[2], position, "axes"
            )
        return count


def is_coordinate(trace: Table) -> NDArray[np.bool_]:
    return np.asarray(trace["choices"]["kind"][0] == abi.Kind.ALIGNED)


def point_of(trace: Table) -> Floats:
    return np.asarray(trace["choices"]["word"][0][is_coordinate(trace)].view(float))


def slopes_of(
    function: Callable[[Floats], Floats], centre: Floats, axes: NDArray[np.int64]
) -> tuple[Floats, Floats]:
    """Central differences of the fourth order, and signs of a kink or a jump among their points."""
    steps = STEP * np.eye(len(centre))[axes]
    points = np.vstack([centre + times * steps for times in (-2, -1, 0, 1, 2)])
    values = function(points).reshape(5, len(axes))
    with np.errstate(invalid="ignore"):
        values = values - values[2]
        doubts = np.maximum(abs([-1, 2, 0, -2, 1] @ values), 100 * abs([1, -4, 6, -4, 1] @ values))
        return [1, -8, 0, 8, -1] @ values / (12 * STEP), doubts / STEP


def compiled(text: str, **options: Any) -> Model:
    """Compiles past the cache, which knows nothing of planted errors."""
    loaded = frontend.load(Source("model.mc", text))
    chosen = CompileOptions("mcmc-nuts", **options)
    recipe = Recipe(loaded.sources, chosen, ".", main_on_disk=False)
    return Model(recipe, compiler.build(loaded, chosen), 0.0)


@contextmanager
def with_data(model: Model, data: Mapping[str, object]) -> Iterator[Subject]:
    given = binding.gather({name: data[name] for name in model.externals}, model.image)
    with model._workers(given, RunSettings(1, 1, 1), Progress(False), None, 1) as workers:
        yield Subject(model, workers)


def subject(
    text: str, data: Mapping[str, object], **options: Any
) -> AbstractContextManager[Subject]:
    return with_data(compiled(text, **options), data)

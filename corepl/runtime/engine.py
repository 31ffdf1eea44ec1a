"""Runs a compiled model by its method."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import ABI, LARGEST_BLOCK, TRACE_FIELDS, WORD, bits_float, float_bits
from corepl.options import RunSettings
from corepl.runtime.batches import Batch, Order, RunBatch
from corepl.runtime.encode import Encoded
from corepl.runtime.image import Image, Overflowed, RawRun, Trace
from corepl.runtime.layouts import has_pointers
from corepl.runtime.mapping import Mapping
from corepl.runtime.native import Fields, Library, load_driver, words_at
from corepl.runtime.session import Progress, Room, Session, room_for

BATCHED_METHODS = ("smc-nested", "pmcmc-pimh")


def run_in_batches(
    image: Image, settings: RunSettings, run_index: int, run_batch: RunBatch
) -> RawRun:
    random = np.random.default_rng([settings.seed % 2**64, run_index])
    overflows: list[Overflowed] = []

    def counted(order: Order) -> Batch:
        batch = run_batch(order)
        overflows.append(batch.overflowed)
        return batch

    if image.method == "smc-nested":
        from corepl.runtime.nested import run_nested

        run = run_nested(image, settings, random, counted)
    else:
        from corepl.runtime.pimh import run_pimh

        run = run_pimh(image, settings, random, counted)
    for overflowed in overflows:
        run.note(overflowed)
    return run


class Engine:
    def __init__(self, image: Image) -> None:
        self._image = image
        split = image.sizes["modelBytes"]
        self._model, self._driver = Library(image.code[:split]), load_driver(image.code[split:])

    def run(
        self,
        settings: RunSettings,
        run_index: int,
        data: dict[str, Encoded],
        progress: Progress = None,
        side_by_side: int = 1,
    ) -> RawRun:
        """`side_by_side` is the number of runs, like this one, that share the memory."""
        image = self._image
        if image.method in BATCHED_METHODS:
            run_batch = partial(self.run_batch, settings, data, progress, side_by_side=side_by_side)
            return run_in_batches(image, settings, run_index, run_batch)
        is_chain, is_program = image.method == "mcmc-lightweight", image.method == "program"
        count = 1 if is_program else settings.particles
        room = self._room(count, settings, side_by_side)
        states = [self._states(count), self._states(0 if is_chain else count)]
        log_weights = np.zeros(count + LARGEST_BLOCK)
        fields = {
            "particles": count,
            "run": run_index,
            "states": states[0].ctypes.data,
            "spareStates": states[1].ctypes.data,
            "logWeights": log_weights.ctypes.data,
            # A program is one particle, and its threads serve each `infer` in turn.
            "innerThreads": settings.threads if is_program else 1,
            "defaultRuns": settings.particles,
        }
        threads = 1 if is_chain or is_program else settings.threads
        with self._session(settings, threads, room, data, fields) as (session, memory):
            died_at, request = session.drive(self._driver, progress), session.request
            trace, overflowed = _trace(request), session.overflowed()
        log_z = bits_float(request["logZ"])
        if log_z == -math.inf:
            log_weights.fill(log_z)
            died_at = died_at or image.places[request["diedAt"]]
        has_moved = is_chain and log_z > -math.inf
        final = states[0] if request["samples"] in (0, states[0].ctypes.data) else states[1]
        run = RawRun(
            log_z=None if has_moved else log_z,
            ess=bits_float(request["ess"]),
            log_weights=log_weights[:count],
            words=self._results(final[:count]),
            trace=trace,
            died_at=died_at,
            memory=memory,
            diagnostics={"acceptance": request["accepted"] / count} if has_moved else {},
        )
        run.note(overflowed)
        return run

    def run_batch(
        self,
        settings: RunSettings,
        data: dict[str, Encoded],
        progress: Progress,
        order: Order,
        side_by_side: int = 1,
    ) -> Batch:
        draws, count = order.draws.copy(), len(order.draws) * order.kept
        threads = min(settings.threads, len(draws))
        room = self._room(order.particles * threads, settings, side_by_side)
        states = self._states(count)
        fields = {
            "particles": order.particles,
            "key": order.key,
            "firstDraw": order.first,
            "draws": draws.ctypes.data,
            "drawBytes": WORD * draws.shape[1],
            "drawCount": len(draws),
            "kept": order.kept,
            "states": states.ctypes.data,
            "innerThreads": 1,
        }
        with self._session(settings, threads, room, data, fields) as (session, memory):
            session.drive(self._driver, progress)
            overflowed = session.overflowed()
        return Batch(draws, self._results(states[:count]), memory, overflowed)

    @contextmanager
    def _session(
        self,
        settings: RunSettings,
        threads: int,
        room: Room,
        data: dict[str, Encoded],
        fields: dict[str, int],
    ) -> Iterator[tuple[Session, object]]:
        """Also gives what keeps the results alive."""
        image = self._image
        exports = has_pointers(image.layouts, image.result)
        export = Mapping(room.region * settings.threads if exports else 0)
        externals = np.concatenate([*(data[name].words for name in image.externals), [0]])
        fields = fields | {
            "method": ABI.get(f"method.{image.method}", ABI["method.is-lw"]),
            "seed": settings.seed,
            "resampleFrac": float_bits(0.0 if image.method == "is-lw" else settings.resample_frac),
            "setup": self._model.setup,
            "globalWords": image.sizes["globalWords"],
            "stateWords": image.sizes["stateWords"],
            "sites": image.sizes["sites"],
            "externals": externals.ctypes.data,
            "export": export.address,
            "exportBytes": export.size if exports else 0,
        }
        with Session(image, room, threads, fields) as session:
            yield session, (export, self._model, data)
        export.shrink(session.request["exported"])

    def _room(self, particles: int, settings: RunSettings, side_by_side: int) -> Room:
        """Refuses too many particles, so it must come before their arrays are made."""
        state_bytes = WORD * self._image.sizes["stateWords"]
        return room_for(particles, state_bytes, settings.threads, side_by_side)

    def _states(self, count: int) -> NDArray[np.int64]:
        return np.empty((count + LARGEST_BLOCK, self._image.sizes["stateWords"]), np.int64)

    def _results(self, states: NDArray[np.int64]) -> NDArray[np.int64]:
        return states[:, 1 : 1 + self._image.layouts[self._image.result]["words"]]


def _trace(request: Fields) -> Trace:
    length, width = request["traceLength"], len(TRACE_FIELDS)
    rows: NDArray[np.int64] = np.array(
        words_at(request["trace"], length * width) if length else [], np.int64
    )
    places, ess, increments, survivors = rows.reshape(length, width).T.copy()
    return Trace(places, ess.view(np.float64), increments.view(np.float64), survivors)

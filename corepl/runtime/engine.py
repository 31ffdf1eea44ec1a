"""Runs a compiled model: gives the native driver its memory and a thread, and waits."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corepl.core.abi import (
    ABI,
    CONTEXT_BYTES,
    MOST_LANES,
    REQUEST_FIELDS,
    TRACE_FIELDS,
    WORD,
    Fault,
)
from corepl.errors import ModelFault, Place
from corepl.options import RunSettings
from corepl.runtime.encode import Encoded
from corepl.runtime.host import Host
from corepl.runtime.image import Image, RawRun, Trace
from corepl.runtime.layouts import has_pointers
from corepl.runtime.mapping import MEGABYTE, Mapping, free_address_space, usable_memory
from corepl.runtime.native import Fields, Library, as_float, as_word, load_driver, words_at
from corepl.threads import start_thread

_STACK_BYTES = 512 * MEGABYTE
# The trace and other tables of the driver.
_TABLE_BYTES = 160 * MEGABYTE
# Each thread has a nursery, two old regions, and three quarter regions for the collector.
_REGIONS_PER_THREAD = 3.75
# Below this, zeroing a huge page costs more than it saves.
_HUGE_PAGE_PARTICLES = 4000
_POLL_SECONDS = 0.05


class _Room(NamedTuple):
    stack: int
    region: int
    total: int


def _room(settings: RunSettings, state_bytes: int) -> _Room:
    arrays = settings.particles * (2 * state_bytes + 4 * WORD)
    memory, space, threads = usable_memory(), free_address_space(), settings.threads
    if arrays > min(memory, space):
        raise ModelFault(
            f"{settings.particles:,} particles need {arrays / 1e9:,.1f} GB, more than there is"
        )
    space -= arrays + _TABLE_BYTES
    stack = max(8 * MEGABYTE, min(_STACK_BYTES, space // (4 * threads)))
    # Running out is then an error of ours, well before the system would kill the process.
    region = min((memory - arrays) // (2 * min(threads + 1, 8)), int(space / (10 * threads)))
    region = max(MEGABYTE, region // MEGABYTE * MEGABYTE)
    tables = _TABLE_BYTES + 3 * WORD * settings.particles
    return _Room(
        stack // MEGABYTE * MEGABYTE, region, int(_REGIONS_PER_THREAD * region * threads) + tables
    )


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
        progress: Callable[[int], None] | None = None,
    ) -> RawRun:
        image, count = self._image, settings.particles
        state_words = image.sizes["stateWords"]
        room = _room(settings, WORD * state_words)
        memory = Mapping(room.total, huge_pages=count >= _HUGE_PAGE_PARTICLES)
        exports = has_pointers(image.layouts, image.result)
        export = Mapping(room.region * settings.threads if exports else 0)
        states = [np.empty((count + MOST_LANES, state_words), np.int64) for _ in range(2)]
        log_weights = np.empty(count + MOST_LANES)
        externals = np.concatenate([*(data[name].words for name in image.externals), [0]])
        shared = Mapping(CONTEXT_BYTES * settings.threads + WORD * len(REQUEST_FIELDS))
        contexts = [
            Fields("context", shared.address + CONTEXT_BYTES * i) for i in range(settings.threads)
        ]
        request = Fields("request", shared.address + CONTEXT_BYTES * settings.threads)
        host = Host(image)
        for name, value in {
            "method": ABI.get(f"method.{image.method}", ABI["method.is-lw"]),
            "particles": count,
            "iterations": settings.iterations or 0,
            "seed": settings.seed,
            "run": run_index,
            "threads": settings.threads,
            "resampleFrac": as_word(0.0 if image.method == "is-lw" else settings.resample_frac),
            "setup": self._model.setup,
            "globalWords": image.sizes["globalWords"],
            "stateWords": state_words,
            "externals": externals.ctypes.data,
            "host": host.address,
            "memory": memory.address,
            "memoryBytes": memory.size,
            "regionBytes": room.region,
            "stackBytes": room.stack,
            "states": states[0].ctypes.data,
            "spareStates": states[1].ctypes.data,
            "logWeights": log_weights.ctypes.data,
            "export": export.address,
            "exportBytes": export.size if exports else 0,
        }.items():
            request[name] = value
        try:
            died_at = self._drive(request, contexts, host, room.stack, progress)
            trace = _trace(request)
        finally:
            memory.release()
            host.close()
        export.shrink(request["exported"])
        log_z = as_float(request["logZ"])
        if died_at:
            log_z = -math.inf
            log_weights.fill(log_z)
        final = states[0] if request["samples"] in (0, states[0].ctypes.data) else states[1]
        return RawRun(
            log_z=log_z,
            ess=as_float(request["ess"]),
            log_weights=log_weights[:count],
            words=final[:count, 1 : 1 + image.layouts[image.result]["words"]],
            trace=trace,
            died_at=died_at or (image.places[request["diedAt"]] if log_z == -math.inf else None),
            memory=(export, self._model, data),
            diagnostics={},
        )

    def _drive(
        self,
        request: Fields,
        contexts: list[Fields],
        host: Host,
        stack_bytes: int,
        progress: Callable[[int], None] | None,
    ) -> Place | None:
        """Gives the line at which the alive filter found no particle that lives, if it did."""
        outcome: list[int] = []
        finished = threading.Event()

        def drive() -> None:
            outcome.append(self._driver.run(contexts[0].address, request.address, 0, 0, 0, 0))
            finished.set()

        start_thread(drive, stack_bytes)
        try:
            while not finished.wait(_POLL_SECONDS):
                if progress:
                    progress(request["progress"])
        finally:
            # The native threads must be gone before their memory is.
            while not finished.is_set():
                request["stop"] = 1
                for context in contexts:
                    context["stackLimit"] = -1
                finished.wait(_POLL_SECONDS / 10)
        leader = contexts[0]
        if outcome[0] == 0:
            return None
        if leader["fault"] == Fault.RETRIES and leader["faultB"] == 0:
            return self._image.places[leader["faultPlace"]]
        raise host.failure(leader)


def _trace(request: Fields) -> Trace:
    length, width = request["traceLength"], len(TRACE_FIELDS)
    rows: NDArray[np.int64] = np.array(
        words_at(request["trace"], length * width) if length else [], np.int64
    )
    places, ess, increments, survivors = rows.reshape(length, width).T.copy()
    return Trace(places, ess.view(np.float64), increments.view(np.float64), survivors)

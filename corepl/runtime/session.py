"""One call of the native driver: gives it memory and a thread, and waits."""

import ctypes
import math
import threading
from collections.abc import Callable
from collections.abc import Mapping as Table
from typing import NamedTuple

from corepl.core.abi import (
    CONTEXT_BYTES,
    INTERRUPTED_LIMIT,
    REQUEST_FIELDS,
    WORD,
    Fault,
    float_bits,
)
from corepl.errors import ModelFault, Place
from corepl.runtime.host import Host
from corepl.runtime.image import Image
from corepl.runtime.mapping import MEGABYTE, Mapping, free_address_space, usable_memory
from corepl.runtime.native import Driver, Fields, NativeFunction
from corepl.threads import start_thread

_STACK_BYTES = 512 * MEGABYTE
# The trace and other tables of the driver.
_TABLE_BYTES = 160 * MEGABYTE
# Each thread has a nursery, two old regions, and three quarter regions for the collector.
_REGIONS_PER_THREAD = 3.75
# Below this, zeroing a huge page costs more than it saves.
_HUGE_PAGE_PARTICLES = 4000
_POLL_SECONDS = 0.05

Progress = Callable[[int], None] | None


class Room(NamedTuple):
    stack: int
    region: int
    particles: int


def room_for(particles: int, state_bytes: int, threads: int) -> Room:
    arrays = particles * (2 * state_bytes + 4 * WORD)
    memory, space = usable_memory(), free_address_space()
    if arrays > min(memory, space):
        raise ModelFault(f"{particles:,} particles need {arrays / 1e9:,.1f} GB, more than there is")
    space -= arrays + _TABLE_BYTES
    stack = max(8 * MEGABYTE, min(_STACK_BYTES, space // (4 * threads)))
    # Running out is then an error of ours, well before the system would kill the process.
    region = min((memory - arrays) // (2 * min(threads + 1, 8)), int(space / (10 * threads)))
    return Room(stack // MEGABYTE * MEGABYTE, max(1, region // MEGABYTE) * MEGABYTE, particles)


class _Workspace:
    """A team's memory, its threads' contexts, and the request that describes them."""

    def __init__(self, room: Room, threads: int, table_bytes: int, fields: Table[str, int]) -> None:
        size = int(_REGIONS_PER_THREAD * room.region * threads) + _TABLE_BYTES + table_bytes
        huge_pages = room.particles >= _HUGE_PAGE_PARTICLES
        self.memory = Mapping(size + room.region, huge_pages)
        self._shared = Mapping(CONTEXT_BYTES * threads + WORD * len(REQUEST_FIELDS))
        start = self._shared.address
        self.contexts = [Fields("context", start + CONTEXT_BYTES * i) for i in range(threads)]
        self.request = Fields("request", start + CONTEXT_BYTES * threads)
        arrays = self.memory.address + size
        for name, value in {
            **fields,
            "threads": threads,
            "contexts": start,
            "memory": self.memory.address,
            "memoryBytes": size,
            "regionBytes": room.region,
            "stackBytes": room.stack,
            "arraysStart": arrays,
            "arrays": arrays,
            "arraysLimit": arrays + room.region,
        }.items():
            self.request[name] = value

    def interrupt(self) -> None:
        self.request["stop"] = 1
        for context in self.contexts:
            context["stackLimit"] = INTERRUPTED_LIMIT


class Session:
    """`fields` are those of the request. Runs inside the run get workspaces as they ask."""

    def __init__(self, image: Image, room: Room, threads: int, fields: Table[str, int]) -> None:
        self._image, self._room, self._host = image, room, Host(image)
        self._callback = NativeFunction(self._more_memory)
        self._fields = {
            **fields,
            "host": self._host.address,
            "moreMemory": ctypes.cast(self._callback, ctypes.c_void_p).value or 0,
        }
        self._workspaces = [_Workspace(room, threads, 3 * WORD * room.particles, self._fields)]
        self.request = self._workspaces[0].request

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        for workspace in self._workspaces:
            workspace.memory.release()
        self._host.close()
        del self._callback

    def _more_memory(self, _context: int, threads: int, *_: int) -> int:
        try:
            region = room_for(0, 0, max(threads, self.request["threads"])).region
            room = self._room._replace(region=min(region, self._room.region))
            workspace = _Workspace(room, threads, room.region, {**self._fields, "innerThreads": 1})
        except ModelFault:
            return 0
        self._workspaces.append(workspace)
        return workspace.request.address

    def drive(self, driver: Driver, progress: Progress) -> Place | None:
        """Gives the line at which a search found no particle that lives, if one did."""
        outcome: list[int] = []
        finished, leader = threading.Event(), self._workspaces[0].contexts[0]

        def drive() -> None:
            outcome.append(driver.run(leader.address, self.request.address, 0, 0, 0, 0))
            finished.set()

        start_thread(drive, self._room.stack)
        try:
            while not finished.wait(_POLL_SECONDS):
                if progress:
                    progress(self.request["progress"])
        finally:
            # The native threads must be gone before their memory is.
            while not finished.is_set():
                for workspace in self._workspaces:
                    workspace.interrupt()
                finished.wait(_POLL_SECONDS / 10)
        if outcome[0] == 0:
            return None
        if leader["fault"] == Fault.RETRIES and leader["faultB"] == 0:
            self.request["logZ"] = float_bits(-math.inf)
            return self._image.places[leader["faultPlace"]]
        raise self._host.failure(leader)

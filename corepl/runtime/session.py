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
    WORD,
    Fault,
)
from corepl.core.structs import size_of
from corepl.errors import ModelFault, OutOfMemory, Place
from corepl.resources import (
    MEGABYTE,
    free_address_space,
    in_units,
    memory_limit,
    resident_memory,
    spare_memory,
)
from corepl.runtime.host import Host
from corepl.runtime.image import Image, Overflowed
from corepl.runtime.mapping import Mapping
from corepl.runtime.native import Driver, Fields, NativeFunction
from corepl.threads import start_thread

_STACK_BYTES = 512 * MEGABYTE
# The history and other tables of the driver. A run inside a run has no history.
_TABLE_BYTES, _INNER_TABLE_BYTES = 160 * MEGABYTE, 16 * MEGABYTE
# Each thread has a nursery, two old regions, and three quarter regions for the collector.
_REGIONS_PER_THREAD = 3.75
# Below this, zeroing a huge page costs more than it saves.
_HUGE_PAGE_PARTICLES = 4000
_POLL_SECONDS, _SHORTEST_POLL_SECONDS = 0.05, 0.001
# Memory is short when less than this much of the limit is spare.
_RESERVE_SHARE, _LARGEST_RESERVE = 0.12, 512 * MEGABYTE
# A run stops if the process then grows by this much. Until it does, the cause may lie elsewhere.
_SLACK_SHARE, _LARGEST_SLACK = 0.03, 32 * MEGABYTE
# About the most that a thread can make resident.
_BYTES_PER_SECOND = 10_000 * MEGABYTE
# A program may have many models, each with its own.
_MOST_HOLDERS = 8

# Held from measuring the free address space until a share of it is taken.
_RESERVING = threading.Lock()

Progress = Callable[[int], None] | None


class Room(NamedTuple):
    stack: int
    region: int
    particles: int
    side_by_side: int
    has_filters: bool = False  # inside the run, each with a room of its own


def room_for(particles: int, state_bytes: int, threads: int, side_by_side: int) -> Room:
    """For one of `side_by_side` runs. A thread may take more than an even share, as few do."""
    arrays = particles * (2 * state_bytes + 4 * WORD)
    memory, space = memory_limit(), free_address_space()
    if arrays > min(memory, space):
        raise OutOfMemory(f"{particles:,} particles need {in_units(arrays)}, more than there is")
    space -= arrays + _TABLE_BYTES
    all_threads = threads * side_by_side
    stack = min(_STACK_BYTES, space // (4 * threads), memory // (2 * all_threads))
    stack, shares = max(8 * MEGABYTE, stack), 2 * min(all_threads + 1, 8)
    region = max(MEGABYTE, min((memory - arrays) // shares, space // (10 * threads)))
    return Room(stack - stack % MEGABYTE, region - region % MEGABYTE, particles, side_by_side)


class _Workspace:
    """A team's memory, its threads' contexts, and the request that describes them."""

    def __init__(self, room: Room, threads: int, table_bytes: int, fields: Table[str, int]) -> None:
        size = int(_REGIONS_PER_THREAD * room.region * threads) + table_bytes
        huge_pages = room.particles >= _HUGE_PAGE_PARTICLES
        self.memory = Mapping(size + room.region, huge_pages)
        self._shared = Mapping(CONTEXT_BYTES * threads + size_of("Request"))
        start = self._shared.address
        self.contexts = [Fields("Context", start + CONTEXT_BYTES * i) for i in range(threads)]
        self.request = Fields("Request", start + CONTEXT_BYTES * threads)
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
            # Code that copies never looks at the stack's limit, but it allocates.
            context["limit"] = context["oldLimit"] = 1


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
        own = room
        if room.has_filters:  # it keeps only traces itself
            own = room._replace(region=max(MEGABYTE, room.region // (16 * MEGABYTE) * MEGABYTE))
        tables = _TABLE_BYTES + 3 * WORD * room.particles
        self._workspaces = [_Workspace(own, threads, tables, self._fields)]
        self.request = self._workspaces[0].request

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        for workspace in self._workspaces:
            workspace.memory.release()
        self._host.close()
        del self._callback

    def _more_memory(self, _context: int, threads: int, *_: int) -> int:
        """Every thread may ask for a workspace, so each gets one thread's share of what is left."""
        all_threads = max(self.request["threads"], self.request["innerThreads"])
        outer, fields = self._room, {**self._fields, "innerThreads": 1}
        try:
            with _RESERVING:
                left = room_for(0, 0, all_threads, outer.side_by_side)
                room = outer._replace(
                    stack=min(left.stack, outer.stack), region=min(left.region, outer.region)
                )
                workspace = _Workspace(room, threads, _INNER_TABLE_BYTES + room.region, fields)
        except ModelFault:
            return 0
        self._workspaces.append(workspace)
        return workspace.request.address

    def drive(self, driver: Driver, progress: Progress) -> tuple[bool, Place | None]:
        """Does the job. Gives whether a search found no particle that lives, and at which line."""
        outcome: list[int] = []
        finished, leader = threading.Event(), self._workspaces[0].contexts[0]

        def drive() -> None:
            outcome.append(driver.run(leader.address, self.request.address, 0, 0, 0, 0))
            finished.set()

        spare = spare_memory()
        start_thread(drive, self._room.stack)
        try:
            had_room = self._watch(finished, spare, progress)
        finally:
            # The native threads must be gone before their memory is.
            while not finished.is_set():
                for workspace in self._workspaces:
                    workspace.interrupt()
                finished.wait(_SHORTEST_POLL_SECONDS)
        if outcome[0] == 0:
            return False, None
        if not had_room or leader["fault"] == Fault.MEMORY:
            raise self._out_of_memory(self._image.places[leader["faultPlace"]], had_room)
        if leader["fault"] == Fault.RETRIES and leader["faultB"] == 0:
            return True, self._image.places[leader["faultPlace"]]
        raise self._host.failure(leader)

    def overflowed(self) -> Overflowed:
        """The runs that overflow has ended so far. Inner teams hand their counts to this one."""
        contexts = self._workspaces[0].contexts
        place = self._image.places[max(context["overflowedAt"] for context in contexts)]
        return Overflowed(sum(context["overflows"] for context in contexts), place)

    def _watch(self, finished: threading.Event, spare_at_first: int, progress: Progress) -> bool:
        """Waits for the run to finish. Gives False at once if it grows while memory is short.

        It looks the more often the nearer the limit is, so that the system never has to kill it.
        """
        reserve = min(_RESERVE_SHARE * memory_limit(), _LARGEST_RESERVE, spare_at_first / 2)
        rate = _BYTES_PER_SECOND * self.request["threads"] * self._room.side_by_side
        slack, ceiling = min(_SLACK_SHARE * memory_limit(), _LARGEST_SLACK), math.inf
        room = spare_at_first - reserve
        while True:
            if room > 0:
                ceiling = math.inf
            elif (resident := resident_memory()) > ceiling:
                return False
            else:
                ceiling = min(ceiling, resident + slack)
            if finished.wait(min(_POLL_SECONDS, max(_SHORTEST_POLL_SECONDS, room / rate))):
                return True
            if progress:
                progress(self.request["progress"])
            room = spare_memory() - reserve

    def _out_of_memory(self, place: Place | None, in_one_thread: bool) -> ModelFault:
        message = "out of memory: "
        if in_one_thread:
            message += f"a thread may keep {in_units(self._room.region)} here"
        else:
            message += f"nearly all of the {in_units(memory_limit())} allowed is in use"
        if holders := list(dict.fromkeys(self._image.holders))[:_MOST_HOLDERS]:
            message += "\n  ".join([". The particles hold:", *holders])
        remedy = "Use fewer particles, or keep less in each"
        if self._room.side_by_side > 1:
            remedy += ". With --threads 1, the runs would take turns"
        return OutOfMemory(message + ("\n" if holders else ". ") + remedy, place)

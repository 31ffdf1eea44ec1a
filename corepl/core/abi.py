"""What compiled models, the native driver and the Python engine agree on.

The library reads these numbers with `abi "name"`.
"""

import mmap
import struct
import time
from enum import IntEnum

from corepl.core.overflow import ANY_OPERAND, MISTAKE_BITS
from corepl.options import METHODS

WORD = 8
# Native functions that are called by address take the context and this many integers.
ADDRESS_ARGUMENTS = 5
BUFFER_FIELDS = ("forward", "capacity", "low", "high", "spare", "memo")

# One per thread, and the first argument of every native function.
CONTEXT_FIELDS = (
    *("top", "limit"),  # the bump allocator
    "stackLimit",
    "weight",
    *("random0", "random1", "random2", "random3"),
    *("globals", "externals", "fresh"),
    "weighing",  # how many `weighed` blocks are open
    *("particle", "running", "checkpoint", "diedAt"),
    *("outBuffer", "outStart"),  # where calls that make a sequence leave it
    *("jump", "fault", "faultPlace", "faultA", "faultB", "faultC"),
    *("nursery", "host"),
    # The driver's services to models.
    *("collect", "evacuate", "extend", "touch", "publish", "reseed", "tally"),
    "stackFloor",
    *("oldTop", "oldLimit", "oldLow", "oldHigh", "log", "logTop", "logLimit"),
    *("work", "workLimit", "cloneTable", "cloneLimit"),
    *("allocated", "shelvedNursery", "shelvedLimit"),
    *("tallies", "talliesLimit", "runLow", "runHigh"),
    *("sourceShift", "targetShift"),
    *("team", "thread", "pthread"),
    *("openRun", "useRun", "closeRun", "defaultRuns"),  # for `infer`
    "idle",  # the request of a team that this thread may borrow
    *("chain", "draw"),  # where the model's draws come from, under MCMC and nested SMC
    *("isCrowded", "isFiltered"),  # see `internal/machine.mc`
    "pioneerRandom",  # `random0` before the step of the particle that goes ahead, or else 0
    *("store", "generation"),  # see `internal/store.mc`
    *("overflows", "overflowedAt"),  # how many runs overflow has ended, and a place where
    "laneWeights",  # then, like it a word for each lane, the four words of `laneRandom`
)
# Stack limits that no stack meets, which end a particle at its next poll.
INTERRUPTED_LIMIT, DEAD_LIMIT = -1, -2
LANES = 8
# Arrays of particles have room for a whole last block.
LARGEST_BLOCK = 1024
CONTEXT_BYTES = 2048
# The most entries in a table of unmarked pruned variables, and in one that each particle of a
# filter makes for itself.
UNMARKED_LIMIT, CROWDED_LIMIT = 1 << 12, 1 << 8

# What a model exports. Its `advance(from, ancestors, to, logWeights, count)` runs particles to
# their next checkpoint, and counts in the context's `running` those that have not finished.
MODEL_FIELDS = ("advance", "state", "hasEffects", "resamples", "lanes")

# What the engine asks of the driver, and what it gets back.
REQUEST_FIELDS = (
    *("method", "particles", "seed", "run", "threads", "resampleFrac"),
    *("setup", "globalWords", "stateWords", "externals", "host"),
    *("memory", "memoryBytes", "regionBytes", "stackBytes", "stop", "progress"),
    *("states", "spareStates", "logWeights", "export", "exportBytes"),
    *("logZ", "ess", "samples", "trace", "traceLength", "exported", "diedAt"),
    *("contexts", "arraysStart", "arrays", "arraysLimit"),
    *("moreMemory", "innerThreads", "nextIdle", "defaultRuns"),  # for runs inside the run
    *("sites", "accepted"),  # for a chain
    *("key", "draws", "drawBytes", "drawCount", "firstDraw", "kept"),  # for a batch of filters
)
# One filter of a batch, as floats. The coordinates of its parameters begin at the last.
DRAW_FIELDS = ("fromPrior", "room", "used", "logPrior", "logZ", "diedAt", "key", "coordinates")
TRACE_FIELDS = ("place", "ess", "increment", "survivors")

# A descriptor is [words, reaches a cell, slot count] and then four words for each slot:
# [kind, byte offset, target, reaches a cell]. A union's target is a table of descriptors by tag.
SLOT_KINDS = ("buffer", "box", "union")


class Fault(IntEnum):
    NONE = 0
    ERROR = 1  # the message's three words
    INDEX = 2  # the index and the length
    DIVISION = 3
    NAN_WEIGHT = 4
    INFINITE_WEIGHT = 5
    LENGTH = 6  # the length
    STACK = 7
    HOST = 8  # a service raised
    OVERFLOW = 9  # which also makes the weight zero
    # A particle whose weight is zero is forgiven only those above.
    MEMORY = 10
    STOPPED = 11
    RETRIES = 12  # the number of tries


def float_bits(number: float) -> int:
    return int(struct.unpack("q", struct.pack("d", number))[0])


def bits_float(word: int) -> float:
    return float(struct.unpack("d", struct.pack("q", word))[0])


def _offsets(prefix: str, fields: tuple[str, ...]) -> dict[str, int]:
    return {f"{prefix}.{name}": WORD * index for index, name in enumerate(fields)}


ABI: dict[str, int] = {
    **_offsets("context", CONTEXT_FIELDS),
    **_offsets("buffer", BUFFER_FIELDS),
    **_offsets("model", MODEL_FIELDS),
    **_offsets("request", REQUEST_FIELDS),
    **_offsets("draw", DRAW_FIELDS),
    **_offsets("trace", TRACE_FIELDS),
    **{f"slot.{kind}": index for index, kind in enumerate(SLOT_KINDS)},
    **{f"fault.{fault.name.lower()}": int(fault) for fault in Fault},
    **{f"method.{method}": index for index, method in enumerate(METHODS)},
    "clock.monotonic": time.CLOCK_MONOTONIC,
    "madvise.release": mmap.MADV_DONTNEED,
    "context.freshStep": 1 << 10,  # no fewer than there can be threads
    "table.unmarked": UNMARKED_LIMIT,
    "table.crowded": CROWDED_LIMIT,
    "nan.mistake": MISTAKE_BITS,
    "operand.any": ANY_OPERAND,
    "limit.dead": DEAD_LIMIT,
    "context.size": CONTEXT_BYTES,
    "context.lanes": LANES,
    "context.laneRandom": WORD * (len(CONTEXT_FIELDS) - 1 + LANES),
    "block.largest": LARGEST_BLOCK,
    "buffer.size": WORD * len(BUFFER_FIELDS),
    "trace.size": WORD * len(TRACE_FIELDS),
}
